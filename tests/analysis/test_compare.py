"""`clustermark compare`, on files with known changes, and on real runs and imports."""

import json
import re
import shutil

import compare_rates
import h5py
import logs
import numpy as np
import pytest
from in_process import verb
from synthetic import all_reduce, gemm, table, write

SMALL = all_reduce(1e-4, size=1024)
HOSTILE = "<b>|*x*`y`[z](u) $1$ @all\x1b[31m\n# www.a.b"


@pytest.fixture
def made(tmp_path):
    def make(name, *cases, **how):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        return write(tmp_path / name, cases, **how)

    return make


def compared(*line, status):
    done = verb("compare", "--format", "json", *line)
    assert (done.status, done.err) == (status, ""), done.out
    return json.loads(done.out)


def outcomes(result):
    return [case["outcome"] for case in result["cases"]]


def parts(result):
    return {case["part"]: case["outcome"] for case in result["cases"]}


def slowed(ranks, which, factor=1.3):
    return 1e-3 * np.where(np.isin(np.arange(ranks), which), factor, 1)


@pytest.fixture(scope="module")
def pattern(tmp_path_factory):
    return compare_rates.pattern(tmp_path_factory.mktemp("rates"))


@pytest.mark.parametrize(("files", "trials"), [((1, 1), 20), ((2, 2), 10)])
def test_false_alarms_are_rare_and_a_slowdown_is_found(pattern, files, trials):
    alarms, found = compare_rates.rates(pattern, files, "1%", trials)
    assert alarms <= trials / 20 and found >= 0.95 * trials


def test_a_damaged_group_is_not_taken_for_a_missing_one(made):
    path = made("run.h5", SMALL)
    with h5py.File(path) as file:
        header = h5py.h5o.get_info(file["cases/000000"].id).addr
    with path.open("r+b") as file:
        file.seek(header)
        file.write(b"junk")
    done = verb("compare", path, path)
    assert done.status == 2 and "is damaged" in done.err


def test_an_intervals_ends_have_one_unit(made):
    old = made("old.h5", all_reduce(1e-3).but(noise=0))
    new = made("new.h5", all_reduce(1e-2).but(noise=0))
    assert re.search(r" x9\.\d to x10 ", verb("compare", old, new, "--format", "Table").out)


def test_each_change_has_its_interval_and_outcome(made):
    factors = [1.2, 1 / 1.2, 1.03, 1.2, 1.0]
    cases = [all_reduce(1e-3, size=1 + i).but(noise=0) for i in range(len(factors))]
    cases[3:] = [case.but(summary={"time_ci": 0.2}) for case in cases[3:]]
    old = made("old.h5", *cases)
    new = made("new.h5", *[case.but(time_s=1e-3 * f) for case, f in zip(cases, factors)][::-1])
    result = compared(old, new, status=1)
    assert outcomes(result) == ["slower", "faster", "same", "unclear", "unclear"]
    first = result["cases"][0]
    # 3.09 is the normal quantile of 1 - 0.005 / 5.
    half = 3.0902 * 0.01 * np.sqrt(2)
    expected = [0.2, 1.2 * np.exp(-half) - 1, 1.2 * np.exp(half) - 1]
    assert [first[it] for it in ("change", "low", "high")] == pytest.approx(expected, rel=1e-4)
    assert (result["assumed_noise"], result["measured_noise"]) == (0.01, None)
    assert outcomes(compared(old, new, "--threshold", "25%", status=0))[:3] == ["same"] * 3
    assert outcomes(compared(old, new, "--noise", "10", status=0))[0] == "unclear"
    assert outcomes(compared(old, new, "--noise=.1", "--threshold=2", status=1))[2] == "slower"
    text = verb("compare", old, new).out
    tally = "1 slower, 2 too noisy to tell, 1 faster, 1 with no clear change"
    assert text.startswith(f"REGRESSION: {tally}\n")
    assert re.search(r"\+20.0% +\+14.9% to \+25.4% +1.00 ms +1.20 ms +all_reduce .*size=1 ", text)
    assert "assumed to be 1% (--noise)" in " ".join(text.split())


