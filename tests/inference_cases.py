"""Reading what tests/cli/server.c dumps, and the checks of it that both back ends share."""

import json
import re

import numpy as np
import training
import transformer_reference

SERVER = "tests/cli/server"
# In the order of `enum mistake` in cli/server.c, each with what its report must say.
MISTAKES = {
    "none": None,
    "early_position": r"logits\[\d+\] is nan",
    "old_angles": r"KV cache\[",
    "old_schedule": r"token 2, layer 0's attention, decode attention|KV cache\[|logits\[",
    "shared_page": r"KV cache\[",
    "half_the_logits": r": tokens\[",
    "feeds_nothing": r"KV cache\[|fed tokens\[",
    "unaudited_run": r"chosen logits\[0\]",
    "drifting_value": r"KV cache\[",
}
# Pages of 3 fill up both in the prefill and in decoding, and the last pass has fewer requests.
SIZES = {"layers": 2, "batch": 3, "prompt": 5, "generate": 4, "page_size": 3, "pass_tokens": 10}
MOST_REQUESTS = 12


def write_models(folder):
    """The second is tied, and normalises Q and K. The third's logits have several parts."""
    wide = {"num_key_value_heads": 4, "vocab_size": 8200, "num_attention_heads": 4}
    configs = {name: training.config_of(name) for name in ("small", "tied")}
    configs["wide"] = {**configs["small"], **wide}
    for name, config in configs.items():
        (folder / f"{name}.json").write_text(json.dumps(config))
    return {name: str(folder / f"{name}.json") for name in configs}


def case(model, workload="dumped", **settings):
    return {"workload": workload, "model": model, **SIZES, **settings}


def first_steps(clustermark, models):
    """For each model's file, the weights that train_step starts with and its first batch."""
    sizes = {"layers": SIZES["layers"], "seq": SIZES["prompt"], "batch": MOST_REQUESTS}
    cases = [{"workload": "dumped", "model": path, **sizes} for path in models.values()]
    outcome = clustermark.run(clustermark.suite(*cases), program=training.TRAINER)
    return dict(zip(models.values(), training.dumps(clustermark, outcome)))


def read_served(folder, row):
    """Tokens and their logits as [request][step], and the last logits, over all replicas."""
    assert row["status"] == "ok", row
    steps, batch, tp = row["params"]["generate"], row["params"]["batch"], row["metrics"]["tp"]
    paths = (f"served-{row['ranks']}-{row['metrics']['dump']}-{r}" for r in range(row["ranks"]))
    ranks = [np.split(np.fromfile(folder / p), [steps * batch, 2 * steps * batch]) for p in paths]
    replicas = []
    for shares in (ranks[first : first + tp] for first in range(0, len(ranks), tp)):
        assert all(np.array_equal(share[:2], shares[0][:2]) for share in shares)
        tokens, best = (values.reshape(steps, batch).T for values in shares[0][:2])
        replicas.append(
            (tokens.astype(int), best, np.hstack([s[2].reshape(batch, -1) for s in shares]))
        )
    return [np.vstack(parts) for parts in zip(*replicas)]


def check_against_reference(folder, row, starts, tolerance):
    """The reference is given the tokens that were chosen, so a near tie may fall either way."""
    tokens, best, logits = read_served(folder, row)
    path, prompt = row["metrics"]["model_shape"]["path"], row["params"]["prompt"]
    text = np.hstack([starts[path]["text1"][: len(tokens), :prompt], tokens[:, :-1]])
    with open(path) as file:
        expected = transformer_reference.logits(json.load(file), starts[path]["weights0"], text)
    expected = expected[:, prompt - 1 :]
    slack = tolerance * expected.std()
    chosen = np.take_along_axis(expected, tokens[..., None], -1)[..., 0]
    assert np.abs(logits - expected[:, -1]).max() < slack, row["params"]
    assert np.abs(best - chosen).max() < slack, row["params"]
    assert (chosen > expected.max(-1) - 2 * slack).all(), row["params"]
    assert len({*tokens.flat}) > 1 or tokens.size < 4


def mistakes(model, **settings):
    """The last needs a second layer, and a text long enough for its noise to be measured."""
    *seeds, last = range(len(MISTAKES))
    return [
        case(model, "spoilt", generate=3, seed=seeds, **settings),
        case(model, "spoilt", batch=1, prompt=7, generate=2, seed=last),
    ]


def check_mistakes(rows):
    assert len(rows) == len(MISTAKES)
    for row, (name, report) in zip(rows, MISTAKES.items()):
        assert row["status"] == ("wrong" if report else "ok"), (name, row["reason"])
        assert not report or re.search(report, row["reason"]), (name, row["reason"])
