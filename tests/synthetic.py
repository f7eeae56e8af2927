"""Writes results files of any size with known figures, without running anything.

    write(path, [gemm(1e-3), all_reduce(2e-4, size=1 << 20)], ranks=16_384, watts=600)

The tables' columns are read from the C source, and test_library.py holds the rest to a real file.
"""

import json
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import h5py
import numpy as np

FORMAT = Path(__file__).resolve().parent.parent / "src/results/format"
TEXT = h5py.string_dtype()
READING_S = 0.05
GAP_S = 0.1  # between cases
PEAKS = {"source": "made up", "flops_per_s": {"bf16": 1e15, "fp32": 6e13}, "bytes_per_s": 3e12}


@cache
def columns(name):
    """The NumPy type of the rows of `cm_NAME_table`."""
    header, source = (FORMAT.with_suffix(suffix).read_text() for suffix in (".h", ".c"))
    part = next(it for it in source.split("#define ROW ") if f" cm_{name}_table = " in it)
    struct = header.split(part.split("\n")[0] + " {")[1].split("};")[0]
    found = []
    for macro, words in re.findall(r"\b(TEXT|JSON|FIXED|INTEGER|REAL|NAMED)\((.*?)\)", part):
        words = re.findall(r"\w+", words)
        kind, member = (words[2].split("_")[1], words[1]) if macro == "NAMED" else (macro, words[0])
        width = kind == "FIXED" and int(re.search(rf"\b{member}\[(\d+)\]", struct)[1])
        text = h5py.string_dtype(length=width) if width else TEXT
        found.append((words[0], {"INTEGER": "i8", "REAL": "f8"}.get(kind, text)))
    return np.dtype(found)


def table(of, count, /, **values):
    """`count` rows of `cm_OF_table`. A value is one for all or one for each; the rest are null."""
    rows = np.zeros(count, columns(of))
    for name in rows.dtype.names:
        kind = rows.dtype[name].kind
        value = values.pop(name, {"i": -1, "f": np.nan}.get(kind, ""))
        rows[name] = np.char.encode(value) if kind == "S" and count else value
    assert not values, f"no such columns: {list(values)}"
    return rows


def table_of(of, rows):
    """The same from a list of dictionaries."""
    made = table(of, len(rows))
    for index, row in enumerate(rows):
        for name, value in row.items():
            made[name][index] = value.encode() if isinstance(value, str) else value
    return made


@dataclass
class Case:
    workload: str
    impl: str
    params: dict
    time_s: object  # of an iteration: one number, [rank] or [rank, sample]
    flops: float = np.nan
    bytes: float = np.nan
    bus_factor: float = np.nan  # a collective's; or a function of the number of ranks
    phases: dict = field(default_factory=dict)  # compute and communication, each as `time_s`
    step: object = None  # a traced case's, from synthetic_steps.py
    group_size: int = 0  # if not 0, so many consecutive ranks have a row of the summary
    noise: float = 0.002  # of each sample, relative
    samples: int = 20
    batch: int = 10
    status: str = "ok"
    metrics: dict = field(default_factory=dict)
    summary: dict = field(default_factory=dict)  # columns to set, over those worked out
    attributes: dict = field(default_factory=dict)  # likewise, such as retest_of
    tables: dict = field(default_factory=dict)  # more datasets, such as pairs, from `table`

    def but(self, **changes):
        return Case(**{**vars(self), **changes})


def gemm(time_s, m=8192, n=8192, k=8192, dtype="bf16"):
    params = {"dtype": dtype, "m": m, "n": n, "k": k, "cache": "cold", "seed": 1}
    return Case("gemm", "cublaslt", params, time_s, 2.0 * m * n * k, 2.0 * (m * k + n * k + m * n))


def all_reduce(time_s, size=1 << 28):
    params = {"size": size, "dtype": "fp32", "op": "sum", "in_place": False, "group": "world"}
    params.update(cache="cold", seed=1)
    return Case("all_reduce", "nccl", params, time_s, 0, size, lambda n: 2 * (n - 1) / n)


