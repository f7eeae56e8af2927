"""From matched rows to outcomes."""

from __future__ import annotations

import math
import statistics
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from .._results import Array, Run
from .changes import Change, find_changes
from .devices import Device, Devices, sampling_error
from .intervals import Side, half_widths, scatter
from .matching import OTHER_HOSTS, Entry, Match, match_cases

# From the gravest down.
OUTCOMES = (
    "wrong",
    "slower",
    "failed",
    "missing",
    "unclear",
    "faster",
    "same",
    "dropped",
    "added",
    "untimed",
)
# The summary's columns that may explain a change, and the relative difference that is worth a word.
CONDITIONS = {"clock_mhz": ("clock", "MHz", 0.02), "power_w": ("power", "W", 0.05)}


@dataclass(frozen=True)
class Estimate:
    old_s: float
    new_s: float
    half_width: float  # of the logarithm of their ratio

    @property
    def change(self) -> float:
        return self.new_s / self.old_s - 1

    @property
    def interval(self) -> tuple[float, float]:
        factor = math.exp(self.half_width) if self.half_width < 100 else math.inf
        return (1 + self.change) / factor - 1, (1 + self.change) * factor - 1

    def outcome(self, threshold: float) -> str:
        low, high = self.interval
        if self.change > threshold:
            return "slower" if low > 0 else "unclear"
        if 1 / (1 + self.change) - 1 > threshold and high < 0:
            return "faster"
        return "same" if high <= 2 * threshold else "unclear"


@dataclass
class Result:
    match: Match
    outcome: str
    notes: list[str] = field(default_factory=list)
    estimate: Estimate | None = None
    runs: tuple[int, int] = (0, 0)  # that have a time
    failed: bool = False  # in any new run, whatever its outcome


@dataclass(frozen=True)
class Straggler:
    """A GPU, host or pair that slowed down by more than its case."""

    match: Match
    devices: tuple[Device, ...]
    estimate: Estimate
    in_old: bool  # or else it is held against the slowest that OLD has


@dataclass(frozen=True)
class Comparison:
    old: Sequence[Run]
    new: Sequence[Run]
    threshold: float
    noise: float
    measured_noise: float  # NaN without repeats
    scatter: float
    results: list[Result]
    stragglers: list[Straggler]
    changes: list[Change]
    strict: bool = False  # whether a case that is too noisy to tell counts as missing

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(result.outcome for result in self.results)
        return {outcome: counts[outcome] for outcome in OUTCOMES}

    @property
    def verdict(self) -> str:
        if self.counts["wrong"] or self.counts["slower"] or self.stragglers:
            return "REGRESSION"
        lost = self.counts["missing"] or any(result.failed for result in self.results)
        lost = lost or (self.strict and self.counts["unclear"])
        return "INCOMPLETE" if lost or not any(it.estimate for it in self.results) else "OK"


def basis_of(match: Match) -> str:
    """A log has only a mean."""
    return "time_mean_s" if any(it.case.imported for it in match.old + match.new) else "time_s"


def repeats(entries: list[Entry], match: Match) -> list[tuple[float, float]]:
    """Each run's log of the time, and its standard error. A file's pooled groups or tests count as
    their median: hosts that differ are not noise."""
    basis = basis_of(match)
    runs: dict[tuple[int, int], list[tuple[float, float]]] = {}
    for entry in entries:
        if entry.case.ok and 0 < (time_s := getattr(entry.case, basis)) < math.inf:
            which = (entry.job.file, 0) if match.part == OTHER_HOSTS else entry.repeat
            runs.setdefault(which, []).append((math.log(time_s), sampling_error(entry.case)))
    median = statistics.median
    return [(median(it[0] for it in run), median(it[1] for it in run)) for run in runs.values()]


def side_of(tests: list[list[tuple[float, float]]]) -> Side:
    test = np.repeat(np.arange(len(tests)), [len(runs) for runs in tests])
    value, error = np.array([run for runs in tests for run in runs]).T
    return Side.of(test, value, error, len(tests))


def estimate_of(old: Side, new: Side, half: Array, index: int) -> Estimate:
    return Estimate(math.exp(old.mean[index]), math.exp(new.mean[index]), float(half[index]))


def trouble(entries: list[Entry], status: str, side: str) -> list[str]:
    some = [entry for entry in entries if entry.case.status == status]
    count, runs = (len({entry.repeat for entry in each}) for each in (some, entries))
    where = f"{count} of {runs} {side} runs" if runs > 1 else side
    return [f"{status} in {where}: {some[0].case.reason}".rstrip(": ")] if some else []


