"""Reading what tests/cli/trainer.c dumps, and the layouts that both back ends go through."""

import itertools
import json
from collections import defaultdict
from pathlib import Path

import numpy as np

TRAINER = "tests/cli/trainer"
MODELS = Path(__file__).resolve().parent / "models"
SCHEDULES = ["gpipe", "1f1b", "interleaved", "breadth_first"]
# In the order of `enum fault` in cli/trainer.c.
SPOILT = ["none", "unaudited_pass", "drifting_matrix", "drifting_norm", "late_nan"]
RATE = 0.001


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


def assert_same_training(dump, expected, tolerance, note=None):
    """Two steps' losses, gradients and changes of the weights, tensor by tensor."""
    assert dump["weights0"].keys() == expected["weights0"].keys()
    for step in (1, 2):
        assert abs(dump[f"loss{step}"] / expected[f"loss{step}"] - 1) < tolerance / 10, note
    for name, first in expected["weights0"].items():
        assert np.array_equal(dump["weights0"][name], first), (name, note)
        for step in (1, 2):
            ours, theirs = (side[f"gradients{step}"][name] for side in (dump, expected))
            assert distance(ours, theirs) < tolerance, (name, step, note)
        # AdamW starts by the gradient's sign, which rounding decides where it is near zero.
        sizes = np.abs(expected["gradients1"][name])
        clear = sizes >= 10 * tolerance * sizes.mean()
        for step in (1, 2):
            ours, theirs = ((side[f"weights{step}"][name] - first)[clear] for side in (dump, expected))
            assert distance(ours, theirs) < max(5 * tolerance, 1e-3), (name, step, note)
