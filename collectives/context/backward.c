/*
 * The backward pass. The fp32 sums of a block's dK and dV start on the rank after its home, and go
 * on with K and V as soon as that rank has added to them. A rank takes its own block last, when its
 * sums have come home, and that launch rounds them. So sums make one move fewer than there are
 * ranks, as K and V do, and only the very first piece's move has no compute to hide behind.
 */
#include "collectives/context/visit.h"

struct run {
    int64_t first, count;
};

/* Of a block. Away from home its two runs lie end to end. */
struct piece {
    struct run early, late;
};

/* The last piece has the block's first keys, so that every query is in the last launch. */
static struct piece piece_of(const struct cm_context *x, int step, int index)
{
    struct cm_positions block = cm_visitor(x, step);
    int64_t late = block.count - block.early, mirrored = x->pieces - 1 - index;
    return (struct piece){
        {cm_part_start(block.early, x->pieces, mirrored),
         cm_part_length(block.early, x->pieces, mirrored)},
        {block.early + cm_part_start(late, x->pieces, index),
         cm_part_length(late, x->pieces, index)},
    };
}

static void *staged(const struct cm_journey *j, bool of_v, int step, int piece)
{
    const struct cm_context *x = j->context;
    return cm_lodging(j, x->staging, step, of_v, piece, x->pieces, x->piece_length);
}

/* With no transfer to replace them, sums stay where they were cleared, or they would grow on. */
static float *sum(const struct cm_journey *j, bool of_v, int step, int piece)
{
    const struct cm_context *x = j->context;
    return cm_lodging(j, x->sums, j->c->part == CM_COMPUTE_ONLY ? 1 : step, of_v, piece, x->pieces,
                      x->piece_length);
}

static size_t sum_bytes(const struct cm_context *x, int64_t positions)
{
    return (size_t)(positions * x->kv_width) * sizeof(float);
}

static void leave_home(const struct cm_journey *j, int index)
{
    struct cm_context *x = j->context;
    struct piece own = piece_of(x, 0, index), next = piece_of(x, 1, index);
    struct cm_ring_load loads[CM_MAX_LOADS], *load = loads;
    for (int of_v = 0; of_v < 2; of_v++) {
        const void *home = of_v ? j->tensors->v : j->tensors->k;
        void *to = staged(j, of_v, 1, index);
        *load++ = (struct cm_ring_load){cm_key_at(x, home, own.early.first),
                                        cm_key_bytes(x, own.early.count), to,
                                        cm_key_bytes(x, next.early.count)};
        *load++ = (struct cm_ring_load){
            cm_key_at(x, home, own.late.first), cm_key_bytes(x, own.late.count),
            cm_key_at(x, to, next.early.count), cm_key_bytes(x, next.late.count)};
    }
    cm_ring_pass(&x->ring, index, loads, (int)(load - loads));
}

static void pass_on(const struct cm_journey *j, int step, int index)
{
    struct cm_context *x = j->context;
    struct piece here = piece_of(x, step, index), next = piece_of(x, step + 1, index);
    int64_t leaving = here.early.count + here.late.count;
    int64_t arriving = next.early.count + next.late.count;
    struct cm_ring_load loads[CM_MAX_LOADS], *load = loads;
    for (int of_v = 0; of_v < 2; of_v++) {
        *load++ = (struct cm_ring_load){sum(j, of_v, step, index), sum_bytes(x, leaving),
                                        sum(j, of_v, step + 1, index), sum_bytes(x, arriving)};
        if (step + 1 < x->ranks)
            *load++ =
                (struct cm_ring_load){staged(j, of_v, step, index), cm_key_bytes(x, leaving),
                                      staged(j, of_v, step + 1, index), cm_key_bytes(x, arriving)};
    }
    cm_ring_pass(&x->ring, index, loads, (int)(load - loads));
}

/* Under a mask the first launch need not reach all of a sum, so none can be left to start it. */
static void clear(const struct cm_journey *j, float *sums, size_t bytes)
{
    if (j->c->part != CM_TRANSFERS_ONLY)
        j->c->stream->device->ops->set(j->c->stream, sums, 0, bytes);
}