def test_repeats_show_noise_that_their_samples_do_not(made, tmp_path):
    for side, noisy, steady in (("old", (1.0, 1.5, 0.8), 1), ("new", (1.4, 1.0, 1.6), 1.1)):
        for i, factor in enumerate(noisy):
            made(f"{side}/{i}.h5", SMALL.but(time_s=factor), all_reduce(steady), seed=i)
    result = compared(tmp_path / "old", tmp_path / "new", status=1)
    assert outcomes(result) == ["unclear", "slower"]
    assert [result["cases"][0][it] for it in ("old_runs", "new_runs")] == [3, 3]
    olds, news = (sorted((tmp_path / side).iterdir()) for side in ("old", "new"))
    assert compared("--old", *olds, olds[0], "--new", *news, status=1) == result
    assert compared("--old", *olds, "--", tmp_path / "new", status=1) == result


def test_uneven_repeats_of_some_cases_do_not_hide_another(made):
    cases = [all_reduce(1e-3, size=1 + i).but(noise=0) for i in range(10)]
    again = [it.but(time_s=1e-3 * (1 + 0.3 ** (i % 5 * 2))) for i, it in enumerate(cases)]
    olds = made("a.h5", SMALL, *cases, ranks=2), made("b.h5", *again, ranks=2)
    new = made("new.h5", SMALL.but(time_s=1.5e-4), *cases, ranks=2)
    assert outcomes(compared("--old", *olds, "--new", new, status=1))[0] == "slower"


def test_a_copy_is_no_repeat(made, tmp_path):
    old, new = made("old/a.h5", SMALL), made("new.h5", SMALL, seed=1)
    shutil.copy(old, tmp_path / "old/latest.h5")
    done = verb("compare", old.parent, new, "--format", "json")
    assert json.loads(done.out) == compared(old, new, status=0)
    assert "latest.h5 is left out: it is a copy of" in done.err


def test_few_samples_are_no_reason_for_confidence(made):
    case = SMALL.but(samples=3, noise=0.15, summary={"time_ci": np.nan})
    old, new = made("old.h5", case), made("new.h5", case.but(time_s=1.2e-4))
    assert outcomes(compared(old, new, "--strict", status=3)) == ["unclear"]
    done = verb("compare", old, new)
    assert done.status == 0 and done.out.startswith("NO CLEAR REGRESSION: 1 too noisy to tell\n")


@pytest.mark.parametrize(
    ("before", "after", "outcome", "status"),
    [
        ("ok", None, "missing", 3),
        ("ok", "skipped", "missing", 3),
        ("ok", "failed", "failed", 3),
        ("ok", "wrong", "wrong", 1),
        ("wrong", "wrong", "wrong", 1),
        (None, "wrong", "wrong", 1),
        ("skipped", "skipped", "untimed", 0),
        ("wrong", "ok", "added", 0),
        (None, "ok", "added", 0),
    ],
)
def test_a_case_without_two_times(made, before, after, outcome, status):
    old, new = (
        made(name, gemm(1e-3), *[SMALL.but(status=it)] * bool(it), ranks=2)
        for name, it in (("old.h5", before), ("new.h5", after))
    )
    assert outcomes(compared(old, new, status=status)) == ["same", outcome]


def test_a_regression_outranks_a_missing_case_and_nothing_in_common_is_no_pass(made):
    old = made("old.h5", gemm(1e-3), SMALL)
    new = made("new.h5", gemm(2e-3), root={"status": "incomplete"}, launch={"planned_cases": 2})
    assert outcomes(compared(old, new, status=1)) == ["slower", "missing"]
    assert "unfinished, with 1 of 2 cases" in " ".join(verb("compare", old, new).out.split())
    result = compared(old, made("fewer.h5", gemm(1e-3), SMALL, ranks=4), status=3)
    assert result["cases"][1]["notes"] == ["NEW has it with ranks=4"]
    assert compared(made("empty.h5"), old, status=3)["verdict"] == "INCOMPLETE"


