#include "collectives/parallel/ring.h"

int cm_ring_behind(const struct cm_ring *ring, int steps)
{
    return (ring->rank + ring->ranks - steps % ring->ranks) % ring->ranks;
}

void cm_ring_setup(struct cm_ring *ring, struct cm_line *line, struct cm_comm *comm, int chunks)
{
    *ring = (struct cm_ring){line, comm, comm ? comm->rank : 0, comm ? comm->ranks : 1, chunks};
    for (int chunk = 0; chunk < chunks && comm && line->side; chunk++) {
        ring->arrived[chunk] = cm_new_event(line->c);
        ring->computed[chunk] = cm_new_event(line->c);
    }
}

static bool overlapping(const struct cm_ring *ring)
{
    return ring->comm && cm_line_overlaps(ring->line);
}

void cm_ring_begin(struct cm_ring *ring)
{
    if (ring->comm)
        cm_line_follow(ring->line);
}

void cm_ring_end(struct cm_ring *ring)
{
    if (ring->comm)
        cm_line_drain(ring->line);
}

void cm_ring_pass(struct cm_ring *ring, int chunk, const struct cm_ring_load *loads, int count)
{
    struct cm_transfer transfers[2 * CM_MAX_LOADS], *next = transfers;
    for (const struct cm_ring_load *load = loads; load < loads + count; load++) {
        *next++ = (struct cm_transfer){CM_SEND, (ring->rank + 1) % ring->ranks, (void *)load->send,
                                       load->send_bytes};
        *next++ = (struct cm_transfer){CM_RECEIVE, cm_ring_behind(ring, 1), load->receive,
                                       load->receive_bytes};
    }
    if (overlapping(ring))
        cm_stream_wait(ring->line->side, ring->computed[chunk]);
    struct cm_move move = {ring->comm, .transfers = transfers, .count = 2 * count};
    cm_line_start(ring->line, &move, ring->arrived[chunk]);
}

void cm_ring_await(struct cm_ring *ring, int chunk)
{
    if (overlapping(ring))
        cm_line_await(ring->line, ring->arrived[chunk]);
}

void cm_ring_done(struct cm_ring *ring, int chunk)
{
    if (overlapping(ring))
        cm_record(ring->line->c->stream, ring->computed[chunk]);
}

int cm_ring_block(const struct cm_ring *ring, bool gathers, int step)
{
    return cm_ring_behind(ring, gathers ? step : step + 1);
}

static void pass_on(struct cm_ring *ring, const struct cm_ring_product *product, int step,
                    int chunk)
{
    if (step + 1 == ring->ranks)
        return;
    struct cm_ring_load load = product->load(product->context, step, chunk);
    cm_ring_pass(ring, chunk, &load, 1);
}

void cm_ring_multiply(struct cm_ring *ring, const struct cm_ring_product *product)
{
    cm_ring_begin(ring);
    for (int step = 0; step < ring->ranks; step++) {
        for (int chunk = 0; chunk < ring->chunks; chunk++) {
            if (step > 0)
                cm_ring_await(ring, chunk);
            if (product->gathers)
                pass_on(ring, product, step, chunk);
            product->multiply(product->context, step, chunk);
            cm_ring_done(ring, chunk);
            if (!product->gathers)
                pass_on(ring, product, step, chunk);
        }
    }
    cm_ring_end(ring);
}
