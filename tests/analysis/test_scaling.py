"""`clustermark scaling` and `clustermark.scaling`, on files with known figures."""

import csv
import io
import json
import re
import shutil
from xml.etree import ElementTree

import clustermark as library
import logs
import numpy as np
import pytest
import synthetic
from clustermark._scaling.charts import all_charts
from clustermark._scaling.tables import TABLES
from in_process import ANALYSIS, verb
from matplotlib.figure import Figure
from pages import Page
from studies import FLOPS, collective, strong, write

NODES = (1, 2, 4, 8, 16)
SIZES = (1 << 10, 1 << 16, 1 << 20, 1 << 24, 1 << 28)
HOSTILE = '=1+1<script>$\\no{$</script>,"\x1b[2J'


def amdahl_s(nodes):
    return (1 + (nodes - 1) / 20) / nodes


def ring_s(nodes, size):
    return 10e-6 * nodes + size / 50e9


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Three repeats, 1% apart. The last at 8 nodes has a wrong product."""
    path = tmp_path_factory.mktemp("study")
    for nodes in NODES:
        for repeat, factor in enumerate((0.99, 1.01, 1), 1):
            status = "wrong" if (nodes, repeat) == (8, 3) else "ok"
            cases = [strong(nodes, factor * amdahl_s(nodes), 2, status=status)]
            cases += [collective(factor * ring_s(nodes, size), size) for size in SIZES]
            write(path, nodes, cases, repeat, per_node=2, watts=500)
    return path


@pytest.fixture(scope="module")
def study(folder):
    return library.scaling(folder)


def scaling(*arguments, status=0):
    done = verb("scaling", *arguments)
    assert done.status == status, done.err
    return done


def notes(study):
    return " ".join(study.notes.text)


def test_strong_scaling_follows_the_law_that_made_it(study):
    points = study.points.query("workload == 'pipelined_gemm'")
    speed_up = np.array([1 / amdahl_s(nodes) for nodes in NODES])
    assert list(points.speed_up) == pytest.approx(speed_up)
    assert list(points.efficiency) == pytest.approx(speed_up / NODES)
    assert list(points.rate) == pytest.approx(FLOPS / 2 * speed_up / NODES)
    assert list(points.energy_j) == pytest.approx(1000 / speed_up * NODES)
    assert list(points.energy_ratio) == pytest.approx(NODES / speed_up)
    assert (points.efficiency_low < points.efficiency)[1:].all()
    assert list(points.repeats) == [3, 3, 3, 2, 3] and "n8x2-r3.h5 wrong" in points.note.iloc[3]
    curve = study.curves.iloc[0]
    assert (curve.scaling, curve["drop"], curve.below_from_nodes) == ("strong", "lasting", 8)
    ahead = study.extrapolation.query("curve == 0")
    assert list(ahead.status) == ["left-out test", "extrapolated", "extrapolated"]
    assert list(ahead.time_s) == pytest.approx([amdahl_s(nodes) for nodes in (16, 32, 64)])


def test_a_collective_has_its_fit_no_speed_up_and_a_base_that_loads_the_network(study):
    assert list(study.fits.latency_s) == pytest.approx([10e-6 * nodes for nodes in NODES])
    assert list(study.fits.algbw_bytes_per_s) == pytest.approx([50e9] * 5)
    assert list(study.fits.busbw_bytes_per_s) == pytest.approx([50e9 * (2 - 1 / n) for n in NODES])
    assert list(study.curves.base_nodes) == [1, 4, 4, 4, 4, 4]
    assert study.points.query("workload == 'all_reduce'").speed_up.isna().all()
    ahead = study.extrapolation.query(f"size == {SIZES[0]} and nodes == 32")
    assert ahead.time_s.item() == pytest.approx(ring_s(32, SIZES[0]), rel=0.02)


def test_weak_scaling_goes_by_the_rate_and_compares_energy_for_equal_work(tmp_path):
    """A rank's work grows with the ranks, as in ring attention."""
    for nodes, time_s in ((1, 1), (4, 5)):
        case = synthetic.pipelined_gemm(time_s, 1, 1, scale="weak", flops=1e12 * nodes)
        write(tmp_path, nodes, [case.but(noise=0)], per_node=1, watts=100)
    study = library.scaling(tmp_path)
    last = study.points.iloc[1]
    assert (last.efficiency, last.speed_up, last.energy_ratio) == pytest.approx((0.8, 3.2, 1.25))
    assert study.curves.scaling.item() == "weak" and study.points.efficiency_low.isna().all()