def test_gpus_are_followed_by_uuid_or_slot_and_never_by_rank(made):
    """One GPU was always slow. The nodes swap places in the job, and two GPUs trade slots."""
    hosts, uuids = np.repeat(["a", "b"], 4), np.array([f"GPU-{i}" for i in range(8)])
    shape = {"ranks": 8, "per_node": 4}
    old = made("old.h5", gemm(slowed(8, [1])), rank_columns={"host": hosts, "uuid": uuids}, **shape)
    columns = {"host": hosts[::-1], "uuid": uuids[[1, 5, 6, 7, 0, 4, 2, 3]]}
    same = made("same.h5", gemm(slowed(8, [0])), rank_columns=columns, **shape)
    result = compared(old, same, status=0)
    assert result["changes"] == [
        {"what": "GPUs", "old": "GPU-1 in a, GPU-4 in b", "new": "GPU-4 in a, GPU-1 in b"}
    ]
    columns["uuid"][7] = "GPU-X"
    new = made("new.h5", gemm(slowed(8, [0, 2, 7])), rank_columns=columns, **shape)
    result = compared(old, new, status=1)
    assert outcomes(result) == ["same"]
    named = {
        (it["devices"][0]["host"], it["devices"][0]["uuid"]) for it in result["slower_devices"]
    }
    assert named == {("b", "GPU-6"), ("a", "GPU-X")}


def test_a_slower_case_does_not_blame_each_gpu(made):
    old, new = made("old.h5", gemm(1e-3)), made("new.h5", gemm(1.2 * slowed(8, [3])))
    (only,) = compared(old, new, status=1)["slower_devices"]
    assert only["devices"][0]["uuid"].endswith("0003")
    assert only["change"] == pytest.approx(0.56, abs=0.01)


def test_one_slow_node_of_two_does_not_pass_for_noise(made):
    old = made("old.h5", gemm(1e-3), ranks=16)
    new = made("new.h5", gemm(slowed(16, range(8, 16), 1.09)), ranks=16, seed=1)
    result = compared(old, new, status=1)
    assert outcomes(result) == ["same"]
    assert [it["devices"][0]["host"] for it in result["slower_devices"]] == ["node0002"] * 8


def test_a_gpu_on_other_hosts_is_held_against_the_slowest_before(made):
    old = made("old.h5", gemm(slowed(8, [1], 1.2)))
    compared(old, made("like.h5", gemm(slowed(8, [5], 1.2)), first_node=2), status=0)
    new = made("new.h5", gemm(slowed(8, [5], 1.8)), first_node=2, root={"verdict": "FAIL"})
    (only,) = compared(old, new, status=1)["slower_devices"]
    assert (only["devices"][0]["uuid"], only["in_old"]) == ("GPU-00000002-0005", False)
    assert only["change"] == pytest.approx(0.5, abs=0.01)
    text = " ".join(verb("compare", old, new).out.split())
    assert "(not in OLD, so against its slowest)" in text and "(check: FAIL)" in text


def test_cpu_ranks_count_by_host(made):
    how = {"ranks": 6, "per_node": 2, "rank_columns": {"uuid": "", "pci": ""}}
    old = made("old.h5", gemm(slowed(6, [0])), **how)
    (only,) = compared(
        old,
        made("new.h5", gemm(slowed(6, [1, 4, 5], 1.2)), **how),
        "--noise=2",
        "--threshold=12",
        status=1,
    )["slower_devices"]
    assert only["devices"] == [{"host": "node0003", "uuid": "", "pci": ""}]


