"""`gemm impl=mma` and `quant_gemm` at the edges of their tiles, on a GPU with 4 multiprocessors."""

import json
import re

import pytest

BRIEF = {"samples": 1, "warmup": 0}
MMA = {"workload": "gemm", "impl": "mma", "cache": "hot"}
QUANT = {"workload": "quant_gemm", "cache": "hot"}
TYPES = ["fp16", "bf16"]


def all_ok(outcome):
    return [row for row in outcome.rows if row["status"] != "ok"] == [] and outcome.status == 0


def launches_of(kernel, counters):
    """Each with its template's numbers."""
    launches = [json.loads(line) for line in counters.read_text().splitlines()]
    return [
        {**launch, "numbers": tuple(map(int, re.findall(r"(\d+)E", launch["kernel"])))}
        for launch in launches
        if f"{len(kernel)}{kernel}" in launch["kernel"]
    ]


@pytest.mark.parametrize("arch", ["sm_80", "sm_89", "sm_90"])
def test_mma_in_both_widths_with_two_stages_and_three(clustermark, on_gpus, arch):
    counters = clustermark.folder / "counters"
    suite = clustermark.suite(
        {**MMA, "m": 129, "n": 264, "k": 200, "dtype": "bf16"},
        {**MMA, "m": 131, "n": 259, "k": 8, "dtype": "fp16"},
        {**MMA, "m": 67, "n": 72, "k": 264, "dtype": TYPES},
        **BRIEF,
    )
    assert all_ok(on_gpus(suite, ranks=1, arch=arch, counters=counters))
    assert len({launch["numbers"] for launch in launches_of("gemm_mma", counters)}) == 4


def test_mma_at_the_edges_of_its_tiles(clustermark, on_any_gpus):
    suite = clustermark.suite(
        {**MMA, "m": [1, 128], "n": [1, 128], "k": [64, 128]},
        {**MMA, "m": 16 * 128 + 129, "n": 257, "k": 8},  # a whole patch of tiles, and a short one
        **BRIEF,
    )
    assert all_ok(on_any_gpus(suite, ranks=1, arch="sm_80"))


@pytest.mark.parametrize(("ranks", "order"), [(2, "late"), (3, "random")])
def test_mma_accumulates_in_a_ring(clustermark, on_any_gpus, ranks, order):
    ring = {**MMA, "workload": "pipelined_gemm", "chunks": 1, "k": 88}
    suite = clustermark.suite(
        {**ring, "mode": "reduce_scatter", "m": 200, "n": [72, 67], "dtype": TYPES},
        {**ring, "mode": "all_gather", "m": 20, "n": [88, 67], "chunks": 2},
        **BRIEF,
    )
    assert all_ok(on_any_gpus(suite, ranks=ranks, arch="sm_80", order=order))


def test_what_the_kernels_cannot_load_is_skipped_with_the_reason(clustermark, on_any_gpus):
    sizes = {"m": 8, "n": 8, "k": 12}
    suite = clustermark.suite(
        {**MMA, **sizes},
        {**QUANT, **sizes, "bits": 4},
        {**MMA, **sizes, "dtype": "fp32"},
        {**QUANT, **sizes, "bits": 4, "dtype": "fp32"},
    )
    rows = on_any_gpus(suite, ranks=1).rows
    assert [row["status"] for row in rows] == ["skipped"] * 4
    assert all("k (12) must be a multiple of 8" in row["reason"] for row in rows[:2])
    assert all("not fp32" in row["reason"] for row in rows[2:])


def test_every_quant_kernel_fits_the_smallest_gpu_and_shares_tiles(clustermark, on_gpus):
    counters = clustermark.folder / "counters"
    sizes = {"m": [13, 17, 33], "n": 136, "k": 840}  # 14 slices, in stripes of 4
    suite = clustermark.suite({**QUANT, **sizes, "dtype": TYPES}, **BRIEF)
    assert all_ok(on_gpus(suite, ranks=1, arch="sm_89", counters=counters))
    launches = launches_of("quant_gemm_mma", counters)
    assert len({launch["numbers"] for launch in launches}) == 12
    assert {launch["grid"][0] for launch in launches} == {4}


def test_quant_at_the_edges_of_its_tiles_and_stripes(clustermark, on_any_gpus):
    suite = clustermark.suite(
        {**QUANT, "m": [1, 16], "n": [1, 128], "k": [8, 128], "bits": 4},
        {**QUANT, "m": [32, 64, 130], "n": 131, "k": 136, "bits": 8},
        {**QUANT, "m": [65, 330], "n": 8, "k": 520, "bits": 4},  # a grid of two rows
        {**QUANT, "m": 3, "n": 9, "k": 680, "group_size": [32, 64, 256, 1024], "bits": 4},
        # One tile among all blocks, round the ring; then stripes with whole tiles and both ends.
        {**QUANT, "m": 2, "n": 8, "k": 62 * 128, "bits": 4},
        {**QUANT, "m": 20, "n": 9 * 128, "k": 3 * 128, "bits": 4, "cache": "cold", "warmup": 2},
        **BRIEF,
    )
    assert all_ok(on_any_gpus(suite, ranks=1, arch="sm_80"))
