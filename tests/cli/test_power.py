"""Power and energy from a node's meters, in a made-up sysfs."""

import csv
import threading
import time

import numpy as np
import pytest

ZONES = {
    "intel-rapl:0": ("package-0", 100),
    "intel-rapl:0:0": ("core", 70),
    "intel-rapl:0:1": ("dram", 20),
    "intel-rapl:1": ("psys", 300),
    "intel-rapl-mmio:0": ("package-0", 100),
}
CASE = ("gemm", "m=200", "n=200", "k=200", "cache=hot")


@pytest.fixture
def zones(clustermark):
    folder = clustermark.folder / "sys/class/powercap"
    stop = threading.Event()

    def update():
        for zone, (_, watts) in ZONES.items():
            (folder / zone / "next").write_text(f"{int(1e6 * watts * time.monotonic()) % 10**9}\n")
            (folder / zone / "next").replace(folder / zone / "energy_uj")

    def keep_updating():
        while not stop.wait(0.005):
            update()

    for zone, (name, _) in ZONES.items():
        (folder / zone).mkdir(parents=True)
        (folder / zone / "name").write_text(name + "\n")
        (folder / zone / "max_energy_range_uj").write_text(f"{10**9}\n")
    update()
    thread = threading.Thread(target=keep_updating)
    thread.start()
    yield folder
    stop.set()
    thread.join()


@pytest.mark.usefixtures("zones")
@pytest.mark.leaks
def test_shared_and_nested_meters_count_once(clustermark):
    outcome = clustermark.run(*CASE, "--seconds", 2, ranks=2)
    (row,) = outcome.rows
    with outcome.file() as results:
        meters, energy = results["launches/0/meters"][:], results["cases/000000/energy"][:]
        telemetry = results["launches/0/telemetry"][:]
    assert [(m["source"].split()[-1], m["scope"], m["ranks"]) for m in meters] == [
        (b"package-0", b"cpu", b"0-1"),
        (b"dram", b"cpu", b"0-1"),
        (b"psys", b"node", b"0-1"),
    ]
    for meter in energy:
        readings = telemetry[telemetry["meter"] == meter["meter"]]
        ends = [meter["start_s"], meter["start_s"] + meter["window_s"]]
        first, last = np.interp(ends, readings["time_s"], readings["energy_j"])
        assert meter["counter_j"] == pytest.approx(last - first)
    assert row["power_w"] == pytest.approx(
        sum(energy["counter_j"][:2] / energy["window_s"][:2]) / 2
    )
    # On a machine so busy that the ranks mostly wait, there is rightly no energy per iteration.
    per_iteration = energy["counter_j"] / energy["iterations"]
    reported = [np.nan if row[key] is None else row[key] for key in ("energy_j", "node_energy_j")]
    assert reported == pytest.approx([sum(per_iteration[:2]), per_iteration[2]], nan_ok=True)


@pytest.mark.usefixtures("zones")
def test_an_iterations_energy_includes_its_gap(clustermark):
    outcome = clustermark.run(*CASE, "gap=0.5", "--samples", 4)
    (row,) = outcome.rows
    with outcome.file() as results:
        meter = results["cases/000000/energy"][0]
        last_start_s = results["cases/000000/start_s"][0][-1]
    if row["energy_j"] is None:  # rightly, on a machine so busy that it lengthens the gaps
        assert max(meter["window_s"], last_start_s - meter["start_s"]) > 2.2
    else:
        each_s = meter["window_s"] / meter["iterations"]
        assert each_s >= 0.5 and row["energy_j"] == pytest.approx(row["power_w"] * each_s, rel=0.02)


def test_no_meter_is_null_with_the_reason(clustermark):
    outcome = clustermark.run(*CASE, "--samples", 1)
    assert outcome.rows[0]["power_w"] is outcome.rows[0]["energy_j"] is None
    assert "no power or energy" in outcome.err and "no RAPL counters" in outcome.err


def test_one_unreadable_package_leaves_no_figure(clustermark, zones):
    (zones / "intel-rapl:2").mkdir()
    (zones / "intel-rapl:2/name").write_text("package-1\n")
    outcome = clustermark.run(*CASE, "--seconds", 0.5)
    assert outcome.rows[0]["power_w"] is None
    assert "intel-rapl:2/energy_uj: No such file" in outcome.err


CRAY = {"": 2000, "cpu_": 300, "cpu0_": 150, "memory_": 60, "accel0_": 500, "accel1_": 400}
GRACE = {
    "Module Power Socket 0": 700,
    "Grace Power Socket 0": 110,
    "CPU Power Socket 0": 70,
    "SysIO Power Socket 0": 5,
    "Module Power Socket 1": 600,
    "TH500 Power Socket 1": 90,
}


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"{text}\n")


