"""Events in the JSON trace format: a process for each host, and a thread for each rank."""

from __future__ import annotations

import json
import math
from typing import Any

from .._words import printable

Track = tuple[int, int]  # the process and the thread


def known(values: dict[str, Any]) -> dict[str, Any]:
    """JSON has no NaN."""
    return {n: v for n, v in values.items() if not isinstance(v, float) or math.isfinite(v)}


class Events:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.origin_s = 0.0  # of the current launch's clock, on the trace's
        self.ids: dict[tuple[str, int | None], int] = {}

    def add(self, **event: Any) -> None:
        self.lines.append(json.dumps(event, separators=(",", ":"), allow_nan=False))

    def nanoseconds(self, time_s: float) -> int:
        return round((self.origin_s + time_s) * 1e9)

    def process(self, host: str) -> int:
        if (host, None) not in self.ids:
            pid = self.ids[host, None] = len(self.ids) + 1
            self.add(ph="M", pid=pid, name="process_name", args={"name": printable(host)})
            self.add(ph="M", pid=pid, name="process_sort_index", args={"sort_index": pid})
        return self.ids[host, None]

    def track(self, host: str, number: int, name: str) -> Track:
        """Ids rise in the order of first use, in which viewers sort them."""
        pid = self.process(host)
        if (host, number) not in self.ids:
            tid = self.ids[host, number] = len(self.ids) + 1
            self.add(ph="M", pid=pid, tid=tid, name="thread_name", args={"name": printable(name)})
        return pid, self.ids[host, number]

    def slice(
        self, track: Track, kind: str, name: str, start_s: float, end_s: float, /, **args: Any
    ) -> None:
        """Both ends are rounded alike, so that slices that touch do not overlap."""
        start, end = self.nanoseconds(start_s), self.nanoseconds(end_s)
        where = {"pid": track[0], "tid": track[1], "ts": start / 1e3, "dur": (end - start) / 1e3}
        self.add(ph="X", cat=kind, name=printable(name), **where, args=known(args))

    def instant(self, track: Track, kind: str, name: str, time_s: float, /, **args: Any) -> None:
        where = {"pid": track[0], "tid": track[1], "ts": self.nanoseconds(time_s) / 1e3}
        self.add(ph="i", s="t", cat=kind, name=printable(name), **where, args=known(args))

    def counter(self, pid: int, name: str, unit: str, time_s: float, value: float) -> None:
        self.add(ph="C", pid=pid, ts=self.nanoseconds(time_s) / 1e3, name=name, args={unit: value})

    def text(self, about: dict[str, Any]) -> str:
        head = f'{{"displayTimeUnit":"ns","otherData":{json.dumps(about)},"traceEvents":[\n'
        return head + ",\n".join(self.lines) + "\n]}\n"
