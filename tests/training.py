"""Reading what tests/cli/trainer.c dumps, and the layouts that both back ends go through."""

import itertools
import json
import os
from collections import defaultdict
from pathlib import Path

import numpy as np

TRAINER = "tests/cli/trainer"
MODELS = Path(__file__).resolve().parent / "models"
SCHEDULES = ["gpipe", "1f1b", "interleaved", "breadth_first"]
# In the order of `enum fault` in cli/trainer.c.
SPOILT = ["none", "unaudited_pass", "drifting_matrix", "drifting_norm", "late_nan"]
RATE = 0.001

EXHAUSTIVE = bool(os.environ.get("CLUSTERMARK_EVERY_LAYOUT"))
CASES_IN_A_LAUNCH = 8 if EXHAUSTIVE else 64  # Each launch has a time limit.


def config_of(model):
    return json.loads((MODELS / f"{model}.json").read_text())


def case(model, workload="dumped", **settings):
    path = model if model == "tiny" else str(MODELS / f"{model}.json")
    return {"workload": workload, "model": path, "rate": RATE, **settings}


def layouts(ranks, most_tp):
    """Every product of the four."""
    sizes = [n for n in range(1, ranks + 1) if ranks % n == 0]
    for tp, cp, dp, pp in itertools.product(sizes, repeat=4):
        if tp * cp * dp * pp == ranks and tp <= most_tp:
            yield {"tp": tp, "cp": cp, "dp": dp, "pp": pp}


def variants(layout):
    """Every schedule with either sharding. On one stage, there are only two orders."""
    shards = ("none", "full") if layout["dp"] * layout["cp"] > 1 else ("none",)
    schedules = SCHEDULES if layout["pp"] > 1 else SCHEDULES[1::2]
    return [{"schedule": it, "shard": shard} for shard in shards for it in schedules]


def divided_cases(model, ranks, each=None):
    """Every layout in `each` of its variants, or in all, while the other choices take turns."""
    others = itertools.cycle(itertools.product(*[(False, True)] * 2, ("on", "on", "off")))
    others, turn, cases = itertools.islice(others, 0, None, 5), itertools.count(0, 3), []
    most_layers = config_of(model)["num_hidden_layers"]
    for layout in layouts(ranks, 2):
        chosen = variants(layout)
        if each and each < len(chosen) and not EXHAUSTIVE:
            chosen = [chosen[next(turn) % len(chosen)] for _ in range(each)]
        pp, microbatch = layout["pp"], 2 if layout["tp"] * layout["cp"] > 1 else 1
        for variant, (recompute, pipelined, overlap) in zip(chosen, others):
            chunks = 2 if variant["schedule"] in SCHEDULES[2:] and 2 * pp <= most_layers else 1
            sizes = {"layers": max(pp * chunks, 2), "seq": 6 * layout["cp"], "chunks": chunks}
            sizes.update(microbatch=microbatch, batch=microbatch * layout["dp"] * (pp + 1))
            choices = {"recompute": recompute, "pipelined": pipelined, "overlap": overlap}
            cases.append(case(model, **layout, **variant, **sizes, **choices))
    return cases


def check_against_one_rank(train, cases, ranks, tolerance, train_alone=None):
    """The one rank takes the whole batch at once."""

    def whole(settings):
        kept = [
            (it, settings[it]) for it in ("workload", "model", "rate", "layers", "batch", "seq")
        ]
        return (*kept, ("microbatch", settings["batch"]))

    wholes = list(dict.fromkeys(map(whole, cases)))
    alone = dict(zip(wholes, (train_alone or train)(*map(dict, wholes), ranks=1), strict=True))
    for first in range(0, len(cases), CASES_IN_A_LAUNCH):
        some = cases[first : first + CASES_IN_A_LAUNCH]
        for settings, dump in zip(some, train(*some, ranks=ranks), strict=True):
            assert_same_training(dump, alone[whole(settings)], tolerance, settings)


def read_dump(folder, row):
    """{"weights1": {"mlp.0.up": values}}, whole. What several ranks hold has the same bits."""
    assert (row["status"], row["reason"]) == ("skipped", "dumped"), row
    tied = row["metrics"]["model_shape"]["tied"]
    pieces = defaultdict(dict)
    for rank in range(row["ranks"]):
        path = folder / f"dump-{row['ranks']}-{row['metrics']['dump']}-{rank}"
        with path.open("rb") as file:
            while line := file.readline():
                what, name, offset, count = line.decode().split()
                name = "embedding.0.table" if tied and name == "head.0.table" else name
                values = np.frombuffer(file.read(8 * int(count)))
                known = pieces[what, name].setdefault(int(offset), values)
                assert np.array_equal(known, values), (what, name, rank, row["params"])
        path.unlink()
    dump = defaultdict(dict, loss1=row["metrics"]["loss"], loss2=row["metrics"]["last_loss"])
    for (what, name), parts in pieces.items():
        dump[what][name] = np.concatenate([parts[offset] for offset in sorted(parts)])
    for what in ("text1", "text2"):
        dump[what] = dump[what]["tokens"].astype(int).reshape(-1, row["params"]["seq"] + 1)
    return dump


def dumps(clustermark, outcome):
    return [read_dump(clustermark.folder, row) for row in outcome.rows]


def distance(values, expected):
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def second_step_limit(dump, expected):
    """AdamW starts by the gradient's sign, which rounding decides where it is near zero. A weight
    that thus differs by the rate was seen to move the second step by up to 0.0017."""
    apart = [dump["weights1"][name] - theirs for name, theirs in expected["weights1"].items()]
    return 1e-3 + 5e-3 * min(np.linalg.norm(np.concatenate(apart)) / RATE, 3)


def assert_same_training(dump, expected, tolerance, note=None):
    """Two steps' losses, gradients and changes of the weights, tensor by tensor."""
    assert dump["weights0"].keys() == expected["weights0"].keys()
    least = {1: 0, 2: second_step_limit(dump, expected)}
    for step in (1, 2):
        limit = max(tolerance, least[step]) / 10
        assert abs(dump[f"loss{step}"] / expected[f"loss{step}"] - 1) < limit, note
    for name, first in expected["weights0"].items():
        assert np.array_equal(dump["weights0"][name], first), (name, note)
        for step, limit in ((1, tolerance), (2, max(2 * tolerance, least[2]))):
            ours, theirs = (side[f"gradients{step}"][name] for side in (dump, expected))
            assert distance(ours, theirs) < limit, (name, step, note)
        sizes = np.abs(expected["gradients1"][name])
        clear = sizes >= 10 * tolerance * sizes.mean()
        for step in (1, 2):
            ours, theirs = (
                (side[f"weights{step}"][name] - first)[clear] for side in (dump, expected)
            )
            assert distance(ours, theirs) < max(5 * tolerance, 1e-3, least[step]), (
                name,
                step,
                note,
            )
