"""Power over time. Scopes nest, so each has its own axes and none is added to another."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .. import _words as words
from .._results import Array, Meter, Run
from .style import COLOURS, DASHES, literal, new_figure, styled

MOST_STEPS = 500
SHORTEST_STEP_S = 0.1  # two readings, so that jitter leaves no step empty
MOST_MARKED_CASES = 200
LABELS_ACROSS = 45
SCOPE_NAMES = {"gpu": "GPU", "cpu": "CPU"}


@dataclass(frozen=True)
class Mark:
    workload: str
    first_case: int
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Power:
    meters: list[Meter]
    step_s: float
    time_s: Array  # [step]
    power_w: Array  # [meter, step]: the mean of the readings, or NaN
    marks: list[Mark]
    by_case: bool  # or else a mark stands for a workload's consecutive cases


def find_marks(run: Run, by_case: bool) -> list[Mark]:
    measured = (case for case in run.cases if case.ok)
    groups = itertools.groupby(measured, lambda case: case.case if by_case else case.workload)
    return [
        Mark(cases[0].workload, cases[0].case, cases[0].window_s()[0], cases[-1].window_s()[1])
        for cases in words.thinned([list(group) for _, group in groups], MOST_MARKED_CASES)
    ]


def mean_power_w(run: Run, first_s: float, step_s: float, steps: int) -> Array:
    shape = (max(meter.meter for meter in run.launch.meters) + 1, steps)
    sums, counts = np.zeros(shape), np.zeros(shape, np.int32)
    for readings in run.telemetry("time_s", "meter", "power_w"):
        known = readings[np.isfinite(readings["power_w"])]
        where = known["meter"], ((known["time_s"] - first_s) / step_s).astype(int)
        np.add.at(sums, where, known["power_w"])
        np.add.at(counts, where, 1)
    sums[counts == 0] = np.nan
    sums /= np.maximum(counts, 1)
    return sums


def find_power(run: Run) -> Power | None:
    """None where no meter gave a reading."""
    ends = [(r["time_s"].min(), r["time_s"].max()) for r in run.telemetry("time_s")]
    if not ends or not run.launch.meters:
        return None
    first_s, last_s = float(np.min(ends)), float(np.max(ends))
    step_s = max(SHORTEST_STEP_S, (last_s - first_s) / MOST_STEPS)
    steps = math.floor((last_s - first_s) / step_s) + 1
    power_w = mean_power_w(run, first_s, step_s, steps)
    meters = [meter for meter in run.launch.meters if np.isfinite(power_w[meter.meter]).any()]
    if not meters:
        return None
    time_s = first_s + step_s * (np.arange(steps) + 0.5)
    by_case = len({case.case for case in run.cases if case.ok}) <= MOST_MARKED_CASES
    return Power(meters, step_s, time_s, power_w, find_marks(run, by_case), by_case)


def draw_each(axes: Axes, power: Power, meters: list[Meter]) -> None:
    for meter, colour, dash in zip(meters, COLOURS, itertools.cycle(DASHES)):
        power_w = power.power_w[meter.meter]
        known = np.isfinite(power_w)
        label = f"{meter.meter}: {literal(meter.host, 24)}\n{literal(meter.source, 36)}"
        marker = "o" if known.sum() == 1 else ""
        axes.plot(
            power.time_s[known], power_w[known], c=colour, ls=dash, marker=marker, label=label
        )


def draw_range(axes: Axes, power: Power, meters: list[Meter]) -> None:
    power_w = power.power_w[[meter.meter for meter in meters]]
    known = np.isfinite(power_w).any(axis=0)
    time_s, power_w = power.time_s[known], power_w[:, known]
    least, most = np.nanmin(power_w, axis=0), np.nanmax(power_w, axis=0)
    label = f"mean of {words.counted(len(meters), 'meter')}"
    axes.plot(time_s, np.nanmean(power_w, axis=0), color=COLOURS[0], label=label)
    axes.fill_between(
        time_s, least, most, color=COLOURS[0], alpha=0.25, lw=0, label="least to most"
    )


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
    scopes = list(dict.fromkeys(meter.scope for meter in power.meters))
    figure = new_figure(1.3 + 2.3 * len(scopes))
    panels = figure.subplots(len(scopes), 1, sharex=True, squeeze=False)[:, 0]
    for axes, scope in zip(panels, scopes):
        meters = [meter for meter in power.meters if meter.scope == scope]
        for mark in power.marks:
            axes.axvspan(mark.start_s, mark.end_s, color="#dedede", lw=0.3, zorder=0)
        (draw_each if len(meters) <= len(COLOURS) else draw_range)(axes, power, meters)
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
        axes.set_ylabel(f"{literal(SCOPE_NAMES.get(scope, scope))} power (W)")
        axes.grid(False, axis="x")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), fontsize=7.5)
    label_marks(panels[0], power.marks)
    panels[-1].set_xlabel("time since the launch (s)")
    return figure
