"""Attention over a divided sequence, on the CPU."""

import pytest
from attention_cases import (
    BOTH_PASSES,
    GROUPED,
    MASKS,
    ONCE,
    RING,
    ULYSSES,
    check_all_ran,
    check_planted,
    planted_case,
)
from cases import FAULTY

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
SHAPE = "batch=2 heads=8 kv_heads=4 seq=100 head_dim=64"


@pytest.fixture
def plan(clustermark):
    def dry_run(line, ranks, backend="cpu"):
        options = ("--dry-run", "--ranks", ranks, "--backend", backend, "--format", "json")
        return clustermark("run", *line.split(), "cache=hot", *options).rows

    return dry_run


@pytest.mark.parametrize("ranks", [3, 8])
def test_the_smallest_shares_empty_pieces_and_heads_that_do_not_divide(clustermark, ranks):
    ulysses = {**ULYSSES, **BOTH_PASSES, "seq": 2 * ranks + 1, "causal": True}
    suite = clustermark.suite(
        {**RING, **MASKS, "seq": [2 * ranks, 3 * ranks - 1], "chunks": [1, 2]},
        {**RING, **GROUPED, "seq": 37 * ranks + 1, "causal": True, "chunks": 3},
        {**ulysses, "heads": 1, "seq": ranks},
        {**ulysses, "heads": 12, "kv_heads": [1, 2, 12], "chunks": 4},
        {**ulysses, "batch": 3, "heads": 6, "kv_heads": 3, "chunks": 3},
        **ONCE,
    )
    check_all_ran(clustermark.run(suite, ranks=ranks, env=ONE_THREAD), 19)


def test_faults_in_each_gradient_are_named(clustermark):
    sizes = {"heads": 6, "kv_heads": 2, "seq": 50, "causal": True}
    case = planted_case(["wrong_element", "unwritten", "late_small_error"], **sizes)
    cases = [{**case, "workload": kind["workload"]} for kind in (RING, ULYSSES)]
    suite = clustermark.suite(*cases, **ONCE)
    check_planted(clustermark.run(suite, ranks=3, program=FAULTY, env=ONE_THREAD))


@pytest.mark.parametrize(
    ("workload", "forward_numbers", "backward_numbers"),
    [
        # Three blocks of K and V, of 25 positions of 8 heads; and then their sums too.
        ("ring_attention", 3 * 2 * 25 * 8 * 64, 3 * 4 * 25 * 8 * 64),
        # To each of three ranks, 25 positions of 4 query heads and 2 KV heads, twice; and lse.
        ("ulysses_attention", 3 * 25 * (2 * 6 * 64 + 4), 3 * 25 * 2 * 6 * 64),
    ],
)
def test_a_rank_has_its_share_of_the_work(plan, workload, forward_numbers, backward_numbers):
    line = f"{SHAPE} causal=true pass=forward,backward"
    wholes, shares = plan(f"attention {line}", 1), plan(f"{workload} {line}", 4)
    for whole, share, numbers in zip(wholes, shares, (forward_numbers, backward_numbers)):
        assert (4 * share["flops"], 4 * share["bytes"]) == (whole["flops"], whole["bytes"])
        assert share["metrics"]["sent_bytes"] == 4 * numbers


@pytest.mark.parametrize(
    ("heads", "ranks", "replicas", "padded", "chunks"),
    [
        ("heads=32 kv_heads=8", 1, 1, 0, 1),
        ("heads=32 kv_heads=8", 3, 1, 4, 2),
        ("heads=32 kv_heads=8 chunks=8", 8, 1, 0, 4),
        ("heads=32 kv_heads=8", 16, 2, 0, 2),
        ("heads=32 kv_heads=8 batch=2", 16, 1, 0, 2),
        ("heads=32 kv_heads=8", 64, 4, 32, 1),
        ("heads=32 kv_heads=1", 3, 8, 4, 2),
    ],
)
def test_how_heads_are_dealt_is_reported(plan, heads, ranks, replicas, padded, chunks):
    (row,) = plan(f"ulysses_attention {heads}", ranks)
    found = [row["metrics"][name] for name in ("kv_replicas", "padded_heads", "head_chunks")]
    assert found == [replicas, padded, chunks]


@pytest.mark.parametrize("workload", ["ring_attention", "ulysses_attention"])
def test_memory_follows_a_ranks_share(plan, workload):
    line = f"{workload} pass=backward heads=64 scale=weak seq=4K"
    (few,), (many,) = plan(line, 4), plan(line, 32)
    assert many["memory_bytes"] <= 1.01 * few["memory_bytes"]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("ulysses_attention seq=3", "seq is 3, but each of 4 ranks needs a position"),
        ("ulysses_attention head_dim=96", "head_dim is 96"),
        ("ulysses_attention batch=2G seq=4", "batch x heads is 2147483648 x 4"),
        ("ring_attention pass=backward seq=7", "seq is 7, but each of 4 ranks needs 2 positions"),
    ],
)
def test_what_cannot_be_divided_says_why(plan, line, reason):
    (row,) = plan(line, 4)
    assert row["status"] == "skipped" and reason in row["reason"], row
