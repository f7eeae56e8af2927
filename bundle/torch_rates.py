"""Prints clustermark's rates beside PyTorch's, at the same shapes and types.

Usage: torch_rates.py ROWS.json, where the file is what `clustermark run --format json` prints.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

CANNOT_RUN = 77
SECONDS = 0.3  # as in suites/full.yaml, since a GPU slows as it warms
BATCH_SECONDS = 0.02  # long beside a synchronisation
SIZES = ("m", "n", "k", "batch", "heads", "seq", "head_dim", "rows", "width", "vocab")

Row = dict[str, Any]
Operation = Callable[[], object]


def give_up(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(CANNOT_RUN)


try:
    import torch
    from torch_operations import counterpart
except ImportError as error:
    give_up(f"python3 has no PyTorch: {error}")


def time_batch(operation: Operation, iterations: int, device: str) -> float:
    synchronize = getattr(torch, device).synchronize
    synchronize()
    start = time.perf_counter()
    for _ in range(iterations):
        operation()
    synchronize()
    return (time.perf_counter() - start) / iterations


def median_seconds(operation: Operation, device: str) -> float:
    time_batch(operation, 2, device)  # The first call loads and chooses kernels.
    iterations = 1 + int(BATCH_SECONDS / time_batch(operation, 2, device))
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) * iterations < SECONDS:
        samples.append(time_batch(operation, iterations, device))
    return statistics.median(samples)


def describe(row: Row) -> str:
    p = row["params"]
    sizes = [str(p[name]) for name in SIZES if name in p and (name != "batch" or "seq" in p)]
    shape = "x".join(sizes) or f"copy {p['size'] / 2**20:g} MiB"
    kinds = " causal" * p.get("causal", False) + " backward" * (p.get("pass") == "backward")
    return f"{row['workload']} {row['impl']} {p['dtype']} {shape}{kinds}"


def compare(row: Row, seconds: float) -> str:
    """Both rates come from our count of the work, so they differ only by the times."""
    computes = row["workload"] in ("gemm", "attention", "train_step")
    work, unit = (row["flops"] / 1e12, "TFLOP/s") if computes else (row["bytes"] / 1e9, "GB/s")
    ours, theirs = work / row["time_s"], work / seconds
    return f"{describe(row):<52} {ours:8.4g} {theirs:8.4g} {unit:<8} {ours / theirs:5.2f}"


def main(path: str) -> None:
    rows = [row for row in json.loads(Path(path).read_text()) if row["status"] == "ok"]
    if not rows:
        give_up("no case was verified")
    if rows[0]["backend"] == "cuda" and not torch.cuda.is_available():
        give_up(f"PyTorch {torch.__version__} cannot use the GPU")
    heading = f"beside PyTorch {torch.__version__}"
    print(f"{heading:<52} {'ours':>8} {'PyTorch':>8} {'':<8} ratio")
    for row in rows:
        if operation := counterpart(row):
            print(compare(row, median_seconds(operation, row["backend"])), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
