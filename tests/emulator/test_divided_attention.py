"""Attention over a divided sequence, on tensor cores: on emulated GPUs, or on real ones."""

from attention_cases import MASKS, ONCE, RING, ULYSSES, check_all_ran


def test_backward_passes_wait_for_what_they_need(clustermark, on_any_gpus):
    suite = clustermark.suite(
        {**RING, **MASKS, "seq": 50, "chunks": 1, "dtype": "fp16"},
        # In turn: two splits of one unit's queries, replicas, and padding.
        {**ULYSSES, "seq": 20, "heads": 6, "kv_heads": [3, 1], "causal": True},
        {**ULYSSES, "seq": 20, "heads": 2, "dtype": "fp16"},
        **ONCE,
    )
    check_all_ran(on_any_gpus(suite, ranks=3, arch="sm_80", order="late"), 5)


def test_backward_passes_back_to_back_on_rotating_buffers(clustermark, on_any_gpus):
    sizes = {"seq": 70, "heads": 2, "kv_heads": 1, "causal": True, "cache": "cold"}
    suite = clustermark.suite({**RING, **sizes}, {**ULYSSES, **sizes}, samples=1, warmup=2)
    check_all_ran(on_any_gpus(suite, ranks=2, order="random"), 2)
