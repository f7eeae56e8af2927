"""What can be told of each CUDA kernel without a GPU, from its machine code and the emulator.

Words on the command line choose kernels by name. The exit status is 1 if a kernel spills, lacks an
intended instruction, has a bank conflict, moves too many bytes, or is in no table under cuda/.
"""

import functools
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from folders import BUILD, MPIEXEC, SOURCE

PROGRAM = BUILD / "clustermark"
MOST_TRAFFIC, SECTOR_BYTES = 1.1, 32
ENTRIES = [
    entry
    for path in sorted(SOURCE.glob("tests/bench/cuda/*.py"))
    for entry in runpy.run_path(str(path))["KERNELS"]
]


def output_of(*command, **how):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **how)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))}: {done.stderr}")
    return done.stdout


def plain_name(symbol):
    """From a mangled name at file scope."""
    length = re.search(r"_ZL?(\d+)", symbol)
    return symbol[length.end() :][: int(length[1])] if length else symbol


def machine_code():
    """The text of each build of each kernel, by name."""
    found = defaultdict(list)
    for part in output_of("cuobjdump", "-sass", PROGRAM).split("Function : ")[1:]:
        found[plain_name(part.split()[0])].append(part)
    return found


def resources():
    """The registers and stack bytes of each build of each kernel, by name."""
    found = defaultdict(list)
    text = output_of("cuobjdump", "-res-usage", PROGRAM)
    for symbol, registers, stack in re.findall(r"Function (\S+):\s+REG:(\d+) STACK:(\d+)", text):
        found[plain_name(symbol)].append((int(registers), int(stack)))
    return found


@functools.cache
def launches(line, arch, ranks):
    with tempfile.TemporaryDirectory() as folder:
        counters = Path(folder, "counters")
        options = ("--backend=cuda", "--samples=1", "--warmup=0", f"--output={folder}/f")
        launcher = (MPIEXEC, "-np", str(ranks))
        output_of(
            *(SOURCE / "tests/emulator/run", f"--arch={arch}", f"--gpus={ranks}"),
            *(f"--counters={counters}", *launcher, PROGRAM, "run", *line.split(), "cache=hot"),
            *options,
            env={
                **os.environ,
                "CLUSTERMARK_BUILD_DIR": str(BUILD),
                "OMPI_ALLOW_RUN_AS_ROOT": "1",
                "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
            },
        )
        return [json.loads(text) for text in counters.read_text().splitlines()]


def emulated(entry):
    """The most bank conflicts, and bytes over those needed, in any launch; or None."""
    ran = launches(entry["run"], entry.get("arch", "sm_80"), entry.get("ranks", 1))
    own = [launch for launch in ran if plain_name(launch["kernel"]) == entry["kernel"]]
    if not own:
        return None
    conflicts = max(x["shared_load_conflicts"] + x["shared_store_conflicts"] for x in own)
    moved = SECTOR_BYTES * max(x["global_load_sectors"] + x["global_store_sectors"] for x in own)
    return conflicts, moved / entry["bytes"] if entry["bytes"] else float("inf") if moved else 1


def judge(name, builds, uses):
    entries = [entry for entry in ENTRIES if entry["kernel"] == name]
    if not entries or not builds:
        print(f"{name:<32} MISSED: it is not in the {'tables' if builds else 'program'}")
        return False
    counts = [emulated(entry) for entry in entries]
    faults = [f"'{e['run']}' does not launch it" for e, c in zip(entries, counts) if not c]
    conflicts, traffic = map(max, zip((0, 0), *filter(None, counts)))
    registers, stack = map(max, zip((0, 0), *uses))
    wanted = dict.fromkeys(pattern for entry in entries for pattern in entry["instructions"])
    faults += [f"no {p}" for p in wanted if not all(re.search(p, code) for code in builds)]
    faults += ["spills"] * (stack > 0) + ["conflicts"] * (conflicts > 0)
    faults += ["traffic"] * (traffic > MOST_TRAFFIC)
    figures = f"{len(builds):6} {registers:9} {stack:6} {conflicts:9} {traffic:7.3f}"
    verdict = f"MISSED: {', '.join(faults)}" if faults else f"met: {' '.join(wanted)}"
    print(f"{name:<32} {figures}  {verdict}", flush=True)
    return not faults


def main(words):
    for tool in ("cuobjdump", "nvdisasm"):
        if not shutil.which(tool):
            sys.exit(f"{tool} is not on PATH (conda-forge: cuda-{tool})")
    code, uses = machine_code(), resources()
    names = dict.fromkeys([*(entry["kernel"] for entry in ENTRIES), *code])
    chosen = [name for name in names if not words or any(word in name for word in words)]
    if not chosen:
        sys.exit("no kernel has such a name")
    print(f"\n{'CUDA kernel':<32} builds registers spills conflicts traffic")
    met = [judge(name, code[name], uses[name]) for name in chosen]
    return not all(met)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
