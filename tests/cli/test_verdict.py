"""Whom `check --from` blames, and how it says so."""

import csv
import io
import json
import shutil
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from synthetic import Case, table, table_of
from verdicts import again, gemms, halved, judge, rings, run_from, scan, stored

CHECK = {"check_level": 2}


def test_a_slow_gpu_is_named_with_its_figures_and_explains_its_collectives(clustermark):
    values = {"level": "rank", "scope": "gpu", "observed_s": 2, "power_cap_s": 0}
    clocks = np.where(np.arange(16) == 11, 1400, 1755)
    account = table("account", 16, rank=np.arange(16), clock_mhz=clocks, **values)
    slow = gemms(16, {11: 0.85, 2: 0.95}, tables={"account": account})
    verdict = judge(clustermark, stored(clustermark, [slow, rings(16, 8, {1: 0.7})], 2, 8))
    (found,) = verdict["findings"]
    assert (found["kind"], found["hosts"], found["ranks"]) == ("gpu", ["node0002"], [11])
    assert (found["uuid"], found["pci"]) == ("GPU-00000002-0003", "0000:1b:00.0")
    figures = [found[name] for name in ("figure", "reference", "margin")]
    assert figures == pytest.approx([595e12, 700e12, -0.15], rel=0.02)
    assert "1400 MHz" in found["evidence"] and "all_reduce" in found["text"]
    assert (verdict["verdict"], verdict["exclude"]) == ("FAIL", "node0002")


def test_peers_are_of_one_model_and_half_of_them_may_be_bad(clustermark):
    half = gemms(16, dict.fromkeys(range(8), 0.85))
    assert judge(clustermark, stored(clustermark, [half], 2, 8))["named"] == [("node", 1)]
    mixed = judge(clustermark, stored(clustermark, [half], 2, 8, device=["A"] * 8 + ["B"] * 8))
    assert mixed["verdict"] == "PASS" and "no range is known" in mixed["notes"]


def test_a_new_workload_is_read_as_its_metrics_say(clustermark):
    pairs = scan(1, 4, within=True).but(workload="novel_pairs", params={"size": 8})
    copy = gemms(4, {1: 0.85}, workload="novel_copy", metrics={"link_bytes_per_s": None})
    cases = [gemms(4, workload="novel_layer", metrics={"quoted_in": "B/s"})]
    cases += [pairs.but(metrics={"quoted_in": "s"}), copy]
    verdict = judge(clustermark, stored(clustermark, cases, 1, 4))
    assert (verdict["verdict"], [it["unit"] for it in verdict["tests"][:2]]) == (
        "PASS",
        ["B/s", "s"],
    )
    verdict = judge(clustermark, stored(clustermark, [it.but(metrics={}) for it in cases], 1, 4))
    assert verdict["verdict"] == "FAIL"
    assert [it["unit"] for it in verdict["tests"][:2]] == ["FLOP/s", "B/s"]


def test_what_has_no_work_to_count_is_a_rate_for_programs_and_a_time_for_people(clustermark):
    loads = Case(
        "memory_latency", "cuda", {"size": 1 << 30}, np.array([5, 5, 8, 5]) * 1e-7, noise=0
    )
    verdict = judge(clustermark, path := stored(clustermark, [loads], 1, 4))
    ((found,), (test,)) = verdict["findings"], verdict["tests"]
    assert "800 ns, 60% over its peers' 500 ns" in found["text"]
    assert "500 ns  800 ns" in clustermark("check", "--from", path).out
    assert (test["median"], test["worst"]) == pytest.approx((2e6, 1.25e6))
    assert (found["figure"], found["margin"]) == pytest.approx((1.25e6, -0.375))
    assert found["unit"] == test["unit"] == "/s"


def test_a_retest_confirms_or_clears_and_a_check_waits_for_it(clustermark):
    first = gemms(8, {1: 0.8, 2: 0.8})
    faster = again(gemms(8, {1: 0.8}, tflops=900), 0)
    verdict = judge(clustermark, stored(clustermark, [first, faster], 1, 8, launch=CHECK))
    assert [(found["ranks"], found["retests"]) for found in verdict["findings"]] == [([1], 1)]
    assert "cleared by a retest: 1" in verdict["notes"]
    cut = stored(clustermark, [first], 1, 8, launch=CHECK, root={"status": "incomplete"})
    verdict = judge(clustermark, cut)
    assert (verdict["verdict"], verdict["exclude"]) == ("INCOMPLETE", "")
    assert sum("only a suspect" in found["text"] for found in verdict["findings"]) == 2


