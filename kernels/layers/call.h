/* What the implementations of layers.h have in common. */
#ifndef CM_LAYERS_CALL_H
#define CM_LAYERS_CALL_H

#include "kernels/layers/layers.h"

#define CM_LOG2_E 1.4426950408889634f
#define CM_LN_2 0.6931471805599453f

/* One step of AdamW: master -= shrink master + stride mean / (sqrt(variance) + epsilon). */
struct cm_adamw_factors {
    float old_mean, new_mean, old_variance, new_variance;
    float shrink, stride, epsilon;
};

/* A kernel's arguments. */
struct cm_layer_call {
    struct cm_layer layer;
    struct cm_layer_operands t;
    struct cm_adamw_factors adamw;
};

struct cm_layer_call cm_layer_call_of(const struct cm_layer *, const struct cm_layer_operands *);

/* Whether the sizes are within what every kernel can index, and sum accurately in fp32. */
bool cm_layer_fits(const struct cm_layer *, struct cm_error *why);

#endif
