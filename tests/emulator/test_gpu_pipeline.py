"""The `pipeline` workload on NCCL and cuBLASLt."""

import pytest
from pipeline_cases import check_every_schedule, every_schedule


@pytest.mark.parametrize(("ranks", "order"), [(2, "late"), (3, "random")])
def test_every_schedule_is_verified(clustermark, on_any_gpus, ranks, order):
    suite = every_schedule(clustermark, ranks)
    check_every_schedule(on_any_gpus(suite, ranks=ranks, order=order, seed=ranks), ranks)
