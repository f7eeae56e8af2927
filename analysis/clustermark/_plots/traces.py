"""A launch's telemetry on even steps of time, so that its size does not depend on the run's."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .._results import Array, Run

MOST_STEPS = 500
SHORTEST_STEP_S = 0.1  # two readings, so that jitter leaves no step empty
REASONS = "throttle_reasons"


@dataclass(frozen=True)
class Traces:
    step_s: float
    time_s: Array  # [step]: its middle
    means: dict[str, Array]  # by column, [meter, step]: the mean of the readings, or NaN
    reasons: Array  # [meter, step]: NVML's bits that any reading had


def span_s(run: Run) -> tuple[float, float] | None:
    """None where no meter gave a reading."""
    ends = [(piece["time_s"].min(), piece["time_s"].max()) for piece in run.telemetry("time_s")]
    return (float(np.min(ends)), float(np.max(ends))) if ends and run.launch.meters else None


def add(sums: Array, counts: Array, places: Array, values: Array) -> None:
    """As np.add.at, which before NumPy 1.25 takes ten times as long."""
    known = np.isfinite(values)
    if known.any():
        first, end = places[known].min(), places[known].max() + 1
        sums[first:end] += np.bincount(places[known] - first, values[known])
        counts[first:end] += np.bincount(places[known] - first)


def find_traces(
    run: Run, columns: Sequence[str], span: tuple[float, float], step_s: float = SHORTEST_STEP_S
) -> Traces:
    """The steps are longer than `step_s` if there would be too many."""
    first_s, last_s = span
    step_s = max(step_s, (last_s - first_s) / MOST_STEPS)
    steps = math.floor((last_s - first_s) / step_s) + 1
    meters = max(meter.meter for meter in run.launch.meters) + 1
    sums, counts = np.zeros((2, len(columns), steps * meters), np.float32)
    reasons = np.zeros(steps * meters, np.uint16)
    for piece in run.telemetry("time_s", "meter", REASONS, *columns):
        readings = piece[(piece["time_s"] >= first_s) & (piece["time_s"] <= last_s)]
        places = ((readings["time_s"] - first_s) / step_s).astype(int) * meters + readings["meter"]
        for number, column in enumerate(columns):
            add(sums[number], counts[number], places, readings[column])
        bits = np.maximum(readings[REASONS], 0).astype(np.uint16)
        for value in np.unique(bits[bits > 0]):
            reasons[places[bits == value]] |= value
    with np.errstate(invalid="ignore"):
        sums /= counts
    means = {name: mean.reshape(steps, meters).T for name, mean in zip(columns, sums)}
    time_s = first_s + step_s * (np.arange(steps) + 0.5)
    return Traces(step_s, time_s, means, reasons.reshape(steps, meters).T)


def held(values: Array) -> Array:
    """[meter, step], in which a step without a reading has the one before it."""
    steps = np.where(np.isnan(values), 0, np.arange(values.shape[1], dtype=np.int32))
    return np.take_along_axis(values, np.maximum.accumulate(steps, axis=1), axis=1)
