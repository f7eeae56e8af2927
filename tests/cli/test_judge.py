"""The judge contains accidents, says what happened, and ranks the rest."""

import csv
import io
import json
import re
import shutil

import clustermark as package
import pytest
from in_process import verb
from judging import (
    CRASH,
    SHAPE,
    TIMED_ONLY,
    by_name,
    is_alive,
    judge,
    left_behind,
    library,
    meter,
    source,
    write,
)
from pages import Page

ODD_NAME = '=1+1,"<b>\x1b[31m é.c'
HOG = "for (int i = 0; i < 400; i++) { char *volatile m = malloc(1 << 20); memset(m, 1, 1 << 20); }"
SLEEPER = """if (fork() == 0) {
    setsid();
    if (fork()) _exit(0);
    FILE *f = fopen("draft", "w"); fprintf(f, "%d", getpid()); fclose(f);
    rename("draft", "sleeper");
    pause();
}
while (access("sleeper", F_OK)) usleep(1000);
char path[4096]; sprintf(path, "%s/litter", getenv("TMPDIR")); fclose(fopen(path, "w"));"""
NOSY = r"""extern char **environ;
for (char **each = environ; *each; each++) printf("%.*s ", (int)strcspn(*each, "="), *each);
for (int i = 0; i < 1024; i++) { char from[64], to[256] = ""; sprintf(from, "/proc/self/fd/%d", i);
    if (readlink(from, to, 255) > 0) printf("\nfd %d %s", i, to); }"""
CHATTY = r"""puts("first ]}");
for (int i = 0; i < 100000; i++) fputs("[{\"name\": \033[2J \377\n", i % 2 ? stdout : stderr);
puts("last");"""
ENDLESS = '__attribute__((constructor)) void start(void) { for (;;) puts("this is no progress"); }'
WHENCE = "Dl_info own; dladdr(&calls, &own); puts(own.dli_fname);"
TUNED = """CLUSTERMARK_TUNE(FAST_AT, 24, 32);
CLUSTERMARK_TUNE(KIND, 0, 1, 2);
#if KIND == 2
#error no such kind
#endif"""
CANDIDATES = {
    "right.c": "#define _GNU_SOURCE\n#include <dlfcn.h>\n" + source(WHENCE),
    "slow.c": source(always="if (p->m >= 24 && p->k <= 32 && p->n == 24) usleep(20000);"),
    ODD_NAME: source(),
    "wrong.c": source(always="c[0] += 1000;"),
    "crash.c": source(always=f'if (p->m == 32 && p->n == 24) {{ puts("last words"); {CRASH} }}'),
    "quits.c": source("exit(0);"),
    "hog.c": source(f"{HOG} pause();"),
    "hog_child.c": source(f"if (fork() == 0) {{ {HOG} }} pause();"),
    "typo.c": source(top="#error <script>alert(1)</script>"),
    "empty.c": "",
    "no_values.c": source(top="CLUSTERMARK_TUNE(TILE);"),
    "gpu.cu": source(),
    "junk.so": "not a library",
    "parricide.c": source("kill(getppid(), SIGKILL); pause();"),
    "scribbler.c": source('dprintf(3, "oops\\n");'),
    "sleeper.c": source(SLEEPER),
    "nosy.c": source(NOSY),
    "chatty.c": source(CHATTY),
    "tuned.c": source(
        always="if (KIND) c[0] += 1000; if (p->m == 56 - FAST_AT) usleep(20000);", top=TUNED
    ),
    "notes.txt": "no candidate",
}
RIGHT = {"right.c", "slow.c", ODD_NAME, "sleeper.c", "nosy.c", "chatty.c", "tuned.c", "built.so"}


@pytest.fixture(scope="module")
def judged(lasting_clustermark):
    folder = write(lasting_clustermark.folder / "all", CANDIDATES)
    library(folder / "built.so", source())
    words = ("all", "m=24,32", *SHAPE[1:], "--memory", "300M", "--label", "trial")
    outcome = judge(lasting_clustermark, *words, ranks=3, env={"SLURM_CLUSTER_NAME": "ours"})
    assert outcome.status == 0, outcome.err
    return outcome


