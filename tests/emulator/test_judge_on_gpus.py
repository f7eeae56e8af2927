"""On GPUs, a device fault costs one candidate, and a broken GPU none."""

import re

import pytest
from judging import by_name, left_behind, library, write

SHAPE = ("dtype=fp32", "m=8", "n=8", "k=8", "cache=hot", "--samples", 2, "--warmup", 0)
# It takes only the timed shape, which keeps the emulator quick.
GEMM = """#include <clustermark/plugin.h>
#include <stdlib.h>
CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CUDA);
CLUSTERMARK_TUNE(STRAY, 1, 0);
__global__ void product(const float *a, const float *b, float *c, int n, int k)
{
    for (int j = threadIdx.x; j < n; j += blockDim.x) {
        double sum = 0;
        for (int l = 0; l < k; l++)
            sum += (double)a[blockIdx.x * k + l] * b[j * k + l];
        c[blockIdx.x * n + j + STRAY * (1L << 40)] = sum;
    }
}
const char *clustermark_check(const struct clustermark_gemm *p, struct clustermark_context *)
{
    return p->m != 8 ? "not timed" : NULL;
}
const char *clustermark_run(const struct clustermark_gemm *p, const struct clustermark_context *x)
{
    product<<<p->m, 32, 0, (cudaStream_t)x->stream>>>((const float *)p->a, (const float *)p->b,
                                                      (float *)p->c, p->n, p->k);
    return NULL;
}
"""


# Once a trial has called break_gpu, no later child of its keeper gets memory on the GPU.
BREAKABLE = """#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>
static char name[32];
static char *mark(void) { sprintf(name, "broken-%d", getppid()); return name; }
void break_gpu(void) { fclose(fopen(mark(), "w")); }
int cudaMalloc(void **memory, size_t bytes)
{
    int (*real)(void **, size_t) = dlsym(RTLD_NEXT, "cudaMalloc");
    return access(mark(), F_OK) == 0 ? 719 : real(memory, bytes);
}
"""
BREAKER = """#include <clustermark/plugin.h>
CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CUDA);
void break_gpu(void);
const char *clustermark_run(const struct clustermark_gemm *p, const struct clustermark_context *x)
{
    break_gpu();
    return "it broke";
}
"""


@pytest.fixture
def judge(clustermark, emulator):
    (clustermark.folder / "tmp").mkdir()
    clustermark.env["TMPDIR"] = str(clustermark.folder / "tmp")

    def run(candidate, ranks, env=None, **options):
        words = ("judge", candidate, *SHAPE, "--format", "json", "-o", "judged.h5")
        return clustermark(*words, ranks=ranks, env=env, prefix=emulator(gpus=ranks, **options))

    return run


def retired(outcome):
    found = re.findall(r"rank (\d) on \S+ takes no more candidates: its device", outcome.err)
    return sorted(map(int, found))


def test_the_gpu_that_works_takes_all_and_outlives_a_fault(clustermark, judge):
    """One cannot be opened, and three fail at their first kernel, so two get a variant again."""
    write(clustermark.folder, {"mine.cu": GEMM})
    outcome = judge("mine.cu", 5, fault="dead:0,lost:1:1,lost:2:1,lost:3:1")
    assert (outcome.status, retired(outcome)) == (0, [0, 1, 2, 3]), outcome.err
    row = by_name(outcome)["mine.cu"]
    assert (row["status"], row["tuning"], row["rank"]) == ("ok", {"STRAY": 0}, 4)
    assert row["shapes"][0]["baseline"] == "cublaslt"
    faulty = row["variants"][0]
    assert (faulty["status"], faulty["gate"]) == ("failed", "smoke")
    assert "cudaErrorIllegalAddress" in faulty["reason"]
    assert not left_behind(clustermark)


def test_a_candidate_that_breaks_gpus_breaks_only_two(clustermark, judge):
    library(clustermark.folder / "breaker.so", BREAKER)
    preload = {"LD_PRELOAD": str(library(clustermark.folder / "breakable.so", BREAKABLE))}
    outcome = judge("breaker.so", 3, env=preload)
    assert (outcome.status, retired(outcome)) == (0, [0, 1]), outcome.err
    (row,) = outcome.rows
    assert (row["status"], row["rank"]) == ("failed", 1) and "it broke" in row["reason"]
