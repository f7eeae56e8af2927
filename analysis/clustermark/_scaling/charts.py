"""The figures of a study, each with its caption and its numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import partial

from .. import _words as words
from .._hdf5 import Row
from .._plots import scaling, scaling_costs, scaling_fit
from .._plots.chart import Chart
from .._plots.style import MOST_CURVES
from . import tables
from .analysis import Analysis, by_workload, families, family_names, names_of, split_settings
from .curves import Curve
from .fit import Fit, Sweep


def drawn_of(family: Sequence[Curve]) -> list[Curve]:
    """Those that are a line, and no more than can be told apart."""
    return words.thinned([curve for curve in family if len(curve.measured) > 1], MOST_CURVES)


def fits_drawn(sweep: Sweep) -> list[Fit]:
    return words.thinned(sweep.fits, MOST_CURVES)


def curve_rows(analysis: Analysis, curves: Sequence[Curve]) -> list[Row]:
    """`status` tells what was measured from what was not."""
    return tables.with_settings(
        (row, curve.settings)
        for curve in curves
        for row in (
            *(tables.point_row(curve, each) for each in curve.points),
            *tables.extrapolated_rows(curve, analysis.forecasts[curve]),
        )
    )


def curve_caption(analysis: Analysis, curves: Sequence[Curve], cases: int) -> str:
    bases = sorted({curve.base.point for curve in curves if curve.base})
    caption = f"Against a base of {' or '.join(map(str, bases))}." if bases else "There is no base."
    if any(len(each.repeats) > 1 for curve in curves for each in curve.measured):
        caption += (
            " Lines join the medians of the repeats (the pale dots). Bars are 95% intervals, and a"
            " wide one runs off the axes."
        )
    else:
        caption += " Each point ran once, so there are no intervals."
    if any(analysis.forecasts[curve].predicted for curve in curves):
        caption += (
            " Dotted lines and their bands are extrapolated, and + is what the same method predicts"
            " for the largest point when that is left out."
        )
    return caption + (
        f" These are {len(curves)} of {cases:,} cases." if cases > len(curves) else ""
    )


def family_charts(
    analysis: Analysis, family: Sequence[Curve], name: str, apart: bool
) -> Iterator[Chart]:
    """With `apart`, each panel is a figure too, a column wide."""
    if not (curves := drawn_of(family)):
        return
    workload, detail = curves[0].workload, split_settings(curves)[0]
    panels, rows = scaling.default_panels(curves), partial(curve_rows, analysis, curves)
    caption = curve_caption(analysis, curves, len(family))
    views = {"scaling": panels, **{panel: (panel,) for panel in panels if apart}}
    for view, shown in views.items():
        draw = partial(scaling.plot, analysis, curves, shown)
        yield Chart(f"{name} {view}", f"Scaling of {workload}", detail, caption, draw, rows)
    for view, has, plot, title, caption in (
        (
            "parts",
            scaling_costs.has_parts,
            scaling_costs.plot_parts,
            "Compute, communication and waiting",
            "Where the mean rank's time goes. Waiting is for the slowest rank's compute, and "
            "whatever else neither part, timed alone, accounts for.",
        ),
        (
            "energy",
            scaling_costs.has_energy,
            scaling_costs.plot_energy,
            "Energy to solution",
            "What all devices together use for one iteration, and for the same amount of work as "
            "at the base: above 100%, the larger job pays more for its answer.",
        ),
    ):
        if some := list(filter(has, curves)):
            draw, rows = partial(plot, some), partial(tables.point_rows, some)
            yield Chart(f"{name} {view}", title, detail, caption, draw, rows)


def fit_rows(sweep: Sweep) -> list[Row]:
    return tables.with_settings(
        (
            {
                "size_bytes": int(size),
                "time_s": time_s,
                "single_line_time_s": fit.whole.time_s(size),
                "fitted_time_s": line.time_s(size),
                **tables.fit_row(sweep, fit, piece, line),
            },
            sweep.settings,
        )
        for fit in fits_drawn(sweep)
        for piece, line in (enumerate(fit.pieces, 1) if fit.pieces else [(0, fit.whole)])
        for size, time_s in zip(fit.size_bytes, fit.time_s)
        if line.least_bytes <= size <= line.most_bytes
    )


def fit_chart(sweep: Sweep, name: str) -> Chart:
    fits, workload = fits_drawn(sweep), sweep.settings["workload"]
    caption = "Marks are measured, and lines are latency + size / bandwidth"
    if any(fit.pieces for fit in fits):
        caption += ", in pieces where one line fits badly"
    caption += ". On the right is how far one line for all sizes is from each time."
    if len(fits) < len(sweep.fits):
        caption += f" These are {len(fits)} of {len(sweep.fits)} points."
    draw, rows = partial(scaling_fit.plot, fits), partial(fit_rows, sweep)
    title = f"Latency and bandwidth of {workload}"
    return Chart(f"{workload} {name} fit", title, split_settings([sweep])[0], caption, draw, rows)


def all_charts(analysis: Analysis) -> Iterator[Chart]:
    """For export. A name has the settings that tell its figure from the workload's others."""
    every = families(analysis.curves, analysis.options.by)
    for family, name in zip(every, family_names(every, whole=False)):
        yield from family_charts(analysis, family, f"{family[0].workload} {name}", apart=True)
    for sweeps in by_workload(analysis.sweeps).values():
        yield from map(fit_chart, sweeps, names_of(sweeps))
