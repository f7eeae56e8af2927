"""Power and energy from RAPL counters, in a made-up sysfs."""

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
