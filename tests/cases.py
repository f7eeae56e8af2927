"""Cases for every workload in the registry, and the checks that both back ends share."""

import math
import os
import re
import subprocess
from pathlib import Path

# Sizes that divide by no tile, vector or rank count. A workload takes those that it has keys for.
AWKWARD = {
    "cpu": {"m": 67, "n": 131, "k": 45, "size": 100004, "batch": 2, "heads": 3, "seq": 211},
    "cuda": {"m": 67, "n": 131, "k": 45, "size": 5004, "batch": 1, "heads": 2, "seq": 139},
}
COMMON = {"kv_heads": 1, "head_dim": 64, "chunks": 3, "cache": "hot", "scale": "strong"}
# Faults are planted on the last rank, so it is the root.
COMMON["root"] = "last"
COMMON["period"] = 0.01
COMMON.update(window=3, links="all", rounds=3, load_size=1004, nx=13, ny=3, nz=4, width=2)
# These run on teams of two. On more ranks, test_fabric.py plants their faults.
IN_PAIRS = {"latency", "bandwidth", "bidirectional", "pair_scan", "bisection", "congestion"}
# These keep their defaults here; test_collectives.py goes through them.
COLLECTIVE_CHOICES = {"comm", "op", "in_place", "graph", "register", "nccl_algo", "nccl_proto"}
# And test_fabric.py and test_models.py through these.
OTHER_CHOICES = {"group", "model", "projection"}

PASSES = {"pass": ["forward", "backward"]}
MATRIX = {"rows": 13, "width": 37}
HEADS = {"batch": 1, "heads": 3, "seq": 5, "head_dim": 22, "position": 3}
ONE_LAYER = {"model": str(Path(__file__).parent / "models/small.json"), "layers": 1}
# Where a workload departs from those, on one back end or on both.
OWN = {
    "gemm": {"trans": "tn", "fast_accum": False, "cpu": {"groups": 3, "trans": "nt"}},
    "quant_gemm": {"bits": 4, "group_size": 32, "m": 5, "cuda": {"k": 72}},
    # The backward pass is slow to emulate; test_attention_backward.py goes through it once.
    "attention": {"cuda": {"pass": "forward"}},
    "decode_attention": {"batch": 3, "seq": 75, "variation": 0.9, "page_size": 5, "prefix": 20},
    **{name: {**PASSES, **MATRIX} for name in ("rmsnorm", "softmax", "swiglu")},
    "rope": {**PASSES, **HEADS},
    "cross_entropy": {**PASSES, "rows": 13, "vocab": 37},
    # Every token occurs, since a planted fault is in proportion to the values round it.
    "embedding": {**PASSES, **MATRIX, "vocab": 7},
    "adamw": MATRIX,
    # Planting a fault waits for the device, which a graph's capture forbids.
    "fusion": {**HEADS, "mode": ["separate", "fused"]},
    "peak": {"loops": 1},
    "memory_latency": {"loads": 4099},
    "launch": {"depth": 7},
    # test_divided_attention.py goes through the backward pass.
    "ring_attention": {"cuda": {"pass": "forward"}},
    "ulysses_attention": {"seq": 43, "cuda": {"pass": "forward", "causal": True, "dtype": "bf16"}},
    "summa": {"panel": 16, "grid_rows": "auto", "wide_output": False, "cuda": {"m": 13, "n": 19}},
    "offload": {
        **{"batch": 5, "layers": 3, "hidden": 37, "ffn": 21, "heads": 2, "head_dim": 9},
        "cuda": {"memory": "pinned", "overlap": "on"},
    },
    "moe": {
        **{"tokens": 211, "hidden": 37, "ffn": 45, "experts": 5, "top_k": 2, "skew": 0.5},
        "cuda": {"tokens": 23},
    },
    "pipeline": {
        **{"schedule": "interleaved", "chunks": 2, "microbatches": 5, "overlap": "on"},
        **{"tokens": 7, "width": 22, "layers": 2, "extra": 1},
    },
    "train_step": {
        **{**ONE_LAYER, "batch": "ranks", "seq": 5, "rate": 0.001, "chunks": 1},
        **{"layout": "given", "schedule": "1f1b", "shard": "full", "overlap": "on"},
        **{"recompute": False, "pipelined": False},
    },
    "inference_step": {
        **{**ONE_LAYER, "tp": "most", "batch": 3, "prompt": 4, "generate": 3},
        **{"pass_tokens": 9, "page_size": 5, "cpu": {"graph": False}, "cuda": {"graph": True}},
    },
}
IN_PLACE = {"halo", "adamw", "train_step"}
NO_BYTES = {"barrier", "launch", "peak", "memory_latency"}
GEMMS = {"gemm", "power_step", "soak", "pipelined_gemm", "summa", "offload"}
SIMD_FLAGS = {"bf16": "avx512_bf16", "int8": "avx512_vnni"}

