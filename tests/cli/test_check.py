"""A live `check` on the CPUs of one node. The lame program fakes its clock: nothing is timed."""

import json
import socket
import xml.etree.ElementTree as ET

import pytest
from cases import LAME, planted
from checks import TINY, Stored, blamed, timed_ranks

HOST = socket.gethostname()


@pytest.fixture
def plan(clustermark):
    def dry_run(*arguments):
        done = clustermark("check", "--dry-run", "--backend=cuda", "--format=json", *arguments)
        assert done.status == 0, done.err
        left_out = [line for line in done.err.splitlines() if "left out" in line]
        return done.rows, left_out

    return dry_run


@pytest.fixture
def check(clustermark):
    def run(*arguments, fault=("slow_ranks",), ranks=4, sizes=TINY):
        seed = [f"seed={planted(*fault)}"] if fault else []
        line = ("check", *sizes, *seed, "--backend=cpu", "--format=json", "-o", "out.h5")
        path = clustermark.folder / "out.h5"
        return clustermark(*line, *arguments, ranks=ranks, program=LAME, path=path)

    return run


def describe(row):
    return " ".join(filter(None, [row["workload"], *map(row["params"].get, ("group", "links"))]))


def test_each_level_holds_the_one_before(plan):
    size = ("--nodes", 4, "--ranks", 32)
    one, two, three = (plan("--level", level, *size) for level in (1, 2, 3))
    assert one[1] == two[1] == three[1] == []
    assert plan(*size) == two
    assert two[0][: len(one[0])] == three[0][: len(one[0])] == one[0]
    assert [describe(row) for row in one[0]] == [
        *("gemm", "stream", "host_copy", "host_copy", "all_reduce node", "pair_scan node")
    ]
    fabric = ["pair_scan rail", "all_reduce rail", "all_reduce world"]
    assert [describe(row) for row in two[0][len(one[0]) :]] == fabric
    assert [describe(row) for row in three[0][len(one[0]) :]] == fabric + ["soak world"] * 10
    assert [rows[len(one[0])]["params"]["rounds"] for rows, _ in (two, three)] == ["auto", "all"]


@pytest.mark.parametrize(
    ("size", "kept", "reason"),
    [
        (("--ranks=8",), ["all_reduce node", "pair_scan node"], "no second node"),
        (("--nodes=8",), ["pair_scan rail", "all_reduce rail"], "no node has a second GPU"),
    ],
)
def test_what_does_not_apply_is_left_out(plan, size, kept, reason):
    rows, left_out = plan(*size)
    assert [describe(row) for row in rows[4:]] == [*kept, "all_reduce world"]
    assert len(left_out) == 2 and all(reason in line for line in left_out)


@pytest.mark.parametrize(("seconds", "slices"), [(0.5, 1), (10, 4), (3600, 60), (10**7, 1000)])
def test_a_soak_is_cut_into_slices_with_inputs_of_their_own(plan, seconds, slices):
    rows, _ = plan("--level=3", "--seconds", seconds)
    seeds = [row["params"]["seed"] for row in rows if row["workload"] == "soak"]
    assert len(seeds) == len(set(seeds)) == slices


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--level=4",), "--level must be 1, 2 or 3"),
        (("--level=1", "--suite=quick"), "give one"),
        (("old.h5",), "a results file goes after --from"),
        (("--seconds=0",), "--seconds"),
        (("nonsense=1",), "unknown key 'nonsense'"),
        (("--expect=n[1-",), "--expect"),
        (("--criteria=absent.yaml",), "absent.yaml"),
        (("--junit=absent/out.xml",), "--junit: cannot write"),
        (("--junit=a", "-o", "a"), "both name a"),
        (("--nodes=2", "--ranks=3"), "do not divide"),
        (("--suite=latency",), "no test of latency applies"),
    ],
)
def test_bad_usage(clustermark, arguments, message):
    done = clustermark("check", "--dry-run", *arguments)
    assert (done.status, done.out) == (2, "") and message in done.err


def test_bad_criteria_or_options_measure_nothing(clustermark):
    for line in (("--criteria=absent.yaml",), ("--from",), ("--from", "a.h5", "--level=1")):
        assert clustermark("check", *line).status == 2
    assert not list(clustermark.folder.iterdir())


@pytest.mark.leaks
def test_one_rank_without_a_launcher_passes_and_lists_the_rest(check, clustermark):
    done = check("--level=3", "--seconds=0.2", "--junit=out.xml", "--label=new", ranks=0)
    assert (done.status, done.rows["verdict"], done.rows["findings"]) == (0, "PASS", []), done.err
    stored = Stored(done.path)
    assert [case["workload"] for case in stored.cases] == ["gemm", "stream", "soak"]
    assert [row["stop_reason"] for row in stored.summary] == [b"samples", b"samples", b"seconds"]
    assert (stored.attrs["verdict"], stored.launch["check_level"]) == ("PASS", 3)
    assert len(stored.left_out()) == 7
    assert ET.parse(clustermark.folder / "out.xml").find(".//testcase") is not None


