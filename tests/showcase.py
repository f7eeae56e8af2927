"""A made-up acceptance run with data for every figure of the report, and known faults.

One GPU is 20% slow and throttled by heat, one node's all-reduce is at 60%, and one link at half.
"""

import json
from dataclasses import dataclass

import h5py
import numpy as np
import synthetic
from synthetic import Case, all_reduce, gemm, pipelined_gemm, table, table_of
from synthetic_steps import train_step

PER_NODE = 8
SLOW_BY = 1.2
LINK_S = 1e-3
WATTS = 600
SCAN_ROUNDS = 8
COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "broadcast", "all_to_all")


@dataclass(frozen=True)
class Faults:
    rank: int
    node: int  # from 0, as are the link's
    link: tuple


def faults_of(ranks):
    return Faults(ranks * 5 // 8 + 1, ranks // PER_NODE // 4, (0, 1))


def host(node):
    return f"node{node + 1:04d}"


def stream(time_s, size):
    params = {"op": "triad", "dtype": "fp32", "size": size, "cache": "cold", "seed": 1}
    return Case("stream", "cuda", params, time_s, size / 2, 3.0 * size)


def scan(ranks):
    """Node n meets n xor r in round r, on every rail."""
    nodes, rank = ranks // PER_NODE, np.arange(ranks)
    rounds = np.repeat(np.arange(1, SCAN_ROUNDS + 1), ranks)
    source = np.tile(rank, SCAN_ROUNDS)
    partner = (source // PER_NODE) ^ np.where(rounds < 3, rounds, rounds * 2654435761 % nodes)
    met = (partner > source // PER_NODE) & (partner < nodes)
    source, destination = source[met], (partner * PER_NODE + source % PER_NODE)[met]
    ends = source // PER_NODE, destination // PER_NODE
    one, other = faults_of(ranks).link
    time_s = np.where((ends[0] == one) & (ends[1] == other), 2 * LINK_S, LINK_S)
    where = {"source_host": list(map(host, ends[0])), "destination_host": list(map(host, ends[1]))}
    figures = {"time_s": time_s, "bytes_per_s": 2**25 / time_s, "start_s": 0.0, "samples": 20}
    pairs = table(
        "pair",
        len(source),
        **{"round": rounds[met], "source": source, "destination": destination, "hops": 1},
        **{"status": "ok", **where, **figures},
    )
    metrics = {"sampled": True, "hops": 1, "pairs": len(pairs), "usual_time_s": LINK_S}
    params = {"links": "rail", "traffic": "bidirectional", "size": 2**24}
    return Case(
        "pair_scan", "nccl", params, LINK_S, 0, 2**25, 0.5, metrics=metrics, tables={"pairs": pairs}
    )


def cases_of(ranks, sweep):
    """A sweep of 10 makes 100 cases."""
    faults, node = faults_of(ranks), np.arange(ranks) // PER_NODE
    pace = 1 + 0.01 * np.random.default_rng(1).standard_normal(ranks)
    pace[faults.rank] = SLOW_BY
    energy = {"flops_per_j": 1.1e12, "idle_power_w": WATTS / 6, "peak_power_w": 1.1 * WATTS}
    energy.update(power_limit_w=700, clock_mhz=1755, throttled_fraction=1 / ranks)
    job = {"level": "job", "scope": "gpu", "observed_s": ranks, "sw_thermal_s": 1}
    metered = {"summary": energy, "tables": {"account": table_of("account", [job])}}
    sides, sizes = [8192 - 512 * i for i in range(sweep)], [2**30 >> 3 * i for i in range(sweep)]
    cases = [
        gemm((2 * side**3 / rate + 2e-5) * pace, side, side, side, dtype).but(**metered)
        for dtype, rate in (("bf16", 7e14), ("fp32", 5e13))
        for side in sides
    ]
    cases += [stream((3 * size / 2.7e12 + 4e-6) * pace, size) for size in sizes]
    cases += [
        all_reduce(size / 2e11 + 3e-5, size).but(workload=name, noise=0.02)
        for name in COLLECTIVES[: max(1, sweep // 2)]
        for size in sizes
    ]
    cases += [pipelined_gemm(2.6e-3, 2e-3 * pace, 1e-3, m=side) for side in sides]
    cases += [train_step(pace, stages=4)]
    by_node = np.where(node == faults.node, 1e-3 / 0.6, 1e-3)
    cases += [all_reduce(by_node).but(group_size=PER_NODE), scan(ranks)]
    soak = gemm(1.6e-3).but(workload="soak", **metered)
    cases += [soak.but(time_s=1.6e-3 * (1 + 0.01 * i)) for i in range(max(2, sweep - 3))]
    swing = {"low_w": ranks * WATTS / 6, "high_w": ranks * WATTS, "swing_w": ranks * WATTS * 5 / 6}
    step = gemm(2e-3).but(workload="power_step", metrics=swing)
    return [*cases, step, *[gemm(0, 1, 1, 1).but(status="skipped")] * (sweep < 10)]


def verdict_of(ranks):
    faults = faults_of(ranks)
    bad = host(faults.rank // PER_NODE)
    gpu = {"kind": "gpu", "hosts": bad, "ranks": str(faults.rank), "test": "gemm", "retests": 1}
    gpu.update(figure=5.83e14, reference=7e14, unit="FLOP/s", margin=-0.167, basis="peers")
    gpu.update(evidence="throttled by heat", text="this GPU is slow", pci="0000:19:00.0", certain=1)
    link = {"kind": "link", "hosts": "node[0001-0002]", "text": "this link is slow", "certain": 0}
    test = {
        "test": "gemm",
        "outcome": "failed",
        "subjects": ranks,
        "median": 7e14,
        "worst": 5.83e14,
    }
    tables = {"findings": table_of("finding", [gpu, link])}
    tables["judged"] = table_of("judged", [{**test, "unit": "FLOP/s", "bases": "peers,model"}])
    rank = np.arange(ranks)
    hosts = [host(node) for node in rank // PER_NODE]
    state = {"power_limit_w": 700, "pcie_width": np.where(rank == faults.rank, 8, 16)}
    tables["launches/0/health"] = table("health", ranks, rank=rank, host=hosts, **state)
    left_out = json.dumps([{"test": "host_copy", "reason": "made up"}])
    launch = {"check_level": 3, "left_out": left_out}
    return {"root": {"verdict": "FAIL", "exclude": bad}, "tables": tables, "launch": launch}


def write(path, ranks=32, sweep=2, samples=20):
    cases = [case.but(samples=samples) for case in cases_of(ranks, sweep)]
    synthetic.write(path, cases, ranks, PER_NODE, watts=WATTS, **verdict_of(ranks))
    with h5py.File(path, "r+") as file:
        telemetry = file["launches/0/telemetry"]
        each = len(telemetry) // ranks
        hot = slice(faults_of(ranks).rank * each + each // 4, (faults_of(ranks).rank + 1) * each)
        readings = telemetry[hot]
        readings["throttle_reasons"], readings["clock_mhz"] = 0x20, 1200
        readings["temperature_c"] = 88
        telemetry[hot] = readings
    return path
