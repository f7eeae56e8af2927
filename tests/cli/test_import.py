"""`clustermark import`, on logs that tests/logs.py makes or that are written out here."""

import gzip
import json
import re

import pytest
from logs import Run, osu

DEBUG = "n1:77:78 [0] NCCL INFO Channel 00/02 :    0   1   2   3"
FAILURE = "n2: Test NCCL failure common.cu:484 'remote process exited'"
LATENCY = "Avg Latency(us)"


@pytest.fixture
def imported(clustermark):
    """Imports texts as logs 0.log, 1.log, ..., and gives the outcome with the file's rows."""

    def run(*texts, options=()):
        names = [f"{number}.log" for number in range(len(texts))]
        for name, text in zip(names, texts):
            (clustermark.folder / name).write_bytes(text if type(text) is bytes else text.encode())
        path = clustermark.folder / "out.h5"
        path.unlink(missing_ok=True)
        outcome = clustermark("import", *names, *options, "-o", path, path=path)
        if path.exists():
            outcome.out = clustermark("show", path, "--format=json").out
        return outcome

    return run


def keys(outcome):
    with outcome.file() as results:
        return [case.attrs["key"] for case in results["cases"].values()]


def test_keys_and_parameters_are_those_of_our_own_runs(clustermark, imported):
    def lines(title, *comments, heading=LATENCY):
        return osu(f"MPI {title} v7.4", heading, [(64, "2.00")], *comments)

    isolated = {"timing": "isolated", "size": 64}
    pairs = [
        (lines("Allreduce Latency Test"), {"workload": "all_reduce", **isolated}),
        (
            lines("Allgather Latency Test", "# Datatype: MPI_INT."),
            {"workload": "all_gather", **isolated, "dtype": "int32", "size": 128},
        ),
        (
            lines("Broadcast Latency Test"),
            {"workload": "broadcast", **isolated, "dtype": "int8", "in_place": True},
        ),
        (lines("Latency Test"), {"workload": "latency", "size": 64}),
        (
            lines("Bandwidth Test", heading="Bandwidth (MB/s)"),
            {"workload": "bandwidth", "size": 64},
        ),
        (
            lines("Bi-Directional Bandwidth Test", heading="Bandwidth (MB/s)"),
            {"workload": "bidirectional", "size": 64},
        ),
    ]
    ours = clustermark.run(clustermark.suite(*(case for _, case in pairs)), "cache=hot", ranks=2)
    theirs = imported(*(text for text, _ in pairs), options=("--ranks", 2))
    assert keys(theirs) == keys(ours)
    for name in ("workload", "impl", "params", "ranks", "timing", "backend", "bytes"):
        assert [row[name] for row in theirs.rows] == [row[name] for row in ours.rows]
    for a, b in zip(theirs.rows, ours.rows):
        assert a["bytes_per_s"] * a["time_s"] == pytest.approx(a["bytes"])
        assert a["busbw_bytes_per_s"] / a["bytes_per_s"] == pytest.approx(
            b["busbw_bytes_per_s"] / b["bytes_per_s"]
        )
    assert [row["bytes_per_s"] for row in theirs.rows[-2:]] == pytest.approx([2e6, 2e6])


def test_the_file_has_hosts_versions_and_no_secrets(clustermark, imported):
    run = Run("reduce", root=3, op="max")
    env = ["NCCL_DEBUG=WARN", "HF_TOKEN=hush", "NCCL_AUTH_KEY=hush", "HOME=/hush"]
    outcome = imported(
        run.text(), run.json("-R", "2", "-z", "3", "--average=3", env=env), "1 1.0 2"
    )
    assert keys(outcome)[1] == (
        "reduce impl=nccl dtype=fp32 op=max root=3 in_place=true size=1M cache=cold seed=1 "
        "timing=stream ranks=4"
    )
    assert keys(outcome)[6].endswith(
        "symmetric size=1M cache=cold seed=1 timing=isolated ranks=4 average=3"
    )
    first = outcome.rows[0]
    assert (first["nodes"], first["metrics"]["hosts"], first["device"]) == (2, "n[1-2]", "GPU X")
    assert b"hush" not in outcome.path.read_bytes()
    names = set()
    with outcome.file() as results:
        assert [host.decode() for host in results["launches/0/ranks"]["host"]] == list(run.hosts)
        assert results["launches/0/ranks"]["pci"][1] == b"0000:11:00"
        assert json.loads(results["launches/1"].attrs["libraries"]) == {"nccl": "2.28.9"}
        assert list(results["launches/1/environment"]["name"]) == [b"NCCL_DEBUG"]
        assert results["cases/000006"].attrs["launch"] == 1
        results.visititems(lambda _, item: names.update(item.attrs))
    manual = (clustermark.source / "docs/file-format.md").read_text()
    assert names | set(first["metrics"]) <= set(re.findall(r"\w+", manual))


