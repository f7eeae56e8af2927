"""The stand-in NCCL gives right answers, and catches each mistake but not its correct twin."""

import re

import pytest
from builds import needs


@pytest.fixture
def play(emulate, built, tmp_path):
    def run(name, ranks, *wrong, **options):
        options.setdefault("gpus", ranks)
        program = built("nccl/tests/scenarios")
        return emulate(program, name, ranks, *wrong, env={"TMPDIR": str(tmp_path)}, **options)

    return run


def assert_passes(result):
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("order", ["late", "random"])
@pytest.mark.parametrize(
    ("name", "ranks"),
    [
        ("types", 1),
        ("types", 4),
        ("collectives", 1),
        ("collectives", 3),
        ("collectives", 8),
        ("all-to-all", 3),
        ("split", 5),
        ("non-blocking", 3),
        ("graph", 3),
        ("host-wait", 3),
        ("polling", 3),
        ("pipeline", 4),
    ],
)
def test_answers(play, tmp_path, name, ranks, order):
    assert_passes(play(name, ranks, order=order))
    assert not list(tmp_path.iterdir())


def test_one_thread_drives_two_gpus(play):
    assert_passes(play("two-gpus-in-one-thread", 1, gpus=2))


# Either rank of a mismatch may be the first to see it, so these are looked for one by one.
MISTAKES = [
    ("count", 2, [r"rank 0 calls ncclAllReduce\(100 ", r"rank 1 calls ncclAllReduce\(99 "]),
    ("type", 2, [r"rank 0 calls ncclAllGather\(100 int32", r"rank 1 calls \S+ float32"]),
    ("reduction", 2, [r"rank 0 calls \S+ int32, sum", r"rank 1 calls \S+ int32, maximum"]),
    ("root", 2, [r"rank 0 calls \S+ int32, root 0", r"rank 1 calls \S+ int32, root 1"]),
    ("collective", 2, ["rank 0 calls ncclAllReduce", "rank 1 calls ncclReduceScatter"]),
    ("send-count", 2, [r"rank 1 calls ncclRecv\(101 int32\), and rank 0 calls ncclSend\(100 "]),
    ("capture", 2, [r"rank 0 calls \S+ int32, sum\) in a graph"]),
    ("ring", 4, ["deadlock", "rank 0 waits in ncclSend for rank 1", "rank 3 waits .* for rank 0"]),
    ("ring", 1, ["sends to itself"]),
    ("ring-buffer", 2, ["ncclRecv on rank 1: a buffer overlaps one of ncclSend"]),
    ("first-connection", 2, ["deadlock", "rank 1 waits in ncclSend for rank 0"]),
    ("order", 3, ["deadlock", r"(.*rank \d waits in ncclAllReduce.*\n){3}"]),
    ("stream-wait", 2, ["wrong answer"]),
    ("lost-peer", 2, ["rank 0 waits in ncclAllReduce for rank 1, which has left", "with 6"]),
    ("early-event", 2, ["a stream is used while ncclAllReduce is still in progress"]),
    ("early-matmul", 2, ["a stream is used while ncclAllReduce is still in progress"]),
    ("early-call", 2, ["on rank 1: ncclAllReduce is still in progress", "with 4"]),
    ("host-buffer", 2, ["on rank 1: the send buffer is not memory of GPU 1", "with 4"]),
    ("short-buffer", 2, ["on rank 1: the receive buffer is shorter than 800 bytes"]),
    ("overlap", 2, ["ncclAllGather on rank 1: the buffers overlap"]),
    ("peer", 2, ["ncclReduce on rank 1: there is no rank 2"]),
    ("config-initializer", 1, ["NCCL_CONFIG_INITIALIZER", "with 4"]),
    ("config-range", 1, ["maxCTAs cannot be 0", "with 4"]),
    ("used-id", 1, ["is used up", "with 2"]),
    ("destroyed", 1, ["has been destroyed"]),
    ("graph", 2, [r"ncclCommDestroy on rank \d would wait for ever"]),
    ("graph-buffer-freed", 2, ["a freed buffer of an earlier graph may still be registered"]),
    ("unmodelled", 1, ["ncclGroupSimulateEnd is not modelled"], "2.22"),
    ("operator-type", 2, [r"on rank 1: there is no reduction \d+ for this type", "with 4"]),
    ("algorithm", 2, ["ncclAllGather on rank .: no algorithm and protocol", "with 5"], "2.24"),
    ("half-registered", 2, [r"rank 0 calls \S+ int32, sum\) on local buffers"], "2.28.3"),
    ("window-memory", 2, ["on rank 1: the memory is not from ncclMemAlloc"], "2.28.3"),
    ("window-offset", 2, [f"symmetric buffers, at {at} and {at}" for at in (0, 4)], "2.28.3"),
    ("window-freed", 2, ["ncclMemFree on rank 1: the memory is still registered"], "2.28.3"),
    ("all-to-all-in-place", 2, ["ncclAlltoAll on rank 1: it cannot be in place"], "2.28.3"),
]


def mistake(name, ranks, patterns, release="2.18"):
    return pytest.param(name, ranks, patterns, id=f"{name}-{ranks}", marks=needs("NCCL", release))


@pytest.mark.parametrize(("name", "ranks", "patterns"), [mistake(*row) for row in MISTAKES])
def test_mistake(play, name, ranks, patterns):
    assert_passes(play(name, ranks))
    result = play(name, ranks, "wrong")
    assert result.returncode == 1
    for pattern in patterns:
        assert re.search(pattern, result.stderr), result.stderr


def test_ranks_share_a_gpu_only_with_distinct_host_ids(play):
    assert_passes(play("shared-gpu", 3, gpus=2))
    result = play("shared-gpu", 3, "wrong", gpus=2)
    assert re.search("ranks (0 and 2|2 and 0) are both on GPU 0", result.stderr)
    assert "failed with 5" in result.stderr


@needs("NCCL", "2.24")
def test_reducing_fp8_needs_an_h100(play):
    assert "reducing fp8 needs sm_90" in play("types", 1, arch="sm_80").stderr


def test_a_hung_collective_lasts_until_it_is_aborted(play):
    assert play("abort", 3, fault="hang-collective:1").returncode == 0
    assert "cudaErrorNotReady" in play("abort", 3).stderr


def test_a_bitflip_spoils_the_faulty_rank_alone(play):
    result = play("polling", 3, fault="bitflip:2")
    assert re.findall(r"failed with (\d): wrong answer", result.stderr) == ["2"]
