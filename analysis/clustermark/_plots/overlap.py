"""How much communication ran behind compute: by case, and each phase by rank."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import PercentFormatter

from .. import _words as words
from .._hdf5 import Row
from .._results import Array, Case, Rank, Run, by_case
from .axes import (
    case_label,
    host_inches,
    label_from_zero,
    label_hosts,
    label_rows,
    pooled,
    ranks_per_column,
)
from .chart import Chart
from .names import case_names, first_tries, identity, ranks_in_order, sample_of
from .style import COLOURS, MARKERS, WIDTH_INCHES, legend_below, new_figure, styled

MOST_BARS = 24
MOST_PANELS = 4
MOST_MARKED_RANKS = 32
PHASES = ("compute", "communication", "together")  # any others follow

Phases = dict[str, Array]  # each rank's median, by the phase's name


def hidden(case: Case) -> str:
    """With its interval, since a transfer that is short beside the compute leaves mostly noise."""
    share, interval = case.metric("overlap"), case.metric("overlap_ci")
    if math.isnan(share):
        return words.NOTHING
    return f"{100 * share:.0f} ± {100 * interval:.0f}%" if interval < 1 else "unclear"


def parts_s(case: Case) -> tuple[float, float]:
    return case.metric("compute_s"), case.metric("communication_s")


def together_s(case: Case) -> float:
    """As timed in turn with the parts; the case's own samples came earlier, and may differ."""
    if not case.has("phases/together"):
        return case.time_s
    return float(np.median(np.nanmax(case.array("phases/together"), axis=0)))


@styled()
def plot_overlap(cases: Sequence[Case]) -> Figure:
    figure = new_figure(0.9 + 0.36 * len(cases))
    axes = figure.add_subplot()
    rows, names = np.arange(len(cases)), case_names(cases)
    in_turn_s = np.array([sum(parts_s(case)) for case in cases])
    compute = np.array([parts_s(case)[0] for case in cases]) / in_turn_s
    whole_s = np.array(list(map(together_s, cases)))
    whole = whole_s / in_turn_s
    bars = [
        axes.barh(rows - 0.19, compute, 0.36, color=COLOURS[0]),
        axes.barh(rows - 0.19, 1 - compute, 0.36, compute, color=COLOURS[4]),
        axes.barh(rows + 0.19, whole, 0.36, color="#555555"),
    ]
    axes.bar_label(bars[1], [words.si(time_s, "s") for time_s in in_turn_s], padding=3, size=7.5)
    notes = [f"{words.si(it, 's')}; hidden: {hidden(case)}" for it, case in zip(whole_s, cases)]
    axes.bar_label(bars[2], notes, padding=3, size=7.5)
    label_rows(axes, [case_label(case.case, names[case.case]) for case in cases])
    axes.set_xlim(0, 1.42 * max(1, whole.max()))
    axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    axes.set_xlabel("time, as a share of compute and communication in turn")
    legend_below(figure, bars, ["compute alone", "communication alone", "together"])
    return figure


def overlap_table(cases: Sequence[Case]) -> Iterator[Row]:
    metrics = ("compute_s", "communication_s", "overlap", "overlap_ci")
    for case in cases:
        parts = {name: case.metric(name) for name in metrics}
        yield {**identity(case), "together_s": together_s(case), **parts}


def overlap_charts(run: Run) -> Iterator[Chart]:
    timed = (case for case in first_tries(run.cases) if min(parts_s(case)) > 0)
    every = [case for case in timed if case.metric("overlap") >= 0]  # not beside a bubble
    if cases := words.thinned(every, MOST_BARS):
        caption = (
            "Above, compute and communication each timed alone; below, the two together. With "
            "perfect overlap the lower bar is as long as the longer part; with none, as both. "
            "Hidden is the share of the shorter part that ran behind the other. All three were "
            "timed in turn, after the samples that Results gives."
        )
        if len(every) > len(cases):
            caption += f" These are {len(cases)} of {len(every):,} cases."
        draw, rows = partial(plot_overlap, cases), partial(overlap_table, every)
        yield Chart("overlap", "Overlap", "", caption, draw, rows)


def find_phases(case: Case, ranks: Sequence[Rank]) -> Phases:
    """In the order of `ranks`; NaN for one that sat out."""
    phases, rows = case.phases_s(), case.array("rank")
    found = {}
    for name in dict.fromkeys([*(name for name in PHASES if name in phases), *phases]):
        time_s = np.full(len(ranks), np.nan)
        time_s[rows] = np.median(phases[name], axis=1)
        found[name] = time_s[[rank.rank for rank in ranks]]
    return found


def draw_phase(axes: Axes, time_s: Array, number: int) -> Line2D:
    colour = (COLOURS[0], COLOURS[4], "#333333", *COLOURS[1:4])[number % 6]
    sharing, most = ranks_per_column(len(time_s)), pooled(time_s, np.fmax)
    places = sharing * np.arange(len(most)) + (sharing - 1) / 2
    if len(time_s) <= MOST_MARKED_RANKS:
        return axes.plot(places, most, MARKERS[number % len(MARKERS)], c=colour, ms=5)[0]
    if sharing > 1:
        axes.fill_between(places, pooled(time_s, np.fmin), most, color=colour, alpha=0.25, lw=0)
    return axes.plot(places, most, c=colour, lw=0.9)[0]


@styled()
def plot_phases(cases: Sequence[Case], ranks: Sequence[Rank]) -> Figure:
    across, names = min(len(cases), 2), case_names(cases)
    down = math.ceil(len(cases) / across)
    crowded = len({rank.host for rank in ranks}) > 4
    figure = new_figure(down * (2.2 + crowded * host_inches(ranks)))
    lines: dict[str, Line2D] = {}
    for place, case in enumerate(cases, 1):
        axes = figure.add_subplot(down, across, place)
        for name, time_s in find_phases(case, ranks).items():
            lines[name] = draw_phase(axes, time_s, [*lines, name].index(name))
        axes.set_title(case_label(case.case, names[case.case]))
        label_from_zero(axes, "s", "time of an iteration")
        label_hosts(axes, ranks, inches=WIDTH_INCHES / across - 1)
    legend_below(figure, list(lines.values()), list(lines))
    return figure


def phase_table(cases: Sequence[Case], ranks: Sequence[Rank]) -> Iterator[Row]:
    for case in cases:
        own = identity(case)
        for name, times_s in find_phases(case, ranks).items():
            for rank, time_s in zip(ranks, times_s):
                yield {**own, "phase": name, "rank": rank.rank, "host": rank.host, "time_s": time_s}


def phase_charts(run: Run) -> Iterator[Chart]:
    if run.imported or len(run.launch.ranks) < 2:
        return
    untraced = (case for case in first_tries(run.cases) if not case.traced)  # or `timeline` has it
    every = [rows[0] for rows in by_case(untraced) if rows[0].has("phases")]
    overlapped = [case for case in every if case.params.get("overlap") != "off"]
    if cases := sample_of(overlapped or every, MOST_PANELS):
        ranks = ranks_in_order(run)
        caption = (
            "Each rank's median time for each phase. A rank that computes slowly stands out in "
            "compute; the others wait for it, so the whole is slow on all."
        )
        if (sharing := ranks_per_column(len(ranks))) > 1:
            caption += (
                f" A line follows the slowest of each {sharing} ranks, and its band the rest."
            )
        if len(every) > len(cases):
            caption += f" These are {len(cases)} of {len(every):,} cases."
        draw, rows = partial(plot_phases, cases, ranks), partial(phase_table, cases, ranks)
        yield Chart("phases", "Phases by rank", "", caption, draw, rows)
