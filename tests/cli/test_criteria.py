"""Floors, baselines and the models' ranges; and the verdict on imported logs."""

import itertools
import os
import re
from dataclasses import dataclass

import logs
import pytest
from builds import with_cuda
from synthetic import Case, gemm
from verdicts import H100, again, gemms, halved, judge, rings, run_from, scan, stored

LARGE = ("--backend=cuda", "--nodes=64", "--ranks=512")


def test_a_cluster_that_is_slow_everywhere_fails_where_a_range_applies(clustermark):
    path = stored(clustermark, [gemms(16, {3: 0.5}, tflops=400)], 2, 8)
    verdict = judge(clustermark, path)
    assert verdict["named"] == [("cluster", 1, 2), ("gpu", 1)]
    assert (verdict["findings"][0]["basis"], verdict["findings"][0]["reference"]) == (
        "model",
        545e12,
    )
    aside = judge(clustermark, path, "--criteria", "peers")
    assert aside["named"] == [("gpu", 1)] and "set aside" in aside["notes"]
    unlike = [gemm(1, m=4096), gemm(1, dtype="fp32"), rings(16, 4, gb_per_s=10)]
    assert judge(clustermark, stored(clustermark, unlike, 2, 8))["verdict"] == "PASS"
    for device in ("NVIDIA H100 (emulated)", f"{H100} MIG 1g.10gb"):
        path = stored(clustermark, [gemms(8, tflops=1)], 1, 8, device=device)
        assert "no range is known" in judge(clustermark, path)["notes"]


@pytest.mark.parametrize(
    ("name", "device", "tflops", "triad", "ring"),
    [
        ("a100-8", "NVIDIA A100-SXM4-80GB", 253.7, 1700, 231.6),
        ("h100-8", H100, 730, 2970, 466),
        ("h200-8", "NVIDIA H200", 730, 4150, 480),
        ("b200-8", "NVIDIA B200", 1450, 7000, 682.2),
        ("gb200-4", "NVIDIA GB200", 1550, 7000, 679.6),
    ],
)
def test_the_shipped_criteria(clustermark, name, device, tflops, triad, ring):
    each = int(name[-1])
    for share, floors, ranges in ((0.95, 0, 0), (0.5, 3, 3)):
        params, moved = {"op": "triad", "size": 1 << 30}, 3 << 30
        stream = Case("stream", "cuda", params, moved / (share * triad * 1e9), 2**28, moved)
        cases = [
            gemms(each, tflops=share * tflops),
            stream,
            rings(each, each, gb_per_s=share * ring),
        ]
        path = stored(clustermark, cases, 1, each, device=device)
        assert judge(clustermark, path, "--criteria", name)["named"] == [("cluster", 1)] * floors
        assert judge(clustermark, path)["named"] == [("cluster", 1)] * ranges


@pytest.mark.parametrize(
    "variant", [{"trans": "nn"}, {"batch": 4}, {"groups": 8}, {"gap": 0.01}, {"fast_accum": True}]
)
def test_a_floor_holds_for_a_variant_only_if_it_names_it(clustermark, variant):
    slow = gemms(2, tflops=100)
    plain = {**slow.params, "trans": "tn", "batch": 1, "groups": 1, "gap": 0, "fast_accum": False}
    path = stored(clustermark, [slow.but(params=plain)], 1, 2)
    assert judge(clustermark, path)["verdict"] == "FAIL"
    cases = [slow.but(params={**plain, **variant}), slow.but(impl="mma")]
    path = stored(clustermark, cases, 1, 2)
    assert judge(clustermark, path)["verdict"] == "PASS"
    floor = {"workload": "gemm", "params": variant, "min": "200 TFLOP/s"}
    assert judge(clustermark, path, criteria={"floors": [floor]})["verdict"] == "FAIL"


def test_a_memory_bound_workload_has_a_floor_in_bytes(clustermark):
    path = stored(clustermark, [gemms(2).but(workload="rmsnorm", impl="cuda")], 1, 2)
    floors = [{"workload": "rmsnorm", "min": f"{least} GB/s"} for least in (200, 300)]
    verdicts = [judge(clustermark, path, criteria={"floors": [it]})["verdict"] for it in floors]
    assert verdicts == ["PASS", "FAIL"]


