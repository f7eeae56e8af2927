"""A live `check` on one node whose GPUs are dead, die or hang."""

import socket

import pytest
from checks import LENIENT, TINY, Stored, blamed, timed_ranks

HOST = socket.gethostname()


@pytest.fixture
def check(clustermark, emulator):
    (clustermark.folder / "lenient.yaml").write_text(LENIENT)

    def run(*arguments, gpus=3, ranks=3, env=None, **options):
        line = ("check", "--level=1", *TINY, "--criteria=lenient.yaml", "--format=json")
        how = {"prefix": emulator(gpus=gpus, **options), "ranks": ranks, "env": env}
        path = clustermark.folder / "out.h5"
        return clustermark(*line, "-o", path, *arguments, path=path, **how)

    return run


@pytest.mark.parametrize(
    ("fault", "options", "reason"),
    [("dead:0", (), b"cudaSetDevice"), ("hang-init:0", ("--timeout=15",), b"gave no answer")],
)
def test_the_first_rank_has_no_working_gpu(check, fault, options, reason):
    done = check(*options, fault=fault)
    assert (done.status, done.rows["verdict"]) == (1, "FAIL"), done.err
    stored = Stored(done.path)
    ((absent,), (finding,)) = stored.absent, done.rows["findings"]
    assert (absent["task"], absent["local_rank"]) == (0, 0) and reason in absent["reason"]
    assert (finding["hosts"], finding["pci"]) == ([HOST], absent["pci"].decode())
    assert list(stored.ranks["local_rank"]) == [1, 2]
    assert [timed_ranks(case) for case in stored.cases[:6]] == [[0, 1]] * 6


def test_a_gpu_that_is_lost_in_a_case_is_left_behind(check):
    done = check(fault="lost:1:8")
    assert (done.status, blamed(done.rows)) == (1, [("gpu", [HOST], [1])]), done.out + done.err
    assert [timed_ranks(case) for case in Stored(done.path).cases[:6]] == [[0, 2]] * 6


def test_two_slow_gpus_of_three_are_named_and_not_the_third(check):
    done = check(fault="slow:0,slow:1")
    assert blamed(done.rows) == [("gpu", [HOST], [0]), ("gpu", [HOST], [1])], done.out + done.err


def test_a_node_with_no_working_gpu_fails_without_a_launcher(check):
    done = check("--backend=cuda", gpus=1, ranks=0, fault="no-driver")
    assert (done.status, done.rows["verdict"], done.rows["exclude"]) == (1, "FAIL", HOST)
    assert Stored(done.path).cases == [] and "--backend cpu" not in done.err
    given = {"SLURM_GPUS_ON_NODE": "1", "SLURM_JOB_GPUS": "0"}
    unasked = check("--force", gpus=1, ranks=0, fault="no-driver", env=given)
    assert unasked.status == 1 and "say --backend cpu" in unasked.err


def test_gpus_without_a_rank_are_listed(check):
    done = check(ranks=0)
    assert done.status == 0 and "start one rank for each GPU" in done.err
    assert f"2 of the 3 GPUs on {HOST}" in Stored(done.path).left_out()


def test_too_few_gpus_from_slurm_are_the_launchs_fault(check):
    done = check(gpus=1, ranks=2, env={"SLURM_GPUS_ON_NODE": "1"})
    assert (done.status, done.out) == (2, "") and "2 ranks see 1 GPU" in done.err


def test_a_hang_ends_with_what_is_known_and_a_resume_goes_on_without_the_gpu(check, clustermark):
    done = check("--timeout=10", "--junit=out.xml", fault="hang-collective:1:1")
    assert (done.status, done.rows["verdict"]) == (3, "INCOMPLETE"), done.err
    assert "the job hangs" in done.out and (clustermark.folder / "out.xml").exists()
    line = ("check", "--from", done.path, "--criteria=lenient.yaml", "--format=json")
    assert clustermark(*line).rows == done.rows

    resumed = check("--resume", fault="dead:1")
    assert (resumed.status, resumed.rows["exclude"]) == (1, HOST), resumed.err
    assert [case["launch"] for case in Stored(done.path).cases[:6]] == [0] * 4 + [1] * 2


def test_throttling_is_seen_though_the_cases_fall_between_readings(check):
    (finding,) = check(fault="throttle:1").rows["findings"]
    assert finding["ranks"] == [1] and "thermal throttling" in finding["evidence"]
