"""Checksums, the soak, host copies and the ports' inventory, on the CPU."""

import shutil
import subprocess

import pytest
from cases import FAULTY, seed_of
from machines import add_card, problems
from tables import column, of_case, table

SIZES = {"m": 33, "n": 17, "k": 40, "cache": "hot"}
GEMM = {"workload": "gemm", **SIZES}
SOAK = {"workload": "soak", **SIZES, "size": 1004}
ATTENTION = {"workload": "attention", "heads": 2, "seq": 70, "head_dim": 64, "cache": "hot"}
PLANTED = {
    "healthy": {**GEMM, "seed": seed_of("none")},
    "other inputs": {**GEMM, "seed": seed_of("none") + 1000},
    "always": {**GEMM, "seed": seed_of("low_bit")},
    "first": {**GEMM, "seed": seed_of("early_low_bit")},
    "once": {**GEMM, "seed": seed_of("one_low_bit")},
    "unrepeatable": {**GEMM, "seed": seed_of("unrepeatable")},
    "gross": {**GEMM, "seed": seed_of("wrong_element")},
    "second output": {**ATTENTION, "seed": seed_of("one_low_bit", 1)},
    "soak": {**SOAK, "seed": seed_of("none")},
    "soak product": {**SOAK, "seed": seed_of("one_low_bit")},
    "soak sum": {**SOAK, "seed": seed_of("one_low_bit", 1)},
    "soak slow": {**SOAK, "seed": seed_of("slow"), "samples": 1, "warmup": 0},
}


@pytest.fixture(scope="module")
def planted(lasting_clustermark):
    """Gives a case's row, checksums and wrong ranks. The last of three ranks has the fault."""
    suite = lasting_clustermark.suite(*PLANTED.values(), samples=3)
    outcome = lasting_clustermark.run(suite, ranks=3, program=FAULTY)

    def case(name):
        number = list(PLANTED).index(name)
        tables = (of_case(outcome, number, kind) for kind in ("checksums", "wrong"))
        return outcome.rows[number], *tables

    case.outcome = outcome
    return case


def test_healthy_ranks_agree_with_themselves_and_each_other(planted):
    row, sums, _ = planted("healthy")
    assert row["status"] == "ok" and "checksums_differ" not in row["metrics"]
    assert column(sums, "rank") == [0, 1, 2]
    for own in sums:
        assert own["iterations"] >= 4 and (own["mismatches"], own["repeatable"]) == (0, 1)
        assert own["first_mismatch"] is own["first_checksum"] is own["received_mismatches"] is None
        assert (own["checksum"], own["peers"]) == (sums[0]["checksum"], sums[0]["peers"])
        assert own["peers"] and (own["device"], own["algorithm"]) == (row["device"], "blas")
    assert planted("other inputs")[1][0]["checksum"] != sums[0]["checksum"]


def test_a_low_bit_that_the_verifier_passes_sets_a_rank_apart(planted):
    row, sums, _ = planted("always")
    assert row["status"] == "ok" and row["metrics"]["checksums_differ"] is True
    assert sums[0]["checksum"] == sums[1]["checksum"] != sums[2]["checksum"]
    assert len(set(column(sums, "peers"))) == 1 and column(sums, "mismatches") == [0, 0, 0]
    assert planted.outcome.err.count("got different bits") == 1
    assert "ranks 1 and 2 ran the same algorithm" in planted.outcome.err


@pytest.mark.parametrize(
    ("name", "iteration"), [("first", 0), ("once", 2), ("second output", 2), ("soak product", 1)]
)
def test_one_flipped_bit_in_one_iteration_makes_the_case_wrong(planted, name, iteration):
    row, sums, (wrong,) = planted(name)
    assert row["status"] == "wrong" and row["time_s"] is None
    assert row["reason"].startswith("rank 2 on ") and "checksum of its outputs" in row["reason"]
    assert (wrong["rank"], wrong["buffer"], wrong["index"]) == (2, "checksum", iteration)
    assert column(sums, "mismatches") == [0, 0, 1]
    assert column(sums, "first_mismatch") == [None, None, iteration]
    assert len(set(column(sums, "checksum"))) == 1
    assert sums[2]["first_checksum"] not in (None, sums[2]["checksum"])


