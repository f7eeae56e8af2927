"""The times of single GPUs and of pairs, which a case's median hides."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._hdf5 import blamed_on
from .._results import Array, Case, Rank, Run
from .intervals import Side
from .matching import Entry, Match

Z_95 = 1.96
PAIR_COLUMNS = ("source", "destination", "hops", "time_s", "time_ci", "time_min_s", "time_p99_s")


@dataclass(frozen=True)
class Device:
    host: str
    uuid: str
    pci: str

    def __str__(self) -> str:
        which = ", ".join(filter(None, (self.pci, self.uuid)))
        return f"{self.host} ({which})" if which else self.host


class Sides(NamedTuple):
    codes: Array
    old: Side
    new: Side
    in_old: bool


def every_rank(runs: Sequence[Run]) -> Iterator[Rank]:
    return (rank for run in runs for launch in run.launches for rank in launch.ranks)


class Devices:
    """Numbers them: by UUID if both sides have it, or else by host and PCI address. CPU ranks have
    neither, so those of a host count as one."""

    def __init__(self, old: Sequence[Run], new: Sequence[Run]) -> None:
        self.shared = {it.uuid for it in every_rank(old)} & {it.uuid for it in every_rank(new)}
        self.shared.discard("")
        numbers: dict[str | tuple[str, str], int] = {}
        latest: dict[int, Device] = {}
        self.by_launch: dict[int, Array] = {}
        for launch in (launch for run in (*old, *new) for launch in run.launches):
            found = [numbers.setdefault(self.identity(it), len(numbers)) for it in launch.ranks]
            latest.update(
                (n, Device(it.host, it.uuid, it.pci)) for n, it in zip(found, launch.ranks)
            )
            self.by_launch[id(launch)] = np.array(found, np.int64)
        self.known = [latest[number] for number in range(len(latest))]

    def identity(self, rank: Rank) -> str | tuple[str, str]:
        return rank.uuid if rank.uuid in self.shared else (rank.host, rank.pci)

    def named(self, code: int, pair: bool) -> tuple[Device, ...]:
        return tuple(self.known[it] for it in (divmod(code, len(self.known)) if pair else [code]))

    def times(self, entry: Entry) -> tuple[Array, Array, Array]:
        with blamed_on(entry.case.file):
            return self.read_times(entry)

    def read_times(self, entry: Entry) -> tuple[Array, Array, Array]:
        """The devices or pairs of a row; the log of each one's time; and its standard error."""
        case, numbers = entry.case, self.by_launch[id(entry.job.launch)]
        if case.in_pairs:
            pairs = own_pairs(case)
            ends = np.sort([numbers[pairs["source"]], numbers[pairs["destination"]]], axis=0)
            code, time_s = ends[0] * len(self.known) + ends[1], pairs["time_s"]
            error = pair_errors(pairs)
        else:
            code, time_s = numbers[case.array("rank")], case.array("rank_median_s")
            error = np.full(len(code), sampling_error(case))
        timed = time_s > 0
        code, value, error = code[timed], np.log(time_s[timed]), error[timed]
        if len(set(code.tolist())) == len(code):
            return code, value, error
        different, where = np.unique(code, return_inverse=True)
        merged = Side.of(where, value, error, len(different))
        return different, merged.mean, np.sqrt(merged.sampling)

    def sides(self, match: Match) -> Iterator[Sides]:
        """The devices or pairs that both sides timed; then those that only NEW did, each against
        OLD's slowest. None where they are no more than the case."""
        timed = [
            [
                e
                for e in side
                if e.case.ok and not e.case.imported and (e.case.alone or e.case.in_pairs)
            ]
            for side in (match.old, match.new)
        ]
        if not all(timed):
            return
        old, new = ([np.concatenate(it) for it in zip(*map(self.times, side))] for side in timed)
        codes = np.union1d(old[0], new[0])
        before, after = (
            Side.of(np.searchsorted(codes, it[0]), it[1], it[2], len(codes)) for it in (old, new)
        )
        was, now = before.runs > 0, after.runs > 0
        if len(codes) > 1 and (both := was & now).any():
            yield Sides(codes[both], before.only(both), after.only(both), True)
        if was.any() and now.sum() > 1 and (fresh := now & ~was).any():
            slowest = np.full(fresh.sum(), np.nanargmax(before.mean))
            yield Sides(codes[fresh], before.only(slowest), after.only(fresh), False)


def own_pairs(case: Case) -> Array:
    pairs: Array = np.concatenate(list(case.pairs(*PAIR_COLUMNS)))
    hops = case.metrics.get("hops")
    return np.asarray(pairs[pairs["hops"] == (-1 if hops is None else hops)])


def pair_errors(pairs: Array) -> Array:
    """A scan keeps no samples, so a pair without an interval has half the range of its times. Of a
    few, the 99th percentile is not the longest, which is then taken to mirror the shortest."""
    with np.errstate(divide="ignore", invalid="ignore"):
        low, middle, high = (np.log(pairs[f"time{it}_s"]) for it in ("_min", "", "_p99"))
        spread = np.fmax((high - low) / 2, middle - low)
    error = np.where(np.isnan(pairs["time_ci"]), spread, pairs["time_ci"] / Z_95)
    return np.where(np.isnan(error), np.inf, error)


def sampling_error(case: Case) -> float:
    """Relative, for one run. Samples too few or restless for an interval count as one sample."""
    if math.isfinite(case.time_ci):
        return case.time_ci / Z_95
    if case.imported or case.samples < 2:
        return 0.0
    time_s = case.samples_s()
    if case.in_pairs and not time_s.size:
        return float(np.median(pair_errors(own_pairs(case))))
    if time_s.shape[1] < 2 or not (time_s > 0).all():
        return math.inf
    return float(np.median(np.log(time_s).std(axis=1, ddof=1)))