def conditions(match: Match) -> Iterator[str]:
    """What differed while this case ran."""
    if match.note:
        yield match.note
    old, new = ([it.case for it in side if it.case.ok] for side in (match.old, match.new))
    shapes = [
        (len(it[0].job.launch.ranks), len(it[0].job.ranks_on)) for it in (match.old, match.new)
    ]
    for name, before, after in zip(("ranks", "nodes"), *shapes):
        if before != after and min(shapes[0] + shapes[1]) > 0:
            yield f"{name} {before} -> {after}"
    for column, (name, unit, least) in CONDITIONS.items():
        was, now = (
            sum(it.row.get(column, math.nan) for it in side) / len(side) for side in (old, new)
        )
        if abs(now - was) > least * was:
            yield f"{name} {was:.0f} -> {now:.0f} {unit}"
    tuned = [
        {str(it.metrics["tuned"]) for it in side if "tuned" in it.metrics} for side in (old, new)
    ]
    if all(tuned) and tuned[0].isdisjoint(tuned[1]):
        yield f"tuned to {min(tuned[0])} -> {min(tuned[1])}"


def without_estimate(match: Match, runs: tuple[int, int]) -> Result:
    if runs[1]:
        notes = [
            note for it in ("wrong", "failed", "skipped") for note in trouble(match.old, it, "OLD")
        ]
        return Result(match, "added", notes, runs=runs)
    notes = [match.note] if match.note else trouble(match.new, "skipped", "NEW")
    if not runs[0]:
        return Result(match, "untimed", notes)
    outcome = "dropped" if match.excused else "missing"
    return Result(match, outcome, notes, runs=runs)


def add_faults(result: Result) -> None:
    """A wrong result is never excused, not even by having been wrong before."""
    match = result.match
    wrong, failed = (trouble(match.new, status, "NEW") for status in ("wrong", "failed"))
    result.notes[:0] = wrong + failed + (trouble(match.old, "wrong", "OLD") if wrong else [])
    result.failed = bool(failed)
    if wrong or (failed and result.outcome != "slower"):
        result.outcome = "wrong" if wrong else "failed"


def find_stragglers(
    results: list[Result], devices: Devices, threshold: float, noise: float
) -> list[Straggler]:
    tests = [(it, sides) for it in results if it.estimate for sides in devices.sides(it.match)]
    if not tests:
        return []
    # Where a case has many devices, the spread of their changes shows its noise.
    changes = [it.new.mean - it.old.mean for _, it in tests]
    noises = np.concatenate([np.full(len(it), max(noise, scatter(it))) for it in changes])
    olds, news = [it.old for _, it in tests], [it.new for _, it in tests]
    halves, _ = half_widths(Side.joined(olds), Side.joined(news), noises)
    ends = np.cumsum([len(it) for it in changes])
    found = []
    for (result, sides), change, half in zip(tests, changes, np.split(halves, ends)):
        codes, old, new, in_old = sides
        # In a case that is slower as a whole, name only those that stand out from it.
        usual = np.median(change) if result.outcome == "slower" and len(change) else 0
        slower = (change > half + max(usual, 0)) & (change > math.log1p(threshold) + max(usual, 0))
        for index in np.flatnonzero(slower).tolist():
            named = devices.named(int(codes[index]), result.match.first.case.in_pairs)
            estimate = estimate_of(old, new, half, index)
            found.append(Straggler(result.match, named, estimate, in_old))
    return sorted(found, key=lambda it: -it.estimate.change)


def compare(old: Sequence[Run], new: Sequence[Run], threshold: float, noise: float) -> Comparison:
    """`threshold` and `noise` are fractions of the time."""
    results, timed, olds, news = [], [], [], []
    for match in match_cases(old, new):
        before, after = (repeats(side, match) for side in (match.old, match.new))
        if before and after:
            results.append(
                Result(match, "", list(conditions(match)), runs=(len(before), len(after)))
            )
            timed.append(results[-1])
            olds.append(before)
            news.append(after)
        else:
            results.append(without_estimate(match, (len(before), len(after))))
    measured, spread = math.nan, 0.0
    if timed:
        was, now = side_of(olds), side_of(news)
        half, measured = half_widths(was, now, noise)
        spread = scatter(now.mean - was.mean)
        for index, result in enumerate(timed):
            result.estimate = estimate_of(was, now, half, index)
            result.outcome = result.estimate.outcome(threshold)
    stragglers = find_stragglers(results, Devices(old, new), threshold, noise)
    for result in results:
        add_faults(result)
    changes = find_changes(old, new)
    return Comparison(old, new, threshold, noise, measured, spread, results, stragglers, changes)