@pytest.mark.parametrize(
    ("whole_s", "alone_s", "expected"),
    [(10, 5, (5, 2, 3, 3)), (12, 1, (5, 1, 6, 0)), (8, 5, (5, 0, 3, 5))],
)
def test_compute_communication_and_waiting_add_up(tmp_path, whole_s, alone_s, expected):
    case = synthetic.pipelined_gemm(whole_s, [4, 4, 4, 8], alone_s).but(noise=0)
    write(tmp_path, 4, [case], per_node=1)
    point = library.scaling(tmp_path).points.iloc[0]
    assert tuple(point[["compute_s", "communication_s", "waiting_s", "hidden_s"]]) == expected


def test_the_base_can_be_chosen_and_a_misleading_one_is_named(tmp_path):
    for nodes, per_node, cost in ((1, 1, 1.5), (1, 2, 1), (2, 2, 2), (4, 2, 2)):
        cases = [strong(nodes, cost / nodes / per_node, per_node), collective(cost)]
        write(tmp_path, nodes, cases, per_node=per_node)
    study = library.scaling(tmp_path)
    assert list(study.curves.base_ranks) == [1, 4]
    for said in ("The base uses no network", "--base 2", "passes 110%", "The base is two nodes"):
        assert said in notes(study)
    assert list(library.scaling(tmp_path, base=1).curves.base_ranks) == [2, 2]
    assert list(library.scaling(tmp_path, base="1x1").curves.base_ranks) == [1, 1]
    study = library.scaling(tmp_path, base=2, where={"workload": "pipelined_gemm"})
    assert list(study.points.speed_up) == pytest.approx(
        [1 / 3, 1, 1, 2]
    ) and "network" not in notes(study)


def test_points_without_a_figure_stay_and_never_become_another_base(tmp_path):
    write(tmp_path, 1, [strong(1, 1, status="failed"), collective(1)])
    write(tmp_path, 2, [strong(2, 1), collective(1, status="skipped", impl="")])
    write(tmp_path, 3, [strong(3, 1)], root={"status": "incomplete"}, launch={"planned_cases": 2})
    (tmp_path / "torn.h5").write_text("not HDF5")
    study = library.scaling(tmp_path)
    assert list(study.points.status) == ["failed", "ok", "ok", "ok", "skipped", "incomplete"]
    assert list(study.points.time_s.notna()) == list(study.points.status == "ok")
    assert "would have been the base" in notes(study)
    assert list(study.runs.state) == ["failed", "failed", "complete", "incomplete"]
    asked = library.scaling(tmp_path, base=1)
    assert asked.points.query("curve == 0").efficiency.isna().all()
    for said in ("torn.h5 is not an HDF5", "made failed", "it has 1 of its 2 cases"):
        assert said in " ".join(scaling(tmp_path).out.split())
        assert said in scaling(tmp_path, "--format", "csv").err
    assert "not an HDF5 file" in scaling(tmp_path / "torn.h5", status=2).err
    only = write(tmp_path / "lost", 1, [collective(1, status="wrong")])
    assert "no case has a verified figure" in scaling(only, "-o", tmp_path / "p", status=3).err


def test_retests_copies_and_second_helpings_are_not_repeats(tmp_path):
    retest = collective(9, attributes={"retest_of": 0})
    first = write(tmp_path, 2, [collective(1), collective(1), retest, retest, retest])
    shutil.copy(first, tmp_path / "saved.h5")
    study = library.scaling([tmp_path, first])
    assert (study.points.repeats.item(), study.points.time_s.item()) == (1, 1)
    assert list(study.runs.note) == ["", f"it is a copy of {first.name}"]
    assert "left out: 3" in notes(study)


@pytest.mark.parametrize(
    ("other", "key"),
    [
        ({"rank_columns": {"device": "Another GPU"}}, "device"),
        ({"launch": {"backend": "cpu"}}, "backend"),
        ({"label": "tuned"}, "label"),
        ({"per_node": 1}, "ranks_per_node"),
    ],
)
def test_unlike_runs_never_share_a_curve(tmp_path, other, key):
    for nodes in (2, 4):
        write(tmp_path, nodes, [collective(1)])
        write(tmp_path, nodes, [collective(2)], repeat=2, **other)
    study = library.scaling(tmp_path)
    assert study.curves[key].nunique() == 2 and "has its own curves" in notes(study)
    assert set(study.points.repeats) == {1} and len(study.points) == 4


def test_a_run_from_before_the_newer_parameters_joins_the_curve(tmp_path):
    now = collective(1.0)
    before = {name: now.params[name] for name in ("size", "dtype", "cache", "seed")}
    write(tmp_path, 2, [now.but(params=before)])
    write(tmp_path, 4, [now.but(params={**now.params, "comm": now.impl})])
    points = library.scaling(tmp_path).points
    assert list(zip(points["curve"], points["nodes"])) == [(0, 2), (0, 4)]


