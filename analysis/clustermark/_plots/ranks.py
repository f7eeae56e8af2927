"""Each rank's compute time beside the other ranks'."""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from .. import _words as words
from .._results import Array, Case, Rank, Run
from .style import literal, new_figure, styled

MOST_CASES = 30
MOST_COLUMNS = 256
MOST_NUMBERED_COLUMNS = 8
MOST_TICKS = 16
# Noise must stay pale, and one very slow rank must not bleach the rest.
SCALE_LIMITS = (0.1, 0.5)


@dataclass(frozen=True)
class Spread:
    name: str
    case: Case
    ranks: Array
    excess: Array  # over the median rank's time, as a share of it


def is_comparable(case: Case) -> bool:
    """A collective has no slowest rank: there the late one waits least, and looks the fastest."""
    return case.ok and case.ranks > 1 and case.slowest_rank >= 0


def every_spread(run: Run) -> Iterator[Spread]:
    for workload, cases in run.workloads().items():
        _, varying = words.split_settings([case.settings for case in cases])
        for case in filter(is_comparable, cases):
            ranks, compute_s = case.compute_s()
            median_s = np.median(compute_s)
            own = words.settings({name: case.settings.get(name) for name in varying})
            if median_s > 0:
                yield Spread(f"{workload} {own}".strip(), case, ranks, compute_s / median_s - 1)


def find_spreads(run: Run) -> list[Spread]:
    """The MOST_CASES whose slowest rank is furthest behind, in the order they ran."""
    widest = heapq.nlargest(MOST_CASES, every_spread(run), key=lambda s: float(s.excess.max()))
    return sorted(widest, key=lambda spread: spread.case.case)


def ranks_per_column(ranks: int) -> int:
    return math.ceil(ranks / MOST_COLUMNS)


def cells_of(spreads: Sequence[Spread], ranks: int) -> Array:
    """Ranks that share a column give it their largest, so that one slow rank still shows."""
    cells = np.full((len(spreads), ranks), np.nan)
    for row, spread in zip(cells, spreads):
        row[spread.ranks] = spread.excess
    return np.fmax.reduceat(cells, np.arange(0, ranks, ranks_per_column(ranks)), axis=1)


def write_numbers(axes: Axes, cells: Array, limit: float) -> None:
    for (row, column), value in np.ndenumerate(cells):
        if not np.isnan(value):
            colour = "white" if abs(value) > 0.6 * limit else "black"
            axes.text(column, row, f"{value:+.1%}", ha="center", va="center", color=colour, size=8)


def label_ranks(axes: Axes, ranks: Sequence[Rank]) -> None:
    # Too many to name each: name those with which a host begins.
    firsts = [b for a, b in zip(ranks, ranks[1:]) if a.host != b.host]
    named = ranks if len(ranks) <= MOST_TICKS or not firsts else [ranks[0], *firsts]
    named = named[:: math.ceil(len(named) / MOST_TICKS)]
    upright = len(ranks) <= 4 and all(len(rank.host) <= 12 for rank in ranks)
    between = "\n" if upright else " "
    labels = [f"{rank.rank}{between}{literal(rank.host, 24)}" for rank in named]
    axes.set_xticks([rank.rank for rank in named], labels, rotation=0 if upright else 90)
    axes.set_xlim(-0.5, len(ranks) - 0.5)
    axes.set_xlabel("rank and host")


@styled()
def plot(spreads: Sequence[Spread], ranks: Sequence[Rank]) -> Figure:
    cells = cells_of(spreads, len(ranks))
    limit = float(np.clip(np.nanmax(np.abs(cells)), *SCALE_LIMITS))
    host_inches = 0.07 * min(24, max(len(rank.host) for rank in ranks))
    figure = new_figure(max(2.2, 0.8 + 0.22 * len(spreads)) + host_inches)
    axes = figure.add_subplot()
    right = cells.shape[1] * ranks_per_column(len(ranks)) - 0.5
    image = axes.imshow(
        cells,
        cmap="RdBu_r",
        vmin=-limit,
        vmax=limit,
        aspect="auto",
        interpolation="nearest",
        extent=(-0.5, right, len(spreads) - 0.5, -0.5),
    )
    axes.grid(False)
    names = [f"{literal(spread.name, 52)} (case {spread.case.case})" for spread in spreads]
    axes.set_yticks(range(len(spreads)), names, size=8)
    label_ranks(axes, ranks)
    if len(ranks) <= MOST_NUMBERED_COLUMNS:
        write_numbers(axes, cells, limit)
    ticks, labels = MaxNLocator(6, steps=[1, 2, 5]), PercentFormatter(1, decimals=0)
    bar = figure.colorbar(image, ax=axes, extend="both", ticks=ticks, format=labels)
    bar.set_label("time over the median rank's")
    return figure
