"""The candidates in a file that `judge` wrote. A row has the columns of `/candidates`."""

from __future__ import annotations

import json
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

from ._hdf5 import Row, opened, rows

JSON_COLUMNS = ("tuning", "wrong", "shapes", "declined", "best", "variants")
FLAGS = ("below_limit", "repeatable")
STATUSES = ("ok", "wrong", "failed", "not_run")


def read_table(paths: Iterable[Path], name: str) -> list[Row]:
    found: list[Row] = []
    for path in dict.fromkeys(paths):
        with opened(path) as file:
            for row in rows(file, name):
                row.update({it: json.loads(row[it] or "null") for it in JSON_COLUMNS})
                row.update({it: None if row[it] < 0 else bool(row[it]) for it in FLAGS})
                found.append(row)
    return found


def is_scored(row: Row) -> bool:
    return bool(row["status"] == "ok") and math.isfinite(row["speedup"])


def from_the_best(row: Row) -> tuple[float, int, str]:
    status = STATUSES.index(row["status"]) if row["status"] in STATUSES else len(STATUSES)
    return -row["speedup"] if is_scored(row) else math.inf, status, row["name"]


def ranked(stored: Iterable[Row]) -> tuple[Row, ...]:
    """As the program does when it joins the parts, which may have several rows of one name."""
    latest = {row["name"]: row for row in sorted(stored, key=lambda row: row["launch"])}
    return tuple(
        {**row, "place": place if is_scored(row) else -1}
        for place, row in enumerate(sorted(latest.values(), key=from_the_best), 1)
    )


def fast_p(candidates: Sequence[Row], p: float) -> float:
    return sum(is_scored(row) and row["speedup"] > p for row in candidates) / len(candidates)
