"""Finds the runs in study folders, plain folders and files, and says what became of each."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath

from .._errors import InputError
from .._files import find_runs, whole_name
from .._results import Run, read_run
from .._study import Point, Study, Trial, is_study, judge_run, point_of, read_study


def imported_trials(run: Run, folder: Path) -> Iterator[Trial]:
    """Each test in the logs was a job of its own."""
    for test in run.by_launch():
        point = point_of(test.launch)
        if not point.ranks:
            point = Point(0, max([0, *(case.ranks for case in test.cases)]))
        state, cause = judge_run(test, None)
        if not point.ranks and state == "complete":
            state, cause = (
                "left out",
                "its log does not give the rank count; import it with --ranks",
            )
        log = PurePath(str(test.launch.attributes.get("log", ""))).name
        name = f"{run.path.name} test {test.launch.number} ({log})"
        yield Trial(name, point, state, cause, test, folder, "")


def file_trials(path: Path, folder: Path) -> Iterator[Trial]:
    run = read_run(path)
    if run.imported:
        yield from imported_trials(run, folder)
        return
    plan = f"{os.path.realpath(folder)} {run.launch.attributes.get('plan_digest')}"
    point, job = point_of(run.launch), run.launch.slurm_job
    yield Trial(run.path.name, point, *judge_run(run, None), run, folder, plan, job)


def plain_trials(path: Path, seen: set[str]) -> Iterator[Trial]:
    """A file that cannot be read is an error if it was named, and in a folder a failed run."""
    for found in find_runs([path]):
        if (real := os.path.realpath(whole_name(found))) in seen:
            continue
        seen.add(real)
        try:
            yield from file_trials(found, found.parent)
        except InputError as error:
            if found == path:
                raise
            yield Trial(found.name, Point(0, 0), "failed", str(error), None, path, "")


def without_copies(trials: Iterable[Trial]) -> Iterator[Trial]:
    """A copy of a run would pass for a repeat, and narrow the intervals."""
    seen: dict[tuple[object, ...], Trial] = {}
    for trial in trials:
        first = seen.setdefault(trial.run.fingerprint, trial) if trial.run else trial
        copy = replace(trial, state="left out", cause=f"it is a copy of {first.name}", run=None)
        yield trial if first is trial else replace(copy, plan="")


def folder_names(trials: Iterable[Trial]) -> dict[Path, str]:
    """As short as tells them apart."""
    names = {trial.folder: Path(os.path.abspath(trial.folder)).name for trial in trials}
    return names if len(set(names.values())) == len(names) else {it: str(it) for it in names}


def read_inputs(paths: Sequence[Path]) -> tuple[list[Study], list[Trial]]:
    """The trials are from the smallest up."""
    folders = {os.path.realpath(path): path for path in paths if is_study(path)}
    studies = [read_study(folder) for folder in folders.values()]
    trials = [trial for study in studies for trial in study.trials]
    seen = {os.path.realpath(trial.run.path) for trial in trials if trial.run}
    trials += [trial for path in paths if not is_study(path) for trial in plain_trials(path, seen)]
    if len(names := folder_names(trials)) > 1:
        trials = [replace(trial, name=f"{names[trial.folder]}/{trial.name}") for trial in trials]
    return studies, sorted(without_copies(trials), key=lambda trial: trial.point)
