"""Each rank's step, divided into compute, exposed communication and the bubble."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .._hdf5 import Row
from .._results import Array, Case, Rank, Run, by_case
from .._timeline import OCCUPATIONS, spent_s
from .axes import BOUNDARY, MOST_NAMED_RANKS, label_from_zero, ranks_per_column
from .chart import Chart
from .names import case_names, first_tries, identity, sample_of
from .style import COLOURS, UNKNOWN, legend_below, literal, new_figure, styled

MOST_PANELS = 6
TITLE_LETTERS = 60
MOST_PARTED_BARS = 64
MOST_PARTED_STAGES = 32
LEAST_STRAGGLER_RATIO = 1.05  # as in the terminal's table
BACKING = {"facecolor": "white", "linewidth": 0, "pad": 1}
FILLS = {"in_compute": COLOURS[0], "exposed": COLOURS[4], "bubble": UNKNOWN}


@dataclass(frozen=True)
class Bars:
    """By stage, and within one by rank."""

    rank: Array
    stage: Array
    time_s: dict[str, Array]


def bars_of(case: Case) -> Bars:
    rank, stage = case.array("rank"), case.array("stage")
    order = np.lexsort((rank, stage))
    order = order[stage[order] >= 0]
    return Bars(rank[order], stage[order], {n: it[order] for n, it in spent_s(case).items()})


def straggler_of(case: Case) -> int | None:
    behind = case.metric("straggler_ratio") >= LEAST_STRAGGLER_RATIO
    return int(case.metric("straggler_rank")) if behind else None


def label_ranks(axes: Axes, bars: Bars) -> None:
    count = len(bars.rank)
    stages, firsts, sizes = np.unique(bars.stage, return_index=True, return_counts=True)
    axes.set_xlim(-0.5, count - 0.5)
    axes.grid(False, axis="x")
    if 1 < len(stages) < count and len(stages) <= MOST_PARTED_STAGES:
        for first in firsts[1:]:
            axes.axvline(first - 0.5, **BOUNDARY)
    if len(stages) > 1 and count > MOST_NAMED_RANKS:
        step = math.ceil(len(stages) / (MOST_NAMED_RANKS / 2))
        axes.set_xticks((firsts + (sizes - 1) / 2)[::step], map(str, stages[::step]))
        axes.set_xlabel(f"stage ({count:,} ranks)")
        return
    step = 1 if count <= MOST_NAMED_RANKS else math.ceil(count / (MOST_NAMED_RANKS / 2))
    axes.set_xticks(range(0, count, step), map(str, bars.rank[::step]))
    axes.set_xlabel("rank, by stage" if len(stages) > 1 else "rank")


def draw_bars(axes: Axes, bars: Bars) -> None:
    """A column of several ranks shows the one that computes longest."""
    count, compute_s = len(bars.rank), bars.time_s["in_compute"]
    edges = np.append(np.arange(0, count, ranks_per_column(count)), count)
    shown = [first + compute_s[first:end].argmax() for first, end in zip(edges, edges[1:])]
    bottom = np.zeros(len(shown))
    for name, time_s in bars.time_s.items():
        top = bottom + time_s[shown]
        if count <= MOST_PARTED_BARS:
            axes.bar(shown, time_s, 0.8, bottom, color=FILLS[name], linewidth=0)
        else:
            axes.stairs(top, edges - 0.5, baseline=bottom, fill=True, color=FILLS[name], lw=0)
        bottom = top


def point_out(axes: Axes, bars: Bars, case: Case, ranks: Sequence[Rank]) -> None:
    if (rank := straggler_of(case)) is None:
        return
    place = int(np.flatnonzero(bars.rank == rank)[0])
    low, high = axes.get_ylim()
    axes.set_ylim(low, 1.1 * high)
    axes.plot(place, 0.95 * high, "v", c="black", clip_on=False)
    text = (
        f"rank {rank}, {literal(ranks[rank].host, 20)}: {case.metric('straggler_ratio') - 1:+.0%}"
    )
    side = "left" if place < len(bars.rank) / 2 else "right"
    axes.text(place, high, text, ha=side, va="bottom", size=8, bbox=BACKING)


@styled()
def plot(cases: Sequence[Case], ranks: Sequence[Rank]) -> Figure:
    across, names = min(len(cases), 2), case_names(cases)
    down = math.ceil(len(cases) / across)
    figure = new_figure(down * 2.3)
    for place, case in enumerate(cases, 1):
        axes, bars = figure.add_subplot(down, across, place), bars_of(case)
        draw_bars(axes, bars)
        title = textwrap.wrap(f"case {case.case}: {names[case.case]}", TITLE_LETTERS, max_lines=3)
        axes.set_title("\n".join(map(literal, title)))
        label_from_zero(axes, "s", "time of a step")
        label_ranks(axes, bars)
        point_out(axes, bars, case, ranks)
    legend_below(figure, [Patch(color=it) for it in FILLS.values()], list(OCCUPATIONS.values()))
    return figure


def table(cases: Sequence[Case], ranks: Sequence[Rank]) -> Iterator[Row]:
    for case in cases:
        own, bars = identity(case), bars_of(case)
        for place, rank in enumerate(bars.rank.tolist()):
            where = {"rank": rank, "host": ranks[rank].host, "stage": bars.stage[place]}
            yield {**own, **where, **{f"{n}_s": it[place] for n, it in bars.time_s.items()}}


def traced_cases(run: Run) -> list[Case]:
    """A lone rank has nothing to wait for."""
    every = (case for case in first_tries(run.cases) if case.traced and case.ranks > 1)
    return [rows[0] for rows in by_case(every)]


def charts(run: Run) -> Iterator[Chart]:
    every, ranks = traced_cases(run), run.launch.ranks
    if not (cases := sample_of(every, MOST_PANELS)):
        return
    sharing = ranks_per_column(len(ranks))
    notes = {
        "Each rank's median time in the traced steps. A slow rank has more compute than the others "
        "of its stage; those that wait for it have more of the rest. "
        "Stages may differ by design.": True,
        "A triangle marks the rank that is furthest above its peers.": any(
            straggler_of(case) is not None for case in cases
        ),
        f"A column shows the slowest of {sharing} ranks.": sharing > 1,
        f"These are {len(cases)} of {len(every):,} cases.": len(every) > len(cases),
    }
    caption = " ".join(note for note, applies in notes.items() if applies)
    draw, rows = partial(plot, cases, ranks), partial(table, every, ranks)
    yield Chart("timeline", "A step's time by rank", "", caption, draw, rows)