def test_folders_pool_with_a_note_unless_they_are_told_apart(tmp_path):
    for name, version in (("old", "2.18.1"), ("new", "2.27.7")):
        for nodes in (2, 4):
            launch = {"libraries": {"nccl": version}}
            write(
                tmp_path / name, nodes, [collective(nodes)], label=f"{name}{nodes}", launch=launch
            )
    folders = [tmp_path / "old", tmp_path / "new"]
    pooled = library.scaling(folders)
    assert list(pooled.points.repeats) == [2, 2]
    for said in ("--by folder", "--by label", "differ in nccl: 2.18.1, 2.27.7"):
        assert said in notes(pooled)
    assert list(library.scaling(folders, by="folder").curves.folder) == ["old", "new"]


def test_imports_scale_by_the_mean_beside_measured_runs_and_keep_their_failures(clustermark):
    folder = clustermark.folder
    for nodes in (2, 4, 8):
        text = logs.Run(hosts=tuple(f"n{rank // 2}" for rank in range(2 * nodes))).text()
        (folder / f"{nodes}.log").write_text(
            text[: text.index(f" {1 << 22} ")] if nodes == 8 else text
        )
        write(folder, nodes, [collective(1, summary={"time_mean_s": nodes})], per_node=2)
    assert clustermark("import", "2.log", "4.log", "8.log", "-o", "logs.h5").status == 0
    study = library.scaling(folder, where={"in_place": False})
    measured = study.points.query("source == 'measured'")
    assert list(measured.time_s) == [2, 4, 8] and set(study.curves.time) == {"time_mean_s"}
    assert list(measured.rate) == pytest.approx([(1 << 20) * (2 - 1 / n) / n for n in (2, 4, 8)])
    imported = study.points.query("source == 'nccl-tests' and nodes == 8")
    assert list(imported.status) == ["ok", "failed", "failed"]
    assert verb("scaling", folder / "logs.h5").out.startswith("3 runs: 2 complete, 1 failed")


def test_the_formats_agree_and_the_table_fits_the_terminal(folder, study):
    text = scaling(folder).out
    assert max(map(len, text.splitlines())) <= 100 and text.isascii()
    (line,) = (line for line in text.splitlines() if line.split()[:2] == ["64", "128"])
    assert f"~{1 / amdahl_s(64):.1f}" in line and line.endswith("extrapolated")
    assert "drops below 80% between 4 nodes and 8 nodes" in text
    found = json.loads(scaling(folder, "--format", "json", "--threshold", "60%").out)
    assert found["curves"][0]["drop"] == "last" and found["points"][0]["efficiency_low"] is None
    assert all(list(rows[0]) == list(getattr(study, name)) for name, rows in found.items() if rows)
    chosen = ("--where", "size=1 KiB,16m", "--where", "nodes=4,8e0", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(scaling(folder, *chosen).out)))
    same = study.points.query(f"size in (1024, {1 << 24}) and nodes in (4, 8)")
    assert [float(row["efficiency"]) for row in rows] == list(same.efficiency)
    assert scaling(folder, *chosen, "--table", "fits").out.startswith("sweep,nodes,ranks,piece,")


def test_the_verb_its_choices_and_its_keys_take_any_letter_case(folder):
    line = "--where workload=all_reduce --by size --base smallest --extrapolate none --format csv"
    assert verb("SCALING", folder, *re.sub(r" \w\S*", lambda it: it[0].upper(), line).split()) == (
        scaling(folder, *line.split())
    )


def test_export_gives_each_figure_with_its_numbers_and_marks_what_was_not_measured(
    folder, tmp_path
):
    page, out = tmp_path / "page.html", tmp_path / "figures"
    scaling(
        folder,
        "--where",
        "workload=pipelined_gemm",
        "--export",
        out,
        "--export-format",
        "svg",
        "-o",
        page,
    )
    views = ("scaling", "time", "efficiency")
    names = [f"pipelined_gemm-{it}" for it in (*views, "speed_up", "parts", "energy")]
    assert {it.name for it in out.iterdir()} == {n + end for n in names for end in (".svg", ".csv")}
    rows = list(csv.DictReader(io.StringIO((out / "pipelined_gemm-speed_up.csv").read_text())))
    assert [row["status"] for row in rows][4:] == ["ok", "left-out test", *["extrapolated"] * 2]
    said = set(ElementTree.parse(out / "pipelined_gemm-speed_up.svg").getroot().itertext())
    assert {"extrapolated", "failed, missing", "speed-up (base: 1 node)"} <= said
    shown = Page(page)
    assert {"wrong", "scaling", "costs"} <= shown.sections
    assert shown.rows["scaling"][6]["note"].startswith("extrapolated")


