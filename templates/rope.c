/* A clustermark plug-in. clustermark/plugin.h describes the arguments. */
#include <clustermark/plugin.h>

#include <stddef.h>

CLUSTERMARK_PLUGIN(rope, CLUSTERMARK_CPU);

const char *clustermark_check(const struct clustermark_rope *p, struct clustermark_context *context)
{
    (void)context;
    return p->type == CLUSTERMARK_FP32 ? NULL : "only fp32";
}

const char *clustermark_run(const struct clustermark_rope *p,
                            const struct clustermark_context *context)
{
    const float *from = p->backward ? p->dy : p->x;
    float *to = p->backward ? p->dx : p->y, direction = p->backward ? -1 : 1;
#pragma omp parallel for num_threads(context->units)
    for (int64_t row = 0; row < p->rows; row++) {
        const float *angles = p->angles + (p->first_position + row / p->position_rows) * p->width;
        const float *x = from + row * p->width;
        float *y = to + row * p->width;
        for (int64_t i = 0, j = p->width / 2; j < p->width; i++, j++) {
            float cosine = angles[i], sine = direction * angles[j];
            y[i] = x[i] * cosine - x[j] * sine;
            y[j] = x[j] * cosine + x[i] * sine;
        }
    }
    return NULL;
}
