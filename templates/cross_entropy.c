/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <math.h>
#include <stddef.h>

CLUSTERMARK_PLUGIN(cross_entropy, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_cross_entropy *p,
                              struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

static void forward(const struct clustermark_cross_entropy *p, int64_t row)
{
    const float *x = (const float *)p->x + row * p->vocab;
    float largest = x[0];
    double sum = 0;
    for (int64_t i = 0; i < p->vocab; i++)
        largest = x[i] > largest ? x[i] : largest;
    for (int64_t i = 0; i < p->vocab; i++)
        sum += expf(x[i] - largest);
    p->lse[row] = largest + (float)log(sum);
    p->loss[row] = p->lse[row] - x[p->tokens[row]];
}

static void backward(const struct clustermark_cross_entropy *p, int64_t row)
{
    const float *x = (const float *)p->x + row * p->vocab;
    float *dx = (float *)p->dx + row * p->vocab;
    for (int64_t i = 0; i < p->vocab; i++)
        dx[i] = p->dloss[row] * expf(x[i] - p->lse[row]);
    dx[p->tokens[row]] -= p->dloss[row];
}

const char *clustermark_run(const struct clustermark_cross_entropy *p,
                            const struct clustermark_context *context)
{
#pragma omp parallel for num_threads(context->units)
    for (int64_t row = 0; row < p->rows; row++) {
        if (p->backward)
            backward(p, row);
        else
            forward(p, row);
    }
    return NULL;
}
