"""The inventory, checksums and host copies of emulated GPUs that have faults."""

import numpy as np
import pytest
from machines import add_gpu, problems
from tables import column, of_case, table

GEMM = {"workload": "gemm", "m": 32, "n": 24, "k": 40, "cache": "hot"}
SOAK = {**GEMM, "workload": "soak", "size": 1004}
COPY = {"workload": "host_copy", "size": "16K", "cache": "hot"}
# A GPU takes all of them at once, but for MIG, which hides the remapped rows.
FAULTS = {
    "power-limit:1:500": {"power_limit_w": 500},
    "app-clock:1:900": {"application_clock_mhz": 900},
    "pcie-width:1:4": {"pcie_width": 4},
    "nvlink-down:1:3": {"nvlinks_up": 15},
    "ecc:1": {"ecc_uncorrected": 2},
    "remap-pending:1": {"remap_pending": 1},
    "remap-failed:1": {"remap_failed": 1, "remapped_rows": 9},
    "pcie-replays:1": {"pcie_replays": 100},
    "nvlink-errors:1": {"nvlink_errors": 100},
    "ecc-corrected:1": {"ecc_corrected": 100},
}
HEALTHY = {
    **{"loaded": 0, "power_limit_w": 700, "default_power_limit_w": 700},
    **{"max_clock_mhz": 1980, "max_memory_clock_mhz": 2619},
    **{"application_clock_mhz": 1980, "default_application_clock_mhz": 1980},
    **{"application_memory_clock_mhz": 2619, "default_application_memory_clock_mhz": 2619},
    **{"pcie_width": 16, "pcie_max_width": 16, "pcie_generation": 1, "pcie_max_generation": 5},
    **{"pcie_replays": 0, "nvlinks_up": 18, "nvlinks": 18, "nvlink_errors": 0},
    **{"ecc_enabled": 1, "ecc_corrected": 0, "ecc_uncorrected": 0},
    **{"remapped_rows": 0, "remap_pending": 0, "remap_failed": 0},
    **{"mig": 0, "nvml_gpus": 3, "pci_gpus": 2},
}
WHICH = ("rank", "host", "uuid", "pci")


def readings(row):
    return {name: value for name, value in row.items() if name not in WHICH}


def test_each_symptom_is_recorded_for_its_own_gpu(clustermark, on_gpus):
    sysfs = clustermark.folder / "sys"
    on_bus = [(0x10DE, 0x030200), (0x10DE, 0x030000), (0x10DE, 0x068000), (0x1A03, 0x030000)]
    for number, (vendor, kind) in enumerate(on_bus):
        pci = f"0000:0{number}:00.0"
        add_gpu(sysfs, pci, "pci0000:00")
        (sysfs / "bus/pci/devices" / pci / "vendor").write_text(f"{vendor:#06x}\n")
        (sysfs / "bus/pci/devices" / pci / "class").write_text(f"{kind:#08x}\n")
    faults = ",".join([*FAULTS, "pcie-gen:1:3", "mig:2"])
    outcome = on_gpus(clustermark.suite(GEMM, {**GEMM, "m": 8}), ranks=3, fault=faults)

    launch, ranks = table(outcome, "launches/0/health"), table(outcome, "launches/0/ranks")
    assert all(column(launch, name) == column(ranks, name) for name in WHICH)
    symptoms = {name: value for shown in FAULTS.values() for name, value in shown.items()}
    hidden = dict.fromkeys(["remapped_rows", "remap_pending", "remap_failed"])
    expected = [HEALTHY, {**HEALTHY, **symptoms}, {**HEALTHY, "mig": 1, **hidden}]
    assert [readings(row) for row in launch] == expected

    loaded = of_case(outcome, 0, "health")
    assert (column(loaded, "loaded"), column(loaded, "pcie_generation")) == ([1] * 3, [5, 3, 5])
    (risen,) = of_case(outcome, 1, "health")
    counters = dict.fromkeys(["pcie_replays", "nvlink_errors", "ecc_corrected"], 300)
    assert risen == {**loaded[1], **counters}


