"""`clustermark perf` on the CPU. tests/emulator/test_perf_on_gpus.py has the faults."""

import json
import re
import shlex
import subprocess

import pytest
from logs import COLLECTIVES, OURS, REDUCING, ROOTED
from perf_output import check_results, table

BRIEF = ("-n", 2, "--backend", "cpu")
ONE_SIZE = ("-b", "1M", "-e", "1M", *BRIEF)


def keys(outcome):
    with outcome.file() as results:
        return [case.attrs["key"] for case in results["cases"].values()]


def import_back(clustermark, *logs):
    path = clustermark.folder / "back.h5"
    outcome = clustermark("import", *logs, "-o", path, "--force", path=path)
    assert outcome.status == 0 and "warning" not in outcome.err, outcome.err
    outcome.out = clustermark("show", path, "--format=json").out
    return outcome


def run_link(clustermark, name, sizes):
    """Leaves NAME.log and NAME.json, and gives the times."""
    ranks = {"hypercube": 4, "alltoallv": 2, "sendrecv": 2, "broadcast": 2}.get(name, 3)
    flags = ("-b", sizes[0], "-e2M", "--stepfactor=2", "-r1", "-o", "max", "-J", f"{name}.json")
    secrets = {"MY_PASSWORD": "hush", "NCCL_API_TOKEN": "hush", "NCCL_DEBUG": "WARN"}
    outcome = clustermark(
        *flags, *BRIEF, program=f"nccl-tests/{name}_perf", ranks=ranks, env=secrets
    )
    rows, checks, floor = table(outcome)
    assert (outcome.status, checks, floor) == (0, "0 OK", "")
    assert len(re.findall(r"^#  Rank .* on +\S+ device  0 \[", outcome.out, re.M)) == ranks
    op = {"sendrecv": ["sum"], "hypercube": []}.get(name, ["max" if name in REDUCING else "none"])
    assert rows[0][2:-8] == ["float", *op, "1" if name in ROOTED else "-1"]
    text = (clustermark.folder / f"{name}.json").read_text()
    document = json.loads(text)
    check_results(document, name, sizes, ranks)
    assert "hush" not in text and "NCCL_DEBUG=WARN" in document["env"]
    (clustermark.folder / f"{name}.log").write_text(outcome.out)
    return [float(row[column]) for row in rows for column in (-8, -4)]


def test_each_link_prints_the_table_and_it_imports_back(clustermark):
    sizes = (1_000_003, 2_000_006)
    times_us = {name: run_link(clustermark, name, sizes) for name in (*COLLECTIVES, "alltoallv")}
    logs = [f"{name}.{suffix}" for name in times_us for suffix in ("log", "json")]
    every = import_back(clustermark, *logs).rows
    for log in logs:
        name, back = log.split(".")[0], [row for row in every if row["metrics"]["log"] == log]
        assert {(row["workload"], row["impl"], row["status"]) for row in back} == {
            (OURS.get(name, name), "mpi", "ok")
        }
        placed = name not in ("sendrecv", "alltoallv")
        assert [(row["params"]["size"], row["params"]["in_place"]) for row in back] == [
            (size, in_place) for size in sizes for in_place in (False, placed)
        ]
        assert [row["time_s"] * 1e6 for row in back] == pytest.approx(times_us[name], rel=1e-3)


def test_imported_back_it_has_the_keys_of_a_run(clustermark):
    flags = ("reduce", *ONE_SIZE, "-z", 3, "-d", "int64", "-o", "min", "-r", 1)
    env = {"NCCL_TESTS_SPLIT": "div 0b10"}
    (clustermark.folder / "t.log").write_text(clustermark("perf", *flags, ranks=4, env=env).out)
    settings = ("size=1M", "dtype=int64", "op=min", "root=1", "in_place=0,1", "group=2")
    ours = clustermark.run("reduce", *settings, "--timing=isolated", "--samples=1", ranks=4)
    assert keys(import_back(clustermark, "t.log")) == keys(ours)


def test_sweeps_go_in_their_order(clustermark):
    flags = ("-b", 0, "-e", "1m", "-i", "1M", "-N", 2, "-r", "all", "-c", 0, "-d", "uint8")
    rows, _, _ = table(clustermark("perf", "gather", *flags, *BRIEF, ranks=2))
    assert [(row[4], row[0]) for row in rows] == [
        (root, size) for root in "01" for size in ("0", "1048576") * 2
    ]
    assert {row[column] for row in rows for column in (8, 12)} == {"N/A"}
    assert rows[0][5:8] == ["0.00"] * 3
    flags = ("-b", "1M", "-e", "99999G", "-f", 9999999, "-o", "all", "-a", 3)
    capped = clustermark("perf", "all_reduce", *flags, *BRIEF, ranks=2)
    rows, _, _ = table(capped)
    assert "\n# Reducing maxBytes to " in capped.out
    assert [row[3] for row in rows] == ["sum", "prod", "max", "min", "avg", "mulsum"]


