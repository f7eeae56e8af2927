"""Cases in groups or pairs: what is slow, and the columns that tell their rows apart."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from .. import _words as words
from .._hdf5 import Row
from .._plots import pairs
from .._results import Case, Run
from .figures import Picture, uri_of
from .grid import Grid, make_grid

SLOW_SHARE = 0.7  # as in the terminal's table
MOST_SLOW = 20
MOST_GROUPS = 8
MOST_MAPS = 3


def by_case(rows: Sequence[Case]) -> list[list[Case]]:
    return [list(own) for _, own in itertools.groupby(rows, lambda row: row.case)]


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
    in_pairs = not math.isnan(row.metric("pairs"))
    return {
        "#": str(row.part) if row.in_groups else words.NOTHING,
        "group's hosts": str(row.metrics.get("hosts", ""))[:60] if row.in_groups else "",
        "hops": count(row.metric("hops") if in_pairs or row.metric("hops") else math.nan),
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


def slow_parts(rows: Sequence[Case]) -> Iterator[tuple[bool, float, str]]:
    """Of one case: whether it is only a link, its share of the usual rate, and its name."""
    for suspect in rows[0].metrics.get("slow", ()):
        yield suspect["kind"] == "link", suspect["share"], suspect_name(suspect)
    timed = [row for row in rows if row.in_groups and row.time_s > 0]
    if timed and len({row.ranks for row in rows}) == 1:
        usual_s = float(np.sort([row.time_s for row in timed])[(len(timed) - 1) // 4])
        for row in timed:
            within_noise = row.time_s * (1 - row.time_ci) <= usual_s
            if usual_s / row.time_s < SLOW_SHARE and not within_noise:
                yield False, usual_s / row.time_s, f"group {row.part} on {row.metrics['hosts']}"


def slow(run: Run) -> Grid:
    """Each once for a workload, with the case in which it was worst."""
    found: dict[tuple[bool, str, str], list[tuple[float, int]]] = {}
    for rows in by_case(run.cases):
        for is_link, share, name in slow_parts(rows):
            found.setdefault((is_link, name, rows[0].workload), []).append((share, rows[0].case))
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


def map_picture(run: Run, rows: Sequence[Case]) -> Picture:
    found = pairs.find_map(rows, run.launches[rows[0].launch].ranks)
    caption = (
        "Each pair's rate against the usual for its hop count: red is slow, and grey was not "
        "measured. A slow node or GPU is a cross, and a slow link two dots."
    )
    if found.by_host:
        caption += " A cell shows the slowest rail; the diagonal, the slowest pair within the node."
    if found.sharing > 1:
        caption += f" {found.sharing} share each row and column."
    detail = f"case {rows[0].case}: {words.settings(words.split_settings([rows[0].settings])[0])}"
    return Picture(rows[0].workload, detail, caption, uri_of(pairs.plot(found)))


def maps(run: Run) -> list[Picture]:
    """Of the scans, first those that found something."""
    scans = [rows for rows in by_case(run.cases) if "sampled" in rows[0].metrics]
    scans = [rows for rows in scans if sum(row.metric("pairs") for row in rows if row.ok) > 1]
    scans.sort(key=lambda rows: not rows[0].metrics.get("slow"))
    return [map_picture(run, rows) for rows in scans[:MOST_MAPS]]
