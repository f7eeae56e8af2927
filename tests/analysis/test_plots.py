"""The figures, their export and the verdict's part of the page, on made-up runs."""

import csv
import io
import re

import logs
import numpy as np
import pytest
import showcase
import synthetic
from clustermark import InputError, load, plots
from clustermark._cli import main
from clustermark._export import csv_text
from clustermark._plots import catalogue, pairs
from clustermark._report.page import render
from clustermark._results import read_run
from in_process import ANALYSIS
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from pages import Page
from synthetic import all_reduce, gemm, table, table_of

RANKS = 32
FAULTS = showcase.faults_of(RANKS)
HOSTILE = "=$\\no{$<b>/../x"


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return showcase.write(tmp_path_factory.mktemp("showcase") / "run.h5", RANKS)


@pytest.fixture(scope="module")
def results(path):
    return load(path)


def words_of(path):
    """The page without its figures, which take most of the time."""
    nothing = dict.fromkeys(catalogue.KINDS, catalogue.Chosen([], more=False))
    path.with_suffix(".html").write_text(render(read_run(path), nothing), encoding="utf-8")
    return Page(path.with_suffix(".html"))


def numbers_of(path, kind):
    (chart, *_) = catalogue.choose(read_run(path), catalogue.KINDS[kind]).charts
    return list(csv.DictReader(io.StringIO(csv_text(chart.rows()))))


def texts(figure):
    return [it.get_text().strip() for it in figure.findobj(lambda it: hasattr(it, "get_fontname"))]


def ticks(axis):
    return [label.get_text() for label in axis.get_ticklabels()]


def test_the_page_opens_with_the_stored_verdict(path):
    page = words_of(path)
    assert list(page.text)[1:6] == ["verdict", "findings", "judged", "headline", "skipped"]
    assert "FAIL 2 findings: 1 GPU, 1 link" in page.text["verdict"]
    assert "--exclude=node0003" in page.text["verdict"]
    for stored in (
        "node0003; rank 21; PCI 0000:19:00.0",
        "583 TFLOP/s against 700 TFLOP/s (-16.7%)",
        "throttled by heat",
    ):
        assert stored in page.text["findings"]
    assert page.text["findings"].count("cannot tell") == 1
    assert list(page.rows["judged"][0].values())[:4] == ["gemm", "FAILED", "32", "700 TFLOP/s"]
    health = {"reading": "PCIe width", "most have": "16", "the others": "8 on node0003 rank 21"}
    assert health in page.rows["system"] and "power limit 700 W" in page.text["system"]


def test_tests_share_a_footnote_and_a_cpu_is_no_gpu(tmp_path):
    tests = [{"outcome": "passed", "note": note} for note in (HOSTILE, "", "alone", HOSTILE)]
    tables = {"judged": table_of("judged", tests), "findings": table("finding", 1, kind="gpu")}
    more = {"root": {"verdict": "FAIL"}, "tables": tables, "launch": {"backend": "cpu"}}
    page = words_of(synthetic.write(tmp_path / "run.h5", [gemm(1e-3)], **more))
    assert [row["note"] for row in page.rows["judged"]] == ["[1]", "", "[2]", "[1]"]
    assert f"[1] {HOSTILE}\n[2] alone" in page.text["judged"]
    assert "1 finding: 1 device" in page.text["verdict"]


def test_the_headline_is_the_best_stored_figure_beside_its_limit(tmp_path):
    by_node = np.repeat([1e-3, 2e-3], 8)
    cases = [
        gemm(1e-3, k=1024),
        gemm(2 * 8192**3 / 7e14),
        gemm(1e-9).but(attributes={"retest_of": 1}),
    ]
    cases += [all_reduce(2e-5, size=8), all_reduce(1e-3, 10**8)]
    cases += [all_reduce(by_node, 10**8).but(group_size=8)]
    cases = [case.but(noise=0) for case in cases]
    page = words_of(synthetic.write(tmp_path / "run.h5", cases, 16, launch={"planned_cases": 5}))
    assert [list(row.values())[2:6] for row in page.rows["headline"]] == [
        ["700 TFLOP/s", "", "1.00 PFLOP/s", "70%"],
        ["188 GB/s", "20.0 µs (size=8)", "-", "-"],
        ["87.5 to 175 GB/s", "", "-", "-"],
    ]
    assert page.source.count('style="width: ') == 1 and "width: 70.0%" in page.source
    assert "5 of 5 cases, and 1 retest" in page.text[""] and "retest of 1" in page.text["results"]


