"""The findings for a terminal 100 columns wide."""

from __future__ import annotations

import textwrap
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from .. import _words as words
from .._groups import gathered
from .._study import Point, Trial
from . import cells
from .analysis import Analysis, by_workload, families, family_names, names_of, split_settings
from .cautions import devices
from .cells import Cells
from .curves import Curve
from .tables import note_of

WIDTH = 100
INDENT = "  "
MOST_IN_FULL = 4
MOST_IN_BRIEF = 64
MOST_LISTED = 12
LOPSIDED = 1.25  # an interval wider than this factor is far from even about its figure
WIDEST_CELL = 30
HEADINGS = {"rate per device": "rate/device", "repeats": "runs"}


def plain(text: str) -> str:
    return words.printable(text).replace("\N{MICRO SIGN}", "u")


def paragraph(text: str, indent: str = INDENT) -> list[str]:
    return textwrap.wrap(
        plain(text),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent + INDENT,
        break_on_hyphens=False,
    )


def column_of(name: str, rows: Sequence[Cells]) -> list[str]:
    heading = "95% interval" if name.endswith(" 95%") else HEADINGS.get(name, name)
    texts = [plain(text) for text in (heading, *(row[name] for row in rows))]
    texts = [it if len(it) <= WIDEST_CELL else it[: WIDEST_CELL - 3] + "..." for it in texts]
    width = max(map(len, texts))
    return [it.ljust(width) if name in cells.TEXT_COLUMNS else it.rjust(width) for it in texts]


def table(rows: Sequence[Cells], keys: int = 2) -> Iterator[str]:
    """Empty columns go. Those that do not fit follow below, again after the first `keys`."""
    names = [n for n in rows[0] if any(row[n] not in ("", words.NOTHING) for row in rows)]
    rest = [column_of(name, rows) for name in names]
    first, rest = rest[:keys], rest[keys:]
    while True:
        shown = [*first, *rest[:1]]
        for column in (rest := rest[1:])[:]:
            if sum(len(INDENT + it[0]) for it in (*shown, column)) > WIDTH:
                break
            shown.append(rest.pop(0))
        yield from ("".join(INDENT + text for text in line).rstrip() for line in zip(*shown))
        if not rest:
            return
        yield ""


def incomplete(analysis: Analysis) -> list[Trial]:
    return [trial for trial in analysis.trials if trial.state != "complete"]


def losses(analysis: Analysis, curves: Sequence[Curve]) -> Iterator[str]:
    """Why points have no figure, or fewer repeats: each reason once, unless the heading gave it."""
    said = {(trial, trial.cause) for trial in incomplete(analysis)[:MOST_LISTED]}
    points = (
        replace(each, gaps=[gap for gap in each.gaps if (gap.trial, gap.reason) not in said])
        for curve in curves
        for each in curve.points
    )
    yield from listing(list(dict.fromkeys(note_of(each) for each in points if each.gaps)))


def listing(items: Sequence[str]) -> Iterator[str]:
    for item in items[:MOST_LISTED]:
        yield from paragraph(item)
    if len(items) > MOST_LISTED:
        yield f"{INDENT}and {len(items) - MOST_LISTED:,} more; --format json has them all"


def in_full(analysis: Analysis, curve: Curve) -> Iterator[str]:
    rows = [
        {
            **cells.point_cells(curve, each),
            "note": "base" if each is curve.base else "" if each.repeats else each.status,
        }
        for each in curve.points
    ]
    for row in cells.extrapolated_cells(curve, analysis.forecasts[curve]):
        spread = row["note"].partition(": ")[2]
        rows.append({**row, "efficiency 95%": spread and f"~{spread}", "note": "extrapolated"})
    # A speed-up's interval is its efficiency's, and the time's little else.
    unsaid = [
        "speed-up 95%",
        *(["time 95%"] if curve.kind != "collective" and curve.beyond_base else []),
    ]
    yield from table([{n: text for n, text in row.items() if n not in unsaid} for row in rows])
    if costs := cells.cost_cells(curve):
        yield ""
        yield from table(costs)
    yield from losses(analysis, [curve])


