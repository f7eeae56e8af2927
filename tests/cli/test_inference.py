"""inference_step on the CPU."""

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


@pytest.fixture(scope="module")
def models(lasting_clustermark):
    return write_models(lasting_clustermark.folder)


@pytest.fixture(scope="module")
def served(lasting_clustermark, models):
    """The rows of one rank, and of four."""
    alone = [case(path, batch=12) for path in models.values()]
    alone.append(case(models["small"], batch=1, prompt=1, generate=[2, 18], page_size=16))
    divided = [case(models[name], tp=2, batch=6) for name in ("small", "tied")]
    divided += [case(models["wide"], batch=12), case(models["small"], tp=1)]

    def rows(cases, ranks):
        suite = lasting_clustermark.suite(*cases, samples=1, warmup=0)
        return lasting_clustermark.run(suite, program=SERVER, ranks=ranks).rows

    return rows(alone, 0), rows(divided, 4)


def test_one_rank_agrees_with_the_reference_on_the_weights_of_train_step(
    lasting_clustermark, models, served
):
    starts = first_steps(lasting_clustermark, models)
    assert len(served[0]) == 5
    for row in served[0]:
        check_against_reference(lasting_clustermark.folder, row, starts, 2e-5)


def test_every_layout_gives_the_tokens_and_logits_of_one_rank(lasting_clustermark, served):
    alone, divided = served
    assert [row["metrics"]["tp"] for row in divided] == [2, 2, 4, 1]
    for row, expected in zip(divided, [*alone[:3], alone[0]]):
        ours, theirs = (read_served(lasting_clustermark.folder, r) for r in (row, expected))
        assert np.array_equal(ours[0], theirs[0]), row["params"]
        for values, wanted in zip(ours[1:], theirs[1:]):
            np.testing.assert_allclose(values, wanted, atol=5e-5)


def test_rates_follow_from_the_times(served):
    row = served[1][0]
    metrics = row["metrics"]
    assert (metrics["replicas"], metrics["tokens"], metrics["prefill_passes"]) == (2, 48, 3)
    assert metrics["tokens_per_s"] == pytest.approx(48 / row["time_s"])
    assert metrics["tokens_per_s_per_gpu"] == pytest.approx(12 / row["time_s"])
    assert metrics["decode_tokens_per_s"] == pytest.approx(12 / metrics["token_s"])
    assert metrics["in_compute_s"] + metrics["exposed_s"] == pytest.approx(row["time_s"])
    prefill_flops = metrics["prefill_flops_per_s"] * metrics["first_token_s"]
    assert 0 < prefill_flops < row["flops"]
    assert "joules_per_token" in metrics


def test_noise_is_measured_unless_the_text_is_too_short(served):
    noises = [row["metrics"]["rounding_noise"] for row in served[0] + served[1]]
    assert noises.pop(3) is None
    assert all(1e-8 < noise < 1e-5 for noise in noises)


@pytest.mark.parametrize("ranks", [0, 2])
def test_mistakes_are_caught(clustermark, models, ranks):
    suite = clustermark.suite(*mistakes(models["small"]), samples=1, warmup=0)
    check_mistakes(clustermark.run(suite, program=SERVER, ranks=ranks).rows)


def plan(clustermark, *settings, ranks):
    options = ("--dry-run", "--ranks", ranks, "--backend", "cpu", "--format", "json")
    return clustermark("run", "inference_step", *settings, *options)


def test_a_plan_counts_the_work_and_the_cache(clustermark):
    sizes = ("model=llama3.1-70b", "batch=32", "prompt=1000", "generate=25")
    (row,) = plan(clustermark, *sizes, ranks=16).rows
    metrics, layers, head = row["metrics"], 80 * 855638016, 128256 * 8192
    assert (metrics["tp"], metrics["replicas"], metrics["prefill_passes"]) == (8, 2, 2)
    assert metrics["kv_cache_bytes"] == 32 * 1024 * 80 * 2 * 128 * 4
    summed, gathered = 161 * 32 * 1024 * 8192 * 4, 25 * 8 * 32 * 4 * 8
    assert metrics["sent_bytes"] == (2 * summed + gathered) * 7 / 8
    keys = 1000 * 1000 / 2 + sum(range(1001, 1025))
    flops = 32 * (2 * layers * 1024 + 2 * head * 25 + 4 * 8192 * 80 * keys)
    assert row["flops"] == pytest.approx(flops / 8, rel=1e-12)
    cached = 32 * (1024 + sum(range(1001, 1025))) * 80 * 2 * 1024
    assert row["bytes"] == pytest.approx((26 * layers + 25 * head + cached) * 4 / 8, rel=1e-12)


@pytest.mark.parametrize(
    ("settings", "ranks", "refused", "words"),
    [
        ("tp=3", 3, True, "tp (3) must divide the model's heads (8)"),
        ("tp=8", 8, True, "tp (8) must divide the model's kv_heads (4)"),
        ("generate=1", 1, True, "generate"),
        ("tp=2", 3, False, "tp is 2, which does not divide the 3 ranks"),
        ("graph=true", 1, False, "graphs need the cuda back end"),
        ("dtype=bf16", 1, False, "the CPU kernel has fp32, not bf16"),
        ("prompt=1G generate=1G", 1, False, "requests of at most 2^30 keys"),
        ("batch=4096G", 1, False, "batch x heads up to 2^24"),
    ],
)
def test_what_cannot_run_says_why(clustermark, settings, ranks, refused, words):
    outcome = plan(clustermark, *settings.split(), ranks=ranks)
    assert (outcome.status == 2) == refused
    assert words in (outcome.err if refused else outcome.rows[0]["reason"])
