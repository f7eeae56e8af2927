"""Faults planted round the real workloads are caught, named and never given a speed."""

import pytest
from cases import FAULTS, FAULTY, check_planted_faults, planted_suite, seed_of

SMALL_GEMM = ("gemm", "m=8", "n=8", "k=8", "cache=hot", "--samples", 3, "--warmup", 0)


def seeds(*faults):
    return "seed=" + ",".join(str(seed_of(fault)) for fault in faults)


@pytest.mark.parametrize("ranks", [2, 3])
def test_every_verifier_catches_every_fault(clustermark, ranks):
    suite = planted_suite(clustermark, "cpu", FAULTS[: FAULTS.index("device_error")], ranks)
    outcome = clustermark.run(suite, ranks=ranks, program=FAULTY)
    check_planted_faults(clustermark, outcome, ranks)


def test_rotated_outputs_are_poisoned_anew(clustermark):
    """The timed loop goes round all the copies, so each has been written once before."""
    arguments = ("stream", "op=copy", "size=8M", seeds("late_unwritten"), "--warmup", 200)
    (row,) = clustermark.run(*arguments, "--samples", 2, program=FAULTY).rows
    assert row["status"] == "wrong" and "is nan" in row["reason"]


@pytest.mark.leaks
def test_ranks_agree_on_a_skip_or_failure_and_go_on(clustermark):
    plan = seeds("skip", "device_error", "none")
    outcome = clustermark.run(*SMALL_GEMM, plan, ranks=3, program=FAULTY)
    skipped, failed, fine = outcome.rows
    assert skipped["status"] == "skipped" and skipped["reason"].startswith("rank 2 on ")
    assert failed["status"] == "failed" and failed["reason"].startswith("rank 2 on ")
    assert failed["reason"].endswith("while timing: a planted device error")
    assert (failed["time_s"], fine["status"], outcome.status) == (None, "ok", 3)


@pytest.mark.parametrize(
    ("faults", "status"),
    [(["skip", "none"], 0), (["skip"], 3), (["device_error", "nan_element"], 1)],
)
def test_exit_status(clustermark, faults, status):
    assert clustermark.run(*SMALL_GEMM, seeds(*faults), program=FAULTY).status == status


def test_the_slow_rank_is_named_from_compute_time(clustermark):
    suite = clustermark.suite(
        {"workload": "gemm", "m": 8, "n": 8, "k": 8},
        {"workload": "pipelined_gemm", "m": 12, "n": 8, "k": 8},
        samples=3,
        warmup=0,
    )
    outcome = clustermark.run(suite, "cache=hot", seeds("slow"), ranks=3, program=FAULTY)
    assert [row["slowest_rank"] for row in outcome.rows] == [2, 2]
    with outcome.file() as results:
        assert results["cases/000000/time_s"][2].min() >= 0.1


def test_a_workload_that_changes_its_inputs_is_checked_after_a_reset(clustermark):
    rows = clustermark.run("mover", "seed=1,2", "cache=hot", "--samples", 2, program=FAULTY).rows
    assert [row["status"] for row in rows] == ["ok", "wrong"]
    assert clustermark.run("mover", "--samples", 2, program=FAULTY).status == 0


def test_a_killed_run_keeps_its_finished_cases(clustermark):
    plan = f"seed=0,{seed_of('skip')},{seed_of('kill')},{seed_of('slow')}"
    killed = clustermark.run(*SMALL_GEMM, plan, program=FAULTY)
    assert killed.status == -9 and not killed.path.exists()
    shown = clustermark("show", killed.path, "--format", "json")
    assert [row["status"] for row in shown.rows] == ["ok", "skipped"]
    assert "incomplete; it has 2 of its 4 cases" in shown.err

    again = ("run", *SMALL_GEMM, "--backend", "cpu", "-o", killed.path)
    refused = clustermark(*again)
    assert refused.status == 2 and "has not finished" in refused.err
    assert clustermark("show", killed.path, "--format", "json").rows == shown.rows
    assert clustermark(*again, "--force").status == 0
    assert sorted(path.name for path in clustermark.folder.iterdir()) == [killed.path.name]


def test_an_mpi_error_that_has_no_communicator_ends_the_job_as_any_other(clustermark):
    outcome = clustermark("cpu", program="tests/cli/teams", env={"TEAMS_BAD_TYPE": "1"})
    assert outcome.status == 3 and "ends the job: " in outcome.err
    assert "count" in outcome.err.split("ends the job: ")[1]