def pipelined_gemm(time_s, compute_s, communication_s, m=8192, scale="strong", flops=1e12):
    params = {"dtype": "bf16", "m": m, "n": 8192, "k": 8192, "mode": "all_gather", "chunks": 4}
    params.update(overlap="on", scale=scale, cache="cold", seed=1)
    phases = {"compute": compute_s, "communication": communication_s}
    return Case("pipelined_gemm", "cublaslt", params, time_s, flops, 4e8, phases=phases)


def rank_table(ranks, per_node, first_node, values):
    rank = np.arange(ranks)
    node, local = rank // per_node + first_node, rank % per_node
    made = {
        "host": [f"node{it:04d}" for it in node],
        "uuid": [f"GPU-{it:08x}-{slot:04x}" for it, slot in zip(node, local)],
        "pci": [f"0000:{0x18 + slot:02x}:00.0" for slot in local],
        "switch": [f"spine.leaf{it // 16:03d}" for it in node],
    }
    same = {"device": "Synthetic GPU", "driver": "580.65.06", "kernel": "6.8.0", "threads": 1}
    same.update(cpus="0-7", isa="avx2", numa_node=0, clock_offset_s=0, self_bound=0)
    return table("rank", ranks, rank=rank, local_rank=local, **{**made, **same, **values})


def launch_attributes(cases, ranks):
    texts = dict.fromkeys(("label", "suite", "slurm_job", "no_meter_reason", "plan_digest"), "")
    return {
        **texts,
        **{"command": "clustermark run synthetic", "backend": "cuda", "version": "0.1.0"},
        **{
            "build": "synthetic",
            "time": "2026-01-01T00:00:00Z",
            "clock_origin_unix_s": 1767225600.0,
        },
        **{
            "libraries": {"mpi": "Open MPI v5.0.8", "nccl": "2.27.7"},
            "network": {},
            "peaks": PEAKS,
        },
        **{"planned_cases": len(cases), "planned_ranks": ranks, "slurm_restart": 0},
        "bandwidth_peak_source": "table",
    }


def put_attributes(group, values):
    for name, value in values.items():
        group.attrs[name] = json.dumps(value) if isinstance(value, (dict, list)) else value


