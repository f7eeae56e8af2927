"""Stored results with faults put in, and the verdict on them."""

import itertools
import json

import numpy as np
from synthetic import Case, all_reduce, gemm, table, write

GEMM_FLOPS = 2 * 8192**3
H100 = "NVIDIA H100 80GB HBM3"
START_S = 1767225600.0


def shares(count, slow):
    """Ones, but for `slow`: {index: share of the usual rate}."""
    return np.array([slow.get(index, 1.0) for index in range(count)])


def gemms(ranks, slow=None, tflops=700, **changes):
    return gemm(GEMM_FLOPS / (1e12 * tflops) / shares(ranks, slow or {})).but(**changes)


def rings(ranks, size, slow=None, gb_per_s=400, **changes):
    """All-reduces of 1 GiB, in groups of `size` consecutive ranks. `slow` is by group."""
    time_s = (1 << 30) * 2 * (size - 1) / size / (1e9 * gb_per_s)
    times_s = np.repeat(time_s / shares(ranks // size, slow or {}), size)
    return all_reduce(times_s, 1 << 30).but(group_size=size * (size < ranks), **changes)


def scan(nodes, each, share=lambda a, b: 1, within=False, leaf=16, only=None, **changes):
    """Every pair of a rail, or of a node, at `share(a, b)` of 80 GB/s."""
    pairs = only or [
        (a, b)
        for a, b in itertools.combinations(range(nodes * each), 2)
        if (a // each == b // each if within else a % each == b % each)
    ]
    a, b = np.transpose(pairs)
    rates = 80e9 * np.array([share(*pair) for pair in zip(a, b, strict=True)])
    hops = 0 if within else np.where(a // each // leaf == b // each // leaf, 1, 3)
    figures = {"bytes_per_s": rates, "time_s": 2**26 / rates, "time_min_s": 2**26 / rates / 1.01}
    rows = table("pair", len(a), source=a, destination=b, hops=hops, status="ok", **figures)
    params = {"links": "node" if within else "rail", "traffic": "bidirectional", "size": 1 << 25}
    case = Case("pair_scan", "nccl", params, 1e-3, 0, 2**26, 0.5, tables={"pairs": rows})
    return case.but(**changes)


def halved(*ranks):
    return lambda a, b: 0.5 if a in ranks or b in ranks else 1


def again(case, of):
    return case.but(attributes={"retest_of": of})


def stored(clustermark, cases, nodes, each, name="a.h5", day=0, leaf=16, device=H100, **more):
    """Of node0001 and on. The other settings are `synthetic.write`'s."""
    switches = [f"top.leaf{rank // each // leaf}" for rank in range(nodes * each)]
    nics = [f"mlx5_{rank % each}" for rank in range(nodes * each)]
    columns = {"device": device, "switch": switches, "nic": nics, **more.pop("rank_columns", {})}
    launch = {"clock_origin_unix_s": START_S + 86400 * day, **more.pop("launch", {})}
    path = clustermark.folder / name
    return write(path, cases, nodes * each, each, launch=launch, rank_columns=columns, **more)


def run_from(clustermark, *words):
    """It starts no MPI, so all leaks are ours."""
    return clustermark("check", "--from", *words, env={"ASAN_OPTIONS": ""})


def judge(clustermark, *words, criteria=None):
    """The JSON, with `named`: each finding's kind and hosts, with node0001 as 1."""
    if criteria is not None:
        (clustermark.folder / "criteria.yaml").write_text(json.dumps(criteria))
        words += ("--criteria", "criteria.yaml")
    done = run_from(clustermark, *words, "--format", "json")
    verdict = done.rows
    assert done.status == {"PASS": 0, "FAIL": 1, "INCOMPLETE": 3}[verdict["verdict"]], done.err
    verdict["named"] = [
        (found["kind"], *(int(host[-3:]) for host in found["hosts"]))
        for found in verdict["findings"]
    ]
    verdict["notes"] = " ".join(test["note"] or "" for test in verdict["tests"])
    return verdict
