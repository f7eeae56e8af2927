"""Lists of numbers and hosts in their short forms: `0-3,8` and `node[01-04,09]`."""

from __future__ import annotations

import re
from collections.abc import Iterable

NUMBERED = re.compile(r"(.*?)([0-9]{1,18})([^0-9]*)", re.DOTALL)
RANGE = re.compile(r"([0-9]+)(?:-([0-9]+))?")


def ranges(numbers: Iterable[int], width: int = 0) -> str:
    runs: list[list[int]] = []
    for number in sorted(set(numbers)):
        if runs and runs[-1][1] == number - 1:
            runs[-1][1] = number
        else:
            runs.append([number, number])
    return ",".join("-".join(f"{end:0{width}}" for end in dict.fromkeys(run)) for run in runs)


def parse_range(text: str) -> range | None:
    """Of `3` or `0-7`."""
    found = RANGE.fullmatch(text.strip())
    return range(int(found[1]), int(found[2] or found[1]) + 1) if found else None


def host_list(hosts: Iterable[str]) -> str:
    """As Slurm writes one, and the same in whatever order the hosts come."""
    families: dict[tuple[str, int, str], set[int]] = {}
    for host in hosts:
        if found := NUMBERED.fullmatch(host):
            families.setdefault((found[1], len(found[2]), found[3]), set()).add(int(found[2]))
        else:
            families[host, 0, ""] = set()
    words = []
    for (start, width, end), numbers in sorted(families.items()):
        middle = ranges(numbers, width)
        words.append(f"{start}[{middle}]{end}" if len(numbers) > 1 else start + middle + end)
    return ",".join(words)
