"""Bandwidth and time against size, or against the batch."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, NullLocator

from .. import _words as words
from .._hdf5 import Row
from .._results import Array, Case, Run, by_case
from .._sizes import BATCHES, bandwidth_of, size_of, swept
from .axes import label_from_zero, label_logarithmic
from .chart import Chart
from .names import first_tries, identity, shared_settings
from .style import COLOURS, MARKERS, MOST_CURVES, legend_below, new_figure, styled

MOST_GROUPS = 4
MOST_NAMED_TESTS = 3
MOST_STRANDS = 150
MOST_MARKERS = 32
MOST_BAND_POINTS = 100
BAND_PERCENTILES = (5, 95)

Strand = list[Case]  # cases that differ only in size, from the smallest up


@dataclass(frozen=True)
class Curve:
    """One strand; or one for each of many imported tests that differ only in where they ran."""

    name: str
    strands: list[Strand]
    banded: bool = True

    @property
    def cases(self) -> list[Case]:
        return [case for strand in self.strands for case in strand]


def time_of(case: Case) -> float:
    return case.time_s


def parts_to_draw(cases: Sequence[Case]) -> Iterator[tuple[str, Case]]:
    """The rows of a divided case, each with its name. Of many groups, only the two extremes."""
    for own in by_case(cases):
        rows = sorted(own, key=lambda row: row.time_s)
        if rows[0].in_groups and len(rows) > MOST_GROUPS:
            yield from (("slowest group", rows[-1]), ("fastest group", rows[0]))
            continue
        for row in own:
            if row.in_groups:
                yield f"#{row.part}", row
            else:
                hops = row.metrics.get("hops")
                yield f"hops={hops}" if row.part >= 0 and hops is not None else "", row


def tests_apart(curve: Curve) -> list[Curve]:
    """A few imported tests get a line and a name each."""
    if len(curve.strands) == 1:
        return [curve]
    if len(curve.strands) > MOST_NAMED_TESTS:
        return [replace(curve, name=f"{curve.name} ({len(curve.strands):,} tests)".strip())]
    return [Curve(f"{curve.name} test={it[0].launch}".strip(), [it]) for it in curve.strands]


def find_curves(cases: Sequence[Case]) -> list[Curve]:
    """Among the cases of one workload. A single size makes no curve."""
    sized = [case for case in first_tries(cases) if case.time_s > 0 and size_of(case) > 0]
    if not sized:
        return []
    _, varying = words.split_settings([case.settings for case in sized])
    apart = ("size", "hosts", "test") if sized[0].imported else (swept(sized[0]),)
    named: dict[str, dict[int, Strand]] = {}
    for part, case in parts_to_draw(sized):
        own = words.settings(
            {name: case.settings.get(name) for name in varying if name not in apart}
        )
        strands = named.setdefault(f"{own} {part}".strip(), {})
        strands.setdefault(case.launch if case.imported else 0, []).append(case)
    curves = [
        Curve(name, [sorted(it, key=size_of) for it in strands if len(set(map(size_of, it))) > 1])
        for name, strands in ((name, tests.values()) for name, tests in named.items())
    ]
    return [each for curve in curves for each in tests_apart(curve)]


def spread_s(case: Case) -> Array:
    # The slowest of many pairs is no band round their median.
    if case.imported or case.metric("pairs") > 1 or not (time_s := case.samples_s()).size:
        return np.full(2, np.nan)
    # A collective is over when its slowest rank is.
    return np.percentile(time_s.max(axis=0) if case.collective else time_s, BAND_PERCENTILES)


def draw_strand(panels: Sequence[Axes], strand: Strand, number: int, shade: float) -> Line2D:
    banded = words.thinned(strand, MOST_BAND_POINTS)
    band_s = np.array([spread_s(case) for case in banded]).T
    band_s[band_s <= 0] = np.nan
    band_rate = np.array([bandwidth_of(case) * case.time_s for case in banded]) / band_s
    sizes, colour = list(map(size_of, strand)), COLOURS[number]
    marker, every = MARKERS[number], math.ceil(len(sizes) / MOST_MARKERS)
    for axes, value, (low, high) in zip(panels, (bandwidth_of, time_of), (band_rate, band_s)):
        (line,) = axes.plot(
            sizes, list(map(value, strand)), c=colour, marker=marker, markevery=every
        )
        axes.fill_between(list(map(size_of, banded)), low, high, color=colour, alpha=shade, lw=0)
    return line


def draw_bundle(panels: Sequence[Axes], strands: Sequence[Strand], number: int) -> Line2D:
    """A faint line for each, and the middle one in full. Of too many, all the slowest stay."""
    ordered = sorted(strands, key=lambda it: (-size_of(it[-1]), -it[-1].time_s))
    kept = MOST_STRANDS // 3
    shown = ordered[:kept] + words.thinned(ordered[kept:], MOST_STRANDS - kept)
    for axes, value in zip(panels, (bandwidth_of, time_of)):
        for strand in shown:
            points = list(map(size_of, strand)), list(map(value, strand))
            axes.plot(*points, c=COLOURS[number], lw=0.7, alpha=0.45, zorder=1)
    return draw_strand(panels, ordered[len(ordered) // 2], number, 0)


def size_tick(value: float, _position: int) -> str:
    return words.size(round(value)) if value >= 1 else ""


def label_sizes(axes: Axes, sizes: Sequence[float], name: str = "size") -> None:
    # A size that was rounded down to suit the ranks still counts as its power of two.
    least, most = math.floor(math.log2(1.01 * min(sizes))), math.ceil(math.log2(max(sizes)))
    axes.set_xscale("log", base=2)
    axes.set_xticks([2.0**power for power in range(least, most + 1, (most - least) // 8 + 1)])
    axes.xaxis.set_major_formatter(FuncFormatter(size_tick))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlabel("size (bytes; K = 1024)" if name == "size" else name)


def label_times(axes: Axes) -> None:
    axes.set_yscale("log")
    label_logarithmic(axes.yaxis, "s")
    axes.set_ylabel("time of an iteration")


def has_rates(curves: Sequence[Curve]) -> bool:
    """A log that does not give its rank count may have only times."""
    return any(bandwidth_of(case) > 0 for curve in curves for case in curve.cases)


@styled()
def plot(curves: Sequence[Curve]) -> Figure:
    """Of at most MOST_CURVES, all of one workload."""
    figure = new_figure(2.7)
    panels = [figure.add_subplot(1, 2, place) for place in (1, 2)]
    shade = 0.22 / math.sqrt(len(curves))
    lines = [
        draw_bundle(panels, curve.strands, number)
        if len(curve.strands) > 1
        else draw_strand(panels, curve.strands[0], number, shade * curve.banded)
        for number, curve in enumerate(curves)
    ]
    cases = [case for curve in curves for case in curve.cases]
    for axes in panels:
        label_sizes(axes, list(map(size_of, cases)), swept(cases[0]))
    label_from_zero(panels[0], "B/s", "bus bandwidth" if cases[0].collective else "bandwidth")
    label_times(panels[1])
    if not has_rates(curves):
        panels[0].remove()
        panels[1].set_subplotspec(figure.add_gridspec(1, 1)[0])
    if any(curve.name for curve in curves):
        legend_below(figure, lines, [curve.name for curve in curves])
    return figure


def table(curves: Sequence[Curve]) -> Iterator[Row]:
    for curve in curves:
        for case in curve.cases:
            band_s = zip(BAND_PERCENTILES, spread_s(case))
            yield {
                **identity(case),
                "curve": curve.name,
                "hosts": case.metrics.get("hosts", ""),
                BATCHES.get(case.workload, "size_bytes"): int(size_of(case)),
                "time_s": case.time_s,
                **{f"time_p{percentile}_s": time_s for percentile, time_s in band_s},
                "bytes_per_s": case.bytes_per_s,
                "busbw_bytes_per_s": case.busbw_bytes_per_s,
            }


def caption(curves: Sequence[Curve]) -> str:
    first = curves[0].cases[0]
    if first.imported:
        if first.collective:
            text = "Bus bandwidth, as nccl-tests defines it, and the logged mean time."
        elif has_rates(curves):
            text = "Size over time, which is not the bus bandwidth, and the logged mean time."
        else:
            text = "The logged mean time. Without the rank count there is no bandwidth."
        if any(len(curve.strands) > 1 for curve in curves):
            text += (
                " A faint line is one test; the marked one is the middle test at the largest size."
            )
        return text
    text = (
        "Bus bandwidth, as nccl-tests defines it, and the slowest rank's time"
        if first.collective
        else "One device's bandwidth and time"
        if has_rates(curves)
        else "The time of one operation"
    )
    if first.metric("pairs") > 1:
        return "One direction's bandwidth, and the time: the median over the pairs."
    return "{}: the median, in a band from the {}th to the {}th percentile.".format(
        text, *BAND_PERCENTILES
    )


def charts_of(workload: str, curves: Sequence[Curve]) -> Iterator[Chart]:
    for first in range(0, len(curves), MOST_CURVES):
        some = curves[first : first + MOST_CURVES]
        detail = shared_settings([case for curve in some for case in curve.cases])
        draw, rows = partial(plot, some), partial(table, some)
        yield Chart(f"bandwidth {workload}", workload, detail, caption(some), draw, rows)


def charts(run: Run) -> Iterator[Chart]:
    for workload, cases in run.workloads().items():
        yield from charts_of(workload, find_curves(cases))


def by_mean(case: Case) -> Case:
    """As a log would have it."""
    share = case.time_s / case.time_mean_s
    rates = {name: getattr(case, name) * share for name in ("bytes_per_s", "busbw_bytes_per_s")}
    return replace(case, time_s=case.time_mean_s, **rates)


def beside_logs(curve: Curve) -> Curve:
    """A log has only mean times, and often another number of ranks."""
    first = curve.cases[0]
    ranks = f", {words.counted(first.ranks, 'rank')}" if first.ranks > 0 else ""
    strands = [[by_mean(case) for case in strand] for strand in curve.strands]
    return Curve(f"{curve.name} ({first.source}{ranks})", strands, banded=False)


def overlaid(runs: Sequence[Run]) -> Iterator[Chart]:
    """Several runs' curves on the same axes, each named for its run's label or else its file. A log
    without a bus bandwidth does not share the axes of those that have one."""
    labels = [run.launch.label for run in runs]
    if not all(labels) or len(set(labels)) < len(labels):
        labels = [run.path.name for run in runs]
    figures: dict[tuple[str, bool], list[Curve]] = {}
    for label, run in zip(labels, runs):
        for curve in (it for cases in run.workloads().values() for it in find_curves(cases)):
            first = curve.cases[0]
            named = replace(curve, name=f"{label} {curve.name}".strip())
            figures.setdefault((first.workload, first.collective), []).append(named)
    for (workload, _), curves in figures.items():
        if any(curve.cases[0].imported for curve in curves):
            yield from charts_of(f"{workload}, by mean times", list(map(beside_logs, curves)))
        else:
            yield from charts_of(workload, curves)
