"""A scaling study's folder: what `submit` planned, and what became of each job."""

from __future__ import annotations

import json
import math
import os
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from . import _words as words
from ._errors import InputError
from ._files import is_parts, parts_of
from ._hdf5 import Row
from ._results import Launch, Run, read_run

MANIFEST = "study.json"
FORMAT_NAME = "clustermark study"
FORMAT_VERSION = 1
UNFINISHED = ("failed", "incomplete", "missing")
LOG_BYTES = 1 << 16
LOG_LINES = 12

# The batch scripts write these.
STARTS = re.compile(r"^== job (\S*) starts at .*\n", re.MULTILINE)
ENDS = re.compile(r"^== job \S* ends with status (\d+)\n", re.MULTILINE)


@dataclass(frozen=True, order=True)
class Point:
    """The size of a job. Either count is 0 where an imported log does not give it."""

    nodes: int
    ranks: int

    @property
    def ranks_per_node(self) -> int:
        return math.ceil(self.ranks / self.nodes) if self.nodes else 0

    def __str__(self) -> str:
        nodes = f"{words.counted(self.nodes, 'node')}, " if self.nodes else ""
        return nodes + words.counted(self.ranks, "rank")


@dataclass(frozen=True)
class Log:
    """Of a job's latest start."""

    job: str
    status: int | None  # None while it runs, or after a kill
    lines: list[str]

    def complaint(self) -> str:
        ours = [line for line in self.lines if line.startswith("clustermark: ")]
        return (ours or self.lines or ["its log is empty"])[-1].removeprefix("clustermark: ")


@dataclass(frozen=True, eq=False)
class Trial:
    """One repeat of one point."""

    name: str
    point: Point
    state: str  # complete, left out, or one of UNFINISHED
    cause: str
    run: Run | None
    folder: Path
    plan: str  # alike for the trials that should have the same cases; empty if not known
    job: str = ""
    log: Log | None = None

    @property
    def fate(self) -> str:
        return f"{self.name}, {self.state}: {self.cause}"


@dataclass(frozen=True)
class Study:
    folder: Path
    subject: str
    label: str
    command: str
    backend: str
    planned_cases: int
    trials: list[Trial]  # from the smallest up


def is_study(path: Path) -> bool:
    return os.path.lexists(path / MANIFEST)


def read_log(path: Path) -> Log | None:
    try:
        with path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - LOG_BYTES, 0))
            text = file.read().decode(errors="replace")
    except OSError:
        return None
    starts = list(STARTS.finditer(text))
    job, text = (starts[-1][1], text[starts[-1].end() :]) if starts else ("", text)
    end = ENDS.search(text)
    lines = [words.printable(line[:500]) for line in ENDS.sub("", text).split("\n") if line.strip()]
    return Log(job, int(end[1]) if end else None, lines)


def judge_run(run: Run, log: Log | None) -> tuple[str, str]:
    counts = Counter(status for _, status in {(case.case, case.status) for case in run.cases})
    progress = f"it has {run.case_count} of its {run.launch.planned_cases} cases"
    for status, outcome in (("wrong", "gave a wrong result"), ("failed", "failed")):
        if counts[status]:
            first = next(case for case in run.cases if case.status == status)
            cause = f"{words.counted(counts[status], 'case')} {outcome}"
            cause += f" (case {first.case}, {first.workload}: {first.reason})"
            return "failed", cause if run.complete else f"{cause}, and {progress}"
    if not run.complete:
        ended = log and log.status is not None and f"its job ended with status {log.status}"
        ending = run.launch.ending.get("text") or ended or "it was killed, or is still running"
        return "incomplete", f"{progress}: {ending}"
    if not counts:
        return "left out", "it has no cases"
    if not counts["ok"]:
        return "failed", "every case was skipped" + "".join(f": {c.reason}" for c in run.cases[:1])
    skipped = f"{words.counted(counts['skipped'], 'case')} skipped"
    return "complete", skipped if counts["skipped"] else ""


def judge_absence(record: Row, log: Log | None) -> tuple[str, str]:
    if record["left_out"]:
        return "left out", record["left_out"]
    if log and log.status is not None:
        return "failed", f"its job ended with status {log.status} and no results: {log.complaint()}"
    if log:
        return "missing", "its job has started, and has no results: it was killed, or is starting"
    if record["job"]:
        return "missing", f"job {record['job']} has not run: it is waiting, or was cancelled"
    return "missing", "it has not been started"


def point_of(launch: Launch) -> Point:
    return Point(len({rank.host for rank in launch.ranks} - {""}), len(launch.ranks))


def read_results(path: Path, point: Point, planned_cases: int | None) -> Run | None:
    if not os.path.lexists(path) and not is_parts(parts_of(path)):
        return None
    run = read_run(path)
    for launch in run.launches:
        if point_of(launch) != point:
            raise InputError(f"{path.name} is of {point_of(launch)}, and not of this point")
    if planned_cases not in (None, run.launch.planned_cases):
        raise InputError(f"{path.name} is of another plan")
    return run


def read_trial(folder: Path, name: str, manifest: Row) -> Trial:
    record = manifest["trials"][name]
    point = Point(int(record["nodes"]), int(record["nodes"]) * int(record["ranks_per_node"]))
    log, run = read_log(folder / f"{name}.log"), None
    try:
        run = read_results(folder / f"{name}.h5", point, manifest["planned_cases"])
        state, cause = judge_run(run, log) if run else judge_absence(record, log)
    except InputError as error:
        state, cause = "failed", str(error)
    job = (log and log.job) or record["job"]
    return Trial(name, point, state, cause, run, folder, os.path.realpath(folder), job, log)


def blame_gate(trial: Trial, gate: Trial | None) -> Trial:
    """Slurm cancels a held job without a trace in the folder."""
    if trial.state != "missing" or trial.log or not gate or gate.state == "complete":
        return trial
    cause = f"it is held until {gate.name} has passed, and that has not happened"
    if gate.state == "failed" or (gate.log and gate.log.status):
        cause = f"it was not run, since {gate.name}, the smallest point, did not pass"
    return replace(trial, cause=cause)


def read_manifest(path: Path) -> Row:
    try:
        manifest = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT_NAME:
        raise InputError(f"{path} is not a clustermark study's")
    if manifest.get("format_version") != FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {manifest.get('format_version')}, "
            f"and this clustermark reads {FORMAT_VERSION}"
        )
    return manifest


def read_study(folder: Path) -> Study:
    """A point whose results cannot be read has failed; only a bad manifest is an error."""
    manifest = read_manifest(folder / MANIFEST)
    try:
        records = manifest["trials"]
        read = {name: read_trial(folder, name, manifest) for name in records}
        trials = [blame_gate(read[name], read.get(records[name]["held_for"])) for name in read]
        trials.sort(key=lambda trial: (trial.point, int(records[trial.name]["repeat"])))
        texts = (str(manifest[key]) for key in ("subject", "label", "command", "backend"))
        subject, label, command, backend = texts
        cases = int(manifest["planned_cases"])
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{folder / MANIFEST} is damaged: {error!r}") from error
    return Study(folder, subject, label, command, backend, cases, trials)
