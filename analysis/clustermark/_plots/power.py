"""Power, clocks, heat and throttling over time. Scopes nest, so none is added to another."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from .. import _words as words
from .._groups import grouped
from .._hdf5 import Row
from .._results import Array, Meter, Run, by_case
from .axes import label_rows
from .chart import Chart
from .style import COLOURS, DASHES, literal, new_figure, styled
from .traces import Traces, find_traces, held, span_s

MOST_LINES = 4
MOST_MARKED_CASES = 200
LABELS_ACROSS = 45
SCOPE_NAMES = {"gpu": "GPU", "cpu": "CPU", "accel": "accelerator"}
QUANTITIES = {
    "power_w": "power (W)",
    "clock_mhz": "clock (MHz)",
    "temperature_c": "temperature (°C)",
}
# NVML's bits, by the energy account's names for them. The others are idleness or a setting.
REASONS = {
    "power_cap": (0x4, "power cap"),
    "sw_thermal": (0x20, "heat (driver)"),
    "hw_thermal": (0x40, "heat (hardware)"),
    "hw_slowdown": (0x8, "hardware slowdown"),
    "power_brake": (0x80, "power brake"),
}
HOW_MANY = {"1 GPU": COLOURS[4], "some": COLOURS[1], "most": "#3d1400"}
BESIDE: Any = {"loc": "upper left", "bbox_to_anchor": (1, 1), "fontsize": 7.5, "borderaxespad": 0.2}


@dataclass(frozen=True)
class Mark:
    workload: str
    first_case: int
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Panel:
    """One quantity of the meters of one scope."""

    scope: str
    column: str
    meters: int
    lines: dict[str, Array]  # [step], by the legend's name
    band: tuple[Array, Array] | None  # the least and the most, of too many meters to draw
    limit: float  # that all the meters share, or NaN


@dataclass(frozen=True)
class Throttling:
    reason: str
    who: str
    gpus: Array  # [step]: how many


@dataclass(frozen=True)
class Power:
    step_s: float
    time_s: Array
    panels: list[Panel]
    throttling: list[Throttling]
    gpus: int
    marks: list[Mark]
    by_case: bool  # or else a mark stands for a workload's consecutive cases


def find_marks(run: Run, each_case: bool) -> list[Mark]:
    measured = (rows[0] for rows in by_case(case for case in run.cases if case.ok))
    groups = itertools.groupby(measured, lambda case: case.case if each_case else case.workload)
    return [
        Mark(cases[0].workload, cases[0].case, cases[0].window_s()[0], cases[-1].window_s()[1])
        for cases in words.thinned([list(group) for _, group in groups], MOST_MARKED_CASES)
    ]


def meter_name(meter: Meter) -> str:
    what = f"rank {meter.ranks}" if meter.scope == "gpu" and meter.ranks else meter.source
    return f"{meter.host}, {what}"


def find_panel(traces: Traces, meters: list[Meter], column: str) -> Panel | None:
    values = traces.means[column][[meter.meter for meter in meters]]
    read = np.flatnonzero(np.isfinite(values).any(axis=1))
    if not read.size:
        return None
    meters, values = [meters[number] for number in read], values[read]
    limits = {meter.power_limit_w for meter in meters}
    limit = limits.pop() if column == "power_w" and len(limits) == 1 else np.nan
    names = list(map(meter_name, meters))
    if len(meters) <= MOST_LINES:
        if len(set(names)) < len(names):
            names = [f"{name} (meter {meter.meter})" for name, meter in zip(names, meters)]
        return Panel(meters[0].scope, column, len(meters), dict(zip(names, values)), None, limit)
    steps = np.flatnonzero(np.isfinite(values).any(axis=0))
    least, median, most = np.full((3, len(traces.time_s)), np.nan)
    filled = held(values[:, steps])
    least[steps], most[steps] = np.nanmin(filled, axis=0), np.nanmax(filled, axis=0)
    median[steps] = np.nanmedian(filled, axis=0)
    odd = int(np.nansum(np.square(filled - median[steps]), axis=1).argmax())
    lines = {f"median of {len(meters):,}": median}
    if (least < most).any():
        lines[f"furthest: {names[odd]}"] = values[odd].copy()
    return Panel(meters[0].scope, column, len(meters), lines, (least, most), limit)


def find_throttling(traces: Traces, gpus: list[Meter]) -> Iterator[Throttling]:
    bits = traces.reasons[[meter.meter for meter in gpus]]
    read = ~np.isnan(traces.means["clock_mhz"][[meter.meter for meter in gpus]]) | (bits > 0)
    # A reason holds until the next reading, where readings are further apart than the steps.
    bits = np.nan_to_num(held(np.where(read, bits, np.float32("nan")))).astype(np.uint16)
    for reason, (bit, _) in REASONS.items():
        had = bits & bit > 0
        if meters := [gpus[number] for number in np.flatnonzero(had.any(axis=1))]:
            who = meter_name(meters[0]) if len(meters) == 1 else words.counted(len(meters), "GPU")
            yield Throttling(reason, who, had.sum(axis=0))


def find_power(run: Run, span: tuple[float, float] | None = None) -> Power | None:
    """None where no meter gave a reading."""
    if not run.launch.meters or not (span := span or span_s(run)):
        return None
    traces = find_traces(run, list(QUANTITIES), span)
    scopes = grouped(run.launch.meters, lambda meter: meter.scope)
    gpus = scopes.get("gpu", [])
    wanted = [(meters, "power_w") for meters in scopes.values()]
    wanted += [(gpus, "clock_mhz"), (gpus, "temperature_c")]
    panels = [it for meters, column in wanted if (it := find_panel(traces, meters, column))]
    if not panels:
        return None
    each_case = len({case.case for case in run.cases if case.ok}) <= MOST_MARKED_CASES
    throttling, marks = list(find_throttling(traces, gpus)), find_marks(run, each_case)
    return Power(traces.step_s, traces.time_s, panels, throttling, len(gpus), marks, each_case)


def draw_panel(axes: Axes, time_s: Array, panel: Panel) -> None:
    for (name, values), colour, dash in zip(panel.lines.items(), COLOURS, DASHES):
        known = np.isfinite(values)
        marker, label = "o" if known.sum() == 1 else "", literal(name, 48).replace(": ", ":\n", 1)
        axes.plot(
            time_s[known], values[known], c=colour, ls=dash, lw=1.1, marker=marker, label=label
        )
    if panel.band:
        known = np.isfinite(panel.band[0])
        least, most = (edge[known] for edge in panel.band)
        axes.fill_between(
            time_s[known], least, most, color=COLOURS[0], alpha=0.25, lw=0, label="least to most"
        )
    if panel.limit > 0:
        axes.axhline(panel.limit, c="black", ls=":", lw=0.9, label="limit")
    axes.set_ylim(0, 1.08 * max(axes.dataLim.y1, panel.limit if panel.limit > 0 else 1))
    scope = literal(SCOPE_NAMES.get(panel.scope, panel.scope))
    axes.set_ylabel(f"{scope} {QUANTITIES[panel.column]}", size=8)
    # Handles are given, since Matplotlib drops a label that begins with an underscore.
    handles = [*axes.lines, *axes.collections]
    axes.legend(handles, [f" {it.get_label()}" for it in handles], **BESIDE)


def draw_throttling(axes: Axes, power: Power) -> None:
    half = power.step_s / 2
    colours = ListedColormap(list(HOW_MANY.values()))
    levels = set()
    for row, each in enumerate(power.throttling):
        level = np.select(
            [each.gpus > max(1, power.gpus / 2), each.gpus > 1, each.gpus > 0], [2, 1, 0], -1
        )
        for value, steps in itertools.groupby(zip(level, power.time_s), lambda step: step[0]):
            times_s = [time_s for _, time_s in steps]
            if value >= 0:
                levels.add(int(value))
                width_s, left_s = len(times_s) * power.step_s, times_s[0] - half
                axes.barh(row, width_s, 0.6, left_s, color=colours(int(value)))
    label_rows(axes, [REASONS[each.reason][1] for each in power.throttling])
    names = [literal(each.who, 32) for each in power.throttling]
    side = axes.secondary_yaxis("right")
    side.set_yticks(range(len(names)), names, size=7.5)
    side.tick_params(length=0)
    side.spines[:].set_visible(False)
    keys = [Patch(color=colours(level), label=list(HOW_MANY)[level]) for level in sorted(levels)]
    axes.legend(
        handles=keys,
        loc="lower right",
        bbox_to_anchor=(1, 1),
        ncol=3,
        fontsize=7.5,
        borderaxespad=0,
    )
    axes.set_title("throttled by", loc="left", size=8)


def label_marks(axes: Axes, marks: list[Mark]) -> None:
    """As many as have room. A workload is named at the first of its marks to get a label."""
    left, right = axes.get_xlim()
    places: list[float] = []
    labels, workload = [], ""
    for mark in marks:
        middle_s = (mark.start_s + mark.end_s) / 2
        if not places or middle_s - places[-1] >= (right - left) / LABELS_ACROSS:
            name = "" if mark.workload == workload else literal(mark.workload, 20)
            places.append(middle_s)
            labels.append(f"{mark.first_case} {name}".strip())
            workload = mark.workload
    axes.secondary_xaxis("top").set_xticks(places, labels, rotation=90, size=7.5)


@styled()
def plot(power: Power) -> Figure:
    heights = [1.6 if panel.column == "power_w" else 1.3 for panel in power.panels]
    heights += [0.22 * len(power.throttling)] if power.throttling else []
    figure = new_figure(1.5 + sum(heights) + 0.3 * bool(power.throttling))
    grid = {"height_ratios": heights}
    every = figure.subplots(len(heights), 1, sharex=True, squeeze=False, gridspec_kw=grid)[:, 0]
    for axes, panel in zip(every, power.panels):
        draw_panel(axes, power.time_s, panel)
    if power.throttling:
        draw_throttling(every[-1], power)
    spans = [(mark.start_s, mark.end_s - mark.start_s) for mark in power.marks]
    for axes in every:
        shade = {"facecolor": "#e6e6e6", "edgecolor": "#e6e6e6", "linewidth": 0.3, "zorder": 0}
        axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), **shade)
        axes.grid(False, axis="x")
    every[-1].set_xlim(power.time_s[0] - power.step_s, power.time_s[-1] + power.step_s)
    label_marks(every[0], power.marks)
    every[-1].set_xlabel("time since the launch (s)")
    figure.align_ylabels(every)
    return figure


def table(power: Power) -> Iterator[Row]:
    series = [
        (panel.scope, panel.column, name, values)
        for panel in power.panels
        for name, values in (*panel.lines.items(), *zip(("least", "most"), panel.band or ()))
    ]
    series += [("gpu", "throttled_gpus", each.reason, each.gpus) for each in power.throttling]
    cases: list[int | None] = [None] * len(power.time_s)
    for mark in power.marks if power.by_case else ():
        for step in np.flatnonzero((power.time_s >= mark.start_s) & (power.time_s <= mark.end_s)):
            cases[step] = mark.first_case
    for scope, quantity, name, values in series:
        for time_s, case, value in zip(power.time_s, cases, values):
            if not np.isnan(value):
                what = {"scope": scope, "quantity": quantity, "series": name}
                yield {"time_s": time_s, "case": case, **what, "value": value}


def caption(power: Power) -> str:
    marked = "a case" if power.by_case else "a workload's cases"
    text = (
        f"What the meters read, averaged over {words.si(power.step_s, 's')}. Grey marks the "
        f"sampling of {marked}, numbered above; between lie set-up, warm-up and verification."
    )
    if len({panel.scope for panel in power.panels}) > 1:
        text += " The kinds of meter contain one another, so do not add them up."
    if any(each.reason == "power_cap" for each in power.throttling):
        text += " A healthy GPU under a heavy load is held at its power cap."
    return text


def charts(run: Run, span: tuple[float, float] | None = None) -> Iterator[Chart]:
    if power := find_power(run, span):
        draw, rows = partial(plot, power), partial(table, power)
        yield Chart("power", "Power over time", "", caption(power), draw, rows)
