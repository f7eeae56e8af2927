"""Which rows of the old runs are to be held against which of the new."""

from __future__ import annotations

import re
import statistics
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import _words as words
from .._groups import grouped
from .._hdf5 import blamed_on
from .._lists import host_list, ranges
from .._results import Case, Launch, Run, by_case

RANKS = re.compile(r" ranks=\S+")
OTHER_HOSTS = "other hosts"
SLOWEST_OTHER = "slowest of other hosts"
HOPS_UNKNOWN = "hops unknown"


@dataclass(frozen=True)
class Job:
    """A launch, and its shape."""

    launch: Launch
    file: int  # the run's number on its side
    ranks_on: Counter[str]
    hosts: str
    in_file: frozenset[str]  # the hosts of all the run's launches

    @classmethod
    def of(cls, launch: Launch, file: int, in_file: frozenset[str]) -> Job:
        ranks_on = Counter(rank.host for rank in launch.ranks if rank.host)
        return cls(launch, file, ranks_on, host_list(ranks_on), in_file)


@dataclass(frozen=True)
class Entry:
    """A row of a summary."""

    case: Case
    job: Job
    part: str  # what tells it from the other rows of its case: its hosts, or its hop count

    @property
    def repeat(self) -> tuple[int, int]:
        """Each test of an imported log was a run of its own."""
        return self.job.file, self.case.launch if self.case.imported else 0


@dataclass(frozen=True)
class Match:
    old: list[Entry]
    new: list[Entry]
    part: str = ""
    excused: bool = False  # NEW has not the hosts for it, and its case was compared in other parts
    note: str = ""

    @property
    def first(self) -> Entry:
        return (self.old or self.new)[0]


Identity = tuple[str, int]  # the key, and the nodes, which it lacks
Cases = dict[Identity, list[Entry]]


def group_names(rows: Sequence[Case], job: Job) -> list[str]:
    """By their hosts and their places there, since a group's number follows the order of ranks."""
    if not rows[0].has("rank"):
        return [f"group {row.part}" for row in rows]
    rank, group = rows[0].array("rank"), rows[0].array("group")
    names = []
    for row in rows:
        members = [job.launch.ranks[it] for it in rank[np.flatnonzero(group == row.part)]]
        hosts, places = {it.host for it in members}, {it.local_rank for it in members}
        name = host_list(hosts) or f"group {row.part}"
        if len(members) < sum(job.ranks_on[host] for host in hosts):
            name += f", local rank {ranges(places)}" if min(places) >= 0 else f", group {row.part}"
        names.append(name)
    return names


def part_names(rows: Sequence[Case], job: Job) -> list[str]:
    if rows[0].in_groups:
        return group_names(rows, job)
    if rows[0].in_pairs:
        hops = [row.metrics.get("hops") for row in rows]
        return [HOPS_UNKNOWN if it is None else words.counted(it, "hop") for it in hops]
    return [job.hosts] * len(rows)


def gather(runs: Sequence[Run]) -> Cases:
    cases: Cases = {}
    for number, run in enumerate(runs):
        hosts = frozenset(rank.host for launch in run.launches for rank in launch.ranks)
        jobs = [Job.of(launch, number, hosts) for launch in run.launches]
        for rows in by_case(run.cases):
            job = jobs[rows[0].launch]
            # A retest is of the suspects alone, so its times stand for nothing else.
            if rows[0].retest_of >= 0:
                rows = [row for row in rows if row.status == "wrong"]
            with blamed_on(run.path):
                parts = part_names(rows, job) if rows else []
            for row, part in zip(rows, parts):
                key = row.key or f"{row.workload} {words.settings(row.settings)} ranks={row.ranks}"
                cases.setdefault((key, len(job.ranks_on)), []).append(Entry(row, job, part))
    return cases


def exactly(identity: Identity, _: list[Entry]) -> Hashable:
    return identity


def on_any_nodes(identity: Identity, _: list[Entry]) -> Hashable:
    return identity[0]


def in_any_job(identity: Identity, entries: list[Entry]) -> Hashable:
    """What one device or one group does should not depend on how many nodes are beside it."""
    if not any(entry.case.alone or entry.case.in_groups for entry in entries):
        return identity
    return RANKS.sub("", identity[0]), max(entries[0].job.ranks_on.values(), default=0)


def unique(
    cases: Cases, name: Callable[[Identity, list[Entry]], Hashable]
) -> dict[Hashable, Identity]:
    names = {identity: name(identity, entries) for identity, entries in cases.items()}
    counts = Counter(names.values())
    return {it: identity for identity, it in names.items() if counts[it] == 1}