@pytest.mark.parametrize(
    ("name", "gate", "reason"),
    [
        ("crash.c", "smoke|shapes", "crashed with SIGSEGV"),
        ("quits.c", "smoke", "exited with status 0"),
        ("hog.c", "smoke", "passed the memory limit of 300 MiB"),
        ("hog_child.c", "smoke", "passed the memory limit of 300 MiB"),
        ("typo.c", "compile", r"all/typo.c:\d+:\d+: error: .*alert"),
        ("empty.c", "compile|load", "CLUSTERMARK_PLUGIN"),
        ("no_values.c", "compile", "CLUSTERMARK_TUNE|TILE"),
        ("gpu.cu", "load", "it is for the cuda back end"),
        ("junk.so", "load", "junk.so"),
        ("parricide.c", "None", "the process that watched over it was killed"),
        ("scribbler.c", "smoke", "a descriptor that is not its own"),
    ],
)
def test_an_accident_is_named(judged, name, gate, reason):
    row = by_name(judged)[name]
    assert row["status"] == "failed" and re.fullmatch(gate, str(row["gate"])), row
    assert re.search(reason, row["reason"]), row
    assert (row["speedup"], row["time_s"], row["place"], row["shapes"]) == (None, None, None, [])


def test_a_search_is_told_where_and_why(judged):
    rows = by_name(judged)
    assert "m=32" in rows["crash.c"]["shape"] and rows["crash.c"]["output"] == "last words\n"
    assert "#error <script>alert(1)</script>" in rows["typo.c"]["compiler_message"]
    wrong = rows["wrong.c"]["wrong"]
    assert (rows["wrong.c"]["status"], wrong["index"]) == ("wrong", 0)
    assert wrong["actual"] - wrong["expected"] == pytest.approx(1000, rel=0.01)


def test_the_others_are_ranked(judged):
    rows = judged.rows
    right = rows[: len(RIGHT)]
    assert len(rows) == len(CANDIDATES) and {row["name"] for row in right} == RIGHT
    assert [row["place"] for row in right] == list(range(1, len(RIGHT) + 1))
    assert sorted(right, key=lambda row: -row["speedup"]) == right
    assert by_name(judged)["slow.c"]["time_s"] > 2 * 0.02
    assert {row["rank"] for row in rows} == {0, 1, 2}
    share = sum(row["speedup"] > 1 for row in right) / len(rows)
    assert f"fast_0 {len(right) / len(rows):.3g}," in judged.err
    assert f"fast_1 {share:.3g}," in judged.err


def test_the_best_variant_is_given_for_each_shape(judged):
    row = by_name(judged)["tuned.c"]
    statuses = [(it["tuning"]["KIND"], it["status"]) for it in row["variants"]]
    assert statuses == [(0, "ok"), (1, "wrong"), (2, "failed")] * 2
    assert [best["time_tuning"] for best in row["best"]] == [
        {"FAST_AT": 24, "KIND": 0},
        {"FAST_AT": 32, "KIND": 0},
    ]
    assert ["m=24" in best["shape"] for best in row["best"]] == [True, False]
    assert row["speedup"] == max(it["speedup"] or 0 for it in row["variants"])


def test_nothing_of_the_job_reaches_a_candidate(judged):
    names, *descriptors = by_name(judged)["nosy.c"]["output"].split("\n")
    assert "PATH" in names.split() and not re.search(r"\b(OMPI|PMIX|PMI|SLURM)_", names)
    kinds = [line.split()[2].partition(":")[0] for line in descriptors]
    assert kinds == ["/dev/null", "pipe", "pipe", "pipe", "/memfd"]


def test_a_source_runs_from_no_folder_since_that_may_forbid_programs(judged):
    assert by_name(judged)["right.c"]["output"].startswith("/proc/self/fd/")


def test_nothing_of_a_candidate_outlives_it(judged, lasting_clustermark):
    assert not is_alive((lasting_clustermark.folder / "sleeper").read_text())
    assert not left_behind(lasting_clustermark)
    assert not list(lasting_clustermark.folder.rglob("litter"))
    assert len(list((lasting_clustermark.folder / "all").iterdir())) == len(CANDIDATES) + 1