def test_an_implementation_that_need_not_repeat_is_not_accused(planted):
    row, sums, wrong = planted("unrepeatable")
    assert (row["status"], wrong) == ("ok", []) and "checksums_differ" not in row["metrics"]
    assert (sums[2]["repeatable"], sums[2]["peers"], sums[2]["mismatches"]) == (0, None, 1)


def test_checksums_are_kept_where_the_verifier_has_failed(planted):
    row, sums, (wrong,) = planted("gross")
    assert (row["status"], wrong["buffer"]) == ("wrong", "C")
    assert sums[0]["checksum"] == sums[1]["checksum"] != sums[2]["checksum"]


def test_the_soak_checks_every_iteration(planted):
    row, sums, _ = planted("soak")
    with planted.outcome.file() as results:
        batch = results[f"cases/{row['case']:06d}"].attrs["iterations_per_sample"]
    # The first, the warm-up, the samples, and then the whole and the compute alone.
    assert column(sums, "iterations") == [1 + 1 + 3 * batch + 2 * 3 * batch] * 3
    assert column(sums, "received_mismatches") == column(sums, "mismatches") == [0, 0, 0]
    assert set(column(sums, "checksum")) == {planted("healthy")[1][0]["checksum"]}
    assert (row["flops"], row["verified"]) == (2 * 33 * 17 * 40, "full")


def test_a_bad_sum_is_not_laid_to_the_ranks_arithmetic(planted):
    row, sums, (wrong,) = planted("soak sum")
    assert (row["status"], wrong["buffer"]) == ("wrong", "received")
    assert column(sums, "received_mismatches") == [0, 0, 1]
    assert column(sums, "mismatches") == [0, 0, 0]


def test_the_soak_names_the_slow_rank(planted):
    assert planted("soak slow")[0]["slowest_rank"] == 2


def test_ranks_with_other_threads_are_not_peers(clustermark):
    script = (
        'case ${OMPI_COMM_WORLD_RANK:-$PMI_RANK} in 2) export OMP_NUM_THREADS=2;; esac; exec "$@"'
    )
    wrapper = clustermark.folder / "wrapper"
    wrapper.write_text(f"#!/bin/sh\n{script}\n")
    wrapper.chmod(0o755)
    path = clustermark.folder / "mixed.h5"
    line = (clustermark.build / "clustermark", "run", clustermark.suite(ATTENTION), "-o", path)
    how = {"program": wrapper, "ranks": 3, "path": path, "env": {"OMP_NUM_THREADS": "1"}}
    outcome = clustermark(*line, "--backend=cpu", **how)
    sums = of_case(outcome, 0, "checksums")
    assert outcome.status == 0 and column(sums, "threads") == [1, 1, 2]
    assert sums[0]["peers"] == sums[1]["peers"] != sums[2]["peers"]


