"""Cases in groups or pairs: what a scan found slow, and the columns that tell their rows apart."""

from __future__ import annotations

import math
from collections.abc import Sequence

from .. import _words as words
from .._hdf5 import Row
from .._results import Case, Run, by_case
from .grid import Grid, make_grid

MOST_SLOW = 20
MOST_GROUPS = 8


def worst_groups(rows: Sequence[Case]) -> list[Case]:
    """Of each case that has many groups, the worst and the best."""
    kept: list[Case] = []
    for own in by_case(rows):
        if len(own) > MOST_GROUPS and own[0].in_groups:
            own.sort(key=lambda row: -row.time_s if row.ok else -math.inf)
            own = sorted([*own[: MOST_GROUPS - 1], own[-1]], key=lambda row: row.part)
        kept += own
    return kept


def count(value: float) -> str:
    return words.NOTHING if math.isnan(value) else f"{value:,.0f}"


def part_columns(row: Case) -> dict[str, str]:
    return {
        "#": str(row.part) if row.in_groups else words.NOTHING,
        "group's hosts": str(row.metrics.get("hosts", ""))[:60] if row.in_groups else "",
        "hops": count(row.metric("hops") if row.in_pairs or row.metric("hops") else math.nan),
        "pairs": count(row.metric("pairs")),
    }


def pair_columns(row: Case) -> dict[str, str]:
    several, slowdown = row.metric("pairs") > 1, row.metric("slowdown")
    return {
        "worst time": words.si(row.metric("worst_time_s") if several else math.nan, "s"),
        "all pairs": words.si(row.metric("total_bytes_per_s") if several else math.nan, "B/s"),
        "99th percentile": words.si(row.metric("p99_s"), "s"),
        "without load": words.si(row.metric("quiet_time_s"), "s"),
        "slowdown": words.NOTHING if math.isnan(slowdown) else f"{slowdown:.2f}x",
    }


def suspect_name(suspect: Row) -> str:
    if suspect["kind"] == "node":
        return f"node {suspect['hosts'][0]}" + (", within it" if suspect["within_node"] else "")
    ends = [f"rank {rank} on {host}" for rank, host in zip(suspect["ranks"], suspect["hosts"])]
    return "the link from " + " to ".join(ends) if suspect["kind"] == "link" else ends[0]


def slow(run: Run) -> Grid:
    """Each once for a workload, with the case in which it was worst."""
    found: dict[tuple[bool, str, str], list[tuple[float, int]]] = {}
    for rows in by_case(run.cases):
        for suspect in rows[0].metrics.get("slow", ()):
            which = suspect["kind"] == "link", suspect_name(suspect), rows[0].workload
            found.setdefault(which, []).append((suspect["share"], rows[0].case))
    lines = [
        {
            "what": name,
            "workload": workload,
            "cases": words.listed([str(case) for _, case in sorted(cases)], 4),
            "of the usual rate": words.percent(min(cases)[0]),
        }
        for (_, name, workload), cases in sorted(
            found.items(), key=lambda it: (it[0][0], min(it[1]))
        )
    ]
    return make_grid(lines, numeric=("of the usual rate",), most=MOST_SLOW)