def test_what_nvml_does_not_say_is_null(clustermark, on_gpus):
    suite = clustermark.suite({**COPY, "direction": "to_host"})
    outcome = on_gpus(suite, ranks=1, env={"EMULATOR_NVML_SPARSE": "1"})
    known = {"loaded", "power_limit_w", "max_clock_mhz", "max_memory_clock_mhz", "nvml_gpus"}
    for (row,) in (table(outcome, "launches/0/health"), of_case(outcome, 0, "health")):
        assert {name for name, value in readings(row).items() if value is not None} == known
    assert outcome.rows[0]["peak_fraction"] is None

    outcome = on_gpus(suite, ranks=1, env={"EMULATOR_NVML_C2C": "1"})
    (row,) = of_case(outcome, 0, "health")
    assert row["pcie_width"] is row["pcie_generation"] is outcome.rows[0]["peak_fraction"] is None
    assert row["nvlinks_up"] == 18


def test_doctor_says_what_is_wrong_with_which_gpu(clustermark, emulator):
    """On the A100, whose NVLink errors come by another call."""
    prefix = emulator(gpus=3, arch="sm_80", fault=",".join([*FAULTS, "power-limit:1:250", "mig:2"]))
    sysfs = clustermark.folder / "sys"
    for address, lanes in (("0b94:1b:00.0", 32), ("0b94:27:00.0", 16), ("0b94:33:00.0", 255)):
        add_gpu(sysfs, address, "pci0000:00")
        (sysfs / "bus/pci/devices" / address / "max_link_width").write_text(f"{lanes}\n")
    outcome = clustermark("doctor", "--size=64", "--format=json", ranks=3, prefix=prefix)
    found, pci = problems(outcome.rows), column(outcome.rows["health"], "pci")
    assert outcome.status == 0
    found.pop("power_limit", None)
    slot = found.pop("gpu_slot")["text"]
    assert f"GPU {pci[0]} has 32 PCIe lanes, but its slot only 16" in slot
    assert {kind: row["text"].split("'s GPU ", 1)[1] for kind, row in found.items()} == {
        "ecc": f"{pci[1]} has counted 2 uncorrected ECC errors",
        "remapped_rows": f"{pci[1]} has failed to remap a row of its memory",
        "gpu_pcie": f"{pci[1]} has 4 of its 16 PCIe lanes",
        "nvlink_down": f"{pci[1]} has 9 of its 12 NVLinks up",
        "nvlink_errors": f"{pci[1]} has counted 100 NVLink errors",
        "low_power_limit": f"{pci[1]} is limited to 250 W of its default 400 W",
        "low_clocks": f"{pci[1]} has its clock set to 900 MHz of its default 1410 MHz",
        "mig": f"{pci[2]} is in MIG mode",
    }


def test_doctor_lets_cards_without_bridges_be(clustermark, emulator):
    outcome = clustermark("doctor", prefix=emulator(fault="nvlink-down:0:18"))
    assert "NVML knows 1 of 1" in outcome.out and "NVLinks up" not in outcome.out


def test_low_bits_are_seen_only_by_checksums(clustermark, on_gpus):
    suite = clustermark.suite({**GEMM, "dtype": ["bf16", "fp64"]}, SOAK)
    outcome = on_gpus(suite, ranks=3, fault="lowbit:1")
    for row in outcome.rows:
        sums = of_case(outcome, row["case"], "checksums")
        assert row["status"] == "ok" and row["metrics"]["checksums_differ"]
        assert sums[0]["checksum"] == sums[2]["checksum"] != sums[1]["checksum"]
        assert len(set(column(sums, "peers"))) == 1 and "tile=" in sums[0]["algorithm"]

    outcome = on_gpus(suite, ranks=3, fault="lowbit:1:3", order="random")
    assert outcome.status == 1
    for row in outcome.rows:
        sums = of_case(outcome, row["case"], "checksums")
        assert row["status"] == "wrong" and row["reason"].startswith("rank 1 on ")
        assert [own["mismatches"] > 0 for own in sums] == [False, True, False]


