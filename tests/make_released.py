"""Adds a file that every later build must read, as today's build writes it.

    python3 tests/make_released.py NAME KIND

writes cli/released/NAME.tar.gz, and what the readers give for it as NAME.json. KIND is one of the
`make_` functions. It runs in namespaces of its own, so the file says nothing of this machine but
its CPU and its libraries' versions.
"""

import json
import os
import re
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import judging
import logs
from cases import FAULTY, ONE_LAYER
from conftest import Program
from folders import BUILD, SOURCE
from machines import add_card
from released import FILE, READERS, RELEASED, RESUMED


def start(program, *words, binary="clustermark", ranks=0, prefix=(), env=None):
    """Through a link, since the file records the command."""
    link = program.folder / "clustermark"
    link.unlink(missing_ok=True)
    link.symlink_to(BUILD / binary)
    launcher = ("mpirun", "-np", ranks) if ranks else ()
    line = [str(word) for word in (*prefix, *launcher, "./clustermark", *words)]
    subprocess.run(line, cwd=program.folder, env={**program.env, **(env or {})}, check=False)


def on_gpus(program, *words, gpus, fault):
    add_card(program.folder / "sys", "mlx5_0")
    (program.folder / "topology.conf").write_text("SwitchName=leaf1 Nodes=node[1-2]\n")
    emulator = (SOURCE / "tests/emulator/run", f"--gpus={gpus}", f"--fault={fault}")
    options = ("--topology=topology.conf", "-o", FILE)
    start(program, *words, *options, ranks=gpus, prefix=emulator, env={"NCCL_DEBUG": "WARN"})


def make_run(program):
    product = {"m": 32, "n": 32, "k": 32}
    program.suite(
        {"workload": "gemm", **product},
        {"workload": "rmsnorm", "pass": "backward", "rows": 4, "width": 64},
        {"workload": "host_copy", "size": "4K", "direction": "to_device", "memory": "pinned"},
        {"workload": "all_reduce", "size": ["1K", "4K"]},
        {"workload": "all_gather", "size": "4K", "group": 2},
        {"workload": "reduce", "size": "4K", "group": "rail"},
        {"workload": "latency"},
        {"workload": "pair_scan", "size": "4K", "links": "node"},
        {"workload": "pipelined_gemm", **product, "mode": "all_gather", "chunks": 1},
        samples=3,
    )
    line = ("run", "suite.yaml", "cache=hot", "--label=Zürich, rack 4")
    on_gpus(program, *line, gpus=4, fault="pcie-replays:1")


def make_steps(program):
    model = {"model": "small.json", "layers": 2, "batch": 2}
    (program.folder / "small.json").write_text(Path(ONE_LAYER["model"]).read_text())
    program.suite(
        {"workload": "train_step", **model, "seq": 8, "pp": 2, "tp": 2},
        {"workload": "inference_step", **model, "prompt": 4, "generate": 3, "tp": 2},
    )
    start(program, "run", "suite.yaml", "--backend=cpu", "-o", FILE, ranks=4)


def make_energy(program):
    line = ("run", "gemm", "m=8", "n=8", "k=8", "cache=hot", "--energy", "--samples=20")
    on_gpus(program, *line, gpus=2, fault="slow-gemm:0:20000,slow-gemm:1:10000,throttle:1")


def make_check(program):
    sizes = ("m=32", "n=32", "k=32", "size=4K", "cache=hot", "--samples=3", "--warmup=1")
    line = ("check", "--level=1", *sizes, "--expect=node[1-2]")
    on_gpus(program, *line, gpus=5, fault="slow:1,bitflip:2,ecc:3,dead:4")


def make_verdict(program):
    make_import(program)
    (program.folder / FILE).rename(program.folder / "logs.h5")
    start(program, "check", "--from", "logs.h5", "-o", FILE)


def make_import(program):
    sizes = {"sizes": (1 << 20, 1 << 24)}
    pairs = [("n1", "n2"), ("n2", "n3"), ("n1", "n3")]
    texts = {
        "pairs.log": "".join(
            logs.Run("sendrecv", hosts=hosts, seed=seed, **sizes).text()
            for seed, hosts in enumerate(pairs)
        ),
        "all_reduce.json": logs.Run(wrong={(1 << 24, True): 2}, **sizes).json(
            env=["NCCL_ALGO=Ring"]
        ),
        "latency.log": logs.osu("MPI Latency Test v7.4", "Avg Latency(us)", [(8, "1.50")]),
        "died.log": logs.Run("all_gather", **sizes).text().partition("    16777216")[0],
        "notes.log": "no table\n",
    }
    for name, text in texts.items():
        (program.folder / name).write_text(text)
    start(program, "import", *texts, "-o", FILE)