def test_groups_are_matched_by_their_hosts(made):
    def job(name, first_node, times, **how):
        case = SMALL.but(time_s=np.repeat(times, 2), group_size=2)
        return made(name, case, ranks=2 * len(times), per_node=2, first_node=first_node, **how)

    old = job("old.h5", 1, [1.0, 2.0, 1.0])
    result = compared(old, job("moved.h5", 2, [2.0, 1.3, 1.0]), status=1)
    assert parts(result) == {"other hosts": "same", "node0002": "same", "node0003": "slower"}
    assert parts(compared(old, job("elsewhere.h5", 7, [1.0, 1.0, 2.0]), status=0)) == {
        "other hosts": "same",
        "slowest of other hosts": "same",
    }
    worse = compared(old, job("worse.h5", 7, [1.0, 3.0, 1.0]), status=1)
    assert parts(worse) == {"other hosts": "same", "slowest of other hosts": "slower"}
    assert worse["cases"][1]["notes"] == ["node0002 -> node0008"]
    drained = compared(old, job("drained.h5", 2, [2.0, 1.0]), status=0)
    assert parts(drained) == {"node0001": "dropped", "node0002": "same", "node0003": "same"}
    assert drained["cases"][1]["notes"] == ["ranks 6 -> 4", "nodes 3 -> 2"]


def test_a_studys_points_are_not_taken_for_repeats(made, tmp_path):
    for side in ("old", "new"):
        made(f"{side}/one.h5", SMALL, ranks=4, per_node=4)
        made(
            f"{side}/four.h5", SMALL.but(time_s=1e-3 + 1e-3 * (side == "new")), ranks=4, per_node=1
        )
    result = compared(tmp_path / "old", tmp_path / "new", status=1)
    assert {it["nodes"]: it["outcome"] for it in result["cases"]} == {1: "same", 4: "slower"}


def test_one_slow_link_among_many_is_named(made):
    def scan(name, slow_s, turn):
        source, destination = np.triu_indices(6, 1)
        time_s = np.where((source == 1) & (destination == 4), slow_s, 1e-3)
        ends = {"source": turn[source], "destination": turn[destination]}
        pairs = table("pair", 15, **ends, hops=1, time_s=time_s, time_ci=0.005)
        case = SMALL.but(
            workload="pair_scan", metrics={"hops": 1, "pairs": 15}, tables={"pairs": pairs}
        )
        hosts = {"host": [f"n{it}" for it in np.argsort(turn)], "uuid": "", "pci": ""}
        return made(name, case, ranks=6, per_node=1, rank_columns=hosts)

    old, new = scan("old.h5", 1e-3, np.arange(6)), scan("new.h5", 2e-3, np.arange(6)[::-1])
    result = compared(old, new, status=1)
    assert parts(result) == {"1 hop": "same"}
    assert [[end["host"] for end in it["devices"]] for it in result["slower_devices"]] == [
        ["n1", "n4"]
    ]


@pytest.mark.parametrize(("factor", "outcome", "status"), [(1.1, "unclear", 0), (3, "slower", 1)])
def test_a_scan_too_short_for_intervals_goes_by_its_pairs_ranges(made, factor, outcome, status):
    def scan(name, time_s):
        times = {"time_s": time_s, "time_min_s": time_s / 1.1, "time_p99_s": time_s * 1.1}
        pairs = table("pair", 2, source=[0, 2], destination=[1, 3], hops=1, **times)
        how = {"metrics": {"hops": 1, "pairs": 2}, "summary": {"time_ci": np.nan}}
        case = SMALL.but(workload="pair_scan", time_s=time_s, tables={"pairs": pairs}, **how)
        with h5py.File(path := made(name, case, ranks=4, per_node=1), "r+") as file:
            del file["cases/000000/time_s"]
        return path

    result = compared(scan("old.h5", 1e-3), scan("new.h5", factor * 1e-3), status=status)
    assert outcomes(result) == [outcome]


def test_only_a_change_of_hosts_excuses_a_hop_count(made):
    def scan(name, hops, ranks=6):
        cases = []
        for count in hops:
            pairs = table("pair", 1, source=0, destination=1, hops=count, time_s=1e-3, time_ci=0)
            metrics = {"hops": count if count >= 0 else None, "pairs": 1}
            how = {"tables": {"pairs": pairs}, "attributes": {"key": "pair_scan"}}
            cases.append(SMALL.but(workload="pair_scan", metrics=metrics, **how))
        return made(name, *cases, ranks=ranks, per_node=2)

    old = scan("old.h5", [0, 1, 3])
    assert parts(compared(old, scan("fewer.h5", [0, 1], 4), status=0))["3 hops"] == "dropped"
    assert parts(compared(old, scan("same.h5", [0, 1]), status=3))["3 hops"] == "missing"
    result = compared(old, scan("unplaced.h5", [0, -1], 4), status=3)
    assert outcomes(result) == ["same", "missing", "missing", "added"]
    assert "--topology" in result["cases"][1]["notes"][0]


