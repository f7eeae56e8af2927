"""Time, speed-up and efficiency against the size of the job."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullLocator, PercentFormatter

from .. import _words as words
from .._scaling import Measured, Series
from .._study import Point
from .curves import label_times
from .style import COLOURS, MARKERS, literal, new_figure, styled

MOST_SERIES = len(COLOURS)
MOST_TICKS = 8
IDEAL: Any = {"color": "#888888", "linestyle": "--", "linewidth": 1, "zorder": 1}


def draw(axes: Axes, series: Series, number: int, value: Callable[[Measured], float]) -> Line2D:
    """A line through the medians, and a dot for each repeat."""
    colour, ranks = COLOURS[number], [each.point.ranks for each in series.measured]
    for each in series.measured:
        if len(dots := [value(repeat) for repeat in each.repeats()]) > 1:
            axes.plot([each.point.ranks] * len(dots), dots, ".", c=colour, alpha=0.45, markersize=6)
    return axes.plot(ranks, list(map(value, series.measured)), c=colour, marker=MARKERS[number])[0]


def label_points(axes: Axes, points: Sequence[Point]) -> None:
    """A point that has no results keeps its place."""
    alike = len({point.ranks_per_node for point in points}) == 1
    shown = words.thinned(points, MOST_TICKS)
    axes.set_xscale("log", base=2)
    axes.set_xticks([point.ranks for point in shown])
    axes.set_xticklabels([str(point.nodes if alike else point.ranks) for point in shown])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(points[0].ranks / 1.2, points[-1].ranks * 1.2)
    each = points[-1].ranks_per_node
    axes.set_xlabel(
        f"nodes ({words.counted(each, 'rank')} each)" if alike else f"ranks ({each} to a node)"
    )


def label_speed_up(axes: Axes, every: Sequence[Series]) -> None:
    for base in {series.base.point.ranks for series in every}:
        most = max(series.measured[-1].point.ranks for series in every)
        axes.plot([base, most], [1, most / base], **IDEAL)
    axes.set_yscale("log", base=2)
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, 0.9), max(high, 2.1))
    axes.yaxis.set_major_locator(LogLocator(base=2, numticks=9))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.4g}"))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.set_ylabel("speed-up")


@styled()
def plot(named: Sequence[tuple[str, Series]], points: Sequence[Point]) -> Figure:
    """Of at most MOST_SERIES, all of one workload."""
    every = [series for _, series in named]
    speeds_up = all(math.isfinite(s.speed_up(s.base)) for s in every)
    has_legend = any(name for name, _ in named)
    columns = 4 if max(len(name) for name, _ in named) < 24 else 2
    legend_inches = 0.1 + 0.2 * math.ceil(len(named) / columns) if has_legend else 0
    figure = new_figure(2.7 + legend_inches)
    heights = [2.3, legend_inches][: 1 + has_legend]
    grid = figure.add_gridspec(len(heights), 2 + speeds_up, height_ratios=heights)
    panels = [figure.add_subplot(grid[0, i]) for i in range(2 + speeds_up)]
    lines = []
    for number, series in enumerate(every):
        lines.append(draw(panels[0], series, number, attrgetter("time_s")))
        draw(panels[-1], series, number, series.efficiency)
        if speeds_up:
            draw(panels[1], series, number, series.speed_up)
    for axes in panels:
        label_points(axes, points)
    low, high = panels[0].get_ylim()
    label_times(panels[0])
    if high < 3 * low:
        # Too narrow for a logarithmic axis to have two ticks.
        panels[0].set_yscale("linear")
        panels[0].set_ylim(0, 1.1 * high)
        panels[0].yaxis.set_major_formatter(EngFormatter(unit="s"))
    if speeds_up:
        label_speed_up(panels[1], every)
    panels[-1].axhline(1, **IDEAL)
    panels[-1].set_ylim(0, max(1.1, panels[-1].get_ylim()[1]))
    panels[-1].yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    panels[-1].set_ylabel("efficiency")
    if has_legend:
        below = figure.add_subplot(grid[1, :])
        below.set_axis_off()
        below.legend(lines, [literal(name) for name, _ in named], loc="center", ncol=columns)
    return figure
