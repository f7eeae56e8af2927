"""train_step on the CPU: one rank against calculus, and every layout against one rank."""

import re
from functools import partial

import numpy as np
import pytest
import transformer_reference as reference
from training import (
    RATE,
    SPOILT,
    TRAINER,
    assert_same_training,
    case,
    check_against_one_rank,
    config_of,
    divided_cases,
    dumps,
)

ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def train(clustermark, *cases, ranks=0):
    suite = clustermark.suite(*cases)
    return dumps(clustermark, clustermark.run(suite, ranks=ranks, program=TRAINER, env=ONE_THREAD))


@pytest.mark.parametrize("model", ["small", "tied"])
def test_one_rank_has_the_loss_and_slopes_of_an_independent_model(clustermark, model):
    (dump,) = train(clustermark, case(model, layers=2, batch=2, seq=19))
    config, random = config_of(model), np.random.default_rng(1)
    for step in (1, 2):
        weights, text = dump[f"weights{step - 1}"], dump[f"text{step}"]
        assert dump[f"loss{step}"] == pytest.approx(reference.loss(config, weights, text), 1e-6)
        for name, gradient in dump[f"gradients{step}"].items():
            way = random.standard_normal(gradient.size)
            up, down = (
                reference.loss(config, {**weights, name: weights[name] + length * way}, text)
                for length in (1e-6, -1e-6)
            )
            assert abs((up - down) / 2e-6 - gradient @ way) < 1e-4 * np.linalg.norm(gradient), name
    assert not np.array_equal(dump["text1"], dump["text2"])


def test_the_second_step_is_adamws(clustermark):
    (dump,) = train(clustermark, case("small", layers=1, batch=2, seq=9))
    for name, weights in dump["weights1"].items():
        first, second = dump["gradients1"][name], dump["gradients2"][name]
        mean = (0.9 * first + second) / 1.9
        variance = (0.95 * first**2 + second**2) / 1.95
        expected = weights - RATE * (0.1 * weights + mean / (np.sqrt(variance) + 1e-8))
        np.testing.assert_allclose(dump["weights2"][name], expected, rtol=3e-7, atol=1e-8)


@pytest.mark.parametrize(
    ("model", "ranks"), [("small", 1), ("small", 2), ("small", 3), ("tied", 4), ("small", 8)]
)
def test_every_layout_and_schedule_trains_as_one_rank_does(clustermark, model, ranks):
    cases = divided_cases(model, ranks, each=2 if ranks == 8 else None)
    check_against_one_rank(partial(train, clustermark), cases, ranks, 1e-4)


def test_four_ranks_share_a_layer_as_two_do(clustermark):
    tiny = case("tiny", layers=1, batch=2, seq=20)
    (expected,) = train(clustermark, tiny)
    for dump in train(clustermark, {**tiny, "tp": 4, "pipelined": [False, True]}, ranks=4):
        assert_same_training(dump, expected, 1e-4)


def test_threads_that_share_the_products_change_nothing(clustermark):
    settings = case("tiny", layers=1, batch=2, seq=37)
    (expected,) = train(clustermark, settings)
    outcome = clustermark.run(
        clustermark.suite(settings), program=TRAINER, env={"OMP_NUM_THREADS": "4"}
    )
    assert_same_training(*dumps(clustermark, outcome), expected, 1e-4)


def test_steps_on_one_batch_lower_the_loss(clustermark):
    settings = case("small", "train_step", layers=2, batch=4, seq=16, batches=1, timing="isolated")
    cases = [{**settings, "samples": samples} for samples in (1, 5, 30)]
    rows = clustermark.run(clustermark.suite(*cases), ranks=2, env=ONE_THREAD).rows
    assert [row["metrics"]["steps"] for row in rows] == [3, 7, 32]
    losses = [rows[0]["metrics"]["loss"], *(row["metrics"]["last_loss"] for row in rows)]
    assert losses == sorted(set(losses), reverse=True) and losses[-1] < losses[0] / 10
    assert len({row["metrics"]["loss"] for row in rows}) == 1


@pytest.mark.parametrize(
    ("fault", "layout", "words"),
    [
        ("unaudited_pass", {"pp": 2}, "before timing: "),
        ("drifting_matrix", {}, "after timing: .*master"),
        ("drifting_matrix", {"pp": 2}, "after timing: .*master"),
        ("drifting_norm", {"tp": 2}, "after timing: .*master"),
        ("late_nan", {"shard": "full"}, "after timing: "),
    ],
)
def test_what_only_the_whole_step_shows_is_caught(clustermark, fault, layout, words):
    settings = case("tied", "spoilt", layers=2, batch=2, seq=8, samples=3, **layout)
    suite = clustermark.suite({**settings, "seed": [SPOILT.index("none"), SPOILT.index(fault)]})
    fine, spoilt = clustermark.run(suite, ranks=2, program=TRAINER, env=ONE_THREAD).rows
    assert (fine["status"], spoilt["status"], spoilt["time_s"]) == ("ok", "wrong", None)
    assert re.search(words, spoilt["reason"])


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("tp=3", "tp (3) must divide the model's heads (8)"),
        ("tp=8", "tp (8) must divide the model's kv_heads (4)"),
        ("pp=3", "pp (3) must divide the model's layers (8)"),
        (
            "pp=2 layers=6 schedule=interleaved",
            "pp (2) x chunks (2) must divide the model's layers",
        ),
        ("cp=3 seq=128", "cp (3) must divide seq (128)"),
        ("cp=2 tp=4 seq=12", "tp (4) must divide seq / cp (6)"),
        ("cp=16", "tp x cp x pp is 16, which does not divide the 24 ranks"),
        ("tp=2 dp=3", "tp x cp x dp x pp is 6, but the case has 24 ranks"),
        ("batch=48 microbatch=4", "dp (24) x microbatch (4) must divide batch (48)"),
    ],
)
def test_a_layout_that_does_not_divide_names_the_number(clustermark, settings, words):
    options = ("--dry-run", "--ranks", 24, "--backend", "cpu")
    outcome = clustermark("run", "train_step", *settings.split(), *options)
    assert words in outcome.out + outcome.err


def test_flops_are_six_for_each_weight_and_token_and_attentions(clustermark):
    settings = ("model=llama3.1-8b", "seq=8192", "batch=16", "recompute=false,true", "tp=2")
    options = ("--dry-run", "--ranks", 8, "--backend", "cpu", "--format", "json")
    keeps, recomputes = clustermark("run", "train_step", *settings, *options).rows
    multiplied = 8_030_261_248 - 128256 * 4096 - 65 * 4096
    assert keeps["flops"] == recomputes["flops"]
    assert keeps["flops"] == (6 * multiplied + 6 * 32 * 4096 * 8192) * 8192 * 16 / 8
    assert recomputes["memory_bytes"] < keeps["memory_bytes"]
