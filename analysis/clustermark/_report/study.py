"""The page of a scaling study."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from .. import _words as words
from .._groups import gathered
from .._plots.chart import Chart
from .._plots.style import MOST_CURVES
from .._results import MOST_WARNINGS, Caution
from .._scaling import cells, charts
from .._scaling.analysis import (
    Analysis,
    by_workload,
    families,
    family_names,
    names_of,
    split_settings,
)
from .._scaling.cautions import devices
from .._scaling.cells import Cells
from .._scaling.curves import Curve
from .._scaling.fit import Sweep
from .._scaling.inputs import folder_names
from .._scaling.tables import hosts_of
from .._study import LOG_LINES, UNFINISHED, Trial
from .figures import Picture, picture_of
from .grid import Grid, make_grid
from .page import load_template

MOST_HOSTS = 4
MOST_LOGS = 8
MOST_RUNS = 200
MOST_RUNS_UNFOLDED = 16
MOST_TABLED_CASES = 200
MOST_FIGURES_OF_A_WORKLOAD = 4


@dataclass(frozen=True)
class Block:
    workload: str
    shared: str
    pictures: list[Picture]
    remarks: list[str]
    summary: Grid
    drawn: Grid
    costs: Grid
    others: Grid
    left_out: int


@dataclass(frozen=True)
class Fitted:
    workload: str
    shared: str
    pictures: list[Picture]
    remarks: list[str]
    lines: Grid


def grid_of(rows: Sequence[Cells]) -> Grid:
    return make_grid(
        rows, numeric=[n for row in rows[:1] for n in row if n not in cells.TEXT_COLUMNS]
    )


def bare_picture(chart: Chart) -> Picture:
    """Under a heading that has its settings already."""
    return picture_of(replace(chart, detail=""))


def trial_row(trial: Trial) -> Cells:
    return {
        "point": trial.name,
        "nodes": cells.count(trial.point.nodes),
        "ranks": cells.count(trial.point.ranks),
        "job": trial.job,
        "hosts": words.listed(hosts_of(trial), MOST_HOSTS),
        "state": trial.state,
        "note": trial.cause,
    }


def trial_grid(trials: Sequence[Trial]) -> Grid:
    """Of too many, those that are not complete come first."""
    shown = set(sorted(trials, key=lambda trial: trial.state == "complete")[:MOST_RUNS])
    return grid_of([trial_row(trial) for trial in trials if trial in shown])


def warnings(trials: Sequence[Trial], loud: bool) -> list[tuple[str, Caution]]:
    """Each with the trials that had it."""
    names = gathered(
        (warning, trial.name)
        for trial in trials
        for warning in (trial.run.warnings(loud) if trial.run else ())
    )
    return [(words.listed(names[it], 6), it) for it in list(names)[:MOST_WARNINGS]]


def named_rows(curve: Curve, name: str, rows: Iterable[Cells]) -> list[Cells]:
    return [
        {"curve": "" if number else str(curve.number), "settings": "" if number else name, **row}
        for number, row in enumerate(rows)
    ]


def point_grid(analysis: Analysis, curves: Sequence[Curve], names: dict[Curve, str]) -> Grid:
    rows = []
    for curve in curves:
        own = [cells.point_cells(curve, each) for each in curve.points]
        own += cells.extrapolated_cells(curve, analysis.forecasts[curve])
        rows += named_rows(curve, names[curve], own)
    # With every interval, the table would not fit the paper.
    compared = any(row["efficiency 95%"] != words.NOTHING for row in rows)
    for row in rows:
        del row["speed-up 95%"]
        if compared:
            del row["time 95%"]
    return grid_of(rows)


def summary_row(analysis: Analysis, curve: Curve) -> Cells:
    last, forecast = curve.measured[-1], analysis.forecasts[curve]
    figures = cells.point_cells(curve, last)
    return {
        "largest point": str(last.point),
        **{name: figures[name] for name in ("speed-up", "efficiency", "efficiency 95%")},
        "below threshold": cells.drop_cell(analysis, curve),
        "test of the extrapolation": f"{forecast.test_error:+.1%}" if forecast.test else "",
    }


def block_of(analysis: Analysis, family: Sequence[Curve], title: str, with_pictures: bool) -> Block:
    names = dict(zip(family, names_of(family)))
    lines = charts.drawn_of(family)
    drawn = lines or words.thinned(family, MOST_CURVES)
    others = [curve for curve in family if curve not in drawn]
    tabled = words.thinned(others, MOST_TABLED_CASES)
    every = charts.family_charts(analysis, family, "", apart=False) if with_pictures else ()
    brief = len(lines) > 2
    summary = [named_rows(it, names[it], [summary_row(analysis, it)])[0] for it in lines if brief]
    return Block(
        family[0].workload,
        title,
        list(map(bare_picture, every)),
        cells.shared_remarks(analysis, drawn, brief),
        grid_of(summary),
        point_grid(analysis, drawn, names),
        grid_of([row for it in drawn for row in named_rows(it, names[it], cells.cost_cells(it))]),
        point_grid(analysis, tabled, names),
        len(others) - len(tabled),
    )


def blocks(analysis: Analysis) -> list[Block]:
    every = families(analysis.curves, analysis.options.by)
    pictured = {
        first
        for firsts in by_workload(family[0] for family in every).values()
        for first in words.thinned(firsts, MOST_FIGURES_OF_A_WORKLOAD)
    }
    titled = zip(every, family_names(every, whole=True))
    return [block_of(analysis, family, title, family[0] in pictured) for family, title in titled]


def fitted_of(sweeps: Sequence[Sweep]) -> Fitted:
    names = dict(zip(sweeps, names_of(sweeps)))
    pictures = [
        picture_of(replace(charts.fit_chart(sweep, ""), detail=names[sweep]))
        for sweep in words.thinned(sweeps, MOST_FIGURES_OF_A_WORKLOAD)
    ]
    rows = [
        {"settings": "" if number else names[sweep], **row}
        for sweep in sweeps
        for number, row in enumerate(cells.fit_cells(sweep.fits))
    ]
    remarks = list(cells.fit_remarks([fit for sweep in sweeps for fit in sweep.fits]))
    workload, shared = sweeps[0].settings["workload"], split_settings(sweeps)[0]
    return Fitted(workload, shared, pictures, remarks, grid_of(rows))


def title_and_facts(analysis: Analysis) -> tuple[str, dict[str, str]]:
    folders = words.listed(list(folder_names(analysis.trials).values()), 6)
    kinds = sorted({curve.kind for curve in analysis.curves} & {"strong", "weak"})
    facts = {"Scaling": " and ".join(kinds), "Device": "; ".join(devices(analysis.trials))}
    facts["Threshold"] = f"{100 * analysis.options.threshold:g}% efficiency"
    if len(analysis.studies) != 1 or len(analysis.studies[0].trials) != len(analysis.trials):
        return f"scaling of {folders}", facts
    study = analysis.studies[0]
    plan = f"{words.counted(study.planned_cases, 'case')} on the {study.backend} back end"
    title = study.label or f"scaling of {PurePath(study.subject).name}"
    return title, {"Command": study.command, "Plan": plan, **facts}


def render_study(analysis: Analysis) -> str:
    trials = analysis.trials
    states = Counter(trial.state for trial in trials)
    unfinished = [trial for trial in trials if trial.state in UNFINISHED]
    wrong = [t.name for t in unfinished if t.run and any(c.status == "wrong" for c in t.run.cases)]
    logs = [(t.name, t.log.lines[-LOG_LINES:]) for t in unfinished if t.log and t.log.lines]
    title, facts = title_and_facts(analysis)
    return load_template("study.html").render(
        title=title,
        facts=facts,
        tally=", ".join(f"{count:,} {state}" for state, count in states.items()),
        unfinished=unfinished,
        submitted=bool(analysis.studies),
        wrong=words.listed(wrong, 6),
        loud_warnings=warnings(trials, loud=True),
        warnings=warnings(trials, loud=False),
        devices={kind: words.listed(names, 6) for kind, names in devices(trials).items()},
        notes=analysis.notes,
        trials=trial_grid(trials),
        lost=trial_grid([trial for trial in trials if trial.state != "complete"]),
        run_count=len(trials),
        folded=len(trials) > MOST_RUNS_UNFOLDED,
        blocks=blocks(analysis),
        fits=[fitted_of(sweeps) for sweeps in by_workload(analysis.sweeps).values()],
        logs=dict(logs[:MOST_LOGS]),
    )
