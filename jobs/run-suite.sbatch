#!/bin/bash
# Runs a suite or a workload with one rank for each GPU, and makes its report.
#
#   sbatch --nodes=2 --gpus-per-node=8 --ntasks-per-node=8 --cpus-per-task=4 run-suite.sbatch quick
#
# What follows the script's name goes to `clustermark run`, but for -o. Without GPUs, leave out
# --gpus-per-node. The results are clustermark-JOB.h5 and .html in the folder of the submission.
#
#   CLUSTERMARK            the program (default: the one on PATH)
#   CLUSTERMARK_LAUNCHER   srun (default), or mpirun for an MPI that srun cannot start
#   SLURM_MPI_TYPE         srun's MPI plug-in (default: pmix, where Slurm has it)
#
#SBATCH --job-name=clustermark
#SBATCH --output=clustermark-%j.log
#SBATCH --open-mode=append
#SBATCH --time=00:30:00
#SBATCH --exclusive
set -u

program=${CLUSTERMARK:-clustermark}
# A requeued job keeps its number, and must not meet what its first start left.
results=clustermark-$SLURM_JOB_ID${SLURM_RESTART_COUNT:+-restart$SLURM_RESTART_COUNT}.h5
[ $# -gt 0 ] || set -- quick

if [ "${CLUSTERMARK_LAUNCHER:-srun}" = mpirun ]; then
    launcher=(mpirun --bind-to none)
else
    launcher=(srun)
    if [ -z "${SLURM_MPI_TYPE:-}" ] && srun --mpi=list 2>&1 | grep -q pmix; then
        launcher+=(--mpi=pmix)
    fi
    # Some versions of srun do not inherit this from sbatch.
    [ -z "${SLURM_CPUS_PER_TASK:-}" ] || launcher+=("--cpus-per-task=$SLURM_CPUS_PER_TASK")
    # Each rank picks its own GPU, and must see the others for NCCL to use NVLink.
    [ -z "${SLURM_GPUS_ON_NODE:-}" ] || launcher+=(--gpu-bind=none)
fi

"${launcher[@]}" "$program" run -o "$results" "$@"
status=$?
if [ -e "$results" ] || [ -e "$results.parts" ]; then
    "$program" report "$results"
fi
exit $status
