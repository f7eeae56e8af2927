/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <math.h>
#include <stddef.h>

CLUSTERMARK_PLUGIN(rmsnorm, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_rmsnorm *p,
                              struct clustermark_context *context)
{
    context->workspace_bytes = p->backward ? p->rows * (int64_t)sizeof(float) : 0;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

static float inverse_rms(const struct clustermark_rmsnorm *p, int64_t row)
{
    const float *x = (const float *)p->x + row * p->width;
    double squares = 0;
#pragma omp simd reduction(+ : squares)
    for (int64_t i = 0; i < p->width; i++)
        squares += (double)x[i] * x[i];
    return (float)(1 / sqrt(squares / (double)p->width + p->epsilon));
}

static void forward(const struct clustermark_rmsnorm *p, int64_t row)
{
    const float *x = (const float *)p->x + row * p->width, *weight = p->weight;
    float *y = (float *)p->y + row * p->width, r = inverse_rms(p, row);
    for (int64_t i = 0; i < p->width; i++)
        y[i] = weight[i] * (x[i] * r);
}

static void backward(const struct clustermark_rmsnorm *p, int64_t row, float r)
{
    const float *x = (const float *)p->x + row * p->width,
                *dy = (const float *)p->dy + row * p->width;
    const float *weight = p->weight;
    float *dx = (float *)p->dx + row * p->width;
    double sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < p->width; i++)
        sum += dy[i] * weight[i] * (x[i] * r);
    float mean = (float)(sum / (double)p->width);
    for (int64_t i = 0; i < p->width; i++)
        dx[i] = r * (dy[i] * weight[i] - x[i] * r * mean);
}

/* Of a few columns, so that each thread reads whole cache lines. */
static void sum_columns(const struct clustermark_rmsnorm *p, const float *r, int64_t first,
                        int64_t end)
{
    const float *x = p->x, *dy = p->dy;
    float *dweight = p->dweight;
    for (int64_t i = first; i < end; i++)
        dweight[i] = 0;
    for (int64_t row = 0; row < p->rows; row++)
        for (int64_t i = first; i < end; i++)
            dweight[i] += dy[row * p->width + i] * (x[row * p->width + i] * r[row]);
}

const char *clustermark_run(const struct clustermark_rmsnorm *p,
                            const struct clustermark_context *context)
{
    enum { COLUMNS = 256 };
    float *r = context->workspace;
#pragma omp parallel for num_threads(context->units)
    for (int64_t row = 0; row < p->rows; row++) {
        if (p->backward)
            backward(p, row, r[row] = inverse_rms(p, row));
        else
            forward(p, row);
    }
    if (p->backward) {
#pragma omp parallel for num_threads(context->units)
        for (int64_t first = 0; first < p->width; first += COLUMNS)
            sum_columns(p, r, first, first + COLUMNS < p->width ? first + COLUMNS : p->width);
    }
    return NULL;
}
