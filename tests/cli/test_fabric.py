"""Groups, pairs and the fabric's workloads on the CPUs of one node."""

import itertools
import re
import socket

import h5py
import numpy as np
import pytest
from cases import LAME, planted

SMALL = {"size": 1024, "cache": "hot"}


def by_case(outcome):
    return [list(rows) for _, rows in itertools.groupby(outcome.rows, lambda row: row["case"])]


def stored(outcome, case, name):
    with outcome.file() as results:
        return results[f"cases/{case:06d}/{name}"][:]


def ends(pairs):
    return sorted(zip(pairs["source"], pairs["destination"]))


@pytest.mark.leaks
def test_each_group_has_a_row_of_its_own(clustermark):
    case = {"workload": "all_reduce", **SMALL}
    suite = clustermark.suite(
        {**case, "group": 2, "seed": planted("slow_ranks", 3)},
        {**case, "group": 3, "seed": planted("wrong", 5)},
        {**case, "group": ["node", "rail", 4, 8, 1, "world", 6, 2], "seed": 0},
        timing="isolated",
    )
    outcome = clustermark.run(suite, ranks=6, program=LAME)
    slow, wrong, node, *impossible, world, whole, again = by_case(outcome)
    assert [(r["group"], r["ranks"], r["time_s"]) for r in slow] == [
        (0, 2, 1e-3),
        (1, 2, 4e-3),
        (2, 2, 1e-3),
    ]
    assert {r["busbw_bytes_per_s"] / r["bytes_per_s"] for r in slow} == {1}
    assert list(stored(outcome, 0, "group")) == [0, 0, 1, 1, 2, 2]
    assert list(stored(outcome, 0, "rank_median_s")) == [1e-3, 1e-3, 4e-3, 4e-3, 1e-3, 1e-3]

    assert [(r["status"], r["time_s"] is None) for r in wrong] == [("ok", False), ("wrong", True)]
    assert wrong[1]["reason"].startswith("rank 5 on ") and outcome.status == 1
    assert list(stored(outcome, 1, "wrong")["rank"]) == [5]
    assert list(np.isnan(stored(outcome, 1, "time_s")).all(axis=1)) == [False] * 3 + [True] * 3

    assert [(r["status"], r["reason"]) for (r,) in impossible] == [
        ("skipped", "group=rail needs 2 nodes, and the job has 1"),
        ("skipped", "6 ranks do not divide into groups of 4: 2 would be left over"),
        ("skipped", "group=8 needs more ranks than the job's 6"),
        ("skipped", "a group needs at least 2 ranks"),
    ]
    assert [(r["group"], r["ranks"]) for (r,) in (node, world, whole)] == [
        (0, 6),
        (None, 6),
        (0, 6),
    ]
    assert [r["status"] for r in again] == ["ok"] * 3
    with outcome.file() as results:
        assert results["cases/000001"].attrs["status"] == "wrong"
        assert " group=2 " in results["cases/000000"].attrs["key"]
        assert "group" not in results[f"cases/{world[0]['case']:06d}"].attrs["key"]

    table = clustermark("show", outcome.path).out
    assert table.startswith("6 ranks on 1 node") and table.count("\nall_reduce") == 1
    (marked,) = (line for line in table.splitlines() if "SLOW" in line)
    assert re.search(r" 1 +4.00 ms .* SLOW \(25%\)$", marked)

    with h5py.File(outcome.path, "r+") as results:
        many = np.repeat(results["summary"][:1], 40)
        many["group"], many["time_s"] = range(40), 1e-3 * (1 + np.arange(40) / 400)
        many["time_s"][[7, 8]], many["time_ci"][8] = 5e-3, 0.9
        del results["summary"]
        results["summary"] = many
    lines = clustermark("show", outcome.path).out.splitlines()
    assert [int(line.split()[0]) for line in lines[4:-1]] == [0, 7, 8, 21, *range(32, 40)]
    assert [line.split()[0] for line in lines if "SLOW" in line] == ["7"]
    assert lines[-1].startswith("  the 10 worst of 40 groups, the median and the best")