class Writer:
    def __init__(self, file, ranks, watts, seed, launch):
        self.file, self.ranks, self.launch = file, ranks, launch
        self.watts = None if watts is None else np.broadcast_to(watts, len(ranks))
        self.random = np.random.default_rng(seed)
        self.now_s, self.rows, self.busy_s = GAP_S, [], []

    def draw(self, case, time_s, samples):
        shape = (len(self.ranks), samples)
        mean = np.asarray(time_s, float)
        noise = 1 + case.noise * self.random.standard_normal(shape)
        return (mean[:, None] if mean.ndim == 1 else mean) * noise

    def figures(self, case, time_s, first_rank):
        """As the program works them out, but for `time_ci`, which follows from `noise`."""
        bus = case.bus_factor(len(time_s)) if callable(case.bus_factor) else case.bus_factor
        alone = np.isnan(bus) and not case.phases
        medians_s = np.median(time_s, axis=1)
        typical_s = np.median(medians_s if alone else time_s.max(axis=0))
        peak = PEAKS["flops_per_s"].get(case.params.get("dtype"), np.nan)
        limit_s = max(case.flops / peak, case.bytes / PEAKS["bytes_per_s"])
        row = {"time_s": typical_s, "time_mean_s": time_s.mean(), "samples": time_s.shape[1]}
        row.update(time_ci=2.5 * case.noise / np.sqrt(row["samples"]), stop_reason="samples")
        row.update(flops_per_s=(case.flops or np.nan) / typical_s, verified="full")
        row.update(
            bytes_per_s=case.bytes / typical_s, busbw_bytes_per_s=bus * case.bytes / typical_s
        )
        if np.isnan(bus):
            row.update(peak_fraction=limit_s / typical_s, slowest_rank=medians_s.argmax())
        if self.watts is not None:
            watts = self.watts[first_rank : first_rank + len(time_s)]
            row.update(power_w=watts.mean(), energy_j=watts.sum() * time_s.mean())
        return row

    def put_samples(self, group, case, time_s):
        together = callable(case.bus_factor) or np.isfinite(case.bus_factor) or case.phases
        spent_s = case.batch * (time_s.max(axis=0, keepdims=True) if together else time_s)
        start_s = self.now_s + np.cumsum(spent_s, axis=1) - spent_s + np.zeros((len(time_s), 1))
        group["time_s"], group["start_s"] = time_s, start_s
        group["rank_median_s"] = np.median(time_s, axis=1)
        if case.group_size:
            group["rank_iterations"] = np.full(len(time_s), case.batch)
        window_s = spent_s.sum(axis=1).max()
        energy = {
            "start_s": self.now_s,
            "window_s": window_s,
            "iterations": window_s / time_s.mean(),
        }
        watts = np.empty(0) if self.watts is None else self.watts
        energy.update(power_w=watts, counter_j=watts * window_s, integral_j=watts * window_s)
        group["energy"] = table("energy", len(watts), meter=np.arange(len(watts)), **energy)
        self.busy_s.append((self.now_s, self.now_s + window_s))
        self.now_s += window_s + GAP_S

    def put_phases(self, group, case):
        """Gives the metrics."""
        slowest_s, now_s = {}, self.busy_s[-1][1]
        for name, time_s in {"together": case.time_s, **case.phases}.items():
            whole = self.draw(case, time_s, np.shape(time_s)[1] if np.ndim(time_s) == 2 else 20)
            group[f"phases/{name}"] = whole[:, :20]
            slowest_s[name] = np.median(whole[:, :20].max(axis=0))
        spent_s = {name: case.batch * it[()].max() for name, it in group["phases"].items()}
        turn_s = sum(spent_s.values())
        for name in slowest_s:
            ranks, turns = group[f"phases/{name}"].shape
            group[f"phase_start_s/{name}"] = np.tile(now_s + turn_s * np.arange(turns), (ranks, 1))
            now_s += spent_s[name]
        group.attrs["phase_iterations"] = case.batch
        self.now_s += 20 * turn_s
        parts = slowest_s["compute"], slowest_s["communication"]
        overlap = np.clip((sum(parts) - slowest_s["together"]) / min(parts), 0, 1)
        return dict(overlap=overlap, overlap_ci=0.02, compute_s=parts[0], communication_s=parts[1])

    def put_case(self, number, case):
        group, count = self.file.create_group(f"cases/{number:06d}"), len(self.ranks)
        size, metrics = case.group_size or count, dict(case.metrics)
        group["rank"], group["group"] = np.arange(count), np.arange(count) // size
        if ok := case.status == "ok":
            samples = np.shape(case.time_s)[1] if np.ndim(case.time_s) == 2 else case.samples
            self.put_samples(group, case, time_s := self.draw(case, case.time_s, samples))
            metrics = {**(self.put_phases(group, case) if case.phases else {}), **metrics}
            if case.step:
                metrics.update(case.step.put(group, self.now_s))
                self.now_s += GAP_S + case.step.time_s
        params = {**case.params, "group": str(size)} if case.group_size else case.params
        shared = {"workload": case.workload, "impl": case.impl, "params": json.dumps(params)}
        shared.update(status=case.status, reason="" if ok else f"made {case.status}")
        shared.update(timing="stream", flops=float(case.flops), bytes=float(case.bytes))
        shared.update(memory_bytes=float(case.bytes), metrics=json.dumps(metrics))
        for first in range(0, count, size):
            hosts = np.unique(self.ranks["host"][first : first + size])
            row = {
                **shared,
                "case": number,
                "ranks": size,
                "nodes": len(hosts),
                "source": "measured",
            }
            row.update(label=self.launch["label"], backend=self.launch["backend"])
            row.update(self.figures(case, time_s[first : first + size], first) if ok else {})
            if case.group_size:
                where = {"hosts": b",".join(hosts).decode(), "groups": count // size}
                row.update(
                    group=first // size,
                    metrics=json.dumps({**metrics, **where, "job_ranks": count}),
                )
            self.rows.append({**row, "device": self.ranks["device"][0], **case.summary})
        words = (f"{n}={v if isinstance(v, str) else json.dumps(v)}" for n, v in params.items())
        key = f"{case.workload} impl={case.impl} {' '.join(words)} timing=stream ranks={count}"
        rest = {"key": key, "problem": params, "launch": 0, "attempt": 1, "retest_of": -1}
        rest.update(clock="device", iterations_per_sample=case.batch, buffer_copies=1)
        rest.update(largest_error=0.0, error_limit=0.0, verification_s=0.01)
        rest.update(
            single_device=int(
                not callable(case.bus_factor) and not case.phases and np.isnan(case.bus_factor)
            )
        )
        put_attributes(group, {**shared, **rest, **case.attributes})
        for name, data in case.tables.items():
            group.pop(name, None)
            group[name] = data

    def put_meters(self, group, most_readings):
        """Idle is a sixth of the power under load."""
        watts = np.empty(0) if self.watts is None else self.watts
        meter = np.arange(len(watts))
        where = {"host": self.ranks["host"][meter].astype(str), "ranks": meter.astype(str)}
        kind = {"source": "nvml", "scope": "gpu", "power_limit_w": 700}
        group["meters"] = table("meter", len(meter), meter=meter, **where, **kind)
        time_s = np.linspace(0, self.now_s, min(int(self.now_s / READING_S) + 2, most_readings))
        busy = np.searchsorted(np.ravel(self.busy_s), time_s) % 2 == 1
        power_w = np.outer(watts, np.where(busy, 1, 1 / 6))
        energy_j = np.cumsum(power_w, axis=1) * (time_s[1] - time_s[0])
        values = {"time_s": np.tile(time_s, len(meter)), "meter": np.repeat(meter, len(time_s))}
        values.update(power_w=power_w.ravel(), energy_j=energy_j.ravel(), throttle_reasons=0)
        values.update(temperature_c=60, clock_mhz=1755, memory_clock_mhz=2619)
        group["telemetry"] = table("telemetry", power_w.size, **values)


def write(path, cases, ranks=8, per_node=8, *, first_node=1, seed=0, watts=None, **more):
    """Gives `path`. `watts`, one number or [rank], gives each GPU a meter. Further settings:

    readings       the most of each meter (default 200)
    rank_columns   such as {"driver": "570.1"}; a value is one for all, or [rank]
    launch         attributes, such as {"label": "a", "libraries": {"nccl": "2.18.1"}}
    environment    {name: value}
    root           attributes, such as {"status": "incomplete", "verdict": "FAIL"}
    tables         {path in the file: rows}, such as {"findings": table_of("finding", [...])}
    """
    launch = {**launch_attributes(cases, ranks), **more.pop("launch", {})}
    who = rank_table(ranks, per_node, first_node, more.pop("rank_columns", {}))
    settings = [{"name": n, "value": v, "set": 1} for n, v in more.pop("environment", {}).items()]
    with h5py.File(path, "w") as file:
        root = {"format": "clustermark", "format_version": 1, "status": "complete"}
        put_attributes(file, {**root, **more.pop("root", {})})
        group = file.create_group("launches/0")
        put_attributes(group, launch)
        group["ranks"], group["warnings"] = who, table("warning", 0)
        group["environment"] = table_of("setting", settings)
        file.create_group("cases")
        writer = Writer(file, who, watts, seed, launch)
        for number, case in enumerate(cases):
            writer.put_case(number, case)
        file["summary"] = table_of("summary", writer.rows)
        writer.put_meters(group, more.pop("readings", 200))
        for name, rows in more.pop("tables", {}).items():
            file.pop(name, None)
            file[name] = rows
    assert not more, f"no such settings: {list(more)}"
    return Path(path)
