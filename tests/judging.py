"""Candidates for the tests of the judge itself. Those for its gates are in tests/trial/."""

import subprocess
import time
from pathlib import Path

from rapl import rapl_counters

SOURCE = Path(__file__).resolve().parent.parent
SHAPE = ("m=24", "n=24", "k=24", "cache=hot", "--samples", 3, "--warmup", 1)
GEMM = """#include <clustermark/plugin.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CPU);
%(top)s
const char *clustermark_run(const struct clustermark_gemm *p, const struct clustermark_context *x)
{
    static int calls;
    const float *a = p->a, *b = p->b;
    float *c = p->c;
    if (calls++ == 0) { %(once)s }
    for (int64_t i = 0; i < p->m; i++)
        for (int64_t j = 0; j < p->n; j++) {
            double sum = p->accumulate ? c[i * p->n + j] : 0;
            for (int64_t l = 0; l < p->k; l++)
                sum += (double)a[i * p->k + l] * b[j * p->k + l];
            c[i * p->n + j] = sum;
        }
    %(always)s
    return NULL;
}
"""
# For `top`: spares a test the gates' small shapes.
TIMED_ONLY = """const char *clustermark_check(const struct clustermark_gemm *p,
    struct clustermark_context *x) { return p->n == 24 && p->k == 24 ? NULL : "not timed"; }
"""
CRASH = "*(volatile int *)16 = 1;"


def source(once="", always="", top=""):
    """A right GEMM, with more to do in its first call and after each."""
    return GEMM % {"top": top, "once": once, "always": always}


def write(folder, candidates):
    folder.mkdir(exist_ok=True)
    for name, text in candidates.items():
        (folder / name).write_text(text)
    return folder


def library(path, text):
    command = ["cc", "-O2", "-shared", "-fPIC", f"-I{SOURCE}/include", "-xc", "-", "-o", path]
    subprocess.run(command, input=text, text=True, check=True)
    return path


def judge(program, *words, output="judged.h5", form="json", **how):
    """On the CPU, with the temporary files in the program's tmp/."""
    (program.folder / "tmp").mkdir(exist_ok=True)
    program.env["TMPDIR"] = str(program.folder / "tmp")
    options = ("--backend", "cpu", "--format", form, "-o", output)
    return program("judge", *words, *options, path=program.folder / output, **how)


def meter(program, watts):
    return rapl_counters(program, {"package-0": watts})


def left_behind(program):
    return list((program.folder / "tmp").glob("clustermark*"))


def by_name(outcome):
    return {row["name"]: row for row in outcome.rows}


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)
