"""How much of a transfer the overlapped workloads hide, on two nodes of a test cluster of its own.

The links are shaped to 400 Mbit/s, and each rank has one core for both its compute and its
transfers. Words on the command line choose the cases that have them all. The exit status is 1 if a
target is missed, or cannot be measured.
"""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from folders import BUILD, SOURCE

NODES = ("node1", "node2")
BUCKET = ("root", "tbf", "rate", "400mbit", "burst", "128k", "latency", "100ms")
TARGET = 0.7
# Where one part is much the shorter, hiding it proves little.
MOST_UNEQUAL = 3
# The runner times the parts at most 20 times. The serial form only has to give its time.
SAMPLES, SERIAL_SAMPLES = 20, 3
# A gradient can travel only behind the backward pass of the layers before it, so there are many of
# them, and the embedding, whose gradient comes last, is small.
MODEL = {
    "architectures": ["LlamaForCausalLM"],
    "model_type": "llama",
    "hidden_size": 128,
    "intermediate_size": 384,
    "num_hidden_layers": 8,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "vocab_size": 256,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000,
}
ATTENTION = "batch=1 heads=4 kv_heads=4 head_dim=64 seq=4096"
STEP = "model=config.json dp=2 batch=8 microbatch=4 seq=256"
# A case, its sizes, and whether it has the target.
CASES = [
    ("pipelined_gemm mode=all_gather", "m=2048 n=4096 k=1024 chunks=8", True),
    ("pipelined_gemm mode=reduce_scatter", "m=2048 n=1024 k=4096 chunks=8", True),
    ("ring_attention pass=forward", f"{ATTENTION} chunks=8", True),
    ("ring_attention pass=backward", f"{ATTENTION} chunks=8", True),
    ("train_step shard=none", STEP, True),
    ("train_step shard=full", STEP, True),
    ("summa", "m=1024 n=4096 k=2048", False),
    ("moe", "tokens=4096 hidden=256 ffn=512", False),
    ("ulysses_attention", ATTENTION, False),
]


def two_cores():
    """CPUs that are not threads of one core."""
    cores = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cores.setdefault(siblings.read_text() if siblings.exists() else cpu, cpu)
    return list(cores.values())[: len(NODES)]


def obstacle():
    if os.geteuid() != 0:
        return "its test cluster needs root"
    path = os.environ["PATH"] + ":/usr/sbin:/sbin"
    tools = ("slurmctld", "slurmd", "srun", "munged", "ip", "tc", "unshare", "taskset")
    if missing := [tool for tool in tools if not shutil.which(tool, path=path)]:
        return f"it lacks {', '.join(missing)} (Debian: slurm-wlm munge iproute2 util-linux)"
    if len(two_cores()) < len(NODES):
        return "it needs two cores"
    return None


def minicluster(folder, *arguments, check=True):
    # Slurm's variables, from a job that this may be in, are not for its own cluster.
    settings = {name: value for name, value in os.environ.items() if not name.startswith("SLURM_")}
    done = subprocess.run(
        [SOURCE / "tests/slurm/minicluster", *map(str, arguments)],
        cwd=folder,
        env={**settings, "MINICLUSTER_DIR": str(folder / "cluster")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if check and done.returncode:
        sys.exit(f"overlap cannot run: minicluster {arguments[0]} failed\n{done.stderr}")
    return done


@contextmanager
def shaped_cluster():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        try:
            minicluster(folder, "up", len(NODES))
            for node in NODES:
                minicluster(
                    folder, "exec", "tc", "-n", node, "qdisc", "add", "dev", "eth0", *BUCKET
                )
            yield folder
        finally:
            minicluster(folder, "down")


def measure(folder, line, samples):
    """The rows of the overlapped form and of the serial one, or the reason why there are none."""
    case = dict(word.split("=") for word in f"workload={line}".split())
    forms = [
        {**case, "overlap": "on", "samples": samples},
        {**case, "overlap": "off", "samples": SERIAL_SAMPLES},
    ]
    (folder / "suite.yaml").write_text(json.dumps({"warmup": 1, "cases": forms}))
    # A rank that yields as it waits would hide even a blocking transfer.
    settings = ("OMPI_MCA_mpi_yield_when_idle=0", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=tcp,self")
    settings += ("OMP_NUM_THREADS=1", "SLURM_PMIX_FENCE=ring")
    launcher = ("srun", "--mpi=pmix", f"--nodes={len(NODES)}", "--ntasks-per-node=1")
    cores = " ".join(map(str, two_cores()))
    pin = ("bash", "-c", f'cores=({cores}); exec taskset -c "${{cores[SLURM_PROCID]}}" "$@"', "pin")
    options = ("--backend=cpu", "--format=json", "--output=rows.h5", "--force")
    program = (BUILD / "clustermark", "run", "suite.yaml", *options)
    done = minicluster(folder, "exec", "env", *settings, *launcher, *pin, *program, check=False)
    if not done.stdout:
        return None, done.stderr.strip()
    rows = json.loads(done.stdout)
    faults = [f"{row['status']}: {row['reason']}" for row in rows if row["status"] != "ok"]
    return (None, faults[0]) if faults else (rows, None)


def verdict(metrics):
    ratio = metrics["compute_s"] / metrics["communication_s"]
    if max(ratio, 1 / ratio) > MOST_UNEQUAL:
        return f"NOT JUDGED: one part is over {MOST_UNEQUAL} times the other"
    return "met" if metrics["overlap"] >= TARGET else "MISSED"


def report(name, overlapped, serial, has_target):
    metrics = overlapped["metrics"]
    times_s = (metrics["compute_s"], metrics["communication_s"], serial["time_s"])
    times = "".join(f"{1e3 * time_s:>11.0f}" for time_s in (*times_s, overlapped["time_s"]))
    interval = "?" if metrics["overlap_ci"] is None else f"{metrics['overlap_ci']:.2f}"
    judged = f" >= {TARGET} {verdict(metrics)}" if has_target else ""
    print(f"{name:<36}{times}  {metrics['overlap']:.2f} +- {interval}{judged}", flush=True)
    return not has_target or verdict(metrics) == "met"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*")
    parser.add_argument("--samples", type=int, default=SAMPLES)
    asked = parser.parse_args()
    chosen = [case for case in CASES if set(asked.words) <= set(case[0].split())]
    if not chosen:
        parser.error("no case has those words")
    if why := obstacle():
        sys.exit(f"overlap cannot run: {why}")
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))

    met = []
    with shaped_cluster() as folder:
        (folder / "config.json").write_text(json.dumps(MODEL))
        columns = "".join(f"{it:>11}" for it in ("compute", "transfer", "serial", "overlapped"))
        print(f"\n{'2 nodes at 400 Mbit/s, in ms':<36}{columns}  hidden", flush=True)
        for name, sizes, has_target in chosen:
            rows, fault = measure(folder, f"{name} {sizes}", asked.samples)
            if fault is not None:
                print(f"{name:<36} {fault}", flush=True)
            met.append(fault is None and report(name, *rows, has_target))
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
