/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <stddef.h>

CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CPU);

/* Rows of b that stay in the cache while those of a go by. */
CLUSTERMARK_TUNE(TILE, 32, 8);
#ifndef TILE
#define TILE 32
#endif

const char *clustermark_check(const struct clustermark_gemm *p, struct clustermark_context *context)
{
    (void)context;
    if (p->type != CLUSTERMARK_FP32)
        return "only fp32";
    if (p->a_transposed || p->b_transposed || p->batch > 1 || p->groups > 1)
        return "only one product, with trans=tn";
    return NULL;
}

const char *clustermark_run(const struct clustermark_gemm *p,
                            const struct clustermark_context *context)
{
    const float *a = p->a, *b = p->b;
    float *c = p->c;
#pragma omp parallel for num_threads(context->units)
    for (int64_t first = 0; first < p->n; first += TILE) {
        for (int64_t i = 0; i < p->m; i++) {
            for (int64_t j = first; j < first + TILE && j < p->n; j++) {
                float sum = 0;
#pragma omp simd reduction(+ : sum)
                for (int64_t l = 0; l < p->k; l++)
                    sum += a[i * p->k + l] * b[j * p->k + l];
                c[i * p->n + j] = p->accumulate ? c[i * p->n + j] + sum : sum;
            }
        }
    }
    return NULL;
}
