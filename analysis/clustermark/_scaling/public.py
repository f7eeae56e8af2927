"""`clustermark.scaling`, and the plots of what it gives."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from .._files import given_paths
from . import tables
from .analysis import Analysis, analyse
from .options import THRESHOLD, Options


class Scaling:
    """The tables of a scaling study, as `scaling` gives them. They join on `curve`."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis

    def __repr__(self) -> str:
        runs, curves = len(self._analysis.trials), len(self._analysis.curves)
        return f"<clustermark.Scaling: runs: {runs}; curves: {curves}>"

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each curve: its settings, its base, and where its efficiency drops."""
        return self._frame("curves")

    @cached_property
    def points(self) -> pd.DataFrame:
        """A row for each curve at each size that was run. Only those that are `ok` have figures."""
        return self._frame("points")

    @cached_property
    def repeats(self) -> pd.DataFrame:
        """A row for each run of each point."""
        return self._frame("repeats")

    @cached_property
    def extrapolation(self) -> pd.DataFrame:
        """What was not measured: larger sizes, and the largest as predicted without it."""
        return self._frame("extrapolation")

    @cached_property
    def fits(self) -> pd.DataFrame:
        """Latency and bandwidth of each collective at each point. `piece` 0 is of all sizes."""
        return self._frame("fits")

    @cached_property
    def runs(self) -> pd.DataFrame:
        """A row for each run that was found or planned, with what became of it."""
        return self._frame("runs")

    @cached_property
    def notes(self) -> pd.DataFrame:
        """What could mislead. `curve` is NA in a note on the whole study."""
        return self._frame("notes")

    def _frame(self, name: str) -> pd.DataFrame:
        rows = tables.table(self._analysis, name)
        frame = pd.DataFrame(rows, columns=list(rows[0]) if rows else tables.columns(name))
        for column in frame.columns:
            # Or a gap would turn whole numbers into floats, and truths into objects.
            values = [row[column] for row in rows]
            for kind, nullable in ((int, "Int64"), (bool, "boolean")):
                if set(map(type, values)) == {kind, type(None)}:
                    frame[column] = pd.Series(values, dtype=nullable)
        return frame


def scaling(
    paths: str | os.PathLike[str] | Iterable[str | os.PathLike[str]],
    *,
    by: str = "",
    where: Mapping[str, object] | None = None,
    base: str | int = "auto",
    threshold: float = THRESHOLD,
    extrapolate: Sequence[int] | None = None,
) -> Scaling:
    """Analyses study folders, folders of results files, or files, as `clustermark scaling` does.

    The settings are that verb's options. In `where`, a list stands for any of its items; an empty
    `extrapolate` turns extrapolation off. Raises `InputError` for bad settings or files.
    """
    every = given_paths(paths)
    wanted = {name: np.array(it, object).ravel().tolist() for name, it in (where or {}).items()}
    ahead = None if extrapolate is None else list(extrapolate)
    options = Options(by, wanted, str(base), threshold, ahead)
    return Scaling(analyse(every, options))