/* Supplies the queries, from one to the rank's last, and launches. */
static void launch(const struct cm_journey *j, int64_t query,
                   struct cm_attention_backward_operands operands)
{
    const struct cm_context *x = j->context;
    const struct cm_context_tensors *t = j->tensors;
    if (operands.keys == 0 || j->c->part == CM_TRANSFERS_ONLY)
        return;
    int64_t row = cm_rows_before(x, query);
    operands.q = cm_query_at(x, t->q, query);
    operands.out = cm_query_at(x, t->out, query);
    operands.dout = cm_query_at(x, t->dout, query);
    operands.lse = t->lse + row;
    operands.queries = x->positions.count - query;
    operands.dq.partial = cm_at(j->c, x->partial, row * x->problem.head_dim);
    operands.dq.resume = operands.dk.resume = operands.dv.resume = x->ranks > 1;
    cm_audit_attention_backward(j->audit, &x->share, &operands);
    x->backward->launch(x->backward_plan, j->c->stream, &x->share, &operands,
                        cm_at(j->c, x->workspace, 0));
    cm_audit_conclude(j->audit);
}

static void add_to_visitor(const struct cm_journey *j, int step, int index)
{
    const struct cm_context *x = j->context;
    struct piece piece = piece_of(x, step, index);
    struct cm_visit visit = cm_visit(x, step);
    for (int of_v = 0; of_v < 2 && step == 1; of_v++)
        clear(j, sum(j, of_v, step, index), sum_bytes(x, x->piece_length));
    launch(j, visit.query,
           (struct cm_attention_backward_operands){
               .k = staged(j, false, step, index),
               .v = staged(j, true, step, index),
               .keys = piece.early.count + (visit.late_keys ? piece.late.count : 0),
               .dk.partial = sum(j, false, step, index),
               .dv.partial = sum(j, true, step, index),
           });
}

/* A run of the rank's own keys, whose sums lie so many positions into a piece's. */
static void finish(const struct cm_journey *j, struct run keys, int index, int64_t offset)
{
    const struct cm_context *x = j->context;
    const struct cm_context_tensors *t = j->tensors;
    launch(j, x->problem.causal ? keys.first : 0,
           (struct cm_attention_backward_operands){
               .k = cm_key_at(x, t->k, keys.first),
               .v = cm_key_at(x, t->v, keys.first),
               .keys = keys.count,
               .causal = x->problem.causal,
               .dq.result = keys.first == 0 ? t->dq : NULL,
               .dk = {cm_key_at(x, t->dk, keys.first),
                      sum(j, false, x->ranks, index) + offset * x->kv_width},
               .dv = {cm_key_at(x, t->dv, keys.first),
                      sum(j, true, x->ranks, index) + offset * x->kv_width},
           });
}

void cm_context_backward(struct cm_context *x, const struct cm_context_tensors *tensors,
                         struct cm_audit *audit)
{
    const struct cm_journey j = {x->ring.line->c, x, tensors, audit};
    if (x->ranks == 1) {
        finish(&j, (struct run){0, x->positions.count}, 0, 0);
        return;
    }
    cm_ring_begin(&x->ring);
    for (int index = 0; index < x->pieces; index++)
        leave_home(&j, index);
    clear(&j, cm_at(j.c, x->partial, 0), x->partial->count * sizeof(float));
    for (int step = 1; step < x->ranks; step++) {
        for (int index = 0; index < x->pieces; index++) {
            cm_ring_await(&x->ring, index);
            add_to_visitor(&j, step, index);
            cm_ring_done(&x->ring, index);
            pass_on(&j, step, index);
        }
    }
    for (int index = 0; index < x->pieces; index++) {
        struct piece own = piece_of(x, 0, index);
        cm_ring_await(&x->ring, index);
        finish(&j, own.late, index, own.early.count);
        finish(&j, own.early, index, 0);
    }
    cm_ring_end(&x->ring);
}
