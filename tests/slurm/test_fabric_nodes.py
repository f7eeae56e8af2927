"""Groups and pairs across nodes, switches and a shaped link."""

import itertools
import json

import h5py
import pytest

# The switches do not follow the nodes' names.
TREE = """
SwitchName=left Nodes=node[1,3]
SwitchName=right Nodes=node[2,4]
SwitchName=top Switches=left,right
"""
SMALL = {"size": 1024, "cache": "hot"}


def run(cluster, launcher, *arguments, backend="cpu"):
    """Gives the process, each case's rows, and the file."""
    line = ("run", *arguments, "--backend", backend, "--format", "json", "-o", "out.h5")
    done = cluster(*cluster.on(backend), "srun", *launcher, cluster.program, *line)
    assert done.returncode == 0, done.stderr
    cases = itertools.groupby(json.loads(done.stdout), lambda row: row["case"])
    return done, [list(rows) for _, rows in cases], h5py.File(cluster.folder / "out.h5")


def metrics(rows, *names):
    return [tuple(row["metrics"][name] for name in names) for row in rows]


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
def test_nodes_rails_and_hops(clustermark, cluster, backend):
    (cluster.folder / "tree.conf").write_text(TREE)
    suite = clustermark.suite(
        {"workload": "all_reduce", "group": ["node", "rail", 4], **SMALL},
        {"workload": "pair_scan", "window": 1, **SMALL},
        {"workload": "bisection", "pairing": "worst", "window": 1, **SMALL},
        samples=1,
    )
    # Dealt out like cards, so that a node's ranks are not consecutive.
    launcher = ("-N4", "--ntasks-per-node=2", "--distribution=cyclic")
    _, cases, results = run(cluster, launcher, suite, "--topology", "tree.conf", backend=backend)
    node, rail, four, scan, bisection = cases
    assert metrics(node, "hosts", "hops") == [(f"node{i}", 0) for i in range(1, 5)]
    assert (
        metrics(rail, "hosts", "hops") == metrics(four, "hosts", "hops") == [("node[1-4]", 3)] * 2
    )
    assert [(row["ranks"], row["nodes"]) for row in (node[0], rail[0])] == [(2, 1), (4, 4)]
    assert metrics(scan, "hops", "pairs", "rounds") == [(0, 4, 4), (1, 4, 4), (3, 8, 4)]
    assert [row["group"] for row in scan] == [0, 1, 2]
    assert metrics(bisection, "hops", "pairs") == [(3, 4)]
    with results:
        ranks, pairs = results["launches/0/ranks"][:], results["cases/000003/pairs"][:]
        assert list(results["cases/000000/group"]) == [0, 1, 2, 3] * 2
        assert list(results["cases/000001/group"]) == list(ranks["local_rank"])
    assert list(ranks["switch"]) == [b"top.left", b"top.right"] * 4
    for pair in pairs:
        a, b = ranks[pair["source"]], ranks[pair["destination"]]
        assert (pair["source_host"], pair["destination_host"]) == (a["host"], b["host"])
        if a["host"] == b["host"]:
            assert (pair["hops"], pair["rail"]) == (0, -1)
        else:
            assert pair["hops"] == (1 if a["switch"] == b["switch"] else 3)
            assert pair["rail"] == a["local_rank"] == b["local_rank"]


def test_uneven_nodes_and_switches_from_the_address(clustermark, cluster):
    suite = clustermark.suite(
        {"workload": "all_reduce", "group": "node", **SMALL},
        {"workload": "pair_scan", "window": 1, **SMALL},
        samples=1,
    )
    address = (
        'export SLURM_TOPOLOGY_ADDR="top.s$((SLURM_NODEID / 2)).$SLURMD_NODENAME" '
        'SLURM_TOPOLOGY_ADDR_PATTERN=switch.switch.node; exec "$@"'
    )
    tasks = ("-n5", "--distribution=arbitrary", "--nodelist=node1,node1,node2,node2,node3")
    launcher = (*tasks, "bash", "-c", address, "-")
    done, (node, scan), results = run(cluster, launcher, suite)
    results.close()
    assert [(row["ranks"], row["status"]) for row in node] == [(2, "ok"), (2, "ok"), (1, "skipped")]
    assert "group=node gives groups of 1 to 2 ranks" in done.stderr
    assert metrics(scan, "hops", "pairs") == [(0, 2), (1, 2), (3, 2)]


def test_a_scan_names_the_node_whose_link_is_shaped_and_no_other(clustermark, cluster):
    """An iteration takes 0.25 s or more through the shaped link, and 1 ms or so through another.

    Noise cannot make another node slow with all its partners: of the three healthy pairs, each
    healthy node is in the best or the second best, which is the usual.
    """
    bucket = ("root", "tbf", "rate", "8mbit", "burst", "16k", "latency", "2s")
    assert cluster("tc", "qdisc", "add", "dev", "node3", *bucket).returncode == 0
    try:
        line = ("pair_scan", "size=256K", "window=1", "cache=hot", "--timing=isolated")
        _, ((row,),), results = run(cluster, ("-N4", "-n4"), *line, "--samples=3", "--warmup=1")
    finally:
        cluster("tc", "qdisc", "del", "dev", "node3", "root")
    with results:
        pairs = results["cases/000000/pairs"][:]
    shaped = (pairs["source_host"] == b"node3") | (pairs["destination_host"] == b"node3")
    assert shaped.sum() == 3 and pairs["time_s"][shaped].min() > pairs["time_s"][~shaped].max()
    assert row["metrics"]["slow_hosts"] == "node3"
    table = clustermark("show", "out.h5").out
    assert "SLOW node node3: all its 3 pairs with other nodes" in table
    assert table.count("SLOW node") == 1