def test_the_headline_reads_a_new_workload_as_its_metrics_say(tmp_path):
    layer = gemm(1e-3).but(workload="layer", noise=0, metrics={"quoted_in": "B/s"})
    variant = {**layer.metrics, "variant": ["way", "depth"]}
    cases = [layer, layer.but(impl="mma", time_s=2e-3, metrics={**variant, "variant": ["impl"]})]
    cases += [
        layer.but(
            params={**layer.params, "way": "back", "depth": n}, time_s=n * 1e-3, metrics=variant
        )
        for n in (2, 4)
    ]
    cases += [layer.but(workload="ping", metrics={"quoted_in": "s"})]
    rows = words_of(synthetic.write(tmp_path / "run.h5", cases)).rows["headline"]
    assert [list(row.values())[2] for row in rows] == ["403 GB/s", "201 GB/s", "1.00 ms"]


def test_a_check_that_was_not_judged_is_no_pass(tmp_path):
    launch = {"check_level": 1, "left_out": [{"test": "pair_scan", "reason": HOSTILE}]}
    absent = table_of("absent", [{"host": "n9", "local_rank": 3, "reason": "it is lost"}])
    more = {"root": {"status": "incomplete"}, "tables": {"launches/0/absent": absent}}
    page = words_of(synthetic.write(tmp_path / "run.h5", [gemm(1e-3)], launch=launch, **more))
    assert list(page.text)[1:4] == ["verdict", "incomplete", "absent"]
    assert "No verdict" in page.text["verdict"]
    assert page.rows["absent"] == [{"host": "n9", "GPU": "3", "reason": "it is lost"}]
    assert page.rows["left-out"] == [{"test": "pair_scan", "reason": HOSTILE}]


def test_health_is_as_the_last_case_left_it(tmp_path):
    def errors(rank, count):
        return {"health": table("health", 1, rank=rank, host="n", ecc_uncorrected=count)}

    before = table("health", 8, rank=np.arange(8), host="n", ecc_uncorrected=0, pcie_generation=1)
    before["loaded"] = 0
    cases = [gemm(1e-3).but(tables=errors(5, count)) for count in (1, 7)]
    page = words_of(
        synthetic.write(tmp_path / "run.h5", cases, tables={"launches/0/health": before})
    )
    assert [list(row.values()) for row in page.rows["system"] if "reading" in row] == [
        ["ECC uncorrected", "0", "7 on n rank 5"]
    ]


def test_the_roofline_has_the_summarys_points_under_the_files_peaks(results):
    stored = results.select(workload="gemm", dtype="bf16", status="ok")
    (axes,) = plots.roofline(stored).axes
    points, roof, slope = (line.get_xydata() for line in axes.lines)
    cases = stored.cases.sort_values("flops")
    np.testing.assert_allclose(points.T, [cases.flops / cases.bytes, cases.flops_per_s])
    np.testing.assert_allclose(roof[0], [1e15 / 3e12, 1e15])
    np.testing.assert_allclose(slope[:, 1] / slope[:, 0], 3e12)


def test_without_peaks_the_roofs_are_only_the_runs_best(tmp_path):
    cases = [gemm(1.0).but(noise=0), showcase.stream(1.0, 10**9).but(noise=0)]
    figure = plots.roofline(load(synthetic.write(tmp_path / "run.h5", cases, launch={"peaks": {}})))
    assert {"best bf16: 1.10 TFLOP/s", "best memory: 3.00 GB/s"} <= set(texts(figure))


def test_each_of_the_programs_many_kernels_has_a_shape_of_its_own(tmp_path):
    cases = [gemm(1.0, m=8 << n).but(workload=f"kernel{n}") for n in range(15)]
    (axes,) = plots.roofline(load(synthetic.write(tmp_path / "run.h5", cases))).axes
    assert len({line.get_marker() for line in axes.lines[:15]}) == 15


