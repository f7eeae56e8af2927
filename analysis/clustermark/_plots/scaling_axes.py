"""The axes and marks that the figures of a scaling study share."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator, PercentFormatter
from matplotlib.transforms import ScaledTranslation, Transform

from .. import _words as words
from .._scaling.curves import Curve, Measured
from .._scaling.statistics import Estimate
from .._study import Point
from .style import COLOURS, MARKERS, legend_below, new_figure

MOST_TICKS = 7
AXIS_DIGITS = 22  # that fit along a panel, with room between the numbers
PANEL_INCHES = (3.3, 2.6)  # one panel is a column of a paper
BAR_STEP_INCHES = 0.018
GREY = "#666666"
IDEAL: Any = {"color": "#888888", "linestyle": "--", "linewidth": 1, "zorder": 1}


class Sizes:
    """The horizontal axis: nodes, unless a curve has several points inside one."""

    def __init__(self, curves: Sequence[Curve], more: Iterable[Point] = ()) -> None:
        every = [each for curve in curves for each in curve.points]
        tried = [each for each in every if each.status not in ("left out", "skipped")] or every
        self.points = sorted({each.point for each in tried}.union(more))
        self.curves = len(curves)
        self.by_nodes = all(
            len({each.point.nodes for each in curve.points} - {0}) == len(curve.points)
            for curve in curves
        )

    def __call__(self, point: Point) -> int:
        return point.nodes if self.by_nodes else point.ranks

    def beside(self, axes: Axes, number: int) -> Transform:
        """Shifts a curve's bars a little, so that those of several do not hide each other."""
        inches = (number - (self.curves - 1) / 2) * BAR_STEP_INCHES
        return axes.transData + ScaledTranslation(inches, 0, axes.figure.dpi_scale_trans)

    @property
    def name(self) -> str:
        layouts = {point.ranks_per_node for point in self.points}
        if not self.by_nodes:
            return f"ranks (up to {max(layouts)} on a node)" if min(layouts) else "ranks"
        return (
            f"nodes ({words.counted(max(layouts), 'rank')} each)" if len(layouts) == 1 else "nodes"
        )

    def label(self, axes: Axes) -> None:
        """A point that has no figure keeps its place, unless it was never meant to run."""
        sizes = sorted(set(map(self, self.points)))
        span = math.log(sizes[-1] / sizes[0])
        # Longer numbers need more room, and doublings are then thinned evenly.
        room = span * max(len(str(sizes[-1])), 2.5) / AXIS_DIGITS
        ticks = sizes[:1]
        for size in sizes[1:]:
            if math.log(size / ticks[-1]) >= room:
                ticks.append(size)
        axes.set_xscale("log", base=2)
        axes.set_xticks(ticks, [str(size) for size in ticks])
        axes.xaxis.set_minor_locator(NullLocator())
        margin = math.exp(max(0.05 * span, 0.1))
        axes.set_xlim(sizes[0] / margin, sizes[-1] * margin)
        axes.set_xlabel(self.name)


class Legend:
    """The curves' names, and then each kind of mark that was used."""

    def __init__(self, names: Sequence[str]) -> None:
        self.curves = [
            (Line2D([], [], color=COLOURS[number], marker=MARKERS[number]), name)
            for number, name in enumerate(names)
            if name
        ]
        self.marks: dict[str, Line2D] = {}

    def explain(self, meaning: str, **style: Any) -> None:
        self.marks.setdefault(meaning, Line2D([], [], **{"color": GREY, **style}))

    def draw(self, figure: Figure) -> None:
        if entries := [*self.curves, *((line, meaning) for meaning, line in self.marks.items())]:
            legend_below(figure, *zip(*entries))


def new_panels(count: int) -> tuple[Figure, list[Axes]]:
    figure = new_figure(PANEL_INCHES[1])
    figure.set_size_inches(count * PANEL_INCHES[0], PANEL_INCHES[1])
    return figure, [figure.add_subplot(1, count, number + 1) for number in range(count)]


def draw_estimates(
    axes: Axes,
    sizes: Sizes,
    curve: Curve,
    number: int,
    figure: Callable[[Measured], Estimate],
    **style: Any,
) -> list[Estimate]:
    """The line breaks at a point that has no figure, rather than suggest one."""
    x, every = [sizes(each.point) for each in curve.points], list(map(figure, curve.points))
    colour = COLOURS[number]
    if bars := [(at, it.low, it.high) for at, it in zip(x, every) if math.isfinite(it.low)]:
        at, lows, highs = zip(*bars)
        axes.vlines(at, lows, highs, colour, lw=1, alpha=0.6, transform=sizes.beside(axes, number))
    axes.plot(x, [it.value for it in every], c=colour, marker=MARKERS[number], **style)
    return [it for it in every if math.isfinite(it.value)]


def mark_losses(axes: Axes, sizes: Sizes, curves: Sequence[Curve], legend: Legend) -> None:
    """On the axis, where it cannot pass for a figure; in a curve's colour if only one has it."""
    style: Any = {"marker": "x", "linestyle": "", "markersize": 6, "markeredgewidth": 1.5}
    colours: dict[int, str] = {}
    for colour, curve in zip(COLOURS, curves):
        for x in (sizes(each.point) for each in curve.points if each.at_fault):
            colours[x] = GREY if x in colours else colour
    for x, colour in colours.items():
        on_axis = axes.get_xaxis_transform()
        axes.plot(x, 0, c=colour, transform=on_axis, clip_on=False, zorder=5, **style)
        legend.explain("failed, missing", **style)


def limits(shown: Sequence[Estimate]) -> tuple[float, float]:
    """Two repeats can give an interval so wide that it would flatten the curves."""
    values = [it.value for it in shown] or [1]
    ends = np.array([*values, *(end for it in shown for end in (it.low, it.high))])
    return max(np.nanmin(ends), min(values) / 1.3), min(np.nanmax(ends), max(values) * 1.3)


def label_values(axes: Axes, low: float, high: float, unit: str, name: str) -> None:
    """Logarithmic if the range is wide enough for that to have two ticks, and else from zero."""
    if high < 12 * low:
        axes.set_ylim(0, 1.1 * high)
        axes.yaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
    else:
        axes.set_yscale("log")
        margin = (high / low) ** 0.07
        axes.set_ylim(low / margin, high * margin)
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 100 * low else (1,)))
        axes.yaxis.set_minor_locator(NullLocator())
    axes.yaxis.set_major_formatter(EngFormatter(unit=unit))
    axes.set_ylabel(name)


def label_shares(axes: Axes, high: float, name: str) -> None:
    axes.axhline(1, **IDEAL)
    axes.set_ylim(0, max(1.1, 1.05 * high))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_ylabel(name)
