/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <stddef.h>

CLUSTERMARK_PLUGIN(quant_gemm, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_quant_gemm *p,
                              struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

static int weight(const struct clustermark_quant_gemm *p, const uint8_t *row, int64_t l)
{
    if (p->bits == 8)
        return (int8_t)row[l];
    return ((row[l / 2] >> l % 2 * 4 & 15) ^ 8) - 8;
}

const char *clustermark_run(const struct clustermark_quant_gemm *p,
                            const struct clustermark_context *context)
{
    const float *a = p->a, *scales = p->scales;
    float *c = p->c;
    int64_t row_bytes = (p->k * p->bits + 7) / 8,
            groups = (p->k + p->group_size - 1) / p->group_size;
#pragma omp parallel for num_threads(context->units)
    for (int64_t j = 0; j < p->n; j++) {
        const uint8_t *row = p->weights + j * row_bytes;
        for (int64_t i = 0; i < p->m; i++) {
            float sum = 0;
            for (int64_t first = 0; first < p->k; first += p->group_size) {
                int64_t end = first + p->group_size < p->k ? first + p->group_size : p->k;
                float part = 0;
#pragma omp simd reduction(+ : part)
                for (int64_t l = first; l < end; l++)
                    part += a[i * p->k + l] * (float)weight(p, row, l);
                sum += part * scales[j * groups + first / p->group_size];
            }
            c[i * p->n + j] = sum;
        }
    }
    return NULL;
}
