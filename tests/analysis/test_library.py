"""`clustermark.load`, the manual's example, the synthetic files and the wheel."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import clustermark as library
import h5py
import logs
import numpy as np
import pandas as pd
import pytest
import synthetic
from cases import FAULTY, seed_of
from clustermark._cli import VERBS
from clustermark._lists import host_list
from in_process import ANALYSIS

GEMM = {"workload": "gemm", "dtype": "fp32", "m": 32, "n": 32, "k": 32}
CASES = (
    GEMM,
    {"workload": "all_reduce", "size": [64, 4096]},
    {**GEMM, "workload": "pipelined_gemm", "mode": "all_gather"},
    {"workload": "all_reduce", "size": 64, "group": 2},
    {"workload": "pair_scan", "size": 64},
    {"workload": "all_gather", "size": 4},
)
OVERLAPPED, GROUPS, SCAN, SKIPPED = 3, 4, 5, 6
METHODS = ("samples", "medians", "phases", "pairs", "energy", "telemetry")


@pytest.fixture(scope="module")
def real(lasting_clustermark):
    suite = lasting_clustermark.suite(*CASES, samples=3)
    done = lasting_clustermark.run(suite, "cache=hot", ranks=4)
    assert done.status == 0, done.err
    return done


def test_cases_are_the_rows_that_the_program_printed(real):
    cases = library.load(real.path).cases
    for name in real.rows[0]:
        held = [None if it is pd.NA or it != it or it == "" else it for it in cases[name]]
        assert held == [row[name] for row in real.rows], name
    assert cases["size"].dropna().tolist() == [64, 4096, 64, 64, 64, 4]
    assert cases["param_group"][GROUPS] == 2 and cases["in_place"].dtype == "boolean"
    assert cases["compute_s"][OVERLAPPED] == real.rows[OVERLAPPED]["metrics"]["compute_s"]


def test_the_large_tables_are_the_files(real):
    results = library.load(real.path)
    samples, medians, phases = results.samples(), results.medians(), results.phases()
    assert set(samples["case"]) == set(medians["case"]) == set(range(SCAN))
    with real.file() as file:
        for column in ("time_s", "start_s"):
            wide = samples[samples["case"] == 1].pivot(
                index="rank", columns="sample", values=column
            )
            np.testing.assert_array_equal(wide, file[f"cases/000001/{column}"])
        assert list(medians["time_s"][:4]) == list(file["cases/000000/rank_median_s"])
        compute = phases[(phases["phase"] == "compute") & (phases["rank"] == 2)]
        assert list(compute["time_s"]) == list(file[f"cases/{OVERLAPPED:06d}/phases/compute"][2])
        assert list(results.pairs()["time_s"]) == list(file[f"cases/{SCAN:06d}/pairs"]["time_s"])
    whole = samples.merge(results.cases, on=["run", "case", "group"], validate="many_to_one")
    assert len(whole) == len(samples.merge(results.ranks, on=["run", "launch", "rank"])) == 60
    assert set(medians["host"]) == set(results.ranks["host"]) == {os.uname().nodename}
    assert "OMPI_MCA_pml" in set(results.table("environment")["name"])


def test_select_narrows_what_is_read(real):
    results = library.load([real.path])
    assert list(results.select(workload="all_reduce", size=[4096, 1]).cases["case"]) == [2]
    assert list(results.select(results.cases["status"] != "ok").cases["case"]) == [SKIPPED]
    one_group = results.select(results.cases.query("case == 4")).select(group=1)
    assert set(one_group.samples()["rank"]) == {2, 3}
    for some in (results.select(workload="none"), results.select(case=SKIPPED)):
        for method in METHODS:
            frame = getattr(some, method)()
            assert frame.empty and {"run", "launch", "case"} < set(frame)
        assert some.select(workload="gemm").cases.empty
    with pytest.raises(library.InputError, match="no column 'sise'"):
        results.select(sise=64)


def test_select_never_picks_other_cases_in_silence(real):
    results = library.load(real.path)
    last = results.cases["case"] == results.cases["case"].max()
    expected = results.cases[last][["run", "case"]]
    for rows in (last, last[::-1], last.to_numpy(), expected):
        assert list(results.select(rows).cases["case"]) == list(expected["case"])
    for rows, values, message in (
        (last, {}, "the mask is not over these"),
        (expected[["case"]], {}, "need the columns"),
        (None, {"size": "4K"}, "never '4K'"),
        (None, {"group": "node"}, "the parameter is 'param_group'"),
    ):
        with pytest.raises(library.InputError, match=message):
            results.select(workload="all_reduce").select(rows, **values)


def test_meters_and_findings(tmp_path):
    finding = {"kind": "gpu", "hosts": "node0002", "margin": -0.15, "retests": 2}
    path = synthetic.write(
        tmp_path / "run.h5",
        [synthetic.gemm(1e-3), synthetic.all_reduce(2e-3)],
        ranks=2,
        per_node=1,
        watts=[600, 300],
        root={"verdict": "FAIL", "exclude": "node0002"},
        tables={"findings": synthetic.table_of("finding", [finding])},
    )
    results = library.load(path)
    assert results.runs.loc[0, ["verdict", "exclude"]].tolist() == ["FAIL", "node0002"]
    assert results.findings.loc[0, list(finding)].to_dict() == finding
    assert results.energy().groupby("host")["power_w"].mean().tolist() == [600, 300]
    readings = results.telemetry()
    assert set(readings[readings["case"].isna()]["power_w"]) == {100, 50}
    during = results.select(workload="all_reduce").telemetry()
    assert set(zip(during["case"], during["host"], during["power_w"])) == {
        (1, "node0001", 600),
        (1, "node0002", 300),
    }
    assert len(during) == (readings["case"] == 1).sum() > 10
    assert len(readings.merge(results.cases, on=["run", "case"])) == readings["case"].count()


def test_a_verdict_in_the_parts_counts_until_the_run_goes_on(tmp_path):
    parts = tmp_path / "run.h5.parts"
    parts.mkdir()
    synthetic.write(parts / "launch-0.h5", [synthetic.gemm(1e-3)], root={"status": "incomplete"})
    tables = {"findings": synthetic.table("finding", 1, kind="node")}
    for cases, verdict in ((1, "FAIL"), (0, "")):
        root = {"verdict": "FAIL", "judged_cases": cases, "judged_launches": 1}
        synthetic.write(parts / "findings.h5", [], root=root, tables=tables)
        results = library.load(parts)
        assert (results.runs["verdict"][0], len(results.findings)) == (verdict, cases)


def test_a_folder_with_an_import_and_a_resumed_unfinished_run(clustermark, real):
    seeds = [(8, 0), (8, seed_of("signal")), (16, 0), (24, seed_of("kill"))]
    suite = clustermark.suite(*({**GEMM, "cache": "hot", "k": k, "seed": s} for k, s in seeds))
    run = ("run", suite, "--backend", "cpu", "--resume", "-o", "c.h5")
    clustermark(*run, program=FAULTY, env={"FAULTY_SIGNAL": "0"})
    clustermark(*run, program=FAULTY)
    (clustermark.folder / "b.log").write_text(logs.Run().text() + logs.Run("broadcast").text())
    assert clustermark("import", "b.log", "-o", "b.h5").status == 0
    shutil.copy(real.path, clustermark.folder / "a.h5")

    results = library.load([clustermark.folder, str(clustermark.folder / "c.h5.parts")])
    assert results.runs[["complete", "imported", "resumed", "cases"]].to_dict("list") == {
        "complete": [True, True, False],
        "imported": [False, True, False],
        "resumed": [False, False, True],
        "cases": [7, 12, 3],
    }
    last = results.select(run=2)
    assert not last.cases["complete"].any() and list(last.cases["launch"]) == [0, 1, 1]
    assert list(results.ranks.query("run == 2")["launch"]) == [0, 1]
    assert results.launches["ending"].iloc[-2]["cause"] == "signal"
    assert len(last.samples()) == 6 and results.select(source="nccl-tests").samples().empty
    assert results.findings.empty and results.table("no such").empty


def set_version(path):
    with h5py.File(path, "r+") as file:
        file.attrs["format_version"] = 2


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "is a folder with no results files"),
        (lambda path: os.truncate(path, 5000), "run.h5 is cut short"),
        (lambda path: h5py.File(path, "w").close(), "run.h5 is not a clustermark results file"),
        (set_version, "run.h5 has format version 2, and this clustermark reads up to 1"),
    ],
)
def test_a_bad_file_is_named(tmp_path, spoil, message):
    spoil(synthetic.write(tmp_path / "run.h5", [synthetic.gemm(1e-3)]))
    with pytest.raises(library.InputError, match=message):
        library.load(tmp_path)


def test_the_manuals_example_runs(real, tmp_path, monkeypatch, capsys):
    manual = (ANALYSIS.parent / "docs/analysis.md").read_text()
    shutil.copy(real.path, tmp_path / "results.h5")
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", manual, re.DOTALL)), {})
    out = capsys.readouterr().out
    assert "busbw_bytes_per_s" in out and os.uname().nodename in out
    assert (tmp_path / "bandwidth.pdf").read_bytes().startswith(b"%PDF")
    public = [name for name in dir(library.Results) if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"`{name}\b", manual)] == []


def layout(group):
    """Each name, with its type."""
    found = {f"@{name}": np.asarray(value).dtype.kind for name, value in group.attrs.items()}
    for name, item in group.items():
        if isinstance(item, h5py.Dataset):
            found[name] = (item.ndim, item.dtype)
        elif name not in ("cases", "launches"):
            found[name] = layout(item)
    return found


def test_synthetic_files_are_as_the_program_writes_them(real, clustermark):
    collective = synthetic.all_reduce(1e-3)
    cases = {
        0: synthetic.gemm(1e-3),
        1: collective,
        OVERLAPPED: synthetic.pipelined_gemm(2e-3, 1.5e-3, 1e-3),
        GROUPS: collective.but(group_size=2),
        SKIPPED: collective.but(status="skipped"),
    }
    path = synthetic.write(clustermark.folder / "made.h5", list(cases.values()), 4)
    with h5py.File(path) as made, real.file() as file:
        places = [("/", "/"), ("launches/0", "launches/0")]
        places += [(f"cases/{i:06d}", f"cases/{it:06d}") for i, it in enumerate(cases)]
        for ours, theirs in places:
            wanted = layout(file[theirs])
            wanted.pop("checksums", None)
            assert layout(made[ours]) == wanted, theirs
    rows = clustermark("show", path, "--format", "json").rows
    assert [row["time_s"] for row in rows[:3]] == pytest.approx([1e-3, 1e-3, 2e-3], rel=0.01)
    forms = {
        "trans",
        "batch",
        "groups",
        "fast_accum",
        "gap",
        "model",
        "projection",
    }  # older files lack these too
    assert rows[0]["params"].keys() == real.rows[0]["params"].keys() - forms


def test_host_lists_are_slurms():
    hosts = ["n10", "n09", "login", "n9", "n11", "r1-gpu2.x", "r1-gpu1.x", "n13", "n10"]
    assert host_list(hosts) == "login,n9,n[09-11,13],r1-gpu[1-2].x"


def test_the_program_knows_every_verb(clustermark):
    overview = clustermark("--help").out
    assert all(f"{name:8} {summary}\n" in overview for name, summary in VERBS.items())
    assert "--max-events" in clustermark("trace", "--help").out


def test_the_wheel_has_every_file_and_runs_alone(real, tmp_path):
    source = tmp_path / "source"
    left_out = shutil.ignore_patterns("build", "*.egg-info", "__pycache__", ".*")
    shutil.copytree(ANALYSIS, source / "analysis", ignore=left_out, copy_function=shutil.copyfile)
    for folder, *_ in os.walk(source):
        os.chmod(folder, 0o755)  # `make distcheck` makes the source read-only.
    files = {it for it in (source / "analysis/clustermark").rglob("*") if it.is_file()}
    build = f"import root_backend; root_backend.build_wheel({str(tmp_path)!r})"
    env = {**os.environ, "PYTHONPATH": str(source / "analysis")}
    subprocess.run([sys.executable, "-B", "-c", build], cwd=source, env=env, check=True)
    (wheel,) = tmp_path.glob("clustermark-*-py3-none-any.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        archive.extractall(tmp_path / "site")
    shipped = {source / "analysis" / name for name in names if ".dist-info/" not in name}
    assert shipped == files and any(name.endswith("/LICENSE") for name in names)
    version = re.search(
        r"AC_INIT\(\[clustermark\], \[(.*?)\]", (ANALYSIS.parent / "configure.ac").read_text()
    )
    assert wheel.name.split("-")[1] == version[1]
    command = [sys.executable, "-B", "-m", "clustermark", "compare", real.path, real.path]
    done = subprocess.run([*command, "--format=json"], cwd=tmp_path / "site", capture_output=True)
    assert done.returncode == 0 and json.loads(done.stdout)["verdict"] == "OK", done.stderr
