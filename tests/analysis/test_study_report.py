"""`clustermark report DIR`. Each point is a copy of one real run, with known figures edited in."""

import json
import shutil

import h5py
import numpy as np
import pytest
from clustermark import plots, scaling
from clustermark._cli import main
from in_process import verb
from pages import Page

HOSTILE = "<script>$\\no{$</script>&lt;"
TINY = {"dtype": "fp32", "cache": "hot"}
CASES = (
    {"workload": "pipelined_gemm", "m": 8, "n": 8, "k": 8, "chunks": 1, **TINY},
    {"workload": "all_reduce", "size": 64, **TINY},
)
GEMM, ALL_REDUCE = range(2)


@pytest.fixture(scope="module")
def real_run(lasting_clustermark):
    done = lasting_clustermark.run(lasting_clustermark.suite(*CASES), ranks=2)
    assert done.status == 0, done.err
    return done.path


def rewrite(file, name, rows):
    del file[name]
    file[name] = rows


class Folder:
    """A study of nodes with two ranks."""

    def __init__(self, path, real_run):
        self.path, self.real_run = path, real_run
        self.manifest = {
            **{"format": "clustermark study", "format_version": 1, "backend": "cpu"},
            **{"subject": "suite", "label": "", "command": HOSTILE, "planned_cases": len(CASES)},
            "trials": {},
        }

    def plan(self, nodes, repeat=1, log=None, **record):
        name = f"n{nodes}x2-r{repeat}"
        shape = {"nodes": nodes, "ranks_per_node": 2, "repeat": repeat}
        self.manifest["trials"][name] = {
            **shape,
            "job": "",
            "held_for": "",
            "left_out": "",
            **record,
        }
        if log is not None:
            (self.path / f"{name}.log").write_text(log)
        return self.path / f"{name}.h5"

    def add(self, nodes, repeat=1, time_s=1.0, flops=1e9, busbw=1e9, **each_rank):
        path = shutil.copy(self.real_run, self.plan(nodes, repeat))
        with h5py.File(path, "r+") as file:
            ranks = np.tile(file["launches/0/ranks"][()], nodes)
            ranks["host"] = [f"node{rank // 2}".encode() for rank in range(2 * nodes)]
            for name, value in each_rank.items():
                ranks[name] = value
            rewrite(file, "launches/0/ranks", ranks)
        edit(path, GEMM, time_s=time_s, flops_per_s=flops / time_s)
        edit(path, ALL_REDUCE, time_s=time_s, busbw_bytes_per_s=busbw)
        return path


def edit(path, row, **values):
    with h5py.File(path, "r+") as file:
        rows = file["summary"][()]
        for name, value in values.items():
            rows[name][row] = value
        rewrite(file, "summary", rows)


@pytest.fixture
def study(tmp_path, real_run, capsys):
    def report(*options, status=0):
        (tmp_path / "study.json").write_text(json.dumps(folder.manifest))
        assert main(["report", str(tmp_path), *options]) == status
        return capsys.readouterr().err if status else Page(tmp_path / "report.html")

    folder = Folder(tmp_path, real_run)
    folder.report = report
    return folder


def column(page, name, section="scaling"):
    return [row.get(name) for row in page.rows[section]]


def test_strong_scaling_takes_the_median_of_repeats_and_each_cases_own_base(study):
    edit(study.add(1, time_s=8, flops=8e9), ALL_REDUCE, status="skipped")
    for repeat, time_s in enumerate((4, 20, 5), 1):
        study.add(2, repeat, time_s=time_s, flops=4e9, busbw=4e9)
    study.add(8, time_s=2, flops=1e9, busbw=3e9)
    page = study.report()
    assert column(page, "nodes") == ["1", "2", "8", "1", "2", "8"]
    assert column(page, "time")[:3] == ["8.00 s", "5.00 s", "2.00 s"]
    assert column(page, "repeats") == ["1", "3", "1", "0 of 1", "3", "1"]
    assert "n1x2-r1 skipped" in column(page, "note")[3]
    assert column(page, "speed-up") == ["1.00", "1.60", "4.00", None, None, None]
    assert column(page, "efficiency") == ["100%", "80%", "50%", "-", "100%", "75%"]
    for base in ("1 node, 2 ranks", "2 nodes, 4 ranks"):
        assert f"Against a base of {base}." in page.text["scaling"]
    assert {"speed-up (base: 1 node)", "nodes (2 ranks each)"} <= set(page.picture_text("scaling"))
    assert page.sections - {"warnings"} == {"points", "scaling", "costs"}
    widths = [attributes["style"] for tag, attributes in page.tags if tag == "img"]
    assert widths == ["max-width: 100%", "max-width: 100%", "max-width: 34%"]


