"""A table of text, ready for the template."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from .._words import NOTHING


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    rows: list[list[str]]
    numeric: list[bool]
    left_out: int
    bars: Sequence[float] = ()  # for each row, a share to draw after its last cell; NaN for none


def make_grid(
    rows: Sequence[dict[str, str]], numeric: Collection[str] = (), most: int | None = None
) -> Grid:
    """From rows with the same keys. A column with nothing in it goes."""
    shown = rows[:most]
    names = shown[0] if shown else {}
    headings = [name for name in names if any(row[name] not in ("", NOTHING) for row in shown)]
    return Grid(
        headings,
        [[row[name] for name in headings] for row in shown],
        [name in numeric for name in headings],
        len(rows) - len(shown),
    )
