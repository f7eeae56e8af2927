"""The workloads that probe a device, measured limits, `metrics.deterministic` and gaps."""

import json
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from cases import FAULTY, seed_of

ONE_THREAD = {"OMP_NUM_THREADS": "1"}
TINY = {"m": 16, "n": 16, "k": 16, "cache": "hot"}
TINY_GEMM = ("gemm", *(f"{name}={value}" for name, value in TINY.items()))


def cpu_flags():
    return set(Path("/proc/cpuinfo").read_text().split())


@pytest.fixture(scope="module")
def probes(lasting_clustermark):
    suite = lasting_clustermark.suite(
        {"workload": "memory_latency", "size": [128, 192, "256K", "5M"], "loads": 4096},
        {"workload": "memory_latency", "size": 1000, "stride": 24, "loads": 4100},
        {"workload": "launch", "by": ["stream", "graph"], "depth": 5},
        {"workload": "peak", "dtype": ["fp32", "fp16"]},
        {"workload": "peak", "dtype": "fp64", "loops": 3},
        {"workload": "stream", "op": "copy", "size": ["128M", "1M"], "samples": 1, "warmup": 0},
        timing="isolated",
    )
    outcome = lasting_clustermark.run(suite, env=ONE_THREAD)
    assert outcome.status == 0, outcome.err
    return outcome


def rows_of(outcome, workload):
    return [row for row in outcome.rows if row["workload"] == workload]


def iterations_of(outcome, row):
    with outcome.file() as results:
        return results[f"cases/{row['case']:06d}"].attrs["iterations_per_sample"]


def test_a_chase_times_single_loads_and_never_ends_where_it_began(probes):
    short, *rows = rows_of(probes, "memory_latency")
    assert short["reason"] == "128 bytes hold fewer than 3 links, 64 apart"
    # 4096 loads would be a lap of the second, and 4100 a hundred laps of the last.
    assert [iterations_of(probes, row) for row in rows] == [4096, 4097, 4096, 4101]
    for row in rows:
        assert row["metrics"] == {"cycles": None, "deterministic": True}
        assert row["bytes_per_s"] is row["flops_per_s"] is row["peak_fraction"] is None
        assert row["memory_bytes"] < row["params"]["size"] + 2000  # one copy


def test_launches_are_counted_on_the_hosts_clock(probes):
    rows = {(r["params"]["mode"], r["params"]["by"]): r for r in rows_of(probes, "launch")}
    assert rows["latency", "graph"]["reason"] == "only CUDA has graphs"
    assert [iterations_of(probes, rows[mode, "stream"]) for mode in ("latency", "queue")] == [1, 5]
    with probes.file() as results:
        assert results[f"cases/{rows['queue', 'stream']['case']:06d}"].attrs["clock"] == "host"


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (("memory_latency", "stride=12"), "stride must be a multiple of 8, not 12"),
        (("memory_latency", "loads=100"), "must be at least 4096"),
        (("memory_latency", "size=4611686018427387904"), None),
        (("launch", "cache=cold"), "'cold' is not one of hot"),
        (("peak", "loops=65537"), "must be at most 65536"),
    ],
)
def test_values_at_and_past_the_ends(clustermark, words, cause):
    outcome = clustermark("run", *words, "--dry-run", "--backend", "cpu")
    assert outcome.status == (2 if cause else 0), outcome.err
    assert not cause or cause in outcome.err


