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
TYPES = dict(fp64="float64", fp32="float32", tf32="float32", fp16="float16", bf16="bfloat16")

Row = dict[str, Any]
Operation = Callable[[], object]


def give_up(reason: str) -> NoReturn:
    print(reason, file=sys.stderr)
    sys.exit(CANNOT_RUN)


try:
    import torch
except ImportError as error:
    give_up(f"python3 has no PyTorch: {error}")


def uniform(row: Row, *shape: int) -> torch.Tensor:
    """Random data, as ours is: zeros draw less power, and so run faster."""
    dtype = getattr(torch, TYPES[row["params"]["dtype"]])
    return torch.empty(shape, dtype=dtype, device=row["backend"]).uniform_(-1, 1)


def matmul(row: Row) -> Operation:
    m, n, k = (row["params"][name] for name in "mnk")
    torch.set_float32_matmul_precision("high" if row["params"]["dtype"] == "tf32" else "highest")
    a, b, c = uniform(row, m, k), uniform(row, n, k).T, uniform(row, m, n)
    return lambda: torch.matmul(a, b, out=c)


def attention(row: Row) -> Operation:
    p = row["params"]
    q, k, v = (
        uniform(row, p["batch"], p[heads], p["seq"], p["head_dim"])
        for heads in ("heads", "kv_heads", "kv_heads")
    )
    # PyTorch before 2.5 lacks the keyword.
    grouped = {"enable_gqa": True} if p["kv_heads"] != p["heads"] else {}
    attend = torch.nn.functional.scaled_dot_product_attention
    return lambda: attend(q, k, v, is_causal=p["causal"], **grouped)


def copy(row: Row) -> Operation:
    count = row["params"]["size"] // uniform(row, 1).element_size()
    a, b = uniform(row, count), uniform(row, count)
    return lambda: a.copy_(b)


def counterpart(row: Row) -> Callable[[Row], Operation] | None:
    if row["workload"] == "stream":
        return copy if row["params"]["op"] == "copy" else None
    return {"gemm": matmul, "attention": attention}.get(row["workload"])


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
    if row["workload"] == "gemm":
        shape = f"{p['m']}x{p['n']}x{p['k']}"
    elif row["workload"] == "attention":
        shape = f"{p['batch']}x{p['heads']}x{p['seq']}x{p['head_dim']}" + " causal" * p["causal"]
    else:
        shape = f"copy {p['size'] / 2**20:g} MiB"
    return f"{row['workload']} {row['impl']} {p['dtype']} {shape}"


def compare(row: Row, seconds: float) -> str:
    """Both rates come from our count of the work, so they differ only by the times."""
    work, unit = (row["flops"] / 1e12, "TFLOP/s") if row["flops"] else (row["bytes"] / 1e9, "GB/s")
    ours, theirs = work / row["time_s"], work / seconds
    return f"{describe(row):<44} {ours:8.4g} {theirs:8.4g} {unit:<8} {ours / theirs:5.2f}"


def main(path: str) -> None:
    rows = [row for row in json.loads(Path(path).read_text()) if row["status"] == "ok"]
    pairs = [(row, prepare) for row in rows if (prepare := counterpart(row))]
    if not pairs:
        give_up("no verified case has a counterpart in PyTorch")
    if rows[0]["backend"] == "cuda" and not torch.cuda.is_available():
        give_up(f"PyTorch {torch.__version__} cannot use the GPU")
    heading = f"beside PyTorch {torch.__version__}"
    print(f"{heading:<44} {'ours':>8} {'PyTorch':>8} {'':<8} ratio")
    for row, prepare in pairs:
        print(compare(row, median_seconds(prepare(row), row["backend"])), flush=True)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