def test_groups_start_together_and_load_the_fabric_until_the_last_is_done(clustermark):
    line = ("all_reduce", "size=1K", "cache=hot", "group=2", f"seed={planted('late', 3)}")
    sampling = ("--samples", 4, "--warmup", 1, "--timing", "isolated")
    outcome = clustermark.run(*line, *sampling, ranks=4, program=LAME)
    with outcome.file() as results:
        offset_s = results["launches/0/ranks"]["clock_offset_s"][0]
    events = {
        (int(rank), event): (float(time) + offset_s, int(iterations))
        for rank, event, time, iterations in re.findall(r"rank (\d) (\w+) (\S+) (\d+)", outcome.err)
    }
    start_s, time_s = stored(outcome, 0, "start_s"), stored(outcome, 0, "time_s")
    assert start_s.shape == (4, 4)
    assert start_s[0, 0] > events[3, "ready"][0] + 0.1  # after its checked iteration and warm-up
    done_s, iterations = events[0, "done"]
    assert done_s > start_s[3, -1] + time_s[3, -1] and iterations > 1 + 1 + 4


@pytest.mark.parametrize(
    "case", [{"workload": "all_reduce", "group": 2}, {"workload": "pair_scan"}], ids=str
)
def test_a_signal_to_one_rank_stops_every_team(clustermark, case):
    """No team would end by itself before the test's own limit."""
    endless = {**case, **SMALL, "seed": planted("signal", 3), "seconds": 1e5}
    suite = clustermark.suite({"workload": "latency", **SMALL}, endless)
    outcome = clustermark.run(suite, ranks=4, program=LAME)
    assert outcome.status == 3 and "stopped by SIGUSR1 to rank 3" in outcome.err
    shown = clustermark("show", outcome.path, "--format", "json").rows
    assert [row["workload"] for row in shown] == ["latency"]


def test_a_scan_meets_every_pair_once_and_names_what_is_slow(clustermark):
    scan = {"workload": "pair_scan", "window": 2, **SMALL}
    faults = [planted("slow_ranks"), planted("slow_ranks", 2), planted("slow_link", 1, 4)]
    suite = clustermark.suite(
        {**scan, "seed": [*faults, planted("wrong", 4)]},
        {**scan, "seed": 0, "rounds": 2},
        {**scan, "links": "rail"},
        timing="isolated",
    )
    outcome = clustermark.run(suite, ranks=5, program=LAME)
    healthy, rank, link, wrong, sampled, no_rail = outcome.rows
    pairs = stored(outcome, 1, "pairs")
    assert ends(pairs) == list(itertools.combinations(range(5), 2))
    for number in range(5):
        playing = pairs[pairs["round"] == number]
        assert len({*playing["source"], *playing["destination"]}) == 4
    touches = (pairs["source"] == 2) | (pairs["destination"] == 2)
    assert list(pairs["time_s"]) == list(np.where(touches, 2e-3, 5e-4))
    assert list(pairs["bytes_per_s"]) == list(2048 / pairs["time_s"])
    assert set(pairs["hops"]) == {0} and set(pairs["status"]) == {b"ok"}

    host = pairs["source_host"][0].decode()
    suspect = {"within_node": True, "share": 0.25}
    assert (healthy["metrics"]["slow"], healthy["metrics"]["sampled"]) == ([], False)
    assert rank["metrics"]["slow"] == [
        {"kind": "rank", "hosts": [host], "ranks": [2], "pairs": 4, **suspect}
    ]
    assert link["metrics"]["slow"] == [
        {"kind": "link", "hosts": [host, host], "ranks": [1, 4], "pairs": 1, **suspect}
    ]
    assert (rank["time_s"], rank["metrics"]["worst_time_s"]) == (5e-4, 2e-3)
    assert rank["time_mean_s"] == pytest.approx(pairs["time_mean_s"].mean())
    assert (rank["metrics"]["slow_hosts"], link["metrics"]["slow_hosts"]) == (host, "")

    assert (wrong["status"], wrong["time_s"]) == ("wrong", None)
    assert re.match(r"between ranks \d and 4: rank 4 on ", wrong["reason"])
    pairs = stored(outcome, 3, "pairs")
    assert list(pairs["status"]) == [b"wrong" if d == 4 else b"ok" for d in pairs["destination"]]
    assert list(np.isnan(pairs["time_s"])) == list(pairs["destination"] == 4)
    assert list(stored(outcome, 3, "wrong")["rank"]) == [4]

    assert [sampled["metrics"][key] for key in ("rounds", "pairs", "sampled")] == [2, 4, True]
    assert no_rail["reason"] == "links=rail needs 2 nodes, and the job has 1"

    table = " ".join(clustermark("show", outcome.path).out.split())
    assert "seed=0: all 10 pairs in 5 rounds; none is under 70% of the usual rate" in table
    assert f"SLOW rank 2 on {host}: all its 4 pairs in the node, at best 25% of the" in table
    assert f"SLOW link from rank 1 on {host} to rank 4 on {host}: 25% of the" in table
    assert table.count("SLOW") == 2 and "a sample of 4 pairs in 2 rounds" in table


