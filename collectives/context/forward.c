/* The forward pass: a rank starts on its own block, while that of the rank before arrives. */
#include "collectives/context/visit.h"

/* Launches count as step x chunks + chunk. These are the last to reach either run of queries. */
struct endings {
    int64_t early, late;
};

/* How many of a block's first `positions` lie in a chunk. */
static int64_t within(const struct cm_context *x, int chunk, int64_t positions)
{
    int64_t rest = positions - chunk * x->chunk_length;
    return rest < 0 ? 0 : rest < x->chunk_length ? rest : x->chunk_length;
}

static int64_t keys_seen(const struct cm_context *x, int step, int chunk)
{
    struct cm_positions block = cm_visitor(x, step);
    return within(x, chunk, cm_visit(x, step).late_keys ? block.count : block.early);
}

static struct endings find_endings(const struct cm_context *x)
{
    struct endings last = {0};
    for (int step = 1; step < x->ranks; step++) {
        for (int chunk = 0; chunk < x->chunks && keys_seen(x, step, chunk) > 0; chunk++) {
            last.late = (int64_t)step * x->chunks + chunk;
            if (cm_visit(x, step).query == 0)
                last.early = last.late;
        }
    }
    return last;
}

static void *place(const struct cm_journey *j, bool of_v, int step, int chunk)
{
    const struct cm_context *x = j->context;
    if (step > 0)
        return cm_lodging(j, x->staging, step, of_v, chunk, x->chunks, x->chunk_length);
    int64_t first = within(x, chunk, x->positions.count) ? chunk * x->chunk_length : 0;
    return cm_key_at(x, of_v ? j->tensors->v : j->tensors->k, first);
}

static void pass(const struct cm_journey *j, int step, int chunk)
{
    struct cm_context *x = j->context;
    size_t leaving = cm_key_bytes(x, within(x, chunk, cm_visitor(x, step).count));
    size_t arriving = cm_key_bytes(x, within(x, chunk, cm_visitor(x, step + 1).count));
    struct cm_ring_load loads[] = {
        {place(j, false, step, chunk), leaving, place(j, false, step + 1, chunk), arriving},
        {place(j, true, step, chunk), leaving, place(j, true, step + 1, chunk), arriving},
    };
    cm_ring_pass(&x->ring, chunk, loads, 2);
}

/* Step 0 is the whole of the rank's own block, whose positions ascend, so the plain mask serves. */
static void attend(const struct cm_journey *j, int step, int chunk, struct endings last)
{
    const struct cm_context *x = j->context;
    const struct cm_context_tensors *t = j->tensors;
    int64_t keys = step ? keys_seen(x, step, chunk) : x->positions.count;
    if (keys == 0 || j->c->part == CM_TRANSFERS_ONLY)
        return;
    int64_t query = step ? cm_visit(x, step).query : 0, row = cm_rows_before(x, query);
    int64_t launch = (int64_t)step * x->chunks + chunk, queries = x->positions.count - query;
    struct cm_attention_operands operands = {
        .q = cm_query_at(x, t->q, query),
        .k = place(j, false, step, chunk),
        .v = place(j, true, step, chunk),
        .out = cm_query_at(x, t->out, query),
        .lse = t->lse + row,
        .queries = queries,
        .keys = keys,
        .causal = x->problem.causal && step == 0,
        .partial = x->ranks > 1 ? cm_at(j->c, x->partial, row * x->problem.head_dim) : NULL,
        .resume = step > 0,
        .finished = launch == last.late    ? queries
                    : launch == last.early ? x->positions.early
                                           : 0,
    };
    cm_audit_attention(j->audit, &x->share, &operands);
    x->impl->launch(x->plan, j->c->stream, &x->share, &operands, cm_at(j->c, x->workspace, 0));
    cm_audit_conclude(j->audit);
}

void cm_context_forward(struct cm_context *x, const struct cm_context_tensors *tensors,
                        struct cm_audit *audit)
{
    const struct cm_journey j = {x->ring.line->c, x, tensors, audit};
    struct endings last = find_endings(x);
    cm_ring_begin(&x->ring);
    for (int chunk = 0; chunk < x->chunks && x->ranks > 1; chunk++)
        pass(&j, 0, chunk);
    attend(&j, 0, 0, last);
    for (int step = 1; step < x->ranks; step++) {
        for (int chunk = 0; chunk < x->chunks; chunk++) {
            cm_ring_await(&x->ring, chunk);
            if (step + 1 < x->ranks)
                pass(&j, step, chunk);
            attend(&j, step, chunk, last);
            cm_ring_done(&x->ring, chunk);
        }
    }
    cm_ring_end(&x->ring);
}