def test_a_collective_is_inferred_only_where_one_fits(imported):
    names = ("all_reduce", "reduce", "reduce_scatter", "broadcast", "alltoall", "sendrecv")
    runs = [
        Run(name, year) for year in (2021, 2022) for name in (*names, "all_gather", "hypercube")
    ]
    runs += [Run(name, 2019) for name in ("all_gather", "reduce_scatter")]
    outcome = imported("".join(run.text() for run in runs))
    for number, run in enumerate(runs):
        run.check(outcome.rows[6 * number :][:6])

    scatter = Run("scatter", 2022)
    unchecked = Run("sendrecv", 2022, hosts=("a", "b"), checked=False)
    for run, choices in ((scatter, "gather or scatter"), (unchecked, "all_reduce or sendrecv")):
        refused = imported(run.text())
        assert refused.status == 2 and not refused.path.exists(), refused.err
        assert "0.log:1: " in refused.err and f"{choices}; " in refused.err
    mixed = imported(runs[0].text() + scatter.text(), options=("--workload", "scatter_perf"))
    runs[0].check(mixed.rows[:6])
    scatter.check(mixed.rows[6:])
    scatter.check(imported("+ mpirun -np 4 ./build/scatter_perf -b 1M\n" + scatter.text()).rows)
    for run in (Run(), runs[0]):
        contradicted = imported(run.text(), options=("--workload", "gather"))
        assert contradicted.status == 2 and "of all_reduce, not of gather" in contradicted.err


def test_a_run_that_died_is_failed_where_it_died(imported):
    run = Run()
    head, rows = "\n".join([*run.header(), ""]), run.rows()
    first = "".join(rows[0]) + "\n"
    texts = {
        head + first + rows[1][0] + rows[1][1] + FAILURE: (3, 1 << 22, True, FAILURE),
        head + first + rows[1][0] + DEBUG + "\n": (2, 1 << 22, False, "the log ends before"),
        head + "srun: error: n2: task 3: Killed\n": (0, 1 << 20, False, "task 3: Killed"),
        "\n".join(run.header()[:3]): (0, 1 << 20, False, "the log ends before"),
        "n1: Test CUDA failure common.cu:9 'no device'\n": (0, None, False, "no device"),
    }
    outcome = imported(*texts, head + first + rows[1][0] + rows[1][1] + run.text())
    assert outcome.status == 0 and outcome.err.count("this run failed") == 6
    for number, (done, size, in_place, why) in enumerate(texts.values()):
        *kept, last = (row for row in outcome.rows if row["metrics"]["log"] == f"{number}.log")
        run.check(kept, some=True)
        assert (len(kept), last["status"], last["time_s"]) == (done, "failed", None)
        assert (last["params"]["size"], last["params"].get("in_place", False)) == (size, in_place)
        assert why in last["reason"]
    assert [row["status"] for row in outcome.rows[-10:]] == [*["ok"] * 3, "failed", *["ok"] * 6]
    assert not set(keys(outcome)[-6:]) & {key for key in keys(outcome) if "unknown" in key}


def test_runs_at_once_never_give_their_rows_to_another_host(imported):
    runs = [Run(hosts=(host,) * 4, seed=seed) for seed, host in enumerate(("n1", "n2"))]
    heads = runs[0].header() + runs[1].header()
    a, b = (["".join(row) for row in run.rows()] + run.footer() for run in runs)
    in_turn = [line for both in zip(a, b) for line in both]
    for lines in (in_turn, in_turn[:4], a + b):
        outcome = imported("\n".join(heads + lines))
        assert outcome.status == 3 and "ran at once" in outcome.err
        assert "n2" not in [row["metrics"].get("hosts") for row in outcome.rows]

    both = zip(*(run.text().splitlines() for run in runs))
    stamped = (
        f"{1700000000 + i} n{n}: {line}" for i, two in enumerate(both) for n, line in enumerate(two)
    )
    outcome = imported("\n".join(stamped))
    for run in runs:
        run.check([row for row in outcome.rows if row["metrics"]["hosts"] == run.hosts[0]])


def test_rows_within_a_comment_are_reported(imported):
    outcome = imported(Run().text().replace("\n", "\\n"))
    assert outcome.status == 3 and "has a row within it" in outcome.err


