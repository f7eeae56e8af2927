"""The launch checks that one machine without GPUs can show."""

import os

import pytest

BRIEF = ("cache=hot", "--samples=1", "--warmup=0")
DOCTOR = ("doctor", "--size=64", "--format=json")
CPUS = sorted(os.sched_getaffinity(0))


def test_tasks_that_are_each_a_world_give_one_refusal(clustermark):
    """As under the mpirun of another MPI library."""
    hydra = {"PMI_SIZE": "2", "MPI_LOCALNRANKS": "2"}
    first, second = (
        clustermark("run", "gemm", *BRIEF, env={**hydra, "PMI_RANK": rank}) for rank in "01"
    )
    assert first.status == 2 and "started 2 tasks (PMI_SIZE), but MPI's world has 1" in first.err
    assert (second.status, second.out, second.err) == (0, "", "")
    assert not list(clustermark.folder.glob("*.h5*"))


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("--size=0", "--size: must be from 1 to 1G"),
        ("--format=csv", "unknown format 'csv'"),
        ("gemm", "takes only options"),
    ],
)
def test_doctor_refuses_bad_input(clustermark, word, message):
    outcome = clustermark("doctor", word)
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err


@pytest.mark.leaks
def test_ranks_on_one_core_are_warned_of(clustermark):
    prefix = ("taskset", "-c", CPUS[0])
    crowded = clustermark(*DOCTOR, "--backend=cpu", ranks=2, prefix=prefix)
    (problem,) = crowded.rows["problems"]
    assert f"ranks share cores: rank 0, on CPU {CPUS[0]}, has 0.5 of a core" in problem["text"]
    assert (crowded.status, crowded.rows["message"]["status"]) == (0, "ok")
    alone = clustermark(*DOCTOR, "--backend=cpu", prefix=prefix)
    assert (alone.status, alone.rows["problems"]) == (0, [])
