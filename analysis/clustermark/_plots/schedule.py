"""The tasks of one step, rank by rank: a Gantt chart."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter

from .. import _words as words
from .._hdf5 import Row, plain
from .._results import Array, Case, Run
from .._timeline import OCCUPATIONS, Lane, lanes
from .axes import label_rows
from .chart import Chart
from .names import case_names, identity, sample_of
from .style import COLOURS, legend_below, new_figure, styled
from .timeline import FILLS, straggler_of, traced_cases

MOST_CHARTS = 6
USUAL_LANES, MOST_LANES = 16, 32  # the first is passed only to show more stages
NARROWEST_OUTLINED = 0.004  # of the axis
TALLEST_FOOT = 0.85  # so that a task that only waits still shows its colour
MOST_VECTOR_BOXES = 1000
MOST_NUMBERS = 300
DIGIT_SHARE = 0.009  # of the axis
HEIGHT = 0.8
PALEST = 0.55
TASK_COLOURS = (COLOURS[0], COLOURS[2], COLOURS[3], COLOURS[6], COLOURS[1], COLOURS[5])
BETWEEN = "#4d4d4d"  # compute outside any task


def choose_lanes(every: Sequence[Lane], suspect: int | None) -> list[Lane]:
    """Whole pipelines, the suspect's first; of a long one, stages from along it."""
    stages = [list(own) for _, own in itertools.groupby(every, lambda lane: lane.stage)]
    count = max(map(len, stages))
    odd = [place for own in stages for place, lane in enumerate(own) if lane.rank == suspect]
    room = max(USUAL_LANES // len(stages), 1)
    usual = words.thinned(range(count), room) if room > 1 else [0]
    places = sorted(list(dict.fromkeys([*odd, *usual]))[:room])
    chosen = [own[place] for own in stages for place in places if place < len(own)]
    ranks = {suspect, *(lane.rank for lane in words.thinned(chosen, MOST_LANES))}
    return [lane for lane in chosen if lane.rank in ranks]


def add_boxes(axes: Axes, left: Any, right: Any, top: Any, bottom: Any, **style: Any) -> None:
    left, right, top, bottom = np.broadcast_arrays(left, right, top, bottom)
    corners = np.array([[left, top], [right, top], [right, bottom], [left, bottom]])
    many = len(left) > MOST_VECTOR_BOXES
    style = {"linewidth": 0, **style}
    axes.add_collection(PolyCollection(list(corners.transpose(2, 0, 1)), rasterized=many, **style))


def task_colours(tasks: Array, colours: dict[bytes, str]) -> Array:
    """Later chunks are paler."""
    full = {name: to_rgb(colour) for name, colour in colours.items()}
    pale = PALEST * np.maximum(tasks["chunk"], 0)[:, None] / max(tasks["chunk"].max(), 1)
    return np.asarray(np.array([full[name] for name in tasks["name"]]) * (1 - pale) + pale)


def number_tasks(axes: Axes, tasks: Array, row: Array, left: Array, span_s: float) -> None:
    digits = np.char.str_len(tasks["microbatch"].astype(str))
    fits = (tasks["microbatch"] >= 0) & (tasks["duration_s"] > DIGIT_SHARE * digits * span_s)
    pale = 2 * tasks["chunk"] > max(tasks["chunk"].max(), 1)
    for it in np.flatnonzero(fits) if fits.sum() <= MOST_NUMBERS else ():
        place = left[it] + tasks["duration_s"][it] / 2, row[it]
        style: Any = {"color": "black" if pale[it] else "white", "size": 7, "in_layout": False}
        axes.text(*place, str(tasks["microbatch"][it]), ha="center", va="center", **style)


def draw_tasks(axes: Axes, shown: Sequence[Lane], origin_s: float, span_s: float) -> dict[str, str]:
    """Gives the colour of each name."""
    tasks = np.concatenate([lane.tasks for lane in shown])
    row = np.repeat(np.arange(len(shown)), [len(lane.tasks) for lane in shown])
    names = dict.fromkeys(tasks["name"][np.argsort(tasks["microbatch"] < 0, kind="stable")])
    colours = dict(zip(names, itertools.cycle(TASK_COLOURS)))
    left, foot = tasks["start_s"] - origin_s, row + HEIGHT / 2
    right = left + tasks["duration_s"]
    wide = tasks["duration_s"] > NARROWEST_OUTLINED * span_s
    outline = {"edgecolor": "white", "linewidth": 0.4 * wide}
    add_boxes(axes, left, right, foot - HEIGHT, foot, fc=task_colours(tasks, colours), **outline)
    for name in ("exposed", "bubble"):
        if (inside := tasks[f"{name}_s"] > 0).any():
            share = tasks[f"{name}_s"] / np.where(inside, tasks["duration_s"], 1)
            top = foot - HEIGHT * np.minimum(share, TALLEST_FOOT)
            add_boxes(axes, *(it[inside] for it in (left, right, top, foot)), fc=FILLS[name])
            foot = top
    number_tasks(axes, tasks, row, left, span_s)
    return {plain(name): colour for name, colour in colours.items()}


def draw_gaps(axes: Axes, shown: Sequence[Lane], origin_s: float) -> None:
    """A thin line is what neither a task nor a wait then covers."""
    row = np.arange(len(shown))
    ends = np.array([(lane.start_s, lane.end_s) for lane in shown]).T - origin_s
    add_boxes(axes, ends[0], ends[1], row - HEIGHT / 8, row + HEIGHT / 8, fc=BETWEEN)
    waits = [(place, wait) for place, lane in enumerate(shown) for wait in lane.waits()]
    for name in ("bubble", "exposed"):
        own = [(place, it.start_s, it.end_s) for place, it in waits if it.phase == name]
        place, start_s, end_s = np.reshape(own, (-1, 3)).T
        top, bottom = place - HEIGHT / 2, place + HEIGHT / 2
        add_boxes(axes, start_s - origin_s, end_s - origin_s, top, bottom, fc=FILLS[name])


@styled()
def plot(case: Case) -> Figure:
    every, suspect = lanes(case), straggler_of(case)
    shown = choose_lanes(every, suspect)
    figure = new_figure(0.6 + len(shown) * (0.3 if len(shown) <= USUAL_LANES / 2 else 0.18))
    axes = figure.add_subplot()
    origin_s = min(lane.start_s for lane in shown)
    span_s = max(lane.end_s for lane in shown) - origin_s
    draw_gaps(axes, shown, origin_s)
    colours = draw_tasks(axes, shown, origin_s, span_s)
    stage = "stage {}, " if every[-1].stage > 0 else ""
    label_rows(axes, [f"{stage.format(lane.stage)}rank {lane.rank}" for lane in shown])
    for label, lane in zip(axes.get_yticklabels(), shown):
        label.set_fontweight("bold" if lane.rank == suspect else "normal")
    axes.set_xlim(0, span_s or 1)
    axes.xaxis.set_major_formatter(EngFormatter(unit="s"))
    axes.set_xlabel("time since the step began")
    colours.update({OCCUPATIONS[name]: FILLS[name] for name in ("exposed", "bubble")})
    colours["other compute"] = BETWEEN
    legend_below(figure, [Patch(color=colour) for colour in colours.values()], list(colours))
    return figure


def table(case: Case) -> Iterator[Row]:
    own = identity(case)
    for lane in lanes(case):
        for task in lane.tasks.tolist():
            yield {
                **own,
                "stage": lane.stage,
                **dict(zip(lane.tasks.dtype.names or (), map(plain, task))),
            }


def caption(case: Case) -> str:
    shown = choose_lanes(lanes(case), straggler_of(case))
    bubble, formula = (words.percent(case.metric(it), 1) for it in ("bubble", "bubble_formula"))
    notes = {
        "The traced step of median length. A number is a microbatch, and a later chunk is paler. "
        "The height of a task's orange foot is its share of exposed communication.": True,
        f"The bubble is {bubble} of the ideal time, and by the formula {formula}.": (
            case.metric("bubble_formula") > 0
        ),
        f"These are {len(shown)} of {case.ranks:,} ranks.": len(shown) < case.ranks,
        "The rank in bold is furthest above its peers.": straggler_of(case) is not None,
    }
    return " ".join(note for note, applies in notes.items() if applies)


def charts(run: Run) -> Iterator[Chart]:
    """Those that the page has room for come first."""
    every = [case for case in traced_cases(run) if case.has("tasks")]
    names, first = case_names(every), sample_of(every, MOST_CHARTS)
    for case in [*first, *(case for case in every if case not in first)]:
        detail = f"{names[case.case]} (case {case.case})"
        draw, rows = partial(plot, case), partial(table, case)
        yield Chart(f"schedule case {case.case}", "Schedule", detail, caption(case), draw, rows)
