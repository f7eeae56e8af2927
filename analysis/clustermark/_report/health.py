"""The GPUs and network ports as the launch left them: what most read, and which differ."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

from .. import _words as words
from .._groups import grouped
from .._hdf5 import Row, plain
from .._results import Run, by_case
from .grid import Grid, make_grid

MOST_ODD_VALUES = 3
IDENTITY = ("rank", "host", "uuid", "pci", "nic", "port", "loaded")
UNITS = {"_w": "W", "_mhz": "MHz"}
SPELLINGS = {"pcie": "PCIe", "pci": "PCI", "ecc": "ECC", "mig": "MIG", "nvml": "NVML"}
SPELLINGS.update(nvlink="NVLink", nvlinks="NVLinks", gpus="GPUs")


def final_state(run: Run, table: str, key: Sequence[str]) -> list[Row]:
    """A case has only the rows that had changed after it."""
    state = {tuple(row[name] for name in key): row for row in run.launch.rows(table)}
    changes: dict[tuple[object, ...], tuple[object, ...]] = {}
    names: Sequence[str] = ()
    for case, *_ in by_case(run.cases) if state else ():
        if case.has(table):
            rows = case.array(table)
            changes.update(zip(rows[list(key)].tolist(), rows.tolist()))
            names = rows.dtype.names or ()
    for which, values in changes.items():
        state[tuple(map(plain, which))] = dict(zip(names, map(plain, values)))
    return list(state.values())


def reading(column: str, value: object) -> str:
    if not isinstance(value, (int, float)):
        return str(value) or words.NOTHING
    if value < 0 or math.isnan(value):
        return words.NOTHING
    if column == "bits_per_s":
        return words.si(value, "bit/s")
    unit = next((unit for ending, unit in UNITS.items() if column.endswith(ending)), "")
    return f"{value:,.0f} {unit}".strip()


def heading(column: str) -> str:
    if column == "bits_per_s":
        return "rate"
    parts = [part for part in column.split("_") if f"_{part}" not in UNITS]
    return " ".join(SPELLINGS.get(part, part) for part in parts)


def reading_row(column: str, rows: Sequence[Row], name: Callable[[Row], str]) -> dict[str, str]:
    # An idle link shifts down, so its generation says nothing.
    known = [row for row in rows if column != "pcie_generation" or row.get("loaded")]
    alike = grouped(known, lambda row: reading(column, row[column]))
    usual = max(alike, key=lambda text: len(alike[text]), default=words.NOTHING)
    # The rarest first, and of those the largest, as a counter's would be.
    odd = sorted(set(alike) - {usual}, key=lambda text: (len(alike[text]), -len(text), text))
    others = [
        f"{text} on {words.listed(list(map(name, alike[text])), 2)}"
        for text in odd[:MOST_ODD_VALUES]
    ]
    if rest := sum(len(alike[text]) for text in odd[MOST_ODD_VALUES:]):
        others.append(f"{rest:,} more differ")
    return {"reading": heading(column), "most have": usual, "the others": "; ".join(others)}


def summarised(rows: Sequence[Row], name: Callable[[Row], str]) -> tuple[Grid, str]:
    """The readings that differ; and, in a line, those that are the same on all."""
    columns = [column for column in (rows[0] if rows else ()) if column not in IDENTITY]
    lines = [reading_row(column, rows, name) for column in columns]
    same = [it for it in lines if not it["the others"] and it["most have"] != words.NOTHING]
    return (
        make_grid([line for line in lines if line["the others"]], numeric=("most have",)),
        "; ".join(f"{line['reading']} {line['most have']}" for line in same),
    )


def health(run: Run) -> dict[str, tuple[Grid, str]]:
    """By a heading that counts them. A file without these tables has none."""
    gpus, ports = (
        final_state(run, "health", ["rank"]),
        final_state(run, "ports", ["host", "nic", "port"]),
    )
    found = {}
    if gpus:
        title = f"Health of {words.counted(len(gpus), 'GPU')}"
        found[title] = summarised(gpus, lambda row: f"{row['host']} rank {row['rank']}")
    if ports:
        title = f"Health of {words.counted(len(ports), 'network port')}"
        found[title] = summarised(ports, lambda row: f"{row['host']} {row['nic']}:{row['port']}")
    return found
