"""A comparison as text, Markdown or JSON."""

from __future__ import annotations

import json
import math
import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass

from .. import _words as words
from .._hdf5 import Row
from .._results import Run
from .comparison import Comparison, Estimate, Result, Straggler, basis_of
from .intervals import CONFIDENCE
from .matching import HOPS_UNKNOWN, Match

WIDTH = 100
MOST_ROWS = 20
LONGEST_CELL = 300
WIDEST_FIXED_COLUMN = 36
HEADINGS = {
    "wrong": "Wrong results",
    "slower": "Slower",
    "failed": "Failed in NEW",
    "missing": "Missing from NEW",
    "unclear": "Too noisy to tell",
    "faster": "Faster",
    "same": "No clear change",
    "dropped": "Groups or paths that NEW's hosts do not have",
    "added": "Only in NEW",
    "untimed": "Timed on neither side",
}
COUNTED = {
    "unclear": "too noisy to tell",
    "same": "with no clear change",
    "untimed": "timed on neither side",
}
FIGURES = ("change", "interval", "old", "new")
# What could start emphasis, a link, HTML, an entity, mathematics, a mention or a new cell.
MARKUP = re.compile(
    r"[\\`*\[\]<>&|~$@#!]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.IGNORECASE
)


@dataclass(frozen=True)
class Table:
    heading: str
    columns: Sequence[str]
    rows: list[list[str]]
    left_out: int = 0


def signed(*fractions: float) -> str:
    """One change, or an interval's ends: in percent, or all as factors if any is tenfold."""
    if max(fractions) < 9:
        return " to ".join(f"{100 * it:+.1f}%" for it in fractions)
    return " to ".join(f"x{1 + it:.2g}" if it < 9 else f"x{1 + it:.0f}" for it in fractions)


def plain_percent(fraction: float) -> str:
    return f"{100 * fraction:.3g}%"


def figures(estimate: Estimate | None) -> list[str]:
    if not estimate:
        return [words.NOTHING] * len(FIGURES)
    low, high = estimate.interval
    interval = signed(low, high) if high < 1e6 else "unknown"
    times = [
        words.si(it, "s").replace("\N{MICRO SIGN}", "u") for it in (estimate.old_s, estimate.new_s)
    ]
    return [signed(estimate.change), interval, *times]


def side_line(name: str, runs: Sequence[Run]) -> str:
    def said(run: Run) -> str:
        marks = [f'"{run.launch.label}"'] if run.launch.label else []
        marks += ["imported"] * run.imported + ["resumed"] * run.resumed
        marks += [f"check: {run.verdict}"] if run.verdict else []
        if not run.complete:
            marks.append(f"unfinished, with {run.progress.replace(' its ', ' ')}")
        return f"{run.path} ({', '.join(marks)})" if marks else str(run.path)

    unfinished_first = sorted(runs, key=lambda run: run.complete)
    return f"{name}: {words.listed([said(run) for run in unfinished_first], 4)}"


def headline(comparison: Comparison) -> str:
    counts = [
        f"{n:,} {COUNTED.get(outcome, outcome)}" for outcome, n in comparison.counts.items() if n
    ]
    text = ", ".join(counts)
    if slowed := len({it.devices for it in comparison.stragglers}):
        text += f"; {slowed:,} of the devices or pairs slower on their own"
    if not any(result.estimate for result in comparison.results):
        text += "; no case has a time on both sides"
    unsure = comparison.verdict == "OK" and comparison.counts["unclear"]
    return f"{'NO CLEAR REGRESSION' if unsure else comparison.verdict}: {text.lstrip('; ')}"


