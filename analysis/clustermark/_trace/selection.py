"""Which cases and ranks a trace shows, and how much of each."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from .. import _words as words
from .._errors import InputError
from .._lists import parse_range, ranges
from .._results import Case, Run, by_case

MOST_EVENTS, LEAST_EVENTS = 300_000, 100
USUAL_RANKS = 128
COUNTER_SHARE = 0.2
LEAST_FOR_A_TRACK = 8  # events of one rank in one case


@dataclass(frozen=True)
class Selection:
    cases: list[list[Case]]  # each with its rows of the summary
    ranks: list[int]
    track_events: int  # the most for one rank in one case
    counter_events: int  # the most in all
    notes: list[str]


def chosen(option: str, text: str, known: Iterable[tuple[int, str]], name: str) -> set[int]:
    """Each word of `text` is a number, a range, or the `name` of some of the `known` numbers."""
    every, numbers = list(known), set()
    for word in text.split(","):
        span = parse_range(word) or ()
        if not (
            found := {it for it, called in every if it in span or called.lower() == word.lower()}
        ):
            have = f"{ranges(it for it, _ in every)}, with the {name}s "
            have += words.listed(list(dict.fromkeys(called for _, called in every)), 8)
            raise InputError(f"{option}: nothing is '{word}'; the file has {have}")
        numbers |= found
    return numbers


def typical_ranks(cases: list[list[Case]], count: int, most: int) -> list[int]:
    """Up to half are those that were most often the slowest; the rest are evenly spread."""
    slowest = Counter(row.slowest_rank for rows in cases for row in rows if row.slowest_rank >= 0)
    stragglers = (row.metric("straggler_rank") for rows in cases for row in rows)
    slowest.update(int(rank) for rank in stragglers if rank >= 0)
    ranks = {rank for rank, _ in slowest.most_common((most + 1) // 2)}
    others, room = [rank for rank in range(count) if rank not in ranks], most - len(ranks)
    return sorted([*ranks, *(words.thinned(others, room) if room > 1 else others[:room])])


def timed_cases(run: Run, wanted: str | None, notes: list[str]) -> list[list[Case]]:
    if run.imported:
        raise InputError(f"{run.path} was imported from logs, which do not say when anything ran")
    cases = by_case(run.cases)
    if wanted is not None and cases:
        numbers = chosen(
            "--cases", wanted, ((it.case, it.workload) for it in run.cases), "workload"
        )
        cases = [rows for rows in cases if rows[0].case in numbers]
    timed = [rows for rows in cases if any(row.ok for row in rows) or rows[0].in_pairs]
    if not timed:
        raise InputError(f"{run.path} has no timed case{' among those' if wanted else ''} to draw")
    if untimed := {rows[0].case for rows in cases} - {rows[0].case for rows in timed}:
        notes.append(f"skipped, failed or wrong, and so without times: case {ranges(untimed)}")
    return timed


def select(run: Run, cases_text: str | None, ranks_text: str | None, events: int) -> Selection:
    notes = []
    if not run.complete:
        notes.append(f"the run is incomplete; it has {run.progress}")
    cases = timed_cases(run, cases_text, notes)
    counters = int(COUNTER_SHARE * events) if any(it.meters for it in run.launches) else 0
    # Each track is named too, which is as much as one more case, and the cases have a track.
    room = (events - counters) // (len(cases) + 1)
    if ranks_text is None:
        count = max(len(launch.ranks) for launch in run.launches)
        most = min(USUAL_RANKS, max(room // LEAST_FOR_A_TRACK - 1, 1))
        ranks = typical_ranks(cases, count, most)
        if len(ranks) < count:
            notes.append(f"{len(ranks):,} of {count:,} ranks are drawn; choose others with --ranks")
    else:
        known = ((it.rank, it.host) for launch in run.launches for it in launch.ranks)
        ranks = sorted(chosen("--ranks", ranks_text, known, "host"))
    if room // (len(ranks) + 1) < LEAST_FOR_A_TRACK:
        what = f"{words.counted(len(cases), 'case')} on {words.counted(len(ranks), 'rank')}"
        raise InputError(
            f"{what} need more than {events:,} events; "
            "choose fewer with --cases or --ranks, or raise --max-events"
        )
    return Selection(cases, ranks, room // (len(ranks) + 1), counters, notes)