def make_judge(program):
    candidates = {
        "tuned.c": judging.source(top="CLUSTERMARK_TUNE(TILE, 8, 16);"),
        "wrong.c": judging.source(always="c[3] += 1;"),
        "broken.c": judging.source(always="not C"),
    }
    judging.write(program.folder / "candidates", candidates)
    start(program, "judge", "candidates", *judging.SHAPE, "--backend=cpu", "-o", FILE)


def make_parts(program):
    """Stopped by a signal, resumed, and killed."""
    start(program, *RESUMED, binary=FAULTY, env={"FAULTY_SIGNAL": "1"})
    start(program, *RESUMED, binary=FAULTY)


def make_check_parts(program):
    """Of a plug-in. A stopped run leaves its parts where joining them would replace a file."""
    judging.library(
        program.folder / "mine.so", judging.source(always="if (p->m > 8) raise(SIGUSR1);")
    )
    program.suite({"workload": "gemm", "impl": "./mine.so", "m": [8, 16, 24], "n": 8, "k": 8})
    (program.folder / FILE).touch()
    line = ("check", "--suite=suite.yaml", "cache=hot", "--backend=cpu", "--force", "-o", FILE)
    start(program, *line, ranks=2)
    (program.folder / FILE).unlink()


KINDS = {name[5:]: make for name, make in list(globals().items()) if name.startswith("make_")}


def laid_out(value, depth=2):
    """JSON with a line for each row, so that a change shows in a diff."""
    if not depth or not value or not isinstance(value, (dict, list)):
        return json.dumps(value)
    if isinstance(value, list):
        return "[\n" + ",\n".join(map(json.dumps, value)) + "\n]"
    members = (
        f"{json.dumps(name)}: {laid_out(it, depth - (not isinstance(it, list)))}"
        for name, it in value.items()
    )
    return "{\n" + ",\n".join(members) + "\n}"


def anonymous(member):
    """A killed job leaves its claim, which a resume would first watch for some seconds."""
    if "/writer" in member.name:
        return None
    member.uid = member.gid = member.mtime = 0
    member.uname = member.gname = ""
    return member


def blank_out(path):
    """The kernel's release and the toolkit's folder. As many other bytes leave the file whole."""
    private = re.escape(os.uname().release.encode()) + rb"|(?<=\d in )/[^,\0]+(?=, for sm_)"
    path.write_bytes(re.sub(private, lambda found: b"x" * len(found[0]), path.read_bytes()))


def keep(program, name):
    for path in filter(Path.is_file, program.folder.rglob("*.h5")):
        blank_out(path)
    with tarfile.open(RELEASED / f"{name}.tar.gz", "x:gz") as archive:
        for path in program.folder.glob(f"{FILE}*"):
            archive.add(path, path.name, filter=anonymous)
    gave = {reader: read(program) for reader, read in READERS.items()}
    (RELEASED / f"{name}.json").write_text(laid_out(gave) + "\n")


def release(name, kind):
    socket.sethostname("node1")
    for command in (("ip", "link", "set", "lo", "up"), ("mount", "-t", "tmpfs", "none", "/mnt")):
        subprocess.run(command, check=True)
    program = Program(Path("/mnt"))
    KINDS[kind](program)
    keep(program, name)


if __name__ == "__main__":
    if len(sys.argv) != 3 or sys.argv[2] not in KINDS:
        sys.exit(f"usage: make_released.py NAME {'|'.join(KINDS)}")
    if os.environ.get("RELEASED_ALONE"):
        release(*sys.argv[1:])
    else:
        clean = {"PATH": os.environ["PATH"], "HOME": "/mnt", "CLUSTERMARK_BUILD_DIR": str(BUILD)}
        alone = ["unshare", "--map-root-user", "--uts", "--net", "--mount", sys.executable]
        os.execvpe(alone[0], [*alone, *sys.argv], {**clean, "RELEASED_ALONE": "1"})
