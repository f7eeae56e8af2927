#!/bin/bash
# Runs a suite or a workload in a container, through Slurm's pyxis plug-in, and makes its report.
#
#   CLUSTERMARK_IMAGE=/images/clustermark.sqsh \
#       sbatch --nodes=2 --gpus-per-node=8 --ntasks-per-node=8 pyxis.sbatch quick
#
# The image needs clustermark, an MPI with PMIx, and for the report Python's libraries. Whatever a
# container writes is lost with it, so a folder of the host is mounted at /results, and is the
# current one. The results are clustermark-JOB.h5 and .html there; put a suite of your own there too.
#
#   CLUSTERMARK_IMAGE     a squashfs file, or REGISTRY#IMAGE:TAG
#   CLUSTERMARK_RESULTS   the host's folder (default: the folder of the submission)
#   CLUSTERMARK           the program in the image (default: the one on its PATH)
#
#SBATCH --job-name=clustermark
#SBATCH --output=clustermark-%j.log
#SBATCH --open-mode=append
#SBATCH --time=00:30:00
# The ranks get this a minute before the limit, save what they have, and stop.
#SBATCH --signal=USR1@60
#SBATCH --exclusive
set -u
# srun's own errors would have status 1, which is a wrong result's.
export SLURM_EXIT_ERROR=3

program=${CLUSTERMARK:-clustermark}
image=${CLUSTERMARK_IMAGE:?must name the image}
folder=$(realpath -m -- "${CLUSTERMARK_RESULTS:-.}")
results=clustermark-$SLURM_JOB_ID.h5
[ $# -gt 0 ] || set -- quick

# The mount would be cut in pieces at any of these.
unmountable='[[:space:],:\#$]'
if [[ $folder =~ $unmountable ]]; then
    echo "pyxis cannot mount $folder: its path has a blank or one of , : \\ # \$" >&2
    exit 2
fi
mkdir -p "$folder" || exit 2
container=("--container-image=$image" "--container-mounts=$folder:/results"
    --container-workdir=/results)

# Unbound ranks bind themselves near their GPUs. A requeued job resumes its file by itself.
srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpu-bind=none "${container[@]}" \
    "$program" run -o "$results" "$@"
status=$?
if [ -e "$folder/$results" ] || [ -e "$folder/$results.parts" ]; then
    srun --nodes=1 --ntasks=1 --ntasks-per-node=1 "${container[@]}" "$program" report "$results"
fi
exit $status
