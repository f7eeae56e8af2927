/* The threads that run a case's references on the host, fed from the generator. */
#ifndef CM_LAYERS_CREW_H
#define CM_LAYERS_CREW_H

#include "kernels/layers/case.h"

struct worker {
    struct reference reference; /* first, so that it leads back here */
    struct {
        double *input;
        struct exact *result;
        int64_t input_row, result_row; /* which they hold, or -1 */
    } of[TENSORS];

    /* The verifier's. */
    double worst_share; /* the largest error so far, over what was allowed there */
    struct {
        const struct cm_buffer *buffer; /* NULL until an element is wrong */
        int64_t index;
        double expected, actual;
    } wrong;
};

/* Only the case's own thread may use the device, so rows cross to and from it in slabs. */
struct crew {
    int64_t slab_rows;
    void *slabs[TENSORS]; /* for each output and prepared input, in its own type */
    int count;
    struct worker workers[];
};

/* The case's, with no row held. NULL, and the case has failed, if the host's memory is full. */
struct crew *cm_layer_crew(struct cm_case *);

/*
 * Calls `work` for each of a slab's rows, from `first` to `end`. Each worker has a run of them, in
 * the workers' order. `place` is the row's within the slab.
 */
typedef void cm_row_work(struct worker *, int64_t row, int64_t place, const void *argument);
void cm_share_rows(struct crew *, int64_t first, int64_t end, cm_row_work *, const void *argument);

#endif