@pytest.mark.leaks
def test_the_floor_the_timestamps_and_an_existing_json(clustermark):
    (clustermark.folder / "t.json").write_text("mine")
    line = ("perf", "broadcast", *ONE_SIZE, "-J", "t.json")
    slow = clustermark(*line, ranks=2, env={"NCCL_TESTS_MIN_BW": "1e6"})
    assert (slow.status, *table(slow)[1:]) == (7, "0 OK", "FAILED")
    assert (clustermark.folder / "t.json").read_text() == "mine"
    document = json.loads((clustermark.folder / "t.json.0").read_text())
    assert document["average_bus_bandwidth"]["okay"] == "false"
    fast = clustermark(*line, "-S", 1, ranks=2, env={"NCCL_TESTS_MIN_BW": "0"})
    assert fast.status == 0 and re.search(r"bandwidth    : [\d.]+ OK\n", fast.out)
    assert re.search(r"      0  \d{4}-\d\d-\d\d \d\d:\d\d:\d\d\n# Out of", fast.out)


def test_a_split_has_the_bus_factor_of_a_group(clustermark):
    line = ("perf", "all_reduce", *ONE_SIZE, "-J", "t.json")
    env = {"NCCL_TESTS_SPLIT_MASK": "0x1", "NCCL_TESTS_SPLIT": "DIV 2"}
    outcome = clustermark(*line, ranks=4, env=env)
    assert re.findall(r"Group +(\d)", outcome.out) == ["0", "1", "0", "1"]
    document = json.loads((clustermark.folder / "t.json").read_text())
    check_results(document, "all_reduce", [1 << 20], 2)


def test_a_traffic_matrix(clustermark):
    (clustermark.folder / "m.txt").write_text("0 400000\n160000 0\n")
    env = {"NCCL_TESTS_ALLTOALLV_MATRIX_FILE": "m.txt", "NCCL_TESTS_ALLTOALLV_MATRIX_SCALE": "2"}
    (row,), _, _ = table(clustermark("perf", "alltoallv", *ONE_SIZE, ranks=2, env=env))
    assert row[:2] == ["800000", "0"]


def test_a_refusal_gives_a_launch_line_that_works(clustermark):
    unmet = "-g 2 -m 3 -z 1 -c 5 -N 0 -y 1 -C 1 -x 1 -D 1 -M 1 -u 1 -I 1"
    outcome = clustermark("perf", "all_gather", *unmet.split(), "-t1", "-p1", *ONE_SIZE)
    assert (outcome.status, outcome.out) == (5, "")
    assert " ".join(re.findall(r"(-\w \d) \(", outcome.err)) == unmet
    assert "srun --nodes 1 --ntasks-per-node 2 " in outcome.err
    (line,) = re.findall(r"mpirun -np 2 --map-by ppr:2:node (.*)", outcome.err)
    program, *words = shlex.split(line)
    again = clustermark(*words, program=program, ranks=2)
    assert table(again)[1] == "0 OK" and " iters: 6 " in again.out and "Blocking" in again.out


@pytest.mark.parametrize(
    ("words", "ranks", "setting", "status", "said"),
    [
        ("all_reduce -b 2M -e 1M", 2, "", 255, "-b is 2M, which is more than -e, 1M"),
        ("all_reduce -e 1T", 0, "", 255, "-e: '1T' is not a size"),
        ("all_reduce -b 0 -f 2", 0, "", 255, "the size never grows"),
        ("all_reduce -d flaot", 0, "", 6, "did you mean 'float'?"),
        ("all_reduce -q 1", 0, "", 6, "unknown or ambiguous flag '-q'"),
        ("all_reduce -n 1x", 0, "", 6, "-n: must be a whole number"),
        ("all_reduce -J t.csv", 0, "", 6, "must end in .json"),
        ("allreduce", 0, "", 6, "did you mean 'all_reduce'?"),
        ("all_reduce", 0, "", 5, "mpirun -np 2 "),
        ("all_reduce -J no/t.json", 2, "", 6, "cannot write no/t.json"),
        ("all_reduce -b 8 -i 8", 2, "", 6, "more than 50,000 rows"),
        ("all_reduce -G 1", 2, "", 5, "graph needs comm=nccl"),
        ("reduce -r 2", 2, "", 6, "-r 2 is not one of the 2 ranks"),
        ("hypercube", 3, "", 5, "a power of two, not 3"),
        ("reduce", 2, "SPLIT=MOD 0", 6, "NCCL_TESTS_SPLIT: 'MOD 0' is not"),
        ("reduce", 3, "SPLIT=%2", 5, "groups of 1 to 2 ranks"),
        ("reduce", 2, "DEVICE=3", 5, "CUDA_VISIBLE_DEVICES"),
        ("alltoallv", 2, "ALLTOALLV_SPREAD=2", 6, "NCCL_TESTS_ALLTOALLV_SPREAD: "),
    ],
)
def test_bad_usage(clustermark, words, ranks, setting, status, said):
    env = dict([f"NCCL_TESTS_{setting}".split("=")] if setting else [])
    outcome = clustermark("perf", *words.split(), *BRIEF, ranks=ranks, env=env)
    assert (outcome.status, outcome.out) == (status, "") and outcome.err.count(said) == 1


def test_the_links_are_installed_in_a_folder_of_their_own(clustermark):
    staged = clustermark.folder / "staged"
    install = ["make", "-C", clustermark.build, "install-exec", f"DESTDIR={staged}"]
    env = {**clustermark.env, "MAKEFLAGS": ""}
    subprocess.run(install, check=True, capture_output=True, env=env)
    (program,) = staged.rglob("bin/clustermark")
    links = list(staged.rglob("libexec/clustermark/nccl-tests/*"))
    assert len(links) == 11 and {link.resolve() for link in links} == {program.resolve()}
    shown = clustermark("-h", program=links[0])
    assert shown.status == 0 and "--minbytes" in shown.out
    assert max(map(len, shown.out.splitlines())) <= 100
