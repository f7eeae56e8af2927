#include "config.h"

#include "kernels/layers/call.h"

#include <math.h>

const struct cm_impl *const cm_layer_impls[] = {
    &cm_layer_simd.impl,
#ifdef HAVE_CUDA
    &cm_layer_cuda.impl,
#endif
    NULL,
};

/* Both corrections for the moments' start at zero go into the factors. */
static struct cm_adamw_factors factors_of(const struct cm_adamw *a)
{
    double first = 1 - pow(a->beta1, a->step), second = sqrt(1 - pow(a->beta2, a->step));
    return (struct cm_adamw_factors){
        .old_mean = a->beta1,
        .new_mean = 1 - a->beta1,
        .old_variance = a->beta2,
        .new_variance = 1 - a->beta2,
        .shrink = a->rate * a->decay,
        .stride = a->rate * second / first,
        .epsilon = a->epsilon * second,
    };
}

struct cm_layer_call cm_layer_call_of(const struct cm_layer *layer,
                                      const struct cm_layer_operands *operands)
{
    struct cm_layer_call call = {*layer, *operands};
    if (layer->op == CM_ADAMW)
        call.adamw = factors_of(&layer->adamw);
    return call;
}

bool cm_layer_fits(const struct cm_layer *layer, struct cm_error *why)
{
    int64_t rows = layer->rows > layer->vocab ? layer->rows : layer->vocab;
    bool has_rows = layer->op != CM_ADD;
    if (has_rows && layer->width > 1 << 22)
        return cm_error_set(why, "the kernels take rows of at most 2^22 elements");
    if ((has_rows && rows > 1 << 30) || (double)rows * layer->width > 0x1p38)
        return cm_error_set(why, "the kernels take at most 2^30 rows and 2^38 elements");
    return true;
}
