/* A quant_gemm with a layout of its own, a workspace and a state; it prints each of its steps. */
#include <clustermark/plugin.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

CLUSTERMARK_PLUGIN(quant_gemm, CLUSTERMARK_CPU);

/* The batch says what goes wrong. */
enum { DECLINES = 2, NO_PREPARE, NO_PACK, NO_RUN, NEGATIVE, GREEDY, OVERRUNS };

const char *clustermark_check(const struct clustermark_quant_gemm *p,
                              struct clustermark_context *context)
{
    context->packed_bytes = p->n * p->k * (int64_t)sizeof(float);
    context->workspace_bytes = p->m == NEGATIVE ? -1 : p->m == GREEDY ? INT64_C(1) << 45 : 4 * p->n;
    return p->m == DECLINES ? "two\nlines, and \xff" : NULL;
}

/* As [k][n] floats. */
const char *clustermark_pack(const struct clustermark_quant_gemm *p,
                             const struct clustermark_context *context, void *packed)
{
    (void)context;
    const float *scales = p->scales;
    int64_t groups = (p->k + p->group_size - 1) / p->group_size;
    for (int64_t j = 0; j < p->n; j++)
        for (int64_t l = 0; l < p->k; l++)
            ((float *)packed)[l * p->n + j] =
                (float)(int8_t)p->weights[j * p->k + l] * scales[j * groups + l / p->group_size];
    return p->m == NO_PACK ? "cannot pack" : NULL;
}

const char *clustermark_prepare(const struct clustermark_quant_gemm *p,
                                struct clustermark_context *context)
{
    if (p->m == NO_PREPARE || p->a || p->c || p->packed || context->workspace)
        return "cannot prepare";
    int64_t *m = context->state = malloc(sizeof *m);
    *m = p->m;
    fprintf(stderr, "prepared %d\n", (int)*m);
    return NULL;
}

const char *clustermark_run(const struct clustermark_quant_gemm *p,
                            const struct clustermark_context *context)
{
    const float *a = p->a, *weights = p->packed;
    float *row = context->workspace;
    if (p->m == NO_RUN || p->weights || *(int64_t *)context->state != p->m || (uintptr_t)row % 256)
        return "cannot run";
    for (int64_t i = 0; i < p->m; i++) {
        memset(row, 0, context->workspace_bytes + (p->m == OVERRUNS ? 4 : 0));
        for (int64_t l = 0; l < p->k; l++)
            for (int64_t j = 0; j < p->n; j++)
                row[j] += a[i * p->k + l] * weights[l * p->n + j];
        memcpy((float *)p->c + i * p->n, row, p->n * sizeof *row);
    }
    return NULL;
}

void clustermark_release(const struct clustermark_context *context)
{
    fprintf(stderr, "released %d\n", (int)*(int64_t *)context->state);
    free(context->state);
}
