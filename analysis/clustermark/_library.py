"""`load`, and the frames that it gives."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from . import _frames as frames
from ._candidates import read_table
from ._errors import InputError
from ._files import given_paths
from ._records import Finding
from ._results import Array, Case, Run, by_case, read_runs

ROW_KEYS = ("run", "case", "group")


def keys_of(frame: pd.DataFrame, names: Sequence[str]) -> Iterator[tuple[int, ...]]:
    return zip(*(frame[name].fillna(-1) for name in names))


def mask_of(cases: pd.DataFrame, rows: pd.DataFrame | pd.Series[bool] | Array) -> Array:
    if isinstance(rows, pd.DataFrame):
        if "run" not in rows or "case" not in rows:
            raise InputError("the rows to select need the columns 'run' and 'case'")
        names = [name for name in ROW_KEYS if name in rows]
        wanted = set(keys_of(rows, names))
        return np.array([key in wanted for key in keys_of(cases, names)], bool)
    # Each selection numbers its rows afresh, so pandas would align another's with the wrong cases.
    mask = pd.Series(rows).sort_index()
    if not mask.index.equals(cases.index):
        raise InputError(
            f"the mask is not over these {len(cases)} rows of `cases`; "
            "make it from the results that it selects from"
        )
    return np.asarray(mask.fillna(False), bool)


def having(cases: pd.DataFrame, name: str, value: Any) -> Array:
    if name not in cases:
        raise InputError(f"the cases have no column '{name}': {', '.join(cases.columns)}")
    wanted = list(value) if pd.api.types.is_list_like(value) else [value]
    texts = [it for it in wanted if isinstance(it, str)]
    if texts and len(cases) and pd.api.types.is_numeric_dtype(cases[name]):
        if f"param_{name}" in cases:
            raise InputError(f"'{name}' is the summary's number; the parameter is 'param_{name}'")
        if cases[name].notna().any():
            raise InputError(f"'{name}' holds no text, so it is never '{texts[0]}'")
    return np.asarray(cases[name].isin(wanted), bool)


class Results:
    """One or more runs, as `load` gives them. Its attributes are frames that are made on first use;
    its methods read the large tables, of the selected cases only, each time they are called.

    `run` numbers the rows of `runs`, and is in every frame. Frames join on `run` and `case`, or on
    `run`, `launch` and `rank`.
    """

    def __init__(self, runs: Sequence[Run], *, _selected: bool = False) -> None:
        self._runs = list(runs)
        self._selected = _selected

    def __repr__(self) -> str:
        cases = sum(run.case_count for run in self._runs)
        unfinished = sum(not run.complete for run in self._runs)
        note = f", {unfinished} unfinished" if unfinished else ""
        return f"<clustermark.Results: runs: {len(self._runs)}{note}; cases: {cases}>"

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each file: `path`, `complete`, `resumed`, `imported`, `verdict` and so on."""
        return frames.runs(self._runs)

    @cached_property
    def launches(self) -> pd.DataFrame:
        """A row for each start of the program, or imported log, with its attributes."""
        return frames.launches(self._runs)

    @cached_property
    def cases(self) -> pd.DataFrame:
        """The stored summary: a row for each case, or for each of its groups. Each parameter and
        metric has a column too."""
        return frames.cases(self._runs)

    @cached_property
    def ranks(self) -> pd.DataFrame:
        """A row for each rank of each launch: its host, device, driver and so on."""
        return frames.launch_table(self._runs, "ranks")

    @cached_property
    def findings(self) -> pd.DataFrame:
        """What `check` found, as it stored it."""
        return frames.verdict_table(self._runs, "findings", [it.name for it in fields(Finding)])

    @cached_property
    def candidates(self) -> pd.DataFrame:
        """`judge`'s ranking: a row for each candidate, from the best down."""
        return frames.judge_table([run.candidates for run in self._runs])

    @cached_property
    def trials(self) -> pd.DataFrame:
        """A row for each variant that `judge` tried, those of since edited candidates too."""
        return frames.judge_table([read_table(run.files, "trials") for run in self._runs])

    def select(
        self, rows: pd.DataFrame | pd.Series[bool] | Array | None = None, /, **values: Any
    ) -> Results:
        """The same runs with only some of their cases: `rows` of `cases`, or a mask over it, whose
        columns have these `values`. A list stands for any of its items.

        >>> results.select(workload="gemm", m=[4096, 8192])
        >>> results.select(results.cases.time_ci > 0.05)
        """
        mask = np.ones(len(self.cases), bool) if rows is None else mask_of(self.cases, rows)
        for name, value in values.items():
            mask = mask & having(self.cases, name, value)
        kept = set(keys_of(self.cases[mask], ROW_KEYS))
        runs = [
            replace(run, cases=[it for it in run.cases if (number, it.case, it.part) in kept])
            for number, run in enumerate(self._runs)
        ]
        return Results(runs, _selected=True)

    def samples(self) -> pd.DataFrame:
        """A row for each sample of each rank: `start_s`, and `time_s` for one iteration."""
        return self._by_case(frames.samples, frames.SAMPLES)

    def medians(self) -> pd.DataFrame:
        """A row for each rank of each case: its `host`, `uuid` and stored median, `time_s`."""
        return self._by_case(frames.medians, frames.MEDIANS)

    def phases(self) -> pd.DataFrame:
        """A row for each timing of a `phase` on each rank, where a workload has phases."""
        return self._by_case(frames.phases, frames.PHASES)

    def timeline(self) -> pd.DataFrame:
        """A row for each rank of each traced case: its `stage`, and its median time in compute, in
        exposed communication and in the bubble."""
        return self._by_case(frames.timeline, frames.TIMELINE)

    def tasks(self) -> pd.DataFrame:
        """A row for each task of one traced iteration, such as a microbatch's forward pass."""
        return self._by_case(frames.tasks, frames.TASKS)

    def pairs(self) -> pd.DataFrame:
        """A row for each pair of ranks in each round of a scan."""
        return self._by_case(frames.pairs, frames.PAIRS)

    def energy(self) -> pd.DataFrame:
        """A row for each meter in each case. Meters nest: add up one `scope` only."""
        return self._by_case(frames.energy, frames.ENERGY)

    def telemetry(self) -> pd.DataFrame:
        """A row for each reading of each meter. After `select`, only those taken while the selected
        cases were being timed."""
        return frames.telemetry(self._runs, only_in_cases=self._selected)

    def table(self, name: str) -> pd.DataFrame:
        """Any other table by its name in the file, such as `environment`, `health` or `judged`.
        Where launches and cases both have it, `case` is NA in a launch's rows. It is empty if no
        run has it."""
        of_cases = self._by_case(lambda _, rows: frames.case_table(rows[0], name), {})
        of_launches = frames.launch_table(self._runs, name)
        if len(of_cases) and len(of_launches):
            return pd.concat([of_launches, of_cases.astype({"case": "Int32"})], ignore_index=True)[
                of_cases.columns
            ]
        every = (of_cases, of_launches, frames.verdict_table(self._runs, name))
        return max(every, key=lambda frame: (len(frame), len(frame.columns)))

    def _by_case(
        self, read: Callable[[Run, list[Case]], pd.DataFrame | None], columns: dict[str, str]
    ) -> pd.DataFrame:
        def pieces() -> Iterator[pd.DataFrame]:
            for number, run in enumerate(self._runs):
                for rows in by_case(run.cases):
                    if (piece := read(run, rows)) is not None:
                        yield frames.keyed(
                            piece, run=number, launch=rows[0].launch, case=rows[0].case
                        )

        return frames.joined(pieces(), {**frames.CASE_KEYS, **columns})


def load(paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]]) -> Results:
    """Reads a results file, a folder of them, or a list of either. Unfinished runs load too.

    Raises `InputError` if a file is missing, not clustermark's, cut short, or of a newer format.
    """
    return Results(read_runs(given_paths(paths)))


def runs_of(results: Results) -> list[Run]:
    """For the plots: the reader's own view, with the selected cases only."""
    return results._runs