@pytest.mark.parametrize(("workload", "name"), [("quant_gemm", "m"), ("decode_attention", "batch")])
def test_a_sweep_of_the_batch_is_a_curve(tmp_path, workload, name):
    cases = [gemm(1.0).but(workload=workload, params={name: n}) for n in (4, 1, 16)]
    rows = numbers_of(synthetic.write(tmp_path / "run.h5", cases), "bandwidth")
    assert [row[name] for row in rows] == ["1", "4", "16"]


def test_the_band_is_of_the_slowest_ranks_samples(tmp_path):
    time_s = np.array([np.full(101, 1e-4), np.linspace(1e-3, 2e-3, 101)])
    cases = [all_reduce(time_s, size).but(noise=0) for size in (1024, 2048)]
    row, _ = numbers_of(synthetic.write(tmp_path / "run.h5", cases, ranks=2), "bandwidth")
    shown = [float(row[name]) for name in ("time_p5_s", "time_s", "time_p95_s")]
    assert shown == pytest.approx([1.05e-3, 1.5e-3, 1.95e-3])


def test_runs_share_the_axes_of_bandwidth_only(tmp_path):
    for label, time_s in (("old", 1e-3), ("new", 2e-3)):
        cases = [all_reduce(time_s, size).but(noise=0) for size in (1024, 2048)]
        synthetic.write(tmp_path / f"{label}.h5", cases, launch={"label": label})
    figure = plots.bandwidth(both := load(tmp_path))
    assert [it.get_text() for it in figure.legends[0].texts] == ["new", "old"]
    assert [line.get_ydata()[0] for line in figure.axes[1].lines] == [2e-3, 1e-3]
    with pytest.raises(InputError, match=r"of one run, not 2: use results.select\(run=N\)"):
        plots.ranks(both)
    with pytest.raises(InputError, match="needs a meter's readings"):
        plots.power(both.select(run=0))
    with pytest.raises(TypeError, match="not a DataFrame"):
        plots.ranks(both.cases)


def test_a_log_is_drawn_over_a_measured_run_by_their_mean_times(clustermark):
    log = logs.Run()
    (clustermark.folder / "a.log").write_text(log.text())
    clustermark("import", "a.log", "-o", "log.h5")
    cases = [all_reduce(np.array([1e-3, 3e-3]), size).but(noise=0) for size in log.sizes]
    synthetic.write(clustermark.folder / "run.h5", cases, ranks=2)
    figure = plots.bandwidth(load(clustermark.folder).select(in_place=False))
    names = [it.get_text() for it in figure.legends[0].texts]
    assert names == ["log.h5 (nccl-tests, 4 ranks)", "run.h5 (measured, 2 ranks)"]
    logged, measured = (line.get_ydata() for line in figure.axes[0].lines)
    assert logged == pytest.approx([1e9 * it["busbw"] for it in log.halves()][::2], rel=0.01)
    assert measured == pytest.approx(np.array(log.sizes) / 2e-3)


def test_ranks_are_grouped_by_host_and_held_against_their_own_model(tmp_path):
    columns = {"host": ["n10", "n9"] * 3, "device": ["new", "old"] * 3, "switch": ""}
    case = gemm([1, 2, 1, 2, 1.5, 2]).but(noise=0)
    figure = plots.ranks(load(synthetic.write(tmp_path / "r.h5", [case], 6, rank_columns=columns)))
    assert ticks(figure.axes[0].xaxis) == ["n9", "n10"]
    assert figure.axes[0].images[0].get_array().tolist() == [[0, 0, 0, 0, 0, 0.5]]


def test_one_slow_rank_among_16384_is_seen_and_named(tmp_path):
    count, slow = 16384, 10007
    pace = 1 + 0.015 * np.random.default_rng(0).standard_normal(count)
    pace[slow] = 1.15
    case = gemm(1e-3 * pace).but(samples=3)
    figure = plots.ranks(load(synthetic.write(tmp_path / "run.h5", [case], count)))
    FigureCanvasAgg(figure).draw()
    assert "rank 10007\nnode1251" in texts(figure)
    pixels, box = np.asarray(figure.canvas.buffer_rgba()), figure.axes[0].bbox
    across = pixels[int(len(pixels) - box.y1 + box.height / 5), int(box.x0) + 3 : int(box.x1) - 3]
    (dark,) = np.nonzero(across[:, 1] < 30)
    assert len(dark) >= 2 and np.abs(dark + 3 - box.width * slow / count).max() < 5


