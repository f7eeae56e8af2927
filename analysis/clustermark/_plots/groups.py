"""The groups of a divided case, side by side: every node, say, or every rail."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from .. import _words as words
from .._hdf5 import Row
from .._results import Case, Run, by_case
from .._sizes import bandwidth_of, size_of
from .axes import LONGEST_HOST, label_from_zero
from .chart import Chart
from .names import first_tries, identity, shared_settings
from .style import COLOURS, literal, new_figure, styled

MOST_BARS = 32
MOST_DOTS = 512


def hosts_of(row: Case) -> str:
    return str(row.metrics.get("hosts", ""))


@styled()
def plot(rows: Sequence[Case]) -> Figure:
    hosts_tell = len(set(map(hosts_of, rows))) == len(rows)
    names = [literal(hosts_of(row), LONGEST_HOST) if hosts_tell else f"#{row.part}" for row in rows]
    upright = len(rows) > MOST_BARS or sum(len(name) + 3 for name in names) < 110
    figure = new_figure(2.2 if upright else 3)
    axes = figure.add_subplot()
    if len(rows) <= MOST_BARS:
        axes.bar(range(len(rows)), list(map(bandwidth_of, rows)), 0.7, color=COLOURS[0])
        axes.set_xticks(range(len(rows)), names, rotation=0 if upright else 90, size=8)
        axes.set_xlabel("group")
    else:
        # The slowest all stay, since they are what is looked for.
        ordered = sorted(rows, key=bandwidth_of)
        shown = ordered[: MOST_DOTS // 2] + words.thinned(ordered[MOST_DOTS // 2 :], MOST_DOTS // 2)
        axes.plot([row.part for row in shown], list(map(bandwidth_of, shown)), ".", c=COLOURS[0])
        worst, late = ordered[0], ordered[0].part > rows[len(rows) // 2].part
        axes.plot(worst.part, bandwidth_of(worst), "o", mfc="none", mec="black", ms=9)
        axes.annotate(
            f"slowest: #{worst.part}, {literal(hosts_of(worst), 2 * LONGEST_HOST)}",
            (worst.part, bandwidth_of(worst)),
            (-8 if late else 8, -12 if bandwidth_of(worst) > bandwidth_of(ordered[-1]) / 4 else 4),
            textcoords="offset points",
            ha="right" if late else "left",
            size=8,
        )
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_ylim(top=1.05 * bandwidth_of(ordered[-1]))
        axes.set_xlabel("number of the group")
    axes.grid(False, axis="x")
    label_from_zero(axes, "B/s", "bus bandwidth")
    return figure


def table(rows: Sequence[Case]) -> Iterator[Row]:
    for row in rows:
        where = {"group": row.part, "hosts": hosts_of(row), "ranks": row.ranks}
        figures = {"time_s": row.time_s, "time_ci": row.time_ci}
        yield {**identity(row), **where, **figures, "busbw_bytes_per_s": bandwidth_of(row)}


def charts(run: Run) -> Iterator[Chart]:
    """For each workload and way of dividing, its largest size. The most uneven come first."""
    largest: dict[tuple[str, object], list[Case]] = {}
    divided = (row for row in first_tries(run.cases) if row.in_groups and bandwidth_of(row) > 0)
    for rows in sorted(by_case(divided), key=lambda rows: size_of(rows[0])):
        if len(rows) > 1:
            largest[rows[0].workload, rows[0].params.get("group")] = rows
    for rows in sorted(
        largest.values(), key=lambda it: min(map(bandwidth_of, it)) / max(map(bandwidth_of, it))
    ):
        first = rows[0]
        caption = f"The bus bandwidth of each of {len(rows):,} groups, which all ran at once."
        if len(rows) > MOST_DOTS:
            caption += f" The {MOST_DOTS // 2} slowest are drawn, and as many of the others."
        detail = f"case {first.case}: {shared_settings([first])}"
        draw, numbers = partial(plot, rows), partial(table, rows)
        yield Chart(f"groups case {first.case}", first.workload, detail, caption, draw, numbers)
