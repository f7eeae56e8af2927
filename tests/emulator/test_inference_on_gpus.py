"""inference_step on CUDA and NCCL."""

import numpy as np
import pytest
from inference_cases import (
    SERVER,
    case,
    check_against_reference,
    check_mistakes,
    first_steps,
    mistakes,
    read_served,
    write_models,
)

BF16_TOLERANCE = 0.1


@pytest.fixture(scope="module")
def models(lasting_clustermark):
    return write_models(lasting_clustermark.folder)


@pytest.fixture(scope="module")
def starts(lasting_clustermark, models):
    return first_steps(lasting_clustermark, models)


def test_one_gpu_agrees_with_the_reference_and_a_graph_changes_no_bit(
    clustermark, on_any_gpus, models, starts
):
    cases = [case(models["tied"], graph=[True, False]), case(models["wide"], batch=1, generate=2)]
    suite = clustermark.suite(*cases, samples=1, warmup=0)
    rows = on_any_gpus(suite, ranks=1, program=SERVER, order="random").rows
    for row in rows:
        check_against_reference(clustermark.folder, row, starts, BF16_TOLERANCE)
    replayed, eager = (read_served(clustermark.folder, row) for row in rows[:2])
    assert all(map(np.array_equal, replayed, eager))


def test_divided_models_agree_with_the_reference(clustermark, on_any_gpus, models, starts):
    """Two each of replicas, requests, shares of the vocabulary, and candidates in a share."""
    suite = clustermark.suite(case(models["wide"], tp=2, batch=2, generate=2), samples=1, warmup=0)
    (row,) = on_any_gpus(suite, ranks=4, program=SERVER, arch="sm_80").rows
    check_against_reference(clustermark.folder, row, starts, BF16_TOLERANCE)


def test_mistakes_are_caught(clustermark, on_any_gpus, models):
    suite = clustermark.suite(*mistakes(models["small"], layers=1, batch=2), samples=1, warmup=0)
    check_mistakes(on_any_gpus(suite, ranks=1, program=SERVER).rows)