@pytest.mark.parametrize("isa", ["portable", "avx2", "avx512"])
def test_peak_in_every_build(clustermark, isa):
    flags = cpu_flags()
    if {"avx2": "avx2", "avx512": "avx512f"}.get(isa, "processor") not in flags:
        outcome = clustermark.run("peak", env={"CLUSTERMARK_ISA": isa})
        assert outcome.status == 2 and "which this CPU lacks" in outcome.err
        return
    suite = clustermark.suite(
        {"workload": "peak", "loops": 5}, {"workload": "peak", "dtype": "fp32"}, samples=1
    )
    *rows, full = clustermark.run(suite, env={"CLUSTERMARK_ISA": isa, "OMP_NUM_THREADS": "2"}).rows
    needs = {"bf16": "avx512_bf16", "int8": "avx512_vnni"}
    lanes = {"portable": 4, "avx2": 8, "avx512": 16}[isa]
    for row in rows:
        dtype = row["params"]["dtype"]
        if dtype in needs and (isa != "avx512" or needs[dtype] not in flags):
            assert "needs AVX-512 with" in row["reason"]
            continue
        assert row["status"] == "ok", row
        per_instruction = 2 * lanes * {"fp64": 0.5, "fp32": 1, "bf16": 2, "int8": 4}[dtype]
        assert row["flops"] / (2 * (1 + 5 * 32) * per_instruction) in (10, 20)
    widest = "avx512" if "avx512f" in flags else "avx2" if "avx" in flags else "portable"
    if "sve" not in flags:
        assert full["metrics"].get("sets_limit", False) == (isa == widest)


def test_measured_limits_give_a_fraction_of_peak(clustermark, probes):
    fp32, fp16, short = rows_of(probes, "peak")
    copy, small = rows_of(probes, "stream")
    assert fp16["reason"] == "simd has no fp16"
    assert "sets_limit" not in {**short["metrics"], **small["metrics"]}
    suite = clustermark.suite(
        {"workload": "gemm", **TINY, "k": 200, "dtype": ["fp32", "fp64"]},
        {"workload": "stream", "op": "add", "size": "64K", "cache": "hot"},
        {"workload": "launch", "mode": "latency"},
    )
    outcome = clustermark.run(suite, "--peaks", probes.path, env=ONE_THREAD)
    product, unmeasured, add, launch = outcome.rows
    limit_s = max(product["flops"] / fp32["flops_per_s"], product["bytes"] / copy["bytes_per_s"])
    assert product["peak_fraction"] == pytest.approx(limit_s / product["time_s"])
    assert add["peak_fraction"] == pytest.approx(add["bytes_per_s"] / copy["bytes_per_s"])
    assert unmeasured["peak_fraction"] is launch["peak_fraction"] is None
    with outcome.file() as results:
        attributes = dict(results["launches/0"].attrs)
    peaks = json.loads(attributes["peaks"])
    assert peaks["measured"] and peaks["source"] == f"measured, in {probes.path}"
    assert attributes["bandwidth_peak_source"] == "measured"

    refused = clustermark.run(*TINY_GEMM, "--peaks", outcome.path)
    assert refused.status == 2 and "has no measured limits" in refused.err
    refused = clustermark.run(*TINY_GEMM, "--peaks", probes.path, env={"OMP_NUM_THREADS": "2"})
    assert refused.status == 2 and "with 1 threads, not of" in refused.err


def test_the_suite_of_peaks_names_gpu_kernels_even_in_a_build_without_them(clustermark):
    rows = clustermark("run", "peaks", "--dry-run", "--backend", "cpu", "--format", "json").rows
    assert {(row["workload"], row["impl"]) for row in rows} == {
        ("peak", "simd"),
        ("stream", "simd"),
    }
    assert all(row["metrics"]["sets_limit"] for row in rows if row["workload"] == "stream")


@pytest.mark.parametrize("rate", [1, 1e15])
def test_passing_a_measured_limit_gets_a_warning(clustermark, probes, rate):
    with h5py.File(shutil.copy(probes.path, clustermark.folder / "limits.h5"), "r+") as limits:
        rows = limits["summary"][:]
        rows["flops_per_s"] = rate
        limits["summary"][:] = rows
    outcome = clustermark.run(*TINY_GEMM, "--samples=1", "--peaks=limits.h5", env=ONE_THREAD)
    assert outcome.status == 0 and ("limit is too low" in outcome.err) == (rate == 1)


