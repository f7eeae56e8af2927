"""What `clustermark judge` costs for each candidate on the CPU, compile time aside.

The argument is the program. The exit status is 1 if the target is missed.
"""

import json
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CANDIDATES, TURNS, MOST_S = 100, 3, 0.2
SMALL = ("m=64", "n=64", "k=64", "--samples=20")
MANY_RANKS = {
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}


def write(folder, text, crashing):
    """The template without its grid. In a crashing one, the first statement of the kernel traps."""
    folder.mkdir()
    text = re.sub(r"CLUSTERMARK_TUNE\(.*\n", "", text)
    trap, changes = re.subn(r"(clustermark_run\([^{]*\{)", r"\1 __builtin_trap();", text)
    assert changes == 1
    for number in range(CANDIDATES):
        (folder / f"{number}.c").write_text(trap if number in crashing else text)
    return folder


def judge(program, folder, *words, ranks=1):
    """The whole job's seconds, from its start to its end, and its rows."""
    launcher = [os.environ.get("CLUSTERMARK_MPIEXEC", "mpirun"), "-np", str(ranks)]
    options = ["--backend=cpu", "--format=json", "--force", "-o", folder.with_suffix(".h5")]
    command = [*launcher, program, "judge", folder, *words, *options]
    began_s = time.monotonic()
    done = subprocess.run(command, env={**os.environ, **MANY_RANKS}, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.monotonic() - began_s, json.loads(done.stdout)


def costs(program, folder, *words):
    """For each candidate: compiling, all else, and the part of that outside its own process."""
    wall_s, rows = judge(program, folder, *words)
    assert [row["status"] for row in rows] == ["ok"] * CANDIDATES
    compile_s, run_s = (sum(row[name] for row in rows) for name in ("compile_s", "run_s"))
    return [it / CANDIDATES for it in (compile_s, wall_s - compile_s, wall_s - compile_s - run_s)]


def main():
    program = Path(sys.argv[1]).resolve()
    template = [program, "judge", "--template", "gemm", "--backend", "cpu"]
    text = subprocess.run(template, capture_output=True, text=True, check=True).stdout
    with tempfile.TemporaryDirectory(prefix="clustermark-bench-") as name:
        right = write(Path(name) / "right", text, ())
        turns = [costs(program, right, *SMALL) for _ in range(TURNS)]
        mixed = write(Path(name) / "mixed", text, range(0, CANDIDATES - 1, 3))
        wall_s, rows = judge(program, mixed, *SMALL, ranks=4)
    compile_s, overhead_s, outside_s = map(statistics.median, zip(*turns))
    failed = sum(row["status"] == "failed" for row in rows)
    print(f"judge, {CANDIDATES} GEMMs at {' '.join(SMALL)}, the median of {TURNS} jobs on one rank")
    print(f"  compiling: {compile_s:.3f} s each")
    missed = "" if overhead_s < MOST_S else "  MISSED"
    print(f"  all else, the gates and timing too: {overhead_s:.3f} s each, under {MOST_S}{missed}")
    print(f"  of which outside the candidate's process: {outside_s:.3f} s")
    print(f"on 4 ranks, {failed} of {len(rows)} crashing: {wall_s:.1f} s in all")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
