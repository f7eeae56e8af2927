"""The basic collectives on the CPU, and their plans for both back ends."""

import functools

import pytest
from collective_cases import (
    BRIEF,
    REDUCING,
    SIZED,
    TAMPERED,
    TAMPERING,
    check_rows,
    check_tampering_is_caught,
    check_verified_on,
    each_collective,
)

MATRIX = "0 1000 64 7\r\n\n 4e3\t16 0 7\n0 0 0 7  \n1 1 1 1"


@pytest.fixture
def plan(clustermark):
    def rows(*arguments, ranks=4):
        how = ("--dry-run", "--backend=cpu", "--format=json", "--ranks", ranks)
        return clustermark("run", *arguments, *how)

    return rows


@pytest.mark.parametrize("ranks", [2, 3, 4, 5])
def test_each_is_verified_and_in_the_terms_of_nccl_tests(clustermark, ranks):
    check_verified_on(clustermark, functools.partial(clustermark.run, ranks=ranks), ranks)


def test_the_verifier_catches_a_missing_share_swapped_blocks_and_one_bit(clustermark):
    types = ["fp64", "fp8_e5m2", "int8", "uint64"]
    check_tampering_is_caught(clustermark, functools.partial(clustermark.run, ranks=4), types)


def test_a_barrier_that_holds_no_rank_is_wrong(clustermark):
    """One trial can pass by chance, if the machine happens to hold the rank instead."""
    first = TAMPERING["open_barrier"]
    seeds = f"seed=1,{first}..{first + 5}:+1"
    fine, *opened = clustermark.run("barrier", seeds, "--samples=1", ranks=2, program=TAMPERED).rows
    assert fine["status"] == "ok"
    assert any(r["status"] == "wrong" and "seconds_held_by_rank[" in r["reason"] for r in opened)


def test_counts_beyond_one_mpi_call_go_in_pieces(clustermark):
    cases = [
        *each_collective([1], dtype=["fp64", "uint8"], size=5003),
        *({"workload": n, "dtype": "fp16", "op": "avg,premulsum", "size": 5003} for n in REDUCING),
        # At the limit, and just over it.
        {"workload": "all_reduce", "dtype": "int8", "size": [101, 102]},
    ]
    how = {"ranks": 3, "program": TAMPERED, "env": {"MOST_ELEMENTS": "101"}}
    check_rows(clustermark.run(clustermark.suite(*cases, **BRIEF), "cache=hot", **how), SIZED)


@pytest.mark.leaks
def test_in_place_on_rotating_buffers_over_many_iterations(clustermark):
    names = ["all_reduce", "reduce_scatter", "all_gather", "all_to_all"]
    suite = clustermark.suite(*({"workload": n} for n in names), samples=3, warmup=30)
    check_rows(clustermark.run(suite, "in_place=true", "size=1M", ranks=2), names)


def test_keys_leave_out_what_earlier_results_could_not_say(clustermark):
    (clustermark.folder / "a").write_text("0 16\n16 0")
    (clustermark.folder / "b").write_text("0 16\n16 0")
    (clustermark.folder / "c").write_text("0 16\n32 0")
    names = ["all_reduce", "all_gather", "reduce_scatter", "sendrecv"]
    suite = clustermark.suite(
        *({"workload": name} for name in names),
        {"workload": "all_reduce", "op": "max", "in_place": True},
        {"workload": "all_to_allv", "matrix": "a,b,c"},
    )
    outcome = clustermark.run(suite, "size=1K", "cache=hot", ranks=2)
    with outcome.file() as results:
        keys = [case.attrs["key"] for case in results["cases"].values()]
    rest = "size=1K cache=hot seed=1 timing=stream ranks=2"
    assert keys[:4] == [f"{name} impl=mpi dtype=fp32 {rest}" for name in names]
    assert keys[4] == f"all_reduce impl=mpi dtype=fp32 op=max in_place=true {rest}"
    # A matrix counts by its text, so b repeats a.
    assert [row["params"]["matrix"] for row in outcome.rows[5:]] == ["a", "c"]
    assert keys[5] != keys[6]