def brief_row(analysis: Analysis, curve: Curve, headings: dict[Point, str]) -> Cells:
    row, forecast = dict.fromkeys(headings.values(), ""), analysis.forecasts[curve]
    for it, guess in zip(forecast.predicted, cells.extrapolated_cells(curve, forecast)):
        row[headings[it.point]] = guess["efficiency"]
    for each in curve.points:
        efficiency = curve.efficiency(each)
        half = 50 * (efficiency.high - efficiency.low)
        text = cells.share(efficiency.value) + (f"+-{half:.0f}" if half >= 0 else "")
        if efficiency.factor > LOPSIDED:
            ends = f"{100 * efficiency.low:.0f}-{100 * efficiency.high:.0f}"
            text = f"{cells.share(efficiency.value)} ({ends})"
        if each is curve.base:
            text = cells.seconds(each.time_s.value)
        row[headings[each.point]] = text + "!" * each.at_fault if each.repeats else each.status
    missed = f"{forecast.test_error:+.1%}" if forecast.test else ""
    return {**row, "below threshold": cells.drop_cell(analysis, curve), "test error": missed}


def in_brief(analysis: Analysis, every: Sequence[Curve]) -> Iterator[str]:
    """A row for each curve, and a column for each point."""
    curves = words.thinned(every, MOST_IN_BRIEF)
    ahead = {it.point for curve in curves for it in analysis.forecasts[curve].predicted}
    points = sorted({each.point for curve in curves for each in curve.points} | ahead)
    by_nodes = len({point.nodes for point in points} - {0}) == len(points)
    headings = {
        p: f"{p.nodes:,}"
        if by_nodes
        else f"{p.nodes}x{p.ranks_per_node}"
        if p.nodes
        else f"{p.ranks:,}"
        for p in points
    }
    rows = [
        {
            "curve": str(curve.number),
            **{f"{name} ": words.setting(name, value) for name, value in own.items()},
            **brief_row(analysis, curve, headings),
        }
        for curve, own in zip(curves, split_settings(curves)[1])
    ]
    across = "nodes" if by_nodes else "nodes x ranks on each"
    key = f"Efficiency by {across}, with the time at the base"
    for mark, meaning in (
        ("+-", "+- is half the 95% interval"),
        (" (", "a wide interval is in brackets"),
        ("!", "! has lost a run"),
        ("?", "? is within an interval"),
        ("~", "~ is extrapolated, and the test error that of the largest point when left out"),
    ):
        key += f"; {meaning}" * any(mark in text for row in rows for text in row.values())
    some = f" These are {len(curves)} of {len(every):,} curves." if len(curves) < len(every) else ""
    yield from paragraph(f"{key}.{some} For a curve's full table, choose it with --where.")
    yield from table(rows, keys=1)
    yield from losses(analysis, curves)


def family_lines(analysis: Analysis, family: Sequence[Curve], title: str) -> Iterator[str]:
    yield ""
    yield from paragraph(f"{family[0].workload}  {title}", indent="")
    if brief := len(family) > MOST_IN_FULL:
        yield from in_brief(analysis, family)
    else:
        for curve, name in zip(family, names_of(family)):
            if name:
                yield from paragraph(f"curve {curve.number}: {name}", indent=" ")
            yield from in_full(analysis, curve)
    for remark in cells.shared_remarks(analysis, family, brief)[: 2 * MOST_LISTED]:
        yield from paragraph(remark)


def fit_lines(analysis: Analysis) -> Iterator[str]:
    for workload, sweeps in by_workload(analysis.sweeps).items():
        shared = split_settings(sweeps)[0]
        yield ""
        yield from paragraph(f"{workload}, as latency + size / bandwidth  {shared}", indent="")
        for sweep, name in zip(sweeps, names_of(sweeps)):
            yield from paragraph(name, indent=" ")
            yield from table(cells.fit_cells(sweep.fits))
        for remark in cells.fit_remarks([fit for sweep in sweeps for fit in sweep.fits]):
            yield from paragraph(remark)


def heading(analysis: Analysis) -> Iterator[str]:
    trials = analysis.trials
    states = ", ".join(f"{n:,} {state}" for state, n in Counter(t.state for t in trials).items())
    on = "; ".join(devices(trials))
    yield from paragraph(f"{words.counted(len(trials), 'run')}: {states}{on and f'; on {on}'}", "")
    yield from listing([trial.fate for trial in incomplete(analysis)])
    loud = gathered(
        (warning.text, trial.name)
        for trial in trials
        for warning in (trial.run.warnings(loud=True) if trial.run else ())
    )
    yield from listing(
        [f"Warning for {words.listed(names, 4)}: {text}" for text, names in loud.items()]
    )
    yield from listing(analysis.notes)


def lines(analysis: Analysis) -> Iterable[str]:
    yield from heading(analysis)
    every = families(analysis.curves, analysis.options.by)
    for family, title in zip(every, family_names(every, whole=True)):
        yield from family_lines(analysis, family, title)
    yield from fit_lines(analysis)
