"""Numbers and settings as people read them, rounded as the terminal's table rounds them."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from typing import Any, TypeVar

from ._hdf5 import Row

Item = TypeVar("Item")

NOTHING = "-"
SI_PREFIXES = ("n", "\N{MICRO SIGN}", "m", "", "k", "M", "G", "T", "P", "E")
QUIET_DEFAULTS = {
    "cache": "cold",
    "seed": 1,
    "scale": "strong",
    "timing": "stream",
    "group": "world",
    "op": "sum",
    "in_place": False,
    "graph": False,
    "register": "none",
    "nccl_algo": "auto",
    "nccl_proto": "auto",
    "spread": 1,
    "matrix": "none",
    "matrix_scale": 1,
    "trans": "tn",
    "groups": 1,
    "gap": 0,
    "fast_accum": False,
    "pass": "forward",
    "model": "none",
    "projection": "none",
    "layout": "given",
}


def si(value: float, unit: str) -> str:
    if not math.isfinite(value):
        return NOTHING
    step = SI_PREFIXES.index("")
    while value >= 999.5 and step < len(SI_PREFIXES) - 1:
        value, step = value / 1000, step + 1
    while 0 < value < 0.9995 and step > 0:
        value, step = value * 1000, step - 1
    decimals = 2 if value < 9.995 else 1 if value < 99.95 else 0
    return f"{value:.{decimals}f} {SI_PREFIXES[step]}{unit}"


def percent(fraction: float, decimals: int = 0) -> str:
    return f"{100 * fraction:.{decimals}f}%" if math.isfinite(fraction) else NOTHING


def size(count: int) -> str:
    """As the command line takes it."""
    suffixes, step = ("", "K", "M", "G", "T"), 0
    while count and count % 1024 == 0 and step < len(suffixes) - 1:
        count, step = count // 1024, step + 1
    return f"{count}{suffixes[step]}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(words: Sequence[str], most: int) -> str:
    more = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + more


def printable(text: str) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def setting(name: str, value: Any) -> str:
    if value is None:
        return NOTHING
    if name.endswith("size") and isinstance(value, int):
        return size(value)
    return value if isinstance(value, str) else json.dumps(value)


def settings(values: Row) -> str:
    return " ".join(f"{name}={setting(name, value)}" for name, value in values.items())


def split_settings(every: Sequence[Row]) -> tuple[Row, list[str]]:
    """What all share, less the defaults that go without saying; and the names of the rest."""
    first = every[0]
    names = dict.fromkeys(name for values in every for name in values)
    varying = [name for name in names if any(v.get(name) != first.get(name) for v in every)]
    quiet = QUIET_DEFAULTS.items()
    return {n: v for n, v in first.items() if n not in varying and (n, v) not in quiet}, varying


def thinned(items: Sequence[Item], most: int) -> list[Item]:
    """Evenly spaced, with the first and the last."""
    if len(items) <= most:
        return list(items)
    return [items[i * (len(items) - 1) // (most - 1)] for i in range(most)]