def warnings_of(clustermark, floors, *options):
    """What a dry run on 64 nodes says of each floor, or None."""
    lines = "".join(f"- {{{floor}}}\n" for floor in floors)
    (clustermark.folder / "slips.yaml").write_text(f"floors:\n{lines}")
    done = clustermark("check", "--dry-run", *LARGE, "--criteria=slips.yaml", *options)
    assert done.status == 0, done.err
    said = dict(re.findall(r"slips.yaml:(\d+) matches no test.* cannot pass: (.*)", done.err))
    return [said.get(str(2 + index)) for index in range(len(floors))]


@with_cuda
def test_the_plan_warns_of_floors_that_it_cannot_match(clustermark):
    product, ring = "workload: gemm, min: 1 TFLOP/s", "workload: all_reduce, min: 1 GB/s"
    expected = {
        "workload: gem, min: 1 TFLOP/s": "none is of the workload 'gem'",
        f"{product}, params: {{m: 8K, dtyp: bf16}}": "gemm: unknown parameter 'dtyp'; "
        "did you mean 'dtype'?",
        f"{product}, params: {{m: [1K, 2K]}}": "its 'm' is 1K or 2K, where the nearest gemm has 8K",
        "workload: gemm, min: 450 GB/s": "its 'min' is in B/s, where the nearest gemm has FLOP/s",
        "workload: all_reduce, min: 1 TFLOP/s": "its 'min' is in FLOP/s, "
        "where the nearest all_reduce has B/s",
        f"{ring}, ranks: 16, nodes: 1": "its 'ranks' is 16, "
        "where the nearest all_reduce has 8 or 64 or 512",
        f"{ring}, ranks: 64, nodes: 8": "its 'nodes' is 8, where the nearest all_reduce has 64",
        "workload: pair_scan, min: 1 GB/s, params: {links: node}, nodes: 2": "its 'nodes' is 2, "
        "where the nearest pair_scan has 1",
        f"{ring}, params: {{group: rail, timing: stream}}": None,
        f"{ring}, ranks: 512, nodes: 64, device: '*any*'": None,
        "workload: stream, min: 1 GB/s, ranks: 1": None,
        "workload: pair_scan, min_port_share: 30%": None,
        "workload: soak, min: 1 TFLOP/s, ranks: 1": None,
        "workload: soak, min: 1 TFLOP/s, ranks: 512": None,
    }
    assert warnings_of(clustermark, list(expected), "--level=3") == list(expected.values())
    assert "default 'trans'" in warnings_of(clustermark, [product], "trans=nn")[0]
    assert "matches no" not in clustermark("check", "--dry-run", *LARGE, "--criteria=h100-8").err


def test_a_floor_that_matches_no_result_says_which_part_missed(clustermark):
    path = stored(clustermark, [gemms(4), scan(4, 1), rings(4, 4, status="skipped")], 4, 1)
    floor = {"workload": "gemm", "min": "1 TFLOP/s"}
    misses = {
        "unknown parameter 'dtpye'; did you mean 'dtype'?": {**floor, "params": {"dtpye": "fp64"}},
        f"'device' is *A100*, where the nearest gemm has {H100}": {**floor, "device": "*A100*"},
        "'ranks' is 2, where the nearest gemm has 1": {**floor, "ranks": 2},
        "none is of the workload 'all_reduce'": {"workload": "all_reduce", "min": "1 GB/s"},
        "whose ports' rates are known": {"workload": "pair_scan", "min_port_share": "30%"},
    }
    found = judge(clustermark, path, criteria={"floors": list(misses.values())})["findings"]
    texts = [it["text"] for it in found if it["basis"] == "criteria"]
    assert [sum(words in text for text in texts) for words in misses] == [1] * len(misses), texts


def test_spellings_that_can_mean_only_one_thing(clustermark):
    params = {"size": 1 << 30, "group": "world", "in_place": False}
    path = stored(clustermark, [rings(8, 8, gb_per_s=1, params=params)], 1, 8)
    for units, limit in (("GB/S gB/s GBps", 400e9), ("Gb/S Gbps GBIT/S", 50e9)):
        for unit in units.split():
            floor = {"workload": "all-reduce", "params": {"in-place": False}, "min": f"400 {unit}"}
            rest = {"flat-fabric": True, "tolerance": {"host-copy": "5%"}, "allow": "power-limit"}
            criteria = {"floors": [floor], "model-ranges": False, **rest}
            (found,) = judge(clustermark, path, criteria=criteria)["findings"]
            assert found["reference"] == limit, unit