def near_names(key: str) -> Iterator[tuple[tuple[str, str], str]]:
    """For each setting: its name with the rest of the key, and the setting."""
    every = key.split(" ")
    for index, word in enumerate(every[1:], 1):
        yield (word.partition("=")[0], " ".join(every[:index] + every[index + 1 :])), word


def by_part(
    entries: list[Entry], shared: set[str], pool: bool
) -> dict[tuple[str, int], list[Entry]]:
    return grouped(
        entries,
        lambda it: (OTHER_HOSTS, it.case.ranks) if pool and it.part not in shared else (it.part, 0),
    )


def slowest(pool: list[Entry]) -> list[Entry]:
    """The rows of each file's slowest part."""
    timed = (entry for entry in pool if entry.case.ok and entry.case.time_s > 0)
    return [
        entry
        for of_file in grouped(timed, lambda it: it.job.file).values()
        for entry in max(
            grouped(of_file, lambda it: it.part).values(),
            key=lambda part: statistics.median(it.case.time_s for it in part),
        )
    ]


def named(entries: list[Entry]) -> str:
    return words.listed(list(dict.fromkeys(entry.part for entry in entries)), 4)


def pooled(pool: Match, new: list[Entry], compared: bool) -> Iterator[Match]:
    if pool.old and pool.new:
        yield pool
        # The median of a pool would hide one slow group in it.
        before, after = slowest(pool.old), slowest(pool.new)
        if before and 0 < len(after) < sum(entry.case.ok for entry in pool.new):
            yield Match(before, after, SLOWEST_OTHER, note=f"{named(before)} -> {named(after)}")
    elif pool.new:
        yield replace(pool, part=named(pool.new))
    else:
        # A job runs all of its groups, but a log can be left out of an import.
        there = frozenset().union(*{entry.job.in_file for entry in new})
        lost = grouped(pool.old, lambda it: it.case.imported and there.issuperset(it.job.ranks_on))
        for left_out, entries in lost.items():
            yield Match(entries, [], named(entries), excused=compared and not left_out)


def by_hops(matches: list[Match], compared: bool) -> Iterator[Match]:
    """Only a change of hosts excuses a hop count. Its pairs may be there under another."""
    before = {host for it in matches for entry in it.old for host in entry.job.ranks_on}
    after = {host for it in matches for entry in it.new for host in entry.job.ranks_on}
    unplaced = any(it.part == HOPS_UNKNOWN and not (it.old and it.new) for it in matches)
    for it in matches:
        if it.new:
            yield it
        elif unplaced:
            yield replace(it, note="only one side knows the switches; see --topology")
        else:
            yield replace(it, excused=compared and not before <= after)


def split(old: list[Entry], new: list[Entry]) -> list[Match]:
    """Groups that have no counterpart on the same hosts are pooled, and compared as one."""
    apart = any(
        len({(e.job.file, e.part) for e in side}) > len({e.job.file for e in side})
        for side in (old, new)
    )
    in_pairs = any(entry.case.in_pairs for entry in old + new)
    if not apart and not in_pairs:
        return [Match(old, new)]
    shared = {entry.part for entry in old} & {entry.part for entry in new}
    olds, news = (by_part(side, shared, pool=not in_pairs) for side in (old, new))
    matches = [Match(olds.get(it, []), news.get(it, []), it[0]) for it in {**olds, **news}]
    compared = any(it.old and it.new for it in matches) and any(it.case.ok for it in new)
    if in_pairs:
        return list(by_hops(matches, compared))
    return [
        each
        for it in matches
        for each in (pooled(it, new, compared) if it.part == OTHER_HOSTS else [it])
    ]


def match_cases(old_runs: Sequence[Run], new_runs: Sequence[Run]) -> list[Match]:
    """In the old runs' order, and then what only the new have."""
    old, new = gather(old_runs), gather(new_runs)
    partners: dict[Identity, list[Entry]] = {}
    for name in (exactly, on_any_nodes, in_any_job):
        news = unique(new, name)
        for it, identity in unique(
            {k: v for k, v in old.items() if k not in partners}, name
        ).items():
            if it in news:
                partners[identity] = new.pop(news[it])
    near = {rest: word for key, _ in new for rest, word in near_names(key)}
    matches = []
    for identity, entries in old.items():
        if identity in partners:
            matches += split(entries, partners[identity])
        else:
            like = [near[rest] for rest, _ in near_names(identity[0]) if rest in near]
            matches.append(Match(entries, [], note=f"NEW has it with {like[0]}" if like else ""))
    return matches + [Match([], entries) for entries in new.values()]
