"""What the page says of a file that was made from other programs' logs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from pathlib import PurePath

from .. import _words as words
from .._results import Case, Run
from .._sizes import size_of
from .grid import Grid, make_grid
from .system import distinct

MOST_TESTS = 20


def log_of(case: Case) -> str:
    return PurePath(str(case.metrics.get("log", ""))).name


def facts(run: Run) -> dict[str, str]:
    logs = distinct(str(case.metrics.get("log", "")) for case in run.cases)
    ranks = [rank for launch in run.launches for rank in launch.ranks]
    sources = " and ".join(distinct(case.source for case in run.cases))
    return {
        "Imported": f"{words.counted(len(run.launches), 'test')} of {sources}",
        "From": words.listed([PurePath(log).name for log in logs], 3),
        "Hosts": words.listed(sorted({rank.host for rank in ranks}), 4),
        "Device": words.listed(distinct(rank.device for rank in ranks), 3),
        "Command": run.launch.command if len(run.launches) == 1 else "",
    }


def largest(cases: Sequence[Case]) -> Case | None:
    """The first at the largest size, so out of place."""
    timed = [case for case in cases if case.ok]
    return max(timed, key=lambda case: size_of(case) if "size" in case.params else 0, default=None)


def test_row(cases: Sequence[Case]) -> dict[str, str]:
    last, faults = largest(cases), distinct(case.status for case in cases if not case.ok)
    return {
        "test": str(cases[0].launch),
        "log": log_of(cases[0]),
        "hosts": str(cases[0].metrics.get("hosts", "")),
        "size": words.setting("size", last.params.get("size") if last else None),
        "mean time": words.si(last.time_s if last else math.nan, "s"),
        "bus bandwidth": words.si(last.busbw_bytes_per_s if last else math.nan, "B/s"),
        "note": ", ".join(faults),
    }


def worst_first(cases: Sequence[Case]) -> tuple[bool, float]:
    last = largest(cases)
    rate = last.busbw_bytes_per_s if last else 0
    return not any(case.faulty for case in cases), math.inf if math.isnan(rate) else rate


def tests(run: Run) -> dict[str, Grid]:
    """A table for each workload and rank count, with each test at its largest size."""
    alike: dict[str, list[list[Case]]] = {}
    for each in run.by_launch():
        for first in each.cases[:1]:
            ranks = f" on {words.counted(first.ranks, 'rank')}" if first.ranks > 0 else ""
            alike.setdefault(first.workload + ranks, []).append(each.cases)
    numeric = ("size", "mean time", "bus bandwidth")
    return {
        name: make_grid(
            [test_row(cases) for cases in sorted(every, key=worst_first)], numeric, MOST_TESTS
        )
        for name, every in alike.items()
    }
