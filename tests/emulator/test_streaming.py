"""The workloads with double buffers wait for what they need: on emulated GPUs, or on real ones."""

import pytest

LAYER = {"hidden": 32, "ffn": 16, "heads": 1, "kv_heads": 1, "head_dim": 16}


@pytest.mark.parametrize(("order", "ranks"), [("late", 4), ("random", 2)])
def test_slots_are_neither_read_nor_filled_too_soon(clustermark, on_any_gpus, order, ranks):
    summa = {"workload": "summa", "m": 16, "n": 16, "k": 44, "panel": 8}
    offload = {"workload": "offload", **LAYER, "batch": 8, "layers": 6}
    suite = clustermark.suite(
        {**summa, "wide_output": ranks == 2},
        {**offload, "memory": ["pinned", "pageable"]},
        samples=1,
    )
    outcome = on_any_gpus(suite, "cache=hot", ranks=ranks, order=order)
    assert [row["status"] for row in outcome.rows] == ["ok"] * 3, outcome.err


def test_a_gpu_holds_only_two_of_a_models_layers(clustermark, emulator):
    case = ("offload", "model=llama3.1-8b", "batch=1", "cache=hot", "--backend=cuda")
    (row,) = clustermark("run", *case, "--dry-run", "--format=json", prefix=emulator()).rows
    layer_bytes = 2 * 218_103_808
    assert 2 * layer_bytes < row["memory_bytes"] < 2.2 * layer_bytes
