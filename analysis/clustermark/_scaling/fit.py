"""Fits time = latency + size / bandwidth to a collective's sizes, whole and in pieces."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .. import _words as words
from .._groups import gathered, grouped
from .._hdf5 import Row
from .._results import Array
from .._sizes import size_of
from .._study import Point
from .curves import Curve, Measured
from .grouping import key_of
from .statistics import t_quantile, variance_of_median

LEAST_SIZES = 4
MOST_PIECES = 3
MOST_BREAKS_TRIED = 48
GOOD_MISFIT = 0.03
GAIN = 0.6  # more pieces must cut the misfit to this share
REWEIGHTINGS = 4


class Range(NamedTuple):
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True)
class Line:
    """`latency_s` and `bytes_per_s` are NaN where these sizes do not determine them."""

    least_bytes: float
    most_bytes: float
    sizes: int
    intercept_s: float
    slope: float  # seconds a byte
    latency_s: Range
    bytes_per_s: Range
    repeats: int  # that the intervals allow for
    misfit: float  # the root mean square of the relative residuals
    worst_misfit: float

    def time_s(self, size_bytes: Array) -> Array:
        return self.intercept_s + self.slope * size_bytes


@dataclass(frozen=True)
class Fit:
    point: Point
    size_bytes: Array
    time_s: Array  # the medians over the repeats
    bus_factor: float
    whole: Line
    pieces: list[Line]  # none where one line fits, or more fit no better


@dataclass(frozen=True, eq=False)
class Sweep:
    """The curves of a collective that differ only in size."""

    number: int
    settings: Row
    fits: list[Fit]


def solve(uu: Array, uv: Array, vv: Array, uy: Array, vy: Array) -> tuple[Array, Array]:
    """Least squares for y = a u + b v from the sums of products, with neither a nor b negative."""
    with np.errstate(all="ignore"):
        determinant = uu * vv - uv**2
        a, b = (uy * vv - vy * uv) / determinant, (vy * uu - uy * uv) / determinant
    flat, steep = ~(b > 0), a < 0
    return np.where(flat, uy / uu, np.where(steep, 0, a)), np.where(
        flat, 0, np.where(steep, vy / vv, b)
    )


def fit_line(size: Array, time_s: Array) -> Array:
    """By relative residuals, or the largest sizes alone would count."""
    scale_s = time_s
    for _ in range(REWEIGHTINGS):
        u, v, y = 1 / scale_s, size / scale_s, time_s / scale_s
        a, b = solve(*(np.asarray(p @ q) for p, q in ((u, u), (u, v), (v, v), (u, y), (v, y))))
        scale_s = np.sqrt(time_s * (a + b * size))
    return np.array([a, b])


def line_of(size: Array, time_s: Array, runs_s: Array) -> Line:
    """`runs_s` is [run, size]. What slows a run slows all its sizes, and leaves no residual: so an
    interval is the wider of that from the residuals and that from a fit to each run."""
    best = fit_line(size, time_s)
    model_s = best[0] + best[1] * size
    residuals, freedom = np.log(time_s / model_s), len(size) - 2
    misfit = math.sqrt(residuals @ residuals / freedom)
    design = np.column_stack([1 / model_s, size / model_s])
    norms = np.linalg.norm(design, axis=0)
    errors = misfit * np.linalg.norm(np.linalg.pinv(design / norms), axis=1) / norms
    within = half = t_quantile(freedom) * errors
    whole_runs = [run for run in runs_s if not np.isnan(run).any()]
    if len(whole_runs) > 1:
        each = np.array([fit_line(size, run) for run in whole_runs]).T
        between = np.sqrt([variance_of_median(values.tolist()) for values in each])
        half = np.maximum(within, t_quantile(len(whole_runs) - 1) * between)
    (a, b), (da, db) = best.tolist(), half.tolist()
    latency_s = Range(a, max(a - da, 0), a + da) if a > within[0] else Range()
    most = 1 / (b - db) if b > db else math.nan
    bytes_per_s = Range(1 / b, 1 / (b + db), most) if b > within[1] else Range()
    worst = float(np.abs(model_s / time_s - 1).max())
    ends, repeats = (float(size[0]), float(size[-1])), max(len(whole_runs), 1)
    return Line(*ends, len(size), a, b, latency_s, bytes_per_s, repeats, misfit, worst)


def squares_from(size: Array, time_s: Array) -> Array:
    """The residual sum of a line through the first 1, 2, ... sizes."""
    u, v = 1 / time_s, size / time_s
    sums = [np.cumsum(terms) for terms in (u * u, u * v, v * v, u, v)]
    a, b = solve(*sums)
    return np.asarray(np.maximum(np.arange(1, len(size) + 1) - a * sums[3] - b * sums[4], 0))


def find_breaks(size: Array, time_s: Array) -> tuple[int, ...]:
    """Where each piece after the first begins, as at a switch of protocol or algorithm."""
    count = len(size)
    places = words.thinned(range(LEAST_SIZES, count - LEAST_SIZES + 1), MOST_BREAKS_TRIED)
    squares = {start: squares_from(size[start:], time_s[start:]).tolist() for start in [0, *places]}

    def misfit(breaks: tuple[int, ...]) -> float:
        spans = list(zip((0, *breaks), (*breaks, count)))
        if any(end - start < LEAST_SIZES for start, end in spans):
            return math.inf
        total = sum(squares[start][end - start - 1] for start, end in spans)
        return math.sqrt(total / (count - 2 - 3 * len(breaks)))

    best: tuple[int, ...] = ()
    for more in range(1, MOST_PIECES):
        tried = min(itertools.combinations(places, more), key=misfit, default=best)
        if misfit(best) > GOOD_MISFIT and misfit(tried) < GAIN * misfit(best):
            best = tried
    return best


def fit_point(point: Point, every: Sequence[Measured]) -> Fit | None:
    by_size = {size_of(case): each for each in every if (case := each.repeats[0].case)}
    sized = sorted((size, each) for size, each in by_size.items() if size > 0)
    if len(sized) < LEAST_SIZES:
        return None
    size = np.array([size for size, _ in sized])
    time_s = np.array([each.time_s.value for _, each in sized])
    by_run = [{it.trial: it.time_s for it in each.repeats} for _, each in sized]
    trials = dict.fromkeys(trial for times in by_run for trial in times)
    runs_s = np.array([[times.get(trial, math.nan) for times in by_run] for trial in trials])
    breaks = find_breaks(size, time_s)
    spans = [slice(*ends) for ends in zip((0, *breaks), (*breaks, None))] if breaks else []
    pieces = [line_of(size[span], time_s[span], runs_s[:, span]) for span in spans]
    case = sized[-1][1].repeats[0].case
    factor = case.busbw_bytes_per_s * case.time_s / sized[-1][0] if case else math.nan
    return Fit(point, size, time_s, factor, line_of(size, time_s, runs_s), pieces)


def find_sweeps(curves: Sequence[Curve]) -> Iterator[Sweep]:
    sized = (curve for curve in curves if curve.kind == "collective" and "size" in curve.settings)
    numbers = itertools.count()
    for own in grouped(sized, lambda curve: key_of(curve.settings, ["size"])).values():
        at = gathered((each.point, each) for curve in own for each in curve.measured)
        if fits := [fit for point in sorted(at) if (fit := fit_point(point, at[point]))]:
            settings = {name: value for name, value in own[0].settings.items() if name != "size"}
            yield Sweep(next(numbers), settings, fits)
