"""The page of a scaling study."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePath

from .. import _words as words
from .._plots import scaling
from .._results import Caution
from .._scaling import Measured, Series, find_series
from .._study import LOG_LINES, UNFINISHED, Point, Study, Trial
from . import notices
from .figures import Picture, uri_of
from .grid import Grid, make_grid
from .page import load_template

MOST_HOSTS = 4
MOST_LOGS = 8
MOST_TABLED_CASES = 200


@dataclass(frozen=True)
class Block:
    workload: str
    shared: str
    picture: Picture | None
    drawn: Grid
    others: Grid
    left_out: int


def trial_row(trial: Trial) -> dict[str, str]:
    ranks = [rank for launch in trial.run.launches for rank in launch.ranks] if trial.run else []
    return {
        "point": trial.name,
        "nodes": f"{trial.point.nodes:,}",
        "ranks": f"{trial.point.ranks:,}",
        "job": trial.job,
        "hosts": words.listed(list(dict.fromkeys(rank.host for rank in ranks)), MOST_HOSTS),
        "state": trial.state,
        "note": trial.cause,
    }


def warnings(study: Study, loud: bool) -> list[tuple[str, Caution]]:
    """Each with the trials that had it."""
    names: dict[Caution, list[str]] = {}
    for trial in study.trials:
        for warning in notices.warnings(trial.run, loud) if trial.run else ():
            names.setdefault(warning, []).append(trial.name)
    return [(words.listed(names[warning], 6), warning) for warning in names][
        : notices.MOST_WARNINGS
    ]


def devices(study: Study) -> dict[str, list[str]]:
    """With the trials that had each. A CPU rank is only as large as its share of the cores."""
    names: dict[str, list[str]] = {}
    for trial in study.trials:
        kinds = {
            f"{rank.device}, {words.counted(rank.threads, 'thread')} a rank"
            if launch.backend == "cpu"
            else rank.device
            for launch in (trial.run.launches if trial.run else ())
            for rank in launch.ranks
        }
        for kind in sorted(kinds):
            names.setdefault(kind, []).append(trial.name)
    return names


def spread(values: Sequence[float]) -> str:
    if len(values) < 2:
        return words.NOTHING
    return f"{words.si(min(values), 's')} to {words.si(max(values), 's')}"


def figures(series: Series, measured: Measured) -> dict[str, str]:
    speed_up, efficiency = series.speed_up(measured), series.efficiency(measured)
    return {
        "nodes": f"{measured.point.nodes:,}",
        "ranks": f"{measured.point.ranks:,}",
        "repeats": str(len(measured.times_s)),
        "time": words.si(measured.time_s, "s"),
        "range": spread(measured.times_s),
        "rate per device": words.si(measured.rate, series.unit),
        "speed-up": f"{speed_up:.2f}" if math.isfinite(speed_up) else words.NOTHING,
        "efficiency": words.percent(efficiency, decimals=int(efficiency < 0.0995)),
    }


def grid_of(named: Sequence[tuple[str, Series]], warned: set[Point]) -> Grid:
    rows = [
        {
            "case": str(series.case.case) if measured is series.base else "",
            "settings": name if measured is series.base else "",
            **figures(series, measured),
            "note": "; ".join(
                ["base"] * (measured is series.base)
                + ["see the warning"] * (measured.point in warned)
            ),
        }
        for name, series in named
        for measured in series.measured
    ]
    return make_grid(rows, numeric=figures(named[0][1], named[0][1].base) if named else ())


def picture_of(named: Sequence[tuple[str, Series]], cases: int, points: list[Point]) -> Picture:
    bases = sorted({series.base.point for _, series in named})
    caption = f"Against a base of {' or '.join(map(str, bases))}. Dashes are the ideal."
    if any(len(measured.rates) > 1 for _, series in named for measured in series.measured):
        caption += " Lines join the medians of the repeats, which are the pale dots."
    if cases > len(named):
        caption += f" These are {len(named)} of {cases:,} cases."
    title = f"Scaling of {named[0][1].case.workload}"
    return Picture(title, "", caption, uri_of(scaling.plot(named, points)))


def block_of(every: Sequence[Series], points: list[Point], warned: set[Point]) -> Block:
    shared, varying = words.split_settings([series.case.settings for series in every])
    named = [
        (words.settings({name: series.case.settings.get(name) for name in varying}), series)
        for series in every
    ]
    curves = [pair for pair in named if len(pair[1].measured) > 1]
    drawn = words.thinned(curves or named, scaling.MOST_SERIES)
    others = [pair for pair in named if not any(pair is each for each in drawn)]
    tabled = words.thinned(others, MOST_TABLED_CASES)
    return Block(
        every[0].case.workload,
        words.settings(shared),
        picture_of(drawn, len(named), points) if curves else None,
        grid_of(drawn, warned),
        grid_of(tabled, warned),
        len(others) - len(tabled),
    )


def blocks(study: Study) -> list[Block]:
    runs = [(trial.point, trial.run) for trial in study.trials if trial.run]
    points = sorted({trial.point for trial in study.trials})
    warned = {point for point, run in runs if notices.warnings(run, loud=True)}
    workloads: dict[str, list[Series]] = {}
    for series in find_series(runs):
        workloads.setdefault(series.case.workload, []).append(series)
    return [block_of(every, points, warned) for every in workloads.values()]


def render_study(study: Study) -> str:
    states = Counter(trial.state for trial in study.trials)
    unfinished = [trial for trial in study.trials if trial.state in UNFINISHED]
    wrong = [t.name for t in unfinished if t.run and any(c.status == "wrong" for c in t.run.cases)]
    logs = [(t.name, t.log.lines[-LOG_LINES:]) for t in unfinished if t.log and t.log.lines]
    kinds = devices(study)
    scales = {c.params.get("scale") for t in study.trials if t.run for c in t.run.cases} - {None}
    return load_template("study.html").render(
        title=study.label or f"scaling of {PurePath(study.subject).name}",
        facts={
            "Command": study.command,
            "Plan": f"{words.counted(study.planned_cases, 'case')} on the {study.backend} back end",
            "Scaling": " and ".join(sorted(map(str, scales))),
            "Device": "; ".join(kinds),
        },
        tally=", ".join(f"{count:,} {state}" for state, count in states.items()),
        unfinished=unfinished,
        wrong=words.listed(wrong, 6),
        loud_warnings=warnings(study, loud=True),
        warnings=warnings(study, loud=False),
        devices={kind: words.listed(names, 6) for kind, names in kinds.items()},
        trials=make_grid([trial_row(trial) for trial in study.trials], numeric=("nodes", "ranks")),
        blocks=blocks(study),
        logs=dict(logs[:MOST_LOGS]),
    )
