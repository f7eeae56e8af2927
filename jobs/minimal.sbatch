#!/bin/bash
# The least that a job needs. Copy it, and set the sizes and the account to your site's.
#
#   sbatch minimal.sbatch all_reduce size=8..1G
#
# The results get a new name, clustermark-*.h5, in the folder of the submission. If Slurm requeues
# the job, it finds that file again and runs only the cases that are missing.
#
#SBATCH --job-name=clustermark
#SBATCH --nodes=2
# One rank for each GPU, on nodes that run nothing else.
#SBATCH --gpus-per-node=8
#SBATCH --ntasks-per-node=8
#SBATCH --exclusive
#SBATCH --time=00:30:00
# The ranks get this a minute before the limit, save what they have, and stop.
#SBATCH --signal=USR1@60
# A requeued job would otherwise empty its log.
#SBATCH --open-mode=append

[ $# -gt 0 ] || set -- quick
# Unbound ranks bind themselves near their GPUs.
srun --mpi=pmix --cpu-bind=none "${CLUSTERMARK:-clustermark}" run "$@"
