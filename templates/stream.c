/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <stddef.h>

CLUSTERMARK_PLUGIN(stream, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_stream *p,
                              struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP64 ? NULL : "only fp64";
}

const char *clustermark_run(const struct clustermark_stream *p,
                            const struct clustermark_context *context)
{
    double *a = p->a;
    const double *b = p->b, *c = p->c;
#pragma omp parallel for num_threads(context->units)
    for (int64_t i = 0; i < p->count; i++) {
        if (p->op == CLUSTERMARK_COPY)
            a[i] = b[i];
        else if (p->op == CLUSTERMARK_SCALE)
            a[i] = p->scalar * b[i];
        else if (p->op == CLUSTERMARK_ADD)
            a[i] = b[i] + c[i];
        else
            a[i] = b[i] + p->scalar * c[i];
    }
    return NULL;
}
