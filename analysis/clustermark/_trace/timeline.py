"""Puts a run's launches on one clock, with their cases and counters."""

from __future__ import annotations

import numpy as np

from .._hdf5 import blamed_on
from .._lists import parse_range, ranges
from .._results import Array, Launch, Meter, Run
from .cases import CaseDrawing
from .events import Events, Track
from .selection import Selection

OVERVIEW = "all ranks"
COUNTERS = {
    "power_w": ("power", "W"),
    "clock_mhz": ("clock", "MHz"),
    "temperature_c": ("temperature", "C"),
}
MARGIN_S = 0.25  # of readings on either side of a case


def rank_tracks(events: Events, launch: Launch, ranks: list[int]) -> dict[int, Track]:
    tracks = {}
    for rank in (launch.ranks[it] for it in ranks if it < len(launch.ranks)):
        name = f"rank {rank.rank} ({rank.pci})" if rank.pci else f"rank {rank.rank}"
        tracks[rank.rank] = events.track(rank.host, rank.rank, name)
    return tracks


def covers(meter: Meter, ranks: list[int]) -> bool:
    spans = [parse_range(word) or () for word in meter.ranks.split(",")]
    return any(rank in span for span in spans for rank in ranks)


def read_readings(
    run: Run, meters: list[int], windows_s: list[tuple[float, float]]
) -> Array | None:
    starts_s, ends_s = np.array(sorted(windows_s)).T
    pieces = []
    for piece in run.telemetry("meter", "time_s", *COUNTERS):
        piece = piece[np.isin(piece["meter"], meters)]
        window = np.searchsorted(starts_s - MARGIN_S, piece["time_s"]) - 1
        pieces.append(piece[(window >= 0) & (piece["time_s"] <= ends_s[window] + MARGIN_S)])
    return np.sort(np.concatenate(pieces), order=["meter", "time_s"]) if pieces else None


def draw_counters(
    events: Events, run: Run, ranks: list[int], windows_s: list[tuple[float, float]], room: int
) -> bool:
    """Of a run of one launch. Gives whether readings were left out."""
    meters = [meter for meter in run.launch.meters if covers(meter, ranks)]
    readings = read_readings(run, [it.meter for it in meters], windows_s) if meters else None
    if readings is None:
        return False
    series = []
    for meter in meters:
        own = readings[readings["meter"] == meter.meter]
        for column in COUNTERS:
            if len(known := own[np.isfinite(own[column]) & np.isfinite(own["time_s"])]):
                series.append((meter, column, known))
    most = room // max(len(series), 1)
    for meter, column, known in series:
        what, unit = COUNTERS[column]
        name = f"{meter.scope} {what}, meter {meter.meter} (rank {meter.ranks})"
        kept = known[np.linspace(0, len(known) - 1, min(most, len(known))).astype(int)]
        for time_s, value in zip(kept["time_s"].tolist(), kept[column].tolist()):
            events.counter(events.process(meter.host), name, unit, time_s, value)
    return any(len(known) > most for *_, known in series)


def render(run: Run, selection: Selection) -> tuple[str, list[str]]:
    """Gives the trace, and what the user should know of it."""
    events, notes, cut, thinned = Events(), list(selection.notes), [], False
    overview = events.track(OVERVIEW, -1, "cases")
    origins_s = [launch.attributes.get("clock_origin_unix_s", 0.0) for launch in run.launches]
    for part, origin_s in zip(run.by_launch(), origins_s):
        if not (cases := [it for it in selection.cases if it[0].launch == part.launch.number]):
            continue
        events.origin_s, windows_s = origin_s - min(origins_s), []
        tracks = rank_tracks(events, part.launch, selection.ranks)
        for rows in cases:
            drawing = CaseDrawing(events, rows, part.launch, tracks)
            with blamed_on(rows[0].file):
                windows_s += drawing.draw(overview, selection.track_events)
            cut += [rows[0].case] if drawing.cut else []
        room = selection.counter_events * len(cases) // len(selection.cases)
        thinned |= bool(windows_s) and draw_counters(events, part, list(tracks), windows_s, room)
    if cut:
        notes.append(
            f"only the first samples, tasks or rounds fit in case {ranges(cut)}; see --max-events"
        )
    if thinned:
        notes.append("the counters are thinned; see --max-events")
    about = {"file": run.path.name, "label": run.launch.label, "time": run.launches[0].time}
    return events.text({**about, "complete": run.complete, "notes": notes}), notes