def test_a_sweeps_page_has_its_fits_and_their_csv_the_times_beside_the_line(
    folder, study, tmp_path
):
    rows = list(list(all_charts(study._analysis))[-1].rows())
    expected = [ring_s(nodes, size) for nodes in NODES for size in SIZES]
    for name in ("time_s", "fitted_time_s"):
        assert [row[name] for row in rows] == pytest.approx(expected)
    scaling(folder, "--where", "workload=all_reduce", "--where", "nodes=4", "-o", tmp_path / "page")
    (row,) = Page(tmp_path / "page").rows["fits"]
    assert (row["sizes"], row["latency"], row["busbw"]) == (
        "1K..256M",
        "40.0 \N{MICRO SIGN}s",
        "87.5 GB/s",
    )


def test_by_gives_a_figure_a_curve_for_each_value_and_labels_stay_text(tmp_path):
    for repeat, label in enumerate((HOSTILE, "plain")):
        for nodes in (2, 4):
            write(
                tmp_path, nodes, [collective(nodes, size) for size in (8, 16)], repeat, label=label
            )
    out, page = tmp_path / "out", tmp_path / "page.html"
    assert "\x1b" not in scaling(tmp_path, "--by", "label", "-o", page).out
    shown = Page(page)
    assert len(shown.pictures["scaling"]) == 2 and "script" not in dict(shown.tags)
    assert sum("<script>$\\no{$" in text for text in shown.picture_text("scaling")) == 2
    scaling(tmp_path, "--by", "size", "--where", f"label={HOSTILE}", "--export", out)
    assert (out / "all_reduce-time.pdf").read_bytes().startswith(b"%PDF")
    rows = csv.DictReader(io.StringIO((out / "all_reduce-time.csv").read_text()))
    assert {(row["label"], row["size"]) for row in rows} == {
        (f"'{HOSTILE}", n) for n in ("8", "16")
    }


def test_each_plot_is_a_function_that_draws_the_tables_figures(study):
    plots = library.plots
    (axes,) = plots.scaling(study, 0, panels=["efficiency"]).axes
    expected = list(study.points.query("curve == 0").efficiency)
    assert expected in [list(line.get_ydata()) for line in axes.lines]
    assert len(plots.scaling(study, study.curves.query("size > 1024").curve).axes) == 3
    for plot in (plots.scaling_parts, plots.scaling_energy, plots.scaling_fit):
        assert isinstance(plot(study), Figure)
    for call, cause in (
        (lambda: plots.scaling(study, 9), "no curve 9"),
        (lambda: plots.scaling(study, 1, ["speed_up"]), "no speed-up"),
        (lambda: plots.scaling_parts(study, 1), "timed apart"),
        (lambda: plots.scaling_fit(study, 1), "no sweep 1"),
    ):
        with pytest.raises(library.InputError, match=cause):
            call()


def test_the_manuals_example_runs_and_its_columns_exist(folder, study, tmp_path, monkeypatch):
    manual = (ANALYSIS.parent / "docs/scaling-analysis.md").read_text()
    (tmp_path / "study").symlink_to(folder)
    monkeypatch.chdir(tmp_path)
    exec(manual.split("```python")[1].split("```")[0], {})
    assert (tmp_path / "efficiency.pdf").read_bytes().startswith(b"%PDF")
    for name in TABLES:
        (row,) = re.findall(rf"^\| `{name}` \|.*\|(.*)\|$", manual, re.MULTILINE)
        columns = re.findall(r"`(\w+)`", re.sub(r"\(.*?\)", "", row))
        assert columns and set(columns) <= set(getattr(study, name)), name


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("--by", "colour"), "the keys are backend, cache,"),
        (("--where", "size=3"), "there is 1M"),
        (("--where", "size"), "expected KEY=VALUE"),
        (("--base", "3"), "there is 2x8"),
        (("--base", "0"), "the base must be"),
        (("--threshold", "0.8"), "a percentage above 1"),
        (("--extrapolate", "0"), "from 1 up"),
        (("--table", "fits"), "goes with --format"),
        (("-o", "n2x8-r1.h5"), "it is an HDF5 file"),
        (("--export", "n2x8-r1.h5"), "it is not a folder"),
    ],
)
def test_bad_input_is_refused_with_its_cause(tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    before = write(tmp_path, 2, [collective(1)]).read_bytes()
    assert cause in scaling(".", *arguments, status=2).err
    assert (tmp_path / "n2x8-r1.h5").read_bytes() == before