# In the order of `enum fault` in cli/faulty.c.
FAULTS = [
    *("none", "wrong_element", "nan_element", "unwritten", "late_unwritten", "late_small_error"),
    *(
        "past_the_end",
        "before_the_start",
        "device_error",
        "skip",
        "slow",
        "kill",
        "gate",
        "signal",
        "suspended",
    ),
    *("low_bit", "early_low_bit", "one_low_bit", "unrepeatable"),
]
FAULTY = "tests/cli/faulty"
LAME = "tests/cli/lame"
# In the order of `enum fault` in cli/lame.c.
LAME_FAULTS = ["slow_ranks", "slow_link", "wrong", "late", "signal", "lost"]
NO_TARGET = re.compile("no such output$|^a hypercube's ranks|^it needs at least 4")


def seed_of(fault, output=0):
    return 10 * FAULTS.index(fault) + output


def planted(fault, *ranks):
    """The seed for the lame program."""
    return 1000 * LAME_FAULTS.index(fault) + sum(1 << rank for rank in ranks)


def workloads(clustermark):
    listed = clustermark("list", "--format", "json").rows
    return [entry for entry in listed if entry["type"] == "workload"]


def awkward_case(workload, backend, every_choice):
    own = OWN.get(workload["name"], {})
    sizes = {**AWKWARD[backend], **COMMON, **own, **own.get(backend, {})}
    case = {"workload": workload["name"]}
    for param in workload["params"]:
        name = param["name"]
        if name in sizes:
            case[name] = sizes[name]
        elif name in (COLLECTIVE_CHOICES if workload["kind"] == "collective" else OTHER_CHOICES):
            continue
        elif workload["kind"] == "collective" and name == "dtype" and every_choice:
            case[name] = [t for t in ("fp64", "fp32", "fp16", "bf16") if t in param["choices"]]
        elif name == "impl":
            if every_choice or workload["kind"] == "collective":
                case[name] = "all"
        elif param["choices"] and (every_choice or name == "mode"):
            case[name] = param["choices"]
        elif param["choices"]:
            case[name] = param["default"][backend].split(",")[-1]
    return case


def takes_every_choice(workload, ranks):
    """Ranks that work alone each do what one rank does."""
    return ranks == 1 or workload["kind"] != "single_device"


def awkward_suite(clustermark, backend, ranks, **settings):
    """Every value of every choice, for every workload."""
    every = workloads(clustermark)
    cases = [awkward_case(w, backend, takes_every_choice(w, ranks)) for w in every]
    return clustermark.suite(*cases, **settings)


def is_choosy(row):
    """These take only some sizes or devices, which their own tests hold them to."""
    own_gemm = row["workload"] in GEMMS and row["impl"] == "mma"
    return own_gemm or row["impl"] in ("wgmma", "cudnn") or row["workload"] == "peak"


def cpu_has(dtype):
    allowed = os.environ.get("CLUSTERMARK_ISA", "avx512") == "avx512"
    return allowed and SIMD_FLAGS.get(dtype) in Path("/proc/cpuinfo").read_text().split()


def can_run(row, kind):
    """Whether the row's back end and rank count should be able to run it."""
    if row["workload"] == "moe":
        return row["backend"] == "cuda" or row["params"]["dtype"] == "fp32"
    if row["workload"] == "pipeline" and row["impl"] in ("mma", "wgmma"):
        return False  # They lack the backward products.
    if is_choosy(row):
        return row["status"] != "skipped"
    if row["params"].get("by") == "graph":
        return row["backend"] == "cuda"
    if row["workload"] == "congestion":
        return row["ranks"] >= 4
    if row["backend"] == "cuda" and row["params"].get("method") == "datatype":
        return False
    if kind == "collective":
        return row["ranks"] > 1 and (row["workload"] != "hypercube" or row["ranks"] in (2, 4))
    dtype = row["params"].get("dtype", "fp32")
    if row["impl"] == "mma":
        return dtype != "fp32"
    if row["backend"] == "cuda":  # The narrow types take none of these sizes.
        return dtype in ("fp64", "fp32", "tf32", "fp16", "bf16")
    if row["workload"] in {*GEMMS, "pipeline"} and row["impl"] == "simd":
        return cpu_has(dtype)
    return dtype in ("fp64", "fp32")


