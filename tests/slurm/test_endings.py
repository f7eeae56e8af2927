"""However a job ends, its finished cases stay, and it can go on."""

import json
import os
import random
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import h5py
import pytest

from jobs import ALL_REDUCE, ENDLESS, GATED, GEMM, Job

BACKENDS = ("cpu", "cuda")
KILLS = 50


def rows_of(clustermark, path):
    shown = clustermark("show", path, "--format", "json")
    assert shown.status == 0, shown.err
    return shown.rows


@pytest.mark.parametrize("backend", BACKENDS)
def test_signals_stop_a_run(cluster, clustermark, backend):
    suite = clustermark.suite(GEMM, {**ALL_REDUCE, **ENDLESS}, GEMM)
    for name, ranks in (("SIGUSR1", [3]), ("SIGINT", [0]), ("SIGTERM", [1, 2, 3, 0] * 3)):
        job = Job(cluster, backend, name, suite, mpirun=name == "SIGINT")
        job.wait_for_set_up(2)
        pids = job.pids()
        for rank in ranks:
            with suppress(ProcessLookupError):
                os.kill(pids[rank], getattr(signal, name))
        assert job.wait() == 3, job.err
        ending = job.ending()
        assert (ending["cause"], ending["case"]) == ("signal", 1)
        assert int(ending["ranks"]) in ranks and f"stopped by {name} to rank" in job.err
        assert [row["status"] for row in rows_of(clustermark, job.path)] == ["ok"]


def test_a_resumed_run_says_which_hosts_ran_each_case(cluster, clustermark):
    """With no flock, too. The signal reaches the waiting rank, so the gate need not open."""
    suite, gate = clustermark.suite(GEMM, GATED, ALL_REDUCE), cluster.folder / "gate"
    gate.touch()
    how = {"env": {"FAULTY_FLOCK": "1"}}
    first = Job(cluster, "cpu", "run", suite, srun=["--nodelist=node[1-2]"], **how)
    first.wait_for_gate()
    first.signal(3, signal.SIGUSR1)
    assert first.wait() == 3, first.err
    gate.unlink()
    kept = rows_of(clustermark, first.path)

    second = Job(cluster, "cpu", "run", suite, "--resume", srun=["--nodelist=node[3-4]"], **how)
    assert second.wait() == 0, second.err
    assert json.loads(second.out)[:1] == kept and not second.parts.exists()
    with h5py.File(second.path) as file:
        launches = [file[f"launches/{case.attrs['launch']}"] for case in file["cases"].values()]
        hosts = [launch["ranks"]["host"][0].decode() for launch in launches]
        assert hosts == ["node1", "node3", "node3"] and file.attrs["status"] == "complete"


def test_two_jobs_with_one_output(cluster, clustermark):
    """A live writer keeps its file. One that sleeps loses it, and does no harm when it wakes."""
    suite, gate = clustermark.suite(GEMM, GATED, GEMM), cluster.folder / "gate"
    gate.touch()

    def job(node, *options):
        return Job(cluster, "cpu", "run", suite, *options, nodes=1, srun=[f"--nodelist={node}"])

    first = job("node1")
    first.wait_for_gate()
    for rival in (job("node2"), job("node3", "--force"), job("node4", "--resume")):
        assert rival.wait() == 2, rival.err
        assert re.search("has not finished|another job is writing .* on node1", rival.err)
    kept = rows_of(clustermark, first.path)

    sleeper = first.pids()[0]
    os.kill(sleeper, signal.SIGSTOP)
    gate.unlink()
    second = job("node2", "--resume")
    assert second.wait() == 0, second.err
    written = second.path.read_bytes()
    os.kill(sleeper, signal.SIGCONT)
    assert first.wait() == 3 and "another job has taken it over" in first.err
    assert second.path.read_bytes() == written and not second.parts.exists()
    assert rows_of(clustermark, second.path)[:1] == kept


