"""Draws a rank's tasks in the traced iteration that the file keeps, and the waits between them."""

from __future__ import annotations

from typing import Any

from .._hdf5 import plain
from .._timeline import OCCUPATIONS, Lane
from .events import Events, Track

EVENTS_FOR_A_TASK = 3  # itself, and two kinds of wait before it

Slice = tuple[float, float, str, str, dict[str, Any]]


def task_slice(task: Any, stage: int) -> Slice:
    numbers = {name: int(task[name]) for name in ("microbatch", "chunk") if task[name] >= 0}
    inside = {name: float(task[name]) for name in ("exposed_s", "bubble_s")}
    name = plain(task["name"]) + "".join(f", {name} {it}" for name, it in numbers.items())
    start_s, end_s = task["start_s"], task["start_s"] + task["duration_s"]
    return start_s, end_s, "task", name, {**numbers, "stage": stage, **inside}


def draw_lane(events: Events, track: Track, lane: Lane, room: int) -> bool:
    """At most `room` events, from the start. Gives whether any were left out."""
    slices = [task_slice(task, lane.stage) for task in lane.tasks[: room + 1]]
    slices += [(it.start_s, it.end_s, it.phase, OCCUPATIONS[it.phase], {}) for it in lane.waits()]
    slices.sort(key=lambda it: it[:2])
    slices.insert(0, (lane.start_s, lane.end_s, "step", "traced step", {"stage": lane.stage}))
    free_s = lane.start_s
    for start_s, end_s, kind, name, about in slices[:room]:
        # Sums that were rounded apart must not make neighbours overlap.
        start_s = max(start_s, free_s)
        end_s = min(max(end_s, start_s), lane.end_s)
        events.slice(track, kind, name, start_s, end_s, **about)
        free_s = start_s if kind == "step" else end_s
    return len(slices) > room
