"""The memory-bound workloads on the CPU."""

import re

import pytest
from cases import FAULTY, seed_of
from layer_cases import (
    TRIALS,
    as_a_model_calls_them,
    check_finite_differences,
    every_operation,
    harsh_logits,
    run_all,
)


def test_gradients_are_the_forward_passes_slopes(clustermark):
    check_finite_differences(clustermark.run, clustermark, "fp32")


@pytest.mark.parametrize(("isa", "threads"), [("portable", 3), ("avx2", 1), (None, 3)])
def test_row_lengths_threads_and_streaming_stores(clustermark, isa, threads):
    settings = {"OMP_NUM_THREADS": str(threads), **({"CLUSTERMARK_ISA": isa} if isa else {})}
    if "which this CPU lacks" in clustermark.run("adamw", "rows=1", env=settings).err:
        assert isa == "avx2"
        return
    cases = [
        *every_operation([1, 17], [1, 19]),
        *every_operation([2, 7], [8203]),
        *every_operation([5], [16, 4112], seed=TRIALS.index("no_cache")),
        *harsh_logits([3, 50]),
        *as_a_model_calls_them([1, 601], [1, 37], "fp32"),
        # Large enough for stores to stream.
        *as_a_model_calls_them(35, 4112, "fp32"),
        # So long that a plain fp32 sum in four lanes loses its small terms.
        {"workload": "cross_entropy", "rows": 1, "vocab": "2M"},
    ]
    run_all(clustermark.run, clustermark, cases, env=settings)


def test_the_verifiers_threads_cover_every_row_between_them(clustermark):
    """Three threads take 64 rows each, and then share the last 8."""
    seeds = [seed_of("none"), seed_of("wrong_element"), seed_of("unwritten", 1)]
    backward = {"pass": "backward", "rows": 200, "width": 4096, "seed": seeds}
    suite = clustermark.suite(
        *({"workload": name, **backward} for name in ("rmsnorm", "swiglu")),
        {"workload": "softmax", **backward, "seed": seeds[:2]},
        {"workload": "embedding", **backward, "vocab": 200, "seed": seeds[:2]},
        samples=1,
        warmup=0,
    )
    rows = clustermark.run(suite, "cache=hot", program=FAULTY, env={"OMP_NUM_THREADS": "3"}).rows
    named = [row["reason"] and re.search(r"\w+\[\d+\]", row["reason"])[0] for row in rows]
    middle, last = 200 * 4096 * 61 // 100, 200 * 4096 - 1
    assert named == [
        *(None, f"dx[{middle}]", "dweight[4095]"),
        *(None, f"dx[{middle}]", f"dgate[{last}]"),
        *(None, f"dx[{middle}]"),
        *(None, f"dtable[{middle}]"),
    ]


def planned(clustermark, *words):
    return clustermark("run", *words, "--dry-run", "--backend", "cpu", "--format", "json")


def test_bytes_are_the_least_that_must_move(clustermark):
    matrix, heads = {"rows": 16, "width": 10}, {"batch": 2, "heads": 4, "seq": 2, "head_dim": 10}
    both = {"pass": ["forward", "backward"]}
    suite = clustermark.suite(
        *({"workload": name, **both, **matrix} for name in ("rmsnorm", "softmax", "swiglu")),
        {"workload": "rope", **both, **heads, "position": 1000},
        {"workload": "cross_entropy", **both, "rows": 16, "vocab": 10},
        {"workload": "embedding", **both, **matrix, "vocab": 100},
        {"workload": "adamw", **matrix},
        {"workload": "fusion", **heads, "mode": ["separate", "fused"]},
    )
    tensor, row, column, angles = 4 * 160, 4 * 10, 4 * 16, 4 * 2 * 10
    assert [r["bytes"] for r in planned(clustermark, suite).rows] == [
        *(2 * tensor + row, 3 * tensor + 2 * row),
        *(2 * tensor, 3 * tensor),
        *(3 * tensor, 5 * tensor),
        *(2 * tensor + angles, 2 * tensor + angles),
        *(tensor + 3 * column, 2 * tensor + 3 * column),
        # Two of the tokens are repeats, whose entries need not be read again.
        *(14 * row + tensor + column, 100 * row + tensor + column),
        7 * tensor,
        *(2 * tensor + row + angles, 2 * tensor + row + angles),
    ]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("rope head_dim=7", 2, "head_dim (7) must be even"),
        ("fusion seq=1G batch=1G heads=1G", 2, "overflows 64 bits"),
        ("embedding vocab=4000000G width=1G", 2, "overflows 64 bits"),
        ("rmsnorm dtype=fp64", 2, "fp64"),
        ("softmax dtype=bf16", None, "the CPU kernels have fp32, not bf16"),
        ("fusion mode=graph", None, "mode=graph needs a GPU"),
        ("cross_entropy vocab=8M", None, "rows of at most 2^22 elements"),
        ("swiglu rows=2G width=1", None, "at most 2^30 rows"),
    ],
)
def test_what_cannot_run_says_why(clustermark, line, status, words):
    outcome = planned(clustermark, *line.split())
    if status:
        assert outcome.status == status and words in outcome.err
    else:
        (row,) = outcome.rows
        assert row["status"] == "skipped" and words in row["reason"]
