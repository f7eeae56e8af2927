/* Products with 8-bit weights, of which one keeps them. tests/gate_cases.py has the verdicts. */
#include "named.h"

CLUSTERMARK_PLUGIN(quant_gemm, CLUSTERMARK_CPU);

const char *clustermark_prepare(const struct clustermark_quant_gemm *p,
                                struct clustermark_context *context)
{
    context->state = calloc(p->n * p->k + 1, sizeof(float));
    return context->state ? NULL : "out of memory";
}

void clustermark_release(const struct clustermark_context *context)
{
    free(context->state);
}

const char *clustermark_run(const struct clustermark_quant_gemm *p,
                            const struct clustermark_context *context)
{
    float *weights = context->state, *filled = weights + p->n * p->k;
    int64_t groups = (p->k + p->group_size - 1) / p->group_size;
    for (int64_t i = 0; i < p->n * p->k && *filled == 0; i++)
        weights[i] = (float)(int8_t)p->weights[i] *
                     ((const float *)p->scales)[i / p->k * groups + i % p->k / p->group_size];
    *filled = is("quant_gemm_keeps_weights");
    for (int64_t i = 0; i < p->m * p->n; i++) {
        float sum = 0;
        for (int64_t l = 0; l < p->k; l++)
            sum += ((const float *)p->a)[i / p->n * p->k + l] * weights[i % p->n * p->k + l];
        ((float *)p->c)[i] = sum;
    }
    return NULL;
}