def test_a_scan_is_ordered_by_switch(tmp_path):
    switches = np.repeat(["top.b", "top.a", "top.b", "top.a"], 8)
    columns = {"switch": switches}
    path = synthetic.write(tmp_path / "run.h5", [showcase.scan(32)], 32, rank_columns=columns)
    figure = plots.pairs(load(path))
    assert ticks(figure.axes[0].yaxis) == ["node0002", "node0004", "node0001", "node0003"]
    assert np.argwhere(figure.axes[0].images[0].get_array() == 0.5).tolist() == [[0, 2], [2, 0]]
    assert {"a", "b", "50%"} <= set(texts(figure))


def test_a_matrix_too_large_to_label_names_its_slowest_pair(tmp_path):
    (chart,) = pairs.charts(read_run(synthetic.write(tmp_path / "r.h5", [showcase.scan(320)], 320)))
    assert "pair, at 50%, is rank 0 on node0001 and rank 8 on node0002." in chart.caption


def test_a_log_without_its_rank_count_has_no_bus_bandwidth(clustermark):
    for name in ("Allgather", "Allreduce"):
        rows = [(64, "2.00"), (128, "3.00")]
        log = logs.osu(f"MPI {name} Latency Test v7.4", "Avg Latency(us)", rows)
        (clustermark.folder / name).write_text(log)
    clustermark("import", "Allgather", "Allreduce", "-o", "osu.h5")
    path = clustermark.folder / "osu.h5"
    (axes,) = plots.bandwidth(load(path).select(workload="all_gather")).axes
    assert list(axes.lines[0].get_ydata()) == pytest.approx([2e-6, 3e-6])
    run = read_run(path)
    page = render(run, catalogue.report_charts(run))
    assert "Bus bandwidth" not in page and "42.7 MB/s (size over time, not bus" in page


def test_imported_pairs_make_a_matrix(clustermark):
    def log(*hosts, seed=0):
        return logs.Run("sendrecv", hosts=hosts, seed=seed).text()

    died = "".join(log("n1", "n10").partition("4194304")[:1]).rpartition("\n")[0] + "\n"
    for name, text in enumerate((log("n1", "n2"), log("n2", "n3", seed=1), log("n3", "n1"), died)):
        (clustermark.folder / f"{name}.log").write_text(text)
    clustermark("import", *(f"{name}.log" for name in range(4)), "-o", "logs.h5")
    run = read_run(clustermark.folder / "logs.h5")
    (chart,) = pairs.charts(run)
    axes = chart.draw().axes[0]
    assert ticks(axes.yaxis) == ["n1", "n2", "n3", "n10"]
    logged = next(c for c in run.cases if c.launch == 1 and c.params["size"] == 1 << 24)
    rates = axes.images[0].get_array()
    assert rates[1, 2] == rates[2, 1] == logged.busbw_bytes_per_s and rates.count() == 6
    assert axes.lines[-1].get_xydata().tolist() == [[3, 0], [0, 3]]


def test_groups_overlap_phases_soak_and_energy_are_as_stored(results):
    def widths(axes):
        return [bar.get_width() for bar in axes.patches]

    nodes = results.select(workload="all_reduce", ranks=8).cases
    heights = [bar.get_height() for bar in plots.groups(results).axes[0].patches]
    assert heights == list(nodes.busbw_bytes_per_s) and np.argmin(heights) == FAULTS.node

    one = results.select(workload="pipelined_gemm", m=8192)
    in_turn_s = 2e-3 * showcase.SLOW_BY + 1e-3
    shares = np.array([2e-3 * showcase.SLOW_BY, 1e-3, one.cases.time_s.item()]) / in_turn_s
    assert widths(plots.overlap(one).axes[0]) == pytest.approx(shares, rel=0.01)
    compute_s = plots.phases(one).axes[0].lines[0].get_ydata()
    assert compute_s.argmax() == FAULTS.rank and compute_s.max() == pytest.approx(2.4e-3, rel=0.01)

    slices = results.select(workload="soak")
    assert list(plots.soak(results).axes[0].lines[0].get_ydata()) == list(slices.cases.flops_per_s)
    assert list(map(widths, plots.energy(slices).axes)) == [
        list(slices.cases[name]) for name in ("power_w", "energy_j", "flops_per_j")
    ]


