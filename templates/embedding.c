/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <string.h>

CLUSTERMARK_PLUGIN(embedding, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_embedding *p,
                              struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

/* Each thread has some tokens to itself, so no two add to the same row. */
static void backward(const struct clustermark_embedding *p, int64_t first, int64_t end)
{
    const float *dy = p->dy;
    float *dtable = p->dtable;
    memset(dtable + first * p->width, 0, (end - first) * p->width * sizeof *dtable);
    for (int64_t row = 0; row < p->rows; row++) {
        int64_t token = p->tokens[row];
        if (token >= first && token < end)
            for (int64_t i = 0; i < p->width; i++)
                dtable[token * p->width + i] += dy[row * p->width + i];
    }
}

const char *clustermark_run(const struct clustermark_embedding *p,
                            const struct clustermark_context *context)
{
    if (p->backward) {
#pragma omp parallel for num_threads(context->units)
        for (int part = 0; part < context->units; part++)
            backward(p, p->vocab * part / context->units, p->vocab * (part + 1) / context->units);
        return NULL;
    }
    const float *table = p->table;
    float *y = p->y;
#pragma omp parallel for num_threads(context->units)
    for (int64_t row = 0; row < p->rows; row++)
        memcpy(y + row * p->width, table + p->tokens[row] * p->width, p->width * sizeof *y);
    return NULL;
}
