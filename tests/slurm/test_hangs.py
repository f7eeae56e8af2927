"""A job that hangs ends by itself, names who stalled, and keeps what it had."""

import re
import signal
import time

import pytest

from jobs import ALL_REDUCE, ENDLESS, GATED, GEMM, Job

TIMEOUT_S = 8
TIMEOUT = ("--timeout", TIMEOUT_S)
BACKENDS = ("cpu", "cuda")


def hanging_suite(clustermark):
    return clustermark.suite(GEMM, {**ALL_REDUCE, **ENDLESS}, GEMM)


def check_hang(clustermark, job, cases_kept):
    assert job.wait() == 3, job.err
    ending = job.ending()
    assert ending["cause"] == "hang" and ending["case"] == cases_kept, ending
    assert f"{ending['phase']} of case {cases_kept + 1} (" in ending["text"]
    assert job.err.count("the job hangs") == 1 and ending["text"] in job.err
    shown = clustermark("show", job.path, "--format", "json")
    assert [row["status"] for row in shown.rows] == ["ok"] * cases_kept
    assert "incomplete" in shown.err and ending["text"] in shown.err
    return ending


@pytest.mark.parametrize("backend", BACKENDS)
def test_any_stopped_rank_is_named(cluster, clustermark, backend):
    """A job for each rank, all at once. One is mpirun's."""
    suite, jobs = hanging_suite(clustermark), []
    for rank in range(4):
        mpirun = rank == (0 if backend == "cpu" else 3)
        jobs.append(Job(cluster, backend, f"stop-{rank}", suite, *TIMEOUT, mpirun=mpirun))
        jobs[rank].wait_for_set_up(2)
        jobs[rank].signal(rank, signal.SIGSTOP)
    for rank, job in enumerate(jobs):
        ending = check_hang(clustermark, job, 1)
        host = job.hosts()[rank]
        assert (ending["ranks"], ending["hosts"]) == (str(rank), host)
        assert f"rank {rank} on {host} does not answer" in ending["text"]
        # By the watchdog's own clock, which a busy machine does not hurry.
        assert int(re.search(r"no progress for (\d+) s", ending["text"])[1]) <= TIMEOUT_S + 2


def test_a_rank_stuck_in_its_work_is_named_unless_the_case_is_that_large(cluster, clustermark):
    """Two jobs wait at the same gate. The one whose 2 GFLOP could take that long goes on."""
    gate = cluster.folder / "gate"
    gate.touch()
    large = clustermark.suite({**GATED, "m": 1024, "n": 1024, "k": 1024}, samples=1, warmup=0)
    slow = Job(cluster, "cpu", "slow", large, *TIMEOUT, nodes=1)
    slow.wait_for_gate()
    stuck = Job(cluster, "cpu", "stuck", clustermark.suite(GEMM, GATED), *TIMEOUT)
    stuck.wait_until(lambda: "the job hangs" in stuck.err)
    time.sleep(1)
    gate.unlink()
    ending = check_hang(clustermark, stuck, 1)
    assert (ending["ranks"], ending["hosts"]) == ("3", stuck.hosts()[3])
    assert "is stuck in work of its own" in ending["text"]
    assert slow.wait() == 0, slow.err


def test_gpus_that_hang(cluster, clustermark):
    """In a collective all ranks look alike, and nobody is blamed. In its start-up one is."""
    suite, nodes = hanging_suite(clustermark), {"srun": ["--nodelist=node1,node2"]}
    inside, early = (
        Job(cluster, "cuda", fault, suite, *TIMEOUT, env={"EMULATOR_FAULT": fault}, **nodes)
        for fault in ("hang-collective:1@node2:1", "hang-init:0@node2")
    )
    assert (inside.wait(), early.wait()) == (3, 3), inside.err + early.err
    assert "ranks 0-3 on node[1-2] all wait" in inside.err and "cannot be told" in inside.err
    assert inside.ending()["ranks"] is None
    assert "rank 2 on node2 is stuck in work of its own" in early.err


def test_hangs_where_mpi_starts_and_ends(cluster, clustermark):
    suite = clustermark.suite(GEMM)
    stop = ("sh", "-c", '[ "$PMIX_RANK" != 2 ] || kill -STOP $$; exec "$@"', "sh")
    first = Job(cluster, "cpu", "first", suite, *TIMEOUT, wrapper=stop)
    last = Job(cluster, "cpu", "last", suite, *TIMEOUT, env={"FAULTY_FINALIZE": "1"})
    assert (first.wait(), last.wait()) == (3, 3), first.err + last.err
    waiting = re.findall(r"rank (\d) on node\d has waited for \d+ s in MPI_Init", first.err)
    assert sorted(waiting) == ["0", "1", "3"] and "cannot be told" in first.err
    assert "the job hangs in MPI_Finalize" in last.err
    assert "incomplete" not in clustermark("show", last.path).err


def test_a_node_that_is_cut_off_is_named(cluster, clustermark):
    """It is rank 0's, and either side may be the first to tell."""
    job = Job(cluster, "cpu", "lost", hanging_suite(clustermark), *TIMEOUT, nodes=3)
    job.wait_for_set_up(2)
    host = job.hosts()[0]
    assert cluster("ip", "link", "set", host, "nomaster").returncode == 0
    try:
        job.wait_until(lambda: [p for p in job.parts.glob("ending-*") if p.stat().st_size])
    finally:
        cluster("ip", "link", "set", host, "master", "br0")
    assert job.wait() == 3, job.err
    assert (job.ending()["ranks"], job.ending()["hosts"]) == ("0-1", host)
    assert len(clustermark("show", job.path, "--format", "json").rows) == 1
