"""./quickstart and the batch script, with stand-ins for the tools that they call."""

import os
import shlex
import shutil
import subprocess

import pytest

BASICS = """awk bash cat cut date dirname echo env find grep id mkdir mktemp nproc readlink rmdir
sed tail tr xargs"""


class Machine:
    """A PATH that has only basic commands, and scripts that note how they were called."""

    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir()
        for name in BASICS.split():
            (folder / "bin" / name).symlink_to(shutil.which(name))

    def tool(self, path, body=""):
        path = self.folder / (path if "/" in path else f"bin/{path}")
        path.parent.mkdir(exist_ok=True)
        path.write_text(f'#!/bin/sh\necho "{path.name} $*" >>{self.folder}/calls\n{body}\n')
        path.chmod(0o755)

    def calls(self, name):
        lines = (self.folder / "calls").read_text().splitlines()
        return [line for line in lines if line.split()[0] == name]

    def run(self, *command, **env):
        settings = {"PATH": str(self.folder / "bin"), "CUDA_HOME": os.devnull, **env}
        return subprocess.run(
            command, cwd=self.folder, env=settings, capture_output=True, text=True
        )


@pytest.fixture
def machine(clustermark):
    made = Machine(clustermark.folder)
    shutil.copy(clustermark.source / "quickstart", made.folder)
    for name in (
        "cc",
        "mpicc",
        "make",
        "pkg-config",
        "python3",
        "./configure",
        "build/clustermark",
    ):
        made.tool(name)
    made.tool("mpirun", 'for last; do :; done; : >"$last"')
    return made


IN_A_JOB = {"SLURM_JOB_ID": "7"}


@pytest.mark.parametrize(("gpus", "ranks"), [(0, 2), (3, 3)])
def test_one_rank_for_each_gpu(machine, gpus, ranks):
    machine.tool("nvidia-smi", "echo 'GPU 0: some model'\n" * gpus)
    if gpus:
        refused = machine.run("./quickstart", **IN_A_JOB)
        assert refused.returncode == 2 and "GPUs but no CUDA toolkit" in refused.stderr
        machine.tool("nvcc")
        machine.tool("g++")
    assert machine.run("./quickstart", **IN_A_JOB).returncode == 0
    (folder,) = (machine.folder / "runs").iterdir()
    results = f"runs/{folder.name}/results"
    assert machine.calls("mpirun") == [
        f"mpirun -np {ranks} build/clustermark run quick -o {results}.h5"
    ]
    assert machine.calls("clustermark") == [f"clustermark report {results}.h5 -o {results}.html"]


def test_the_mpi_that_is_named_is_the_one_found_and_launched(machine):
    (machine.folder / "bin/mpicc").unlink()
    machine.tool("other/mpicc")
    machine.tool("other/mpiexec")
    machine.tool("./configure", f"echo 'MPIEXEC = {machine.folder}/other/mpiexec' >Makefile")
    outcome = machine.run("./quickstart", f"MPICC={machine.folder}/other/mpicc", **IN_A_JOB)
    assert outcome.returncode == 0, outcome.stderr
    assert len(machine.calls("mpiexec")) == 1 and machine.calls("mpirun") == []


def test_a_login_node_gets_the_sbatch_line_and_build_stops(machine):
    machine.tool("sbatch")
    outcome = machine.run("./quickstart", SLURM_CONF="slurm.conf")
    words = shlex.split(outcome.stdout)
    assert words[1] == "sbatch" and words[-2:] == [
        f"{machine.folder}/jobs/run-suite.sbatch",
        "quick",
    ]
    assert machine.run("./quickstart", "build", "--prefix=/opt/x").returncode == 0
    assert "--prefix=/opt/x" in machine.calls("configure")[-1]
    assert machine.calls("mpirun") == machine.calls("sbatch") == []


def test_what_is_missing_comes_from_conda_or_is_named(machine):
    machine.tool("cc", "exit 1")
    machine.tool("pkg-config", '[ "$2" != jansson ] || [ -e installed ]')
    (machine.folder / "bin/mpicc").unlink()
    outcome = machine.run("./quickstart", "build")
    assert outcome.returncode == 2 and outcome.stderr.splitlines()[-2:] == ["MPI", "Jansson"]

    machine.tool("mpicc")
    machine.tool("micromamba", ": >installed")
    outcome = machine.run("./quickstart", "build")
    assert (
        outcome.returncode == 0 and "from conda-forge into build/conda: jansson" in outcome.stderr
    )
    assert machine.calls("micromamba")[0].endswith("--override-channels -c conda-forge jansson")


@pytest.mark.parametrize(
    "binding", [{"SLURM_TRES_PER_TASK": "gres/gpu=1"}, {"SLURM_NTASKS_PER_GPU": "1"}]
)
def test_the_batch_script_keeps_arguments_whole_and_passes_the_status_on(
    clustermark, machine, binding
):
    machine.tool(
        "srun",
        '[ "$1" != --mpi=list ] || echo pmix\n'
        'printf "%s\\n" "$@" >words; : >clustermark-7.h5; exit 1',
    )
    script = clustermark.source / "jobs/run-suite.sbatch"
    job = {**IN_A_JOB, **binding, "CLUSTERMARK": "build/clustermark"}
    assert machine.run("bash", script, "my suite.yaml", "--label", "$x", **job).returncode == 1
    assert (machine.folder / "words").read_text().splitlines() == [
        *("--export=ALL", "--mpi=pmix", "--cpu-bind=none", "--gpu-bind=none", "build/clustermark"),
        *("run", "-o", "clustermark-7.h5", "my suite.yaml", "--label", "$x"),
    ]
    assert machine.calls("clustermark") == ["clustermark report clustermark-7.h5"]
