"""Extrapolates a curve, and tries the same method on the largest point that was measured."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from .. import _words as words
from .._results import Array
from .._study import Point
from .curves import Curve, Measured
from .statistics import t_quantile

LEAST_POINTS = 4  # two parameters and the choice of a form, and one point to leave out
MOST_POINTS = 6  # the largest: what limits a small job says little of a large one
MOST_ERROR = 0.25
MOST_REACH = 8
REACHES = (2, 4)

# The time for a unit of one device's work is a + b f(p), on p ranks. Amdahl's law is f = p.
FORMS: dict[str, Callable[[Array], Array]] = {
    "1/p": np.reciprocal,
    "log p": np.log2,
    "sqrt p": np.sqrt,
    "p": np.asarray,
    "p log p": lambda p: p * np.log2(p),
    "p^2": np.square,
}


@dataclass(frozen=True)
class Model:
    form: str
    squares: float  # of the relative residuals
    cost_s: Array  # at the sizes asked for
    error: Array  # relative: the standard error of a run there


@dataclass(frozen=True)
class Predicted:
    point: Point
    rate: float  # for one device
    rate_low: float
    rate_high: float
    work: float


@dataclass(frozen=True)
class Forecast:
    refusal: str = ""
    model: str = ""
    fitted: tuple[Point, ...] = ()
    misfit: float = math.nan
    test: Predicted | None = None  # the largest point, from the others alone
    test_error: float = math.nan  # that rate over the measured one, less 1
    predicted: tuple[Predicted, ...] = ()


def fit_form(form: str, ranks: Array, cost_s: Array, wanted: Array) -> Model | None:
    def terms(p: Array) -> Array:
        return np.column_stack([np.ones_like(p), FORMS[form](p) / FORMS[form](ranks[-1])])

    design = terms(ranks) * (cost_s[-1] / cost_s)[:, None]
    inverse = np.linalg.pinv(design)
    weights = inverse.sum(axis=1)
    predicted = terms(wanted) @ weights
    # A cost may fall towards a limit, as a cache comes to hold the problem, but not without end.
    if (weights[1] < 0 and form != "1/p") or predicted.min() <= 0:
        return None
    squares = float(np.sum((design @ weights - 1) ** 2))
    leverage = np.sum((terms(wanted) @ inverse) ** 2, axis=1) / predicted**2
    error = np.sqrt(squares / (len(ranks) - 2) * (1 + leverage))
    return Model(form, squares, predicted * cost_s[-1], error)


def fit_forms(points: Sequence[Measured], wanted: Sequence[Point]) -> list[Model]:
    """The best first."""
    ranks = np.array([each.point.ranks for each in points], float)
    cost_s = np.array([1 / each.rate.value for each in points])
    at = np.array([point.ranks for point in wanted], float)
    models = [model for form in FORMS if (model := fit_form(form, ranks, cost_s, at))]
    return sorted(models, key=lambda model: model.squares)


def work_at(before: Measured, last: Measured, ranks: int) -> float:
    """A device's work is p^k (c + d/p): a share, a whole, or a collective's (p-1)/p."""
    p, q = before.point.ranks, last.point.ranks
    power = round(math.log(last.work / before.work) / math.log(q / p))
    at_p, at_q = before.work / p**power, last.work / q**power
    return float(ranks**power * (at_q + (at_q - at_p) * (1 / ranks - 1 / q) / (1 / q - 1 / p)))


def predict(
    points: Sequence[Measured], wanted: Sequence[Point], test_error: float
) -> list[Predicted]:
    """The range spans every form that the points do not rule out, each with its own uncertainty,
    and at least the test's error, compounded for each step as long as the test's."""
    models, freedom = fit_forms(points, wanted), len(points) - 2
    t = t_quantile(freedom)
    likely = [it for it in models if it.squares <= models[0].squares * (1 + t**2 / freedom)]
    before, last = points[-2:]
    found = []
    for i, point in enumerate(wanted):
        steps = math.log(point.ranks / last.point.ranks, last.point.ranks / before.point.ranks)
        least = math.exp(abs(math.log1p(test_error)) * max(steps, 1))
        rate = 1 / float(models[0].cost_s[i])
        ends = [
            math.exp(s * t * it.error[i]) / float(it.cost_s[i]) for it in likely for s in (-1, 1)
        ]
        ends += [rate / least, rate * least]
        found.append(
            Predicted(point, rate, min(ends), max(ends), work_at(before, last, point.ranks))
        )
    return found


def usable_points(curve: Curve) -> tuple[list[Measured], str]:
    """A point that uses no network says nothing of one."""
    if curve.communicates and all(each.point.nodes for each in curve.measured):
        return [it for it in curve.measured if it.point.nodes > 1], "of two nodes or more"
    return [
        it for it in curve.measured if it.point.nodes != 1 or is_whole(it, curve)
    ], "of whole nodes"


def is_whole(each: Measured, curve: Curve) -> bool:
    return bool(each.point.ranks == curve.settings["ranks_per_node"])


def targets(largest: Point, asked: Sequence[int] | None) -> list[Point]:
    """Where the logs name no nodes, the counts are of ranks."""
    count = largest.nodes or largest.ranks
    counts = [count * reach for reach in REACHES] if asked is None else sorted(set(map(int, asked)))
    return [
        Point(n, n * largest.ranks_per_node) if largest.nodes else Point(0, n)
        for n in counts
        if count < n <= MOST_REACH * count
    ]


def forecast(curve: Curve, asked: Sequence[int] | None) -> Forecast:
    if asked is not None and not asked:
        return Forecast()
    every, which = usable_points(curve)
    if len(every) < LEAST_POINTS:
        return Forecast(f"it takes {LEAST_POINTS} points {which}, and there are {len(every)}")
    points, last = every[-MOST_POINTS:], every[-1]
    if not (wanted := targets(last.point, asked)):
        return Forecast(f"it reaches from the largest point measured to {MOST_REACH} times that")
    trial, models = fit_forms(every[-MOST_POINTS - 1 : -1], [last.point]), fit_forms(points, wanted)
    if not trial or not models:
        return Forecast("no model fits the points")
    rate = 1 / float(trial[0].cost_s[0])
    error, misfit = rate / last.rate.value - 1, math.sqrt(models[0].squares / (len(points) - 2))
    refusal = ""
    if abs(error) > MOST_ERROR:
        refusal = f"with the largest point left out, the model misses it by {error:+.0%}"
    elif misfit > MOST_ERROR:
        refusal = f"the best model misses the points by {words.percent(misfit)}"
    return Forecast(
        refusal,
        "a + b/p" if models[0].form == "1/p" else f"a + b {models[0].form}",
        tuple(each.point for each in points),
        misfit,
        Predicted(last.point, rate, math.nan, math.nan, last.work),
        error,
        () if refusal else tuple(predict(points, wanted, error)),
    )