def fit_cray(clustermark):
    """Its power is steady and fresh. Its counters stand still, so the integrals must serve."""
    folder = clustermark.folder / "sys/cray/pm_counters"
    for domain, watts in {**CRAY, "accel2_": 0}.items():
        put(folder / f"{domain}power", f"{watts} W 7810213855886 us")
        put(folder / f"{domain}energy", f"{1000 * watts} J 7810213855886 us")
    put(folder / "power_cap", "2894 W")
    put(folder / "accel0_power_cap", "0 W")
    (folder / "freshness").symlink_to("/proc/uptime")


def fit_grace(clustermark):
    for chip, (label, watts) in enumerate(GRACE.items()):
        folder = clustermark.folder / f"sys/class/hwmon/hwmon{chip}" / ("device" * (chip % 2))
        put(folder / "power1_oem_info", label)
        put(folder / "power1_average", 10**6 * watts)
        put(folder / "power1_average_interval", 50)


def account(clustermark, outcome, level, *columns):
    rows = clustermark("show", outcome.path, "--account", level, "--format", "json").rows
    rounded = [{k: round(v, 6) if isinstance(v, float) else v for k, v in r.items()} for r in rows]
    return [tuple(row[column] for column in columns) for row in rounded]


@pytest.mark.usefixtures("zones")
def test_each_scope_has_one_source_and_its_own_total(clustermark):
    fit_cray(clustermark)
    fit_grace(clustermark)
    outcome = clustermark.run(*CASE, "--seconds", 1.5, ranks=2)
    for level in ("job", "node"):
        assert account(
            clustermark, outcome, level, "scope", "meters", "power_w", "peak_power_w"
        ) == [
            ("cpu", 2, 360, 360),
            ("accel", 2, 900, 900),
            ("module", 2, 1300, 1300),
            ("node", 1, 2000, 2000),
        ]
    limits = account(clustermark, outcome, "job", "power_limit_w")
    assert limits == [(None,), (None,), (None,), (2894,)]
    ranks = account(clustermark, outcome, "rank", "rank", "ranks", "power_w", "idle_power_w")
    assert ranks == [(0, 2, 180, None), (1, 2, 180, None)]
    assert outcome.rows[0]["energy_j"] is outcome.rows[0]["throttled_fraction"] is None

    printed = clustermark("show", outcome.path, "--account", "all", "--format", "csv").out
    levels = [row["level"] for row in csv.DictReader(printed.splitlines())]
    assert levels == 4 * ["job"] + 4 * ["node"] + 2 * ["rank"]
    assert "no energy: too short" in clustermark("show", outcome.path, "--account", "job").out


def test_grace_counts_each_socket_once_and_none_of_its_rails(clustermark):
    fit_grace(clustermark)
    outcome = clustermark.run(*CASE, "--seconds", 1.2)
    totals = account(clustermark, outcome, "job", "scope", "power_w")
    assert totals == [("cpu", 200), ("module", 1300)]


@pytest.mark.usefixtures("zones")
def test_energy_measures_idle_power_and_lengthens_every_kind_of_case(clustermark):
    small = {"size": 1024, "cache": "hot"}
    suite = clustermark.suite(
        {"workload": "stream", "op": "copy", **small},
        {"workload": "all_reduce", "group": 2, "seconds": 0.01, **small},
        {"workload": "pair_scan", "links": "all", "window": 1, **small},
    )
    outcome = clustermark.run(suite, "--energy", ranks=4)
    with outcome.file() as results:
        for case in results["cases"].values():
            assert len(case["energy"]) == 3 and all(case["energy"]["counter_j"] > 0)
        idle = results["launches/0/meters"]["idle_power_w"]
    assert idle == pytest.approx([100, 20, 300], rel=0.5)
    whole, *groups, pairs = outcome.rows
    assert whole["idle_power_w"] == pytest.approx(sum(idle[:2]) / 4)
    assert whole["power_w"] > 0 and pairs["power_w"] > 0
    # The groups share the node's meters, so only the job has a figure.
    assert [(row["power_w"], row["node_energy_j"]) for row in groups] == 2 * [(None, None)]
    _, _, *of_groups, _, _ = account(clustermark, outcome, "job", "power_w", "energy_j")
    assert [(watts > 0, joules) for watts, joules in of_groups] == 2 * [(True, None)]


def test_show_says_when_a_file_has_no_account(clustermark):
    path = clustermark.run(*CASE, "--samples", 1).path
    shown = clustermark("show", path, "--account", "job", "--format", "json")
    assert (shown.status, shown.rows) == (0, []) and "has no energy account" in shown.err
    assert "did you mean 'node'" in clustermark("show", path, "--account", "nodes").err