def method(comparison: Comparison) -> str:
    noise = plain_percent(comparison.noise)
    text = (
        f"Changes are in time, so + is slower. One counts if it is over "
        f"{plain_percent(comparison.threshold)} and its interval leaves out 0. The intervals hold "
        f"all at once with {CONFIDENCE:.0%} confidence. "
    )
    if math.isnan(comparison.measured_noise):
        text += (
            f"With one run a side, the noise from run to run is assumed to be {noise} (--noise)."
        )
        if comparison.scatter > 1.5 * comparison.noise:
            text += (
                f" The changes scatter as a noise of {words.percent(comparison.scatter, 1)} would "
                "make them, so repeat the runs before you trust any one."
            )
    else:
        text += f"The repeats differ by about {words.percent(comparison.measured_noise, 1)}; "
        text += f"the noise is assumed to be at least {noise} (--noise)."
    if any(it.estimate and basis_of(it.match) != "time_s" for it in comparison.results):
        text += " Imported logs are compared by their mean times."
    return text


def title(match: Match, with_shape: bool) -> str:
    case, job = match.first.case, match.first.job
    text = case.title
    if with_shape and job.ranks_on:
        ranks, nodes = len(job.launch.ranks), len(job.ranks_on)
        text += f", {words.counted(ranks, 'rank')} on {words.counted(nodes, 'node')}"
    return f"{text}: {match.part}" if match.part not in ("", HOPS_UNKNOWN) else text


def straggler_rows(slow: Sequence[Straggler], with_shape: bool) -> Iterator[list[str]]:
    before = None
    for it in slow:
        case = "the same case" if it.match is before else title(it.match, with_shape)
        basis = "" if it.in_old else " (not in OLD, so against its slowest)"
        yield [*figures(it.estimate), f"{' with '.join(map(str, it.devices))} in {case}{basis}"]
        before = it.match


def tables(comparison: Comparison, everything: bool) -> Iterator[Table]:
    jobs = [result.match.first.job for result in comparison.results]
    shapes = len({(len(job.launch.ranks), len(job.ranks_on)) for job in jobs}) > 1
    most = None if everything else MOST_ROWS

    def described(result: Result) -> str:
        notes = f" ({'; '.join(result.notes)})" if result.notes else ""
        return title(result.match, shapes) + notes

    for outcome, heading in HEADINGS.items():
        every = [result for result in comparison.results if result.outcome == outcome]
        if outcome != "same":
            every.sort(key=lambda it: -abs(math.log1p(it.estimate.change)) if it.estimate else 0)
        # A short comparison may as well show every figure.
        hidden = outcome == "untimed" or (outcome == "same" and len(every) > MOST_ROWS)
        if every and (everything or not hidden):
            timed = any(result.estimate for result in every)
            rows = [[*figures(it.estimate) * timed, described(it)] for it in every[:most]]
            yield Table(heading, (*FIGURES * timed, "case"), rows, len(every) - len(rows))
        if outcome == "slower" and (slow := comparison.stragglers):
            rows = list(straggler_rows(slow[:most], shapes))
            yield Table(
                "Slower devices and pairs", (*FIGURES, "which"), rows, len(slow) - len(rows)
            )
    if comparison.changes:
        rows = [[it.what, it.old, it.new] for it in comparison.changes]
        yield Table("What else changed", ("what", "old", "new"), rows)


def shortened(cell: str) -> str:
    return words.printable(cell if len(cell) <= LONGEST_CELL else cell[: LONGEST_CELL - 3] + "...")


def wrapped(text: str, width: int, indent: str = "") -> list[str]:
    return textwrap.wrap(text, width, subsequent_indent=indent, break_on_hyphens=False) or [""]


def text_table(table: Table) -> Iterator[str]:
    rows = [list(table.columns), *([shortened(cell) for cell in row] for row in table.rows)]
    widths = [min(max(map(len, column)), WIDEST_FIXED_COLUMN) for column in zip(*rows)][:-1]
    widths.append(WIDTH - sum(widths) - 2 * len(table.columns))
    align = str.rjust if table.columns[0] == FIGURES[0] else str.ljust
    for row in rows:
        cells = [wrapped(cell, width, "  ") for cell, width in zip(row, widths)]
        for line in range(max(map(len, cells))):
            *fixed, last = (cell[line] if line < len(cell) else "" for cell in cells)
            yield "  ".join(["", *map(align, fixed, widths), last]).rstrip()


