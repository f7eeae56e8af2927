"""A figure, the line that says what it means, and the numbers behind it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from matplotlib.figure import Figure

from .._hdf5 import Row


@dataclass(frozen=True)
class Chart:
    """Each function is called only if needed: a page wants no table, and a caller one figure."""

    name: str  # of its exported files, without an ending; any text will do
    title: str
    detail: str  # what tells it from the other charts with that title; may be empty
    caption: str
    draw: Callable[[], Figure]
    rows: Callable[[], Iterable[Row]]  # all with the same keys, which have SI units in their names
