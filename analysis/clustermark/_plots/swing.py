"""The whole job's power while `power_step` swings it between idle and load."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from .. import _words as words
from .._hdf5 import Row
from .._results import Array, Case, Run
from .axes import label_from_zero
from .chart import Chart
from .names import first_tries, shared_settings
from .power import SCOPE_NAMES
from .style import COLOURS, literal, new_figure, styled
from .traces import find_traces, held

READING_S = 0.05
MOST_PERIODS = 8


@dataclass(frozen=True)
class Swing:
    case: Case
    scope: str
    meters: int
    time_s: Array
    power_w: Array  # of all those meters together


def find_swing(run: Run, case: Case) -> Swing | None:
    scopes = [meter.scope for meter in run.launch.meters]
    if not scopes:
        return None
    scope = next((devices for devices in ("gpu", "cpu") if devices in scopes), scopes[0])
    start_s, end_s = case.window_s()
    if period_s := case.params.get("period"):
        end_s = start_s + min(case.samples, MOST_PERIODS) * float(period_s)
    traces = find_traces(run, ["power_w"], (start_s, end_s), READING_S)
    meters = [meter.meter for meter in run.launch.meters if meter.scope == scope]
    power_w = held(traces.means["power_w"][meters]).sum(axis=0, dtype=float)
    known = power_w > 0
    if known.sum() < 2:
        return None
    return Swing(case, scope, len(meters), traces.time_s[known], power_w[known])


@styled()
def plot(swing: Swing) -> Figure:
    figure = new_figure(2.6)
    axes = figure.add_subplot()
    axes.plot(swing.time_s, swing.power_w, c=COLOURS[0])
    levels = {name: swing.case.metric(f"{name}_w") for name in ("low", "high")}
    levels = {name: power_w for name, power_w in levels.items() if np.isfinite(power_w)}
    for power_w in levels.values():
        axes.axhline(power_w, c="black", ls=":", lw=0.9)
    side = axes.secondary_yaxis("right")
    names = [f"{name}: {words.si(power_w, 'W')}" for name, power_w in levels.items()]
    side.set_yticks(list(levels.values()), names, size=8)
    side.spines[:].set_visible(False)
    scope = literal(SCOPE_NAMES.get(swing.scope, swing.scope))
    label_from_zero(axes, "W", f"sum of {words.counted(swing.meters, f'{scope} meter')}")
    axes.set_xlabel("time since the launch (s)")
    return figure


def table(swing: Swing) -> Iterator[Row]:
    for time_s, power_w in zip(swing.time_s, swing.power_w):
        yield {"case": swing.case.case, "scope": swing.scope, "time_s": time_s, "power_w": power_w}


def ramp(case: Case, way: str) -> str:
    for name, bound in (
        (f"ramp_{way}_w_per_s", ""),
        (f"ramp_{way}_at_least_w_per_s", "no less than "),
    ):
        if case.metric(name) > 0:
            return f" It ramps {way} at {bound}{words.si(case.metric(name), 'W/s')}."
    return ""


def caption(case: Case) -> str:
    text = "The job's power as all ranks step between idle and load together."
    if case.metric("swing_w") >= 0:
        text += f" The swing is {words.si(case.metric('swing_w'), 'W')}."
    unresolved = case.metrics.get("unresolved")
    return (
        text
        + ramp(case, "up")
        + ramp(case, "down")
        + (f" Note: {unresolved}." if unresolved else "")
    )


def charts(run: Run) -> Iterator[Chart]:
    for case in first_tries(run.cases):
        if case.workload == "power_step" and (swing := find_swing(run, case)):
            detail = f"case {case.case}: {shared_settings([case])}"
            draw, rows = partial(plot, swing), partial(table, swing)
            yield Chart(f"swing case {case.case}", case.workload, detail, caption(case), draw, rows)
