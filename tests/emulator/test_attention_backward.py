"""Attention's backward pass on tensor cores: on the emulated GPU, or on a real one."""

import json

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
from cases import FAULTY, seed_of


def test_the_edges_of_tiles(clustermark, on_any_gpus):
    suite = clustermark.suite(
        {**BACKWARD, **MASKS, "seq": [1, 128, 193], "head_dim": 64, "dtype": "fp16"},
        {**BACKWARD, **MASKS, "seq": [65, 129], "head_dim": 128, "dtype": "bf16"},
        {**BACKWARD, "seq": 259, "head_dim": 64, "causal": True},
        **ONCE,
    )
    check_all_ran(on_any_gpus(suite, ranks=1, arch="sm_80"), 11)


def test_short_steps_where_shared_memory_is_small(clustermark, on_gpus):
    suite = clustermark.suite(
        {**BACKWARD, "seq": 147, "causal": True, "dtype": "bf16"},
        {**BACKWARD, "seq": 33, "heads": 2, "kv_heads": 1, "head_dim": [64, 128], "dtype": "fp16"},
        **ONCE,
    )
    counters = clustermark.folder / "counters"
    check_all_ran(on_gpus(suite, ranks=1, arch="sm_89", counters=counters), 3)
    launches = [json.loads(line) for line in counters.read_text().splitlines()]
    ours = [launch for launch in launches if "attention_backward" in launch["kernel"]]
    assert len({launch["kernel"] for launch in ours}) == 3
    assert {(u["shared_load_conflicts"], u["shared_store_conflicts"]) for u in ours} == {(0, 0)}


def test_gradients_are_the_finite_differences_of_the_forward_reference(clustermark, on_any_gpus):
    case = {**BACKWARD, "workload": "differences", "seq": 21}
    suite = clustermark.suite(
        {**case, **GROUPED, "head_dim": 64, "dtype": "fp16", "causal": True},
        {**case, "heads": 2, "head_dim": 128, "dtype": ["fp16", "bf16"]},
        **ONCE,
    )
    check_differences(on_any_gpus(suite, ranks=1, program=GRADIENTS), 3)


def test_launches_add_up_to_the_whole(clustermark, on_any_gpus):
    case = {**BACKWARD, "workload": "pieces", "head_dim": 64}
    suite = clustermark.suite(
        {**case, "seq": 135, "causal": True}, {**case, "seq": 20, "heads": 2, "kv_heads": 1}, **ONCE
    )
    check_all_ran(on_any_gpus(suite, ranks=1, program=GRADIENTS), 2)


def test_faults_in_each_gradient_are_named(clustermark, on_any_gpus):
    suite = clustermark.suite(planted_case(["late_small_error"], seq=50, dtype="fp16,bf16"), **ONCE)
    check_planted(on_any_gpus(suite, ranks=1, program=FAULTY))


def test_only_the_forward_pass_must_repeat_its_bits(clustermark, on_any_gpus):
    case = {**BACKWARD, "seq": 20, "head_dim": 64, "seed": seed_of("early_low_bit")}
    suite = clustermark.suite({**case, "pass": ["forward", "backward"]}, **ONCE)
    forward, backward = on_any_gpus(suite, ranks=1, program=FAULTY).rows
    assert "the checksum of its outputs differed" in forward["reason"]
    assert backward["status"] == "ok"


def test_an_implementation_without_a_backward_pass_says_so(clustermark, on_gpus):
    suite = clustermark.suite({**BACKWARD, "seq": 20, "impl": "wgmma"}, **ONCE)
    (row,) = on_gpus(suite, ranks=1).rows
    assert (row["status"], row["reason"]) == ("skipped", "impl=wgmma has no backward pass")