@pytest.mark.leaks
def test_figures_follow_their_definitions(clustermark):
    """An iteration takes 1 ms by the faked clock. Rank 4 has no partner."""
    common = {"size": 1000, "cache": "hot", "seed": 0}
    suite = clustermark.suite(
        {"workload": "latency", **common},
        {"workload": "bandwidth", "window": 8, **common},
        {"workload": "bidirectional", "window": 8, **common},
        {"workload": "incast", "root": 2, **common},
        {"workload": "bisection", "window": 1, "rounds": 3, **common},
        {"workload": "congestion", "load": "incast", "load_size": 64, **common},
        {
            "workload": "halo",
            "method": "pack",
            "nx": 4,
            "ny": 3,
            "nz": 2,
            "cache": "hot",
            "seed": 0,
        },
        timing="isolated",
    )
    outcome = clustermark.run(suite, ranks=5, program=LAME)
    latency, bandwidth, both, incast, random, worst, congestion, halo = outcome.rows
    figures = ("time_s", "bytes_per_s", "busbw_bytes_per_s")
    assert [latency[name] for name in figures] == pytest.approx([5e-4, 2e6, 2e6])
    assert [bandwidth[name] for name in figures] == pytest.approx([1.25e-4, 8e6, 8e6])
    assert [both[name] for name in figures] == pytest.approx([1.25e-4, 16e6, 8e6])
    assert [incast[name] for name in figures] == pytest.approx([1e-3, 4e6, 4e6])
    assert bandwidth["metrics"]["total_bytes_per_s"] == pytest.approx(16e6)
    assert ends(stored(outcome, 0, "pairs")) == [(0, 2), (1, 3)]
    assert list(stored(outcome, 0, "group")) == [0, 0, 0, 0, -1]
    assert list(np.isnan(stored(outcome, 0, "time_s")[:, 0])) == [False] * 4 + [True]

    assert (random["metrics"]["pairs"], worst["metrics"]["pairs"]) == (6, 2)
    assert random["metrics"]["total_bytes_per_s"] == pytest.approx(4e6)
    assert ends(stored(outcome, 5, "pairs")) == [(0, 3), (1, 4)]

    pairs = stored(outcome, 6, "pairs")
    assert (ends(pairs), list(pairs["round"])) == ([(0, 2), (0, 2)], [0, 1])
    metrics = congestion["metrics"]
    assert (metrics["quiet_time_s"], metrics["p99_s"], metrics["slowdown"]) == (5e-4, 5e-4, 1)
    assert metrics["load_bytes_per_s"] > 0

    # On a grid of 1 x 1 x 5 only the two layers across z leave a rank.
    assert [halo["metrics"][f"ranks_{axis}"] for axis in "xyz"] == [1, 1, 5]
    assert halo["bytes"] == 8 * (6 * 5 * 4 - 4 * 3 * 2)
    assert halo["busbw_bytes_per_s"] == pytest.approx(8 * 2 * 6 * 5 / 1e-3)

    names = set()
    with outcome.file() as results:
        for case in results["cases"].values():
            names.update(case, *(item.dtype.names or () for item in case.values()))
    manual = (clustermark.source / "docs/file-format.md").read_text()
    assert "destination_host" in names and names <= set(re.findall(r"\w+", manual))
    manual += (clustermark.source / "docs/fabric.md").read_text()
    assert {name for row in outcome.rows for name in row["metrics"]} <= set(
        re.findall(r"\w+", manual)
    )
    assert max(map(len, clustermark("show", outcome.path).out.splitlines())) <= 100
    assert clustermark("report", outcome.path).status == 0