def test_weak_scaling_goes_by_the_rate_and_a_case_in_groups_by_its_slowest(study):
    """As in ring attention, where a rank's work grows with the ranks."""
    study.add(1, 1, time_s=0.5, flops=1e9)
    study.add(1, 2, time_s=1.5, flops=1e9)
    path = study.add(4, time_s=5, flops=4e9)
    with h5py.File(path, "r+") as file:
        rewrite(file, "summary", file["summary"][()][[GEMM, *[ALL_REDUCE] * 3]])
    edit(path, 2, time_s=20, busbw_bytes_per_s=0.25e9)
    page = study.report()
    assert column(page, "efficiency") == ["100%", "80%", "100%", "25%"]
    assert column(page, "speed-up")[1] == "3.20"


def test_a_studys_figures_are_exported(study):
    for nodes in (1, 2):
        edit(study.add(nodes), GEMM, status="skipped")
    study.report("--export", str(study.path / "figures"), "--export-format", "svg")
    names = {it.name for it in (study.path / "figures").iterdir()}
    assert {"all_reduce-efficiency.svg", "all_reduce-efficiency.csv"} <= names


def test_a_point_that_is_missing_has_a_tick_and_one_that_is_left_out_has_none(study):
    study.plan(1, left_out="no case")
    study.add(2)
    study.add(4)
    study.plan(8, job="12")
    (study.path / "study.json").write_text(json.dumps(study.manifest))
    figure = plots.scaling(scaling(study.path, where={"workload": "all_reduce"}))
    assert list(figure.axes[0].get_xticks()) == [2, 4, 8]


def test_the_terminal_gives_a_runs_reason_once(study):
    study.plan(1, left_out="no case fits")
    study.add(2)
    (study.path / "study.json").write_text(json.dumps(study.manifest))
    assert " ".join(verb("scaling", study.path).out.split()).count("no case fits") == 1


def test_each_point_has_its_state_and_cause(study):
    started, ended = "== job {} starts at noon\n", "== job 9 ends with status {}\n"
    study.plan(1, left_out="no case")
    edit(study.add(2), GEMM, status="wrong", reason=HOSTILE)
    with h5py.File(study.add(3), "r+") as file:
        file.attrs["status"] = "incomplete"
        file["launches/0"].attrs["ending"] = json.dumps({"text": "rank 5 on node2 stalled"})
        rewrite(file, "summary", file["summary"][:1])
    earlier = started.format(8) + "clustermark: an old error\n" + ended.format(1)
    refusal = f"clustermark: {HOSTILE}\nsrun: error: task 0\n"
    study.plan(4, log=earlier + started.format(9) + refusal + ended.format(2))
    study.plan(5, job="11", held_for="n2x2-r1")
    study.plan(6, job="12")
    study.plan(7, log=started.format(13))
    study.plan(8).write_text("not HDF5")
    shutil.copy(study.real_run, study.plan(9))
    page = study.report()
    expected = [
        ("left out", "no case"),
        ("failed", f"1 case gave a wrong result (case 0, pipelined_gemm: {HOSTILE})"),
        ("incomplete", "it has 1 of its 2 cases: rank 5 on node2 stalled"),
        ("failed", f"its job ended with status 2 and no results: {HOSTILE}"),
        ("missing", "since n2x2-r1, the smallest point, did not pass"),
        ("missing", "job 12 has not run"),
        ("missing", "it was killed, or is starting"),
        ("failed", "is not an HDF5 file"),
        ("failed", "is of 1 node, 2 ranks, and not of this point"),
    ]
    assert column(page, "state", "points") == [state for state, _ in expected]
    for note, (_, cause) in zip(column(page, "note", "points"), expected):
        assert cause in note
    # The wrong case has no figure, but the verified one beside it has.
    timed = [row["nodes"] for row in page.rows["scaling"] if row["time"] != "-"]
    assert timed == ["3", "2"] and "incomplete" in page.sections
    assert column(page, "nodes") == list("123456789") * 2
    assert HOSTILE in page.text["logs"] and "an old error" not in page.text["logs"]
    assert "A wrong result in n2x2-r1" in page.text["wrong"]
    assert "script" not in dict(page.tags)


def test_loud_warnings_and_unlike_devices_come_first(study):
    study.add(1)
    with h5py.File(study.add(2, device=b"another model"), "r+") as file:
        text = h5py.string_dtype()
        kind = [("kind", text), ("loud", int), ("hosts", text), ("text", text), ("remedy", text)]
        file["launches/0"].pop("warnings", None)
        file["launches/0/warnings"] = np.array([("network", 1, "", "TCP only", "load it")], kind)
    page = study.report()
    assert "Warning for n2x2-r1: TCP only" in page.text["alarm"]
    assert "another model" in page.text["unlike"]
    assert column(page, "note")[:2] == ["base", "base; see the warning"]
    assert page.source.index('id="unlike"') < page.source.index('id="points"')


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": "other"}, "is not a clustermark study's"),
        ({"format_version": 2}, "has format version 2"),
        ({"trials": {"n1x1-r1": {}}}, "is damaged"),
        ({"trials": 3}, "is damaged"),
    ],
)
def test_a_manifest_that_is_not_ours_is_refused(study, change, cause):
    study.manifest.update(change)
    assert cause in study.report(status=2)
