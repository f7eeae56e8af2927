#!/bin/bash
# Runs a suite or a workload on 1, 2, 4, ... nodes of one allocation, and then on all of them.
#
#   sbatch --nodes=8 --gpus-per-node=8 --ntasks-per-node=8 steps.sbatch collectives
#
# It waits in the queue once, but pays for every node all the time. The results are nodes-N.h5 in a
# folder, and the rows of them all are all.csv. Given that folder again, it runs what is missing.
#
#   CLUSTERMARK           the program (default: the one on PATH)
#   CLUSTERMARK_RESULTS   the folder (default: clustermark-JOB, in the folder of the submission)
#
#SBATCH --job-name=clustermark
#SBATCH --output=clustermark-%j.log
#SBATCH --open-mode=append
#SBATCH --time=01:00:00
#SBATCH --exclusive
set -u
# srun's own errors would have status 1, which is a wrong result's.
export SLURM_EXIT_ERROR=3

program=${CLUSTERMARK:-clustermark}
folder=${CLUSTERMARK_RESULTS:-clustermark-$SLURM_JOB_ID}
ranks_per_node=${SLURM_NTASKS_PER_NODE:?give sbatch --ntasks-per-node, one for each GPU}
[ $# -gt 0 ] || set -- quick
mkdir -p -- "$folder" || exit 2

sizes=()
for ((nodes = 1; nodes < SLURM_JOB_NUM_NODES; nodes *= 2)); do sizes+=("$nodes"); done
sizes+=("$SLURM_JOB_NUM_NODES")

# One step at a time: steps side by side would share the network.
worst=0 files=()
for nodes in "${sizes[@]}"; do
    results=$folder/nodes-$nodes.h5
    # PMIx can hang in a step that leaves out the first nodes of its allocation.
    first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n "$nodes" | paste -sd,)
    srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpu-bind=none --export=ALL --nodes="$nodes" --nodelist="$first" \
        --ntasks=$((nodes * ranks_per_node)) "$program" run --resume -o "$results" "$@"
    status=$?
    # A wrong result (1) outranks the rest.
    if [ $status -ne 0 ] && [ $worst -ne 1 ]; then worst=$status; fi
    if [ -e "$results" ] || [ -e "$results.parts" ]; then files+=("$results"); fi
    # What was refused on these nodes would be refused on more.
    [ $status -ne 2 ] || break
done

[ ${#files[@]} -eq 0 ] || "$program" show --format csv -- "${files[@]}" >"$folder/all.csv"
exit $worst
