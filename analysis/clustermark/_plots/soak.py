"""A soak's slices in turn, which shows a rate that sinks as the devices warm."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import partial

from matplotlib.figure import Figure

from .. import _words as words
from .._groups import grouped
from .._results import Case, Run, by_case
from .axes import label_from_zero
from .chart import Chart
from .names import first_tries, shared_settings
from .style import COLOURS, legend_below, new_figure, styled

MOST_MARKERS = 60


@dataclass(frozen=True)
class Slice:
    case: int
    start_s: float
    end_s: float
    least_flops_per_s: float  # of its groups
    most_flops_per_s: float


def slice_of(rows: Sequence[Case]) -> Slice:
    rates = [row.flops_per_s for row in rows]
    return Slice(rows[0].case, *rows[0].window_s(), min(rates), max(rates))


@styled()
def plot(slices: Sequence[Slice]) -> Figure:
    figure = new_figure(2.4)
    axes = figure.add_subplot()
    time_s = [(each.start_s + each.end_s) / 2 for each in slices]
    least = [each.least_flops_per_s for each in slices]
    most = [each.most_flops_per_s for each in slices]
    marked = len(slices) <= MOST_MARKERS
    lines = axes.plot(time_s, most, c=COLOURS[0], marker="o" * marked)
    if least != most:
        lines += axes.plot(time_s, least, c=COLOURS[1], ls="--", marker="s" * marked)
        legend_below(figure, lines, ["fastest group", "slowest group"])
    axes.set_ylim(top=1.05 * max(most))
    label_from_zero(axes, "FLOP/s", "rate of one device")
    axes.set_xlabel("time since the launch (s)")
    return figure


def charts(run: Run) -> Iterator[Chart]:
    soaks = grouped(
        by_case(case for case in first_tries(run.cases) if case.workload == "soak"),
        lambda rows: words.settings({**rows[0].settings, "seed": None, "slice": None}),
    )
    for cases in soaks.values():
        if len(cases) > 1:
            slices = list(map(slice_of, cases))
            caption = (
                f"The rate in each of {len(slices):,} slices. One that sinks points to cooling or "
                "to a power limit; where there are meters, the figure above shows which."
            )
            detail = shared_settings([rows[0] for rows in cases])
            rows_of = partial(map, asdict, slices)
            yield Chart("soak", "soak", detail, caption, partial(plot, slices), rows_of)
