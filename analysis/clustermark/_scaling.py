"""Speed-up and efficiency, from runs of the same cases at several sizes."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median

from ._results import Case, Run
from ._study import Point


@dataclass(frozen=True)
class Measured:
    """A case at one point. The tuples have a value for each repeat that verified it."""

    point: Point
    times_s: tuple[float, ...]
    rates: tuple[float, ...]

    @property
    def time_s(self) -> float:
        return median(self.times_s)

    @property
    def rate(self) -> float:
        """At the median time, which of an even number of repeats is not their median rate."""
        return 1 / median(1 / rate for rate in self.rates)

    def repeats(self) -> list[Measured]:
        return [Measured(self.point, (t,), (r,)) for t, r in zip(self.times_s, self.rates)]


@dataclass(frozen=True)
class Series:
    """A case at every point that measured it, from the smallest up."""

    case: Case
    measured: list[Measured]

    @property
    def base(self) -> Measured:
        return self.measured[0]

    @property
    def unit(self) -> str:
        return rate_of(self.case)[1]

    def efficiency(self, measured: Measured) -> float:
        """By the rate for a device, since the work need not grow in step with the ranks."""
        return measured.rate / self.base.rate

    def speed_up(self, measured: Measured) -> float:
        """Of all devices together. A collective has none: more ranks do not share its work."""
        if self.case.collective or self.unit == "/s":
            return math.nan
        return self.efficiency(measured) * measured.point.ranks / self.base.point.ranks


def rate_of(case: Case) -> tuple[float, str]:
    """For one device. A barrier has only its time."""
    for rate, unit in (
        (case.flops_per_s, "FLOP/s"),
        (case.busbw_bytes_per_s, "B/s"),
        (case.bytes_per_s, "B/s"),
    ):
        if rate > 0:
            return rate, unit
    return 1 / case.time_s, "/s"


def verified_cases(run: Run) -> list[Case]:
    """A case in groups counts by its slowest, and only if all were verified."""
    rows: dict[int, list[Case]] = {}
    for case in run.cases:
        rows.setdefault(case.case, []).append(case)
    return [
        max(groups, key=lambda case: case.time_s)
        for groups in rows.values()
        if all(case.ok and case.time_s > 0 for case in groups)
    ]


def measured_of(point: Point, repeats: Sequence[Case]) -> Measured:
    return Measured(point, tuple(c.time_s for c in repeats), tuple(rate_of(c)[0] for c in repeats))


def find_series(runs: Iterable[tuple[Point, Run]]) -> list[Series]:
    """In the plan's order. Cases match by their number, workload and settings."""
    found: dict[tuple[int, str, str], dict[Point, list[Case]]] = {}
    for point, run in runs:
        for case in verified_cases(run):
            key = (case.case, case.workload, json.dumps(case.settings, sort_keys=True))
            found.setdefault(key, {}).setdefault(point, []).append(case)
    return [
        Series(points[min(points)][0], [measured_of(p, points[p]) for p in sorted(points)])
        for _, points in sorted(found.items())
    ]
