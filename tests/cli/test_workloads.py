"""Every workload on the CPU: right answers, and figures that follow their definitions."""

import json

import numpy as np
import pytest
from cases import awkward_suite, check_every_workload_ran


@pytest.mark.parametrize("ranks", [pytest.param(1, marks=pytest.mark.leaks), 2, 3, 4])
def test_every_workload_at_awkward_sizes(clustermark, ranks):
    outcome = clustermark.run(awkward_suite(clustermark, "cpu", ranks), ranks=ranks)
    check_every_workload_ran(clustermark, outcome, "cpu", ranks)


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
@pytest.mark.parametrize("threads", [1, 3])
def test_each_instruction_set_and_thread_count(clustermark, isa, threads):
    suite = clustermark.suite(
        {"workload": "stream", "size": [4, 72, "1000004"], "dtype": ["fp32"]},
        {"workload": "stream", "size": [8, 136, "1000008"], "dtype": ["fp64"]},
        {
            "workload": "attention",
            "heads": 2,
            "kv_heads": [1, 2],
            "seq": [1, 2, 47, 129, 601],
            "head_dim": [64, 128],
            "causal": [False, True],
        },
        {"workload": "gemm", "m": [1, 300], "n": [1, 257], "k": [1, 1025], "dtype": "fp32,fp64"},
        samples=1,
    )
    settings = {"CLUSTERMARK_ISA": isa, "OMP_NUM_THREADS": str(threads)}
    outcome = clustermark.run(suite, "cache=hot", env=settings)
    if "which this CPU lacks" in outcome.err:
        assert outcome.status == 2 and isa != "portable"
        return
    assert {row["status"] for row in outcome.rows} == {"ok"}, outcome.err
    with outcome.file() as results:
        (rank,) = results["launches/0/ranks"]
        assert (rank["isa"].decode(), rank["threads"]) == (isa, threads)


@pytest.mark.parametrize("ranks", [2, 3, 5])
def test_rings_at_their_smallest_and_with_empty_chunks(clustermark, ranks):
    suite = clustermark.suite(
        {
            "workload": "ring_attention",
            "heads": 1,
            "head_dim": 64,
            "seq": [4 * ranks, 4 * ranks + 1, 5 * ranks, 6 * ranks - 1],
            "chunks": [1, 4],
            "causal": [False, True],
        },
        {
            "workload": "pipelined_gemm",
            "mode": ["all_gather", "reduce_scatter"],
            "m": [4 * ranks, 8 * ranks - 1],
            "n": [ranks, 56],
            "k": 56,
            "chunks": [1, 4],
        },
        samples=1,
    )
    outcome = clustermark.run(suite, "cache=hot", ranks=ranks)
    assert {row["status"] for row in outcome.rows} == {"ok"}, outcome.err


@pytest.mark.leaks
def test_transfers_of_many_pieces_and_cold_buffers(clustermark):
    """A chunk here is more than one wave of the pieces that background transfers use."""
    sizes = ("m=4100", "n=16", "k=1024", "chunks=1")
    outcome = clustermark.run("pipelined_gemm", *sizes, "--samples", 3, ranks=2)
    (row,) = outcome.rows
    assert row["status"] == "ok"
    assert row["metrics"]["sent_bytes"] == 4100 * 1024 * 4 / 2


def test_collectives_use_the_terms_of_nccl_tests(clustermark):
    names = ["all_reduce", "all_gather", "reduce_scatter", "sendrecv"]
    suite = clustermark.suite(*({"workload": n, "size": [1003, 40], "cache": "hot"} for n in names))
    rows = {(r["workload"], r["params"]["size"]): r for r in clustermark.run(suite, ranks=3).rows}
    expected = {
        "all_reduce": (250, 1000, 4 / 3),
        "all_gather": (80, 960, 2 / 3),
        "reduce_scatter": (80, 960, 2 / 3),
        "sendrecv": (250, 1000, 1),
    }
    for name, (count, size, factor) in expected.items():
        row = rows[name, 1003]
        assert row["metrics"] == {"size_bytes": size, "count": count, "deterministic": True}
        assert row["bytes_per_s"] == pytest.approx(size / row["time_s"])
        assert row["busbw_bytes_per_s"] == pytest.approx(factor * row["bytes_per_s"])
        assert row["flops_per_s"] is row["peak_fraction"] is row["slowest_rank"] is None
    assert rows["all_gather", 40]["reason"] == "size 40 rounds down to nothing; the least is 48"


def test_a_collective_on_one_rank_has_no_rate(clustermark):
    outcome = clustermark.run("all_reduce", "size=1K")
    (row,) = outcome.rows
    assert (row["status"], row["reason"]) == ("skipped", "a collective needs at least 2 ranks")
    assert row["time_s"] is row["bytes_per_s"] is row["busbw_bytes_per_s"] is None
    assert outcome.status == 3


@pytest.mark.leaks
def test_overlap_is_the_hidden_share_of_the_shorter_part(clustermark):
    sizes = ("m=256", "n=64", "k=64", "cache=hot", "overlap=on,off", "--samples", 7)
    outcome = clustermark.run("pipelined_gemm", *sizes, ranks=2)
    with outcome.file() as results:
        for row in outcome.rows:
            phases = results[f"cases/{row['case']:06d}/phases"]
            time = {name: np.median(phases[name][:].max(axis=0)) for name in phases}
            parts = (time["compute"], time["communication"])
            hidden = (sum(parts) - time["together"]) / min(parts)
            assert row["metrics"]["overlap"] == pytest.approx(min(max(hidden, 0), 1))
            assert (row["metrics"]["compute_s"], row["metrics"]["communication_s"]) == parts
    assert clustermark.run("pipelined_gemm", *sizes).rows[0]["metrics"]["overlap"] is None


@pytest.mark.leaks
def test_weak_scaling_stores_both_shapes(clustermark):
    sizes = ("m=32", "n=48", "k=16", "scale=weak", "cache=hot", "--samples", 1)
    outcome = clustermark.run("pipelined_gemm", *sizes, ranks=3)
    (row,) = outcome.rows
    assert (row["params"]["m"], row["flops"]) == (32, 2 * 96 * 48 * 16 / 3)
    with outcome.file() as results:
        assert json.loads(results["cases/000000"].attrs["problem"])["m"] == 96


def test_teams_measure_at_once_and_communicators_split(clustermark):
    outcome = clustermark("cpu", program="tests/cli/teams", ranks=6)
    teams = sorted((json.loads(line) for line in outcome.out.splitlines()), key=str)
    assert teams == [{"status": "ok", "ranks": 3, "last": last, "split": True} for last in (4, 5)]