def test_a_near_miss_is_quoted_with_enough_digits(clustermark):
    path = stored(clustermark, [gemms(2, tflops=650.3, noise=0)], 1, 2)
    floors = [{"workload": "gemm", "min": "650.5 TFLOP/s"}]
    (found,) = judge(clustermark, path, criteria={"floors": floors})["findings"]
    assert "650.3 TFLOP/s, 0.03% under the limit of 650.5 TFLOP/s" in found["text"]


def test_the_first_releases_collectives_are_judged_by_their_bus_bandwidth(clustermark):
    params = {"dtype": "fp32", "size": 1 << 30, "cache": "cold", "seed": 1}
    verdict = judge(
        clustermark, stored(clustermark, [rings(8, 8, gb_per_s=200, params=params)], 1, 8)
    )
    (found,) = verdict["findings"]
    assert (found["basis"], found["figure"]) == ("model", pytest.approx(200e9, rel=0.02))


def test_floors(clustermark):
    path = stored(clustermark, [gemms(8, {6: 0.96}), scan(4, 2, halved(2, 3))], 4, 2)

    def under(**floor):
        return judge(clustermark, path, criteria={"floors": [floor]})

    wanted = {"workload": "gemm", "params": {"dtype": ["fp16", "BF16"], "m": "4K.."}}
    verdict = under(**wanted, device="*h100*", min="680 TFLOP/s", source="clause 7")
    assert verdict["named"] == [("node", 2), ("gpu", 4)]
    assert verdict["findings"][1]["reference"] == 680e12
    assert "clause 7" in verdict["findings"][1]["text"]
    assert under(workload="pair_scan", nodes=2, min="600 Gb/s")["named"] == [("node", 2)]
    late = under(workload="gemm", max_time="1.6 ms")["findings"][1]
    assert (late["unit"], late["reference"]) == ("s", pytest.approx(1.6e-3))
    assert late["figure"] == pytest.approx(1.636e-3, rel=0.005)
    for miss in (
        {"device": "*A100*"},
        {"params": {"dtyp": "bf16"}},
        {"min": "1 GB/s"},
        {"ranks": 2},
    ):
        assert under(**{"workload": "gemm", "min": "1 TFLOP/s", **miss})["named"][1:] == [
            ("untested",)
        ]


def test_a_tolerance_that_is_given_is_exact(clustermark):
    path = stored(clustermark, [gemms(8, {1: 0.96, 2: 0.8})], 1, 8)
    for tolerance, count in (("3%", 2), ("10 %", 1), ("25%", 0)):
        verdict = judge(clustermark, path, criteria={"tolerance": {"gpu": tolerance}})
        assert len(verdict["findings"]) == count


def test_a_baseline(clustermark):
    stored(clustermark, [gemms(8, {1: 1.03, 2: 0.97}), rings(8, 4)], 2, 4, "base.h5")
    dropped = gemms(8, {1: 0.96, 2: 0.96})
    path = stored(clustermark, [dropped, again(dropped, 0), rings(8, 4, gb_per_s=300)], 2, 4)
    verdict = judge(clustermark, path, "--criteria", "base.h5")
    assert [(it["kind"], it["basis"]) for it in verdict["findings"]] == [
        ("cluster", "baseline"),
        ("gpu", "baseline"),
    ]
    assert verdict["findings"][1]["ranks"] == [1]
    lax = {"baseline": "base.h5", "baseline_tolerance": "30%"}
    assert judge(clustermark, path, criteria=lax)["verdict"] == "PASS"
    others = stored(clustermark, [gemms(8, tflops=600)], 2, 4, first_node=5)
    assert judge(clustermark, others, "--criteria", "base.h5")["named"] == [("cluster", 5, 6)]
    unlike = stored(clustermark, [gemm(1, m=64)], 2, 4)
    assert judge(clustermark, unlike, "--criteria", "base.h5")["verdict"] == "INCOMPLETE"