def test_a_node_that_is_expected_and_not_there_is_no_pass(check, clustermark):
    done = check("--level=1", f"--expect={HOST},other", ranks=0)
    assert done.status in (1, 3) and [f["hosts"] for f in done.rows["findings"]] == [["other"]]
    assert clustermark("check", "--from", done.path, "--format=json").rows == done.rows


def test_a_skip_that_the_hardware_does_not_explain_is_no_pass(check):
    done = check("--level=1", ranks=0, sizes=("m=8", "n=8", "k=8", "size=1T", "--samples=1"))
    assert (done.status, done.rows["verdict"]) == (3, "INCOMPLETE")
    assert ["stream" in finding["test"] for finding in done.rows["findings"]] == [True]


@pytest.mark.leaks
def test_a_slow_rank_is_measured_again_and_blamed_alone(check, clustermark):
    done = check("--level=1", fault=("slow_ranks", 2))
    assert (done.status, blamed(done.rows)) == (1, [("gpu", [HOST], [2])]), done.out
    stored = Stored(done.path)
    assert {"gemm", "stream"} <= {case["workload"] for case in stored.retests()}
    assert all(case["key"] == stored.cases[case["retest_of"]]["key"] for case in stored.retests())
    assert len(stored.findings) == len(done.rows["findings"])
    assert clustermark("check", "--from", done.path, "--format=json").rows == done.rows
    assert clustermark("show", done.path).status == 0

    again = check("--level=1", "--resume", fault=("slow_ranks", 2))
    assert (again.status, again.rows) == (1, done.rows)
    assert len(Stored(done.path).cases) == len(stored.cases)


def test_a_slow_link_is_tried_again_in_rounds_of_disjoint_pairs(check, clustermark):
    suite = clustermark.suite({"workload": "pair_scan", "window": 1, "size": 64, "cache": "hot"})
    done = check("--suite", suite, fault=("slow_link", 1, 3), sizes=())
    assert (done.status, blamed(done.rows)) == (1, [("link", [HOST], [1, 3])]), done.out
    pairs = Stored(done.path).retests()[0]["pairs"]
    assert (1, 3) in zip(pairs["source"], pairs["destination"], strict=True)
    ends = [(pair["round"], pair[end]) for pair in pairs for end in ("source", "destination")]
    assert len(ends) == len(set(ends))


@pytest.mark.leaks
@pytest.mark.parametrize(("fault", "status"), [("wrong", b"wrong"), ("lost", b"failed")])
def test_a_bad_device_costs_the_others_nothing(check, fault, status):
    done = check(fault=(fault, 0))
    assert (done.status, blamed(done.rows)) == (1, [("gpu", [HOST], [0])]), done.out + done.err
    stored = Stored(done.path)
    assert [timed_ranks(case) for case in stored.cases[:5]] == [[1, 2, 3]] * 5
    first = stored.summary[stored.summary["case"] == 0]
    assert [(row["ranks"], row["status"]) for row in first] == [(3, b"ok"), (1, status)]
    assert list(stored.cases[0]["group"]) == [1, 0, 0, 0]


def test_a_signal_ends_it_incomplete_and_it_resumes(check, clustermark):
    def suite(fault):
        gemm = {"workload": "gemm", "m": 8, "n": 8, "k": 8, "cache": "hot"}
        stream = {"workload": "stream", "op": "copy", "size": 64, "cache": "hot", "seed": fault}
        return clustermark.suite({**gemm, "seed": 0}, stream, samples=8)

    line = ("--suite", suite(planted("signal", 1)))
    done = check(*line, fault=None, sizes=(), ranks=2)
    assert (done.status, done.rows["verdict"]) == (3, "INCOMPLETE")
    assert "SIGUSR1" in json.dumps(done.rows["findings"])
    assert clustermark("check", "--from", "out.h5", "--format=json").rows == done.rows
    assert Stored(done.path).attrs["status"] == "incomplete"

    # The program itself, in which that seed is no fault.
    options = ("--backend=cpu", "--format=json", "-o", done.path, "--resume")
    (clustermark.folder / "wide.yaml").write_text("tolerance: {gpu: 99.999%}")
    resumed = clustermark("check", *line, *options, "--criteria=wide.yaml", ranks=2)
    assert (resumed.status, resumed.rows["verdict"]) == (0, "PASS"), resumed.out
    assert [case["launch"] for case in Stored(done.path).cases] == [0, 1]
