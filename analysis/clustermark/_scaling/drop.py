"""Where a curve's efficiency falls below the threshold, and whether it stays there."""

from __future__ import annotations

import itertools
import math
from dataclasses import dataclass

from .. import _words as words
from .._study import Point
from .curves import Curve


@dataclass(frozen=True)
class Drop:
    kind: str  # none; lasting; last, if only the largest point is below; or empty, if unknown
    holds_to: Point | None = None  # the largest point that is not below
    below_from: Point | None = None  # the next: from there on, all are
    certain: bool | None = None  # whether the intervals agree; None without any
    dips: tuple[Point, ...] = ()  # below, but a larger point is not


def find_drop(curve: Curve, threshold: float) -> Drop:
    beyond = curve.beyond_base
    if not curve.base or not beyond:
        return Drop("")
    below = [each for each in beyond if curve.efficiency(each).value < threshold]
    tail = list(itertools.takewhile(below.__contains__, reversed(beyond)))[::-1]
    holds = [curve.base, *beyond][-len(tail) - 1]
    # It is certain if the last point that holds is clearly above, and the rest clearly below.
    margins = [threshold - curve.efficiency(each).high for each in tail]
    if holds is not curve.base:
        margins.append(curve.efficiency(holds).low - threshold)
    return Drop(
        ("none", "last", "lasting")[min(len(tail), 2)],
        holds.point,
        tail[0].point if tail else None,
        None if any(map(math.isnan, margins)) else bool(min(margins) >= 0),
        tuple(each.point for each in below if each not in tail),
    )


def place(point: Point | None, curve: Curve) -> str:
    """By its nodes, unless that would not tell it from another point."""
    if not point:
        return words.NOTHING
    if not point.nodes or sum(each.point.nodes == point.nodes for each in curve.points) > 1:
        return words.counted(point.ranks, "rank")
    return words.counted(point.nodes, "node")


def describe_drop(drop: Drop, curve: Curve, threshold: float) -> str:
    if not drop.kind:
        return ""
    level, holds, below = (
        f"{100 * threshold:g}%",
        place(drop.holds_to, curve),
        place(drop.below_from, curve),
    )
    text = {
        "none": f"Efficiency is {level} or more at {holds}, the largest point measured",
        "last": f"Efficiency is below {level} at {below}, the largest point measured: "
        "that may be a dip or a lasting drop",
        "lasting": f"Efficiency drops below {level} between {holds} and {below}, and stays there",
    }[drop.kind]
    if drop.certain is None:
        text += " (without repeats, so with no interval)"
    elif not drop.certain:
        text += " (not certain: an interval includes the threshold)"
    if drop.dips:
        dips = words.listed([place(point, curve) for point in drop.dips], 4)
        text += f". It dips below {level} at {dips}, and recovers"
    lost = [it for it in curve.points if it.at_fault and not it.repeats]
    if later := [
        place(it.point, curve) for it in lost if drop.holds_to and it.point > drop.holds_to
    ]:
        text += f". There is no figure at {words.listed(later, 4)}"
    return text + "."
