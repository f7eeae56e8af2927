/*
 * The last step of a mixture of experts: y[t] is the sum over j of gates[t][j] rows[places[t][j]].
 * The sum is fp32, in the order of j, and is rounded once.
 */
#ifndef CM_COMBINE_H
#define CM_COMBINE_H

#include <clustermark/device.h>

/* Types, sizes and alignments are those that the same back end takes in layers.h. */
struct cm_combination {
    enum cm_dtype dtype;
    int64_t tokens, width;
    int terms;
    const void *rows;
    const int32_t *places; /* [tokens][terms] */
    const float *gates;    /* the same */
    void *y;               /* [tokens][width] */
};

typedef void cm_combine(struct cm_stream *, const struct cm_combination *);
cm_combine cm_combine_cpu, cm_combine_cuda;

#endif
