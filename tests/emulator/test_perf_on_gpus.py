"""`clustermark perf` on the emulated GPU, whose faults must show as nccl-tests would show them."""

import json
import re

import pytest
from builds import needs
from perf_output import check_results, table

ONE_SIZE = ("-b", "256K", "-e", "256K", "-n", 2)


@pytest.fixture
def perf(clustermark, emulator):
    def run(*words, ranks=2, env=None, **options):
        prefix = emulator(gpus=ranks, **options)
        return clustermark("perf", *words, ranks=ranks, prefix=prefix, env=env)

    return run


def import_back(clustermark, outcome):
    (clustermark.folder / "t.log").write_text(outcome.out)
    assert clustermark("import", "t.log", "-o", "back.h5").status == 0
    return clustermark("show", "back.h5", "--format=json").rows


@needs("NCCL", "2.19")
def test_graphs_and_registered_buffers(clustermark, perf):
    outcome = perf("all_reduce", *ONE_SIZE, "-G", 2, "-R", 1, "-J", "t.json")
    assert (outcome.status, table(outcome)[1]) == (0, "0 OK")
    devices = re.findall(r"device  (\d) \[[0-9a-f]{4}:[0-9a-f]{2}:00\] NVIDIA", outcome.out)
    document = json.loads((clustermark.folder / "t.json").read_text())
    assert devices == ["0", "1"] and document["nccl_version"] >= 21800
    check_results(document, "all_reduce", [1 << 18], 2)
    row = import_back(clustermark, outcome)[0]
    assert (row["impl"], row["params"]["graph"], row["params"]["register"]) == (
        "nccl",
        True,
        "local",
    )


def test_what_nccl_cannot_do_in_place_is_not_passed_off_as_that(clustermark, perf):
    # No all-reduce has this algorithm, which must not keep our barriers from running.
    outcome = perf("alltoall", *ONE_SIZE, env={"NCCL_ALGO": "PAT"})
    (row,), _, _ = table(outcome)
    assert (row[8], row[12]) == ("0", "N/A") and "those columns repeat out of place" in outcome.out
    assert [row["params"]["in_place"] for row in import_back(clustermark, outcome)] == [False] * 2


def test_a_wrong_result_has_no_speed(clustermark, perf):
    outcome = perf("gather", *ONE_SIZE, "-r", 1, "-J", "t.json", fault="bitflip:1")
    (row,), checks, _ = table(outcome)
    assert (outcome.status, checks, row[5:]) == (7, "2 FAILED", ["0.00", "0.00", "0.00", "1"] * 2)
    assert "is wrong: rank 1 on " in outcome.err
    document = json.loads((clustermark.folder / "t.json").read_text())
    assert document["out_of_bounds"] == {"count": 2, "okay": "false"}
    assert [row["status"] for row in import_back(clustermark, outcome)] == ["wrong"] * 2


def test_a_split_makes_the_groups_that_it_lists(perf):
    env = {"NCCL_TESTS_SPLIT": "MOD 2"}
    outcome = perf("broadcast", *ONE_SIZE, "-r", 1, ranks=4, env=env, fault="bitflip:2")
    assert outcome.status == 7 and table(outcome)[0][0][8] == "2"
    # Its root's input is spoilt, and only this split makes rank 2 a root, of rank 0.
    assert "is wrong: rank 0 on " in outcome.err


def test_a_run_that_cannot_go_on_has_no_footer(clustermark, perf):
    outcome = perf("reduce", *ONE_SIZE, fault="alloc:1:100000")
    assert outcome.status == 5 and "Test failure " in outcome.out and "# Avg" not in outcome.out
    assert [row["status"] for row in import_back(clustermark, outcome)] == ["failed"]


def test_a_hang_has_their_status(perf):
    outcome = perf("all_reduce", "-b", "1K", "-e", "1K", "-T", 2, fault="hang-collective:1")
    assert outcome.status == 4 and "# Avg" not in outcome.out
