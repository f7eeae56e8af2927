/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <math.h>
#include <stddef.h>

CLUSTERMARK_PLUGIN(swiglu, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_swiglu *p,
                              struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

const char *clustermark_run(const struct clustermark_swiglu *p,
                            const struct clustermark_context *context)
{
    const float *x = p->x, *gate = p->gate, *dy = p->dy;
    float *y = p->y, *dx = p->dx, *dgate = p->dgate;
#pragma omp parallel for num_threads(context->units)
    for (int64_t i = 0; i < p->rows * p->width; i++) {
        float s = 1 / (1 + expf(-gate[i]));
        if (p->backward) {
            dx[i] = dy[i] * gate[i] * s;
            dgate[i] = dy[i] * x[i] * s * (1 + gate[i] * (1 - s));
        } else {
            y[i] = x[i] * gate[i] * s;
        }
    }
    return NULL;
}
