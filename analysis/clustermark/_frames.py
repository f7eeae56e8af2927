"""The file's tables as pandas frames. An integer that is not known, stored as -1, becomes NA."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import fields
from typing import Any

import h5py
import numpy as np
import pandas as pd

from ._candidates import FLAGS
from ._hdf5 import Row, member, members, opened, plain
from ._results import Array, Case, Launch, Run, by_case
from ._timeline import OCCUPATIONS, spent_s

# The columns that a frame has even when it is empty.
LAUNCH_KEYS = {"run": "int32", "launch": "int32"}
CASE_KEYS = {**LAUNCH_KEYS, "case": "int32"}
SAMPLES = {"group": "Int64", "rank": "int32", "sample": "int32", "start_s": "f8", "time_s": "f8"}
MEDIANS = {"group": "Int64", "rank": "int32", "host": "str", "uuid": "str", "time_s": "f8"}
PHASES = {"rank": "int32", "phase": "str", "sample": "int32", "time_s": "f8"}
TASKS = {"rank": "i8", "stage": "Int64", "name": "str", "microbatch": "Int64", "chunk": "Int64"}
TASKS.update(start_s="f8", duration_s="f8", exposed_s="f8", bubble_s="f8")
TIMELINE = {"rank": "int32", "host": "str", "stage": "Int64"}
TIMELINE.update({f"{name}_s": "f8" for name in OCCUPATIONS})
PAIRS = {"round": "i8", "source": "i8", "destination": "i8", "time_s": "f8", "bytes_per_s": "f8"}
METER = {"meter": "i8", "scope": "str", "host": "str"}
ENERGY = {**METER, "counter_j": "f8", "integral_j": "f8", "power_w": "f8"}
TELEMETRY = {**LAUNCH_KEYS, "case": "Int64", **METER, "time_s": "f8", "power_w": "f8"}
# Never missing, so they stay plain integers; a guard band's `index` is negative.
WHOLE = {*CASE_KEYS, "rank", "meter", "round", "source", "destination", "index"}
LAUNCH_JSON = ("libraries", "network", "peaks", "ending")


def nullable(values: Array) -> Any:
    """Always Int64: pandas 1.5 joins on a key with NA only if both sides have the same type."""
    return pd.arrays.IntegerArray(values.astype("int64"), values == -1)


def texts(values: Array) -> Array:
    """Each different text is decoded once, and shared by its rows."""
    different, where = np.unique(values, return_inverse=True)
    return np.array([plain(text) for text in different], object)[where]


def from_table(table: Array) -> pd.DataFrame:
    columns = {}
    for name in table.dtype.names or ():
        values = table[name]
        if values.dtype.kind in "SO":
            values = texts(values)
        elif values.dtype.kind == "i" and name not in WHOLE:
            values = nullable(values)
        columns[name] = values if values.ndim == 1 else list(values)
    return pd.DataFrame(columns)


def from_rows(rows: list[Row], first: Iterable[str]) -> pd.DataFrame:
    frame = pd.DataFrame(rows, columns=list(dict.fromkeys([*first, *(n for r in rows for n in r)])))
    for name in frame.columns[[kind.kind == "i" for kind in frame.dtypes]].difference(list(WHOLE)):
        frame[name] = nullable(frame[name].to_numpy())
    return frame


def keyed(frame: pd.DataFrame, **keys: int) -> pd.DataFrame:
    """A stored column with a key's name is the more exact, and stays."""
    for place, (name, value) in enumerate(keys.items()):
        frame.insert(place, name, frame.pop(name) if name in frame else np.int32(value))
    return frame


def joined(pieces: Iterable[pd.DataFrame], columns: dict[str, str]) -> pd.DataFrame:
    every = list(pieces)
    if not every:
        return pd.DataFrame(
            {
                name: pd.Series(dtype=np.dtype("O") if kind == "str" else kind)
                for name, kind in columns.items()
            }
        )
    return pd.concat([piece for piece in every if len(piece)] or every[:1], ignore_index=True)


def runs(every: Sequence[Run]) -> pd.DataFrame:
    rows = [
        {
            "run": number,
            "path": str(run.path),
            "label": run.launch.label,
            "time": run.launches[0].time,
            "complete": run.complete,
            "resumed": run.resumed,
            "imported": run.imported,
            "cases": run.case_count,
            "planned_cases": -1 if run.imported else run.launch.planned_cases,
            "ending": "" if run.complete else run.launch.ending.get("text", ""),
            "verdict": run.verdict,
            "exclude": run.exclude,
        }
        for number, run in enumerate(every)
    ]
    return from_rows(rows, ())


