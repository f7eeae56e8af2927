"""All that is found in the runs, and which curves belong in one figure."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from .. import _words as words
from .._errors import InputError
from .._groups import grouped
from .._hdf5 import Row
from .._study import Study, Trial
from .cautions import curve_cautions, study_cautions
from .curves import Curve, curve_of
from .drop import Drop, find_drop
from .fit import LEAST_SIZES, Sweep, find_sweeps
from .forecast import Forecast, forecast
from .grouping import key_of, sort_readings
from .inputs import read_inputs
from .options import Options
from .readings import Reading, readings_of

UNSAID = ("workload", "backend", "device", "ranks_per_node")

Named = TypeVar("Named", Curve, Sweep)


@dataclass(frozen=True)
class Analysis:
    options: Options
    studies: list[Study]
    trials: list[Trial]
    curves: list[Curve]  # each at the place of its number
    drops: dict[Curve, Drop]
    forecasts: dict[Curve, Forecast]
    cautions: dict[Curve, list[str]]
    notes: list[str]  # of the whole
    sweeps: list[Sweep]


def worth_saying(shared: Row) -> Row:
    said = {n: v for n, v in shared.items() if n not in UNSAID and v is not None}
    unsaid = (("source", "measured"), ("comm", shared.get("impl")))
    return {n: v for n, v in said.items() if (n, v) not in unsaid}


def split_settings(every: Sequence[Named]) -> tuple[str, list[Row]]:
    """What all share, in words; and each one's own settings."""
    shared, varying = words.split_settings([it.settings for it in every])
    own = [{name: it.settings.get(name) for name in varying} for it in every]
    return words.settings(worth_saying(shared)), own


def names_of(every: Sequence[Named]) -> list[str]:
    return [words.settings(own) for own in split_settings(every)[1]]


def family_names(every: Sequence[Sequence[Curve]], whole: bool) -> list[str]:
    """The settings that tell each from its workload's other families; with `whole`, after the rest
    of those that its curves share."""
    firsts, names = by_workload(family[0] for family in every), []
    for family in every:
        _, varying = words.split_settings([it.settings for it in firsts[family[0].workload]])
        common, within = words.split_settings([it.settings for it in family])
        own = {n: family[0].settings.get(n) for n in varying if n not in within}
        names.append(words.settings({**(worth_saying(common) if whole else {}), **own}))
    return names


def by_workload(every: Iterable[Named]) -> dict[str, list[Named]]:
    return grouped(every, lambda it: str(it.settings["workload"]))


def follows(name: str, by: str, curves: Sequence[Curve]) -> bool:
    """Whether `by` decides that setting, as `comm` does `impl`, or a label may the device."""
    pairs = {(str(it.settings.get(by)), str(it.settings.get(name))) for it in curves}
    return len(pairs) == len({value for value, _ in pairs})


def families(curves: Sequence[Curve], by: str) -> list[list[Curve]]:
    """The curves that are shown together: those of a workload that differ only in `by`. Without
    that, a long sweep goes by size, and other curves are together if they scale in the same way."""
    found: dict[tuple[str, str], list[Curve]] = {}
    for workload, own in by_workload(curves).items():
        names = {name for curve in own for name in curve.settings}
        swept = len({curve.settings.get("size") for curve in own}) >= LEAST_SIZES
        key = by if by in names else "size" * swept
        tied = [name for name in names if follows(name, key, own)]
        for curve in own:
            rest = key_of(curve.settings, tied) if key else str(curve.settings.get("scale"))
            found.setdefault((workload, rest), []).append(curve)
    return list(found.values())


def in_order(groups: list[list[Reading]]) -> list[list[Reading]]:
    """That of the plan, but with each series' sizes together and from the smallest up."""
    first: dict[str, int] = {}

    def place(group: list[Reading]) -> tuple[int, int, int]:
        settings = group[0].settings
        workload = first.setdefault(settings["workload"], len(first))
        series = first.setdefault(key_of(settings, ["size"]), len(first))
        size = settings.get("size")
        return workload, series, size if isinstance(size, int) else 0

    return sorted(groups, key=place)


def check_base(curves: Sequence[Curve], asked: str) -> None:
    points = sorted({each.point for curve in curves for each in curve.measured})
    if points and not any(curve.base for curve in curves):
        there = [f"{it.nodes}x{it.ranks_per_node}" if it.nodes else str(it.ranks) for it in points]
        raise InputError(
            f"nothing was measured at the base {asked}; there is {words.listed(there, 16)}"
        )


def analyse(paths: Sequence[Path], options: Options) -> Analysis:
    studies, trials = read_inputs(paths)
    by_mean = {c.workload for t in trials if t.run and t.run.imported for c in t.run.cases}
    readings = [reading for trial in trials for reading in readings_of(trial, by_mean)]
    curves = [
        curve_of(number, group, options.base, group[0].settings["workload"] in by_mean)
        for number, group in enumerate(in_order(sort_readings(readings, trials, options)))
    ]
    check_base(curves, options.base)
    return Analysis(
        options,
        studies,
        trials,
        curves,
        {curve: find_drop(curve, options.threshold) for curve in curves},
        {curve: forecast(curve, options.extrapolate) for curve in curves},
        {curve: curve_cautions(curve) for curve in curves},
        list(study_cautions(curves, trials)),
        list(find_sweeps(curves)),
    )
