#!/bin/bash
# Checks the nodes of the job, with one rank for each GPU. Set the sizes to your site's.
#
#   sbatch --nodes=64 check.sbatch --expect 'gpu[01-64]'
#   sbatch --nodes=64 --time=01:30:00 check.sbatch --level 3 --seconds 3600
#
# What follows the script's name goes to `clustermark check`, but for -o, --junit and --resume. The
# verdict is at the end of check-JOB.log, and is the job's exit status: 0 PASS, 1 FAIL, 3 INCOMPLETE.
# Beside the log are check-JOB.h5, .xml (JUnit) and .html. A requeued job goes on with its file.
#
#   CLUSTERMARK          the program (default: the one on PATH)
#   CLUSTERMARK_RESUME   the number of a job that was cut short: goes on with its file
#   SLURM_MPI_TYPE       srun's MPI plug-in (default: pmix)
#
#SBATCH --job-name=clustermark-check
#SBATCH --output=check-%j.log
#SBATCH --open-mode=append
#SBATCH --gpus-per-node=8
#SBATCH --ntasks-per-node=8
#SBATCH --exclusive
#SBATCH --time=00:30:00
# The ranks get this a minute before the limit, and give the verdict on what they have.
#SBATCH --signal=USR1@60
set -u
# srun's own errors would have status 1, which is FAIL's.
export SLURM_EXIT_ERROR=3

program=${CLUSTERMARK:-clustermark}
name=check-${CLUSTERMARK_RESUME:-$SLURM_JOB_ID}

has_results() { [ -e "$name.h5" ] || [ -e "$name.h5.parts" ]; }
if [ "${CLUSTERMARK_RESUME:-}" ] && ! has_results; then
    echo "CLUSTERMARK_RESUME: there is no $name.h5 in $PWD" >&2
    exit 2
fi

# Unbound ranks bind themselves near their GPUs.
check() {
    srun --mpi="${SLURM_MPI_TYPE:-pmix}" --cpu-bind=none --export=ALL \
        "$program" check -o "$name.h5" --junit "$name.xml" "$@"
    status=$?
}

check ${CLUSTERMARK_RESUME:+--resume} "$@"
# A GPU that dies in mid-communication ends the step. A second one goes on without it.
if grep -qsE '"cause": "(error|hang)"' "$name.h5.parts"/ending-*.json; then
    check --resume "$@"
fi

if has_results; then
    "$program" report "$name.h5"
fi

# srun's and the report's lines follow the verdict, so its end is said again. The JUnit file has it
# even after a hang; one that disagrees with the status is from an earlier step.
property() { sed -n "/<property name=\"$1\"/{s/.* value=\"\(.*\)\"\/>/\1/p;q;}" "$name.xml"; }
conclusion=$([ -f "$name.xml" ] && property conclusion)
case $status:$conclusion in
0:PASS:* | 1:FAIL:* | 3:INCOMPLETE:*)
    echo "$conclusion"
    property exclude | sed -n 's/./--exclude=&/p'
    ;;
*) echo "No verdict: the check ended with status $status" ;;
esac
exit $status