def more(table: Table) -> str:
    return f"and {table.left_out:,} more; --all lists them"


def closing(comparison: Comparison) -> list[str]:
    return [] if comparison.changes else ["Nothing else that the files record has changed."]


def as_text(comparison: Comparison, everything: bool) -> str:
    lines = []
    for text in (
        headline(comparison),
        side_line("OLD", comparison.old),
        side_line("NEW", comparison.new),
    ):
        lines += wrapped(words.printable(text), WIDTH, "     ")
    for table in tables(comparison, everything):
        lines += ["", table.heading, *text_table(table)]
        lines += [f"  {more(table)}"] if table.left_out else []
    for text in (*closing(comparison), method(comparison)):
        lines += ["", *wrapped(text, WIDTH)]
    return "\n".join(lines) + "\n"


def escaped(text: str) -> str:
    entities = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}
    return MARKUP.sub(lambda it: entities.get(it[0], "\\" + it[0]), words.printable(text))


def as_markdown(comparison: Comparison, everything: bool) -> str:
    lines = [f"## {headline(comparison)}", ""]
    lines += [
        f"- {escaped(side_line(*it))}" for it in (("OLD", comparison.old), ("NEW", comparison.new))
    ]
    for table in tables(comparison, everything):
        numbers = len(FIGURES) if table.columns[0] == FIGURES[0] else 0
        rule = ["--:"] * numbers + ["---"] * (len(table.columns) - numbers)
        body = ([escaped(shortened(cell)) for cell in row] for row in table.rows)
        lines += ["", f"### {table.heading}", ""]
        lines += [f"| {' | '.join(row)} |" for row in (table.columns, rule, *body)]
        lines += ["", more(table)] if table.left_out else []
    for text in (*closing(comparison), method(comparison)):
        lines += ["", text]
    return "\n".join(lines) + "\n"


def finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def json_row(match: Match, estimate: Estimate | None) -> Row:
    case, job = match.first.case, match.first.job
    row: Row = {
        "key": case.key,
        "workload": case.workload,
        "impl": case.impl,
        "params": case.params,
    }
    row.update({"part": match.part or None, "basis": basis_of(match)})
    it = estimate
    values = (it.old_s, it.new_s, it.change, *it.interval) if it else (math.nan,) * 5
    numbers = dict(zip(("old_s", "new_s", "change", "low", "high"), map(finite, values)))
    return {**row, "nodes": len(job.ranks_on) or None, **numbers}


def as_json(comparison: Comparison, _: bool) -> str:
    def files(runs: Sequence[Run]) -> list[Row]:
        return [
            {"path": str(it.path), "label": it.launch.label, "complete": it.complete} for it in runs
        ]

    cases = [
        {
            "outcome": it.outcome,
            **json_row(it.match, it.estimate),
            "old_runs": it.runs[0],
            "new_runs": it.runs[1],
            "notes": it.notes,
        }
        for it in comparison.results
    ]
    devices = [
        {
            "devices": [asdict(device) for device in it.devices],
            "in_old": it.in_old,
            **json_row(it.match, it.estimate),
        }
        for it in comparison.stragglers
    ]
    whole = {
        "verdict": comparison.verdict,
        "old": files(comparison.old),
        "new": files(comparison.new),
        "threshold": comparison.threshold,
        "confidence": CONFIDENCE,
        "assumed_noise": comparison.noise,
        "measured_noise": finite(comparison.measured_noise),
        "counts": comparison.counts,
        "cases": cases,
        "slower_devices": devices,
        "changes": [asdict(it) for it in comparison.changes],
    }
    return json.dumps(whole, indent=2) + "\n"


PRINTERS = {"text": as_text, "markdown": as_markdown, "json": as_json}