def each_launch(every: Sequence[Run]) -> Iterator[tuple[int, Launch]]:
    return ((number, launch) for number, run in enumerate(every) for launch in run.launches)


def launches(every: Sequence[Run]) -> pd.DataFrame:
    rows = [
        {
            **it.attributes,
            **{n: getattr(it, n) for n in LAUNCH_JSON},
            "run": run,
            "launch": it.number,
        }
        for run, it in each_launch(every)
    ]
    return from_rows(rows, LAUNCH_KEYS)


def spread_out(frame: pd.DataFrame, values: list[Row], prefix: str) -> pd.DataFrame:
    """Adds a column for each name in `values`, with `prefix` where the name is taken."""
    columns = {}
    for name in dict.fromkeys(name for row in values for name in row):
        cells = [row.get(name) for row in values]
        kinds = {type(cell) for cell in cells if cell is not None}
        kind: Any = None if kinds == {str} else object
        if kinds == {bool}:
            kind = "boolean"
        elif kinds <= {int, float}:
            kind = "Int64" if kinds == {int} else "f8"
        columns[prefix + name if name in frame else name] = pd.Series(cells, dtype=kind)
    return pd.concat([frame, pd.DataFrame(columns)], axis=1) if columns else frame


def cases(every: Sequence[Run]) -> pd.DataFrame:
    found = [(number, run, case) for number, run in enumerate(every) for case in run.cases]
    rows = [
        {
            **it.row,
            "run": n,
            "launch": it.launch,
            "retest_of": it.retest_of,
            "complete": run.complete,
        }
        for n, run, it in found
    ]
    internal = ("file", "part", "row", "key", "single_device")
    usual = ["group", *(field.name for field in fields(Case) if field.name not in internal)]
    frame = from_rows(rows, [*CASE_KEYS, *(found[0][2].row if found else usual)])
    frame["case"] = nullable(frame["case"].to_numpy())  # to join with the telemetry's
    frame = spread_out(frame, [case.params for *_, case in found], "param_")
    return spread_out(frame, [case.metrics for *_, case in found], "metric_")


def verdict_table(every: Sequence[Run], name: str, columns: Sequence[str] = ()) -> pd.DataFrame:
    rows = [{"run": number, **row} for number, run in enumerate(every) for row in run.rows(name)]
    return from_rows(rows, ["run", *columns])


def judge_table(of_runs: Sequence[Sequence[Row]]) -> pd.DataFrame:
    rows = [{"run": number, **row} for number, some in enumerate(of_runs) for row in some]
    frame = from_rows(rows, ["run", "name", "status"])
    return frame.astype({name: "boolean" for name in FLAGS if name in frame})


def stored_table(group: h5py.Group, name: str) -> Array | None:
    table = member(group, name)
    return table[()] if isinstance(table, h5py.Dataset) and table.dtype.names else None


def launch_table(every: Sequence[Run], name: str) -> pd.DataFrame:
    pieces = []
    for number, run in enumerate(every):
        for path in dict.fromkeys(launch.file for launch in run.launches):
            with opened(path) as file:
                found = {
                    int(n): stored_table(it, name) for n, it in members(file, "launches").items()
                }
            for launch, table in sorted(found.items()):
                if table is not None:
                    pieces.append(keyed(from_table(table), run=number, launch=launch))
    return joined(pieces, LAUNCH_KEYS)


def case_table(case: Case, name: str) -> pd.DataFrame | None:
    with opened(case.file) as file:
        table = stored_table(file[case.group], name)
    return None if table is None else from_table(table)


def of_ranks(rows: list[Case], *names: str) -> list[Array] | None:
    """`rank`, the summary's `group`, and these datasets, of the ranks that the rows have."""
    with opened(rows[0].file) as file:
        group = file[rows[0].group]
        if not all(name in group for name in names):
            return None
        rank, part, *arrays = (group[name][()] for name in ("rank", "group", *names))
        if rows[0].part < 0:
            return [rank, np.full(len(rank), -1), *arrays]
        kept = np.isin(part, [row.part for row in rows])
        return [array[kept] for array in (rank, part, *arrays)]