def test_a_pair_that_was_first_seen_in_the_last_retest_is_only_a_suspect(clustermark):
    ring = scan(6, 1, only=[(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 5)])
    last = again(scan(6, 1, halved(0), only=[(0, 3), (1, 2), (4, 5)]), 0)
    verdict = judge(clustermark, stored(clustermark, [ring, last], 6, 1, launch=CHECK))
    assert (verdict["named"], verdict["exclude"]) == ([("untested", 1, 4)], "")


def piece(seed, compute_s=2e-3):
    phases = {"compute": compute_s, "communication": 1e-3}
    params = {"group": "world", "seed": seed}
    return Case("soak", "cublaslt", params, 3e-3, 1e12, 4e8, phases=phases)


def test_one_slow_slice_of_a_soak_counts_and_waiting_does_not(clustermark):
    slices = [piece(1, 2e-3), piece(2, [2e-3, 2e-3, 3e-3, 2e-3]), piece(3, 2e-3)]
    (found,) = judge(clustermark, stored(clustermark, slices, 1, 4))["findings"]
    assert (found["kind"], found["ranks"], found["test"]) == ("gpu", [2], "soak, compute alone")
    stored(clustermark, slices[:1], 1, 4, "short.h5", day=1)
    (found,) = judge(clustermark, "a.h5", "short.h5")["findings"]
    assert found["ranks"] == [2] and "too short" in found["text"]
    stored(clustermark, [piece(1), piece(2)], 1, 4, "long.h5", day=1)
    assert judge(clustermark, "a.h5", "long.h5")["verdict"] == "PASS"


