"""Which rows of the old runs are to be held against which of the new."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from .. import _words as words
from .._hdf5 import blamed_on
from .._lists import host_list, ranges
from .._results import Case, Launch, Run

RANKS = re.compile(r" ranks=\S+")
OTHER_HOSTS = "other hosts"


@dataclass(frozen=True)
class Job:
    """A launch, and its shape."""

    launch: Launch
    file: int  # the run's number on its side
    ranks_on: Counter[str]
    hosts: str

    @classmethod
    def of(cls, launch: Launch, file: int) -> Job:
        ranks_on = Counter(rank.host for rank in launch.ranks if rank.host)
        return cls(launch, file, ranks_on, host_list(ranks_on))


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
    others_matched: bool = False  # its case was compared, in other parts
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
        return ["hops unknown" if it is None else words.counted(it, "hop") for it in hops]
    return [job.hosts] * len(rows)


def gather(runs: Sequence[Run]) -> Cases:
    cases: Cases = {}
    for number, run in enumerate(runs):
        jobs = [Job.of(launch, number) for launch in run.launches]
        for rows in run.by_case():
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
    parts: dict[tuple[str, int], list[Entry]] = {}
    for entry in entries:
        pooled = pool and entry.part not in shared
        name = (OTHER_HOSTS, entry.case.ranks) if pooled else (entry.part, 0)
        parts.setdefault(name, []).append(entry)
    return parts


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
    for index, it in enumerate(matches):
        if it.part == OTHER_HOSTS and not (it.old and it.new):
            it = replace(it, part=words.listed(list({e.part: 0 for e in it.old + it.new}), 4))
        matches[index] = replace(it, others_matched=compared)
    return matches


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
