"""Plug-ins under `run`, on the CPU."""

import ctypes
import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from plugin_cases import SHAPES, TEMPLATES, assert_templates_pass, template_cases

HERE = Path(__file__).resolve().parents[1] / "plugins"
INCLUDE = TEMPLATES.parent / "include"
GEMM = (TEMPLATES / "gemm.c").read_text()
SMALL = ("m=5", "n=7", "k=9", "cache=hot", "--samples=2")
DRY = ("--dry-run", "--backend=cpu", "--format=json")


@pytest.fixture(autouse=True)
def plain_compiler(clustermark):
    clustermark.env.pop("CC", None)
    clustermark.env.update(CLUSTERMARK_CFLAGS="-O1 -g0 -Wall -Wextra -Werror", OMP_NUM_THREADS="1")


def write(clustermark, name, text):
    path = clustermark.folder / name
    path.parent.mkdir(exist_ok=True)
    path.write_text(text)
    return path


def library(clustermark, name, text, include=INCLUDE):
    command = ["cc", "-shared", "-fPIC", "-fvisibility=hidden", f"-I{include}", "-xc"]
    output = clustermark.folder / name
    subprocess.run([*command, "-", "-o", output], input=text, text=True, check=True)


def test_every_template_passes(clustermark):
    assert {path.name for path in TEMPLATES.iterdir()} == {
        name + ending for name in SHAPES for ending in (".c", ".cu")
    }
    suite = clustermark.suite(*template_cases(lambda name: TEMPLATES / f"{name}.c"))
    threads = {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"}
    assert_templates_pass(clustermark.run(suite, env=threads), "cpu")


def test_the_header_describes_every_gemm(clustermark):
    types = ["fp64", "fp32", "tf32", "fp16", "bf16", "int8"]
    types += ["fp8_e4m3", "fp8_e5m2", "mxfp8", "nvfp4"]
    case = {"workload": "gemm", "impl": str(HERE / "any_gemm.c"), "cache": "hot"}
    suite = clustermark.suite(
        {**case, "dtype": types, "m": 5, "n": 7, "k": 32, "trans": ["tn", "nt"], "groups": [1, 9]},
        {**case, "dtype": ["fp32", "mxfp8"], "m": 9, "n": 3, "k": 32, "batch": 2, "groups": 2},
        {**case, "dtype": ["mxfp8", "nvfp4"], "m": 131, "n": 1, "k": 160},
        {**case, "dtype": ["mxfp8", "nvfp4"], "m": 1, "n": 131, "k": [160, 40]},
    )
    rows = clustermark.run(suite).rows
    assert len(rows) == 48
    assert sorted(row["reason"] for row in rows if row["status"] != "ok") == [
        "mxfp8 needs k to be a multiple of 32",
        *["nvfp4 has only trans=tn"] * 2,
        "nvfp4 needs k to be a multiple of 32",
    ]


def test_ranks_compile_once_and_lend_a_gemm_to_other_workloads(clustermark):
    counting = write(clustermark, "counting", '#!/bin/sh\necho "$1" >>calls\nexec cc "$@"\n')
    counting.chmod(0o755)
    temporary = clustermark.folder / "temporary"
    temporary.mkdir()
    case = {"impl": str(HERE / "any_gemm.c"), "cache": "hot"}
    sizes = {**case, "m": 25, "n": 19, "k": 21}
    suite = clustermark.suite(
        {"workload": "pipelined_gemm", "mode": ["all_gather", "reduce_scatter"], **sizes},
        {"workload": "summa", "panel": 8, **sizes},
        {"workload": "soak", "size": 1004, **sizes},
        {"workload": "power_step", "period": 0.01, **sizes},
        {"workload": "offload", **case, "batch": 5, "layers": 3, "hidden": 37, "ffn": 21}
        | {"heads": 2, "head_dim": 9, "overlap": "on"},
    )
    env = {"CC": f"{counting} -DOWN", "TMPDIR": str(temporary)}
    ran = clustermark.run(suite, ranks=3, env=env)
    assert ran.status == 0, ran.err
    assert len({row["workload"] for row in ran.rows}) == 5
    assert all(row["status"] == "ok" and row["impl"].startswith("any_gemm.c#") for row in ran.rows)
    assert (clustermark.folder / "calls").read_text() == "-DOWN\n"
    assert not list(temporary.glob("clustermark*"))


@pytest.mark.leaks
def test_each_step_can_decline_or_fail_and_the_run_goes_on(clustermark):
    shape = ("bits=8", "m=2..8:+1,1", "n=9", "k=40", "group_size=32", "cache=hot", "--samples=2")
    ran = clustermark.run("quant_gemm", f"impl={HERE}/packed.c", *shape)
    expected = [
        ("skipped", "packed.c declines: two lines, and ?"),
        ("failed", "packed.c failed in clustermark_prepare: cannot prepare"),
        ("failed", "packed.c failed in clustermark_pack: cannot pack"),
        ("failed", "packed.c failed in clustermark_run: cannot run"),
        ("failed", "asks for a workspace of -1 bytes"),
        ("skipped", "does not fit in memory"),
        ("wrong", "workspace[9], in the guard band"),
        ("ok", ""),
    ]
    assert ran.status == 1 and len(ran.rows) == len(expected), ran.err
    for row, (status, reason) in zip(ran.rows, expected, strict=True):
        assert row["status"] == status and reason in (row["reason"] or ""), row
    steps = re.findall(r"^(?:prepared|released) \d", ran.err, re.MULTILINE)
    assert steps == [f"{step} {m}" for m in (4, 5, 8, 1) for step in ("prepared", "released")]


def test_a_backward_pass_needs_no_forward_one(clustermark):
    source = (TEMPLATES / "attention.c").read_text()
    source = source.replace("(void)context;", '(void)context; if (!p->backward) return "no";')
    write(clustermark, "back.c", source)
    shape = ("pass=forward,backward", "seq=9", "heads=1", "cache=hot", "--samples=2")
    rows = clustermark.run("attention", "impl=back.c", *shape).rows
    assert [(row["status"], row["reason"] or "") for row in rows] == [
        ("skipped", "back.c declines: no"),
        ("ok", ""),
    ]


def test_a_case_is_known_by_name_and_content(clustermark):
    name = "a kernel with a name that is longer than most of the words in a key.c"
    mine = write(clustermark, f"folder/{name}", '\ufeff#include "outer.h"\r\n' + GEMM)
    write(clustermark, "folder/outer.h", '#pragma once\n#include "inner.h"\n')
    inner = write(clustermark, "folder/inner.h", '#include "outer.h"\n')
    write(clustermark, "wrong.c", GEMM.replace("l < p->k", "l < p->k - 1"))
    write(clustermark, "gpu.cu", "is never compiled here")
    library(clustermark, "libmine.so.1", GEMM)
    words = ("gemm", f"impl=blas,{mine},./libmine.so.1,wrong.c,gpu.cu", *SMALL)
    ran = clustermark.run(*words)
    assert [row["status"] for row in ran.rows] == ["ok", "ok", "ok", "wrong", "skipped"]
    assert "needs the cuda back end" in ran.rows[4]["reason"]
    impl = ran.rows[1]["impl"]
    assert re.fullmatch(re.escape(name.replace(" ", "_")) + r"\[TILE=32\]#[0-9a-f]{16}", impl)
    with ran.file() as file:
        assert f"gemm impl={impl} dtype=" in file["cases/000001"].attrs["key"]

    again = ("run", *words, "--backend=cpu", "--format=json", "-o", ran.path, "--resume")
    assert clustermark(*again).rows == ran.rows
    inner.write_text(inner.read_text() + "/* edited */\n")
    refused = clustermark(*again)
    assert refused.status == 2 and "cannot resume" in refused.err


def test_flags_count_in_the_digest_and_the_folder_does_not(clustermark):
    def name(path, **env):
        write(clustermark, path, "")
        return clustermark("run", "gemm", f"impl={path}", *DRY, env=env).rows[0]["impl"]

    assert name("one/a.cu") == name("two/a.cu") != name("a.cu", CLUSTERMARK_NVCCFLAGS="-DFAST")


def test_ranks_with_different_files_are_refused(clustermark):
    write(clustermark, "one/mine.c", GEMM)
    write(clustermark, "two/mine.c", GEMM + "\n")
    command = clustermark.command("run", "gemm", "impl=mine.c", *SMALL, "--backend=cpu")
    first = clustermark.command(ranks=1)[:-1]
    both = [*first, "-wdir", "one", *command, ":", "-np", "1", "-wdir", "two", *command]
    how = {"cwd": clustermark.folder, "env": clustermark.env, "capture_output": True, "text": True}
    ran = subprocess.run(both, timeout=300, stdin=subprocess.DEVNULL, **how)
    assert ran.returncode == 2 and re.search("rank 1 on .* has other cases", ran.stderr)


def test_a_compile_error_is_shown_once_and_leaves_no_file(clustermark):
    write(clustermark, "broken.c", GEMM.replace("sum = 0", "sum = nothing"))
    ran = clustermark.run("gemm", "impl=blas,broken.c", *SMALL, ranks=2)
    assert ran.status == 2 and not ran.out and not list(clustermark.folder.glob("*.h5*"))
    assert len(re.findall(r"broken\.c:\d+:\d+: error", ran.err)) == 1
    assert ran.err.count("broken.c did not compile with: cc ") == 1


def test_a_dry_run_asks_the_plug_in_with_its_first_values(clustermark):
    text = """#include <clustermark/plugin.h>
    /* CLUSTERMARK_TUNE(NOT, 1);
    CLUSTERMARK_TUNE(NOR, 1); */
    const char *text = "/*";
    CLUSTERMARK_TUNE(MEBIBYTES, 3, /* or */
                     5);  // CLUSTERMARK_TUNE(NEITHER, 1);
    CLUSTERMARK_TUNE (TYPE, CLUSTERMARK_FP32, -1);
    CLUSTERMARK_PLUGIN(stream, CLUSTERMARK_CPU);
    const char *clustermark_check(const struct clustermark_stream *p, struct clustermark_context *c)
    { c->workspace_bytes = MEBIBYTES << 20; return p->type == TYPE ? 0 : "not that"; }
    const char *clustermark_run(const struct clustermark_stream *p,
                                const struct clustermark_context *c) { (void)p, (void)c; return 0; }
    """
    write(clustermark, "-odd.c", text)
    shape = ("op=copy", "dtype=fp32,fp64", "size=64", "cache=hot")
    taken, declined = clustermark("run", "stream", "impl=-odd.c", *shape, *DRY).rows
    assert taken["impl"].startswith("-odd.c[MEBIBYTES=3,TYPE=CLUSTERMARK_FP32]#")
    assert taken["status"] == "not_run" and taken["memory_bytes"] >> 20 == 3
    assert declined["status"] == "skipped" and declined["reason"].endswith("declines: not that")


def test_a_library_for_a_newer_header_is_refused_by_name(clustermark):
    header = (INCLUDE / "clustermark/plugin.h").read_text()
    write(clustermark, "clustermark/plugin.h", header.replace("_VERSION 1\n", "_VERSION 2\n"))
    library(clustermark, "future.so", GEMM, include=clustermark.folder)
    ran = clustermark.run("gemm", "impl=future.so", *SMALL)
    assert ran.status == 2 and not ran.path.exists()
    assert "future.so was built for version 2 of clustermark/plugin.h" in ran.err


def test_the_drivers_functions_need_no_linking(clustermark):
    driver = '__attribute__((visibility("default"))) void cuMade(void) {}'
    library(clustermark, "libcuda.so.1", driver)
    library(clustermark, "maps.so", GEMM + "void cuMade(void); void f(void) { cuMade(); }")
    words = ("run", "gemm", "impl=maps.so", *DRY)
    assert "undefined symbol: cuMade" in clustermark(*words).err
    folders = f"{clustermark.folder}:{os.environ.get('LD_LIBRARY_PATH', '')}"
    assert clustermark(*words, env={"LD_LIBRARY_PATH": folders}).status == 0


DECLARED = "#include <clustermark/plugin.h>\nCLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CPU);\n"
MANY = "".join(f"CLUSTERMARK_TUNE(P{i}, 1, 2, 3, 4, 5);\n" for i in range(8))
BAD_SOURCES = {
    "a.c:1: CLUSTERMARK_TUNE: A has no values": "CLUSTERMARK_TUNE(A);",
    "a.c:2: CLUSTERMARK_TUNE: expected single": "\nCLUSTERMARK_TUNE(A, 1 << 2);",
    "A has more than 1,000 values": f"CLUSTERMARK_TUNE(A, {str(list(range(1001)))[1:-1]});",
    "A has the value 1 twice": "CLUSTERMARK_TUNE(A, 1, 1);",
    "A is declared twice": "CLUSTERMARK_TUNE(A, 1);\nCLUSTERMARK_TUNE(A, 2);",
    "'1' is not a macro's name": "CLUSTERMARK_TUNE(1, 2);",
    "a.c:8: CLUSTERMARK_TUNE: the values have more than 100,000": MANY,
    "a.c implements rope, not gemm": "CLUSTERMARK_PLUGIN(rope, CLUSTERMARK_CPU);",
    "a.c is no plug-in: it has no CLUSTERMARK_PLUGIN": "int x;",
    "a.c has no clustermark_run(const struct clustermark_gemm": DECLARED,
    "a.c must declare CLUSTERMARK_CPU": DECLARED.replace("_CPU", "_CUDA"),
    "cannot load a.c: undefined symbol: absent": "void absent(void); void f(void) { absent(); }",
}


def test_bad_input_is_named(clustermark):
    def refuses(cause, workload, path, **env):
        ran = clustermark("run", workload, f"impl={path}", *DRY, env=env)
        assert ran.status == 2 and cause in ran.err and not ran.out, ran.err

    for cause, text in BAD_SOURCES.items():
        write(clustermark, "a.c", text)
        refuses(cause, "gemm", "a.c")
    write(clustermark, "a.c", GEMM)
    write(clustermark, "a.py", "")
    write(clustermark, "text.so", GEMM)
    os.mkfifo(clustermark.folder / "pipe.c")
    library(clustermark, "gemm.so", GEMM)
    editing = write(clustermark, "editing", '#!/bin/sh\necho >>a.c\nexec cc "$@"\n')
    editing.chmod(0o755)
    refuses("cannot read absent.c: No such file", "gemm", "absent.c")
    refuses("a.py is no plug-in", "gemm", "a.py")
    refuses("pipe.c is no plug-in", "gemm", "pipe.c")
    refuses("cannot load text.so: invalid ELF", "gemm", "text.so")
    refuses("gemm.so implements gemm, not softmax", "softmax", "gemm.so")
    refuses("ring_attention takes no plug-ins", "ring_attention", "a.c")
    refuses("cannot run ./absent: No such file", "gemm", "a.c", CC="./absent")
    refuses("the compiler made no library of a.c", "gemm", "a.c", CC="true")
    refuses("cannot make a folder in absent", "gemm", "a.c", TMPDIR="absent")
    refuses("a.c changed while it was being compiled", "gemm", "a.c", CC=str(editing))


# Version 1, on 64-bit Linux. Libraries that exist rely on it: a later version may only add lines.
VERSION_1 = HERE / "version_1.json"


@pytest.mark.parametrize("language", ["c -std=c99", "c++ -std=c++11"])
def test_version_1_stays_as_it_was(clustermark, language):
    frozen = json.loads(VERSION_1.read_text())
    members = {
        f"offsetof(struct {struct}, {member})": offset
        for struct, offsets in frozen["offsets"].items()
        for member, offset in offsets.items()
    }
    expected = {**members, **frozen["constants"]}
    text = f"{DECLARED}#include <stddef.h>\nint found[] = {{{', '.join(expected)}}};\n"
    command = f"cc -shared -fPIC -pedantic -Wall -Wextra -Werror -x{language} - -o it.so".split()
    subprocess.run(
        [*command, f"-I{INCLUDE}"], input=text, text=True, check=True, cwd=clustermark.folder
    )
    loaded = ctypes.CDLL(str(clustermark.folder / "it.so"))
    found = (ctypes.c_int * len(expected)).in_dll(loaded, "found")
    assert dict(zip(expected, found, strict=True)) == expected
    assert ctypes.c_int32.in_dll(loaded, "clustermark_plugin").value >= 1
