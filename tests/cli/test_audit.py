"""The audit of a step's operations and moves, on the CPU."""

import re

from audit_cases import (
    EITHER,
    EVERY_DATA,
    EVERY_TRANS,
    LAYERS,
    ONCE,
    PROGRAM,
    SUMS,
    check_healthy,
    check_moves_are_named,
    check_operations_are_named,
    healthy_moves,
    move,
    operation,
    spoilt_moves,
    spoilt_operations,
)


def run(clustermark, *cases, ranks=0):
    suite = clustermark.suite(*cases, **ONCE)
    return clustermark.run(suite, program=PROGRAM, ranks=ranks, env={"OMP_NUM_THREADS": "1"})


def test_right_operations_pass_whatever_their_inputs_are_like(clustermark):
    common = {"data": EVERY_DATA, "launches": 3}
    heads = {"batch": 2, "kv_heads": 2, "causal": EITHER, **common}
    passes = ["attention", "attention_backward"]
    outcome = run(
        clustermark,
        operation("product", trans=EVERY_TRANS, adds=EITHER, batch=3, m=37, k=301, **common),
        operation(LAYERS, m=6, n=70, adds=True, wide=True, **common),
        operation(passes, m=21, n=13, **heads),
        operation(passes, m=13, n=21, adds=True, wide=EITHER, **heads),
        operation(passes, m=1, n=1, **common),
        operation("decode", batch=3, kv_heads=2, group=[1, 16], n=75, **common),
    )
    check_healthy(outcome)


def test_right_operations_pass_where_only_some_of_them_is_read(clustermark):
    passes = ["attention", "attention_backward"]
    outcome = run(
        clustermark,
        operation("product", trans=["nn", "tt"], m=3, n=9, k=128_256, data=["harsh", "alike"]),
        operation("product", trans=EVERY_TRANS, m=150, n=201, k=50, launches=3, data="harsh"),
        operation(LAYERS, m=[100, 102], n=130, launches=2, data="harsh"),
        operation(["swiglu", "adamw", "cross_entropy_backward"], m=5, n=9002, k=1, launches=2),
        operation("embedding_backward", m=40, n=20, k=60_000, adds=True, wide=True, launches=2),
        operation(passes, m=70, n=70, group=128, causal=True, launches=2),
        operation([*passes, "decode"], m=2, n=8200, group=1, launches=2),
    )
    check_healthy(outcome)


def test_an_error_in_any_output_is_named(clustermark):
    check_operations_are_named(run(clustermark, *spoilt_operations("fp32", by=1e-3)))


def test_a_product_is_judged_by_its_terms_and_not_by_what_is_left_of_them(clustermark):
    """Its halves cancel to a ten-thousandth. That much error is rounding; its own size is not."""
    case = operation("product", m=4, n=4, k=20_000, data="alike", output=1, by=[0.001, 30])
    assert [row["status"] for row in run(clustermark, case).rows] == ["ok", "wrong"]


def test_the_samples_move_until_they_meet_a_fault_and_do_so_reproducibly(clustermark):
    spoilt = {"output": 1, "by": 0.01, "launches": 60}
    cases = [
        operation("product", m=150, n=170, k=16, at=[169, 12_345, 150 * 170 - 1], **spoilt),
        operation(["swiglu", "rope", "add"], m=150, n=128, at=[9_999, 150 * 128 - 1], **spoilt),
        operation(["attention", "attention_backward"], m=20, n=9, at=[1_500, 2_559], **spoilt),
    ]
    first, second = run(clustermark, *cases), run(clustermark, *cases)
    for row in first.rows:
        assert row["status"] == "wrong", row["params"]
        assert re.search(rf"launch [1-9].*\[{row['metrics']['planted']}\] is", row["reason"])
    assert [row["reason"] for row in first.rows] == [row["reason"] for row in second.rows]


def test_right_moves_pass_and_wrong_ones_are_named(clustermark):
    """MPI, unlike NCCL, promises that ranks may group the same transfers differently."""
    cases = [*healthy_moves(["fp32", "fp16", "bf16"]), move("regrouped")]
    check_healthy(run(clustermark, *cases, ranks=3))
    check_moves_are_named(run(clustermark, *spoilt_moves(), ranks=3), 3)


def test_the_blame_goes_no_further_than_the_evidence(clustermark):
    outcome = run(
        clustermark,
        move("ring", members=2, fault="low_bit", culprit=3),
        move("replicas", members=2, fault="low_bit", culprit=3),
        move("replicas", fault="low_bit", culprit=0),
        move("replicas", fault="deaf", culprit=2),
        move("all_reduce", fault="given_nan", culprit=3),
        move("reduce_scatter", fault="lost_term", culprit=3),
        move("broadcast"),
        move([*SUMS, "all_gather", "regrouped", "replicas"], fault="already_failed", culprit=2),
        ranks=4,
    )
    ring, pair, odd_one, deaf, handed, lost, unknown, *failed = outcome.rows
    assert re.match(r"rank 3 on [^ ]+, .*bytes 0 to 403 from rank 1 ", ring["reason"])
    assert re.match(
        r"rank 1 on \S+ \(and 1 more\).* on rank 3; there is no majority", pair["reason"]
    )
    assert re.match(r"rank 0 on [^ ]+, .* on rank \d and most others", odd_one["reason"])
    assert re.match(r"rank 2 on [^ ]+, .* checksums of send lost this rank's own", deaf["reason"])
    assert handed["status"] == "failed"
    assert handed["reason"].endswith("the inputs to result[100] are not finite")
    assert lost["status"] == "wrong"
    assert unknown["status"] == "failed"
    assert "the audit checks only exchanges" in unknown["reason"]
    for row in failed:
        assert re.match(r"rank 2 on [^ ]+, before timing: a planted failure", row["reason"])