def test_rows_without_bytes_or_flops_can_be_shown_and_judged(clustermark, probes):
    shown = clustermark("show", probes.path)
    headings = shown.out.split("\nlaunch ")[1].splitlines()[1].split()
    assert shown.status == 0 and "time" in headings and not {"bytes/s", "peak"} & set(headings)
    assert shown.out.count("not the device's limit") == 1  # of the case with 3 loops
    judged = clustermark("check", "--from", probes.path)
    assert judged.status in (0, 3) and "nan" not in judged.out.split(), judged.err


def test_determinism_is_observed_on_every_rank_and_not_judged(clustermark):
    """The fault is in one run of the last rank, which no verifier sees."""
    small = {"size": 1024, "cache": "hot", "seed": [seed_of("none"), seed_of("one_low_bit")]}
    suite = clustermark.suite(
        {"workload": "all_reduce", "in_place": [False, True], **small},
        {"workload": "broadcast", "group": 2, **small},
        {"workload": "latency", **small},
        {"workload": "host_copy", "direction": "to_host", "memory": "pageable", **small},
        {"workload": "memory_latency", "loads": 4096, **small},
        {"workload": "pipelined_gemm", "mode": "all_gather", **TINY, "seed": small["seed"]},
        {"workload": "launch", "mode": "latency", "warmup": 0, "seed": small["seed"]},
    )
    outcome = clustermark.run(suite, ranks=2, program=FAULTY)
    assert outcome.status == 0 and len({row["workload"] for row in outcome.rows}) == 7, outcome.err
    for row in outcome.rows:
        assert row["status"] == "ok", row
        assert row["metrics"]["deterministic"] is (row["params"]["seed"] == 0), row


def test_determinism_beside_the_rules_for_checksums(clustermark):
    seeds = [seed_of(fault) for fault in ("none", "unrepeatable", "one_low_bit", "wrong_element")]
    suite = clustermark.suite({"workload": "gemm", **TINY, "seed": seeds}, {"workload": "mover"})
    rows = clustermark.run(suite, program=FAULTY).rows
    assert [(row["status"], row["metrics"]["deterministic"]) for row in rows] == [
        *(("ok", True), ("ok", False), ("wrong", False), ("wrong", None)),
        ("ok", True),
    ]


def test_determinism_is_null_with_no_output(clustermark):
    (row,) = clustermark.run("barrier", "--samples", 1, ranks=2).rows
    assert (row["status"], row["metrics"]["deterministic"]) == ("ok", None)


def test_each_sample_is_one_iteration_after_its_gap(clustermark):
    """A sleep is never short, so these bounds hold on a machine under any load."""
    gapped = {"workload": "gemm", **TINY, "gap": 0.01, "samples": 4}
    outcome = clustermark.run(clustermark.suite(gapped, {**gapped, "timing": "isolated"}))
    with outcome.file() as results:
        for row, case in zip(outcome.rows, results["cases"].values()):
            idle_s = np.diff(case["start_s"][0]) - case["time_s"][0][:-1]
            assert case.attrs["iterations_per_sample"] == 1 and min(idle_s) >= 0.01
            assert row["metrics"]["idle_s"] == pytest.approx(np.median(idle_s), abs=1e-6)


def test_a_signal_ends_a_gap(clustermark):
    suite = clustermark.suite({"workload": "gemm", **TINY, "gap": [0, 60]})
    words = ("run", suite, "--backend", "cpu", "-o", "f.h5")
    with subprocess.Popen(
        clustermark.command(*words),
        cwd=clustermark.folder,
        env=clustermark.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert any("gemm" in line for line in process.stderr)
        time.sleep(0.5)
        os.kill(process.pid, signal.SIGUSR1)
        said = process.communicate(timeout=50)[1]
    assert process.returncode == 3 and "stopped by SIGUSR1" in said and "1 of 2 cases done" in said
