/* AdamW in fp32, in a framework's order, and with a term left out. */
#include "named.h"

#include <math.h>

CLUSTERMARK_PLUGIN(adamw, CLUSTERMARK_CPU);

const char *clustermark_run(const struct clustermark_adamw *p,
                            const struct clustermark_context *context)
{
    (void)context;
    const float *gradient = p->gradient;
    float beta1 = (float)p->beta1, beta2 = (float)p->beta2, rate = (float)p->rate;
    float first = 1 - powf(beta1, (float)p->step), second = 1 - powf(beta2, (float)p->step);
    float epsilon = is("adamw_without_epsilon") ? 0 : (float)p->epsilon;
    float kept = is("adamw_without_decay") ? 1 : 1 - rate * (float)p->decay;
    for (int64_t i = 0; i < p->rows * p->width; i++) {
        p->mean[i] = beta1 * p->mean[i] + (1 - beta1) * gradient[i];
        p->variance[i] = beta2 * p->variance[i] + (1 - beta2) * gradient[i] * gradient[i];
        p->master[i] *= kept;
        p->master[i] -= rate / first * p->mean[i] / (sqrtf(p->variance[i] / second) + epsilon);
    }
    return NULL;
}