def test_old_errors_count_only_above_their_limit(imported):
    noisy = Run(year=2019).text().replace("0e+00", "2e-07")
    spoilt = noisy.replace("2e-07", "3e-02", 1).replace("0 OK", "1 FAILED")
    outcome = imported(noisy, spoilt, noisy.replace("0 OK", "1 FAILED"))
    statuses = "".join(row["status"][0] for row in outcome.rows)
    assert statuses == "oooooo" + "wooooo" + "wwwwww"


def test_groups_and_flags_set_cases_apart(imported):
    def split(*groups):
        return Run(hosts=("a",) * 4 + ("b",) * 4, groups=groups)

    runs = {
        "node": split(0, 0, 0, 0, 1, 1, 1, 1),
        "rail": split(0, 1, 2, 3, 0, 1, 2, 3),
        2: split(0, 0, 1, 1, 2, 2, 3, 3),
        "other": split(0, 1, 0, 1, 0, 1, 0, 1),
    }
    flagged = Run().text().replace("validation: 1", "agg iters: 4 validation: 1 graph: 2")
    outcome = imported(*(run.text() for run in runs.values()), flagged)
    for number, (group, run) in enumerate(runs.items()):
        rows = outcome.rows[6 * number :][:6]
        run.check(rows)
        assert (rows[0]["params"]["group"], rows[0]["metrics"]["job_ranks"]) == (group, 8)
        assert f"group={group} " in keys(outcome)[6 * number] + " "
    assert re.search("graph=true .* aggregated_iterations=4$", keys(outcome)[-1])


def test_figures_with_few_digits_or_that_disagree(imported):
    run = Run("sendrecv", hosts=("a", "b"), sizes=(8,))
    rows = [
        "8  2  float  sum  -1  16.00  0.00  0.00  0  16.00  0.00  0.00  N/A",
        "17179869184  4294967296  float  sum  -1  1.0e+07  1.69  1.69  0  1.8e+07  0.97  0.97  N/A",
        "4000000  1000000  float  sum  -1  1000.00  4.00  4.00  0  1000.00  9.00  9.00  N/A",
    ]
    text = "\n".join([*run.header(), *rows, *run.footer()])
    outcome = imported(
        text,
        text.replace("  time ", " cputime "),
        "\n".join(Run().text().split("\n")[14:17]),
        options=(),
    )
    plain, enqueued = outcome.rows[:6], outcome.rows[6:12]
    assert [row["time_s"] for row in plain] == pytest.approx([16e-6, 16e-6, 10, 18, 1e-3, 1e-3])
    assert [row["busbw_bytes_per_s"] for row in plain] == pytest.approx(
        [5e5, 5e5, 1.69e9, 0.97e9, 4e9, 9e9]
    )
    assert "0.log:1: in 1 of its cases, the first on line 14, the columns do not" in outcome.err
    assert [row["status"] for row in enqueued[1:3]] == ["skipped", "ok"]
    assert enqueued[5]["time_s"] == pytest.approx(4e6 / 9e9)
    assert {(row["workload"], row["ranks"]) for row in outcome.rows[12:]} == {("all_reduce", None)}
    assert "does not say how many ranks ran" in outcome.err


def test_osu(imported):
    full = "Avg Latency(us)   Min Latency(us)   Max Latency(us)  Iterations   Validation"
    rows = [
        (8, "1.50", "1.00", "2.00", 1000, "Pass", "3.25"),
        (16, *["9.00"] * 3, 9, "Fail", "9.00"),
    ]
    gather = osu("MPI-CUDA Gather Latency Test v7.4", f"{full}  P99 Tail Lat(us)", rows)
    barrier = "# OSU MPI Barrier Latency Test v5.6\n# Avg Latency(us)\n    4.20\n"
    buffers = "# Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)"
    mixed = osu("MPI-CUDA Latency Test v5.6", "Latency (us)", [(0, "0.25")], buffers)
    died = osu("NCCL Allreduce Latency Test v7.4", LATENCY, [(4, "9.00")]) + "Caught signal 11\n"
    other = osu("MPI Non-blocking Allreduce Latency Test v7.4", "Overall(us)", [(4, "9.00")])
    outcome = imported(gather + barrier + mixed + died + other)
    good, bad, waited, sent, reduced, last = outcome.rows
    assert (good["impl"], good["ranks"], good["verified"]) == ("mpi_cuda", None, "full")
    assert (good["params"]["size"], good["params"]["size_of"]) == (8, "share")
    assert (good["time_mean_s"], good["bytes_per_s"]) == (1.5e-6, None)
    assert [good["metrics"][name] for name in ("rank_max_s", "p99_time_s")] == [2e-6, 3.25e-6]
    assert (bad["status"], bad["time_s"], waited["workload"]) == ("wrong", None, "barrier")
    assert (sent["params"]["buffers"], sent["params"]["size"], sent["ranks"]) == ("d_to_h", 0, 2)
    assert (reduced["impl"], reduced["bytes_per_s"]) == ("nccl", pytest.approx(4 / 9e-6))
    assert (last["status"], last["reason"]) == ("failed", "Caught signal 11")
    assert outcome.status == 3 and "no workload for this test of OSU's: Non-blocking" in outcome.err
    assert "cannot read this line: 4 9.00" in outcome.err


