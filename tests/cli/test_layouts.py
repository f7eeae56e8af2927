"""`layout=all` and `--memory`."""

import itertools
import re

import pytest

CHOICES = ("tp", "cp", "pp", "dp", "shard", "recompute")
SMALL = ("train_step", "model=tiny", "layers=4", "seq=16")


@pytest.fixture
def dry(clustermark):
    def run(*words, ranks):
        how = ("--dry-run", "--backend=cpu", "--format=json", "--ranks", ranks)
        return clustermark("run", *words, *how)

    return run


def layouts(outcome):
    return [tuple(row["params"][name] for name in CHOICES) for row in outcome.rows]


def test_all_is_every_layout_that_plans_when_it_is_typed(dry):
    found = dry(*SMALL, "layout=all", "--memory=1T", ranks=8)
    typed = []
    for tp, cp, pp in itertools.product((1, 2, 4, 8), repeat=3):
        if tp * cp * pp <= 8:
            dp = 8 // (tp * cp * pp)
            shards = "none,full" if dp * cp > 1 else "none"
            words = (f"tp={tp}", f"cp={cp}", f"pp={pp}", f"dp={dp}", f"shard={shards}")
            done = dry(*SMALL, *words, "recompute=false,true", ranks=8)
            typed += [row for row in done.rows if row["status"] == "not_run"] if done.out else []
    assert found.rows == [{**row, "case": number} for number, row in enumerate(typed)]
    assert f"{len(typed)} of 72 layouts fit" in found.err and 50 < len(typed) < 72
    assert sum(map(int, re.findall(r"(\d+) left out", found.err))) == 72 - len(typed)
    assert "tp (8)" in found.err


def test_what_is_given_stays(dry):
    given = ("layout=all", "tp=2", "cp=1", "recompute=true", "shard=full")
    assert layouts(dry(*SMALL, *given, ranks=4)) == [
        (2, 1, 1, 2, "full", True),
        (2, 1, 2, 1, "full", True),
    ]
    assert [it[2:4] for it in layouts(dry(*SMALL, *given, "dp=2", ranks=4))] == [(1, 2)]
    assert [it[3] for it in layouts(dry(*SMALL, *given, "dp=rest", ranks=4))] == ["rest"] * 2
    (row,) = dry(*SMALL, *given, ranks=3).rows
    assert (row["status"], row["reason"]) == ("skipped", "no layout of 3 ranks has tp=2 cp=1")
    refused = dry(*SMALL, "layout=all", "tp=3", ranks=6)
    assert refused.status == 2 and "tp (3)" in refused.err


def test_only_those_that_fit_beside_the_margin_are_kept(dry):
    every = dry(*SMALL, "layout=all", "--memory=1T", ranks=4)
    sizes = sorted(row["memory_bytes"] for row in every.rows)
    memory = int(sizes[len(sizes) // 2] * 8 / 7)
    fitting = [
        layout
        for layout, row in zip(layouts(every), every.rows)
        if row["memory_bytes"] <= memory * 7 / 8
    ]
    some = dry(*SMALL, "layout=all", "--memory", memory, ranks=4)
    assert layouts(some) == fitting and 0 < len(fitting) < len(sizes)
    assert f"{len(sizes) - len(fitting)} left out for memory" in some.err

    (row,) = dry(*SMALL, "layout=all", "--memory=1M", ranks=4).rows
    smallest = min(every.rows, key=lambda it: it["memory_bytes"])["params"]
    assert row["status"] == "skipped" and row["metrics"]["parameters"] > 0
    assert f"the smallest, with tp={smallest['tp']} cp={smallest['cp']}" in row["reason"]
    needs = float(re.search(r"needs (\S+) MiB", row["reason"])[1])
    assert needs == pytest.approx(sizes[0] / 2**20, rel=0.01)


def test_a_large_job_is_searched(dry):
    found = dry(
        "train_step", "model=llama3.1-405b", "seq=8K", "layout=all", "--memory=180G", ranks=16384
    )
    assert found.rows and all(row["memory_bytes"] <= 172 << 30 for row in found.rows)
    assert {tp * cp * pp * dp for tp, cp, pp, dp, *_ in layouts(found)} == {16384}


def test_memory_marks_what_is_too_large_in_any_dry_run_and_is_never_ignored(clustermark, dry):
    rows = dry("gemm", "m=8,64K", "cache=hot", "--memory=100M", ranks=1).rows
    assert [row["status"] for row in rows] == ["not_run", "skipped"]
    assert "1 case would not fit in the device's" in dry("gemm", "m=8,8G", ranks=1).err
    assert "would not fit" not in dry("gemm", "m=8", ranks=1).err
    assert "such as 80G" in dry("gemm", "--memory=80", ranks=1).err
    real = clustermark.run("gemm", "m=8", "--memory=80G")
    assert real.status == 2 and "--memory is for layout=all" in real.err


def test_a_run_has_the_dry_run_s_cases_and_their_memory(clustermark, dry):
    words = (
        "train_step",
        "layers=2",
        "seq=16",
        "layout=all",
        "recompute=false",
        "shard=none",
        "cp=1",
    )
    clustermark.env["OMP_NUM_THREADS"] = "1"  # Each thread has a workspace.
    planned = dry(*words, ranks=2)
    done = clustermark.run(*words, "--samples=1", "--warmup=0", ranks=2)
    assert layouts(done) == layouts(planned) and len(done.rows) == 3
    assert {row["status"] for row in done.rows} == {"ok"}
    assert done.err.count("layouts fit") == 1
    assert [row["memory_bytes"] for row in done.rows] == [it["memory_bytes"] for it in planned.rows]


def test_a_plan_that_gave_up_has_no_memory_figure(dry):
    whole, cut_short = dry(*SMALL, "chunks=1,2", ranks=1).rows
    assert whole["memory_bytes"] > 0 and cut_short["status"] == "skipped"
    assert cut_short["memory_bytes"] is None
