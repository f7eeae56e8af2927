"""Attention's backward pass on the CPU."""

import re

import pytest
from attention_cases import (
    BACKWARD,
    GRADIENTS,
    GROUPED,
    MASKS,
    ONCE,
    check_all_ran,
    check_differences,
    check_planted,
    planted_case,
)
from cases import FAULTS, FAULTY, seed_of


@pytest.fixture(autouse=True)
def threads_that_sleep(clustermark):
    """Spinning would cost more than these small cases do."""
    clustermark.env["OMP_WAIT_POLICY"] = "passive"


@pytest.mark.parametrize(("isa", "threads"), [("portable", 1), ("avx2", 3), (None, 1), (None, 2)])
def test_the_edges_of_tiles_and_of_threads_shares(clustermark, isa, threads):
    suite = clustermark.suite(
        {**BACKWARD, **MASKS, "seq": [1, 2, 64, 97, 193, 389], "head_dim": [64, 128]},
        {**BACKWARD, **MASKS, "seq": 131, "head_dim": 64, "heads": 6, "kv_heads": [1, 3]},
        {**BACKWARD, **MASKS, **GROUPED, "seq": 67},
        **ONCE,
    )
    settings = {"OMP_NUM_THREADS": str(threads), **({"CLUSTERMARK_ISA": isa} if isa else {})}
    outcome = clustermark.run(suite, env=settings)
    if "which this CPU lacks" in outcome.err:
        assert outcome.status == 2 and isa != "portable"
    else:
        check_all_ran(outcome, 30)


def test_gradients_are_the_finite_differences_of_the_forward_reference(clustermark):
    case = {**BACKWARD, **MASKS, **GROUPED, "workload": "differences", "head_dim": [64, 128]}
    suite = clustermark.suite({**case, "seq": 21}, **ONCE)
    check_differences(clustermark.run(suite, program=GRADIENTS), 4)


def test_launches_add_up_to_the_whole(clustermark):
    case = {**BACKWARD, **MASKS, **GROUPED, "workload": "pieces", "kv_heads": [1, 4]}
    suite = clustermark.suite({**case, "seq": 270, "head_dim": 64}, **ONCE)
    check_all_ran(clustermark.run(suite, program=GRADIENTS), 4)


def test_faults_in_each_gradient_are_named(clustermark):
    faults = FAULTS[1 : FAULTS.index("past_the_end")]
    suite = clustermark.suite(planted_case(faults, **GROUPED, **MASKS, seq=101), **ONCE)
    check_planted(clustermark.run(suite, program=FAULTY))


def test_zero_rows_broken_mirrors_wrong_scales_and_a_wrong_forward_pass(clustermark):
    seeds = [10 * fault + gradient for fault in range(3) for gradient in range(3)] + [30]
    case = {**BACKWARD, "workload": "spoilt", "heads": 9, "seq": 90, "head_dim": 64}
    suite = clustermark.suite({**case, "seed": seeds}, **ONCE)
    rows = clustermark.run(suite, program=GRADIENTS).rows
    named = [re.search(r"before timing: (\w+)\[", row["reason"])[1] for row in rows]
    assert named == ["dQ", "dK", "dV"] * 3 + ["out"]


def test_the_cpu_must_repeat_its_bits(clustermark):
    case = {**BACKWARD, "seq": 70, "seed": [0, seed_of("one_low_bit", 2)]}
    fine, flipped = clustermark.run(clustermark.suite(case), program=FAULTY).rows
    assert fine["status"] == "ok" and "the checksum of its outputs differed" in flipped["reason"]


def test_rotating_copies_all_have_the_forward_results(clustermark):
    line = ("attention", "pass=backward", "seq=40", "heads=64", "--samples", 3)
    check_all_ran(clustermark.run(*line), 1)


def test_work_follows_flash_attention_and_huge_sizes_are_refused(clustermark):
    line = ("run", "attention", "--dry-run", "--format", "json", "--backend", "cpu")
    sizes = ("batch=2", "heads=4", "kv_heads=2", "seq=100", "head_dim=64")
    rows = clustermark(*line, *sizes, "pass=backward", "causal=false,true").rows
    assert [row["flops"] for row in rows] == [51200000, 25600000]
    assert {row["bytes"] for row in rows} == {4 * 200 * (4 * 64 * (4 + 2) + 4)}
    refused = clustermark(*line, "pass=backward", "batch=1T", "heads=1T")
    assert refused.status == 2 and "overflows 64 bits" in refused.err
