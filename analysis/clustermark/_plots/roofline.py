"""FLOP rate against arithmetic intensity, under the device's limits."""

from __future__ import annotations

import itertools
import math
import string
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import _words as words
from .._groups import gathered, grouped
from .._hdf5 import Row
from .._results import Case, Run
from .axes import label_logarithmic
from .chart import Chart
from .names import first_tries, for_speed, identity
from .style import COLOURS, MARKERS, legend_below, literal, new_figure, styled

MOST_POINTS = 200  # of a workload and type
MARGIN = 4  # beyond the outermost points, as a factor
ROOF = "#444444"
SHAPES = (*MARKERS, "<", ">", "p", "*", "h", "d")
LABEL_POINTS = 9


@dataclass(frozen=True)
class Roofs:
    """NaN where there is none."""

    flops_per_s: dict[str, float]  # by type
    bytes_per_s: float
    stored: bool  # the device's peaks, or else only the best that the run reached


def dtype_of(case: Case) -> str:
    return str(case.params.get("dtype", ""))


def intensity(case: Case) -> float:
    return case.flops / case.bytes


def find_roofs(run: Run, cases: Sequence[Case]) -> Roofs:
    peaks = run.launch.peaks
    stored = {dtype_of(c): peaks.get("flops_per_s", {}).get(dtype_of(c)) or math.nan for c in cases}
    if peaks.get("bytes_per_s") or not np.isnan(list(stored.values())).all():
        return Roofs(stored, peaks.get("bytes_per_s") or math.nan, stored=True)
    best: dict[str, float] = {}
    for case in sorted(cases, key=lambda case: case.flops_per_s):
        if case.flops > case.bytes:
            best[dtype_of(case)] = case.flops_per_s
    streams = [c for c in first_tries(run.cases) if c.workload == "stream"]
    cold = [case.bytes_per_s for case in streams if case.params.get("cache") != "hot"]
    return Roofs(best, max(cold, default=math.nan), stored=False)


def draw_roofs(axes: Axes, roofs: Roofs, left: float, right: float) -> None:
    dash, named = "-" if roofs.stored else "--", "" if roofs.stored else "best "
    levels = gathered((rate, dtype) for dtype, rate in roofs.flops_per_s.items() if rate > 0)
    label_at = -math.inf  # in points; each label keeps clear of the one below
    for rate in levels:
        ridge = rate / roofs.bytes_per_s if roofs.bytes_per_s > 0 else left
        axes.plot([ridge, right], [rate, rate], c=ROOF, ls=dash, lw=1)
    axes.autoscale_view()
    for rate, dtypes in sorted(levels.items()):
        text = f"{named}{literal(', '.join(dtypes))}: {words.si(rate, 'FLOP/s')}"
        roof_at = axes.transData.transform((right, rate))[1] * 72 / axes.figure.dpi
        label_at = max(roof_at, label_at + LABEL_POINTS)
        axes.annotate(
            text,
            (right, rate),
            (4, label_at - roof_at),
            textcoords="offset points",
            va="center",
            size=8,
        )
    if roofs.bytes_per_s > 0:
        ends = np.array([left, max(levels, default=right * roofs.bytes_per_s) / roofs.bytes_per_s])
        axes.plot(ends, ends * roofs.bytes_per_s, c=ROOF, ls=dash, lw=1)
        middle = ends[0] ** 0.3 * ends[1] ** 0.7
        text = f"{named}memory: {words.si(roofs.bytes_per_s, 'B/s')}"
        place = middle, middle * roofs.bytes_per_s
        axes.annotate(text, place, (-6, 4), textcoords="offset points", ha="right", size=8)


def markers_for(workloads: Sequence[str]) -> dict[str, str]:
    """When the shapes run out, a letter: from its own name, if one of those is free."""
    markers, free = dict(zip(workloads, SHAPES)), list(string.ascii_letters)
    for workload in workloads[len(SHAPES) :]:
        free = free or list(string.ascii_letters)
        letter = next(it for it in (*workload.upper(), *free) if it in free)
        free.remove(letter)
        markers[workload] = rf"$\mathbf{{{letter}}}$"
    return markers


