"""A Slurm cluster on this machine for each test file: of four nodes, unless it asks for eight."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent


class Cluster:
    """Commands run on the head node, in the test's folder. Each node has 8 CPUs and 2 GPUs."""

    def __init__(self, state, program):
        self.state = state
        self.folder = program.folder
        self.program = program.build / "clustermark"
        self.env = {**program.env, "MINICLUSTER_DIR": str(state), "SLURM_MPI_TYPE": "pmix"}
        # With the tree fence, which Slurm also uses by default, rank 0 can crash in MPI_Init.
        self.env["SLURM_PMIX_FENCE"] = "ring"
        # The nodes share only this machine's disk, so the emulator's NCCL meets there.
        self.env.update(TMPDIR=str(self.folder), CLUSTERMARK_BUILD_DIR=str(program.build))
        self.emulator = program.source / "tests/emulator/run"
        self.has_emulator = (program.build / "tests/emulator/lib/libnccl.so").exists()

    def start(self, *command, env=None):
        return subprocess.Popen(
            [str(word) for word in (HERE / "minicluster", "exec", *command)],
            cwd=self.folder,
            env={**self.env, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="replace",
        )

    def __call__(self, *command, env=None):
        """Gives a CompletedProcess."""
        process = self.start(*command, env=env)
        out, err = process.communicate(timeout=600)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def on(self, backend):
        """What goes before srun, mpirun or sbatch for the ranks to have that back end."""
        if backend == "cpu":
            return ()
        if not self.has_emulator:
            pytest.skip("the emulator is not built")
        return (self.emulator, "--gpus", 2)

    def job_state(self, job):
        return re.search(r"JobState=(\w+)", self("scontrol", "show", "job", job).stdout)[1]

    def wait_until(self, condition, seconds=600):
        deadline = time.monotonic() + seconds
        while not (found := condition()):
            assert time.monotonic() < deadline, self("squeue", "-l").stdout
            time.sleep(0.1)
        return found

    def wait_for_jobs(self):
        self.wait_until(lambda: not self("squeue", "-h").stdout)


def minicluster(state, *arguments):
    command = [HERE / "minicluster", *arguments]
    settings = {**os.environ, "MINICLUSTER_DIR": str(state)}
    return subprocess.run(command, env=settings, capture_output=True, text=True, check=False)


@contextmanager
def running_cluster(nodes=4):
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    for tool in ("slurmctld", "slurmd", "munged", "ip", "unshare"):
        if not shutil.which(tool, path=path):
            pytest.skip(f"{tool} is missing (Debian: slurm-wlm munge iproute2)")
    probe = ["unshare", "--mount", "--uts", "--ipc", "--net", "--pid", "--fork", "true"]
    if os.geteuid() != 0 or subprocess.run(probe, capture_output=True, check=False).returncode:
        pytest.skip("a test cluster needs root and namespaces")
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        state = Path(folder) / "cluster"
        started = minicluster(state, "up", str(nodes))
        assert started.returncode == 0, started.stderr
        yield state
        minicluster(state, "down")


@pytest.fixture(scope="module")
def cluster_state():
    with running_cluster() as state:
        yield state


@pytest.fixture(scope="module")
def second_cluster(lasting_clustermark):
    """For jobs that last through a file's other tests."""
    with running_cluster() as state:
        yield Cluster(state, lasting_clustermark)


@pytest.fixture(scope="module")
def eight_nodes(lasting_clustermark):
    with running_cluster(8) as state:
        yield Cluster(state, lasting_clustermark)


@pytest.fixture
def cluster(cluster_state, clustermark):
    made = Cluster(cluster_state, clustermark)
    yield made
    made("scancel", "--user=root")
    made.wait_for_jobs()
