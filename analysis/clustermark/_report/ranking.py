"""What `judge` found: the ranking, the best variants, and why the rest were rejected."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .. import _words as words
from .._candidates import fast_p, is_scored
from .._hdf5 import Row
from .._results import Run
from .grid import Grid, make_grid

MOST_ROWS = 100
MOST_SHAPES = 30
MOST_TUNED = 10
MOST_MESSAGES = 20
THRESHOLDS = (0, 0.5, 1, 2)


@dataclass(frozen=True)
class Ranking:
    tally: str
    fast: dict[str, str]
    right: Grid
    shapes: Grid
    tuned: list[tuple[str, str, Grid]]  # a name, its variants in words, and the best by shape
    rest: Grid
    messages: list[tuple[str, str]]  # whose, and what


def figure(row: Row, name: str) -> float:
    value = row.get(name)
    return float(value) if isinstance(value, (int, float)) else math.nan


def times(speedup: float) -> str:
    if not math.isfinite(speedup):
        return words.NOTHING
    return (f"{speedup:#.3g}" if speedup < 99.95 else f"{speedup:.0f}") + "\N{MULTIPLICATION SIGN}"


def tuning(values: Row | None) -> str:
    return words.settings(values or {})


def note(row: Row) -> str:
    skipped = any(shape["status"] == "skipped" for shape in row["shapes"] or ())
    notes = {
        "FLAGGED: faster than the device's limit allows, so not scored": row["below_limit"],
        "not scored, since it declines a timed shape": skipped,
        tuning(row["tuning"]): row["tuning"],
        "not repeatable": row["repeatable"] is False,
        "declines some shapes": row["declined"] and not skipped,
    }
    return "; ".join(text for text, applies in notes.items() if applies)


def right(rows: Sequence[Row]) -> Grid:
    several = len({row["operation"] for row in rows}) > 1
    cells = [
        {
            "place": str(row["place"]) if is_scored(row) else words.NOTHING,
            "candidate": row["name"],
            "operation": row["operation"] if several else "",
            "note": note(row),
            "time": words.si(row["time_s"], "s"),
            "of peak": words.percent(row["peak_fraction"]),
            "SOL score": f"{row['sol_score']:.2f}" if row["sol_score"] >= 0 else words.NOTHING,
            "energy": words.si(row["energy_j"], "J"),
            "speed-up": times(row["speedup"]),
        }
        for row in rows
    ]
    numeric = ("place", "time", "of peak", "SOL score", "energy", "speed-up")
    grid = make_grid(cells, numeric, MOST_ROWS)
    scored = [row["speedup"] for row in rows if is_scored(row)]
    return replace(grid, bars=[row["speedup"] / max(1, *scored) for row in rows] if scored else [])


def shapes(rows: Sequence[Row]) -> Grid:
    """The winner at each timed shape, of any variant."""
    winners: dict[tuple[str, str], tuple[Row, Row]] = {}
    for row in rows:
        for shape in row["best"] or row["shapes"] or ():
            rival = winners.setdefault((row["operation"], shape["shape"]), (row, shape))[1]
            if not figure(rival, "speedup") >= figure(shape, "speedup") and shape.get("speedup"):
                winners[row["operation"], shape["shape"]] = row, shape
    cells = [
        {
            "shape": f"{operation} {name}",
            "fastest": f"{row['name']} {tuning(shape.get('time_tuning'))}".strip(),
            "time": words.si(figure(shape, "time_s"), "s"),
            "speed-up": times(figure(shape, "speedup")),
        }
        for (operation, name), (row, shape) in winners.items()
        if shape.get("speedup")
    ]
    return make_grid(cells, ("time", "speed-up"), MOST_SHAPES)


def tally(rows: Sequence[Row]) -> str:
    counts = Counter(row["status"] for row in rows)
    said = [f"{counts[status]:,} {status}" for status in ("ok", "wrong", "failed")]
    return ", ".join(said + [f"{counts['not_run']:,} not judged"] * bool(counts["not_run"]))


def tuned(row: Row) -> tuple[str, str, Grid]:
    cells = [
        {
            "shape": best["shape"],
            "fastest": tuning(best["time_tuning"]),
            "time": words.si(figure(best, "time_s"), "s"),
            "speed-up": times(figure(best, "speedup")),
            "least energy": tuning(best["energy_tuning"]),
            "energy": words.si(figure(best, "energy_j"), "J"),
        }
        for best in row["best"]
    ]
    variants = f"{words.counted(len(row['variants']), 'variant')}: {tally(row['variants'])}"
    return row["name"], variants, make_grid(cells, ("time", "speed-up", "energy"), MOST_SHAPES)


def rest(rows: Sequence[Row]) -> Grid:
    cells = [
        {
            "candidate": f"{row['name']} {tuning(row['tuning'])}".strip(),
            "status": {"wrong": "WRONG", "not_run": "not judged"}.get(row["status"], row["status"]),
            "gate": row["gate"],
            "shape": row["shape"],
            "reason": row["reason"],
        }
        for row in rows
    ]
    return make_grid(cells, most=MOST_ROWS)


def messages(rows: Sequence[Row]) -> list[tuple[str, str]]:
    found = []
    for row in rows:
        compiled = row["gate"] != "compile"
        if text := row["output" if compiled else "compiler_message"]:
            found.append((f"{row['name']}: {'its output' if compiled else 'the compiler'}", text))
    return found[:MOST_MESSAGES]


def ranking(run: Run) -> Ranking:
    rows = run.candidates
    good = [row for row in rows if row["status"] == "ok"]
    others = [row for row in rows if row["status"] != "ok"]
    return Ranking(
        f"{words.counted(len(rows), 'candidate')}: {tally(rows)}",
        {f"{p:g}": f"{fast_p(rows, p):.3g}" for p in THRESHOLDS},
        right(good),
        shapes(good),
        [tuned(row) for row in [row for row in good if row["best"]][:MOST_TUNED]],
        rest(others),
        messages(others),
    )
