"""A run, finished or not. The small tables are read at once; samples and telemetry when asked."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import h5py

from ._candidates import ranked, read_table
from ._case import READINGS_AT_ONCE, Array, Case, by_case
from ._files import Files, find_files, find_runs, whole_name
from ._groups import grouped
from ._hdf5 import Row, attribute, attributes, member, opened, plain, rows
from ._records import Caution, Finding, Meter, Rank, Setting, records

__all__ = ["Array", "Case", "Caution", "Finding", "Launch", "Meter", "Rank", "Run", "Setting"]
__all__ += ["by_case", "read_run", "read_runs"]

MOST_WARNINGS = 20

# What the launch of `check --from`, which measures nothing, does not say.
UNMEASURED = {
    **dict.fromkeys(("suite", "backend", "slurm_job", "libraries", "peaks", "network"), ""),
    "planned_cases": 0,
}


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
    file: Path
    attributes: Row = field(repr=False)  # all, as stored, with those that have no field here

    def rows(self, table: str) -> list[Row]:
        """Any of its small tables, such as `absent`, with every column; none if it is not there."""
        with opened(self.file) as file:
            return rows(file[f"launches/{self.number}"], table)


@dataclass(frozen=True)
class Run:
    path: Path  # the finished file's, even while there are only parts
    files: list[Path]
    complete: bool
    launches: list[Launch]
    cases: list[Case]
    verdict: str = ""  # PASS, FAIL or INCOMPLETE; empty unless `check` wrote the file
    exclude: str = ""  # the Slurm host list that the verdict would leave out
    findings: tuple[Finding, ...] = ()
    judged_in: Path | None = None  # the file that has them
    candidates: tuple[Row, ...] = ()  # from the best down; empty unless `judge` wrote the file

    @property
    def resumed(self) -> bool:
        return len(self.launches) > 1 and not self.imported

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

    @property
    def progress(self) -> str:
        """Such as "3 of its 8 cases"."""
        if not self.candidates:
            return f"{self.case_count} of its {self.launch.planned_cases} cases"
        judged = sum(row["status"] != "not_run" for row in self.candidates)
        return f"{judged} of its {len(self.candidates)} candidates"

    @property
    def fingerprint(self) -> tuple[object, ...]:
        """The same for copies of a run, whatever their names."""
        stored = self.launch.attributes
        origin = (self.launch.time, Path(str(stored.get("log", ""))).name, stored.get("line"))
        hosts = frozenset(rank.host for rank in self.launch.ranks)
        return *origin, hosts, *(case.time_s for case in self.cases if case.ok)

    def warnings(self, loud: bool) -> list[Caution]:
        """The first few, each once, however many launches had it."""
        every = dict.fromkeys(warning for launch in self.launches for warning in launch.warnings)
        return [warning for warning in every if (warning.loud == 1) == loud][:MOST_WARNINGS]

    def rows(self, table: str) -> list[Row]:
        """One of the verdict's tables, such as `judged`, with every column; none without one."""
        if not self.judged_in:
            return []
        with opened(self.judged_in) as file:
            return rows(file, table)

    def by_launch(self) -> list[Run]:
        """Each launch has its own hosts, meters and clock."""
        cases: dict[int, list[Case]] = {launch.number: [] for launch in self.launches}
        for case in self.cases:
            cases[case.launch].append(case)
        return [replace(self, launches=[each], cases=cases[each.number]) for each in self.launches]

    def telemetry(self, *columns: str) -> Iterator[Array]:
        """The latest launch's, in pieces, none empty: a large run's need not fit in memory.
        With no `columns`, all of them."""
        for path in self.files:
            with opened(path) as file:
                table = member(file, f"launches/{self.launch.number}/telemetry", ())
                for first in range(0, len(table), READINGS_AT_ONCE):
                    view = table.fields(list(columns)) if columns else table
                    yield view[first : first + READINGS_AT_ONCE]

    def workloads(self) -> dict[str, list[Case]]:
        def name(case: Case) -> str:
            ranks = f", {case.ranks} ranks" if case.ranks > 0 else ""
            return case.workload + (f" ({case.source}{ranks})" if case.imported else "")

        return grouped(self.cases, name)


def with_json(row: Row, *names: str) -> Row:
    return {**row, **{name: dict(json.loads(row[name] or "{}")) for name in names}}


def read_launch(group: h5py.Group, number: int, path: Path, files: Files) -> Launch:
    stored = attributes(group)
    lacking = UNMEASURED if "judged_files" in stored else {"network": None}
    row = {**lacking, **stored, "number": number, "file": path, "attributes": stored}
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
                launches.append(read_launch(file[f"launches/{number}"], number, path, files))
    return launches


def read_cases(path: Path, launches: int) -> list[Case]:
    with opened(path) as file:
        summary = [with_json(row, "params", "metrics") for row in rows(file, "summary")]
        places: dict[int, Row] = {}
        for number in {row["case"] for row in summary}:
            stored = getattr(member(file, f"cases/{number:06d}"), "attrs", {})
            launch = range(launches)[stored["launch"] if launches > 1 else 0]
            places[number] = {"launch": launch, "retest_of": int(member(stored, "retest_of", -1))}
            places[number]["key"] = plain(member(stored, "key", ""))
            places[number]["single_device"] = bool(member(stored, "single_device", 0))
        whole = (
            {**r, **places[r["case"]], "file": path, "part": r["group"], "row": r} for r in summary
        )
        return records(Case, whole)


def with_verdict(run: Run, path: Path) -> Run:
    """A verdict that was reached before the run was resumed no longer counts."""
    with opened(path) as file:
        root = attributes(file)
        findings = tuple(records(Finding, rows(file, "findings")))
        own = len(member(file, "cases", ())), len(member(file, "launches", ()))
    judged = root.get("judged_cases", own[0]), root.get("judged_launches", own[1])
    if "verdict" not in root or run.case_count > judged[0] or len(run.launches) > judged[1]:
        return run
    said = {name: str(root.get(name, "")) for name in ("verdict", "exclude")}
    return replace(
        run, verdict=said["verdict"], exclude=said["exclude"], findings=findings, judged_in=path
    )


def with_candidates(run: Run, paths: list[Path]) -> Run:
    """The cases of a candidate that has been edited since no longer count."""
    candidates = ranked(read_table(paths, "candidates"))
    current = {(row["name"], row["digest"]) for row in candidates}
    cases = [
        c for c in run.cases if (c.metrics.get("candidate"), c.metrics.get("digest")) in current
    ]
    return replace(run, cases=cases, candidates=candidates)


def read_run(path: Path) -> Run:
    """`path` names the results file, or its folder of parts."""
    files = find_files(path)
    with opened(files.launches[0]) as file:
        complete = attribute(file, "status") == "complete" and not files.folder
    launches = read_launches(files)
    path = whole_name(path) if files.folder == path else path
    with_cases = [files.launches[0], *files.cases]
    cases = [case for each in with_cases for case in read_cases(each, len(launches))]
    run = with_verdict(Run(path, with_cases, complete, launches, cases), files.findings())
    with opened(files.launches[0]) as file:
        judged = "candidates" in file
    return with_candidates(run, [*files.launches, *files.cases]) if judged else run


def read_runs(paths: Iterable[Path]) -> list[Run]:
    """Each path is a results file, its parts, or a folder of either. No run is read twice."""
    return [read_run(path) for path in find_runs(paths)]
