"""The kernels for Hopper alone. The emulated one has 4 multiprocessors."""

import re

import pytest

GEMM = {"workload": "gemm", "impl": "wgmma"}
ATTENTION = {"workload": "attention", "impl": "wgmma", "batch": 1, "heads": 1}


@pytest.fixture
def run(clustermark, on_gpus):
    def rows(*cases, ranks=1, arch="sm_90", **options):
        hot = [{"cache": "hot", **case} for case in cases]
        suite = clustermark.suite(*hot, samples=1, warmup=0)
        outcome = on_gpus(suite, ranks=ranks, arch=arch, **options)
        assert outcome.status == 0, outcome.err
        return outcome.rows

    return rows


def statuses(rows):
    return {row["status"] for row in rows}


def test_gemm_at_the_edges_of_tiles_and_rings(run):
    rows = run(
        {**GEMM, "m": 1, "n": 8, "k": [8, 64, 72]},
        # Two laps of the ring and a step, alone and in a pair.
        {**GEMM, "m": [128, 129], "n": 256, "k": 520, "dtype": ["fp16", "bf16"]},
        # The second pair's lower block lies outside C.
        {**GEMM, "m": 300, "n": 72, "k": 40},
        # More tiles than blocks: alone, and in pairs with a short last band.
        {**GEMM, "m": 257, "n": 776, "k": 136},
        {**GEMM, "m": 2100, "n": 264, "k": 8},
    )
    assert statuses(rows) == {"ok"}


def test_attention_at_the_edges_of_tiles_and_rings(run):
    either = {**ATTENTION, "head_dim": [64, 128]}
    rows = run(
        {**either, "seq": [1, 128, 129, 193], "causal": [False, True]},
        {**either, "seq": 65, "batch": 2, "heads": 4, "kv_heads": 2, "dtype": "fp16"},
        # More steps than stages, and heads whose K and V make two bands.
        {**ATTENTION, "head_dim": 64, "seq": 520, "causal": True},
        {**ATTENTION, "head_dim": 128, "seq": 260, "heads": 2},
        {**ATTENTION, "head_dim": 64, "seq": 150, "heads": 3, "causal": True},
    )
    assert statuses(rows) == {"ok"}


def test_rings_accumulate_and_resume(run):
    product = {**GEMM, "workload": "pipelined_gemm", "scale": "strong", "chunks": 1}
    ring = {**ATTENTION, "workload": "ring_attention", "scale": "strong", "chunks": 2}
    rows = run(
        {**product, "mode": ["all_gather", "reduce_scatter"], "m": 100, "n": 264, "k": 72},
        {**product, "mode": "reduce_scatter", "m": 400, "n": 520, "k": 24, "dtype": "fp16"},
        # A pair's C comes on the ring's second lap.
        {**product, "mode": "reduce_scatter", "m": 400, "n": 8, "k": 648},
        {**ring, "seq": 100, "head_dim": 64, "causal": [False, True]},
        {**ring, "seq": 400, "head_dim": 128, "causal": True, "chunks": 1},
        ranks=3,
        order="random",
    )
    assert statuses(rows) == {"ok"}


def test_maps_follow_rotating_buffers(run):
    rows = run(
        {**GEMM, "m": 100, "n": 200, "k": 64, "cache": "cold"},
        {**ATTENTION, "seq": 100, "head_dim": 128, "cache": "cold"},
    )
    assert statuses(rows) == {"ok"}


def test_what_cannot_run_is_skipped_with_the_reason(run):
    small = {**GEMM, "m": 8, "n": 8, "k": 8}
    cases = [{**small, "n": 12}, {**small, "k": 12}, {**small, "dtype": "fp32"}]
    rows = run(*cases, {**ATTENTION, "seq": 8, "dtype": "fp32"}, small)
    reasons = ["not 12 and 8", "not 8 and 12", "not fp32", "not fp32"]
    for row, reason in zip(rows, reasons):
        assert row["status"] == "skipped" and reason in row["reason"]
    rows = run(small, {**ATTENTION, "seq": 8}, {**small, "impl": "cublaslt"}, arch="sm_80")
    assert all("needs compute capability 9.0, not 8.0" in row["reason"] for row in rows[:2])


@pytest.mark.parametrize(("kernel", "registers"), [("gemm", {168}), ("attention", {128, 168})])
def test_ptxas_keeps_products_asynchronous(emulator_build, kernel, registers):
    report = (emulator_build / f"kernels/{kernel}/wgmma.ptxas").read_text()
    assert not re.search("Performance Loss|setmaxnreg|injected", report)
    # With fewer at the start, the consumers would wait for ever for theirs.
    assert set(map(int, re.findall(r"Used (\d+) registers", report))) == registers