def test_bad_criteria_are_refused_with_their_line(clustermark):
    path = stored(clustermark, [gemms(2)], 1, 2)
    for text, message in (
        ("flors: []", "did you mean 'floors'"),
        ("tolerance: {gpu: 0.08}", "a percentage"),
        ("allow: [pci]", "did you mean 'pcie'"),
        ("model_ranges: maybe", "true or false"),
        ("baseline: none.h5", "baseline: cannot read none.h5"),
        ("floors: [{workload: gemm, min: 600}]", "with its unit"),
        ("floors: [{workload: gemm, min: '1,5 TB/s'}]", "with its unit"),
        ("floors: [{workload: gemm, min: 1 GBPS}]", "tells bytes (GB/s) from bits"),
        ("floors: [{workload: gemm, min: 1 gbps}]", "tells bytes (GB/s) from bits"),
        ("{flat-fabric: true, flat_fabric: false}", "is given twice"),
        ("floors: [{workload: gemm}]", "needs one of"),
        ("floors: [{min: 1 GB/s}]", "needs a 'workload'"),
        ("floors: [{workload: gemm, min: 1 GB/s, params: {m: 9..2}}]", "goes down"),
    ):
        (clustermark.folder / "c.yaml").write_text(f"# ours\n{text}\n")
        done = run_from(clustermark, path, "--criteria", "c.yaml")
        assert done.status == 2 and "c.yaml:2" in done.err and message in done.err, done.err
    assert "did you mean 'h100-8'" in run_from(clustermark, path, "--criteria", "h100").err


@dataclass
class Steady(logs.Run):
    """Its rate is the same at each size, but for a dip at the first."""

    gb_per_s: float = 13.5
    dip: float = 1

    def halves(self):
        for half in super().halves():
            rate = self.gb_per_s * (self.dip if half["asked"] == self.sizes[0] else 1)
            time_us = half["size"] / rate / 1e3
            algbw, busbw = logs.rates(self.name, half["size"], time_us, self.ranks)
            yield {**half, "time_us": time_us, "algbw": algbw, "busbw": busbw}


def log(clustermark, name, hosts, minute=0, died=False, **settings):
    hosts = tuple(f"node{it:03d}" for it in hosts)
    run = Steady("sendrecv", hosts=hosts, sizes=tuple(1 << n for n in range(20, 25)), **settings)
    lines = run.header() + ([] if died else ["".join(row) for row in run.rows()] + run.footer())
    path = clustermark.folder / f"{name}.log"
    path.write_text("\n".join(lines) + "\n")
    os.utime(path, (1e9 + 60 * minute,) * 2)
    return path


def imported(clustermark, name, *paths):
    assert clustermark("import", *paths, "-o", name).status == 0
    return name


def test_logs_of_pairs_give_links_and_few_hosts_to_exclude(clustermark):
    settings = {pair: {"gb_per_s": 1} for pair in ((1, 2), (2, 3), (2, 4), (5, 6))}
    settings.update({(3, 7): {"died": True}, (4, 7): {"dip": 0.3}})
    pairs = itertools.combinations(range(1, 8), 2)
    paths = [
        log(clustermark, n, pair, 5 * n, **settings.get(pair, {})) for n, pair in enumerate(pairs)
    ]
    verdict = judge(clustermark, imported(clustermark, "a.h5", *paths))
    links = [("link", 1, 2), ("link", 2, 3), ("link", 2, 4), ("link", 5, 6)]
    assert (verdict["named"], verdict["exclude"]) == ([*links, ("untested", 3, 7)], "node[002,005]")
    reruns = [log(clustermark, f"again{pair}", pair, 999) for pair in ((3, 7), (6, 5))]
    assert judge(clustermark, imported(clustermark, "b.h5", *reruns), "a.h5")["named"] == links[:3]


def test_a_floor_for_a_nodes_group_holds_for_a_log_of_one_node(clustermark):
    floors = [{"workload": "sendrecv", "params": {"group": "node"}, "min": "300 GB/s"}]
    for hosts, verdict in (([1, 1], "FAIL"), ([1, 2], "INCOMPLETE")):
        path = imported(clustermark, f"{verdict}.h5", log(clustermark, "a", hosts, gb_per_s=200))
        assert judge(clustermark, path, criteria={"floors": floors})["verdict"] == verdict


def test_a_log_replaces_another_only_if_it_is_clearly_later(clustermark):
    nodes = [log(clustermark, n, [n] * 4, gb_per_s=200 if n == 2 else 360) for n in (1, 2, 3)]
    imported(clustermark, "a.h5", *nodes)
    for minute, named in ((-5, [("node", 2)]), (0.5, [("node", 2)]), (5, [])):
        rerun = log(clustermark, "rerun", [2] * 4, minute, gb_per_s=360)
        assert (
            judge(clustermark, "a.h5", imported(clustermark, f"b{minute}.h5", rerun))["named"]
            == named
        )
