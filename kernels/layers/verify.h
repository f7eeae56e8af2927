#ifndef CM_LAYERS_VERIFY_H
#define CM_LAYERS_VERIFY_H

#include "kernels/layers/case.h"

/* How far a reference has come through one tensor. */
struct cursor {
    double *input;
    struct exact *result;
    int64_t input_row, result_row, results;
    double *slab; /* rows of the device's output */
    int64_t slab_first, slab_end;
};

struct verifier {
    struct reference reference; /* first, so that it leads back here */
    struct cursor cursors[TENSORS];
    double worst_share; /* the largest error so far, over what was allowed there */
    double limit;
    bool wrong;
};

/* The case owns it. NULL, and the case has failed, if the host's memory is full. */
struct verifier *cm_layer_verifier(struct cm_case *);

#endif