def test_the_kernel_and_its_cpu_twin_give_one_checksum(clustermark, on_gpus):
    """Sizes end at each place in a 16-byte access, and the last takes a thread several turns."""
    copies = {**COPY, "direction": "both", "size": [4, 8, 12, 16, 524, 140004]}
    suite = clustermark.suite({**copies, "memory": "gather"}, samples=1, warmup=0)
    on_cpu, on_gpu = (
        [of_case(outcome, row["case"], "checksums")[0]["checksum"] for row in outcome.rows]
        for outcome in (clustermark.run(suite), on_gpus(suite, ranks=1))
    )
    assert on_cpu == on_gpu and len(set(on_cpu)) == 6


def test_only_a_faulty_gpu_takes_another_time(clustermark, on_gpus):
    """The emulator's clock is a model, so these ratios hold whatever else the machine does."""
    stream = {"workload": "stream", "op": "triad", "size": "16K", "cache": "hot"}
    suite = clustermark.suite(GEMM, stream, SOAK, {**COPY, "size": "128K"})
    outcome = on_gpus(suite, ranks=4, fault="slow:2:1.5,pcie-width:3:4")
    with outcome.file() as results:
        cases = list(results["cases"].values())
        times = [case["rank_median_s"][:] for case in cases]
        times[2] = np.median(cases[2]["phases/compute"], axis=1)
    for number, time in enumerate(times):
        assert time[1] == pytest.approx(time[0], rel=1e-5)
        assert time[2] / time[0] == pytest.approx(1.5, rel=0.05)
        assert time[3] / time[0] == pytest.approx(4 if number > 2 else 1, rel=0.15)

    for row, legs in zip(outcome.rows[3:], (1, 1, 2), strict=True):
        link = row["metrics"]["link_bytes_per_s"]
        assert link == pytest.approx(63.015e9, rel=1e-4) and row["bytes"] == legs * 2**17
        assert row["peak_fraction"] == pytest.approx(row["bytes_per_s"] / (legs * link))
        assert row["slowest_rank"] == 3 and row["memory_bytes"] < 1.01 * legs * 2**17
    assert times[5][0] < 1.2 * times[3][0]


def test_a_soak_by_groups_keeps_a_bad_gpu_to_its_own(clustermark, on_gpus):
    outcome = on_gpus(clustermark.suite({**SOAK, "group": 2}), ranks=4, fault="bitflip:3")
    assert column(outcome.rows, "status") == ["ok", "wrong"]
    blamed = {row["rank"]: row["buffer"] for row in of_case(outcome, 0, "wrong")}
    assert blamed == {2: "sum", 3: "C"}
    assert column(of_case(outcome, 0, "checksums"), "rank") == [0, 1, 2, 3]


def test_gpus_that_are_dead_lost_or_missing(clustermark, on_gpus):
    suite = clustermark.suite(GEMM, {**GEMM, "m": 8})
    dead = on_gpus(suite, ranks=2, fault="dead:1")
    assert dead.status == 2 and "cudaErrorDevicesUnavailable" in dead.err
    lost = on_gpus(suite, ranks=2, fault="lost:1:5")
    assert lost.status == 3 and all(row["reason"].startswith("rank 1 on ") for row in lost.rows)

    fewer = on_gpus(suite, ranks=2, gpus=3, fault="missing:0")
    health = table(fewer, "launches/0/health")
    assert column(health, "nvml_gpus") == [2, 2]
    assert health[0]["uuid"] == table(lost, "launches/0/ranks")[1]["uuid"]


@pytest.mark.parametrize("in_a_file", [False, True])
def test_a_sites_nccl_comm_id_is_ignored_with_a_warning(clustermark, on_gpus, in_a_file):
    (clustermark.folder / "nccl.conf").write_text("NCCL_COMM_ID=head:1234\n")
    env = {"NCCL_CONF_FILE": "nccl.conf"} if in_a_file else {"NCCL_COMM_ID": "head:1234"}
    case = {"workload": "all_reduce", "size": 64, "cache": "hot", "group": [2, 4]}
    outcome = on_gpus(clustermark.suite(case, samples=1, warmup=0), ranks=4, env=env)
    assert outcome.status == 0 and "NCCL_COMM_ID is ignored" in outcome.err
    assert {(row["status"], row["impl"]) for row in outcome.rows} == {("ok", "nccl")}