def test_a_folders_file_with_a_capital_ending_gets_a_word(clustermark):
    outcome = judge(clustermark, write(clustermark.folder / "all", {"UP.C": source()}), *SHAPE)
    assert outcome.status == 2 and "UP.C is left out" in " ".join(outcome.err.split())


def test_what_it_prints_is_kept_short_and_apart(judged):
    output = by_name(judged)["chatty.c"]["output"]
    assert output.startswith("first ]}") and output.endswith("last\n") and len(output) < 10000
    assert "bytes left out" in output and "\x1b" not in output + judged.err
    assert '"name"' not in judged.err


def test_the_file_gives_the_same_ranking(judged, lasting_clustermark):
    def show(*options):
        return lasting_clustermark("show", judged.path, *options)

    assert show("--ranking", "--format", "json").rows == judged.rows
    table = show().out
    assert "\x1b" not in table and re.search(r"wrong\.c +WRONG +smoke", table)
    assert re.search(r"m=32.* +FAST_AT=32,KIND=0 ", table) and "fast_1 " in table
    text = show("--ranking", "--format", "csv").out
    rows = {row["name"]: row for row in csv.DictReader(io.StringIO(text))}
    assert rows["'" + ODD_NAME]["status"] == "ok"
    assert rows["typo.c"]["compiler_message"] == by_name(judged)["typo.c"]["compiler_message"]

    cases = {row["case"]: row for row in show("--format", "json").rows}
    with judged.file() as file:
        for shape in by_name(judged)["right.c"]["shapes"]:
            case, group = cases[shape["case"]], file[f"cases/{shape['case']:06d}"]
            assert (case["impl"], case["label"]) == ("right.c", "trial")
            assert group["time_s"].shape == group["baseline_time_s"].shape == (1, 3)
            assert sorted(group["time_s"][0])[1] == case["time_s"] == shape["time_s"]
            assert 0 < group["start_s"][0, 0] < 900


def test_python_reads_it(judged):
    results = package.load(judged.path)
    assert list(results.candidates.name) == [row["name"] for row in judged.rows]
    assert len(results.trials) == len(judged.rows) + 5
    assert len(results.select(candidate="right.c").samples()) == 6
    assert verb("trace", judged.path, "-o", judged.path.with_suffix(".json")).status == 0


def test_the_report_is_a_ranking_in_which_text_stays_text(judged):
    assert verb("report", judged.path).status == 0
    page = Page(judged.path.with_suffix(".html"))
    assert page.sections >= {"ranking", "tuning", "rejected"} and "wrong" not in page.sections
    names = [row["candidate"] for row in page.rows["ranking"]]
    assert names == [row["name"] for row in judged.rows[: len(RIGHT)]]
    assert "#error <script>alert(1)</script>" in page.text["rejected"]
    assert not {"script", "b"} & {tag for tag, _ in page.tags}
    assert f"fast0 = {len(RIGHT) / len(judged.rows):.3g}" in page.text["ranking"]


def test_a_hundred_finish_on_four_ranks_though_a_third_crash(clustermark):
    good = library(clustermark.folder / "good.so", source(top=TIMED_ONLY))
    bad = library(clustermark.folder / "bad.so", source(CRASH))
    folder = write(clustermark.folder / "many", {"0.c": source(CRASH), "1.c": source()})
    for number in range(2, 100):
        shutil.copy(good if number % 3 else bad, folder / f"{number}.so")
    outcome = judge(clustermark, "many", *SHAPE, ranks=4)
    assert outcome.status == 0, outcome.err
    statuses = {int(row["name"].split(".")[0]): row["status"] for row in outcome.rows}
    assert statuses == {number: "ok" if number % 3 else "failed" for number in range(100)}
    assert {row["rank"] for row in outcome.rows} == {0, 1, 2, 3}
    assert not left_behind(clustermark)


def test_the_thriftiest_variant_need_not_be_the_fastest(clustermark):
    """Each variant tells a made-up meter its power."""
    # The fast one spins, since a busy machine would stretch a short sleep.
    text = source(
        'if (SLOW) fclose(fopen("slow", "w"));',
        """if (p->m == 24 && p->k == 24 && SLOW) usleep(40000);
        for (double end = omp_get_wtime() + 1e-4; omp_get_wtime() < end;) continue;""",
        "#include <omp.h>\nCLUSTERMARK_TUNE(SLOW, 0, 1);",
    )
    write(clustermark.folder, {"a.c": text})
    with meter(clustermark, lambda: 0.1 if (clustermark.folder / "slow").exists() else 1000):
        outcome = judge(clustermark, "a.c", *SHAPE, "--energy")
    (best,) = outcome.rows[0]["best"]
    assert (best["time_tuning"], best["energy_tuning"]) == ({"SLOW": 0}, {"SLOW": 1})
    assert best["energy_j"] == min(it["energy_j"] for it in outcome.rows[0]["variants"])