def leaves(a, b):
    return {a // 6, b // 6}


@pytest.mark.parametrize(
    ("share", "named", "exclude"),
    [
        (halved(4, 5), [("node", 3)], "node0003"),
        (halved(4, 5, 6, 7), [("node", 3), ("node", 4)], "node[0003-0004]"),
        (halved(5), [("link", 3)], "node0003"),
        (lambda a, b: 0.5 if (a, b) == (2, 8) else 1, [("link", 2, 5)], "node0002"),
        (halved(*range(6, 12)), [("switch", 4, 5, 6)], "node[0004-0006]"),
        (halved(7, 9, 11), [("switch", 4, 5, 6)], "node[0004-0006]"),
        (lambda a, b: 0.5 if leaves(a, b) > {2} else 1, [("switch", 7, 8, 9)], "node[0007-0009]"),
        (halved(*range(1, 18, 2)), [("switch", *range(1, 10))], ""),
        (lambda a, b: 0.5 if len(leaves(a, b)) == 2 else 1, [], ""),
    ],
    ids=["node", "two", "cable", "pair", "leaf", "rail's leaf", "uplinks", "rail", "by design"],
)
def test_the_fabric(clustermark, share, named, exclude):
    path = stored(clustermark, [scan(9, 2, share, leaf=3)], 9, 2, leaf=3)
    verdict = judge(clustermark, path)
    assert (verdict["named"], verdict["exclude"]) == (named, exclude)
    if not named:
        assert "50% of the rate" in verdict["notes"]
        flat = judge(clustermark, path, criteria={"flat_fabric": True})
        assert [found["switch"] for found in flat["findings"]] == ["top"]


def test_two_nodes_cannot_be_told_apart(clustermark):
    verdict = judge(clustermark, stored(clustermark, [scan(2, 4, halved(1))], 2, 4))
    (found,) = verdict["findings"]
    assert (found["kind"], found["ranks"], found["certain"]) == ("link", [1, 5], False)
    assert "cannot tell" in found["text"] and verdict["exclude"] == "node[0001-0002]"


@pytest.mark.parametrize(
    ("nodes", "share", "named"),
    [
        (1, halved(2), [("gpu", 1)]),
        (1, lambda a, b: 0.5 if (a, b) == (0, 3) else 1, [("link", 1)]),
        (3, halved(*range(8, 16)), [("node", 2)]),
        (1, lambda a, b: 1 if a // 2 == b // 2 else 0.2, []),
        (1, lambda a, b: 1 if a // 4 == b // 4 or b - a == 4 else 0.2, []),
        (3, lambda a, b: 1 if a // 2 == b // 2 and a != 8 else 0.2, [("link", 2)]),
    ],
    ids=["gpu", "pair", "node", "bridges", "cube", "lost bridge"],
)
def test_links_within_nodes(clustermark, nodes, share, named):
    path = stored(clustermark, [scan(nodes, 8, share, within=True)], nodes, 8)
    assert judge(clustermark, path)["named"] == named


def test_collectives_that_nothing_explains(clustermark):
    cases = [rings(12, 2, {4: 0.6}), rings(12, 4, {0: 0.6, 2: 0.6}), rings(12, 12, gb_per_s=100)]
    verdict = judge(clustermark, stored(clustermark, cases[:2], 6, 2))
    assert verdict["named"] == [("cluster", 1, 2), ("node", 5)]
    assert (verdict["findings"][0]["certain"], verdict["exclude"]) == (False, "node0005")
    path = stored(clustermark, [rings(12, 2), rings(12, 4), cases[2]], 6, 2)
    assert judge(clustermark, path)["named"] == [("cluster", *range(1, 7))]


@pytest.mark.parametrize(
    ("sums", "mismatches", "ranks", "certain"),
    [("aaba", 0, [2], True), ("ab", 0, [0, 1], False), ("aa", [0, 3], [1], True)],
)
def test_the_odd_checksum_is_named(clustermark, sums, mismatches, ranks, certain):
    values = {"peers": "p", "repeatable": 1, "iterations": 9, "mismatches": mismatches}
    rows = table("checksum", len(sums), rank=np.arange(len(sums)), checksum=list(sums), **values)
    path = stored(clustermark, [gemms(len(sums), tables={"checksums": rows})], 1, len(sums))
    (found,) = judge(clustermark, path)["findings"]
    assert (found["basis"], found["ranks"], found["certain"]) == ("checksum", ranks, certain)


def test_a_wrong_rank_is_named_and_the_others_are_untested(clustermark):
    wrong = gemms(4, status="wrong", tables={"wrong": table("wrong", 1, rank=2, buffer="C")})
    found = judge(clustermark, stored(clustermark, [wrong], 2, 2))["findings"]
    assert [(it["kind"], it["ranks"]) for it in found] == [("gpu", [2]), ("untested", [0, 1, 3])]


HEALTHY = {"power_limit_w": 700, "default_power_limit_w": 700, "pcie_width": 16, "loaded": 1}
HEALTHY.update(pcie_max_width=16, nvlinks_up=18, nvlinks=18, ecc_uncorrected=0, pci_gpus=2)
HEALTHY.update(pcie_generation=5, pcie_max_generation=5, pcie_replays=0, remap_pending=0)


@pytest.mark.parametrize(
    ("change", "words", "fault"),
    [
        ({"pcie_width": 8}, "x8 of x16", "pcie"),
        ({"nvlinks_up": 16}, "NVLink down, 16 of 18", "nvlink"),
        ({"power_limit_w": 400}, "400 W", "power_limit"),
        ({"ecc_uncorrected": 2}, "2 uncorrected ECC", "ecc"),
        ({"remap_pending": 1}, "waits for a reset", "remap"),
        ({"pcie_replays": 7}, "replays rose by 7", None),
    ],
)
def test_health_is_evidence_and_some_is_a_finding(clustermark, change, words, fault):
    before = {"launches/0/health": table("health", 4, rank=np.arange(4), **HEALTHY)}
    after = {"health": table("health", 1, rank=3, **{**HEALTHY, **change})}
    path = stored(clustermark, [gemms(4, {3: 0.7}, tables=after)], 2, 2, tables=before)
    (found,) = judge(clustermark, path)["findings"]
    assert words in found["evidence"] and found["basis"] == "peers"
    path = stored(clustermark, [gemms(4, tables=after)], 2, 2, tables=before)
    assert judge(clustermark, path)["named"] == [("gpu", 2)] * bool(fault)
    assert not fault or judge(clustermark, path, criteria={"allow": fault})["verdict"] == "PASS"


@pytest.mark.parametrize("others_seen", [False, True])
def test_throttling_is_read_from_the_telemetry_of_a_gpu_with_no_account(clustermark, others_seen):
    account = table("account", 1, rank=0, level="rank", scope="gpu", observed_s=60)
    case = gemms(4, tables={"account": account} if others_seen else {})
    with h5py.File(stored(clustermark, [case], 1, 4, watts=600), "r+") as file:
        readings = file["launches/0/telemetry"][:]
        readings["throttle_reasons"] = np.where(readings["meter"] == 1, 0x48, 0x4)
        file["launches/0/telemetry"][:] = readings
    (found,) = judge(clustermark, "a.h5")["findings"]
    assert found["ranks"] == [1] and "thermal throttling for 100%" in found["evidence"]


def ports(nodes, odd=None):
    """Two that are active on each node and one that is not; `odd` changes node0002's mlx5_1."""
    usual = {"state": "active", "bits_per_s": 400e9, "link_downed": 0, "port": 1}
    rows = [
        {"host": f"node{node:04d}", "nic": f"mlx5_{nic}", **usual}
        | ({"state": "down", "bits_per_s": np.nan} if nic == 2 else {})
        | ((odd or {}) if (node, nic) == (2, 1) else {})
        for node in range(1, nodes + 1)
        for nic in range(3)
    ]
    return {"launches/0/ports": table_of("port", rows)}


@pytest.mark.parametrize(
    ("odd", "words"),
    [({"state": "down", "bits_per_s": np.nan}, "is down"), ({"bits_per_s": 200e9}, "200 Gb/s")],
)
def test_a_bad_port_settles_which_end_is_at_fault(clustermark, odd, words):
    path = stored(clustermark, [scan(2, 2, halved(3))], 2, 2, tables=ports(2, odd))
    (found,) = judge(clustermark, path)["findings"]
    assert (found["kind"], found["hosts"], found["ranks"]) == ("link", ["node0002"], [3])
    assert words in found["evidence"] and found["margin"] == pytest.approx(-0.5)


def test_a_fabric_far_under_its_ports_rate_fails(clustermark):
    for share, named in ((1, []), (0.1, [("cluster", 1, 2, 3)])):
        case = scan(3, 2, lambda a, b, share=share: share)
        assert (
            judge(clustermark, stored(clustermark, [case], 3, 2, tables=ports(3)))["named"] == named
        )
    later = stored(clustermark, [gemms(6)], 3, 2, "later.h5", day=1, tables=ports(3))
    assert judge(clustermark, "a.h5", later)["named"] == [("cluster", 1, 2, 3)]


def test_absent_gpus_and_nodes(clustermark):
    absent = table("absent", 1, host="node0002", local_rank=2, pci="0000:aa:00.0", reason="lost")
    launch = {**CHECK, "expect": "node[0001-0004]", "left_out": [{"test": "x", "reason": "y"}]}
    path = stored(
        clustermark, [gemms(6)], 3, 2, launch=launch, tables={"launches/0/absent": absent}
    )
    verdict = judge(clustermark, path, "--expect", "node0001.example.org,node0009")
    assert verdict["named"] == [("gpu", 2), ("untested", 4, 9)]
    assert (verdict["findings"][0]["pci"], verdict["exclude"]) == ("0000:aa:00.0", "node0002")
    assert [test["test"] for test in verdict["tests"] if test["outcome"] == "left_out"] == ["x"]
    short = stored(clustermark, [gemms(3)], 1, 3, "b.h5", first_node=3, launch=CHECK)
    whole = stored(clustermark, [gemms(8)], 2, 4, launch=CHECK)
    assert judge(clustermark, short, whole)["named"] == [("node", 3)]


@pytest.mark.parametrize(("level", "named"), [(1, [("untested", 2)]), (2, [])])
def test_a_gpu_that_is_back_must_take_the_level_that_it_missed(clustermark, level, named):
    absent = {"launches/0/absent": table("absent", 1, host="node0002", local_rank=1, reason="lost")}
    old = stored(clustermark, [gemms(2)], 2, 1, "old.h5", launch=CHECK, tables=absent)
    new = stored(clustermark, [gemms(4)], 2, 2, day=1, launch={"check_level": level})
    assert judge(clustermark, old, new)["named"] == named


@pytest.mark.parametrize(
    ("level", "nodes", "named"), [(1, 2, [("untested", 3)]), (2, 1, [("untested", 3)]), (2, 2, [])]
)
def test_a_node_that_was_missing_must_take_that_level_with_a_partner(
    clustermark, level, nodes, named
):
    old = stored(
        clustermark, [gemms(4)], 2, 2, "old.h5", launch={**CHECK, "expect": "node000[1-3]"}
    )
    how = {"day": 1, "first_node": 4 - nodes, "launch": {"check_level": level}}
    new = stored(clustermark, [gemms(2 * nodes)], nodes, 2, **how)
    assert judge(clustermark, old, new)["named"] == named


def test_a_check_that_was_cut_short_is_made_up_by_any_later_whole_one(clustermark):
    cut = stored(clustermark, [gemms(4)], 2, 2, launch=CHECK, root={"status": "incomplete"})
    few = stored(clustermark, [gemms(2)], 2, 1, "few.h5", day=1, launch=CHECK)
    for files in ((cut, few), (few, cut)):
        verdict = judge(clustermark, *files, criteria={"allow": "gpu_count"})
        assert verdict["named"] == [("untested", 1, 2)]
    whole = stored(clustermark, [gemms(4)], 2, 2, "whole.h5", day=2, launch=CHECK)
    brief = stored(clustermark, [gemms(4)], 2, 2, "brief.h5", day=3, launch={"check_level": 1})
    assert judge(clustermark, cut, whole, brief)["verdict"] == "PASS"


@pytest.mark.parametrize(("first_node", "named"), [(1, []), (2, [("untested", 1, 4)])])
def test_a_check_that_is_resumed_on_other_nodes_passes_neither(clustermark, first_node, named):
    path = stored(clustermark, [gemms(6), rings(6, 2)], 3, 2, launch=CHECK)
    rest = stored(clustermark, [gemms(6)], 3, 2, "b.h5", 1, first_node=first_node, launch=CHECK)
    with h5py.File(path, "r+") as file, h5py.File(rest) as other:
        other.copy("launches/0", file, "launches/1")
        file["cases/000001"].attrs["launch"] = 1
    assert judge(clustermark, path)["named"] == named


@pytest.mark.parametrize(("level", "named"), [(1, [("untested", 2)]), (3, [])])
def test_throttling_in_a_soak_is_signed_off_only_by_a_soak(clustermark, level, named):
    values = {"level": "rank", "scope": "gpu", "observed_s": 60, "sw_thermal_s": 30}
    hot = gemms(4, tables={"account": table("account", 1, rank=3, **values)})
    old = stored(clustermark, [hot], 2, 2, "old.h5", launch={"check_level": 3})
    new = stored(clustermark, [gemms(2)], 1, 2, day=1, first_node=2, launch={"check_level": level})
    assert judge(clustermark, old, new)["named"] == named


@pytest.mark.parametrize(
    ("collective", "floor", "named"),
    [
        (rings(12, 3, {0: 0.5}), None, []),
        (rings(12, 3, {1: 0.5}), None, [("cluster", 2, 3)]),
        (rings(12, 12, status="wrong"), None, [("cluster", *range(1, 7))]),
        (rings(12, 3, {0: 0.5}), "300 GB/s", [("untested", 1, 2)]),
    ],
    ids=["its own", "another GPU's", "wrong", "promised"],
)
def test_a_repair_clears_only_what_it_explains(clustermark, collective, floor, named):
    old = stored(clustermark, [gemms(12, {2: 0.7}), collective], 6, 2, "old.h5")
    new = stored(clustermark, [gemms(2)], 1, 2, day=1, first_node=2)
    floors = [{"workload": "all_reduce", "min": floor}] if floor else []
    assert judge(clustermark, old, new, criteria={"floors": floors})["named"] == named


@pytest.mark.parametrize("status", ["skipped", "failed"])
def test_what_did_not_run_is_no_pass(clustermark, status):
    verdict = judge(clustermark, stored(clustermark, [gemms(4), rings(4, 4, status=status)], 2, 2))
    assert (verdict["verdict"], verdict["named"]) == ("INCOMPLETE", [("untested", 1, 2)])


def test_a_repaired_node_is_signed_off_by_the_tests_that_it_failed(clustermark):
    bad = [gemms(8, {5: 0.7}), scan(4, 2, halved(4, 5)), rings(8, 4, {1: 0.5})]
    old = stored(clustermark, bad, 4, 2, "old.h5")
    alone = stored(clustermark, [gemms(2)], 1, 2, "alone.h5", day=1, first_node=3)
    paired = stored(clustermark, [scan(2, 2)], 2, 2, "paired.h5", day=2, first_node=3)
    assert judge(clustermark, old, alone)["named"] == [("node", 3)]
    assert judge(clustermark, old, paired)["named"] == [("gpu", 3)]
    assert judge(clustermark, paired, old, alone) == judge(clustermark, old, alone, paired, old)
    assert judge(clustermark, paired, old, alone)["verdict"] == "PASS"
    later = stored(clustermark, bad, 4, 2, "0.h5", day=3)
    assert judge(clustermark, later, alone, paired)["exclude"] == "node0003"


def test_a_node_that_went_bad_has_no_alibi_from_before(clustermark):
    old = stored(clustermark, [scan(6, 1)], 6, 1, "old.h5")
    new = stored(clustermark, [scan(3, 1, halved(0))], 3, 1, "new.h5", day=1)
    assert judge(clustermark, old, new)["named"] == [("node", 1)]


def test_the_formats_and_the_stored_verdict(clustermark):
    hosts = ["=a<b>&\x1b"] * 4 + ["n" * 120] * 4
    cases = [gemms(8, {1: 0.5, 6: 0.5}), rings(8, 4), rings(8, 8, status="skipped")]
    path = stored(clustermark, cases, 2, 4, rank_columns={"host": hosts})
    done = run_from(clustermark, path, "-o", "out.h5", "--junit", "out.xml")
    *lines, exclude = done.out.splitlines()
    assert done.status == 1 and max(map(len, lines)) <= 100 and "\x1b" not in done.out
    assert lines[-1].startswith("FAIL: 2 faults and 1 untested") and exclude.endswith("n" * 120)
    rows = list(csv.DictReader(io.StringIO(run_from(clustermark, path, "--format=csv").out)))
    assert [row["hosts"][:3] for row in rows] == ["'=a", "nnn", "'=a"]
    tests, findings = ElementTree.parse(clustermark.folder / "out.xml").getroot()
    assert [tests.get(name) for name in ("tests", "failures", "errors")] == ["3", "1", "1"]
    assert findings.find("testcase/failure").get("message").startswith("GPU 1 of =a<b>&")
    with h5py.File(clustermark.folder / "out.h5") as file:
        assert file.attrs["verdict"] == "FAIL"
        assert list(file["findings"]["kind"]) == [b"gpu", b"gpu", b"untested"]
    assert done.out in clustermark("show", "out.h5").out
    shown = clustermark("show", "out.h5", "--format", "json")
    assert shown.rows == [] and "FAIL" in shown.err


def test_bad_input_is_named_and_no_results_are_lost(clustermark):
    before = stored(clustermark, [gemms(2)], 1, 2).read_bytes()
    assert run_from(clustermark, "a.h5", "-o", "verdict.h5").status == 0
    with h5py.File(
        shutil.copy(clustermark.folder / "a.h5", clustermark.folder / "b.h5"), "r+"
    ) as file:
        del file["summary"]
    for words, status, message in (
        (["none.h5"], 2, "cannot read none.h5"),
        (["b.h5"], 2, "b.h5 is damaged"),
        (["verdict.h5"], 2, "a verdict and no results"),
        (["a.h5", "-o", "./a.h5", "--force"], 2, "is being judged"),
        (["a.h5", "-o", "verdict.h5"], 2, "exists"),
        (["a.h5", "--junit", "a.h5"], 3, "holds results"),
        (["a.h5", "--expect", "n[1"], 2, "--expect"),
    ):
        done = run_from(clustermark, *words)
        assert done.status == status and message in done.err, words
    assert (clustermark.folder / "a.h5").read_bytes() == before


def test_a_run_that_ended_at_its_start(clustermark):
    (clustermark.folder / "a.h5.parts").mkdir()
    ending = {"text": "it hung", "hosts": "node0007"}
    (clustermark.folder / "a.h5.parts/ending-0.json").write_text(json.dumps(ending))
    for name in ("a.h5", "a.h5.parts"):
        verdict = judge(clustermark, name)
        assert verdict["named"] == [("untested", 7)] and "it hung" in verdict["findings"][0]["text"]