def check_every_workload_ran(clustermark, outcome, backend, ranks):
    assert outcome.status == 0, outcome.err
    kinds = {w["name"]: w["kind"] for w in workloads(clustermark)}
    for row in outcome.rows:
        runs = can_run(row, kinds[row["workload"]])
        assert row["status"] == ("ok" if runs else "skipped"), row
        assert (row["time_s"] is not None) == runs
        assert (row["bytes_per_s"] is not None) == (runs and row["bytes"] is not None)
        assert not runs or (row["bytes"] is None) == (row["workload"] in NO_BYTES)
        assert (row["reason"] is None) == runs
        assert (row["ranks"], row["backend"]) == (ranks, backend)
    for workload in workloads(clustermark):
        impls = [impl["name"] for impl in workload["impls"] if impl["backend"] == backend]
        ran = {row["impl"] for row in outcome.rows if row["workload"] == workload["name"]}
        assert ran == set(impls if takes_every_choice(workload, ranks) else impls[:1])


def planted_suite(clustermark, backend, faults, ranks=2, **settings):
    seeds = [seed_of(fault, output) for fault in faults for output in (0, 1)]
    cases = [
        {**awkward_case(w, backend, every_choice=False), "seed": seeds}
        for w in workloads(clustermark)
        if ranks == 2 or w["name"] not in IN_PAIRS
    ]
    return clustermark.suite(*cases, **settings)


def check_planted_faults(clustermark, outcome, ranks):
    """Each fault is caught at the element where it was planted, and nothing else is."""
    assert outcome.status == 1, outcome.err
    rows = [row for row in outcome.rows if not NO_TARGET.search(row["reason"] or "")]
    planted = re.findall(r"^planted ([\w ]+)\[(\d+)\]$", outcome.err, re.MULTILINE)
    assert len(planted) == len(rows)
    spared = {"barrier"} | ({"hypercube", *IN_PAIRS} if ranks == 3 else {"congestion"})
    assert {row["workload"] for row in rows} == {w["name"] for w in workloads(clustermark)} - spared
    with outcome.file() as results:
        host = results["launches/0/ranks"][ranks - 1]["host"].decode()
        for row, (buffer, index) in zip(rows, planted):
            fault = FAULTS[row["params"]["seed"] // 10]
            if fault == "none":
                assert row["status"] == "ok", row
                continue
            assert row["status"] == "wrong", (fault, row)
            assert row["time_s"] is row["flops_per_s"] is row["bytes_per_s"] is None
            if "after timing: replicas differ" in row["reason"]:  # It has spread by the next step.
                assert (row["workload"], buffer, fault[:4]) == ("train_step", "mean", "late")
                continue
            (wrong,) = results[f"cases/{row['case']:06d}/wrong"]
            assert (wrong["rank"], wrong["host"].decode()) == (ranks - 1, host)
            assert wrong["buffer"].decode() == buffer
            assert math.isfinite(wrong["expected"]) and wrong["actual"] != wrong["expected"]
            poisoned = "unwritten" in fault and row["workload"] not in IN_PLACE
            assert math.isnan(wrong["actual"]) == ("nan" in fault or poisoned)
            when = "after" if fault.startswith("late") else "before"
            assert f"rank {ranks - 1} on {host}, {when} timing: {buffer}[" in row["reason"]
            if fault in ("past_the_end", "before_the_start"):
                assert "guard band" in row["reason"]
            else:
                assert wrong["index"] == int(index), (fault, row)


def count_gpus(clustermark, prefix=()):
    """Those that CUDA finds, as the program would."""
    lister = clustermark.build / "bundle/list-gpus"
    if not lister.exists():
        return 0
    listed = subprocess.run([*prefix, lister], env=clustermark.env, capture_output=True, text=True)
    return len(listed.stdout.splitlines()) - 1 if listed.returncode == 0 else 0