def test_one_throttled_gpu_is_named_over_time(path, results):
    figure, name = plots.power(results), f"node0003, rank {FAULTS.rank}"
    assert {f"furthest:\n{name}", "heat (driver)", name, "0 gemm"} <= set(texts(figure))
    clocks = {}
    for row in numbers_of(path, "power"):
        if row["quantity"] in ("clock_mhz", "throttled_gpus"):
            clocks[row["series"]] = float(row["value"])
    at_the_end = {"median of 32": 1755, "most": 1755, "least": 1200, f"furthest: {name}": 1200}
    assert clocks == {**at_the_end, "sw_thermal": 1}
    assert plots.power(results, span_s=(1, 2)).axes[0].get_xlim() == pytest.approx((1, 2), abs=0.2)
    assert plots.swing(results).axes[0].lines[0].get_ydata().max() == RANKS * showcase.WATTS


@pytest.mark.parametrize("kind", ["pdf", "svg"])
def test_export_keeps_text_as_text(tmp_path, kind):
    cases = [gemm(1e-3)] if kind == "svg" else []
    cases += [all_reduce(1e-3, size).but(workload=HOSTILE) for size in (8, 16)]
    columns = {"host": [HOSTILE, "-1;@a"]}
    path = synthetic.write(tmp_path / "run.h5", cases, 2, rank_columns=columns)
    folder = tmp_path / "new/figures"
    chosen = ["--export-format", kind] * (kind == "svg")
    assert main(["report", str(path), "--export", str(folder), *chosen]) == 0
    names = ["bandwidth-no-b-x", *(["ranks", "roofline"] if kind == "svg" else [])]
    expected = [f"{name}.{ending}" for name in names for ending in ("csv", kind)]
    assert sorted(it.name for it in folder.iterdir()) == expected
    assert f'"\'{HOSTILE}"' in (folder / f"{names[0]}.csv").read_text()
    if kind == "pdf":
        drawn = (folder / f"{names[0]}.pdf").read_bytes()
        assert drawn.startswith(b"%PDF") and b"/Type3" not in drawn and b"Date" not in drawn
    else:
        assert "=$\\no{$&lt;b&gt;/../x" in (folder / "ranks.svg").read_text()
        with (folder / "ranks.csv").open() as file:
            assert {row["host"] for row in csv.DictReader(file)} == {f"'{HOSTILE}", "'-1;@a"}


def test_a_bad_export_gets_one_line_and_loses_nothing(tmp_path, capsys):
    path = synthetic.write(tmp_path / "roofline.pdf", [gemm(1e-3)], ranks=1)
    before, page = path.read_bytes(), ["report", str(path), "-o", str(tmp_path / "page.html")]
    for options, message in (
        (["--export", str(tmp_path)], f"cannot write {path}: it is where the results are"),
        (["--export", str(path)], f"cannot export to {path}: it is not a folder"),
        (["--export-format", "svg"], "--export-format needs --export DIR"),
    ):
        assert main(page + options) == 2
        assert capsys.readouterr().err.endswith(f"clustermark: {message}\n")
    assert path.read_bytes() == before


def test_the_manuals_example_runs_and_lists_every_figure(path, monkeypatch):
    manual = (ANALYSIS.parent / "docs/report.md").read_text()
    assert set(re.findall(r"^\| `(\w+)` \|", manual, re.M)) == set(catalogue.KINDS)
    assert set(catalogue.KINDS) <= set(plots.__all__)
    saved, names = [], {}
    monkeypatch.chdir(path.parent)
    monkeypatch.setattr(Figure, "savefig", lambda _, name: saved.append(name))
    exec(manual.split("```python")[1].split("```")[0], names)
    assert len(saved) == 3
    assert {name.split("-")[0] for name in names["every"]} == set(catalogue.KINDS)
    for figure in names["every"].values():
        assert any(axes.get_xlabel() or axes.get_ylabel() for axes in figure.axes)