def test_a_full_disk(cluster, clustermark):
    """Only node1, where rank 0 is, has the small disk."""
    disk, on_node = cluster.folder / "disk", ("srun", "--nodelist=node1")
    disk.mkdir()
    suite = clustermark.suite({**GEMM, "m": list(range(1, 41))})

    def run():
        job = Job(cluster, "cpu", "disk/run", suite, "--resume", srun=["--nodelist=node[1-2]"])
        status = job.wait()
        shown = cluster(*on_node, cluster.program, "show", job.path, "--format", "json")
        return status, job.err, json.loads(shown.stdout), shown.stderr

    def mount(options):
        done = cluster(*on_node, "mount", "-nt", "tmpfs", "-o", options, "none", disk)
        assert done.returncode == 0, done.stderr

    mount("size=400k")
    status, err, kept, said = run()
    assert status == 3 and "No space left" in err and "incomplete" in said
    assert 0 < len(kept) < 40 and f"The {len(kept)} cases committed" in err
    mount("remount,size=20m")
    status, err, rows, said = run()
    assert (status, said, len(rows)) == (0, "", 40) and rows[: len(kept)] == kept


class Killer:
    """Resumes a run again and again, killing a rank at a random moment while it has the file."""

    def __init__(self, cluster, clustermark, backend, nodes):
        self.clustermark, self.random = clustermark, random.Random(nodes)
        self.suite = clustermark.folder / "suite.yaml"
        how = {"program": "clustermark", "srun": [f"--nodelist={nodes}", "--kill-on-bad-exit"]}
        self.start = lambda name: Job(
            cluster, backend, f"{nodes}-{name}", self.suite, "--resume", per_node=1, **how
        )
        self.kills = self.interrupted = 0
        self.span_s = 0.2

    def strike(self, job):
        rooms = set(job.parts.glob("writer/*"))
        pids = job.wait_until(lambda: len(found := job.pids()) == 2 and found)
        while job.reader.is_alive() and set(job.parts.glob("writer/*")) <= rooms:
            time.sleep(0.002)
        time.sleep(self.random.uniform(0, self.span_s))
        # The other rank takes seconds to give up, so it is not left to every time.
        for rank in self.random.choice([(0,), (1,), *[(0, 1), (0, 1), (1, 0)] * 3]):
            with suppress(ProcessLookupError):
                os.kill(pids[rank], signal.SIGKILL)
        self.kills += job.wait() != 0

    def finish_a_run(self, name, cases):
        kept = []
        while True:
            job = self.start(name)
            self.strike(job)
            shown = self.clustermark("show", job.path, "--format", "json")
            begun = job.path.exists() or (job.parts / "launch-0.h5").exists()
            rows = shown.rows if begun else []
            told = [int(number) for number in re.findall(r"^\[(\d+)/", job.err, re.MULTILINE)]
            assert rows[: len(kept)] == kept and len(rows) >= max(told, default=0), job.err
            assert [(r["case"], r["status"]) for r in rows] == [(i, "ok") for i in range(len(rows))]
            kept = rows
            # A run that a signal stopped can leave a file too, so that proves nothing.
            complete = begun and "incomplete" not in shown.err
            # The span follows the machine's speed, so that a third of the runs get to the end.
            self.span_s *= 0.7 if complete else 1.2
            if complete:
                break
            self.interrupted += 1
        with h5py.File(job.path) as file:
            assert [case["time_s"].shape for case in file["cases"].values()] == [(2, 2)] * cases

    def kill(self, times, cases):
        for name in range(10 * times):
            self.finish_a_run(name, cases)
            if self.kills >= times:
                return


@pytest.mark.parametrize("backend", BACKENDS)
def test_kills_at_random_moments_lose_no_finished_case(cluster, clustermark, backend):
    clustermark.suite({**GEMM, "m": [1, 2, 3, 4]}, {**ALL_REDUCE, "size": [8, 16, 32, 64]})
    killers = [Killer(cluster, clustermark, backend, n) for n in ("node1,node2", "node3,node4")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda killer: killer.kill(KILLS // 2, cases=8), killers))
    assert sum(killer.kills for killer in killers) >= KILLS
    assert sum(killer.interrupted for killer in killers) >= KILLS // 4