@pytest.mark.leaks
def test_host_copies_of_short_and_many_rows_and_a_long_soak(clustermark):
    copies = {"workload": "host_copy", "memory": ["pinned", "pageable", "gather"], "cache": "hot"}
    suite = clustermark.suite(
        {**copies, "size": [3, 4, 512, 516, 5120, 1100007]},
        {**SOAK, "m": 2, "n": 2, "k": 2, "warmup": 13000},
    )
    outcome = clustermark.run(suite)
    *rows, soak = outcome.rows
    for row in rows:
        size, legs = row["params"]["size"], 1 + (row["params"]["direction"] == "both")
        assert row["status"] == ("ok" if size > 3 else "skipped"), row
        if size > 3:
            assert row["bytes_per_s"] == pytest.approx(size // 4 * 4 * legs / row["time_s"])
            assert row["peak_fraction"] is row["flops_per_s"] is None
    # A batch of the warm-up has more iterations than there are slots for their checksums.
    (sums,) = of_case(outcome, soak["case"], "checksums")
    assert soak["status"] == "ok" and sums["iterations"] > 13000 and sums["mismatches"] == 0


def write(folder, **files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (folder / name).write_text(f"{text}\n")


@pytest.fixture
def cards(clustermark):
    """One that is well, one that is down and narrow, one that is disabled, and a Slingshot."""
    sysfs = clustermark.folder / "sys"
    for number, gbit in enumerate([400, 0, 0]):
        add_card(sysfs, f"mlx5_{number}", f"pci0000:f0/0000:f{number}:00.0", gbit)
    verbs = sysfs / "class/infiniband"
    write(verbs / "mlx5_0/ports/1", phys_state="5: LinkUp", link_layer="InfiniBand")
    write(verbs / "mlx5_0/ports/1/counters", symbol_error=0, link_downed=1, port_rcv_errors="N/A")
    write(verbs / "mlx5_0/device", current_link_width=0, max_link_width=255)
    write(verbs / "mlx5_1/ports/1", phys_state="2: Polling")
    write(verbs / "mlx5_1/ports/1/counters", symbol_error=12)
    write(verbs / "mlx5_1/device", current_link_width=8, max_link_width=16)
    write(verbs / "mlx5_2/ports/1", phys_state="3: Disabled")
    write(sysfs / "class/cxi/cxi0/device/net/hsn0", operstate="up", speed=200000)
    return verbs


def test_ports_are_recorded_and_then_only_their_changes(clustermark, cards):
    gate, path = clustermark.folder / "gate", clustermark.folder / "ports.h5"
    gate.touch()
    suite = clustermark.suite({**GEMM, "seed": [seed_of("none"), seed_of("gate")]})
    line = clustermark.command("run", suite, "--backend=cpu", "-o", path, ranks=2, program=FAULTY)
    how = {"cwd": clustermark.folder, "env": clustermark.env, "stdin": subprocess.DEVNULL}
    with subprocess.Popen(line, stderr=subprocess.PIPE, text=True, **how) as running:
        try:
            assert any("at the gate" in said for said in running.stderr)
            write(cards / "mlx5_0/ports/1/counters", symbol_error=5)
            shutil.rmtree(cards / "mlx5_2")
        finally:
            gate.unlink()
            running.communicate()
    outcome = clustermark("show", path, path=path)

    well, down, _, slingshot = table(outcome, "launches/0/ports")
    assert {name: value for name, value in well.items() if value is not None} == {
        "host": table(outcome, "launches/0/ranks")[0]["host"],
        **{"nic": "mlx5_0", "port": 1, "state": "active", "physical_state": "linkup"},
        **{"link_layer": "infiniband", "bits_per_s": 4e11, "symbol_errors": 0, "link_downed": 1},
    }
    assert (down["state"], down["bits_per_s"], down["pcie_width"]) == ("down", None, 8)
    assert [slingshot[key] for key in ("nic", "state", "bits_per_s")] == ["cxi0", "active", 2e11]
    assert of_case(outcome, 0, "ports") == table(outcome, "launches/0/health") == []
    risen, gone = of_case(outcome, 1, "ports")
    assert risen == {**well, "symbol_errors": 5}
    assert (gone["nic"], gone["state"]) == ("mlx5_2", "gone")


@pytest.mark.leaks
@pytest.mark.usefixtures("cards")
def test_doctor_names_the_bad_port(clustermark):
    outcome = clustermark("doctor", "--backend=cpu", "--format=json")
    found = problems(outcome.rows)
    assert outcome.status == 0 and len(outcome.rows["ports"]) == 4
    assert {kind: row["text"].split("'s ", 1)[1] for kind, row in found.items()} == {
        "port_down": "mlx5_1 port 1 is down (polling)",
        "card_pcie": "mlx5_1 port 1 has 8 of its 16 PCIe lanes",
        "port_errors": "mlx5_1 port 1 has counted 12 symbol errors",
    }


def test_fast_ethernet_counts_where_there_is_no_rdma(clustermark):
    for name, speed in (("eth0", 1000), ("eth1", 100000)):
        interface = clustermark.folder / "sys/class/net" / name
        write(interface, operstate="up", speed=speed, carrier_down_count=2)
        write(interface / "device", current_link_width=16)
        write(interface / "statistics", rx_errors=3, tx_dropped=4)
    (port,) = clustermark("doctor", "--backend=cpu", "--format=json").rows["ports"]
    keys = ("nic", "link_layer", "bits_per_s", "link_downed", "receive_errors", "transmit_discards")
    assert [port[key] for key in keys] == ["eth1", "ethernet", 1e11, 2, 3, 4]
