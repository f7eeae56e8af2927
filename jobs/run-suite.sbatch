#!/bin/bash
# Runs a suite or a workload with one rank for each GPU, and makes its report.
#
#   sbatch --nodes=2 --gpus-per-node=8 --ntasks-per-node=8 --cpus-per-task=4 run-suite.sbatch quick
#
# What follows the script's name goes to `clustermark run`, but for -o. Without GPUs, leave out
# --gpus-per-node. The results are clustermark-JOB.h5 and .html in the folder of the submission.
# A job that runs out of time keeps its finished cases, requeues itself, and goes on from them.
#
#   CLUSTERMARK            the program (default: the one on PATH)
#   CLUSTERMARK_LAUNCHER   srun (default), or mpirun for an MPI that srun cannot start
#   CLUSTERMARK_REQUEUES   how often the job may requeue itself (default: 1)
#   SLURM_MPI_TYPE         srun's MPI plug-in (default: pmix, where Slurm has it)
#
#SBATCH --job-name=clustermark
#SBATCH --output=clustermark-%j.log
#SBATCH --open-mode=append
#SBATCH --time=00:30:00
#SBATCH --signal=B:USR1@60
#SBATCH --requeue
#SBATCH --exclusive
set -u
# srun's own errors would have status 1, which is a wrong result's.
export SLURM_EXIT_ERROR=3

program=${CLUSTERMARK:-clustermark}
# A requeued job keeps its number, and `run` resumes a file that an earlier start of it left.
results=clustermark-$SLURM_JOB_ID.h5
restarts=${SLURM_RESTART_COUNT:-0}
[ $# -gt 0 ] || set -- quick

if [ "${CLUSTERMARK_LAUNCHER:-srun}" = mpirun ]; then
    launcher=(mpirun --bind-to none)
else
    launcher=(srun --export=ALL)
    if [ -z "${SLURM_MPI_TYPE:-}" ] && srun --mpi=list 2>&1 | grep -q pmix; then
        launcher+=(--mpi=pmix)
    fi
    if [ "${SLURM_CPUS_PER_TASK:-}" ]; then
        # In Slurm 22.05 and 23.02, srun does not inherit this from sbatch.
        launcher+=("--cpus-per-task=$SLURM_CPUS_PER_TASK")
    else
        # Unbound ranks bind themselves near their GPUs.
        launcher+=(--cpu-bind=none)
    fi
    # With any of these a rank would see only its own GPU, and NCCL could not use NVLink.
    if [[ ${SLURM_GPUS_PER_TASK:-}${SLURM_NTASKS_PER_GPU:-}${SLURM_GPU_BIND:-} ||
        ${SLURM_TRES_PER_TASK:-}${SLURM_TRES_BIND:-} == *gpu* ]]; then
        launcher+=(--gpu-bind=none)
    fi
fi

rows() { "$program" show --format csv "$results" 2>/dev/null | tail -n +2 | wc -l; }
rows_before=0
[ "$restarts" -eq 0 ] || rows_before=$(rows)

# A minute before the time limit Slurm sends this shell USR1, on which the ranks save and stop.
# A signal also ends `wait`, so wait again.
"${launcher[@]}" "$program" run -o "$results" "$@" &
ranks=$! out_of_time=
trap 'out_of_time=1 signalled=1; kill -USR1 $ranks 2>/dev/null' USR1
while
    signalled=
    wait $ranks
    status=$?
    [ "$signalled" ] && [ $status -gt 128 ]
do :; done

if [ -e "$results" ] || [ -e "$results.parts" ]; then
    "$program" report "$results"
fi

# Go on in a new turn, if this one got somewhere.
if [ "$out_of_time" ] && [ $status -gt 2 ] && [ "$restarts" -lt "${CLUSTERMARK_REQUEUES:-1}" ] &&
    [ "$(rows)" -gt "$rows_before" ]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
