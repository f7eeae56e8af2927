#include "collectives/parallel/ring.h"

int cm_ring_behind(const struct cm_case *c, int steps)
{
    return (c->rank + c->ranks - steps % c->ranks) % c->ranks;
}

void cm_ring_setup(struct cm_ring *ring, struct cm_case *c)
{
    *ring = (struct cm_ring){.c = c, .chunks = (int)cm_param(c, "chunks")};
    if (!cm_param(c, "overlap") || c->ranks == 1)
        return;
    /* Urgent, or NCCL's blocks would queue behind all those of a running product. */
    ring->side = cm_new_stream(c, true);
    ring->forked = cm_new_event(c);
    ring->joined = cm_new_event(c);
    for (int chunk = 0; chunk < ring->chunks; chunk++) {
        ring->arrived[chunk] = cm_new_event(c);
        ring->computed[chunk] = cm_new_event(c);
    }
}

static bool overlapping(const struct cm_ring *ring)
{
    return ring->side && ring->c->part == CM_WHOLE;
}

void cm_ring_begin(struct cm_ring *ring)
{
    if (overlapping(ring)) {
        cm_record(ring->c->stream, ring->forked);
        cm_stream_wait(ring->side, ring->forked);
    }
}

void cm_ring_end(struct cm_ring *ring)
{
    if (overlapping(ring)) {
        cm_record(ring->side, ring->joined);
        cm_stream_wait(ring->c->stream, ring->joined);
    }
}

void cm_ring_pass(struct cm_ring *ring, int chunk, const struct cm_ring_load *loads, int count)
{
    struct cm_case *c = ring->c;
    if (c->part == CM_COMPUTE_ONLY)
        return;
    struct cm_transfer transfers[4], *next = transfers;
    for (const struct cm_ring_load *load = loads; load < loads + count; load++) {
        *next++ = (struct cm_transfer){CM_SEND, (c->rank + 1) % c->ranks, (void *)load->send,
                                       load->send_bytes};
        *next++ = (struct cm_transfer){CM_RECEIVE, cm_ring_behind(c, 1), load->receive,
                                       load->receive_bytes};
    }
    if (!overlapping(ring)) {
        c->comm->impl->exchange(c->comm, c->stream, transfers, 2 * count, CM_FOREGROUND);
        return;
    }
    cm_stream_wait(ring->side, ring->computed[chunk]);
    c->comm->impl->exchange(c->comm, ring->side, transfers, 2 * count, CM_BACKGROUND);
    cm_record(ring->side, ring->arrived[chunk]);
}

void cm_ring_await(struct cm_ring *ring, int chunk)
{
    if (overlapping(ring))
        cm_stream_wait(ring->c->stream, ring->arrived[chunk]);
}

void cm_ring_done(struct cm_ring *ring, int chunk)
{
    if (overlapping(ring))
        cm_record(ring->c->stream, ring->computed[chunk]);
}
