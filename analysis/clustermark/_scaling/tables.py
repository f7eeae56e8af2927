"""The findings as rows of numbers: the frames, the JSON, and every CSV. Names are a contract."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import _words as words
from .._groups import gathered
from .._hdf5 import Row
from .._study import Point, Trial
from .analysis import Analysis
from .cautions import is_warned
from .curves import Curve, Measured
from .drop import Drop
from .fit import Fit, Line, Range, Sweep
from .forecast import Forecast, Predicted
from .readings import Reading
from .statistics import Estimate

TABLES = ("points", "curves", "repeats", "extrapolation", "fits", "runs", "notes")
MOST_REASONS = 2


def with_interval(name: str, figure: Estimate | Range, unit: str = "") -> Row:
    return {
        name + unit: figure.value,
        f"{name}_low{unit}": figure.low,
        f"{name}_high{unit}": figure.high,
    }


def size_columns(point: Point | None, prefix: str = "") -> Row:
    nodes, ranks = (point.nodes, point.ranks) if point else (0, 0)
    return {f"{prefix}nodes": nodes or None, f"{prefix}ranks": ranks or None}


def note_of(each: Measured) -> str:
    """Why runs are lacking, and whether those that count had a warning."""
    runs = gathered(((gap.status, gap.reason), gap.trial.name) for gap in each.gaps)
    notes = [
        f"{words.listed(names, 2)} {status}: {reason}" for (status, reason), names in runs.items()
    ]
    if more := sum(map(len, list(runs.values())[MOST_REASONS:])):
        notes[MOST_REASONS:] = [f"{words.counted(more, 'more run')} without a figure"]
    return "; ".join(["see the warning"] * is_warned(each) + notes)


def point_row(curve: Curve, each: Measured) -> Row:
    times_s = [it.time_s for it in each.repeats] or [math.nan]
    return {
        "curve": curve.number,
        **size_columns(each.point),
        "status": each.status,
        "is_base": each is curve.base,
        "repeats": len(each.repeats),
        "lost": len(each.gaps),
        **with_interval("time", each.time_s, "_s"),
        "time_min_s": min(times_s),
        "time_max_s": max(times_s),
        **with_interval("rate", each.rate),
        "rate_unit": curve.unit,
        **with_interval("speed_up", curve.speed_up(each)),
        **with_interval("efficiency", curve.efficiency(each)),
        "step_efficiency": curve.step_efficiency(each),
        **each.parts._asdict(),
        **with_interval("energy", each.energy_j, "_j"),
        **with_interval("node_energy", each.node_energy_j, "_j"),
        **with_interval("energy_ratio", curve.energy_ratio(each)),
        "note": note_of(each),
    }


def repeat_rows(curve: Curve) -> Iterator[Row]:
    for each in curve.points:
        for it in (*each.repeats, *each.gaps):
            yield {
                "curve": curve.number,
                **size_columns(each.point),
                "run": it.trial.name,
                "status": it.status,
                "time_s": it.time_s,
                "rate": 1 / it.cost_s,
                "energy_j": it.energy_j,
                "note": it.reason,
            }


def predicted_figures(curve: Curve, it: Predicted) -> dict[str, Range]:
    rate = Range(it.rate, it.rate_low, it.rate_high)
    efficiency = Range(*(end / curve.base.rate.value for end in rate)) if curve.base else Range()
    return {
        "time": Range(it.work / it.rate, it.work / it.rate_high, it.work / it.rate_low),
        "rate": rate,
        "speed_up": Range(*(end * curve.ideal_speed_up(it.point) for end in efficiency)),
        "efficiency": efficiency,
    }


def extrapolated_rows(curve: Curve, forecast: Forecast) -> Iterator[Row]:
    tested = [("left-out test", forecast.test)] if forecast.test else []
    for status, it in [*tested, *(("extrapolated", it) for it in forecast.predicted)]:
        row = {"curve": curve.number, **size_columns(it.point), "status": status}
        for name, figure in predicted_figures(curve, it).items():
            row.update(with_interval(name, figure, "_s" if name == "time" else ""))
        yield {
            **row,
            "rate_unit": curve.unit,
            "model": forecast.model,
            "test_error": forecast.test_error,
        }


def curve_row(curve: Curve, drop: Drop, forecast: Forecast, threshold: float) -> Row:
    return {
        "curve": curve.number,
        "scaling": curve.kind or None,
        "time": "time_mean_s" if curve.by_mean else "time_s",
        "points": len(curve.measured),
        **size_columns(curve.base.point if curve.base else None, "base_"),
        "base_reason": curve.base_reason,
        "threshold": threshold,
        "drop": drop.kind or None,
        **size_columns(drop.holds_to, "holds_to_"),
        **size_columns(drop.below_from, "below_from_"),
        "drop_certain": drop.certain,
        "dips": len(drop.dips),
        "model": forecast.model or None,
        "model_misfit": forecast.misfit,
        "test_error": forecast.test_error,
        "not_extrapolated": forecast.refusal,
    }


def fit_row(sweep: Sweep, fit: Fit, piece: int, line: Line) -> Row:
    return {
        "sweep": sweep.number,
        **size_columns(fit.point),
        "piece": piece,
        "least_bytes": int(line.least_bytes),
        "most_bytes": int(line.most_bytes),
        "sizes": line.sizes,
        "repeats": line.repeats,
        **with_interval("latency", line.latency_s, "_s"),
        **with_interval("algbw", line.bytes_per_s, "_bytes_per_s"),
        **with_interval("busbw", bus_bandwidth(fit, line), "_bytes_per_s"),
        "misfit": line.misfit,
        "worst_misfit": line.worst_misfit,
    }


def bus_bandwidth(fit: Fit, line: Line) -> Range:
    return Range(*(end * fit.bus_factor for end in line.bytes_per_s))


def hosts_of(trial: Trial) -> list[str]:
    launches = trial.run.launches if trial.run else []
    return list(dict.fromkeys(rank.host for launch in launches for rank in launch.ranks))


def run_row(trial: Trial) -> Row:
    return {
        "run": trial.name,
        **size_columns(trial.point),
        "state": trial.state,
        "note": trial.cause,
        "label": trial.run.launch.label if trial.run else "",
        "job": trial.job,
        "path": str(trial.run.path) if trial.run else None,
    }


def with_settings(rows: Iterable[tuple[Row, Row]]) -> list[Row]:
    """Each row with its settings, after its own columns; all come to have the same keys."""
    pairs = list(rows)
    names = dict.fromkeys(name for row, _ in pairs for name in row)
    settings = dict.fromkeys(name for _, own in pairs for name in own)
    columns = {name: f"param_{name}" if name in names else name for name in settings}
    return [
        {
            **{name: row.get(name) for name in names},
            **{column: own.get(name) for name, column in columns.items()},
        }
        for row, own in pairs
    ]


def point_rows(curves: Sequence[Curve]) -> list[Row]:
    return with_settings((point_row(it, each), it.settings) for it in curves for each in it.points)


def table(analysis: Analysis, name: str) -> list[Row]:
    curves, drops, forecasts = analysis.curves, analysis.drops, analysis.forecasts
    if name == "points":
        return point_rows(curves)
    if name == "curves":
        level = analysis.options.threshold
        return with_settings(
            (curve_row(it, drops[it], forecasts[it], level), it.settings) for it in curves
        )
    if name == "repeats":
        return with_settings((row, it.settings) for it in curves for row in repeat_rows(it))
    if name == "extrapolation":
        return with_settings(
            (row, it.settings) for it in curves for row in extrapolated_rows(it, forecasts[it])
        )
    if name == "fits":
        return with_settings(
            (fit_row(sweep, fit, piece, line), sweep.settings)
            for sweep in analysis.sweeps
            for fit in sweep.fits
            for piece, line in enumerate([fit.whole, *fit.pieces])
        )
    if name == "runs":
        return [run_row(trial) for trial in analysis.trials]
    notes: list[Row] = [{"curve": None, "text": text} for text in analysis.notes]
    return notes + [{"curve": it.number, "text": t} for it in curves for t in analysis.cautions[it]]


def columns(name: str) -> list[str]:
    """Those that a table has before the settings, even with no rows."""
    point, nothing = Point(0, 0), math.nan
    curve = Curve(0, {}, [], None, "", "", by_mean=False)
    trial = Trial("", point, "", "", None, Path(), "")
    each = Measured(point, [], [Reading(trial, point, {}, "", "")])
    line = Line(0, 0, 0, nothing, nothing, Range(), Range(), 0, nothing, nothing)
    fit = Fit(point, np.empty(0), np.empty(0), nothing, line, [])
    test = Forecast(test=Predicted(point, nothing, nothing, nothing, nothing))
    blank = {
        "points": point_row(curve, each),
        "curves": curve_row(curve, Drop(""), Forecast(), nothing),
        "repeats": next(repeat_rows(replace(curve, points=[each]))),
        "extrapolation": next(extrapolated_rows(curve, test)),
        "fits": fit_row(Sweep(0, {}, []), fit, 0, line),
        "runs": run_row(trial),
        "notes": {"curve": None, "text": ""},
    }
    return list(blank[name])
