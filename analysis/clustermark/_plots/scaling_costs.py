"""Where an iteration's time goes, and what it costs in energy, against the size of the job."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import PercentFormatter

from .._scaling.analysis import names_of
from .._scaling.curves import Curve
from . import scaling_axes as shared
from .scaling import against
from .scaling_axes import MOST_TICKS, PANEL_INCHES, Legend, Sizes
from .style import COLOURS, legend_below, literal, new_figure, styled

COLUMNS = 3
TITLE_LETTERS = 38
LAYERS: dict[str, Any] = {
    "compute": {"facecolor": COLOURS[0]},
    "both at once": {"facecolor": COLOURS[5]},
    "communication": {"facecolor": COLOURS[4]},
    "waiting": {"facecolor": "#4d4d4d"},
}
NODES: Any = {"linestyle": "--", "markerfacecolor": "white"}


def has_parts(curve: Curve) -> bool:
    return any(each.parts.whole_s > 0 for each in curve.measured)


def has_energy(curve: Curve) -> bool:
    return any(it.energy_j.value > 0 or it.node_energy_j.value > 0 for it in curve.measured)


def draw_parts(axes: Axes, curve: Curve) -> None:
    """As shares: under strong scaling the times themselves span decades."""
    compute, exposed, waiting, hidden = np.array([each.parts for each in curve.points]).T
    shares = np.array([compute - hidden, hidden, exposed, waiting]) / (compute + exposed + waiting)
    places, bottom = np.arange(len(curve.points)), np.zeros(len(curve.points))
    for share, style in zip(np.nan_to_num(shares), LAYERS.values()):
        axes.bar(places, share, 0.75, bottom, linewidth=0, **style)
        bottom = bottom + share
    for place, each in enumerate(curve.points):
        if not each.parts.whole_s > 0:
            axes.text(
                place,
                0.5,
                "not timed" if each.repeats else each.status,
                rotation=90,
                ha="center",
                va="center",
            )
    sizes, step = Sizes([curve]), math.ceil(len(places) / MOST_TICKS)
    axes.set_xticks(places[::step], [str(sizes(each.point)) for each in curve.points[::step]])
    axes.set(xlabel=sizes.name, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.grid(False, axis="x")


@styled()
def plot_parts(curves: Sequence[Curve]) -> Figure:
    columns = 2 if len(curves) == 4 else min(len(curves), COLUMNS)
    rows, names = math.ceil(len(curves) / columns), names_of(curves)
    figure = new_figure(1)
    figure.set_size_inches(columns * PANEL_INCHES[0], rows * 2.2)
    for number, (curve, name) in enumerate(zip(curves, names)):
        axes = figure.add_subplot(rows, columns, number + 1)
        draw_parts(axes, curve)
        lines = textwrap.wrap(name, TITLE_LETTERS, max_lines=3, break_on_hyphens=False)
        axes.set_title("\n".join(map(literal, lines)))
        axes.set_ylabel("" if number % columns else "share of an iteration")
    legend_below(figure, [Patch(**style) for style in LAYERS.values()], list(LAYERS))
    return figure


@styled()
def plot_energy(curves: Sequence[Curve]) -> Figure:
    sizes, legend = Sizes(curves), Legend(names_of(curves))
    compares = any(c.energy_ratio(each).value > 0 for c in curves for each in c.measured)
    figure, panels = shared.new_panels(1 + compares)
    joules, ratios = [], []
    for number, curve in enumerate(curves):
        joules += shared.draw_estimates(panels[0], sizes, curve, number, lambda it: it.energy_j)
        if any(each.node_energy_j.value > 0 for each in curve.measured):
            joules += shared.draw_estimates(
                panels[0], sizes, curve, number, lambda it: it.node_energy_j, **NODES
            )
            legend.explain("whole nodes", marker="o", **NODES)
        if compares:
            ratios += shared.draw_estimates(panels[1], sizes, curve, number, curve.energy_ratio)
    shared.label_values(panels[0], *shared.limits(joules), "J", "energy of an iteration")
    if compares:
        name = f"energy for equal work\n{against(curves, sizes).strip()}".strip()
        shared.label_shares(panels[1], shared.limits(ratios)[1], name)
    for axes in panels:
        sizes.label(axes)
        shared.mark_losses(axes, sizes, curves, legend)
    legend.draw(figure)
    return figure
