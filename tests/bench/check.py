"""How long `clustermark check` takes: live on this machine's CPUs, and to judge a large cluster.

The argument is the program. The exit status is 1 if a target is missed.
"""

import itertools
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import numpy as np
from folders import MPIEXEC
from synthetic import Case, table
from verdicts import gemms, halved, rings, scan, stored

EACH, SAMPLED_ROUNDS, SLOW_GPU, SLOW_CABLE = 8, 8, 11, 21
# docs/check.md allows each of level 2's judgings so long.
JUDGING_S = 5


def timed(command, folder):
    began_s = time.monotonic()
    line = [*map(str, command), "--format=json"]
    done = subprocess.run(line, cwd=folder, capture_output=True, text=True, check=False)
    if not done.stdout:
        sys.exit(done.stderr)
    return time.monotonic() - began_s, json.loads(done.stdout)


def sampled_pairs(nodes):
    random = np.random.default_rng(1)
    orders = [np.arange(nodes), *(random.permutation(nodes) for _ in range(SAMPLED_ROUNDS - 1))]
    met = {tuple(sorted(pair)) for order in orders for pair in order.reshape(-1, 2)}
    return [(a * EACH + rail, b * EACH + rail) for a, b in sorted(met) for rail in range(EACH)]


def write_level_2(folder, nodes):
    """With one slow GPU and one slow cable."""
    ranks = nodes * EACH
    each = {"rank": np.arange(ranks)}
    account = table("account", ranks, level="rank", scope="gpu", observed_s=2, **each)
    sums = table("checksum", ranks, checksum="a", peers="p", repeatable=1, mismatches=0, **each)
    own = {"tables": {"account": account, "checksums": sums}, "samples": 500}
    cases = [gemms(ranks, {SLOW_GPU: 0.85}, **own)]
    cases += [Case("stream", "cuda", {"op": op}, 1e-3, 0, 3e9, **own) for op in range(3)]
    inside = itertools.product(range(0, ranks, EACH), itertools.combinations(range(EACH), 2))
    cases += [
        rings(ranks, EACH),
        scan(nodes, EACH, within=True, only=[(first + a, first + b) for first, (a, b) in inside]),
        scan(nodes, EACH, halved(SLOW_CABLE), only=sampled_pairs(nodes)),
        rings(ranks, nodes),
        rings(ranks, ranks),
    ]
    hosts = [f"node{rank // EACH + 1:04d}" for rank in range(ranks)]
    cards = [f"mlx5_{rank % EACH}" for rank in range(ranks)]
    ports = table("port", ranks, host=hosts, nic=cards, port=1, state="active", bits_per_s=400e9)
    health = table("health", ranks, pcie_width=16, pcie_max_width=16, **each)
    tables = {"launches/0/ports": ports, "launches/0/health": health}
    return stored(SimpleNamespace(folder=folder), cases, nodes, EACH, tables=tables)


def figures(program, folder):
    launcher = (MPIEXEC, "-np", 2, "--bind-to", "core")
    for level, most_s in ((1, 30), (2, 300)):
        line = (*launcher, program, "check", "--backend=cpu", "--level", level)
        seconds, verdict = timed(line, folder)
        yield f"level {level} on 2 CPU ranks ({verdict['verdict']})", seconds, most_s
    for nodes in (64, 512, 2048):
        path = write_level_2(folder, nodes)
        seconds, verdict = timed((program, "check", "--from", path), folder)
        named = [found["ranks"] for found in verdict["findings"]]
        if named != [[SLOW_GPU], [SLOW_CABLE]]:
            sys.exit(f"the wrong ranks were named: {named}")
        yield f"judging level 2 of {nodes * EACH} GPUs", seconds, JUDGING_S


def main():
    missed = False
    with tempfile.TemporaryDirectory(prefix="clustermark-bench-") as folder:
        for name, seconds, most_s in figures(Path(sys.argv[1]).resolve(), Path(folder)):
            missed |= seconds > most_s
            print(f"{name}: {seconds:.1f} s, at most {most_s}{'  MISSED' * (seconds > most_s)}")
    return missed


if __name__ == "__main__":
    sys.exit(main())
