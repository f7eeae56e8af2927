"""Writes charts as files: each figure as PDF or SVG, beside the CSV of its numbers."""

from __future__ import annotations

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ._errors import InputError
from ._hdf5 import Row
from ._output import check_output, write_output
from ._plots.chart import Chart
from ._plots.style import saved

FORMATS = ("pdf", "svg")
LONGEST_NAME = 80
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def cell(value: object) -> object:
    """What is not known is empty, and text that a spreadsheet would run gets an apostrophe."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def csv_text(rows: Iterable[Row]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)  # some spreadsheets split at ";" too
    names: list[str] = []
    for row in rows:
        if not names:
            names = list(row)
            writer.writerow(map(cell, names))
        writer.writerow([cell(row[name]) for name in names])
    return out.getvalue()


def file_name(text: str, taken: set[str]) -> str:
    """Safe in any folder and any shell, and unlike those taken even where case is ignored."""
    stem = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:LONGEST_NAME].strip("-") or "figure"
    numbered = (f"{stem}-{number}" for number in itertools.count(2))
    return next(name for name in itertools.chain([stem], numbered) if name not in taken)


def export(charts: Iterable[Chart], folder: Path, kind: str, results: Path) -> list[Path]:
    """Returns the figures' paths. Makes the folder if need be, and never writes over `results`."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot export to {folder}: {reason}") from error
    taken: set[str] = set()
    written = []
    for chart in charts:
        taken.add(name := file_name(chart.name, taken))
        figure, table = folder / f"{name}.{kind}", folder / f"{name}.csv"
        for path in (figure, table):
            check_output(path, results)
        write_output(figure, saved(chart.draw(), kind))
        write_output(table, csv_text(chart.rows()))
        written.append(figure)
    return written
