"""Cases for every workload in the registry, and the checks that both back ends share."""

import math
import re

# Sizes that divide by no tile, vector or rank count. A workload takes those that it has keys for.
AWKWARD = {
    "cpu": {"m": 67, "n": 131, "k": 45, "size": 100004, "batch": 2, "heads": 3, "seq": 211},
    "cuda": {"m": 67, "n": 131, "k": 45, "size": 5004, "batch": 1, "heads": 2, "seq": 139},
}
COMMON = {"kv_heads": 1, "head_dim": 64, "chunks": 3, "cache": "hot", "scale": "strong"}

# In the order of `enum fault` in cli/faulty.c.
FAULTS = [
    *("none", "wrong_element", "nan_element", "unwritten", "late_unwritten", "late_small_error"),
    *("past_the_end", "before_the_start", "device_error", "skip", "slow", "kill", "gate"),
]
FAULTY = "tests/cli/faulty"


def seed_of(fault, output=0):
    return 10 * FAULTS.index(fault) + output


def workloads(clustermark):
    listed = clustermark("list", "--format", "json").rows
    return [entry for entry in listed if entry["type"] == "workload"]


def awkward_case(workload, backend, every_choice):
    sizes = {**AWKWARD[backend], **COMMON}
    case = {"workload": workload["name"]}
    for param in workload["params"]:
        name = param["name"]
        if name in sizes:
            case[name] = sizes[name]
        elif name == "impl":
            case[name] = "all"
        elif param["choices"] and (every_choice or name == "mode"):
            case[name] = param["choices"]
        elif param["choices"]:
            case[name] = param["default"][backend].split(",")[-1]
    return case


def awkward_suite(clustermark, backend, **settings):
    """Every value of every choice, for every workload."""
    cases = [awkward_case(w, backend, every_choice=True) for w in workloads(clustermark)]
    return clustermark.suite(*cases, **settings)


def has_type(row):
    """Whether the row's back end should be able to run its type."""
    dtype = row["params"]["dtype"]
    if row["backend"] == "cuda":
        return dtype != "fp32" or "attention" not in row["workload"]
    return dtype in ("fp64", "fp32") or row["workload"] in ("all_gather", "sendrecv")


def check_every_workload_ran(clustermark, outcome, backend, ranks):
    assert outcome.status == 0, outcome.err
    kinds = {w["name"]: w["kind"] for w in workloads(clustermark)}
    for row in outcome.rows:
        runs = has_type(row) and (ranks > 1 or kinds[row["workload"]] != "collective")
        assert row["status"] == ("ok" if runs else "skipped"), row
        assert (row["time_s"] is not None) == runs
        assert (row["bytes_per_s"] is not None) == runs
        assert (row["reason"] is None) == runs
        assert (row["ranks"], row["backend"]) == (ranks, backend)
    assert {(row["workload"], row["impl"]) for row in outcome.rows} == {
        (w["name"], impl["name"])
        for w in workloads(clustermark)
        for impl in w["impls"]
        if impl["backend"] == backend
    }


def planted_suite(clustermark, backend, faults, **settings):
    seeds = [seed_of(fault, output) for fault in faults for output in (0, 1)]
    cases = [
        {**awkward_case(w, backend, every_choice=False), "seed": seeds}
        for w in workloads(clustermark)
    ]
    return clustermark.suite(*cases, **settings)


def check_planted_faults(clustermark, outcome, ranks):
    """Each fault is caught at the element where it was planted, and nothing else is."""
    assert outcome.status == 1, outcome.err
    rows = [row for row in outcome.rows if row["reason"] != "no such output"]
    planted = re.findall(r"^planted (\w+)\[(\d+)\]$", outcome.err, re.MULTILINE)
    assert len(planted) == len(rows)
    assert {row["workload"] for row in rows} == {w["name"] for w in workloads(clustermark)}
    with outcome.file() as results:
        host = results["launches/0/ranks"][ranks - 1]["host"].decode()
        for row, (buffer, index) in zip(rows, planted):
            fault = FAULTS[row["params"]["seed"] // 10]
            if fault == "none":
                assert row["status"] == "ok", row
                continue
            assert row["status"] == "wrong", (fault, row)
            assert row["time_s"] is row["flops_per_s"] is row["bytes_per_s"] is None
            (wrong,) = results[f"cases/{row['case']:06d}/wrong"]
            assert (wrong["rank"], wrong["host"].decode()) == (ranks - 1, host)
            assert wrong["buffer"].decode() == buffer
            assert math.isfinite(wrong["expected"]) and wrong["actual"] != wrong["expected"]
            assert math.isnan(wrong["actual"]) == ("nan" in fault or "unwritten" in fault)
            when = "after" if fault.startswith("late") else "before"
            assert f"rank {ranks - 1} on {host}, {when} timing: {buffer}[" in row["reason"]
            if fault in ("past_the_end", "before_the_start"):
                assert "guard band" in row["reason"]
            else:
                assert wrong["index"] == int(index), (fault, row)
