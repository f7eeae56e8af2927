/* Chunks that travel round a ring of ranks, on a line, beside the compute that uses them. */
#ifndef CM_RING_H
#define CM_RING_H

#include "collectives/parallel/line.h"
#include "collectives/parallel/parts.h"

enum { CM_MAX_LOADS = 4 };

#define CM_RING_PARAMS(cpu_chunks, gpu_chunks)                                                     \
    CM_OVERLAP_PARAM,                                                                              \
    {                                                                                              \
        "chunks", CM_NUMBER, cpu_chunks, gpu_chunks, "pieces in which each rank's block travels",  \
            .min = 1, .max = CM_MAX_CHUNKS                                                         \
    }

struct cm_ring {
    struct cm_line *line;
    struct cm_comm *comm;
    int rank, ranks, chunks;
    /* Attention's backward pass halves the chunks that a user asks for. */
    struct cm_event *arrived[2 * CM_MAX_CHUNKS], *computed[2 * CM_MAX_CHUNKS];
};

/* One buffer's part in a step: what goes to the next rank, and what comes from the one before. */
struct cm_ring_load {
    const void *send;
    size_t send_bytes;
    void *receive;
    size_t receive_bytes;
};

/* The rank so many steps before this one. */
int cm_ring_behind(const struct cm_ring *, int steps);

/* Without a communicator, a ring of one. */
void cm_ring_setup(struct cm_ring *, struct cm_line *, struct cm_comm *, int chunks);

/* A journey round the ring lies between these two. */
void cm_ring_begin(struct cm_ring *);
void cm_ring_end(struct cm_ring *);

/* Moves a chunk's loads together, once the compute last marked done for that chunk is. */
void cm_ring_pass(struct cm_ring *, int chunk, const struct cm_ring_load *, int loads);
/* Later compute waits for the chunk's latest pass. */
void cm_ring_await(struct cm_ring *, int chunk);
/* Marks the compute so far as done with the chunk. */
void cm_ring_done(struct cm_ring *, int chunk);

/* A product whose rows are cut into a block for each rank, and blocks into the ring's chunks. */
struct cm_ring_product {
    /* Blocks of the input leave home and are passed on; or sums of the output grow on their way. */
    bool gathers;
    /* A chunk's move from its place in this step to its place in the next. */
    struct cm_ring_load (*load)(void *context, int step, int chunk);
    void (*multiply)(void *context, int step, int chunk);
    void *context;
};

/* The block that this rank multiplies in a step. */
int cm_ring_block(const struct cm_ring *, bool gathers, int step);
/* The whole journey. */
void cm_ring_multiply(struct cm_ring *, const struct cm_ring_product *);

#endif
