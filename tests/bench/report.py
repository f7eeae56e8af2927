"""What `clustermark report` costs on a file of 16,384 ranks, 100 cases and 100 samples.

It needs 4 GB under TMPDIR. The exit status is 1 if a target is missed.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

SOURCE = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(SOURCE / "tests"))

FEW, TENTH, ALL = 64, 1640, 16384
TURNS = 3


class Cost(NamedTuple):
    wall_s: float
    cpu_s: float
    memory_mib: float
    page_mb: float


def write(path, ranks):
    import showcase

    showcase.write(path, ranks, sweep=10, samples=100)


def made(folder, ranks):
    """In a process of its own, since a child's peak memory counts its parent's."""
    path = folder / f"{ranks}.h5"
    writer = multiprocessing.Process(target=write, args=(path, ranks))
    writer.start()
    writer.join()
    if writer.exitcode:
        sys.exit(f"could not write {path}")
    return path


def cost_of(path):
    command = [sys.executable, "-B", "-m", "clustermark", "report", path]
    began_s = time.monotonic()
    with subprocess.Popen(command, cwd=SOURCE / "analysis", stderr=subprocess.PIPE) as process:
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(said)
    wall_s, page = time.monotonic() - began_s, path.with_suffix(".html")
    cpu_s = usage.ru_utime + usage.ru_stime
    return Cost(wall_s, cpu_s, usage.ru_maxrss / 1024, page.stat().st_size / 1e6)


def share(costs, name):
    """Of what all the ranks add to the cost of a few, how much a tenth of them add."""
    few, tenth, whole = (getattr(costs[ranks], name) for ranks in (FEW, TENTH, ALL))
    return (tenth - few) / (whole - few)


def main():
    with tempfile.TemporaryDirectory(prefix="clustermark-bench-") as folder:
        paths = {ranks: made(Path(folder), ranks) for ranks in (FEW, TENTH, ALL)}
        sizes = {ranks: path.stat().st_size for ranks, path in paths.items()}
        turns = [{ranks: cost_of(path) for ranks, path in paths.items()} for _ in range(TURNS)]
    costs = {ranks: Cost(*map(min, zip(*(turn[ranks] for turn in turns)))) for ranks in paths}
    print(
        f"report, the least of {TURNS} turns\n  ranks  file MB  wall s   CPU s  peak MiB  page MB"
    )
    for ranks, cost in costs.items():
        figures = "{:7.1f} {:7.1f} {:9.0f} {:8.2f}".format(*cost)
        print(f"{ranks:7} {sizes[ranks] / 1e6:8.0f} {figures}")
    # A share is a ratio of small differences, so a tenth gets room for their noise.
    targets = (
        ("seconds", costs[ALL].wall_s, 30),
        ("MiB of memory", costs[ALL].memory_mib, 2048),
        ("MB of HTML", costs[ALL].page_mb, 10),
        ("a tenth's share of the added CPU time", share(costs, "cpu_s"), 0.2),
        ("a tenth's share of the added memory", share(costs, "memory_mib"), 0.2),
    )
    for name, figure, most in targets:
        print(f"{name}: {figure:.2f}, at most {most}{'' if figure <= most else '  MISSED'}")
    return any(figure > most for _, figure, most in targets)


if __name__ == "__main__":
    sys.exit(main())
