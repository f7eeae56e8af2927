"""A case at every size: its figures over the repeats, and against the base."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._groups import grouped
from .._hdf5 import Row
from .._study import Point
from .options import BASE
from .readings import Parts, Reading, severity, work_of
from .statistics import Estimate, estimate

SMALLEST = "the smallest point measured"


@dataclass(frozen=True, eq=False)
class Measured:
    """A case at one point. Without a repeat that verified it, every figure is NaN."""

    point: Point
    repeats: list[Reading]
    gaps: list[Reading]  # of the runs that gave no figure, the worst first

    @property
    def status(self) -> str:
        return "ok" if self.repeats else self.gaps[0].status

    @property
    def at_fault(self) -> bool:
        return any(gap.status not in ("skipped", "left out") for gap in self.gaps)

    @cached_property
    def time_s(self) -> Estimate:
        return estimate(it.time_s for it in self.repeats)

    @cached_property
    def rate(self) -> Estimate:
        """At the median time, which of an even number of repeats is not their median rate."""
        return estimate(it.cost_s for it in self.repeats).inverse()

    @property
    def work(self) -> float:
        return self.rate.value * self.time_s.value

    @cached_property
    def energy_j(self) -> Estimate:
        return estimate(it.energy_j for it in self.repeats)

    @cached_property
    def node_energy_j(self) -> Estimate:
        return estimate(it.node_energy_j for it in self.repeats)

    @cached_property
    def parts(self) -> Parts:
        """Those of the median repeat, since the medians of the parts would not add up."""
        every = [parts for it in self.repeats if (parts := it.parts()).whole_s > 0]
        every.sort(key=lambda parts: parts.whole_s)
        middle = every[(len(every) - 1) // 2 : len(every) // 2 + 1]
        return Parts(*np.mean(middle, axis=0).tolist()) if every else Parts()


@dataclass(frozen=True, eq=False)
class Curve:
    number: int
    settings: Row
    points: list[Measured]  # from the smallest up, with those that have no figure
    base: Measured | None
    base_reason: str  # why it is that point, or why there is none
    kind: str  # strong, weak or collective; empty if nothing was measured
    by_mean: bool

    @property
    def workload(self) -> str:
        return str(self.settings["workload"])

    @cached_property
    def measured(self) -> list[Measured]:
        return [each for each in self.points if each.repeats]

    @property
    def beyond_base(self) -> list[Measured]:
        return [it for it in self.measured if self.base and it.point > self.base.point]

    @property
    def unit(self) -> str:
        case = self.measured[0].repeats[0].case if self.measured else None
        return work_of(case)[1] if case else ""

    @property
    def communicates(self) -> bool:
        traced = any(it.case and it.case.traced for each in self.measured for it in each.repeats)
        return self.kind == "collective" or "scale" in self.settings or traced

    def against_base(self, each: Measured, figure: Callable[[Measured], Estimate]) -> Estimate:
        if not self.base:
            return Estimate()
        ratio = figure(each).over(figure(self.base))
        return Estimate(ratio.value) if each is self.base else ratio

    def efficiency(self, each: Measured) -> Estimate:
        """By the rate for a device, since the work need not grow in step with the ranks."""
        return self.against_base(each, lambda it: it.rate)

    def ideal_speed_up(self, point: Point) -> float:
        """A collective has none: more ranks do not share its work."""
        shares = self.base and self.kind != "collective"
        return point.ranks / self.base.point.ranks if self.base and shares else math.nan

    def speed_up(self, each: Measured) -> Estimate:
        return self.efficiency(each).times(self.ideal_speed_up(each.point))

    def step_efficiency(self, each: Measured) -> float:
        """Against the point before, so it owes nothing to the choice of a base."""
        before = [it for it in self.measured if it.point < each.point]
        return each.rate.value / before[-1].rate.value if before else math.nan

    def energy_ratio(self, each: Measured) -> Estimate:
        """For the same work, which under weak scaling an iteration is not."""
        return self.against_base(each, lambda it: it.energy_j.times(1 / it.work / it.point.ranks))


def one_for_each_run(readings: Sequence[Reading]) -> list[Reading]:
    """A job that measured a case twice has not repeated it: the nodes and the hour are the same."""
    return [
        min(own, key=lambda it: severity(it.status))
        if any(not it.case for it in own)
        else sorted(own, key=lambda it: it.time_s)[len(own) // 2]
        for own in grouped(readings, lambda it: it.trial).values()
    ]


def points_of(readings: Sequence[Reading]) -> list[Measured]:
    ordered = sorted(one_for_each_run(readings), key=lambda it: (it.point, severity(it.status)))
    return [
        Measured(point, [it for it in own if it.case], [it for it in own if not it.case])
        for point, own in grouped(ordered, lambda it: it.point).items()
    ]


def kind_of(measured: Sequence[Measured]) -> str:
    """Where each device has a problem of its own, as in `gemm`, the scaling is weak."""
    case = measured[0].repeats[0].case if measured else None
    if not case:
        return ""
    if case.collective or work_of(case)[1] == "/s":
        return "collective"
    return "strong" if case.params.get("scale") == "strong" else "weak"


def default_base(measured: Sequence[Measured], kind: str) -> tuple[Measured, str]:
    """A collective on one node uses no network, and on two has no more than one link to cross."""
    if kind == "collective":
        for least_nodes, least_points, reason in (
            (3, 3, "the smallest point of over two nodes; one or two hardly load the network"),
            (2, 2, "the smallest point that uses the network"),
        ):
            wide = [each for each in measured if each.point.nodes >= least_nodes]
            if len(wide) >= least_points:
                return wide[0], reason
    return measured[0], SMALLEST


def choose_base(measured: Sequence[Measured], kind: str, asked: str) -> tuple[Measured | None, str]:
    if not measured:
        return None, "no run verified this case"
    if asked == "auto":
        return default_base(measured, kind)
    size = BASE.fullmatch(asked)
    if not size or not size[1]:
        return measured[0], SMALLEST
    for each in reversed(measured):
        count, per_node = each.point.nodes or each.point.ranks, each.point.ranks_per_node
        if count == int(size[1]) and per_node == int(size[2] or per_node):
            return each, "as asked"
    return None, f"it has no figure at the base that was asked for, {asked}"


def curve_of(number: int, readings: Sequence[Reading], base: str, by_mean: bool) -> Curve:
    points = points_of(readings)
    measured = [each for each in points if each.repeats]
    kind, settings = kind_of(measured), readings[0].settings
    return Curve(number, settings, points, *choose_base(measured, kind, base), kind, by_mean)