def test_retests_are_not_timed_but_can_be_wrong(made):
    old, retest = made("old.h5", gemm(1e-3)), gemm(9e-3).but(attributes={"retest_of": 0})
    assert outcomes(compared(old, made("a.h5", gemm(1e-3), retest), status=0)) == ["same"]
    wrong = made("b.h5", gemm(1e-3), retest.but(status="wrong"))
    assert outcomes(compared(old, wrong, status=1)) == ["wrong"]


def test_what_else_changed_is_listed(made):
    def job(name, limit_w, clock_mhz, **how):
        health = table(
            "health", 1, host="node0002", power_limit_w=limit_w, application_clock_mhz=clock_mhz
        )
        case = gemm(1e-3).but(
            summary={"clock_mhz": clock_mhz}, metrics={"tuned": f"algo {limit_w}"}
        )
        return made(name, case, ranks=3, per_node=1, tables={"launches/0/health": health}, **how)

    old = job("old.h5", 700, 1980, environment={"NCCL_ALGO": "Ring", "SLURM_JOB_ID": "1"})
    new = job(
        "new.h5",
        500,
        1400,
        first_node=2,
        environment={"NCCL_PROTO": "LL", "SLURM_JOB_ID": "2"},
        rank_columns={"driver": ["590.1", "580.65.06", "590.1"], "kernel": "6.9"},
        launch={"libraries": {"nccl": "2.28.9", "mpi": "Open MPI v5.0.8"}},
    )
    result = compared(old, new, status=0)
    assert {it["what"]: (it["old"], it["new"]) for it in result["changes"]} == {
        "hosts": ("node0001, and 2 in both", "node0004, and 2 in both"),
        "nccl": ("2.27.7", "2.28.9"),
        "driver": ("580.65.06", "590.1; 580.65.06 on node0003"),
        "kernel": ("6.8.0", "6.9"),
        "GPU power limit (W)": ("700", "500"),
        "application clock (MHz)": ("1980", "1400"),
        "NCCL_ALGO": ("Ring", "unset"),
        "NCCL_PROTO": ("unset", "LL"),
    }
    assert result["cases"][0]["notes"] == [
        "clock 1980 -> 1400 MHz",
        "tuned to algo 700 -> algo 500",
    ]


def test_text_stays_text_and_fits(made):
    cases = [all_reduce(1e-3, size=1 + i) for i in range(25)]
    old = made("old.h5", *cases, gemm(1e-3), ranks=2)
    failed = gemm(1e-3).but(status="failed", summary={"reason": HOSTILE + "x" * 150})
    how = {"launch": {"label": HOSTILE}, "environment": {"NCCL_X": HOSTILE * 9}}
    new = made(
        "new.h5",
        *(it.but(time_s=2e-3) for it in cases),
        failed,
        ranks=2,
        rank_columns={"host": HOSTILE},
        **how,
    )
    text = verb("compare", old, new).out
    assert max(map(len, text.split("\n"))) <= 100 and text.replace("\n", "").isprintable()
    assert (
        "and 5 more; --all" in text
        and verb("compare", old, new, "--all").out.count("all_reduce") == 25
    )
    markdown = verb("compare", old, new, "--format", "markdown").out
    safe = r"&lt;b&gt;\|\*x\*\`y\`\[z\](u) \$1\$ \@all?\[31m?\# www\.a.b"
    assert markdown.count(safe) >= 4 and "<b>" not in markdown and "all_reduce" in markdown
    assert compared(old, new, status=1)["new"][0]["label"] == HOSTILE


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.h5", "compare takes OLD and NEW"),
        ("a.h5 a.h5 a.h5", "write --old FILE... --new FILE..."),
        ("a.h5 b.h5", "cannot read b.h5: No such file"),
        ("a.h5 empty", "empty is a folder with no results files"),
        ("a.h5 a.h5 --threshold nan", "'nan' is not a percentage"),
        ("a.h5 a.h5 --noise=-1", "'-1' is not a percentage"),
        ("a.h5 stray.h5", "stray.h5 is damaged"),
    ],
)
def test_bad_input_gets_one_line(made, tmp_path, monkeypatch, line, message):
    made("a.h5", gemm(1e-3))
    made("stray.h5", gemm(1e-3).but(tables={"rank": np.arange(8) + 99}))
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path)
    done = verb("compare", *line.split())
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1) and message in done.err


