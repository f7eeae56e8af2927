"""What figures and their tables call cases and hosts, and the order that hosts are in."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from .. import _words as words
from .._groups import grouped
from .._hdf5 import Row
from .._results import Case, Rank, Run

Item = TypeVar("Item")


def first_tries(cases: Iterable[Case]) -> list[Case]:
    """Those with figures. A retest has only the suspects and their partners, so is not typical."""
    return [case for case in cases if case.ok and case.retest_of < 0]


def for_speed(case: Case) -> bool:
    """A power step idles on purpose."""
    return case.workload != "power_step"


def take_turns(items: Iterable[Item], kind: Callable[[Item], str]) -> Iterator[Item]:
    """The first of each kind, then the second of each, and so on."""
    for turn in itertools.zip_longest(*grouped(items, kind).values()):
        yield from (item for item in turn if item is not None)


def sample_of(cases: Iterable[Case], most: int) -> list[Case]:
    """Every workload gets a place before any gets a second, and so does every type within one.
    The longest cases come first."""
    longest = sorted(cases, key=lambda case: -case.time_s)
    by_type = take_turns(longest, lambda case: f"{case.workload} {case.params.get('dtype')}")
    in_turn = take_turns(by_type, lambda case: case.workload)
    return sorted(itertools.islice(in_turn, most), key=lambda case: case.case)


def stored(case: Case, column: str) -> float:
    """A figure of the summary that an older file may lack."""
    return float(case.row.get(column, math.nan))


def case_names(cases: Iterable[Case]) -> dict[int, str]:
    """By number: the workload, and the settings that differ between its cases among these."""
    names = {}
    for workload, own in grouped(cases, lambda case: case.workload).items():
        _, varying = words.split_settings([case.settings for case in own])
        for case in own:
            settings = words.settings({name: case.settings.get(name) for name in varying})
            again = f", retest of {case.retest_of}" if case.retest_of >= 0 else ""
            names[case.case] = f"{workload} {settings}".strip() + again
    return names


def shared_settings(cases: Sequence[Case]) -> str:
    return words.settings(words.split_settings([case.settings for case in cases])[0])


def identity(case: Case) -> Row:
    """The first columns of an exported table."""
    return {"case": case.case, "workload": case.workload, "settings": words.settings(case.settings)}


def natural(name: str) -> list[tuple[str, int, str]]:
    """A key by which node9 comes before node10."""
    pieces = re.findall(r"([^0-9]*)([0-9]*)", name)
    return [(text, len(digits.lstrip("0")), digits.lstrip("0")) for text, digits in pieces]


def hosts_in_order(ranks: Iterable[Rank]) -> dict[str, str]:
    """Each with its switches. Hosts under one switch are together, so a slow one is a block."""
    places = sorted(
        {(rank.switch, rank.host) for rank in ranks},
        key=lambda place: (natural(place[0]), natural(place[1]), place),
    )
    return {host: switch for switch, host in places}


def ranks_in_order(run: Run) -> list[Rank]:
    """Host by host, however the launcher dealt them out."""
    place = {host: number for number, host in enumerate(hosts_in_order(run.launch.ranks))}
    return sorted(run.launch.ranks, key=lambda rank: (place[rank.host], rank.rank))


def runs_of_equal(items: Sequence[str]) -> list[tuple[str, int, int]]:
    """Each stretch of equal neighbours: the item, where it begins, and where the next does."""
    stretches, first = [], 0
    for item, same in itertools.groupby(items):
        stretches.append((item, first, first := first + len(list(same))))
    return stretches
