#include "collectives/context/context.h"

#include "kernels/counts.h"

#include <inttypes.h>

struct cm_positions cm_context_positions(int64_t seq, int ranks, int rank)
{
    int64_t shorter = seq / ranks, longer_before = cm_smaller(rank, seq % ranks);
    int64_t count = cm_part_length(seq, ranks, rank);
    struct cm_positions held = {.count = count, .early = count - count / 2};
    held.start =
        longer_before * (shorter / 2 + 1) + (rank - longer_before) * (shorter - shorter / 2);
    held.late = seq - (cm_part_start(seq, ranks, rank) - held.start) - count / 2;
    return held;
}

static bool can_run(struct cm_case *c, const struct cm_context *x)
{
    int64_t seq = x->problem.seq, needed = x->chunks > 2 ? x->chunks : 2;
    if (!cm_attention_supported(c, x->impl, &x->share) ||
        (x->backward && !cm_attention_backward_supported(c, x->backward, &x->share)))
        return false;
    if (seq / x->ranks >= needed)
        return true;
    cm_skip(c, "seq is %" PRId64 ", but each of %d ranks needs %" PRId64 " positions", seq,
            x->ranks, needed);
    return false;
}

/*
 * A piece's sums leave only when it has been computed, so the backward pass needs at least two to
 * overlap anything. Each has its part of both runs, so that a mask leaves all the same work.
 */
static void cut_blocks(struct cm_context *x)
{
    int64_t longest = x->share.seq;
    x->chunk_length = cm_pieces(longest, x->chunks);
    x->pieces = x->ranks > 1 ? 2 * x->chunks : 1;
    x->piece_length =
        cm_pieces(longest - longest / 2, x->pieces) + cm_pieces(longest / 2, x->pieces);
}

static void declare_scratch(struct cm_case *c, struct cm_context *x)
{
    const struct cm_attention *p = &x->share;
    int64_t chunked = x->chunks * x->chunk_length;
    int64_t pieced = x->backward ? x->pieces * x->piece_length : 0;
    int64_t staged = 2 * cm_smaller(x->ranks - 1, 2) * (chunked > pieced ? chunked : pieced);
    int64_t q_width = cm_product(cm_product(p->batch, p->heads), p->head_dim);
    x->staging = cm_scratch(c, "staging", p->dtype, cm_product(staged, x->kv_width));
    x->partial =
        cm_scratch(c, "partial", CM_FP32,
                   x->ranks > 1 || x->backward ? cm_product(x->positions.count, q_width) : 0);
    if (x->backward)
        x->sums = cm_scratch(c, "partial dK and dV", CM_FP32,
                             cm_product(2 * cm_smaller(x->ranks, 2) * pieced, x->kv_width));
    x->workspace = cm_attention_workspace(c, x->impl, x->backward, p);
}

bool cm_context_plan(struct cm_case *c, struct cm_context *x)
{
    const struct cm_attention *p = &x->problem;
    x->positions = cm_context_positions(p->seq, x->ranks, x->rank);
    x->share = *p;
    x->share.seq = cm_part_length(p->seq, x->ranks, 0);
    x->kv_width = cm_product(cm_product(p->batch, p->kv_heads), p->head_dim);
    if (!can_run(c, x))
        return false;
    cut_blocks(x);
    declare_scratch(c, x);

    double elements = 2.0 * x->kv_width * p->seq * (x->ranks - 1) / x->ranks;
    x->forward_bytes = elements * cm_dtype_size(p->dtype);
    x->backward_bytes = x->forward_bytes + elements * sizeof(float);
    return true;
}

void cm_context_setup(struct cm_context *x, struct cm_line *line, struct cm_comm *comm)
{
    if (x->impl->plan)
        x->plan = x->impl->plan(line->c, &x->share);
    if (x->backward && x->backward->plan)
        x->backward_plan = x->backward->plan(line->c, &x->share);
    cm_ring_setup(&x->ring, line, comm, x->backward && comm ? x->pieces : x->chunks);
}
