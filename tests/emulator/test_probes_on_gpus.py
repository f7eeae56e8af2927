"""The workloads that probe a device, and gaps, on the emulated GPU."""

import json

import pytest
from builds import is_at_least, needs

TENSOR_TYPES = {"tf32", "fp16", "bf16", "int8"}
FP8 = {"fp8_e4m3", "fp8_e5m2"}
MMA_FP8 = FP8 if is_at_least("CUDA", "12.4") else set()
# What runs, for each implementation.
PEAKS = {
    "sm_80": {"fma": {"fp64", "fp32"}, "mma": {"fp64", *TENSOR_TYPES}},
    "sm_89": {"fma": {"fp64", "fp32"}, "mma": TENSOR_TYPES | MMA_FP8},
    "sm_90": {"fma": {"fp64", "fp32"}, "mma": {"fp64", *TENSOR_TYPES}, "wgmma": TENSOR_TYPES | FP8},
    "sm_100": {"fma": {"fp64", "fp32"}, "mma": {"fp64", *TENSOR_TYPES}},
}
# What of that may serve as a limit.
LIMITS = {
    "sm_80": {"fma": {"fp32"}, "mma": {"fp64", *TENSOR_TYPES}},
    "sm_89": PEAKS["sm_89"],
    "sm_90": {"fma": {"fp32"}, "mma": {"fp64"}, "wgmma": TENSOR_TYPES | FP8},
    "sm_100": {"fma": {"fp64", "fp32"}, "mma": {"fp64"}},
}


def types_by_impl(rows):
    found = {}
    for row in rows:
        found.setdefault(row["impl"], set()).add(row["params"]["dtype"])
    return found


@pytest.mark.parametrize("arch", PEAKS)
def test_which_peaks_run_and_which_are_limits(clustermark, emulator, arch):
    words = ("run", "peak", "impl=all", "--dry-run", "--backend", "cuda", "--format", "json")
    rows = clustermark(*words, prefix=emulator(arch=arch)).rows
    assert types_by_impl(row for row in rows if row["status"] != "skipped") == PEAKS[arch]
    assert types_by_impl(row for row in rows if "sets_limit" in row["metrics"]) == LIMITS[arch]


@pytest.mark.parametrize(
    ("arch", "impl", "dtypes"),
    [("sm_89", "mma", "fp8_e4m3,fp8_e5m2"), ("sm_90", "all", "fp64,fp32,int8")],
)
def test_peaks_count_their_loops(on_gpus, arch, impl, dtypes):
    words = ("peak", f"impl={impl}", f"dtype={dtypes}", "loops=2", "--samples", 1, "--warmup", 0)
    rows = on_gpus(*words, ranks=1, arch=arch).rows
    for row in rows:
        runs = row["params"]["dtype"] in PEAKS[arch][row["impl"]]
        assert row["status"] == ("ok" if runs else "skipped"), row


@needs("CUDA", "12.4")
def test_sums_of_fp8_must_stay_exact(on_gpus):
    (row,) = on_gpus("peak", "dtype=fp8_e4m3", "loops=1025", ranks=1, arch="sm_89").rows
    assert row["reason"] == "sums of fp8 products are exact for at most 1024 loops"


@pytest.mark.parametrize("order", ["late", "random"])
def test_chases_launches_and_gaps(clustermark, on_gpus, order):
    counters = clustermark.folder / "counters"
    suite = clustermark.suite(
        {"workload": "memory_latency", "size": ["513K", "1025K"], "loads": 4096},
        {"workload": "launch", "depth": 3},
        {"workload": "gemm", "m": 16, "n": 16, "k": 16, "cache": "hot", "gap": 0.001},
        {"workload": "host_copy", "memory": "pageable", "size": 1004, "cache": "hot"},
        timing="isolated",
    )
    outcome = on_gpus(suite, ranks=1, order=order, counters=counters)
    assert all(row["metrics"]["deterministic"] for row in outcome.rows), outcome.err
    launches = [json.loads(line) for line in counters.read_text().splitlines()]
    loads = {x["global_load_requests"] for x in launches if "chase" in x["kernel"]}
    # Only the shorter chain gets a lap first, and the clocks leave that lap out.
    assert {4096, 4096 + 513 * 8} <= loads
    short, long = outcome.rows[:2]
    assert short["time_s"] == pytest.approx(long["time_s"], rel=1e-3)
    assert short["metrics"]["cycles"] == pytest.approx(long["metrics"]["cycles"], rel=1e-3)
    assert short["metrics"]["cycles"] > 0


def test_a_corrupted_store_is_seen_by_each_probe(clustermark, on_gpus):
    suite = clustermark.suite(
        {"workload": "memory_latency", "size": 1024, "loads": 4096},
        {"workload": "launch", "mode": "queue", "by": "graph", "depth": 3},
    )
    rows = on_gpus(suite, ranks=1, fault="bitflip:0").rows
    assert [row["status"] for row in rows] == ["wrong", "wrong"]
