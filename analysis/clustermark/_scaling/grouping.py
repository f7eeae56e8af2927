"""Sorts readings into curves, so that only like runs share one, and finds what each curve lacks."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace

from .. import _words as words
from .._errors import InputError
from .._groups import grouped
from .._hdf5 import Row
from .._study import Point, Trial
from .inputs import folder_names
from .options import Options, canonical
from .readings import Reading

MOST_NAMED = 12
OF_THE_RUN = ("label", "folder", "ranks_per_node")
OF_THE_POINT = ("nodes", "ranks")


def key_of(settings: Row, without: Collection[str] = ()) -> str:
    """A default is left out, since files from before it was a choice lack it."""
    quiet = words.QUIET_DEFAULTS.items()
    kept = {n: v for n, v in settings.items() if n not in without and (n, v) not in quiet}
    return json.dumps(kept, sort_keys=True)


def by_settings(readings: Iterable[Reading]) -> list[list[Reading]]:
    """In files from before `comm` was a choice, it was the implementation."""
    groups = grouped(readings, lambda it: key_of({"comm": it.settings["impl"], **it.settings}))
    return list(groups.values())


def labels_tell_series_apart(groups: Iterable[list[Reading]]) -> bool:
    """They do if two meet at one point of a case, and they are not just a name for each run."""
    meet = span = False
    for group in groups:
        places = {(reading.label, reading.point) for reading in group}
        meet |= len({point for _, point in places}) < len(places)
        span |= len({label for label, _ in places}) < len(places)
    return meet and span


def check_keys(readings: Sequence[Reading], options: Options) -> None:
    known = {name for reading in readings for name in reading.settings}.union(OF_THE_RUN)
    asked = [(name, known.union(OF_THE_POINT)) for name in options.where]
    for name, names in asked + [(options.by, known - {"workload"})] * bool(options.by):
        if name not in names:
            raise InputError(f"cannot go by '{name}'; the keys are {', '.join(sorted(names))}")


def with_origins(readings: list[Reading], trials: Sequence[Trial], by: str) -> list[Reading]:
    """Makes the label or the folder a setting, where it is to tell curves apart."""
    if by == "folder":
        names = folder_names(trials)
        readings = [
            replace(it, settings={**it.settings, by: names[it.trial.folder]}) for it in readings
        ]
    if by == "label" or labels_tell_series_apart(by_settings(readings)):
        readings = [replace(it, settings={**it.settings, "label": it.label}) for it in readings]
    return readings


def explains(gap: Reading, settings: Row) -> bool:
    """A row without figures may lack settings, and a log that ends lacks all its later sizes."""
    ended = gap.status == "failed" and gap.settings["source"] != "measured"
    free = ("size", "in_place") if ended else ()
    given = ((n, v) for n, v in gap.settings.items() if v is not None and n not in free)
    return all(settings.get(name, value) == value for name, value in given)


def with_gaps(groups: list[list[Reading]], trials: Sequence[Trial]) -> list[list[Reading]]:
    """Adds to each case the runs that should have measured it, and did not."""
    vague = [
        it
        for group in groups
        for it in group
        if not it.case and (it.settings["impl"] is None or it.settings["source"] != "measured")
    ]
    measured = [group for group in groups if any(it.case for it in group)]
    placed = set()
    for group in measured:
        settings, have = group[0].settings, {it.trial for it in group}
        for gap in vague:
            if gap.trial not in have and explains(gap, settings):
                group.append(replace(gap, settings=settings))
                have.add(gap.trial)
                placed.add(id(gap))
    groups = [g for g in groups if any(it.case or id(it) not in placed for it in g)]
    short = [t for t in trials if t.plan and not (t.run and t.run.complete)]
    for group in groups:
        plans, have, first = {it.trial.plan for it in group}, {it.trial for it in group}, group[0]
        for trial in short:
            if trial.plan in plans and trial not in have:
                state = "incomplete" if trial.run else trial.state
                gap = Reading(trial, trial.point, first.settings, state, trial.cause, first.label)
                group.append(gap)
    return groups


def fits_layout(point: Point, ranks_per_node: int) -> bool:
    return (
        point.ranks <= ranks_per_node
        if point.nodes == 1
        else point.ranks_per_node == ranks_per_node
    )


def by_layout(group: list[Reading]) -> Iterator[list[Reading]]:
    """One rank on each node and eight on each use different links, so each has its curve. A point
    inside one node leads up to every curve whose nodes have at least as many ranks."""
    layouts = {it.point.ranks_per_node for it in group if it.point.nodes != 1}
    inside = max((it.point.ranks for it in group if it.point.nodes == 1), default=0)
    if inside > max(layouts, default=0):
        layouts.add(inside)
    for layout in sorted(layouts):
        settings = {**group[0].settings, "ranks_per_node": layout or None}
        yield [replace(it, settings=settings) for it in group if fits_layout(it.point, layout)]


def chosen(
    groups: list[list[Reading]], trials: Sequence[Trial], options: Options
) -> list[list[Reading]]:
    folders = folder_names(trials)

    def value_of(reading: Reading, name: str) -> object:
        of_run = {"label": reading.label, "folder": folders[reading.trial.folder]}
        return {**reading.settings, **of_run, **vars(reading.point)}.get(name)

    for name, values in options.where.items():
        spelt = str if name in ("label", "folder") else canonical
        wanted = set(map(spelt, values))
        kept = [[it for it in g if spelt(value_of(it, name)) in wanted] for g in groups]
        if not any(kept):
            there = dict.fromkeys(
                words.setting(name, value_of(it, name)) for g in groups for it in g
            )
            raise InputError(
                f"no case is left with {name}={words.setting(name, values[0]) if values else ''}; "
                f"there is {words.listed(list(there), MOST_NAMED)}"
            )
        groups = [group for group in kept if group]
    return groups


def sort_readings(
    readings: list[Reading], trials: Sequence[Trial], options: Options
) -> list[list[Reading]]:
    """The readings of each curve."""
    if not readings:
        return []
    check_keys(readings, options)
    groups = with_gaps(by_settings(with_origins(readings, trials, options.by)), trials)
    return chosen([part for group in groups for part in by_layout(group)], trials, options)
