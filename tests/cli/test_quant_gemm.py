"""quant_gemm on the CPU, and what does not depend on the back end."""

import pytest
from cases import FAULTY, seed_of

QUANT = {"workload": "quant_gemm", "cache": "hot"}
BRIEF = {"samples": 1, "warmup": 0}
DRY = ("--dry-run", "--backend", "cpu", "--format", "json")


@pytest.mark.parametrize(("isa", "threads"), [("portable", 1), ("avx2", 3), ("avx512", 2)])
def test_every_tile_height_and_edge(clustermark, isa, threads):
    suite = clustermark.suite(
        {**QUANT, "m": [1, 2, 7, 12, 23, 145, 301], "n": 131, "k": 141},
        {**QUANT, "m": 3, "n": [1, 128], "k": [1, 128]},
        {**QUANT, "m": 3, "n": 9, "k": 677, "group_size": [32, 64, 256, 1024]},
        **BRIEF,
    )
    env = {"OMP_NUM_THREADS": str(threads), "CLUSTERMARK_ISA": isa}
    outcome = clustermark.run(suite, env=env)
    if "which this CPU lacks" in outcome.err:
        assert outcome.status == 2 and isa != "portable"
        return
    assert {row["status"] for row in outcome.rows} == {"ok"}, outcome.err


def test_the_error_is_that_of_rounding_to_the_groups_steps(clustermark):
    case = {**QUANT, "m": 16, "n": 256, "k": 1024, "group_size": [32, 128, 1024]}
    rows = clustermark.run(clustermark.suite(case, **BRIEF)).rows
    error = {
        (row["params"]["bits"], row["params"]["group_size"]): row["metrics"]["relative_error"]
        for row in rows
    }
    # The largest of 32 is about 2.25 deviations; rounding errs by a step over the root of 12.
    assert error[4, 32] == pytest.approx(2.25 / 7 / 12**0.5, rel=0.06)
    assert error[4, 32] < error[4, 128] < error[4, 1024] < 0.2
    assert error[4, 128] / error[8, 128] == pytest.approx(127 / 7, rel=0.06)


def test_an_error_is_found_and_named_within_a_run_of_features(clustermark):
    """At this size the verifier sums features in twos."""
    seeds = [seed_of("late_small_error"), seed_of("nan_element")]
    case = {**QUANT, "m": 513, "n": 4097, "k": 1024, "bits": 4, "seed": seeds}
    outcome = clustermark.run(clustermark.suite(case, **BRIEF), program=FAULTY)
    small, nan = (row["reason"] for row in outcome.rows)
    place = f"C[{513 * 4097 * 61 // 100}]"
    assert f"after timing: {place}" in small and f"before timing: {place}" in nan


def test_the_default_sweep_and_its_work(clustermark):
    rows = clustermark("run", "quant_gemm", "n=100", "k=300", *DRY).rows
    assert [(row["params"]["bits"], row["params"]["m"]) for row in rows] == [
        (bits, 2**i) for bits in (4, 8) for i in range(8)
    ]
    assert rows[1]["flops"] == 2 * 2 * 100 * 300
    assert rows[1]["bytes"] == 100 * 300 / 2 + 4 * (100 * 3 + 2 * 300 + 2 * 100)


@pytest.mark.parametrize(
    ("setting", "cause"),
    [("bits=5", "4 or 8"), ("group_size=96", "power of two"), ("group_size=16", "32")],
)
def test_bad_values_are_refused(clustermark, setting, cause):
    outcome = clustermark("run", "quant_gemm", setting, *DRY)
    assert outcome.status == 2 and cause in outcome.err and setting.split("=")[0] in outcome.err
