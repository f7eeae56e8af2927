"""What each case drew, and what it got for it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from .. import _words as words
from .._hdf5 import Row
from .._results import Case, Run, by_case
from .axes import case_label, label_rows
from .chart import Chart
from .names import case_names, first_tries, identity, sample_of, stored
from .style import COLOURS, legend_below, new_figure, styled

MOST_BARS = 24
COLUMNS = (
    *("power_w", "idle_power_w", "peak_power_w", "power_limit_w"),
    *("energy_j", "node_energy_j", "flops_per_j", "clock_mhz", "throttled_fraction"),
)
LEVELS: dict[str, tuple[str, Any]] = {
    "idle_power_w": ("idle power", {"marker": "o", "mfc": "white", "mec": "black"}),
    "peak_power_w": ("peak power", {"marker": "D", "color": COLOURS[1]}),
    "power_limit_w": ("power limit", {"marker": "|", "color": "black", "ms": 12}),
}


def metered(run: Run) -> list[Case]:
    """A row for each case that has a figure of power or energy."""
    rows = (
        c for c in first_tries(run.cases) if c.power_w > 0 or c.energy_j > 0 or c.node_energy_j > 0
    )
    return [own[0] for own in by_case(rows)]


def draw_bars(axes: Axes, values: Sequence[float], unit: str, name: str) -> None:
    """Each has its figure, since they may be orders of magnitude apart."""
    bars = axes.barh(range(len(values)), np.nan_to_num(values), 0.65, color=COLOURS[0])
    axes.bar_label(
        bars, [words.si(it, unit) if it > 0 else "" for it in values], padding=3, size=7.5
    )
    axes.set_xlim(0, 1.7 * np.nanmax(values))
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    axes.set_xlabel(name)


def draw_power(figure: Figure, axes: Axes, cases: Sequence[Case]) -> None:
    rows = range(len(cases))
    keys: dict[str, Any] = {
        "mean power": axes.barh(
            rows, np.nan_to_num([c.power_w for c in cases]), 0.65, color=COLOURS[5]
        )
    }
    for column, (name, look) in LEVELS.items():
        if np.isfinite(values := [stored(case, column) for case in cases]).any():
            (keys[name],) = axes.plot(values, rows, ls="", **look)
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(4))
    axes.xaxis.set_major_formatter(EngFormatter(unit="W"))
    axes.set_xlabel("power of one device")
    if len(keys) > 1:
        legend_below(figure, list(keys.values()), list(keys))


def panels_of(cases: Sequence[Case]) -> list[tuple[list[float], str, str]]:
    whole = any(case.energy_j > 0 for case in cases)
    wanted = (
        ("energy_j", "J", "energy of an iteration")
        if whole
        else ("node_energy_j", "J", "nodes' energy of an iteration"),
        ("flops_per_j", "FLOP/J", "work for a joule"),
    )
    panels = [([stored(case, it) for case in cases], unit, name) for it, unit, name in wanted]
    return [panel for panel in panels if any(value > 0 for value in panel[0])]


@styled()
def plot(cases: Sequence[Case], every_case: Sequence[Case]) -> Figure:
    panels, powered = panels_of(cases), any(case.power_w > 0 for case in cases)
    figure = new_figure(0.8 + 0.24 * len(cases))
    every = figure.subplots(1, powered + len(panels), sharey=True, squeeze=False)[0]
    if powered:
        draw_power(figure, every[0], cases)
    for axes, panel in zip(every[int(powered) :], panels):
        draw_bars(axes, *panel)
    names = case_names(every_case)
    for axes in every:
        label_rows(axes, [case_label(case.case, names[case.case]) for case in cases])
    return figure


def table(cases: Sequence[Case]) -> Iterator[Row]:
    for case in cases:
        yield {**identity(case), **{column: stored(case, column) for column in COLUMNS}}


def charts(run: Run) -> Iterator[Chart]:
    every = metered(run)
    if cases := sample_of(every, MOST_BARS):
        caption = "Power is the mean in the timed loop, and energy is for all the case's devices."
        if not all(case.energy_j > 0 for case in cases):
            caption += " A case too short for its meters has no energy; --energy lengthens it."
        if any(case.in_groups for case in cases):
            caption += " A case in groups is shown by its first."
        if len(every) > len(cases):
            caption += f" These are {len(cases)} of {len(every):,} cases."
        draw, rows = partial(plot, cases, every), partial(table, every)
        yield Chart("energy", "Energy", "", caption, draw, rows)
