"""Bandwidth and time against size."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullLocator

from .. import _words as words
from .._results import Array, Case
from .style import COLOURS, MARKERS, literal, new_figure, styled

MOST_CURVES = len(COLOURS)
MOST_GROUPS = 4
MOST_MARKERS = 32
MOST_BAND_POINTS = 100
BAND_PERCENTILES = (5, 95)


@dataclass(frozen=True)
class Curve:
    """Cases that differ only in size, from the smallest up."""

    name: str
    cases: list[Case]


def size_of(case: Case) -> float:
    """A collective rounds down the size that it was asked for."""
    moved = case.metric("size_bytes")
    return float(case.params["size"]) if math.isnan(moved) else moved


def bandwidth_of(case: Case) -> float:
    return case.busbw_bytes_per_s if case.collective else case.bytes_per_s


def parts_to_draw(cases: Sequence[Case]) -> Iterator[tuple[str, Case]]:
    """The rows of a divided case, each with its name. Of many groups, only the two extremes."""
    for _, own in itertools.groupby(cases, lambda case: case.case):
        rows = sorted(own, key=lambda row: row.time_s)
        if rows[0].in_groups and rows[0].metric("groups") > MOST_GROUPS:
            yield from (("slowest group", rows[-1]), ("fastest group", rows[0]))
            continue
        for row in sorted(rows, key=lambda row: row.part):
            hops = words.setting("hops", row.metrics.get("hops"))
            yield f"#{row.part}" if row.in_groups else f"hops={hops}" if row.part >= 0 else "", row


def find_curves(cases: Sequence[Case]) -> list[Curve]:
    """Among the cases of one workload. A single size makes no curve."""
    sized = [case for case in cases if case.ok and case.time_s > 0 and "size" in case.params]
    sized = [case for case in sized if size_of(case) > 0]
    if not sized:
        return []
    _, varying = words.split_settings([case.settings for case in sized])
    named: dict[str, list[Case]] = {}
    for part, case in parts_to_draw(sized):
        own = {name: case.settings.get(name) for name in varying if name != "size"}
        if case.imported:
            own.pop("hosts", None)  # The table of tests has them, and a legend has no room.
        named.setdefault(f"{words.settings(own)} {part}".strip(), []).append(case)
    return [
        Curve(name, sorted(members, key=size_of))
        for name, members in named.items()
        if len({size_of(case) for case in members}) > 1
    ]


def spread_s(case: Case) -> Array:
    # The slowest of many pairs is no band round their median.
    if case.imported or case.metric("pairs") > 1 or not (time_s := case.samples_s()).size:
        return np.full(2, np.nan)
    # A collective is over when its slowest rank is.
    return np.percentile(time_s.max(axis=0) if case.collective else time_s, BAND_PERCENTILES)


def draw_curve(rate_axes: Axes, time_axes: Axes, curve: Curve, number: int, shade: float) -> None:
    banded = words.thinned(curve.cases, MOST_BAND_POINTS)
    band_s = np.array([spread_s(case) for case in banded]).T
    band_s[band_s <= 0] = np.nan
    band_rate = np.array([bandwidth_of(case) * case.time_s for case in banded]) / band_s
    sizes, colour = [size_of(case) for case in curve.cases], COLOURS[number]
    marker, every = MARKERS[number], math.ceil(len(sizes) / MOST_MARKERS)
    for axes, values, (low, high) in (
        (rate_axes, [bandwidth_of(case) for case in curve.cases], band_rate),
        (time_axes, [case.time_s for case in curve.cases], band_s),
    ):
        axes.plot(
            sizes, values, c=colour, marker=marker, markevery=every, label=literal(curve.name)
        )
        axes.fill_between([size_of(c) for c in banded], low, high, color=colour, alpha=shade, lw=0)


def size_tick(value: float, _position: int) -> str:
    return words.size(round(value)) if value >= 1 else ""


def label_sizes(axes: Axes, sizes: Sequence[float]) -> None:
    least, most = math.floor(math.log2(min(sizes))), math.ceil(math.log2(max(sizes)))
    axes.set_xscale("log", base=2)
    axes.set_xticks([2.0**power for power in range(least, most + 1, (most - least) // 8 + 1)])
    axes.xaxis.set_major_formatter(FuncFormatter(size_tick))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("size (bytes; K = 1024)")


def label_times(axes: Axes) -> None:
    axes.set_yscale("log")
    low, high = axes.get_ylim()
    if high < 100 * low:
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.yaxis.set_major_formatter(EngFormatter(unit="s"))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.set_ylabel("time of an iteration")


@styled()
def plot(curves: Sequence[Curve]) -> Figure:
    """Of at most MOST_CURVES, all of one workload."""
    named = any(curve.name for curve in curves)
    columns = 4 if max(len(curve.name) for curve in curves) < 24 else 2
    legend_inches = 0.1 + 0.2 * math.ceil(len(curves) / columns) if named else 0
    figure = new_figure(2.7 + legend_inches)
    grid = figure.add_gridspec(1 + named, 2, height_ratios=[2.3, legend_inches][: 1 + named])
    rate_axes, time_axes = figure.add_subplot(grid[0, 0]), figure.add_subplot(grid[0, 1])
    for number, curve in enumerate(curves):
        draw_curve(rate_axes, time_axes, curve, number, shade=0.2 / math.sqrt(len(curves)))
    for axes in (rate_axes, time_axes):
        label_sizes(axes, [size_of(case) for curve in curves for case in curve.cases])
    rate_axes.set_ylim(0, 1.04 * rate_axes.get_ylim()[1])
    rate_axes.yaxis.set_major_formatter(EngFormatter(unit="B/s"))
    rate_axes.set_ylabel("bus bandwidth" if curves[0].cases[0].collective else "bandwidth")
    label_times(time_axes)
    if named:
        below = figure.add_subplot(grid[1, :])
        below.set_axis_off()
        below.legend(handles=rate_axes.get_lines(), loc="center", ncol=columns)
    return figure
