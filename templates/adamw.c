/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <math.h>
#include <stddef.h>

CLUSTERMARK_PLUGIN(adamw, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_adamw *p,
                              struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

const char *clustermark_run(const struct clustermark_adamw *p,
                            const struct clustermark_context *context)
{
    const float *gradient = p->gradient;
    double first = 1 - pow(p->beta1, (double)p->step), second = 1 - pow(p->beta2, (double)p->step);
#pragma omp parallel for num_threads(context->units)
    for (int64_t i = 0; i < p->rows * p->width; i++) {
        double g = gradient[i], mean = p->beta1 * p->mean[i] + (1 - p->beta1) * g;
        double variance = p->beta2 * p->variance[i] + (1 - p->beta2) * g * g;
        double step =
            p->decay * p->master[i] + mean / first / (sqrt(variance / second) + p->epsilon);
        p->mean[i] = (float)mean;
        p->variance[i] = (float)variance;
        p->master[i] = (float)(p->master[i] - p->rate * step);
    }
    return NULL;
}