@pytest.mark.leaks
def test_a_traffic_matrix(clustermark):
    """Of the corner for three ranks, the second sends most, and the third sends nothing."""
    (clustermark.folder / "my matrix").write_text(MATRIX)
    line = ("all_to_allv", "matrix=my matrix", "matrix_scale=1,2.5", "dtype=fp64,int8", "cache=hot")
    rows = clustermark.run(*line, "--samples=1", ranks=3).rows
    assert [row["metrics"]["size_bytes"] for row in rows] == [4016, 10032] * 2
    for row in rows:
        assert (row["status"], row["metrics"]["count"]) == ("ok", 0)
        rate = row["metrics"]["size_bytes"] / row["time_s"]
        assert row["busbw_bytes_per_s"] == pytest.approx(rate * 2 / 3)


@pytest.mark.parametrize(
    ("text", "more", "message"),
    [
        (None, [], "cannot read m: No such file"),
        (" \n", [], "m has no numbers"),
        ("1 2\n3\n", [], "m:2: the row has 1 numbers, and the first has 2"),
        ("1 2 3\n4 5 6\n", [], "m is not square: it has 2 rows of 3"),
        ("1 2\n\n3 4K\n", [], "m:3: '4K' is not a number of bytes"),
        ("1 -2\n3 4\n", [], "m:1: '-2' is not a number of bytes"),
        ("1 nan\n3 4\n", [], "m:1: 'nan' is not a number of bytes"),
        ("1 1e300\n3 4\n", [], "a rank's traffic overflows 64 bits"),
        ("1 2\n3 4\n", ["traffic=sparse"], "a matrix replaces traffic and spread"),
        ("1 2\n3 4\n", ["matrix_scale=-1"], "must be a number from 0 to"),
    ],
)
def test_a_bad_matrix_is_refused(clustermark, plan, text, more, message):
    if text is not None:
        (clustermark.folder / "m").write_text(text)
    outcome = plan("all_to_allv", "matrix=m", *more, ranks=2)
    assert outcome.status == 2 and message in outcome.err, outcome.err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("all_reduce op=mean", "'mean' is not one of sum, prod, max, min, avg, premulsum"),
        ("all_reduce dtype=tf32", "'tf32' is not one of fp64, fp32, fp16"),
        ("all_gather op=sum", "unknown key 'op'"),
        ("all_to_all nccl_algo=ring", "unknown key 'nccl_algo'"),
        ("broadcast root=-1", "root=-1"),
        ("all_to_allv spread=1.5", "must be a number from 0 to 1"),
        ("all_to_allv spread=nan", "must be a number from 0 to 1"),
        ("all_to_allv matrix_scale=2", "matrix_scale needs a matrix"),
        ("all_to_all dtype=int8 size=4194304T", "overflows 64 bits"),
    ],
)
def test_bad_values_are_refused(plan, line, message):
    outcome = plan(*line.split())
    assert outcome.status == 2 and message in outcome.err, outcome.err


def test_what_cannot_run_here_is_skipped_with_the_reason(clustermark, plan):
    (clustermark.folder / "m").write_text(MATRIX)
    reasons = {
        "comm=nccl needs the cuda back end": {"comm": "nccl"},
        "comm=staged needs the cuda back end": {"comm": "staged"},
        "graph needs comm=nccl": {"graph": True},
        "register needs comm=nccl": {"register": "local"},
        "nccl_algo needs comm=nccl": {"nccl_algo": "ring"},
        "nccl_proto needs comm=nccl": {"nccl_proto": "LL"},
        "root=1024 is not one of the 1024 ranks": {"root": 1024},
        "an average multiplies by 1/1024, which is 0 in fp8_e4m3": {
            "op": "avg",
            "dtype": "fp8_e4m3",
        },
        "m is for at most 4 ranks, not 1024": {"workload": "all_to_allv", "matrix": "m"},
    }
    suite = clustermark.suite(*({"workload": "reduce", **case} for case in reasons.values()))
    assert [row["reason"] for row in plan(suite, ranks=1024).rows] == list(reasons)


def test_a_plan_counts_beyond_32_bits_and_gives_the_roots_memory(plan):
    rows = plan("gather", "dtype=int8", "size=40G", "root=0,2,last", "cache=hot").rows
    for row in rows:
        assert (row["status"], row["metrics"]["count"]) == ("not_run", 10 << 30)
        assert row["memory_bytes"] == pytest.approx(50 << 30)


def test_parameters_are_listed_within_100_columns(clustermark):
    for name in ("reduce", "all_to_allv", "barrier"):
        assert max(map(len, clustermark("list", name).out.splitlines())) <= 100
