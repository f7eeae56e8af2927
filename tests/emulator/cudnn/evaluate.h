#ifndef EMULATOR_CUDNN_EVALUATE_H
#define EMULATOR_CUDNN_EVALUATE_H

#include "descriptors.h"

/* A graph, with the addresses of one execution. */
struct binding {
    int gpu;
    struct descriptor *graph;
    struct attribute uids, addresses; /* a variant pack's */
    float *by_value; /* for each of those that is passed so, as it was at the call */
};

/* Checks that the pack has the graph's real tensors and no others, and fills `by_value`. */
cudnnStatus_t bind_pack(struct binding *);
/* Runs the operations one by one, in float64, and rounds each result to its tensor's type. */
void evaluate(const struct binding *);

#endif
