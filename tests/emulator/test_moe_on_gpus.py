"""The mixture of experts on CUDA and NCCL."""

import pytest
from moe_cases import SIZES, check_all_ran, layouts


@pytest.mark.parametrize(("ranks", "order"), [(3, "late"), (4, "random")])
def test_every_layout(clustermark, on_any_gpus, ranks, order):
    suite = clustermark.suite(*layouts(ranks), samples=1, warmup=0)
    check_all_ran(on_any_gpus(suite, ranks=ranks, order=order, arch="sm_80"))


def test_types_and_rows_of_several_tiles(clustermark, on_any_gpus):
    few = {**SIZES, "experts": 3, "top_k": 3, "tokens": 2, "chunks": 1, "ffn": 8}
    cases = [
        {**few, "hidden": [515, 4104], "dtype": "bf16"},
        {**SIZES, "tokens": 70, "chunks": 2, "dtype": ["fp32", "fp16", "bf16"]},
    ]
    check_all_ran(on_any_gpus(clustermark.suite(*cases, samples=1, warmup=0), ranks=1))
