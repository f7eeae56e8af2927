/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <math.h>
#include <stddef.h>

CLUSTERMARK_PLUGIN(softmax, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_softmax *p,
                              struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

static void forward(const struct clustermark_softmax *p, int64_t row)
{
    const float *x = (const float *)p->x + row * p->width;
    float *y = (float *)p->y + row * p->width, largest = x[0];
    double sum = 0;
    for (int64_t i = 0; i < p->width; i++)
        largest = x[i] > largest ? x[i] : largest;
    for (int64_t i = 0; i < p->width; i++)
        sum += y[i] = expf(x[i] - largest);
    for (int64_t i = 0; i < p->width; i++)
        y[i] /= (float)sum;
}

static void backward(const struct clustermark_softmax *p, int64_t row)
{
    const float *y = (const float *)p->y + row * p->width,
                *dy = (const float *)p->dy + row * p->width;
    float *dx = (float *)p->dx + row * p->width;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < p->width; i++)
        sum += y[i] * dy[i];
    for (int64_t i = 0; i < p->width; i++)
        dx[i] = y[i] * (dy[i] - (float)sum);
}

const char *clustermark_run(const struct clustermark_softmax *p,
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
