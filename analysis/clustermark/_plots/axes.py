"""Axes that several figures have."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import EngFormatter, LogLocator, MaxNLocator, NullLocator

from .._results import Array, Rank
from .names import runs_of_equal
from .style import literal

MOST_COLUMNS = 256
MOST_NAMED_RANKS = 16
MOST_PARTED_HOSTS = 48
LONGEST_HOST = 24
LONGEST_CASE = 48
LETTER_INCHES = 0.068
BOUNDARY: Any = {"color": "#555555", "linewidth": 0.6}


def label_logarithmic(axis: Axis, unit: str) -> None:
    """Call it last, as the ticks depend on the limits. A narrow range still gets several."""
    low, high = sorted(axis.get_view_interval())
    if high < 5 * low:
        axis.set_major_locator(MaxNLocator(5))
    elif high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(EngFormatter(unit=unit))
    axis.set_minor_locator(NullLocator())


def label_from_zero(axes: Axes, unit: str, name: str) -> None:
    axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    axes.yaxis.set_major_formatter(EngFormatter(unit=unit))
    axes.set_ylabel(name)


def si_scale(value: float) -> tuple[float, str]:
    """The power of 1,000 that suits a value of 1 or more, and its prefix."""
    step = int(np.clip(math.log10(value) // 3, 0, 5))
    return 1000.0**step, ("", "k", "M", "G", "T", "P")[step]


def case_label(number: int, name: str) -> str:
    return f"{literal(name, LONGEST_CASE)} (case {number})"


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """The first is at the top."""
    axes.set_yticks(range(len(labels)), labels, size=8)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(False, axis="y")


def ranks_per_column(ranks: int) -> int:
    return math.ceil(ranks / MOST_COLUMNS)


def pooled(values: Array, how: np.ufunc) -> Array:
    """Along the last axis, to at most MOST_COLUMNS. With np.fmax, one large value still shows."""
    count = values.shape[-1]
    return np.asarray(how.reduceat(values, np.arange(0, count, ranks_per_column(count)), axis=-1))


def host_inches(ranks: Sequence[Rank]) -> float:
    """The room that `label_hosts` may need."""
    return LETTER_INCHES * min(LONGEST_HOST, max(len(rank.host) for rank in ranks))


def label_hosts(axes: Axes, ranks: Sequence[Rank], inches: float) -> None:
    """For an x axis about that long, on which the ranks stand at 0, 1, 2 in this order."""
    hosts = runs_of_equal([rank.host for rank in ranks])
    axes.set_xlim(-0.5, len(ranks) - 0.5)
    axes.grid(False, axis="x")
    if len(hosts) == 1:
        shown = range(0, len(ranks), math.ceil(len(ranks) / MOST_NAMED_RANKS))
        axes.set_xticks(shown, [str(ranks[place].rank) for place in shown])
        axes.set_xlabel(f"rank, on {literal(hosts[0][0], 2 * LONGEST_HOST)}")
        return
    if len(hosts) <= MOST_PARTED_HOSTS:
        for _, first, _ in hosts[1:]:
            axes.axvline(first - 0.5, **BOUNDARY)
    named = hosts[:: math.ceil(len(hosts) / (inches / 0.22))]
    upright = len(named) * (host_inches(ranks) + 0.15) < inches
    axes.set_xticks(
        [(first + end - 1) / 2 for _, first, end in named],
        [literal(host, LONGEST_HOST) for host, _, _ in named],
        rotation=0 if upright else 90,
        size=8,
    )
    axes.set_xlabel(f"{len(ranks):,} ranks, by host")
