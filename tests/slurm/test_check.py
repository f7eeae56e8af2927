"""`check` from end to end on four nodes: each planted fault is named, and nothing else."""

import json

import pytest
from checks import LENIENT, TINY, Stored, blamed, timed_ranks

NODES = ("--nodes=4", "--ntasks-per-node=2")


@pytest.fixture
def check(cluster):
    (cluster.folder / "lenient.yaml").write_text(LENIENT)

    def run(*arguments, backend="cuda", shape=NODES, fault=""):
        line = ("check", *arguments, "--criteria=lenient.yaml", "--format=json", "-o", "out.h5")
        launcher = (*cluster.on(backend), "srun", *shape, cluster.program)
        done = cluster(*launcher, *line, "--backend", backend, env={"EMULATOR_FAULT": fault})
        assert done.stdout, done.stderr
        return done.returncode, json.loads(done.stdout), Stored(cluster.folder / "out.h5")

    return run


def test_the_healthy_cluster_passes(check):
    status, verdict, stored = check("--level=3", "--seconds=1", *TINY, "--expect=node[1-4]")
    assert (status, verdict["findings"], stored.left_out()) == (0, [], {})
    assert [timed_ranks(case) for case in stored.cases[:10]] == [list(range(8))] * 10


def test_a_slow_a_throttled_and_a_bit_flipping_gpu_are_each_named(check):
    status, verdict, stored = check(*TINY, fault="slow:1@node1,throttle:0@node2,bitflip:1@node4")
    named = [("gpu", ["node1"], [1]), ("gpu", ["node2"], [2]), ("gpu", ["node4"], [7])]
    assert (status, blamed(verdict), verdict["exclude"]) == (1, named, "node[1-2,4]")
    slow, throttled, flipping = (
        next(f for f in verdict["findings"] if (f["kind"], f["ranks"]) == ("gpu", [rank]))
        for rank in (1, 2, 7)
    )
    assert slow["uuid"] == stored.ranks[1]["uuid"].decode() and slow["retests"] > 0
    assert slow["margin"] == pytest.approx(1 / 3 - 1, abs=0.05)
    assert "thermal" in throttled["evidence"] and "thermal" not in (slow["evidence"] or "")
    assert flipping["basis"] in ("wrong", "checksum")
    assert timed_ranks(stored.planned("all_reduce")[-1]) == list(range(7))


def test_dead_and_missing_gpus_are_named_and_the_rest_keep_their_rails(check):
    status, verdict, stored = check(*TINY, fault="dead:0@node1,missing:0@node3")
    assert (status, verdict["exclude"]) == (1, "node[1,3]")
    assert [hosts for _, hosts, _ in blamed(verdict)] == [["node1"], ["node3"]]
    first_slot = stored.ranks[1]["pci"]
    assert [(row["local_rank"], row["pci"]) for row in stored.absent] == [(0, first_slot)] * 2
    assert list(stored.ranks["local_rank"]) == [1, 0, 1, 1, 0, 1]
    between = stored.planned("pair_scan")[1]["pairs"]
    assert sorted(between["rail"]) == [0] + [1] * 6
    assert list(stored.ranks["pci"][between["source"]]) == list(
        stored.ranks["pci"][between["destination"]]
    )
    assert timed_ranks(stored.planned("gemm")[0]) == list(range(6))


def test_too_many_ranks_on_a_whole_node_are_the_launchs_fault(cluster):
    uneven = ("srun", "-N2", "-n4", "--distribution=plane=3")
    done = cluster(*cluster.on("cuda"), *uneven, cluster.program, "check", *TINY)
    assert (done.returncode, done.stdout) == (2, "") and "3 ranks see 2 GPUs" in done.stderr


def test_a_shaped_link_is_named(check, cluster):
    """A message from node2 to node3 takes 260 ms. The rest take 13, so that load hardly counts."""
    (cluster.folder / "lenient.yaml").write_text(
        "tolerance: {gpu: 99.99%, link: 80%, collective: 99%}"
    )
    nodes = [f"node{number}" for number in range(1, 5)]
    shapes = [f"qdisc add dev {node} root handle 1: htb default 1" for node in nodes]
    shapes += [f"class add dev {node} parent 1: classid 1:1 htb rate 160mbit" for node in nodes]
    shapes += [
        "class add dev node3 parent 1: classid 1:2 htb rate 8mbit",
        "filter add dev node3 parent 1: protocol ip u32 match ip src 10.77.0.2 flowid 1:2",
    ]
    try:
        for shape in shapes:
            assert cluster("tc", *shape.split()).returncode == 0
        line = ("m=32", "n=32", "k=32", "size=256K", "window=1", "cache=hot", "--samples=2")
        status, verdict, stored = check(*line, backend="cpu", shape=("-N4", "-n4"))
    finally:
        for node in nodes:
            cluster("tc", "qdisc", "del", "dev", node, "root")
    assert (status, blamed(verdict)) == (1, [("link", ["node2", "node3"], [1, 2])])
    assert verdict["findings"][0]["certain"] and verdict["findings"][0]["retests"] == 2
    assert "pair_scan" in {case["workload"] for case in stored.retests()}
