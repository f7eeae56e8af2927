/*
 * Chunks that travel round a ring of ranks beside compute. With overlap the transfers have a stream
 * of their own; without it, and when either part is timed alone, the same calls use one stream.
 */
#ifndef CM_RING_H
#define CM_RING_H

#include <clustermark/comm.h>

enum { CM_MAX_CHUNKS = 64 };

#define CM_RING_PARAMS(cpu_chunks, gpu_chunks)                                                     \
    {"overlap", CM_SWITCH, "on", NULL, "transfers run beside the compute, or in turn with it"},    \
    {                                                                                              \
        "chunks", CM_NUMBER, cpu_chunks, gpu_chunks, "pieces in which each rank's block travels",  \
            .min = 1, .max = CM_MAX_CHUNKS                                                         \
    }

struct cm_ring {
    struct cm_case *c;
    int chunks;
    struct cm_stream *side; /* NULL without overlap */
    struct cm_event *forked, *joined, *arrived[CM_MAX_CHUNKS], *computed[CM_MAX_CHUNKS];
};

/* One buffer's part in a step: what goes to the next rank, and what comes from the one before. */
struct cm_ring_load {
    const void *send;
    size_t send_bytes;
    void *receive;
    size_t receive_bytes;
};

/* Where part `index` starts when `total` is cut into `parts`, the longer ones first. */
static inline int64_t cm_part_start(int64_t total, int64_t parts, int64_t index)
{
    return total / parts * index + (index < total % parts ? index : total % parts);
}

static inline int64_t cm_part_length(int64_t total, int64_t parts, int64_t index)
{
    return total / parts + (index < total % parts);
}

/* The rank so many steps before this one. */
int cm_ring_behind(const struct cm_case *, int steps);

void cm_ring_setup(struct cm_ring *, struct cm_case *);

/* An iteration lies between these two. */
void cm_ring_begin(struct cm_ring *);
void cm_ring_end(struct cm_ring *);

/* Moves one or two loads of a chunk, once the compute last marked done for that chunk is. */
void cm_ring_pass(struct cm_ring *, int chunk, const struct cm_ring_load *, int loads);
/* Later compute waits for the chunk's latest pass. */
void cm_ring_await(struct cm_ring *, int chunk);
/* Marks the compute so far as done with the chunk. */
void cm_ring_done(struct cm_ring *, int chunk);

#endif
