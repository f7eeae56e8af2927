"""A judge that is stopped, or cannot judge, blames no candidate, and goes on where it was."""

import json
import os
import re
import signal
import subprocess

import clustermark as package
from in_process import verb
from judging import (
    SHAPE,
    TIMED_ONLY,
    by_name,
    is_alive,
    judge,
    left_behind,
    source,
    wait_until,
    write,
)
from pages import Page

TWO_SHAPES = ("m=24,32", *SHAPE[1:])
FIND_LEAKS = {"ASAN_OPTIONS": "fast_unwind_on_malloc=0"}
# While the file `hold` is there, the second variant says who and whose it is, and waits.
WAITS = source(
    """if (PART == 2 && access("hold", F_OK) == 0) {
    FILE *f = fopen("draft", "w"); fprintf(f, "%d %d", getpid(), getppid()); fclose(f);
    rename("draft", "waiting"); pause(); }""",
    top="CLUSTERMARK_TUNE(PART, 1, 2);",
)


def statuses(outcome):
    return {name: row["status"] for name, row in by_name(outcome).items()}


def start_and_wait(clustermark, ranks):
    """Gives the job, and the waiting candidate's process, its keeper and their rank."""
    write(clustermark.folder / "all", {"a.c": source(), "b.c": WAITS})
    write(clustermark.folder, {"hold": ""})
    (clustermark.folder / "tmp").mkdir()
    clustermark.env["OMP_NUM_THREADS"] = "1"
    words = ("judge", "all", *TWO_SHAPES, "--backend", "cpu", "--format=json", "-o", "judged.h5")
    job = subprocess.Popen(
        clustermark.command(*words, ranks=ranks),
        cwd=clustermark.folder,
        env={**clustermark.env, "TMPDIR": str(clustermark.folder / "tmp")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    )
    wait_until((clustermark.folder / "waiting").exists)
    wait_until(lambda: len(list(clustermark.folder.glob("judged.h5.parts/case-*"))) == 2)
    (clustermark.folder / "hold").unlink()
    trial, keeper = map(int, (clustermark.folder / "waiting").read_text().split())
    with open(f"/proc/{keeper}/stat") as stat:
        return job, (trial, keeper, int(stat.read().rpartition(") ")[2].split()[1]))


def check_goes_on(clustermark, processes):
    wait_until(lambda: not any(map(is_alive, processes)))
    assert not left_behind(clustermark)
    before = clustermark("show", "judged.h5", "--ranking", "--format", "json")
    assert statuses(before) == {"a.c": "ok", "b.c": "not_run"}
    results = package.load(clustermark.folder / "judged.h5")
    assert list(results.candidates.status) == ["ok", "not_run"] and len(results.cases) == 4
    assert not results.runs.complete[0]

    after = judge(clustermark, "all", *TWO_SHAPES, "--resume")
    assert (after.status, statuses(after)) == (0, {"a.c": "ok", "b.c": "ok"})
    assert "[1/1] b.c[PART=2]: ok" in after.err
    assert by_name(after)["a.c"]["shapes"] == by_name(before)["a.c"]["shapes"]
    assert [it["status"] for it in by_name(after)["b.c"]["variants"]] == ["ok", "ok"]


def test_a_signal_to_every_process_stops_it(clustermark):
    """As Slurm sends it."""
    job, processes = start_and_wait(clustermark, 2)
    for pid in processes:
        os.kill(pid, signal.SIGTERM)
    assert "stopped by SIGTERM to rank " in job.communicate(timeout=120)[1]
    assert job.returncode == 3
    assert verb("report", clustermark.folder / "judged.h5").status == 0
    assert "1 of its 2 candidates" in Page(clustermark.folder / "judged.html").text["incomplete"]
    check_goes_on(clustermark, processes)


def test_a_killed_rank_leaves_no_process_and_no_file(clustermark):
    job, processes = start_and_wait(clustermark, 0)
    job.kill()
    job.communicate(timeout=120)
    check_goes_on(clustermark, processes)


def test_only_new_and_edited_candidates_are_judged_again(clustermark):
    uses_header = source(always="EXTRA", top='#include "extra.h"')
    first = {"same.c": source(), "edited.c": uses_header, "extra.h": "#define EXTRA\n"}
    folder = write(clustermark.folder / "all", first)

    def resume(*words, **how):
        return judge(clustermark, *(words or ("all", *SHAPE)), "--resume", **how)

    old = resume()
    written = old.path.read_bytes()
    again = resume()
    assert (again.status, again.rows) == (0, old.rows) and old.path.read_bytes() == written
    (clustermark.folder / "old.h5").write_bytes(written)
    peaks = "devices:\n- {name: '*', tflops: {fp32: 1}, memory_gb_per_s: 1, source: made up}\n"
    write(clustermark.folder, {"peaks.yaml": peaks})
    for words in (("m=25", *SHAPE[1:]), (*SHAPE, "--peaks", "peaks.yaml")):
        refused = resume("all", *words)
        assert refused.status == 2 and "not judged with these settings" in refused.err
    assert judge(clustermark, "all", *SHAPE).status == 2 and old.path.read_bytes() == written

    slower = "#define EXTRA if (p->m == 24 && p->k == 24) usleep(20000);\n"
    write(folder, {"extra.h": slower, "new.c": source(always="c[0] = 0;")})
    new = resume("all/edited.c", "all/new.c", *SHAPE, env=FIND_LEAKS)
    assert statuses(new) == {"edited.c": "ok", "new.c": "wrong"} and "[2/2]" in new.err
    assert by_name(new)["edited.c"]["time_s"] > 0.02
    cases = clustermark("show", new.path, "--format", "json").rows
    assert [(row["case"], row["impl"]) for row in cases] == [
        (1, "same.c"),
        (2, "edited.c"),
        (3, "new.c"),
    ]
    results = package.load(new.path)
    assert list(results.cases.case) == [1, 2, 3] and len(results.trials) == 4
    assert list(results.candidates.name) == ["same.c", "edited.c", "new.c"]
    compared = verb("compare", clustermark.folder / "old.h5", new.path, "--format", "json")
    found = {row["impl"]: row for row in json.loads(compared.out)["cases"]}
    assert compared.status == 1 and found["new.c"]["outcome"] == "wrong"
    assert found["edited.c"]["change"] > 1

    write(folder, first)
    undone = resume("all/edited.c", *SHAPE)
    assert undone.rows[0]["shapes"] == by_name(old)["edited.c"]["shapes"]
    assert list(package.load(new.path).cases.case) == [0, 1, 3]


def test_a_missing_or_broken_compiler_is_no_verdict(clustermark):
    write(clustermark.folder, {"a.c": source()})
    outcome = judge(clustermark, "a.c", *SHAPE, env={"CC": "no-such-cc"})
    assert (outcome.status, statuses(outcome)) == (3, {"a.c": "not_run"})
    assert "cannot start the compiler no-such-cc" in outcome.rows[0]["reason"]
    outcome = judge(clustermark, "a.c", *SHAPE, "--resume", env={"CC": "cc --no-such-flag"})
    assert (outcome.status, statuses(outcome)) == (3, {"a.c": "not_run"})
    assert re.search("fails on an empty source too: .*no-such-flag", outcome.rows[0]["reason"])
    write(clustermark.folder, {"macro.c": source(top="CLUSTERMARK_TUNE(int32_t, 1);")})
    outcome = judge(clustermark, "macro.c", "a.c", *SHAPE, "--resume")
    assert statuses(outcome) == {"a.c": "ok", "macro.c": "failed"}


def test_a_rank_without_a_compiler_leaves_the_sources_to_the_others(clustermark):
    """The first rank that compiles finds none, and never will."""
    compiler = clustermark.folder / "patchy-cc"
    compiler.write_text(
        "#!/bin/sh\nln -s $PPID unlucky 2>/dev/null\n"
        '[ "$(readlink unlucky)" != $PPID ] && exec cc "$@"\necho no cc here; exit 1\n'
    )
    compiler.chmod(0o755)
    write(clustermark.folder / "all", {f"{name}.c": source(top=TIMED_ONLY) for name in "abc"})
    outcome = judge(clustermark, "all", *SHAPE, ranks=2, env={"CC": str(compiler)})
    assert (outcome.status, set(statuses(outcome).values())) == (0, {"ok"})
    said = " ".join(outcome.err.split())
    assert len(re.findall(r"takes no more candidates: the compiler .*? no cc here", said)) == 1


def test_it_ends_when_no_rank_can_go_on(clustermark):
    takes_tmp = source('rename("tmp", "gone"); kill(getppid(), SIGKILL); pause();')
    write(clustermark.folder, {"a.c": takes_tmp, "b.c": source()})
    outcome = judge(clustermark, "a.c", "b.c", *SHAPE)
    assert (outcome.status, statuses(outcome)) == (3, {"a.c": "failed", "b.c": "not_run"})
    assert "takes no more candidates: cannot make a folder in " in outcome.err


def test_a_file_that_changes_meanwhile_gets_no_verdict(clustermark):
    edits = source('FILE *f = fopen("b.c", "a"); fputs("int more;", f); fclose(f);')
    write(clustermark.folder, {"a.c": edits, "b.c": source()})
    outcome = judge(clustermark, "a.c", "b.c", *SHAPE)
    assert (outcome.status, statuses(outcome)) == (3, {"a.c": "ok", "b.c": "not_run"})
    assert "changed since the start" in by_name(outcome)["b.c"]["reason"]