@pytest.mark.leaks
def test_odd_sizes_cold_buffers_and_grids_in_three_dimensions(clustermark):
    halo = {"workload": "halo", "dtype": ["fp32", "fp64"], "cache": "hot"}
    suite = clustermark.suite(
        {"workload": "latency", "size": [1, 4099], "cache": "hot"},
        {"workload": "bidirectional", "size": 7, "window": 9, "cache": "hot"},
        {"workload": "incast", "size": 3, "root": 1, "group": 4, "cache": "hot"},
        {"workload": "congestion", "size": 5, "load_size": 9, "cache": "hot"},
        {**halo, "nx": 11, "ny": 2, "nz": 5, "width": 2},
        {**halo, "nx": 1, "group": 4},
        {**halo, "nx": 48, "width": 5, "dtype": "fp32", "method": "pack", "cache": "cold"},
        samples=1,
    )
    outcome = clustermark.run(suite, ranks=8, env={"OMP_NUM_THREADS": "2"})
    assert {row["status"] for row in outcome.rows} == {"ok"}, outcome.err
    assert [outcome.rows[-1]["metrics"][f"ranks_{axis}"] for axis in "xyz"] == [2, 2, 2]
    row, time_s = outcome.rows[0], stored(outcome, 0, "pairs")["time_s"]
    assert (row["time_s"], row["metrics"]["usual_time_s"]) == (np.median(time_s), time_s.min())
    samples_s = stored(outcome, 0, "time_s")[:, 0]
    assert list(time_s) == list(np.maximum(samples_s[:4], samples_s[4:]))
    assert row["time_mean_s"] == pytest.approx(samples_s[:4].mean())


def test_a_dry_run_plans_one_team(clustermark):
    def plan(*line):
        return clustermark("run", *line, "--dry-run", "--ranks", 12, "--format", "json")

    four, five = plan("all_gather", "size=1000", "group=4,5").rows
    assert (four["ranks"], four["bytes"], four["metrics"]["groups"]) == (4, 960, 3)
    assert five["reason"] == "12 ranks do not divide into groups of 5: 2 would be left over"
    refused = plan("halo", "nx=2", "width=3")
    assert refused.status == 2 and "width must not be more than nx" in refused.err


def test_the_topology_file_is_found_read_and_refused(clustermark):
    host, folder = socket.gethostname(), clustermark.folder
    line = ("gemm", "m=8", "n=8", "k=8", "cache=hot", "--samples", 1, "--warmup", 0)

    def switch(outcome):
        with outcome.file() as results:
            return results["launches/0/ranks"]["switch"][0].decode()

    (folder / "topology.conf").write_text("SwitchName=top Switches=leaf\nInclude leaves.conf\n")
    (folder / "leaves.conf").write_text(f"SwitchName=leaf Nodes=other[1-4],{host}\n")
    site = {"SLURM_CONF": str(folder / "slurm.conf"), "SLURM_TOPOLOGY_ADDR": f"s1.s0.{host}"}
    assert switch(clustermark.run(*line, env=site)) == "top.leaf"

    (folder / "leaves.conf").write_text("\nSwitchName=leaf Nodes=n[4-1]\n")
    fault = "leaves.conf:2: in the host list 'n[4-1]': the range 4-1 goes down"
    found = clustermark.run(*line, env=site)
    assert (found.status, switch(found)) == (0, "s1.s0") and fault in found.err
    named = clustermark.run(*line, "--topology", "topology.conf", ranks=2)
    assert named.status == 2 and f"--topology: {fault}" in named.err
    assert not named.path.exists()

    (folder / "leaves.conf").write_text("SwitchName=leaf Nodes=elsewhere\n")
    named = clustermark.run(*line, "--topology", "topology.conf")
    assert named.status == 2 and f"has none of this job's nodes ({host})" in named.err
