"""`gemm` on the CPU: its forms, its own kernel, its work and its table."""

import json
import re

import pytest
from cases import FAULTY, cpu_has, seed_of, workloads

TRANS = ["tn", "nn", "nt", "tt"]
BRIEF = {"samples": 1, "warmup": 0}
GEMM = {"workload": "gemm", "cache": "hot"}
BLAS = {**GEMM, "dtype": ["fp64", "fp32"]}
SIMD = {**GEMM, "impl": "simd", "dtype": ["bf16", "int8"]}


def check_ran(outcome, count, status="ok"):
    assert len(outcome.rows) == count
    for row in outcome.rows:
        lacking = row["impl"] == "simd" and not cpu_has(row["params"]["dtype"])
        assert row["status"] == ("skipped" if lacking else status), row


def test_every_form(clustermark):
    forms = {"trans": TRANS, "m": 37, "n": 50, "k": 67, "batch": 3, "groups": [1, 50]}
    # Past one block, one pass along k, and the verifier's depth.
    large = {"trans": ["tn", "nt"], "m": 1030, "n": 490, "k": 1030}
    edges = {"trans": ["tn", "nt"], "m": 1, "n": [1, 49], "k": [1, 513]}
    cases = [{**BLAS, **forms}, {**SIMD, **forms}, {**SIMD, **large}, {**SIMD, **edges}]
    outcome = clustermark.run(clustermark.suite(*cases, **BRIEF))
    check_ran(outcome, 52)
    with outcome.file() as results:
        for row in outcome.rows:
            if row["params"]["dtype"] == "int8" and row["status"] == "ok":
                assert results[f"cases/{row['case']:06d}"].attrs["error_limit"] == 0


def test_a_caller_gives_groups_widens_the_output_and_accumulates(clustermark):
    case = {"workload": "caller", "cache": "hot", "trans": TRANS}
    ours = {**case, "impl": "simd", "dtype": ["bf16", "int8"], "wide": [False, True]}
    suite = clustermark.suite({**case, "dtype": ["fp64", "fp32"]}, ours, **BRIEF)
    outcome = clustermark.run(suite, program="tests/gemm/caller")
    check_ran(outcome, 24)
    for row in outcome.rows:
        if row["params"]["dtype"] == "bf16":
            assert row["metrics"]["output_bytes"] == (4 if row["params"]["wide"] else 2)


def test_int8_is_checked_to_the_last_bit(clustermark):
    seeds = [seed_of(fault) for fault in ("wrong_element", "unwritten", "late_small_error")]
    case = {**SIMD, "dtype": "int8", "m": 20, "n": 70, "k": 99, "batch": 2, "groups": 3}
    outcome = clustermark.run(clustermark.suite({**case, "seed": seeds}), program=FAULTY)
    check_ran(outcome, 3, "wrong")
    for row in outcome.rows:
        assert row["status"] == "skipped" or f"C[{2 * 20 * 70 * 61 // 100}] is" in row["reason"]


def planned(clustermark, *words, backend="cpu", env=None):
    options = ("--dry-run", "--backend", backend, "--format", "json")
    return clustermark("run", "gemm", *words, *options, env=env)


@pytest.mark.parametrize(
    ("words", "flops", "moved"),
    [
        ("dtype=fp32 batch=3", 3, 3 * 4 * (640 + 2048 + 320)),
        ("dtype=fp32 groups=2", 1, 4 * (640 + 2 * 2048 + 320)),
        ("dtype=fp32 groups=4096", 1, 4 * (640 + 10 * 2048 + 320)),
        ("dtype=int8", 1, 640 + 2048 + 4 * 320),
        ("dtype=fp8_e5m2", 1, 640 + 2048 + 2 * 320),
        ("dtype=mxfp8", 1, (640 + 2048) * 33 / 32 + 2 * 320),
        ("dtype=nvfp4", 1, (640 + 2048) * 9 / 16 + 2 * 320),
    ],
)
def test_the_work(clustermark, words, flops, moved):
    (row,) = planned(clustermark, "m=10", "n=32", "k=64", *words.split()).rows
    assert (row["flops"], row["bytes"]) == (flops * 2 * 10 * 32 * 64, moved)


@pytest.mark.parametrize(
    ("words", "isa", "reason"),
    [
        ("dtype=int8", None, "CBLAS has no int8 product; try impl=simd"),
        ("dtype=nvfp4", None, "CBLAS has no nvfp4 product$"),
        ("impl=simd", None, "simd has bf16 and int8, not fp32"),
        ("impl=simd dtype=bf16", "portable", "bf16 needs AVX-512 BF16"),
        ("impl=simd dtype=int8 k=133145", None, "can overflow with k above 133144"),
        ("fast_accum=true", None, "fast_accum is for fp8"),
    ],
)
def test_a_skip_has_its_reason(clustermark, words, isa, reason):
    env = {"CLUSTERMARK_ISA": isa} if isa else None
    (row,) = planned(clustermark, *words.split(), env=env).rows
    assert row["status"] == "skipped" and re.search(reason, row["reason"])


@pytest.mark.parametrize("name", ["m", "n", "k", "batch"])
def test_sizes_that_overflow_are_refused(clustermark, name):
    outcome = planned(clustermark, "dtype=nvfp4", "groups=7", f"{name}={2**63 - 1}")
    assert outcome.status == 2 and "overflows 64 bits" in outcome.err


def test_a_search_ends_with_the_fastest_of_each_type(clustermark):
    sizes = ("m=8..128", "n=16", "k=16", "cache=hot", "--samples", 2, "--warmup", 0)
    outcome = clustermark("run", "gemm", "dtype=fp64,fp32", *sizes, "--backend=cpu", "-o", "f.h5")
    rows = json.loads(clustermark("show", "f.h5", "--format", "json").out)
    heading, *lines = outcome.out.split("the fastest of each type\n")[1].splitlines()
    assert heading.split()[-1] == "error" and len(lines) == 2
    for dtype, line in zip(("fp64", "fp32"), lines):
        own = [row for row in rows if row["params"]["dtype"] == dtype]
        best = max(own, key=lambda row: row["flops_per_s"])
        assert line.split()[:2] == [dtype, str(best["params"]["m"])]
        assert line.split()[-1] == f"{best['metrics']['relative_error']:.1e}"


def test_the_search_has_every_type(clustermark):
    rows = clustermark("run", "gemm-search", "--dry-run", "--backend=cuda", "--format=json").rows
    listed = next(it for it in workloads(clustermark) if it["name"] == "gemm")
    offered = next(param["choices"] for param in listed["params"] if param["name"] == "dtype")
    assert {row["params"]["dtype"] for row in rows} == set(offered)
