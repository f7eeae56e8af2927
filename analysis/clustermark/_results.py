"""A run, finished or not. The small tables are read at once; samples and telemetry when asked."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, TypeVar

import h5py
import numpy as np
from numpy.typing import NDArray

from ._files import PARTS_SUFFIX, Files, find_files
from ._hdf5 import Row, attribute, opened, rows

READINGS_AT_ONCE = 1 << 20
PAIRS_OF_THE_FIRST_RANKS = 1 << 16  # which span all the rounds

Array = NDArray[Any]
Record = TypeVar("Record", "Case", "Launch", "Rank", "Meter", "Setting", "Caution", "Wrong")


@dataclass(frozen=True)
class Rank:
    rank: int
    host: str
    device: str
    uuid: str
    pci: str
    cpus: str
    threads: int
    isa: str
    numa_node: int
    nic: str
    switch: str
    driver: str
    kernel: str


@dataclass(frozen=True)
class Meter:
    meter: int
    source: str
    scope: str
    host: str
    power_limit_w: float


@dataclass(frozen=True)
class Setting:
    name: str
    value: str
    set: int
    ranks: str


@dataclass(frozen=True)
class Caution:
    """A row of a launch's warnings."""

    kind: str
    loud: int
    hosts: str
    text: str
    remedy: str


@dataclass(frozen=True)
class Wrong:
    rank: int
    host: str
    buffer: str
    index: int
    expected: float
    actual: float


@dataclass(frozen=True)
class Launch:
    number: int
    command: str
    label: str
    suite: str
    time: str
    backend: str
    version: str
    build: str
    slurm_job: str
    planned_cases: int
    libraries: Row
    peaks: Row
    network: Row
    ranks: list[Rank]
    meters: list[Meter]
    environment: list[Setting]
    warnings: list[Caution]
    ending: Row  # empty unless it ended early and could say why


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
    def in_groups(self) -> bool:
        return self.part >= 0 and "groups" in self.metrics

    @property
    def settings(self) -> Row:
        """All that tells one case of a workload from another."""
        settings = {"impl": self.impl or "none", **self.params, "timing": self.timing}
        if self.imported:
            where = {"ranks": max(self.ranks, 0), "hosts": self.metrics.get("hosts")}
            settings.update({name: it for name, it in where.items() if it}, test=self.launch)
        return settings

    @property
    def group(self) -> str:
        return f"cases/{self.case:06d}"

    def metric(self, name: str) -> float:
        value = self.metrics.get(name)
        return float(value) if isinstance(value, (int, float)) else math.nan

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
            if "phases/compute" in group:
                return group["rank"][()], np.median(group["phases/compute"][()], axis=1)
            return group["rank"][()], group["rank_median_s"][()]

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


@dataclass(frozen=True)
class Run:
    path: Path  # the finished file's, even while there are only parts
    files: list[Path]
    complete: bool
    launches: list[Launch]
    cases: list[Case]

    @property
    def launch(self) -> Launch:
        """The latest."""
        return self.launches[-1]

    @property
    def imported(self) -> bool:
        return any(case.imported for case in self.cases[:1])

    @property
    def case_count(self) -> int:
        """A case in groups has a row for each."""
        return len({case.case for case in self.cases})

    def by_launch(self) -> list[Run]:
        """Each launch has its own hosts, meters and clock."""
        cases: dict[int, list[Case]] = {launch.number: [] for launch in self.launches}
        for case in self.cases:
            cases[case.launch].append(case)
        return [replace(self, launches=[each], cases=cases[each.number]) for each in self.launches]

    def telemetry(self, *columns: str) -> Iterator[Array]:
        """The latest launch's, in pieces, none empty: a large run's need not fit in memory."""
        for path in self.files:
            with opened(path) as file:
                table = file.get(f"launches/{self.launch.number}/telemetry", ())
                for first in range(0, len(table), READINGS_AT_ONCE):
                    yield table.fields(list(columns))[first : first + READINGS_AT_ONCE]

    def workloads(self) -> dict[str, list[Case]]:
        cases: dict[str, list[Case]] = {}
        for case in self.cases:
            ranks = f", {case.ranks} ranks" if case.ranks > 0 else ""
            origin = f" ({case.source}{ranks})" if case.imported else ""
            cases.setdefault(case.workload + origin, []).append(case)
        return cases


def records(kind: type[Record], table: Iterable[Row]) -> list[Record]:
    """Leaves out the columns that `kind` lacks: a later release may add some."""
    names = [field.name for field in fields(kind)]
    return [kind(*(row[name] for name in names)) for row in table]


def with_json(row: Row, *names: str) -> Row:
    return {**row, **{name: dict(json.loads(row[name] or "{}")) for name in names}}


def read_launch(group: h5py.Group, number: int, files: Files) -> Launch:
    row = {f.name: attribute(group, f.name) for f in fields(Launch) if f.name in group.attrs}
    row.update(number=number, network=row.get("network"))
    row["ranks"] = records(Rank, rows(group, "ranks"))
    row["meters"] = records(Meter, rows(group, "meters"))
    row["environment"] = records(Setting, rows(group, "environment"))
    row["warnings"] = records(Caution, rows(group, "warnings"))
    row["ending"] = row.get("ending") or files.ending(number)
    return records(Launch, [with_json(row, "libraries", "peaks", "network", "ending")])[0]


def read_launches(files: Files) -> list[Launch]:
    launches: list[Launch] = []
    for path in files.launches:
        with opened(path) as file:
            for _ in range(max(len(file["launches"]), 1)):
                number = len(launches)
                launches.append(read_launch(file[f"launches/{number}"], number, files))
    return launches


def read_cases(path: Path, launches: int) -> list[Case]:
    with opened(path) as file:
        summary = [with_json(row, "params", "metrics") for row in rows(file, "summary")]
        for row in summary:
            launch = attribute(file[f"cases/{row['case']:06d}"], "launch") if launches > 1 else 0
            row.update(file=path, part=row["group"], launch=range(launches)[launch])
        return records(Case, summary)


def read_run(path: Path) -> Run:
    """`path` names the results file, or its folder of parts."""
    files = find_files(path)
    with opened(files.launches[0]) as file:
        complete = attribute(file, "status") == "complete"
    launches = read_launches(files)
    if files.folder == path and path.suffix == PARTS_SUFFIX:
        path = path.with_suffix("")
    with_cases = [files.launches[0], *files.cases]
    cases = [case for each in with_cases for case in read_cases(each, len(launches))]
    return Run(path, with_cases, complete, launches, cases)
