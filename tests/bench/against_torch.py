"""Our CPU kernels beside PyTorch's and beside `stream`, on the same cores and in the same type.

Words on the command line choose the cases that have them all. The programs take turns, and each
figure is the median of the turns' ratios. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CLUSTERMARK_BUILD_DIR", SOURCE / "build"))
STREAM = "stream op=triad dtype=fp32"
SECONDS = 0.3
PAIRS = [
    pair
    for path in sorted(SOURCE.glob("tests/bench/torch/*.py"))
    for pair in runpy.run_path(str(path))["PAIRS"]
]


def ours(line, threads):
    with tempfile.TemporaryDirectory() as folder:
        options = ["--backend=cpu", f"--seconds={SECONDS}", "--format=json", f"--output={folder}/f"]
        settings = {"OMP_NUM_THREADS": str(threads), "OMPI_MCA_ess_singleton_isolated": "1"}
        done = subprocess.run(
            [BUILD / "clustermark", "run", *line.split(), *options],
            env={**os.environ, **settings},
            capture_output=True,
            text=True,
            check=False,
        )
    if done.returncode:
        sys.exit(f"{line}: {done.stderr}")
    (row,) = json.loads(done.stdout)
    return row


def median_seconds(operation):
    operation()
    samples = []
    while len(samples) < 3 or sum(samples) < SECONDS:
        began_s = time.perf_counter()
        operation()
        samples.append(time.perf_counter() - began_s)
    return statistics.median(samples)


def judged(ratios, target):
    """The figure's text, and whether it meets its target, if it has one."""
    if not ratios:
        return "", True
    figure = statistics.median(ratios)
    met = target is None or figure >= target
    return f"{figure:5.2f}" + (f" >= {target} {'met' if met else 'MISSED'}" if target else ""), met


def compare(pair, threads, turns):
    operation, rates, over_torch, over_stream = None, [], [], []
    for _ in range(turns):
        row = ours(pair["run"], threads)
        rates.append(row["bytes_per_s" if "of_stream" in pair else "flops_per_s"] / 1e9)
        if "of_stream" in pair:
            over_stream.append(row["bytes_per_s"] / ours(STREAM, threads)["bytes_per_s"])
        if pair.get("torch"):
            operation = operation or pair["torch"](row["params"], "cpu")
            over_torch.append(median_seconds(operation) / row["time_s"])
    first, first_met = judged(over_torch, pair.get("at_least"))
    second, second_met = judged(over_stream, pair.get("of_stream"))
    rate = f"{statistics.median(rates):6.1f} {'GB/s' if over_stream else 'GFLOP/s'}"
    print(f"{pair['run']:<48} {rate:<14} {first:<19} {second}".rstrip(), flush=True)
    return first_met and second_met


def main():
    import torch

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=5)
    asked = parser.parse_args()
    chosen = [pair for pair in PAIRS if set(asked.words) <= set(pair["run"].split())]
    if not chosen:
        parser.error("no case has those words")
    met = []
    for threads in asked.threads:
        torch.set_num_threads(threads)
        heading = f"{threads} threads, PyTorch {torch.__version__}"
        print(f"\n{heading:<48} {'ours':<14} {'over PyTorch':<19} over stream")
        met += [compare(pair, threads, asked.turns) for pair in chosen]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
