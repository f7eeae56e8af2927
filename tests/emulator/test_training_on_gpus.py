"""train_step on CUDA and NCCL, in bf16."""

import pytest
from training import (
    EXHAUSTIVE,
    TRAINER,
    case,
    check_against_one_rank,
    divided_cases,
    dumps,
)

BF16_TOLERANCE = 0.08


@pytest.fixture
def on(clustermark, on_any_gpus):
    def trainer(**options):
        def train(*cases, ranks):
            suite = clustermark.suite(*cases)
            return dumps(clustermark, on_any_gpus(suite, ranks=ranks, program=TRAINER, **options))

        return train

    return trainer


def test_one_gpu_trains_as_the_cpu_does(clustermark, on):
    def on_cpu(*cases, ranks):
        suite = clustermark.suite(*cases)
        return dumps(clustermark, clustermark.run(suite, ranks=ranks, program=TRAINER))

    cases = [
        case("small", layers=1, batch=2, seq=9, impl="wgmma"),
        case("tied", layers=2, batch=2, microbatch=2, seq=9, recompute=True),
    ]
    check_against_one_rank(on(), cases, 1, BF16_TOLERANCE, train_alone=on_cpu)


def has(settings, **wanted):
    return wanted.items() <= settings.items()


# Unless all are asked for: every pair of kinds of parallelism but one, and every schedule.
SOME = {
    2: [{"pp": 2, "schedule": "gpipe"}, {"tp": 2, "pipelined": True}],
    4: [
        {"dp": 2, "pp": 2, "schedule": "breadth_first", "shard": "full"},
        {"dp": 2, "tp": 2, "shard": "none"},
    ],
    8: [{"tp": 2, "cp": 2, "pp": 2, "schedule": "interleaved", "shard": "full"}],
}


@pytest.mark.parametrize(("model", "ranks"), [("small", 2), ("tied", 4), ("tied", 8)])
def test_layouts_train_as_one_gpu_does(on, model, ranks):
    cases = divided_cases(model, ranks)
    if not EXHAUSTIVE:
        cases = [next(it for it in cases if has(it, **wanted)) for wanted in SOME[ranks]]
    check_against_one_rank(on(arch="sm_80", order="random"), cases, ranks, BF16_TOLERANCE)
