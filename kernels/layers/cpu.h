#ifndef CM_LAYERS_CPU_H
#define CM_LAYERS_CPU_H

#include "kernels/isa.h"
#include "kernels/layers/call.h"

struct cm_layer_cpu_call {
    struct cm_layer_call call;
    bool streaming; /* stores go past the caches; rows are then whole cache lines */
};

enum { CM_LINE_FLOATS = 16 };

/* The workspace has a row of so many floats for each thread, and then embedding's lists. */
static inline int64_t cm_padded_width(const struct cm_layer *layer)
{
    return (layer->width + CM_LINE_FLOATS - 1) / CM_LINE_FLOATS * CM_LINE_FLOATS;
}

/* Takes a struct cm_layer_cpu_call. */
typedef void cm_layer_kernel(const void *call);
CM_ISA_DECLARE(cm_layer_kernel, cm_layer_cpu);

#endif