def test_imports_are_matched_by_host(clustermark):
    def imported(name, hosts):
        for host in hosts:
            log = logs.Run(hosts=(host,) * 2, sizes=(1 << 20,), seed=hosts[host])
            (clustermark.folder / f"{host}.log").write_text(log.text())
        assert clustermark("import", *(f"{it}.log" for it in hosts), "-o", name).status == 0
        return clustermark.folder / name

    old, new = imported("old.h5", {"a": 1, "b": 2}), imported("new.h5", {"b": 2, "a": 1})
    result = compared(old, new, status=0)
    assert {(it["part"], it["change"]) for it in result["cases"]} == {("a", 0), ("b", 0)}


def test_a_log_that_was_left_out_is_missing_if_its_hosts_are_there(clustermark):
    def imported(*pairs):
        for pair in pairs:
            log = logs.Run(hosts=tuple(pair), sizes=(1 << 20,))
            (clustermark.folder / f"{pair}.log").write_text(log.text())
        name = f"{len(pairs)}.h5"
        assert clustermark("import", *(f"{it}.log" for it in pairs), "-o", name).status == 0
        return clustermark.folder / name

    result = compared(imported("ab", "ac", "bc", "cd"), imported("ab", "bc"), status=3)
    assert parts(result) == {"a,b": "same", "b,c": "same", "a,c": "missing", "c,d": "dropped"}
    elsewhere = compared(clustermark.folder / "4.h5", imported("wx", "xy", "yz"), status=0)
    assert {(it["old_runs"], it["new_runs"]) for it in elsewhere["cases"]} == {(1, 1)}


def test_a_real_run_against_itself_and_against_a_log(clustermark):
    suite = clustermark.suite(
        {"workload": "all_reduce", "size": 64, "timing": "isolated"},
        {"workload": "sendrecv", "size": 64, "group": 2},
        {"workload": "pair_scan", "size": 64},
        {"workload": "stream", "op": "copy", "size": 64},
    )
    old = clustermark.run(suite, "cache=hot", ranks=4).path
    new = shutil.copy(old, clustermark.folder / "new.h5")
    with h5py.File(new, "r+") as file:
        summary = file["summary"][()]
        summary["time_s"][2] *= 1e30
        file["summary"][...] = summary
    done = clustermark("compare", old, new, "--format", "json")
    assert done.status == 1 and not done.rows["changes"]
    assert [it["change"] > 0 for it in done.rows["cases"]] == [False, False, True, False, False]
    assert done.rows["cases"][2]["part"].endswith(", local rank 2-3")

    log = logs.osu("MPI Allreduce Latency Test v7.4", "Avg Latency(us)", [(64, "2.00")])
    (clustermark.folder / "osu.txt").write_text(log)
    assert clustermark("import", "osu.txt", "--ranks", 4, "-o", "osu.h5").status == 0
    done = verb("compare", clustermark.folder / "osu.h5", old, "--format", "json")
    first, *others = json.loads(done.out)["cases"]
    assert (first["basis"], {it["outcome"] for it in others}) == ("time_mean_s", {"added"})
    assert [first["old_s"], first["new_s"]] == pytest.approx([2e-6, summary["time_mean_s"][0]])
