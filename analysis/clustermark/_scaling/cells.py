"""The findings in words, for the terminal and the page alike."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from .. import _words as words
from .._groups import gathered
from .._lists import ranges
from .analysis import Analysis
from .curves import Curve, Measured
from .drop import describe_drop, place
from .fit import Fit, Line, Range
from .forecast import Forecast
from .statistics import Estimate
from .tables import bus_bandwidth, note_of, predicted_figures

Cells = dict[str, str]

BAD_MISFIT = 0.2
TEXT_COLUMNS = ("settings", "note", "point", "job", "hosts", "state", "sizes", "below threshold")


def count(number: int) -> str:
    return f"{number:,}" if number else words.NOTHING


def share(fraction: float) -> str:
    return words.percent(fraction, decimals=int(fraction < 0.0995))


def factor(value: float) -> str:
    if not math.isfinite(value):
        return words.NOTHING
    return f"{value:,.{2 if value < 9.995 else 1 if value < 99.95 else 0}f}"


def seconds(value: float) -> str:
    return words.si(value, "s") if value else "0"


def rough_size(size_bytes: float) -> str:
    """As it was asked for, before a share was rounded down."""
    step = min(max(int(math.log(size_bytes * 1.03, 1024)), 0), 4)
    return (
        f"{size_bytes / 1024**step:.4g}"
        if not step
        else f"{size_bytes / 1024**step:.3g}{'KMGT'[step - 1]}"
    )


def between(figure: Estimate | Range, show: Callable[[float], str]) -> str:
    if math.isnan(figure.low):
        return words.NOTHING
    low, high = show(figure.low), show(figure.high)
    if math.isnan(figure.high):
        return f"over {low}"
    if not figure.low:
        return f"under {high}"
    # A unit that both ends share is said once.
    unit = high.lstrip("0123456789.,")
    return f"{low.removesuffix(unit) if low.lstrip('0123456789.,') == unit else low} to {high}"


def point_cells(curve: Curve, each: Measured) -> Cells:
    efficiency, speed_up = curve.efficiency(each), curve.speed_up(each)
    runs = len(each.repeats) + len(each.gaps)
    return {
        "nodes": count(each.point.nodes),
        "ranks": count(each.point.ranks),
        "repeats": f"{len(each.repeats)} of {runs}" if each.gaps else str(runs),
        "time": seconds(each.time_s.value),
        "time 95%": between(each.time_s, seconds),
        "rate per device": words.si(each.rate.value, curve.unit),
        "speed-up": factor(speed_up.value),
        "speed-up 95%": between(speed_up, factor),
        "efficiency": share(efficiency.value),
        "efficiency 95%": between(efficiency, share),
        "note": "; ".join(filter(None, ["base" * (each is curve.base), note_of(each)])),
    }


def extrapolated_cells(curve: Curve, forecast: Forecast) -> Iterator[Cells]:
    """With the keys of `point_cells`. A tilde marks each figure, should it be quoted alone."""
    for it in forecast.predicted:
        figures = predicted_figures(curve, it)
        own = {
            "time": seconds(figures["time"].value),
            "rate per device": words.si(it.rate, curve.unit),
            "speed-up": factor(figures["speed_up"].value),
            "efficiency": share(figures["efficiency"].value),
        }
        spread = f": {between(figures['efficiency'], share)}" if curve.base else ""
        yield {
            **dict.fromkeys(point_cells(curve, curve.points[0]), words.NOTHING),
            **{name: text if text == words.NOTHING else f"~{text}" for name, text in own.items()},
            "nodes": count(it.point.nodes),
            "ranks": count(it.point.ranks),
            "note": f"extrapolated{spread}",
        }


def cost_cells(curve: Curve) -> list[Cells]:
    """None where the runs have neither parts nor energy."""
    joules = partial(words.si, unit="J")
    rows = [
        {
            "compute": seconds(each.parts.compute_s),
            "communication": seconds(each.parts.communication_s),
            "waiting": seconds(each.parts.waiting_s),
            "hidden": seconds(each.parts.hidden_s),
            "energy": joules(each.energy_j.value),
            "whole nodes": joules(each.node_energy_j.value),
            "for equal work": share(curve.energy_ratio(each).value),
            "for equal work 95%": between(curve.energy_ratio(each), share),
        }
        for each in curve.measured
    ]
    if all(text == words.NOTHING for row in rows for text in row.values()):
        return []
    return [
        {"nodes": count(each.point.nodes), "ranks": count(each.point.ranks), **row}
        for each, row in zip(curve.measured, rows)
    ]


def line_cells(fit: Fit, line: Line) -> Cells:
    whole, rate = line is fit.whole, partial(words.si, unit="B/s")
    sizes = f"{rough_size(line.least_bytes)}..{rough_size(line.most_bytes)}"
    return {
        "nodes": count(fit.point.nodes) if whole else "",
        "ranks": count(fit.point.ranks) if whole else "",
        "sizes": sizes if whole else f"or {sizes}",
        "latency": seconds(line.latency_s.value),
        "latency 95%": between(line.latency_s, seconds),
        "busbw": rate(bus_bandwidth(fit, line).value),
        "busbw 95%": between(bus_bandwidth(fit, line), rate),
        "misfit": share(line.misfit),
    }


def fit_cells(fits: Sequence[Fit]) -> list[Cells]:
    return [line_cells(fit, line) for fit in fits for line in (fit.whole, *fit.pieces)]


def fit_remarks(fits: Sequence[Fit]) -> Iterator[str]:
    lines = [line for fit in fits for line in (fit.whole, *fit.pieces)]
    if any(fit.pieces for fit in fits):
        yield "Where one line fits badly, as across a switch of protocol, the pieces follow it."
    if any(line.misfit > BAD_MISFIT for fit in fits for line in fit.pieces or [fit.whole]):
        yield (
            f"With a misfit over {words.percent(BAD_MISFIT)}, a latency and a bandwidth do not "
            "describe the times."
        )
    if any(math.isnan(line.latency_s.value + line.bytes_per_s.value) for line in lines):
        yield "A dash is a figure that those sizes do not determine."
    if any(fit.time_s[0] > 2 * fit.whole.latency_s.value for fit in fits):
        yield (
            "Even the smallest size takes over twice the latency: that is the line's intercept, "
            "not the time of a small message."
        )
    if any(line.repeats < 2 for line in lines):
        yield "From one run, an interval covers the scatter about the line, not how runs differ."


def drop_cell(analysis: Analysis, curve: Curve) -> str:
    drop = analysis.drops[curve]
    below = place(drop.below_from, curve)
    text = {"none": "no", "last": f"at {below}", "lasting": f"from {below}", "": words.NOTHING}
    return text[drop.kind] + "?" * (drop.certain is False) + ", dips" * bool(drop.dips)


def base_remark(curve: Curve) -> str:
    if not curve.base:
        return f"No base: {curve.base_reason}."
    kind = "Efficiency of a collective" if curve.kind == "collective" else ""
    kind = kind or f"{curve.kind.capitalize()} scaling"
    return f"{kind}, against {curve.base.point} ({curve.base_reason})."


def forecast_remark(curve: Curve, forecast: Forecast) -> str:
    if not forecast.predicted:
        return forecast.refusal and f"Not extrapolated: {forecast.refusal}."
    first, last = (place(point, curve) for point in (forecast.fitted[0], forecast.fitted[-1]))
    return (
        f"Extrapolated from {first} to {last}, with the time for a unit of work as "
        f"{forecast.model} on p ranks. Without the largest point, the same method misses its rate "
        f"by {forecast.test_error:+.1%}."
    )


def remarks(analysis: Analysis, curve: Curve, brief: bool = False) -> list[str]:
    """With `brief`, only those that many curves may share."""
    if len(curve.points) < 2:
        return analysis.cautions[curve]
    drop = describe_drop(analysis.drops[curve], curve, analysis.options.threshold)
    forecast = analysis.forecasts[curve]
    ahead = "" if brief and forecast.test else forecast_remark(curve, forecast)
    every = [base_remark(curve), "" if brief else drop, *analysis.cautions[curve], ahead]
    return list(filter(None, every))


def shared_remarks(analysis: Analysis, curves: Sequence[Curve], brief: bool) -> list[str]:
    """Each once, with the curves that it holds for unless that is all of them."""
    numbers = gathered((text, it.number) for it in curves for text in remarks(analysis, it, brief))
    return [
        remark
        if len(own) == len(curves)
        else f"Curve{'s' * (len(own) > 1)} {ranges(own)}: {remark}"
        for remark, own in sorted(numbers.items(), key=lambda pair: len(pair[1]) < len(curves))
    ]
