"""Fixtures for every test."""

import atexit
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import pytest
from folders import BUILD, MPIEXEC, SOURCE

sys.path.insert(0, str(SOURCE / "analysis"))

# Lets Open MPI 4 and 5 and MPICH run as root and on too few cores, start quickly, and add no notes.
LAUNCH_SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "^openib,ofi,uct,usnic,smcuda",
    "OMPI_MCA_orte_execute_quiet": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "OMPI_MCA_ess_singleton_isolated": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE": "1",
    "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT": "8",
    "ASAN_OPTIONS": "detect_leaks=0",
    # LSan guesses the size of a loaded library's thread-local block, and crashes on a wrong guess.
    "LSAN_OPTIONS": f"suppressions={SOURCE}/tests/leaks.supp:print_suppressions=0"
    ":intercept_tls_get_addr=0",
}
if not Path("/dev/nvidiactl").exists():
    LAUNCH_SETTINGS["LD_LIBRARY_PATH"] = ":".join(
        filter(None, [str(BUILD / "tests/quick"), os.environ.get("LD_LIBRARY_PATH")])
    )
WITHOUT_MPI = ("list", "show", "import", "submit")


def pytest_configure(config):
    """Telling MPI's leaks from ours needs whole stacks, which make a launch eight times as long."""
    config.addinivalue_line("markers", "leaks: under ASan, look for leaks even where MPI starts")
    config.addinivalue_line("markers", "optional: needs a package that CI does not install")


def has_room_for_programs(folder):
    if not os.access(folder, os.W_OK):
        return False
    system = os.statvfs(folder)
    return not system.f_flag & os.ST_NOEXEC and system.f_bavail * system.f_frsize > 4 << 30


def pytest_collection_modifyitems(items):
    """Files go in memory, since ranks spin while each case is synced to a disk. Slurm's nodes do
    not share it."""
    on_slurm = any(Path(item.fspath).parent.name == "slurm" for item in items)
    if not on_slurm and has_room_for_programs("/dev/shm"):
        root = os.environ["PYTEST_DEBUG_TEMPROOT"] = tempfile.mkdtemp(dir="/dev/shm")
        atexit.register(shutil.rmtree, root, ignore_errors=True)  # after pytest's own clean-up


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """CI has all that the tests need, so a skip there hides a fault."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and not item.get_closest_marker("optional"):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[-1]}"


@dataclass
class Outcome:
    status: int
    out: str
    err: str
    path: Path

    @property
    def rows(self):
        assert self.out, self.err
        return json.loads(self.out)

    def file(self):
        return h5py.File(self.path)


class Program:
    """Runs the built program in a folder of its own."""

    def __init__(self, folder):
        self.folder = folder
        self.source = SOURCE
        self.build = BUILD
        self.runs = 0
        # No test may see the job, GPUs' numbering or meters of the machine that it runs on.
        self.env = {k: v for k, v in os.environ.items() if not k.startswith("SLURM_")}
        self.env.update(LAUNCH_SETTINGS, CLUSTERMARK_SYSFS=str(folder / "sys"))

    def command(self, *arguments, ranks=0, program="clustermark", prefix=()):
        launcher = [MPIEXEC, "-np", ranks] if ranks else []
        return [str(word) for word in (*prefix, *launcher, BUILD / program, *arguments)]

    def __call__(self, *arguments, env=None, path=None, **how):
        leaks = {"ASAN_OPTIONS": ""} if arguments and arguments[0] in WITHOUT_MPI else {}
        done = subprocess.run(
            self.command(*arguments, **how),
            cwd=self.folder,
            env={**self.env, **leaks, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=900,
        )
        return Outcome(done.returncode, done.stdout, done.stderr, path)

    def run(self, *arguments, backend="cpu", **how):
        """`clustermark run`, into a new file, with the rows as JSON."""
        self.runs += 1
        path = self.folder / f"run-{self.runs}.h5"
        options = ("--backend", backend, "--format", "json", "-o", path)
        return self("run", *arguments, *options, path=path, **how)

    def suite(self, *cases, **settings):
        """Writes a suite of brief cases. JSON is YAML."""
        path = self.folder / "suite.yaml"
        path.write_text(json.dumps({"samples": 2, "warmup": 1, **settings, "cases": cases}))
        return path


@pytest.fixture
def clustermark(tmp_path, request):
    program = Program(tmp_path)
    if request.node.get_closest_marker("leaks"):
        program.env["ASAN_OPTIONS"] = "fast_unwind_on_malloc=0"
    return program


@pytest.fixture(scope="module")
def lasting_clustermark(tmp_path_factory):
    """The same, with one folder for all the tests of a file."""
    return Program(tmp_path_factory.mktemp("lasting"))
