"""Draws one case. Nothing is put at a time that the file does not give."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .._hdf5 import opened, plain
from .._results import Array, Case, Launch
from .._timeline import Lane, lanes
from .events import Events, Track
from .selection import LEAST_FOR_A_TRACK
from .tasks import EVENTS_FOR_A_TASK, draw_lane

EVENTS_FOR_A_SAMPLE = 3  # itself, and a wait at either end
LEAST_WAIT = 0.01  # of the sample
MOST_FOR_TASKS = 0.75  # of a track's events
PARTS = ("communication", "compute", "together")
NUMBERS_AT_ONCE = 1 << 22
PAIR_FIGURES = ("hops", "samples", "time_s", "bytes_per_s")


@dataclass(frozen=True)
class Spans:
    """When each rank began and ended each of some turns: [rank, turn], NaN where it had none."""

    start_s: Array
    end_s: Array
    iteration_s: Array
    names: list[str]


@dataclass(frozen=True)
class Timed:
    rank: Array
    team: Array  # ranks of one team wait for each other
    first_s: Array
    last_s: Array
    samples: Spans  # the first ones only
    sample_count: int
    phases: Spans | None
    phase_count: int


def spans(start_s: Array, time_s: Array, batch: Array, names: list[str]) -> Spans:
    """A length is an iteration's time multiplied out again, and so may overshoot by a rounding."""
    end_s = start_s + time_s * batch[:, None]
    end_s[:, :-1] = np.where(start_s[:, 1:] < end_s[:, :-1], start_s[:, 1:], end_s[:, :-1])
    return Spans(start_s, np.maximum(end_s, start_s), time_s, names)


def read_phases(case: Case) -> Spans | None:
    """They took turns. Older files do not say when."""
    if not case.has("phase_start_s/together"):
        return None
    times = {name: it for name, it in case.phases_s().items() if name in PARTS}
    start_s = np.hstack([case.array(f"phase_start_s/{name}") for name in times])
    names = [name for name, each in times.items() for _ in range(each.shape[1])]
    order = np.argsort(np.fmax.reduce(start_s, axis=0))
    batch = np.full(len(start_s), case.attributes()["phase_iterations"])
    time_s = np.hstack(list(times.values()))
    return spans(start_s[:, order], time_s[:, order], batch, [names[it] for it in order])


def head(whole: Spans, count: int) -> Spans:
    arrays = (whole.start_s, whole.end_s, whole.iteration_s)
    start_s, end_s, iteration_s = (array[:, :count] for array in arrays)
    return Spans(start_s, end_s, iteration_s, whole.names[:count])