def samples(_: Run, rows: list[Case]) -> pd.DataFrame | None:
    if (found := of_ranks(rows, "start_s", "time_s")) is None:
        return None
    rank, group, start_s, time_s = found
    taken = ~np.isnan(time_s)
    row, sample = np.nonzero(taken)
    where = {"group": nullable(group[row]), "rank": rank[row].astype("int32")}
    times = {"start_s": start_s[taken], "time_s": time_s[taken]}
    return pd.DataFrame({**where, "sample": sample.astype("int32"), **times})


def medians(run: Run, rows: list[Case]) -> pd.DataFrame | None:
    if (found := of_ranks(rows, "rank_median_s")) is None:
        return None
    rank, group, time_s = (array[~np.isnan(found[-1])] for array in found)
    known = run.launches[rows[0].launch].ranks
    where = {"group": nullable(group), "rank": rank.astype("int32")}
    who = {"host": [known[it].host for it in rank], "uuid": [known[it].uuid for it in rank]}
    return pd.DataFrame({**where, **who, "time_s": time_s})


def phases(_: Run, rows: list[Case]) -> pd.DataFrame | None:
    pieces = []
    for name, time_s in rows[0].phases_s().items():
        row, sample = np.nonzero(~np.isnan(time_s))
        where = {"rank": rows[0].array("rank")[row].astype("int32"), "phase": name}
        pieces.append(
            pd.DataFrame({**where, "sample": sample.astype("int32"), "time_s": time_s[row, sample]})
        )
    return joined(pieces, PHASES) if pieces else None


def timeline(run: Run, rows: list[Case]) -> pd.DataFrame | None:
    if not any(row.traced for row in rows):
        return None
    rank, stage = rows[0].array("rank"), rows[0].array("stage")
    known = run.launches[rows[0].launch].ranks
    where = {"rank": rank.astype("int32"), "host": [known[it].host for it in rank]}
    times = {f"{name}_s": it for name, it in spent_s(rows[0]).items()}
    return pd.DataFrame({**where, "stage": nullable(stage), **times})[stage >= 0]


def tasks(_: Run, rows: list[Case]) -> pd.DataFrame | None:
    if (frame := case_table(rows[0], "tasks")) is not None:
        stages = dict(zip(rows[0].array("rank"), rows[0].array("stage")))
        frame.insert(1, "stage", frame["rank"].map(stages).astype("Int64"))
    return frame


def pairs(_: Run, rows: list[Case]) -> pd.DataFrame | None:
    return case_table(rows[0], "pairs")


def with_meters(frame: pd.DataFrame, launch: Launch) -> pd.DataFrame:
    place = list(frame.columns).index("meter") + 1
    for name in ("host", "scope"):
        known = {meter.meter: getattr(meter, name) for meter in launch.meters}
        if name not in frame:
            frame.insert(place, name, frame["meter"].map(known))
    return frame


def energy(run: Run, rows: list[Case]) -> pd.DataFrame | None:
    frame = case_table(rows[0], "energy")
    return None if frame is None else with_meters(frame, run.launches[rows[0].launch])


def windows_s(run: Run) -> Iterator[tuple[int, float, float]]:
    for rows in by_case(run.cases):
        timed = next((row for row in rows if row.ok and not row.imported), None)
        if timed and math.isfinite(sum(window := timed.window_s())):
            yield timed.case, *window


def readings(run: Run, only_in_cases: bool) -> Iterator[pd.DataFrame]:
    """Of a run of one launch, each with the case that was being timed."""
    windows = list(windows_s(run)) if run.launch.meters else []
    for piece in run.telemetry() if windows or not only_in_cases else ():
        case = np.full(len(piece), -1)
        for number, start_s, end_s in windows:
            case[(piece["time_s"] >= start_s) & (piece["time_s"] <= end_s)] = number
        kept = case >= 0 if only_in_cases else slice(None)
        frame = with_meters(from_table(piece[kept]), run.launch)
        frame.insert(0, "case", nullable(case[kept]))
        yield frame


def telemetry(every: Sequence[Run], only_in_cases: bool) -> pd.DataFrame:
    pieces = (
        keyed(frame, run=number, launch=part.launch.number)
        for number, run in enumerate(every)
        for part in run.by_launch()
        for frame in readings(part, only_in_cases)
    )
    return joined(pieces, TELEMETRY)
