"""Which figures a run's report has. A page must stay quick to make, and short enough to read."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from .. import _words as words
from .._results import Run
from . import (
    curves,
    energy,
    groups,
    overlap,
    pairs,
    power,
    ranks,
    roofline,
    schedule,
    soak,
    swing,
    timeline,
)
from .chart import Chart
from .names import take_turns

MOST_LAUNCHES = 4


@dataclass(frozen=True)
class Kind:
    find: Callable[[Run], Iterator[Chart]]
    most: int
    by_launch: bool  # since a resumed run may have had other hosts, meters and peaks


@dataclass(frozen=True)
class Chosen:
    charts: list[Chart]
    more: bool  # the run has data for others of this kind


KINDS = {
    "roofline": Kind(roofline.charts, MOST_LAUNCHES, by_launch=True),
    "bandwidth": Kind(curves.charts, 24, by_launch=False),
    "groups": Kind(groups.charts, 4, by_launch=False),
    "ranks": Kind(ranks.charts, MOST_LAUNCHES, by_launch=True),
    "pairs": Kind(pairs.charts, 4, by_launch=False),
    "overlap": Kind(overlap.overlap_charts, 1, by_launch=False),
    "phases": Kind(overlap.phase_charts, MOST_LAUNCHES, by_launch=True),
    "timeline": Kind(timeline.charts, MOST_LAUNCHES, by_launch=True),
    "schedule": Kind(schedule.charts, schedule.MOST_CHARTS, by_launch=False),
    "power": Kind(power.charts, MOST_LAUNCHES, by_launch=True),
    "soak": Kind(soak.charts, MOST_LAUNCHES, by_launch=True),
    "swing": Kind(swing.charts, 2, by_launch=True),
    "energy": Kind(energy.charts, 1, by_launch=False),
}


def launches_shown(run: Run) -> list[Run]:
    every = run.by_launch()
    return words.thinned([each for each in every if each.cases] or every[-1:], MOST_LAUNCHES)


def find_charts(run: Run, kind: Kind) -> Iterator[Chart]:
    if not kind.by_launch or len(run.launches) == 1:
        yield from kind.find(run)
        return
    for each in launches_shown(run):
        launch = f"launch {each.launch.number}"
        for chart in kind.find(each):
            detail = f"{launch}, {chart.detail}" if chart.detail else launch
            yield replace(chart, name=f"{chart.name} {launch}", detail=detail)


def choose(run: Run, kind: Kind) -> Chosen:
    """Every workload gets a figure before any gets a second."""
    # Only the curves are many to a workload, and finding those reads nothing.
    room = None if kind.find is curves.charts else kind.most + 1
    found = list(enumerate(itertools.islice(find_charts(run, kind), room)))
    kept = itertools.islice(take_turns(found, lambda pair: pair[1].title), kind.most)
    return Chosen([chart for _, chart in sorted(kept)], len(found) > kind.most)


def report_charts(run: Run) -> dict[str, Chosen]:
    """A judge's page has its ranking in their place."""
    drawn = replace(run, cases=[]) if run.candidates else run
    return {name: choose(drawn, kind) for name, kind in KINDS.items()}


def flattened(chosen: dict[str, Chosen]) -> list[Chart]:
    return [chart for some in chosen.values() for chart in some.charts]
