"""What `check` concluded, as it stored it. Nothing is judged here."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass

from .. import _words as words
from .._hdf5 import Row
from .._results import Run
from .grid import Grid, make_grid

MOST_FINDINGS = 50
MOST_ROWS = 40
LONGEST_LIST = 200
SI_UNITS = ("s", "B/s", "FLOP/s", "W", "J", "B", "bit/s")


@dataclass(frozen=True)
class Card:
    kind: str
    text: str
    facts: dict[str, str]


def amount(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return words.NOTHING
    return words.si(value, unit) if unit in SI_UNITS else f"{value:,.6g} {unit}".strip()


def comparison(finding: Row) -> str:
    figure, reference, margin = (
        finding.get(n, math.nan) for n in ("figure", "reference", "margin")
    )
    if math.isnan(figure):
        return ""
    unit = finding.get("unit", "")
    against = f" against {amount(reference, unit)}" if math.isfinite(reference) else ""
    return amount(figure, unit) + against + (f" ({margin:+.1%})" if math.isfinite(margin) else "")


def kind_name(run: Run, kind: str) -> str:
    """A finding on one device is stored as `gpu`, whatever the back end."""
    if kind != "gpu":
        return kind
    return "device" if run.launch.backend == "cpu" else "GPU"


def card(run: Run, finding: Row) -> Card:
    def text(name: str) -> str:
        whole = str(finding.get(name, ""))
        return (
            whole
            if len(whole) <= LONGEST_LIST
            else f"{whole[:LONGEST_LIST]}\N{HORIZONTAL ELLIPSIS}"
        )

    names = {"hosts": "", "ranks": "rank ", "switch": "switch ", "pci": "PCI ", "uuid": ""}
    retests = finding.get("retests", 0)
    again = f"; {words.counted(retests, 'retest')}" if retests > 0 else ""
    facts = {
        "Where": "; ".join(label + text(name) for name, label in names.items() if text(name)),
        "Test": text("test") + again,
        "Figure": comparison(finding),
        "Basis": text("basis"),
        "Evidence": str(finding.get("evidence", "")),
        "Doubt": "the evidence cannot tell which is at fault" * (finding.get("certain") == 0),
    }
    return Card(kind_name(run, str(finding["kind"])), finding.get("text", ""), facts)


def findings(run: Run) -> list[Card]:
    return [card(run, finding) for finding in run.rows("findings")[:MOST_FINDINGS]]


def tally(run: Run) -> str:
    kinds = [kind_name(run, finding.kind) for finding in run.findings]
    counts = ", ".join(f"{kinds.count(kind):,} {kind}" for kind in dict.fromkeys(kinds))
    return f"{words.counted(len(kinds), 'finding')}: {counts}" if kinds else "no findings"


def judged_rows(run: Run) -> list[Row]:
    """Of too many, those that passed give way."""
    stored = run.rows("judged")
    if len(stored) > MOST_ROWS:
        stored.sort(key=lambda row: row["outcome"] == "passed")
    return stored


def footnotes(run: Run) -> dict[str, str]:
    """Each note's mark. Many tests have the same one."""
    notes = dict.fromkeys(row["note"] for row in judged_rows(run)[:MOST_ROWS] if row["note"])
    return {note: f"[{number}]" for number, note in enumerate(notes, 1)}


def judged(run: Run) -> Grid:
    """Each test's outcome."""
    marks = footnotes(run)
    rows = [
        {
            "test": row["test"],
            "outcome": {"failed": "FAILED"}.get(row["outcome"], row["outcome"].replace("_", " ")),
            "measured": f"{row['subjects']:,}" if row["subjects"] > 0 else words.NOTHING,
            "median": amount(row["median"], row["unit"]),
            "worst": amount(row["worst"], row["unit"]),
            "held against": row["bases"].replace(",", ", "),
            "note": marks.get(row["note"], ""),
        }
        for row in judged_rows(run)
    ]
    return make_grid(rows, numeric=("measured", "median", "worst"), most=MOST_ROWS)


def json_list(run: Run, name: str) -> list[object]:
    try:
        found = json.loads(run.launch.attributes.get(name) or "[]")
    except (TypeError, ValueError):
        return []
    return found if isinstance(found, list) else []


def left_out(run: Run) -> Grid:
    entries = (entry for entry in json_list(run, "left_out") if isinstance(entry, dict))
    rows = [{name: str(entry.get(name, "")) for name in ("test", "reason")} for entry in entries]
    return make_grid(rows, most=MOST_ROWS)


def absent(run: Run) -> Grid:
    """The latest launch's."""
    names = {"host": "host", "local_rank": "GPU", "pci": "PCI", "uuid": "UUID", "reason": "reason"}
    rows = [
        {heading: str(row.get(name, "")) for name, heading in names.items()}
        for row in run.launch.rows("absent")
    ]
    return make_grid(rows, most=MOST_ROWS)


def facts(run: Run) -> dict[str, str]:
    level = run.launch.attributes.get("check_level")
    return {
        "Check": f"level {level}" if level else "",
        "Expected": str(run.launch.attributes.get("expect", "")),
        "Judged": words.listed(list(map(str, json_list(run, "judged_files"))), 6),
    }
