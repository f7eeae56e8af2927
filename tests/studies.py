"""Seeded scaling studies with known laws: as files, and in memory for thousands of trials.

`python3 tests/studies.py` prints the figures of docs/scaling-analysis.md.
"""

import math
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import synthetic

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "analysis"))

from clustermark._scaling.curves import curve_of
from clustermark._scaling.fit import find_breaks, line_of
from clustermark._scaling.forecast import forecast
from clustermark._scaling.readings import Reading
from clustermark._study import Point, Trial

FLOPS = 1e15
SIZES = 8.0 * 2 ** np.arange(28)
LATENCY_S, BYTES_PER_S = 20e-6, 100e9
# The time for a unit of work, by nodes. The last two are none of the forms that are fitted.
LAWS = {
    "Amdahl's": lambda nodes: 1 + nodes / 100,
    "logarithmic": lambda nodes: 1 + 0.08 * math.log2(nodes),
    "level": lambda _: 1,
    "a sum of three terms": lambda nodes: 1 + 0.03 * math.log2(nodes) + nodes**1.3 / 600,
    "30% slower beyond the largest": lambda nodes: (1 + nodes / 100) * (1.3 if nodes > 64 else 1),
}


def strong(nodes, time_s, per_node=8, **more):
    """A product whose whole work is FLOPS, of which four fifths of the time are compute."""
    case = synthetic.pipelined_gemm(
        time_s, 0.8 * time_s, 0.3 * time_s, flops=FLOPS / nodes / per_node
    )
    return case.but(noise=0, samples=2, **more)


def collective(time_s, size=1 << 20, **more):
    return synthetic.all_reduce(time_s, int(size)).but(noise=0, samples=2, **more)


def write(folder, nodes, cases, repeat=1, per_node=8, label="", **more):
    folder.mkdir(exist_ok=True)
    launch = {"label": label, "time": f"{folder.name} {label} {repeat}", **more.pop("launch", {})}
    path = folder / f"{label.isalpha() * label}n{nodes}x{per_node}-r{repeat}.h5"
    return synthetic.write(
        path, cases, nodes * per_node, per_node, launch=launch, readings=2, **more
    )


def curve_in_memory(times_s):
    """From the repeats' times, by nodes. A device's work is 1."""
    readings = []
    for nodes, repeats in times_s.items():
        for time_s in repeats:
            point = Point(nodes, 8 * nodes)
            rates = {"flops_per_s": 1 / time_s, "busbw_bytes_per_s": 0, "bytes_per_s": 0}
            case = SimpleNamespace(**rates, time_s=time_s, collective=False, params={})
            case.metrics, case.metric, case.traced = {}, lambda _: math.nan, False
            trial = Trial("", point, "complete", "", None, Path(), "")
            settings = {"workload": "", "scale": "weak", "ranks_per_node": 8}
            readings.append(Reading(trial, point, settings, "ok", "", "", case, time_s))
    return curve_of(0, readings, "auto", by_mean=False)


def scatter(random, shape, deviation, stragglers=0):
    """Factors round 1. A straggler takes up to twice as long."""
    slow = (random.random(shape) < stragglers) * random.random(shape)
    return np.exp(deviation * random.standard_normal(shape)) * (1 + slow)


def efficiency_coverage(trials, repeats, deviations=(0.03, 0.03), stragglers=0):
    """How often the interval holds the true 70%. `deviations` are the base's and the point's."""
    random, hits = np.random.default_rng(1), 0
    for _ in range(trials):
        base, point = (scatter(random, repeats, each, stragglers) for each in deviations)
        curve = curve_in_memory({1: base, 8: point / 0.7})
        efficiency = curve.efficiency(curve.points[1])
        hits += efficiency.low <= 0.7 <= efficiency.high
    return hits / trials


def fit_trials(trials, repeats, between_runs=0.03):
    """For the latency and the bandwidth: the median error, and how often the interval holds."""
    random, errors, hits, split = np.random.default_rng(2), [], [], 0
    for _ in range(trials):
        noise = scatter(random, (repeats, len(SIZES)), 0.03) * scatter(
            random, (repeats, 1), between_runs
        )
        runs_s = (LATENCY_S + SIZES / BYTES_PER_S) * noise
        line = line_of(SIZES, time_s := np.median(runs_s, axis=0), runs_s)
        pairs = ((line.latency_s, LATENCY_S), (line.bytes_per_s, BYTES_PER_S))
        errors.append([abs(found.value / true - 1) for found, true in pairs])
        hits.append([found.low <= true and not true > found.high for found, true in pairs])
        split += bool(find_breaks(SIZES, time_s))
    return {"error": np.median(errors, 0), "held": np.mean(hits, 0), "split": split / trials}


def switched_s(size):
    """A protocol with a low latency and half the bandwidth, until 4 MiB."""
    return np.where(size < 1 << 22, 8e-6 + size / 25e9, 40e-6 + size / BYTES_PER_S)


def switches_found(trials):
    random = np.random.default_rng(3)
    found = [
        find_breaks(SIZES, switched_s(SIZES) * scatter(random, len(SIZES), 0.03))
        for _ in range(trials)
    ]
    return np.mean([SIZES[list(breaks)].tolist() == [1 << 22] for breaks in found])


def forecast_trials(trials, law):
    """From 2 to 64 nodes, with 3 repeats that differ by 2%: at 128 and at 256 nodes."""
    random, errors, hits = np.random.default_rng(4), [], []
    for _ in range(trials):
        times_s = {nodes: law(nodes) * scatter(random, 3, 0.02) for nodes in (2, 4, 8, 16, 32, 64)}
        pairs = [
            (it, 1 / law(it.point.nodes))
            for it in forecast(curve_in_memory(times_s), None).predicted
        ]
        if pairs:
            errors.append([abs(it.rate / true - 1) for it, true in pairs])
            hits.append([it.rate_low <= true <= it.rate_high for it, true in pairs])
    return {"error": np.median(errors, 0), "held": np.mean(hits, 0), "given": len(hits) / trials}


def main(trials=2000):
    np.set_printoptions(precision=3)
    for name, experiment in {
        "alike": efficiency_coverage,
        "a noisy base": partial(efficiency_coverage, deviations=(0.1, 0.01)),
        "stragglers": partial(efficiency_coverage, stragglers=0.1),
    }.items():
        print("efficiency,", name, {n: experiment(trials, n) for n in (2, 3, 5, 10, 20)})
    for repeats, between_runs in ((1, 0), (1, 0.03), (3, 0.03), (5, 0.03)):
        print(
            "fit, repeats",
            repeats,
            "between runs",
            between_runs,
            fit_trials(trials, repeats, between_runs),
        )
    print("switches found", switches_found(trials))
    for name, law in LAWS.items():
        print("extrapolation,", name, forecast_trials(trials, law))


if __name__ == "__main__":
    main()
