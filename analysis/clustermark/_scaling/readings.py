"""What one run says about one case."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._hdf5 import Row
from .._results import Case, Launch, by_case
from .._study import Point, Trial, point_of
from .._timeline import OCCUPATIONS

WORST_FIRST = ("wrong", "failed", "incomplete", "missing", "skipped", "left out")


class Parts(NamedTuple):
    """Of an iteration, on the mean rank. The first three add up to it."""

    compute_s: float = math.nan
    communication_s: float = math.nan  # what compute did not hide
    waiting_s: float = math.nan
    hidden_s: float = math.nan  # communication that ran during compute

    @property
    def whole_s(self) -> float:
        return self.compute_s + self.communication_s + self.waiting_s


@dataclass(frozen=True)
class Reading:
    trial: Trial
    point: Point
    settings: Row  # all that must agree along a curve, from `workload` to `device`
    status: str  # ok, or one of WORST_FIRST
    reason: str
    label: str = ""
    case: Case | None = None  # if it is ok: its slowest row
    time_s: float = math.nan
    energy_j: float = math.nan
    node_energy_j: float = math.nan

    @property
    def work(self) -> float:
        """Of one device in one iteration."""
        return work_of(self.case)[0] if self.case else math.nan

    @property
    def cost_s(self) -> float:
        """The time for a unit of work: the inverse of the rate per device."""
        return self.time_s / self.work

    def parts(self) -> Parts:
        """A rank waits for the slowest rank's compute, and for whatever neither part explains."""
        if self.case and self.point.ranks == 1 and "overlap" in self.settings:
            return Parts(self.time_s, 0.0, 0.0, 0.0)  # It has no transfers, so no parts were timed.
        if self.case and self.case.traced:
            return traced_parts(self.case)
        if not self.case or not self.case.metric("compute_s") > 0:
            return Parts()
        phases = self.case.phases_s()
        if not all(name in phases and phases[name].size for name in ("together", "compute")):
            return Parts()
        whole_s = float(np.median(phases["together"].max(axis=0)))
        slowest_s = min(self.case.metric("compute_s"), whole_s)
        compute_s = min(float(np.median(phases["compute"].mean(axis=0))), slowest_s)
        alone_s = self.case.metric("communication_s")
        exposed_s = min(alone_s, whole_s - slowest_s)
        waiting_s = max(whole_s - compute_s - exposed_s, 0)
        return Parts(compute_s, exposed_s, waiting_s, min(alone_s - exposed_s, compute_s))


def traced_parts(case: Case) -> Parts:
    """The bubble is its waiting. Beside one, the transfers alone do not show what was hidden."""
    compute_s, exposed_s, bubble_s = (case.metric(f"{name}_s") for name in OCCUPATIONS)
    hidden_s = case.metric("communication_s") - exposed_s
    known = hidden_s > 0 and bubble_s == 0
    return Parts(compute_s, exposed_s, bubble_s, min(hidden_s, compute_s) if known else 0.0)


def work_of(case: Case) -> tuple[float, str]:
    """With the unit of its rate. A barrier has only its iterations."""
    for rate, unit in (
        (case.metric("tokens_per_s_per_gpu"), "tokens/s"),
        (case.flops_per_s, "FLOP/s"),
        (case.busbw_bytes_per_s, "B/s"),
        (case.bytes_per_s, "B/s"),
    ):
        if rate > 0:
            return rate * case.time_s, unit
    return 1, "/s"


def device_of(launch: Launch) -> str:
    return " and ".join(sorted({rank.device for rank in launch.ranks} - {""}))


def settings_of(case: Case, device: str) -> Row:
    return {
        "workload": case.workload,
        "impl": case.impl or None,
        **case.telling_params,
        "timing": case.timing,
        "source": case.source or "measured",
        "backend": case.backend or None,
        "device": device or None,
    }


def reading_of(
    trial: Trial, point: Point, device: str, rows: Sequence[Case], mean: bool
) -> Reading:
    """A case in groups counts by its slowest, and only if all were verified."""
    settings, label = settings_of(rows[0], device), rows[0].label
    times_s = [row.time_mean_s if mean else row.time_s for row in rows]
    if faults := [row for row in rows if not row.ok]:
        worst = min(faults, key=lambda row: severity(row.status))
        return Reading(trial, point, settings, worst.status, worst.reason, label)
    if not all(time_s > 0 and row.time_s > 0 for time_s, row in zip(times_s, rows)):
        reason = "its time is below the clock's resolution"
        return Reading(trial, point, settings, "skipped", reason, label)
    slowest = rows[times_s.index(max(times_s))]
    energy_j = sum(row.energy_j for row in rows), sum(row.node_energy_j for row in rows)
    return Reading(trial, point, settings, "ok", "", label, slowest, max(times_s), *energy_j)


def severity(status: str) -> int:
    """The lower, the worse."""
    return WORST_FIRST.index(status) if status in WORST_FIRST else len(WORST_FIRST)


def readings_of(trial: Trial, by_mean: set[str]) -> Iterator[Reading]:
    """`by_mean` has the workloads that go by the mean time. A retest is not a repeat: it was run
    because the case looked slow, and may have left ranks out."""
    for run in trial.run.by_launch() if trial.run and trial.point.ranks else ():
        point = point_of(run.launch) if run.launch.ranks else trial.point
        device = device_of(run.launch)
        for rows in by_case(case for case in run.cases if case.retest_of < 0):
            yield reading_of(trial, point, device, rows, rows[0].workload in by_mean)
