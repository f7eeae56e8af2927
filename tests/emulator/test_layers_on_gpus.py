"""The memory-bound workloads' CUDA kernels."""

from layer_cases import (
    BOTH,
    as_a_model_calls_them,
    check_finite_differences,
    every_operation,
    harsh_logits,
    run_all,
)

TYPES = ["fp32", "fp16", "bf16"]


def test_gradients_are_the_forward_passes_slopes(clustermark, on_any_gpus):
    check_finite_differences(on_any_gpus, clustermark, ["fp32", "bf16"], ranks=1)


def test_teams_within_a_warp_and_of_several(clustermark, on_any_gpus):
    cases = [
        *every_operation([5], [1, 136], dtype=TYPES),
        *every_operation([2], [2056], dtype="fp16"),
        *harsh_logits([3, 72], dtype=["fp32", "bf16"]),
    ]
    run_all(on_any_gpus, clustermark, cases, ranks=1, arch="sm_80")


def test_what_only_a_models_step_uses(clustermark, on_any_gpus):
    cases = [
        *as_a_model_calls_them(19, [7, 136], TYPES),
        *as_a_model_calls_them(4, 1027, "bf16"),
        *as_a_model_calls_them(301, 16, "bf16"),
    ]
    run_all(on_any_gpus, clustermark, cases, ranks=1, arch="sm_80", order="random")


def test_rows_of_several_tiles(clustermark, on_any_gpus):
    """An odd width goes element by element, so that a tile is short."""
    long = {"rows": 1, "dtype": "bf16"}
    heads = {"batch": 1, "heads": 2, "seq": 1, "head_dim": 1030}
    cases = [
        *({"workload": w, **BOTH, **long, "width": [8195, 32776]} for w in ("rmsnorm", "softmax")),
        {"workload": "cross_entropy", **BOTH, **long, "vocab": [4099, 16392]},
        {"workload": "embedding", **BOTH, "rows": 3, "width": 1027, "vocab": 2},
        {"workload": "rope", **heads},
        {"workload": "fusion", **heads},
    ]
    run_all(on_any_gpus, clustermark, cases, ranks=1, order="random")


def test_sums_down_more_rows_than_the_grid_holds(clustermark, on_any_gpus):
    backward = {"pass": "backward", "dtype": "fp32"}
    cases = [
        {"workload": "rmsnorm", **backward, "rows": 601, "width": 16},
        {"workload": "rmsnorm", **backward, "rows": 19, "width": 520},
        {"workload": "rmsnorm", **backward, "rows": 6, "width": 2051},
        {"workload": "embedding", **backward, "rows": 601, "width": 8, "vocab": [3, 1000]},
    ]
    run_all(on_any_gpus, clustermark, cases, ranks=1)
