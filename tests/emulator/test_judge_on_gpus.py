"""On GPUs, a device fault costs one candidate, and a dead GPU none."""

import pytest
from judging import by_name, left_behind, write

SHAPE = ("dtype=fp32", "m=8", "n=8", "k=8", "cache=hot", "--samples", 2, "--warmup", 0)
# It takes only small products, which keeps the emulator quick.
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
    return p->m * p->n * p->k > 100000 ? "too large" : NULL;
}
const char *clustermark_run(const struct clustermark_gemm *p, const struct clustermark_context *x)
{
    product<<<p->m, 32, 0, (cudaStream_t)x->stream>>>((const float *)p->a, (const float *)p->b,
                                                      (float *)p->c, p->n, p->k);
    return NULL;
}
"""


@pytest.fixture
def judge(clustermark, emulator):
    (clustermark.folder / "tmp").mkdir()
    clustermark.env["TMPDIR"] = str(clustermark.folder / "tmp")
    write(clustermark.folder, {"mine.cu": GEMM})

    def run(ranks, **options):
        words = ("judge", "mine.cu", *SHAPE, "--format", "json", "-o", "judged.h5")
        return clustermark(*words, ranks=ranks, prefix=emulator(gpus=ranks, **options))

    return run


def test_the_gpu_that_works_takes_all_and_outlives_a_fault(clustermark, judge):
    outcome = judge(2, fault="dead:0")
    assert outcome.status == 0, outcome.err
    assert "rank 0 on " in outcome.err and "takes no more candidates: its device" in outcome.err
    row = by_name(outcome)["mine.cu"]
    assert (row["status"], row["tuning"], row["rank"]) == ("ok", {"STRAY": 0}, 1)
    assert row["shapes"][0]["baseline"] == "cublaslt"
    faulty = row["variants"][0]
    assert (faulty["status"], faulty["gate"]) == ("failed", "smoke")
    assert not left_behind(clustermark)
