"""Checks of attention's backward pass, whole and divided, that both back ends share."""

import re

from cases import FAULTS, seed_of

GRADIENTS = "tests/cli/gradients"
BACKWARD = {"workload": "attention", "pass": "backward", "batch": 1, "heads": 1, "cache": "hot"}
GROUPED = {"batch": 2, "heads": 4, "kv_heads": 2}
MASKS = {"causal": [False, True]}
ONCE = {"samples": 1, "warmup": 0}
# Relative to a row's scale. `out` is rounded to the type too, which the differences leave out.
KERNEL_ERRORS = {"fp32": 2e-5, "fp16": 3e-3, "bf16": 2e-2}


def check_all_ran(outcome, count):
    assert [row["status"] for row in outcome.rows] == ["ok"] * count, outcome.err


def check_differences(outcome, count):
    check_all_ran(outcome, count)
    for row in outcome.rows:
        assert 0 < row["metrics"]["reference_error"] < 1e-7, row
        assert 0 < row["metrics"]["kernel_error"] < KERNEL_ERRORS[row["params"]["dtype"]], row


def planted_case(faults, **sizes):
    seeds = [seed_of(fault, output) for fault in faults for output in range(3)]
    return {**BACKWARD, "head_dim": 64, **sizes, "seed": seeds}


def check_planted(outcome):
    planted = re.findall(r"^planted (\w+\[\d+\])$", outcome.err, re.MULTILINE)
    assert len(planted) == len(outcome.rows)
    assert {place[:2] for place in planted} == {"dQ", "dK", "dV"}
    for row, place in zip(outcome.rows, planted):
        assert row["status"] == "wrong", (FAULTS[row["params"]["seed"] // 10], row)
        assert f" timing: {place} is " in row["reason"]


RING = {**BACKWARD, "workload": "ring_attention", "head_dim": 64}
ULYSSES = {**BACKWARD, "workload": "ulysses_attention", "head_dim": 64}
BOTH_PASSES = {"pass": ["forward", "backward"]}
