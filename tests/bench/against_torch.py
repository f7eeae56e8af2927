"""Our CPU kernels beside PyTorch's and beside `stream`, on the same cores and in the same type.

Words on the command line choose the cases that have them all. The programs take turns, and each
figure is the median of the turns' ratios. The exit status is 1 if a target is missed.
"""

import argparse
import ctypes
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from folders import BUILD, SOURCE

STREAM = "stream op=triad dtype=fp32"
SECONDS = 0.3
MOST_WARM_UPS = 12
LAYERS = ("rmsnorm", "softmax", "swiglu", "rope", "cross_entropy", "embedding")
PASSES = ("pass=forward", "pass=backward")
SHAPES = [f"head_dim={width} causal={causal}" for width in (64, 128) for causal in ("no", "yes")]
TRAINING = (
    "model=tiny seq=128",
    "model=tiny seq=512 batch=4 microbatch=4",
    "model=tests/models/medium.json layers=1 seq=1024",
)
# A case, whether its rate is in bytes, and the least ratio: to `stream` if so, or else to PyTorch.
CASES = [
    *((f"attention {way} {shape}", False, 1.0) for way in PASSES for shape in SHAPES),
    ("attention pass=backward kv_heads=1", False, 1.0),
    *((f"gemm impl=simd dtype={dtype}", False, None) for dtype in ("bf16", "int8")),
    *((f"{layer} {way}", True, 0.8) for layer in LAYERS for way in PASSES),
    ("adamw", True, 0.8),
    ("fusion mode=fused", True, 0.8),
    ("decode_attention batch=32", True, None),
    *((f"quant_gemm m=1 bits={bits}", True, None) for bits in (4, 8)),
    # At most 1.1 times PyTorch's time.
    *((f"train_step {sizes}", False, 0.91) for sizes in TRAINING),
]
sys.path.insert(0, str(SOURCE / "bundle"))


def ours(lines, threads):
    """The rows of one launch."""
    cases = [dict(word.split("=") for word in f"workload={line}".split()) for line in lines]
    with tempfile.TemporaryDirectory() as folder:
        suite = Path(folder, "suite.yaml")
        suite.write_text(json.dumps({"seconds": SECONDS, "cases": cases}))
        options = ["--backend=cpu", "--format=json", f"--output={folder}/f"]
        settings = {"OMP_NUM_THREADS": str(threads), "OMPI_MCA_ess_singleton_isolated": "1"}
        done = subprocess.run(
            [BUILD / "clustermark", "run", suite, *options],
            cwd=SOURCE,
            env={**os.environ, **settings},
            capture_output=True,
            text=True,
            check=False,
        )
    if not done.stdout or done.returncode == 1:
        sys.exit(f"{lines[0]}: {done.stderr}")
    return json.loads(done.stdout)


def keep_freed_memory():
    """Or else PyTorch would fault in each output anew, as its allocator on a GPU does not."""
    trim_threshold, mmap_max = -1, -4
    libc = ctypes.CDLL(None)
    libc.mallopt(trim_threshold, -1)
    libc.mallopt(mmap_max, 0)
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # huge pages, as our buffers have


def warm_up(operation):
    """Until the heap has stopped growing, which takes several calls."""
    for _ in range(MOST_WARM_UPS):
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        operation()
        if resource.getrusage(resource.RUSAGE_SELF).ru_minflt == faults:
            return


def median_seconds(operation):
    warm_up(operation)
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


def compare(line, in_bytes, target, threads, turns):
    from torch_operations import counterpart

    operation, rates, over_torch, over_stream = None, [], [], []
    for _ in range(turns):
        row, *stream = ours([line, STREAM] if in_bytes else [line], threads)
        if row["status"] == "skipped" and not target:
            print(f"{line:<48} skipped: {row['reason']}")
            return True
        rates.append(row["bytes_per_s" if in_bytes else "flops_per_s"] / 1e9)
        if in_bytes:
            over_stream.append(row["bytes_per_s"] / stream[0]["bytes_per_s"])
        if operation := operation or counterpart(row):
            over_torch.append(median_seconds(operation) / row["time_s"])
    first, first_met = judged(over_torch, None if in_bytes else target)
    second, second_met = judged(over_stream, target)
    rate = f"{statistics.median(rates):6.1f} {'GB/s' if in_bytes else 'GFLOP/s'}"
    print(f"{line:<48} {rate:<14} {first:<19} {second}".rstrip(), flush=True)
    return first_met and second_met


def main():
    keep_freed_memory()
    try:
        import torch
    except ImportError:
        sys.exit(f"{sys.executable} has no PyTorch; name another with PYTHON_WITH_TORCH=")

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--turns", type=int, default=3)
    asked = parser.parse_args()
    chosen = [case for case in CASES if set(asked.words) <= set(case[0].split())]
    if not chosen:
        parser.error("no case has those words")
    torch.set_flush_denormal(True)  # As a loss falls they appear, and would slow it.
    met = []
    for threads in asked.threads:
        torch.set_num_threads(threads)
        heading = f"{threads} threads, PyTorch {torch.__version__}"
        print(f"\n{heading:<48} {'ours':<14} {'over PyTorch':<19} over stream")
        met += [compare(*case, threads, asked.turns) for case in chosen]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