def test_where_no_default_takes_the_shape_the_time_decides(clustermark):
    text = source(top=f"{TIMED_ONLY}CLUSTERMARK_TUNE(NAP, 20000, 0);").replace("float", "_Float16")
    text = text.replace("return NULL", "if (NAP && p->n == 24) usleep(NAP); return NULL")
    write(clustermark.folder, {"a.c": text})
    (row,) = judge(clustermark, "a.c", "dtype=fp16", *SHAPE).rows
    assert (row["status"], row["speedup"]) == ("ok", None), row
    assert row["tuning"] == row["best"][0]["time_tuning"] == {"NAP": 0}


def test_an_endless_loop_and_a_compiler_that_hangs_are_ended(clustermark):
    write(clustermark.folder, {"a.c": source(), "slow-cc": "#!/bin/sh\nsleep 600\n"})
    (clustermark.folder / "slow-cc").chmod(0o755)
    library(clustermark.folder / "loop.so", source(top=ENDLESS))
    limits = ("--timeout", 0.3, "--compile-timeout", 0.2)
    outcome = judge(clustermark, "a.c", "loop.so", *SHAPE, *limits, env={"CC": "./slow-cc"})
    assert outcome.status == 0
    assert [(row["status"], row["gate"], row["reason"]) for row in outcome.rows] == [
        ("failed", "compile", "the compiler timed out after 0.2 s (--compile-timeout)"),
        ("failed", "load", "timed out after 0.3 s (--timeout)"),
    ]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ((), "judge needs candidates"),
        (("missing.c",), "cannot read missing.c: No such file"),
        (("notes.txt",), "notes.txt is no candidate"),
        (("tmp",), "tmp has no candidates"),
        (("gpu.cu",), "need a GPU"),
        (("a.c", "mm=8"), "unknown key 'mm'"),
        (("a.c", "empty.c", "rows=8"), "unknown key 'rows'"),
        (("a.c", "m=eight"), "eight"),
        (("a.c", "impl=blas"), "impl"),
        (("a.c", "--compile-timeout", "0"), "--compile-timeout: "),
        (("--template", "gemm"), "write > FILE"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(clustermark, words, message):
    write(clustermark.folder, {"a.c": source(), "gpu.cu": source(), "notes.txt": "", "empty.c": ""})
    outcome = judge(clustermark, *words)
    assert (outcome.status, outcome.out) == (2, "") and message in outcome.err
    assert not list(clustermark.folder.glob("judged*"))


def test_a_setting_that_a_library_lacks_is_bad_usage(clustermark):
    library(clustermark.folder / "a.so", source())
    outcome = judge(clustermark, "a.so", "./a.so", "rows=8")
    (row,) = outcome.rows
    assert (outcome.status, row["status"]) == (2, "not_run") and "key 'rows'" in row["reason"]


@pytest.mark.leaks
def test_the_template_passes_beside_another_operation(clustermark):
    for operation in ("gemm", "softmax"):
        template = clustermark("judge", "--template", operation, "--backend", "cpu")
        write(clustermark.folder / operation, {"mine.c": template.out})
    outcome = judge(clustermark, "gemm", "softmax/", "rows=8", "width=64", *SHAPE)
    rows = by_name(outcome)
    assert {name: (row["operation"], row["status"]) for name, row in rows.items()} == {
        "gemm/mine.c": ("gemm", "ok"),
        "softmax/mine.c": ("softmax", "ok"),
    }
    assert outcome.status == 0 and json.dumps(rows["gemm/mine.c"]["shapes"]).count("k=24") == 1
    unknown = clustermark("judge", "--template", "gem")
    assert (unknown.status, unknown.out) == (2, "") and "gemm" in unknown.err
