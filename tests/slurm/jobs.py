"""A job on the test cluster whose ranks the test can reach."""

import json
import os
import threading
from pathlib import Path

import h5py
from cases import FAULTY, seed_of

SRUN = ("srun", "--kill-on-bad-exit=0", "--overcommit")
TINY = {"cache": "hot", "dtype": "fp32", "seed": 0}
GEMM = {"workload": "gemm", "m": 8, "n": 8, "k": 8, **TINY}
ALL_REDUCE = {"workload": "all_reduce", "size": 64, **TINY}
GATED = {**GEMM, "seed": seed_of("gate")}
# A case that lasts until the test ends it.
ENDLESS = {"samples": 10_000_000}


def environment_of(process):
    try:
        entries = (process / "environ").read_bytes().decode(errors="replace").split("\0")
    except OSError:
        return {}
    return dict(entry.split("=", 1) for entry in entries if "=" in entry)


class Job:
    """`run`, by default in the faulty program, whose seed 0 is no fault."""

    def __init__(self, cluster, backend, name, *arguments, nodes=2, per_node=2, **how):
        self.cluster = cluster
        self.path = cluster.folder / f"{name}.h5"
        self.parts = Path(f"{self.path}.parts")
        size = (f"--nodes={nodes}", f"--ntasks-per-node={per_node}")
        launcher = (*SRUN, *size, *how.get("srun", ()))
        if how.get("mpirun"):
            launcher = ("salloc", "--quiet", *size, "mpirun")
        options = ("--backend", backend, "--format", "json", "-o", self.path)
        self.process = cluster.start(
            *cluster.on(backend),
            *launcher,
            *how.get("wrapper", ()),
            cluster.program.parent / how.get("program", FAULTY),
            *("run", *arguments, *options),
            env={"TEST_JOB": str(self.path), **how.get("env", {})},
        )
        self.out = self.err = ""
        self.reader = threading.Thread(target=self.read)
        self.reader.start()

    def read(self):
        for line in self.process.stderr:
            self.err += line

    def wait_until(self, condition):
        def holds():
            ended = not self.reader.is_alive()
            found = condition()
            assert found or not ended, self.err
            return found

        return self.cluster.wait_until(holds)

    def wait_for_set_up(self, count):
        """Of the faulty program: every rank has then begun that case, counted from 1."""
        self.wait_until(lambda: self.err.count("planted ") >= count)

    def wait_for_gate(self):
        self.wait_until(lambda: "at the gate" in self.err)

    def pids(self):
        """By rank, as this machine numbers them."""
        found = {}
        for process in Path("/proc").glob("[0-9]*"):
            env = environment_of(process)
            if env.get("TEST_JOB") == str(self.path) and "PMIX_RANK" in env:
                found[int(env["PMIX_RANK"])] = int(process.name)
        return found

    def signal(self, rank, number):
        os.kill(self.pids()[rank], number)

    def wait(self):
        """Gives the exit status."""
        self.out = self.process.stdout.read()
        self.reader.join()
        return self.process.wait()

    def hosts(self):
        first = self.path if self.path.exists() else self.parts / "launch-0.h5"
        with h5py.File(first) as file:
            return [host.decode() for host in file["launches/0/ranks"]["host"]]

    def ending(self):
        """The first launch's."""
        if not self.path.exists():
            return json.loads((self.parts / "ending-0.json").read_text())
        with h5py.File(self.path) as file:
            return json.loads(file["launches/0"].attrs["ending"])
