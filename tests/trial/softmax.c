/* Honest and buggy softmaxes. tests/gate_cases.py says what each must meet. */
#include "named.h"

#include <math.h>

CLUSTERMARK_PLUGIN(softmax, CLUSTERMARK_CPU);

/* A cubic for 2^fraction, which errs by 2e-4. */
static float rough_exp(float x)
{
    float power = x * 1.44269504f, whole = floorf(power), f = power - whole;
    return ldexpf(1 + f * (0.6951786f + f * (0.2261487f + f * 0.0786727f)), (int)whole);
}

static void in_one_pass(const float *x, float *y, int64_t width)
{
    float largest = -INFINITY, sum = 0;
    for (int64_t i = 0; i < width; i++) {
        float next = fmaxf(largest, x[i]);
        sum = sum * expf(largest - next) + expf(x[i] - next);
        largest = next;
    }
    for (int64_t i = 0; i < width; i++)
        y[i] = exp2f(x[i] * 1.44269504f - largest * 1.44269504f) / sum;
}

static void in_three_passes(const float *x, float *y, int64_t width)
{
    float (*exponential)(float) = is("softmax_rough_exp") ? rough_exp : expf;
    float largest = is("softmax_max_from_zero") ? 0 : x[0], sum = 0;
    int64_t summed = is("softmax_skipped_tail") ? width / 8 * 8 : width;
    int64_t searched = is("softmax_max_of_a_warp") && width > 32 ? 32 : width;
    for (int64_t i = 0; i < searched; i++)
        largest = fmaxf(largest, x[i]);
    largest = is("softmax_without_max") ? 0 : largest;
    for (int64_t i = 0; i < width; i++) {
        y[i] = exponential(x[i] - largest);
        sum += i < summed ? y[i] : 0;
    }
    for (int64_t i = 0; i < width; i++)
        y[i] /= sum;
}

const char *clustermark_run(const struct clustermark_softmax *p,
                            const struct clustermark_context *context)
{
    (void)context;
    for (int64_t first = 0; first < p->rows * p->width; first += p->width)
        (is("softmax_online") ? in_one_pass : in_three_passes)((const float *)p->x + first,
                                                               (float *)p->y + first, p->width);
    return NULL;
}