def test_what_cannot_be_read_is_said_and_kept(clustermark, imported):
    run = Run()
    lines = run.text().splitlines()
    lines[14] = lines[14].replace(".", ",")
    lines[15] = lines[15].replace("float", "f4e2m1") + "\x1b"
    of_2017 = (
        "#  bytes  N  type  op  time  algbw  busbw  res\n 8  2  float  sum  0.012  0.00  0.00  0"
    )
    outcome = imported("\n".join(lines), "", of_2017)
    assert outcome.status == 3 and "the import is incomplete: 4 lines or logs" in outcome.err
    run.check([row for row in outcome.rows if row["status"] == "ok"], some=True)
    for said in (outcome.err, clustermark("show", outcome.path).out):
        assert re.findall(r"\d.log:(?:\d+:)? [a-z]+ [a-z]+", said) == [
            "0.log:15: cannot read",
            "0.log:16: cannot read",
            "1.log: it has",
            "2.log:2: cannot read",
        ]


def test_bad_input_writes_nothing(clustermark, imported):
    text = Run().text()
    for texts, options, words in [
        (["hello\n"], (), "there is nothing to import"),
        ([gzip.compress(text.encode())], (), "0.log is compressed"),
        ([text], ("absent.log",), "cannot read absent.log: No such file"),
        ([text], (".",), ". is a folder; name its logs, as in ./*.log"),
        ([text], ("--workload", "allreduce"), "did you mean 'all_reduce'?"),
        ([text], ("--ranks", 0), "--ranks: must be from 1"),
        ([], (), "needs a log"),
        (
            ["# Size  Latency (us)\n1  2.00\n"],
            (),
            "has no title; say what it is of with --workload",
        ),
    ]:
        outcome = imported(*texts, options=options)
        assert outcome.status == 2 and words in outcome.err and not outcome.path.exists()
    before = imported(text).path.read_bytes()
    for words in (("-o", "out.h5"), ("-o", "0.log", "--force"), ()):
        assert clustermark("import", "0.log", *words).status == 2
    assert (clustermark.folder / "out.h5").read_bytes() == before
    assert (clustermark.folder / "0.log").read_text() == text
    assert sorted(path.name for path in clustermark.folder.iterdir()) == ["0.log", "out.h5"]


def test_show_and_report_say_whose_figures_they_are(clustermark, imported):
    hostile = Run("alltoall", hosts=("<b>x", "$y$"), sizes=(8, 1 << 10, 1 << 17))
    gather = osu("MPI Gather Latency Test v7.4", LATENCY, [(8, "1.50"), (16, "1.75")])
    barrier = "# OSU MPI Barrier Latency Test v5.6\n# Avg Latency(us)\n    4.20\n"
    runs = Run().text() + Run(seed=1, wrong={(1 << 20, True): 2}).text()
    outcome = imported(runs, hostile.text(), gather + barrier, FAILURE)
    table = clustermark("show", outcome.path).out
    assert table.startswith(
        "4 ranks on 2 nodes, n[1-2]: GPU X (cuda)\nimported from 0.log\nmean times by nccl-tests, "
        "not medians; it checked 6 of these 6 results, and clustermark none\n"
    )
    assert table.count("imported from") == 6 and "an unknown number of ranks (cpu)" in table
    assert "WRONG: nccl-tests found wrong elements: 2" in table and f"failed: {FAILURE}" in table
    reported = clustermark("report", outcome.path)
    assert reported.status == 0 and "Warning" not in reported.err
    page = outcome.path.with_suffix(".html").read_text()
    assert "neither measured nor verified" in page and "Measured and verified" not in page
    assert "the median" not in page and page.count("<img") == 3
    assert "<b>x" not in page and "&lt;b&gt;x" in page and "remote process exited" in page


def test_it_waits_for_a_named_pipes_writer(clustermark):
    (clustermark.folder / "log").write_text(Run("all_reduce").text())
    late = ("bash", "-c", 'mkfifo pipe; { sleep 3; timeout 60 cp log pipe; } >&- 2>&- & exec "$@"')
    outcome = clustermark("import", "pipe", "-o", "out.h5", prefix=(*late, "-"))
    assert outcome.status == 0, outcome.err
