"""A row of a run's summary, which reads its case's samples and tables when asked."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _words as words
from ._groups import grouped
from ._hdf5 import Row, attribute, attributes, members, opened, rows
from ._records import Wrong, records

READINGS_AT_ONCE = 1 << 20
MOST_EVEN_IMBALANCE = 1.02  # as in the program
PAIRS_OF_THE_FIRST_RANKS = 1 << 16  # which span all the rounds

Array = NDArray[Any]


@dataclass(frozen=True)
class Case:
    """A row of the summary, and the file that has its samples."""

    file: Path
    launch: int
    case: int
    part: int  # the summary's `group`: which of a divided case's rows this is, or -1
    workload: str
    impl: str
    params: Row
    timing: str
    ranks: int
    status: str
    reason: str
    source: str
    verified: str
    time_s: float
    time_ci: float
    flops_per_s: float
    bytes_per_s: float
    busbw_bytes_per_s: float
    peak_fraction: float
    power_w: float
    energy_j: float
    slowest_rank: int
    metrics: Row
    flops: float
    bytes: float
    nodes: int
    label: str
    backend: str
    device: str
    samples: int
    time_mean_s: float
    node_energy_j: float
    key: str  # equal keys are the same case
    retest_of: int  # the case that this one measured again, or -1
    row: Row = field(repr=False, compare=False)  # every column of the summary
    single_device: bool = False  # an older file does not say

    @property
    def ok(self) -> bool:
        return self.status == "ok"

    @property
    def faulty(self) -> bool:
        return self.status in ("wrong", "failed")

    @property
    def imported(self) -> bool:
        """From another program's log, so it has a mean time and no samples."""
        return self.source not in ("measured", "")

    @property
    def collective(self) -> bool:
        return not math.isnan(self.busbw_bytes_per_s)

    @property
    def alone(self) -> bool:
        """Whether it was timed with no communication, so that each rank's time is its own."""
        apart = self.single_device or "compute_s" not in self.metrics
        return self.ok and self.slowest_rank >= 0 and apart

    @property
    def traced(self) -> bool:
        return self.ok and "in_compute_s" in self.metrics

    @property
    def in_pairs(self) -> bool:
        """Then the row is of all the pairs with one hop count."""
        return "pairs" in self.metrics

    @property
    def in_groups(self) -> bool:
        return self.part >= 0 and "groups" in self.metrics

    @property
    def telling_params(self) -> Row:
        """A lone product is no batch, and files from before there were batches do not say one."""
        lone = self.workload == "gemm" and self.params.get("batch") == 1
        return {n: v for n, v in self.params.items() if n != "batch"} if lone else self.params

    @property
    def settings(self) -> Row:
        """All that tells one case of a workload from another."""
        settings = {"impl": self.impl or "none", **self.telling_params, "timing": self.timing}
        if self.imported:
            where = {"ranks": max(self.ranks, 0), "hosts": self.metrics.get("hosts")}
            settings.update({name: it for name, it in where.items() if it}, test=self.launch)
        return settings

    @property
    def title(self) -> str:
        """The workload, and those of its settings that do not go without saying."""
        every = {"impl": self.impl or None, **self.telling_params, "timing": self.timing}
        said = {n: v for n, v in every.items() if v is not None and (n, v) != ("comm", self.impl)}
        return f"{self.workload} {words.settings(words.split_settings([said])[0])}"

    @property
    def group(self) -> str:
        return f"cases/{self.case:06d}"

    def metric(self, name: str) -> float:
        value = self.metrics.get(name)
        return float(value) if isinstance(value, (int, float)) else math.nan

    def attributes(self) -> Row:
        """Those of the case's group, such as `key` and `iterations_per_sample`."""
        with opened(self.file) as file:
            return attributes(file[self.group])

    def rows(self, table: str) -> list[Row]:
        """One of the whole case's small tables, such as `energy`; none if it is not there."""
        with opened(self.file) as file:
            return rows(file[self.group], table)

    def has(self, name: str) -> bool:
        with opened(self.file) as file:
            return name in file[self.group]

    def members(self) -> Array:
        """The ranks of this row of the summary. None for an import whose log lists none."""
        with opened(self.file) as file:
            group = file[self.group]
            if "rank" not in group:
                return np.empty(0, np.int64)
            ranks = np.asarray(group["rank"])
            return ranks[group["group"][()] == self.part] if self.in_groups else ranks

    def phases_s(self) -> dict[str, Array]:
        """By name, [rank, repeat] of the whole case. Empty for most workloads."""
        with opened(self.file) as file:
            phases = members(file[self.group], "phases")
            return {name: np.asarray(times) for name, times in phases.items()}

    def array(self, name: str) -> Array:
        with opened(self.file) as file:
            return np.asarray(file[self.group][name])

    def samples_s(self) -> Array:
        """[rank, sample], of this row's own ranks. A scan of several rounds keeps none."""
        with opened(self.file) as file:
            group = file[self.group]
            if "time_s" not in group:
                return np.empty((0, 0))
            if "rank_iterations" not in group:
                return np.asarray(group["time_s"])
            time_s = group["time_s"][np.flatnonzero(group["group"][()] == max(self.part, 0))]
            return np.asarray(time_s[:, ~np.isnan(time_s).any(axis=0)])

    def pairs(self, *columns: str) -> Iterator[Array]:
        """The whole case's, in pieces."""
        with opened(self.file) as file:
            table = file[self.group]["pairs"]
            for first in range(0, len(table), READINGS_AT_ONCE):
                yield table.fields(list(columns))[first : first + READINGS_AT_ONCE]

    def compute_s(self) -> tuple[Array, Array]:
        """The ranks, and each one's median time without communication. Not for a collective."""
        with opened(self.file) as file:
            group = file[self.group]
            for name in ("phases/in_compute", "phases/compute"):
                if name in group:
                    return group["rank"][()], np.median(group[name][()], axis=1)
            return group["rank"][()], group["rank_median_s"][()]

    def peers(self) -> Array | None:
        """For each of `rank`, a number that those with the same work share; None if all do."""
        if self.metric("imbalance") > MOST_EVEN_IMBALANCE:
            return self.array("rank")
        stage = self.array("stage") if self.has("stage") else np.zeros(1)
        return stage if stage.max() > 0 else None

    def window_s(self) -> tuple[float, float]:
        """When the first rank's samples began and ended, on the common clock."""
        with opened(self.file) as file:
            group = file[self.group]
            if "time_s" not in group:
                pairs = group["pairs"][:PAIRS_OF_THE_FIRST_RANKS]
                end_s = pairs["start_s"] + pairs["samples"] * pairs["time_s"]
                return float(np.nanmin(pairs["start_s"])), float(np.nanmax(end_s))
            rank, batch = 0, attribute(group, "iterations_per_sample")
            if "rank_iterations" in group:
                rank = int(np.argmax(group["rank_iterations"][()] > 0))
                batch = group["rank_iterations"][rank]
            start_s = group["start_s"][rank]
            last = int(np.nanargmax(start_s))
            return float(start_s[0]), float(start_s[last] + group["time_s"][rank, last] * batch)

    def wrong(self) -> list[Wrong]:
        with opened(self.file) as file:
            return records(Wrong, rows(file[self.group], "wrong"))


def by_case(summary: Iterable[Case]) -> list[list[Case]]:
    """The rows of each case: one, or one for each of its groups."""
    return list(grouped(summary, lambda row: row.case).values())
