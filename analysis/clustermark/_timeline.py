"""A traced case: where each rank's time went, and the tasks of one iteration."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ._hdf5 import opened
from ._results import Array, Case

# By the name of their phase, as people call them.
OCCUPATIONS = {"in_compute": "compute", "exposed": "exposed communication", "bubble": "bubble"}


class Wait(NamedTuple):
    phase: str
    start_s: float
    end_s: float


@dataclass(frozen=True)
class Lane:
    """One rank in the iteration whose tasks were kept, on the common clock."""

    rank: int
    stage: int
    start_s: float
    end_s: float
    tasks: Array  # rows of the file's table, in the order they ran
    last_bubble_s: float  # after the last task
    last_exposed_s: float

    def waits(self) -> Iterator[Wait]:
        """Those between tasks. The file has their lengths, so each is put just before the task that
        it held up, or before the iteration's end."""
        tasks = self.tasks
        gaps = zip(
            [self.start_s, *(tasks["start_s"] + tasks["duration_s"]).tolist()],
            [*tasks["start_s"].tolist(), self.end_s],
            [*tasks["bubble_before_s"].tolist(), self.last_bubble_s],
            [*tasks["exposed_before_s"].tolist(), self.last_exposed_s],
        )
        for free_s, end_s, bubble_s, exposed_s in gaps:
            met_s = max(end_s - exposed_s, free_s)
            both = (
                Wait("bubble", max(met_s - bubble_s, free_s), met_s),
                Wait("exposed", met_s, end_s),
            )
            yield from (wait for wait in both if wait.end_s > wait.start_s)


def spent_s(case: Case) -> dict[str, Array]:
    """By phase, each rank's median, in the order of the case's `rank`."""
    phases = case.phases_s()
    return {name: np.median(phases[name], axis=1) for name in OCCUPATIONS}


def shares(case: Case) -> list[float]:
    """Of the mean rank's iteration, in the order of OCCUPATIONS."""
    times_s = [case.metric(f"{name}_s") for name in OCCUPATIONS]
    return [time_s / (sum(times_s) or np.nan) for time_s in times_s]


def lanes(case: Case) -> list[Lane]:
    """Of the ranks whose tasks the file has, by stage."""
    with opened(case.file) as file:
        group = file[case.group]
        if "tasks" not in group:
            return []
        tasks, stages = group["tasks"][()], group["stage"][()]
        rows = {rank: row for row, rank in enumerate(group["rank"][()].tolist())}
        start_s = group["phase_start_s/traced"][()]
        time_s = {name: group[f"phases/{name}"][()] for name in ("traced", "bubble", "exposed")}
        found = []
        for own in np.split(tasks, np.flatnonzero(np.diff(tasks["rank"])) + 1):
            rank = int(own["rank"][0])
            at = rows[rank], own["iteration"][0]
            bubble_s, exposed_s = (
                max(time_s[name][at] - own[f"{name}_s"].sum() - own[f"{name}_before_s"].sum(), 0)
                for name in ("bubble", "exposed")
            )
            end_s = max(
                start_s[at] + time_s["traced"][at], own["start_s"][-1] + own["duration_s"][-1]
            )
            found.append(
                Lane(rank, int(stages[at[0]]), start_s[at], end_s, own, bubble_s, exposed_s)
            )
    return sorted(found, key=lambda lane: (lane.stage, lane.rank))