@styled()
def plot(cases: Sequence[Case], roofs: Roofs) -> Figure:
    figure = new_figure(3.8)
    axes = figure.add_subplot(xscale="log", yscale="log")
    series = grouped(cases, lambda case: (case.workload, dtype_of(case)))
    markers = markers_for(list(dict.fromkeys(name for name, _ in series)))
    dtypes = dict.fromkeys(dtype for _, dtype in series)
    colours = dict(zip(dtypes if len(dtypes) > 1 else markers, itertools.cycle(COLOURS)))
    lines = []
    for (workload, dtype), own in series.items():
        shown = words.thinned(sorted(own, key=intensity), MOST_POINTS)
        colour = colours[dtype if len(dtypes) > 1 else workload]
        points = list(map(intensity, shown)), [case.flops_per_s for case in shown]
        edge = 0.5 * (markers[workload] in SHAPES)  # It would eat a letter's strokes.
        lines += axes.plot(
            *points,
            marker=markers[workload],
            ls="",
            c=colour,
            ms=7,
            mec="white",
            mew=edge,
            zorder=3,
        )
    ridges = [rate / roofs.bytes_per_s for rate in roofs.flops_per_s.values()]
    across = [*map(intensity, cases), *(ridge for ridge in ridges if ridge > 0)]
    left, right = min(across) / MARGIN, max(across) * MARGIN
    draw_roofs(axes, roofs, left, right)
    axes.set_xlim(left, right)
    axes.set_ylim(top=1.3 * axes.get_ylim()[1])
    label_logarithmic(axes.xaxis, "")
    axes.xaxis.set_major_formatter("{x:,g}")
    label_logarithmic(axes.yaxis, "FLOP/s")
    axes.set_xlabel("arithmetic intensity (FLOP/B)")
    axes.set_ylabel("rate of one device")
    legend_below(figure, lines, [" ".join(name) for name in series])
    return figure


def table(cases: Sequence[Case], roofs: Roofs) -> Iterator[Row]:
    for case in cases:
        yield {
            **identity(case),
            "flops_per_byte": intensity(case),
            "flops_per_s": case.flops_per_s,
            "peak_fraction": case.peak_fraction,
            "roof": "peak" if roofs.stored else "best measured",
            "roof_flops_per_s": roofs.flops_per_s.get(dtype_of(case)),
            "roof_bytes_per_s": roofs.bytes_per_s,
        }


def charts(run: Run) -> Iterator[Chart]:
    cases = [case for case in first_tries(run.cases) if case.flops_per_s > 0 and case.bytes > 0]
    cases = list(filter(for_speed, cases))
    roofs = find_roofs(run, cases)
    # One point under no limit says nothing that the table does not.
    if len(set(map(intensity, cases))) < (1 if roofs.stored else 2):
        return
    caption = "A mark is a case. To the left of a roof's corner memory limits it; to the right, "
    caption += (
        "arithmetic. The lines are the device's peak rates."
        if roofs.stored
        else "arithmetic. The file has no peak rates for this device (see --peaks), so the dashes "
        "are only the best that this run reached."
    )
    if roofs.stored and (lacking := [n for n, rate in roofs.flops_per_s.items() if not rate > 0]):
        caption += f" The file has none for {', '.join(lacking)}."
    if any(case.params.get("cache") == "hot" for case in cases):
        caption += " A case with cache=hot may pass the memory's line."
    if len({rank.device for rank in run.launch.ranks}) > 1:
        caption += " The devices differ: the lines are rank 0's, and a mark is the median rank's."
    draw, rows = partial(plot, cases, roofs), partial(table, cases, roofs)
    yield Chart("roofline", "Roofline", "", caption, draw, rows)
