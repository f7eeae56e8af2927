"""`clustermark report`, on real runs. What a brief run cannot show is edited into a copy of one."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
import pytest
from cases import FAULTY, seed_of
from clustermark._cli import main
from clustermark._plots import curves, pairs, power, ranks
from clustermark._results import read_run
from in_process import ANALYSIS
from pages import Page
from rapl import rapl_counters

HOSTILE = "<script>$\\no{$</script>&lt;"
GEMM = {"workload": "gemm", "dtype": "fp32", "m": 32, "n": 32, "k": 32, "cache": "hot"}
CASES = (
    GEMM,
    {"workload": "stream", "op": "triad", "size": ["4K", "16K"], "cache": "hot"},
    {"workload": "all_gather", "size": [4, 1000, "4K"], "cache": "hot"},
    {**GEMM, "workload": "pipelined_gemm", "mode": "all_gather", "overlap": ["on", "off"]},
)
SKIPPED, GATHERS, OVERLAPPED = 3, (4, 5), (6, 7)


@pytest.fixture
def report(monkeypatch, capsys):
    """In this process, since loading Matplotlib takes longer than most tests."""

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["clustermark", "report", *map(str, arguments)])
        return main(), capsys.readouterr().err

    return call


@pytest.fixture
def page_of(report, tmp_path):
    def make(path):
        status, err = report(path, "--output", tmp_path / "page.html")
        assert status == 0, err
        return Page(tmp_path / "page.html")

    return make


@pytest.fixture(scope="module")
def made():
    return {}


def copy_of_run(clustermark, made, name, cases, **how):
    if name not in made:
        done = clustermark.run(clustermark.suite(*cases, samples=9), **how)
        assert done.status == 0, done.err
        made[name] = done.path
    return Path(shutil.copy(made[name], clustermark.folder / "results.h5"))


@pytest.fixture
def results(clustermark, made):
    return copy_of_run(clustermark, made, "two ranks", CASES, ranks=2)


@pytest.fixture
def plain(clustermark, made):
    return copy_of_run(clustermark, made, "one rank", [{**GEMM, "k": [8, 16, 32]}])


def edit(path, table, row, **values):
    with h5py.File(path, "r+") as file:
        rows = file[table][()]
        for name, value in values.items():
            rows[name][row] = value
        file[table][...] = rows


def replace(file, name, data):
    file.pop(name, None)
    file[name] = data


def summary_of(path):
    with h5py.File(path) as file:
        return file["summary"][()]


def number(text, unit):
    digits, prefix = re.fullmatch(rf"([\d.]+) (.?){unit}", text).groups()
    return float(digits) * 1000.0 ** (["n", "µ", "m", "", "k", "M", "G", "T"].index(prefix) - 3)


def test_the_program_writes_a_self_contained_page_beside_the_file(clustermark, results):
    done = clustermark("report", "results.h5")
    assert (done.status, done.out) == (0, "")
    assert done.err.endswith("clustermark: the report is in results.html\n")
    page = Page(results.with_suffix(".html"))
    drawn = {"roofline": 1, "bandwidth": 2, "ranks": 1, "overlap": 2}
    assert {name: len(some) for name, some in page.pictures.items()} == drawn
    assert page.sections == {"headline", "skipped", "results", "system", *drawn}
    assert "2 ranks on 1 node" in page.text[""] and "7 of 8 cases" in page.text[""]

    elements = [e for some in page.pictures.values() for picture in some for e in picture.iter()]
    tags = page.tags + [(element.tag.split("}")[1], element.attrib) for element in elements]
    assert not {"script", "link", "iframe", "object"} & {tag for tag, _ in tags}
    links = [v for _, given in tags for k, v in given.items() if k.endswith(("src", "href"))]
    assert links and all(link.startswith(("data:", "#")) for link in links)
    assert not re.search(r"url\(|@import", page.source)


def test_a_page_has_only_what_the_file_has_data_for(plain, page_of):
    page = page_of(plain)
    assert page.sections == {"headline", "roofline", "results", "system"}
    assert "Meters" not in page.text["system"]
    assert "gemm impl=blas dtype=fp32 m=32 n=32 cache=hot\n" in page.text["results"]
    assert [row["k"] for row in page.rows["results"]] == ["8", "16", "32"]


def test_the_table_has_the_files_figures(results, page_of):
    for case, interval in zip(OVERLAPPED, (0.07, 1)):
        edit(results, "summary", case, metrics=json.dumps({"overlap": 0.6, "overlap_ci": interval}))
    edit(results, "summary", 0, metrics='{"overlap": 0.6, "overlap_ci": null}')
    page, summary = page_of(results), summary_of(results)
    rows = page.rows["results"]
    assert [int(row["case"]) for row in rows] == list(summary["case"])
    for heading, field, unit, cases in (
        ("time", "time_s", "s", (0, 1, 2, *GATHERS, *OVERLAPPED)),
        ("FLOP rate", "flops_per_s", "FLOP/s", (0, *OVERLAPPED)),
        ("bandwidth", "bytes_per_s", "B/s", (1, 2, *GATHERS)),
        ("bus bandwidth", "busbw_bytes_per_s", "B/s", GATHERS),
    ):
        shown = [number(rows[case][heading], unit) for case in cases]
        assert shown == pytest.approx(summary[field][list(cases)], rel=0.006)
    assert [rows[case]["hidden"] for case in (*OVERLAPPED, 0)] == ["60 ± 7%", "unclear", "unclear"]
    assert rows[SKIPPED]["time"] == "-"
    assert [row["reason"] for row in page.rows["skipped"]] == [summary["reason"][SKIPPED].decode()]


def test_curves_are_the_summarys_at_the_sizes_that_moved(results):
    gathers = summary_of(results)[list(GATHERS)]
    rate, duration = curves.plot(
        curves.find_curves(read_run(results).workloads()["all_gather"])
    ).axes
    assert list(rate.lines[0].get_xdata()) == [992, 4096]
    assert list(rate.lines[0].get_ydata()) == list(gathers["busbw_bytes_per_s"])
    assert list(duration.lines[0].get_ydata()) == list(gathers["time_s"])


def test_ranks_are_compared_by_compute_time_alone(results):
    with h5py.File(results, "r+") as file:
        file["cases/000000/rank_median_s"][...] = [3, 1]
        file[f"cases/{OVERLAPPED[0]:06d}/phases/compute"][...] = [[4], [6]]
    excess = {s.case.case: list(s.excess) for s in ranks.find_spreads(read_run(results))}
    assert set(excess) == {0, 1, 2, *OVERLAPPED}
    assert excess[0] == pytest.approx([0.5, -0.5])
    assert excess[OVERLAPPED[0]] == pytest.approx([-0.2, 0.2])


def test_a_long_sweep_is_thinned_but_keeps_its_failure(plain, page_of):
    with h5py.File(plain, "r+") as file:
        summary = np.repeat(file["summary"][:1], 3000)
        summary["case"] = range(3000)
        replace(file, "summary", summary)
    edit(plain, "summary", 1234, status="failed", reason="the device fell over")
    page = page_of(plain)
    cases = [row["case"] for row in page.rows["results"]]
    assert len(cases) == 60 and {"0", "1234", "2999"} <= set(cases)
    assert "60 of 3,000 cases" in page.text["results"]


def test_each_scope_of_meter_has_its_own_axes(clustermark, page_of):
    with rapl_counters(clustermark, {"package": lambda: 100, "psys": lambda: 300}):
        done = clustermark.run(clustermark.suite(GEMM, samples=1_000_000, seconds=0.5))
    assert done.status == 0, done.err
    page = page_of(done.path)
    assert {"CPU power (W)", "node power (W)", "0 gemm"} <= set(page.picture_text("power"))

    with done.file() as file:
        meters = file["launches/0/telemetry"]["meter"]
    edit(done.path, "launches/0/telemetry", slice(None), power_w=np.where(meters, 300, 100))
    cpu, node = power.plot(power.find_power(read_run(done.path))).axes
    assert [set(axes.lines[0].get_ydata()) for axes in (cpu, node)] == [{100}, {300}]


def test_wrong_and_failed_cases_come_first_with_their_reasons(plain, page_of):
    edit(plain, "summary", 1, status="wrong", reason="c differs", time_s=np.nan)
    edit(plain, "summary", 2, status="failed", reason="no luck", time_s=np.nan)
    columns = {"rank": "i8", "host": "S9", "buffer": "S9", "index": "i8"}
    columns.update(expected="f8", actual="f8")
    with h5py.File(plain, "r+") as file:
        file["cases/000001/wrong"] = np.array([(0, "n7", "c", 41, 1.5, np.nan)], [*columns.items()])
    page = page_of(plain)
    assert list(page.text)[1:4] == ["wrong", "failed", "headline"]
    assert page.rows["wrong"][0]["reason"] == "c differs"
    assert list(page.rows["wrong"][1].values()) == ["1", "1 of 1", "0", "n7", "c[41]", "1.5", "nan"]
    assert page.rows["failed"][0]["reason"] == "no luck"
    assert [row["note"] for row in page.rows["results"]][1] == "WRONG: c differs"
    assert "1 of 3 cases" in page.text[""]


def test_text_from_the_file_stays_text(results, page_of):
    with h5py.File(results, "r+") as file:
        file["launches/0"].attrs["label"] = HOSTILE
    edit(results, "launches/0/ranks", 0, host="<b>$\\no{$\x01中".encode() + b"\xff")
    edit(results, "summary", SKIPPED, reason=HOSTILE)
    edit(results, "summary", 1, impl="$\\no{$")
    page = page_of(results)
    assert not {"script", "b"} & {tag for tag, _ in page.tags}
    assert HOSTILE in page.text[""] and HOSTILE in page.text["skipped"]
    assert "<b>$\\no{$" in page.text["system"]
    drawn = "".join(page.picture_text("ranks"))
    assert "<b>$\\no{$?中" in drawn and "impl=$\\no{$" in drawn


def test_an_unfinished_run_is_read_from_its_parts(clustermark, plain, page_of, report):
    endless = {**GEMM, "samples": 1_000_000, "seconds": 600}
    suite = clustermark.suite({**GEMM, "k": [5, 6]}, endless)
    command = clustermark.command("run", suite, "--backend", "cpu", "--force", "-o", plain)
    parts = Path(f"{plain}.parts")
    with subprocess.Popen(command, env=clustermark.env, stdout=subprocess.DEVNULL) as job:
        while job.poll() is None and not (parts / "case-000001.h5").exists():
            time.sleep(0.01)
        job.kill()
    page = page_of(plain)
    assert "2 of its 3 cases" in page.text["incomplete"]
    assert [row["k"] for row in page.rows["results"]] == ["5", "6"]

    plain.unlink()
    assert report(plain, "-o", plain)[0] == 2 and not plain.exists()
    (parts / "case-000000.h5").unlink()
    status, err = report(parts)
    assert status == 0 and "it has 0 of its 3 cases" in err
    assert Page(plain.with_suffix(".html")).sections == {"incomplete", "system"}
    assert report(parts.rename(parts.with_name("saved")))[0] == 0


def test_names_from_a_later_release_are_ignored(plain, page_of):
    before = page_of(plain).source
    with h5py.File(plain, "r+") as file:
        old = file["summary"][()]
        new = np.zeros(len(old), [("later", "f8"), *((n, old.dtype[n]) for n in old.dtype.names)])
        for name in old.dtype.names:
            new[name] = old[name]
        replace(file, "summary", new)
        file["launches/0"].attrs["later"] = file["later"] = [1, 2]
    assert page_of(plain).source == before


def set_attribute(path, name, value):
    with h5py.File(path, "r+") as file:
        file.attrs[name] = value


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (Path.unlink, "cannot read {}: No such file or directory"),
        (lambda path: (path.unlink(), path.mkdir()), "cannot read {}: it is a folder"),
        (lambda path: path.write_text("text"), "{} is not an HDF5 file"),
        (
            lambda path: path.write_text("# nThread 1 nGpus 1"),
            "{} is not an HDF5 file; `clustermark import` makes one of such a log",
        ),
        (lambda path: os.truncate(path, 5000), "{} is cut short"),
        (lambda path: h5py.File(path, "w").close(), "{} is not a clustermark results file"),
        (lambda path: set_attribute(path, "format_version", 2), "{} has format version 2, and"),
        (lambda path: edit(path, "summary", 0, params="{"), "{} is damaged: "),
    ],
)
def test_a_bad_file_gets_one_line(plain, report, spoil, message):
    spoil(plain)
    status, err = report(plain)
    assert status == 2 and err.count("\n") == 1
    assert err.startswith("clustermark: " + message.format(plain))
    assert not plain.with_suffix(".html").exists()


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("results.h5", "it is where the results are"),
        ("link.html", "it is where the results are"),
        ("other.html", "it is an HDF5 file"),
        ("pipe", "it is not a regular file"),
        (".", "it is a folder"),
        ("missing/page.html", "No such file or directory"),
    ],
)
def test_a_bad_page_gets_one_line_and_changes_nothing(plain, report, tmp_path, name, reason):
    shutil.copy(plain, tmp_path / "other.html")
    (tmp_path / "link.html").symlink_to(plain)
    os.mkfifo(tmp_path / "pipe")
    before = {path: path.lstat().st_ino for path in tmp_path.iterdir()}
    page = tmp_path / name
    assert report(plain, "-o", page) == (2, f"clustermark: cannot write {page}: {reason}\n")
    assert {path: path.lstat().st_ino for path in tmp_path.iterdir()} == before


def test_missing_libraries_are_named(clustermark, tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import sys\nsys.modules.update(jinja2=None, h5py=None)\n"
    )
    done = clustermark("report", "results.h5", env={"PYTHONPATH": str(tmp_path)})
    assert done.status == 2
    assert "lacks h5py, Jinja2. " in done.err and "CLUSTERMARK_PYTHON" in done.err


def test_the_package_runs_as_a_module():
    command = [sys.executable, "-B", "-m", "clustermark", "report"]
    done = subprocess.run(command, cwd=ANALYSIS, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr.endswith("FILE|DIR; see 'clustermark report --help'\n")


def test_every_file_of_the_package_is_installed():
    listed = set(re.findall(r"analysis/(clustermark/\S+)", (ANALYSIS / "Makefile.am").read_text()))
    patterns = ("*.py", "*.html", "*.css", "py.typed")
    paths = [path for pattern in patterns for path in (ANALYSIS / "clustermark").rglob(pattern)]
    assert listed == {str(path.relative_to(ANALYSIS)) for path in paths}


@pytest.mark.parametrize("joined", [False, True])
def test_a_resumed_run_is_shown_launch_by_launch(clustermark, page_of, joined):
    """The second launch has another host and a loud warning. Unless joined, it was killed."""
    seeds = [(8, 0), (8, seed_of("signal")), (16, 0), (24, 0 if joined else seed_of("kill"))]
    suite = clustermark.suite({**GEMM, "seed": 0}, *({**GEMM, "k": k, "seed": s} for k, s in seeds))
    run = ("run", suite, "--backend", "cpu", "--resume", "-o", "run.h5")
    clustermark(*run, ranks=2, program=FAULTY, env={"FAULTY_SIGNAL": "1"})
    clustermark(*run, ranks=2, program=FAULTY)
    path = clustermark.folder / "run.h5"
    second = path if joined else clustermark.folder / "run.h5.parts/launch-1.h5"
    edit(second, "launches/1/ranks", slice(None), host=b"elsewhere")
    with h5py.File(second, "r+") as file:
        columns = file["launches/1/warnings"].dtype
        row = ("sockets", 1, "elsewhere", HOSTILE, "load the plug-in")
        replace(file, "launches/1/warnings", np.array([row], columns))

    page = page_of(path)
    first, last = page.rows["launches"]
    assert (first["cases"], last["cases"]) == ("0 to 1", "2 to 4" if joined else "2 to 3")
    assert "stopped by SIGUSR1 to rank 1" in first["ending"] and not last["ending"]
    assert "elsewhere" in last["where"] and "elsewhere" not in first["where"]
    behind = [row for row in page.rows["ranks"] if "host" in row]
    assert {(int(row["case"]) > 1, row["host"] == "elsewhere") for row in behind} == {
        (False, False),
        (True, True),
    }
    assert HOSTILE in page.text["alarm"] and ("incomplete" in page.sections) != joined
    shown = clustermark("show", path).out
    assert shown.endswith(f"!!! WARNING: {HOSTILE}\n!!! Remedy: load the plug-in\n")


def test_groups_and_pairs(clustermark, page_of):
    """Ranks 0 and 1 are wrong in the last case. In the others, rank 2's teams are slow."""
    small = {"cache": "hot", "seed": 4}
    suite = clustermark.suite(
        {"workload": "sendrecv", "group": 2, "size": [64, 128], **small},
        {"workload": "pair_scan", "size": 64, **small},
        {"workload": "sendrecv", "group": 2, "size": 256, **small, "seed": 2003},
        timing="isolated",
    )
    path = clustermark.run(suite, ranks=4, program="tests/cli/lame").path
    page, run = page_of(path), read_run(path)
    host = run.launch.ranks[0].host
    assert [list(row.values()) for row in page.rows["slow"]] == [
        [f"rank 2 on {host}", "pair_scan", "2", "25%"],
    ]
    assert len(page.pictures["groups"]) == 1
    assert [(row["case"], row["#"], row["time"]) for row in page.rows["results"][:6]] == [
        *((case, *group) for case in "01" for group in (("0", "1.00 ms"), ("1", "4.00 ms"))),
        ("3", "0", "-"),
        ("3", "1", "1.00 ms"),
    ]
    assert "verified: 3 of 4 cases" in page.text[""] and "2 of 4" in page.text["wrong"]

    fast, slow = curves.find_curves(run.cases[:4])
    assert (fast.name, slow.name) == ("#0", "#1")
    assert list(curves.spread_s(fast.cases[0])) == [1e-3, 1e-3]
    share = pairs.find_map(run.cases[4:5], run.launch.ranks).values
    np.testing.assert_array_equal(share[[0, 2]], [[np.nan, 1, 0.25, 1], [0.25, 0.25, np.nan, 0.25]])
    assert len(page.pictures["pairs"]) == 1
    marks = power.find_marks(run, each_case=True)
    times_s = [time_s for mark in marks for time_s in (mark.start_s, mark.end_s)]
    assert len(marks) == 4 and np.isfinite(times_s).all()