def read_timed(case: Case, turns: int) -> Timed:
    """At most `turns` samples and phases, of every rank, since any may be the one waited for."""
    phases = read_phases(case)
    phase_count = len(phases.names) if phases else 0
    with opened(case.file) as file:
        group = file[case.group]
        rank, team = group["rank"][()], group["group"][()]
        starts, times = group["start_s"], group["time_s"]
        count = times.shape[1]
        batch = np.full(len(rank), group.attrs["iterations_per_sample"])
        batch = group["rank_iterations"][()] if "rank_iterations" in group else batch
        phases = phases and head(phases, max(turns // 2, turns - count))
        shown = min(count, turns - (len(phases.names) if phases else 0))
        shown = min(shown, max(NUMBERS_AT_ONCE // len(rank), 1))
        samples = spans(starts[:, : shown + 1], times[:, : shown + 1], batch, ["sample"] * count)
        step = max(NUMBERS_AT_ONCE // count, 1)
        slabs = (slice(first, first + step) for first in range(0, len(rank), step))
        ends = [np.fmax.reduce(starts[it] + times[it] * batch[it, None], axis=1) for it in slabs]
        if "pairs" in group:
            pairs, team = group["pairs"].fields(["source", "destination"])[:], rank.copy()
            team[np.searchsorted(rank, pairs["destination"])] = pairs["source"]
    first_s = samples.start_s[:, 0]
    return Timed(
        rank, team, first_s, np.concatenate(ends), head(samples, shown), count, phases, phase_count
    )


def latest(time_s: Array, team: Array, rows: Array) -> dict[int, tuple[Array, Array]]:
    """For the teams of `rows`, by turn: the row that came last, and when."""
    found = {}
    for number in np.unique(team[rows]).tolist():
        members = np.flatnonzero(team == number)
        theirs = np.nan_to_num(time_s[members], nan=-np.inf)
        found[number] = members[theirs.argmax(axis=0)], theirs.max(axis=0)
    return found


def case_name(case: Case) -> str:
    retest = f", a retest of {case.retest_of}" if case.retest_of >= 0 else ""
    return f"{case.case}: {case.title}{retest}"


class CaseDrawing:
    def __init__(
        self, events: Events, rows: list[Case], launch: Launch, tracks: dict[int, Track]
    ) -> None:
        self.events, self.rows, self.launch, self.tracks = events, rows, launch, tracks
        self.case = next((row for row in rows if row.ok), rows[0])
        self.name = case_name(self.case)
        self.cut = False  # whether anything was left out for want of room

    def wait(
        self, track: Track, words_before: str, rank: int, start_s: float, end_s: float
    ) -> None:
        host = self.launch.ranks[rank].host
        self.events.slice(
            track, "wait", f"{words_before} rank {rank}", start_s, end_s, rank=rank, host=host
        )

    def draw_turns(
        self, timed: Timed, turns: Spans, kind: str, rows: Array, limit_s: Array
    ) -> None:
        """Ranks that communicate meet at a barrier before each turn, so all wait for the last."""
        together = not self.case.alone
        began, ended = (latest(it, timed.team, rows) for it in (turns.start_s, turns.end_s))
        for row in rows.tolist():
            track, team = self.tracks[timed.rank[row]], timed.team[row]
            taken = np.flatnonzero(~np.isnan(turns.end_s[row])).tolist()
            for turn in taken:
                start_s, end_s = turns.start_s[row, turn], turns.end_s[row, turn]
                end_s, least_s = min(end_s, limit_s[row]), LEAST_WAIT * (end_s - start_s)
                about = {"turn": turn, "iteration_s": turns.iteration_s[row, turn]}
                self.events.slice(track, kind, turns.names[turn], start_s, end_s, **about)
                late, late_s = (it[turn] for it in began[team])
                if together and min(late_s, end_s) - start_s > least_s:
                    self.wait(track, "ahead of", int(timed.rank[late]), start_s, min(late_s, end_s))
                last, last_s = (it[turn] for it in ended[team])
                next_s = turns.start_s[row, turn + 1] if turn < taken[-1] else limit_s[row]
                if together and min(last_s, next_s) - end_s > least_s:
                    self.wait(track, "waits for", int(timed.rank[last]), end_s, min(last_s, next_s))

    def room_for_tasks(self, steps: dict[int, Lane], room: int) -> int:
        tasks = [len(lane.tasks) for rank, lane in steps.items() if rank in self.tracks]
        wanted = EVENTS_FOR_A_TASK * (max(tasks) + 1) if tasks else 0
        return min(wanted, max(int(MOST_FOR_TASKS * (room - LEAST_FOR_A_TRACK)), 0))

    def draw_samples(self, room: int) -> tuple[float, float]:
        """Gives the whole case's start and end, on all its ranks."""
        steps = {lane.rank: lane for lane in lanes(self.case)}
        room -= (task_room := self.room_for_tasks(steps, room))
        timed = read_timed(self.case, (room - 2) // (1 if self.case.alone else EVENTS_FOR_A_SAMPLE))
        shown = len(timed.samples.names), len(timed.phases.names) if timed.phases else 0
        self.cut = shown != (timed.sample_count, timed.phase_count)
        rows = np.flatnonzero(np.isin(timed.rank, list(self.tracks)) & ~np.isnan(timed.first_s))
        own = [steps.get(rank) for rank in timed.rank.tolist()]
        step_s = np.array([(it.start_s, it.end_s) if it else (np.nan, np.nan) for it in own]).T
        last_s = np.fmax(timed.last_s, step_s[1])
        if timed.phases:
            last_s = np.fmax(last_s, np.fmax.reduce(timed.phases.end_s, axis=1, initial=np.nan))
        ends, end_s = latest(last_s[:, None], timed.team, rows), last_s.copy()
        phases_s = {name: np.median(it, axis=1) for name, it in self.case.phases_s().items()}
        for row in rows.tolist():
            track, (last, team_s) = self.tracks[timed.rank[row]], ends[timed.team[row]]
            end_s[row] = team_s[0]
            about = {f"{name}_s": it[row] for name, it in phases_s.items()}
            self.events.slice(track, "case", self.name, timed.first_s[row], end_s[row], **about)
            if self.case.alone and last[0] != row:
                self.wait(track, "waits for", int(timed.rank[last[0]]), last_s[row], end_s[row])
        limit_s = np.fmin(end_s, timed.phases.start_s[:, 0]) if timed.phases else end_s
        self.draw_turns(timed, timed.samples, "sample", rows, np.fmin(limit_s, step_s[0]))
        for rank in sorted(steps.keys() & self.tracks):
            self.cut |= draw_lane(self.events, self.tracks[rank], steps[rank], task_room)
        if timed.phases:
            self.draw_turns(timed, timed.phases, "phase", rows, end_s)
        return float(np.nanmin(timed.first_s)), float(np.nanmax(last_s))

    def draw_pairs(self, room: int) -> dict[int, float]:
        """The file has each pair's start, but not its end. Gives when each round began."""
        rounds: dict[int, float] = {}
        left = dict.fromkeys(self.tracks, room)
        for pairs in self.case.pairs("round", "source", "destination", "start_s", *PAIR_FIGURES):
            pairs = pairs[~np.isnan(pairs["start_s"])]
            for number in np.unique(pairs["round"]).tolist():
                first_s = pairs["start_s"][pairs["round"] == number].min()
                rounds[number] = min(rounds.get(number, math.inf), float(first_s))
            ours = np.isin(pairs["source"], list(left)) | np.isin(pairs["destination"], list(left))
            for pair in np.sort(pairs[ours], order="start_s"):
                ends = int(pair["source"]), int(pair["destination"])
                for rank, other in (it for it in (ends, ends[::-1]) if it[0] in left):
                    left[rank] -= 1
                    if left[rank] >= 0:
                        about = {name: plain(pair[name]) for name in PAIR_FIGURES}
                        name = f"round {pair['round']} with rank {other}"
                        host = self.launch.ranks[other].host
                        self.events.instant(
                            self.tracks[rank], "pair", name, pair["start_s"], host=host, **about
                        )
        self.cut |= min(left.values(), default=0) < 0
        return rounds

    def draw(self, overview: Track, room: int) -> list[tuple[float, float]]:
        """`room` is the most events for each track. Gives its span, if it has one."""
        sampled, scanned = self.case.has("start_s"), self.case.has("pairs")
        span_s = [*self.draw_samples(room - 2 * scanned)] if sampled else []
        rounds = self.draw_pairs(2 if sampled else room) if scanned else {}
        if not (span_s := [*span_s, *rounds.values()]):
            return []
        figures = {name: self.case.row[name] for name in ("time_s", "flops_per_s", "bytes_per_s")}
        about = {"key": self.case.key, **(figures if len(self.rows) == 1 else {})}
        about.update({row.status: row.reason for row in self.rows if not row.ok})
        self.events.slice(overview, "case", self.name, min(span_s), max(span_s), **about)
        for number, start_s in sorted(rounds.items())[: room - 1]:
            self.events.instant(overview, "round", f"round {number}", start_s)
        return [(min(span_s), max(span_s))]
