"""The audit of a step's operations and moves, on GPUs."""

from audit_cases import (
    EITHER,
    EVERY_DATA,
    EVERY_TRANS,
    LAYERS,
    ONCE,
    PROGRAM,
    check_healthy,
    check_moves_are_named,
    check_operations_are_named,
    healthy_moves,
    move,
    operation,
    spoilt_moves,
    spoilt_operations,
)


def test_right_operations_pass_whatever_their_inputs_are_like(clustermark, on_any_gpus):
    narrow = {"dtype": ["fp16", "bf16"], "data": EVERY_DATA}
    passes = ["attention", "attention_backward"]
    suite = clustermark.suite(
        operation("product", trans=EVERY_TRANS, m=150, n=201, adds=True, batch=2, data="harsh"),
        operation("product", k=3000, m=5, n=7, wide=EITHER, **narrow),
        operation(LAYERS, m=6, n=70, adds=True, wide=True, dtype="bf16", data="harsh"),
        operation(LAYERS, m=6, n=70, dtype="fp16", data="tiny"),
        operation(passes, m=7, n=5, group=1, causal=True, **narrow),
        operation(passes, m=9, n=21, adds=True, wide=True, data="harsh"),
        operation("decode", n=75, **narrow),
        **ONCE,
    )
    check_healthy(on_any_gpus(suite, ranks=1, program=PROGRAM, arch="sm_80", order="late"))


def test_an_error_in_any_output_is_named(clustermark, on_any_gpus):
    suite = clustermark.suite(*spoilt_operations("bf16", by=0.1), **ONCE)
    check_operations_are_named(on_any_gpus(suite, ranks=1, program=PROGRAM, arch="sm_80"))


def test_right_moves_pass_and_wrong_ones_are_named(clustermark, on_any_gpus):
    how = {"ranks": 3, "program": PROGRAM, "arch": "sm_80"}
    suite = clustermark.suite(*healthy_moves("bf16"), **ONCE)
    check_healthy(on_any_gpus(suite, order="late", **how))
    suite = clustermark.suite(*spoilt_moves(), **ONCE)
    check_moves_are_named(on_any_gpus(suite, order="random", **how), 3)


def test_a_gpu_that_flips_bits_is_named(clustermark, on_gpus):
    suite = clustermark.suite(
        operation(["product", "rmsnorm", "adamw", "attention"], m=5, group=1),
        move(["all_reduce", "all_gather", "reduce_scatter"]),
        **ONCE,
    )
    for row in on_gpus(suite, ranks=3, program=PROGRAM, arch="sm_80", fault="bitflip:2").rows:
        assert row["status"] == "wrong", row["params"]
        assert row["reason"].startswith("rank 2 on "), row["reason"]
