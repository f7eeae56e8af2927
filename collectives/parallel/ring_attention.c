/*
 * Attention over a sequence that is divided among the ranks. Each keeps its queries, and its block
 * of K and V goes round the ring.
 *
 * A rank holds an early run of positions and a late one: rank 0 the first and the last, and so on
 * inwards. Under a causal mask a visiting block then costs every rank the same half: from a lower
 * rank only its early keys count, and one from a higher rank is seen only by the late queries.
 */
#include "collectives/parallel/ring.h"
#include "kernels/attention/attention.h"

#include <inttypes.h>

struct state {
    struct cm_attention_case attention;
    int64_t chunks, chunk_length; /* in positions; a block's last chunks may be short or empty */
    int64_t kv_width;             /* elements at one position */
    struct cm_buffer *staging, *partial;
    struct cm_line line;
    struct cm_ring ring;
    /* The last launches, as step x chunks + chunk, to reach the early queries and the late ones. */
    int64_t last_early, last_late;
};

/* The part of a visiting chunk that counts: its first `keys`, for the queries from `query` on. */
struct visit {
    int64_t query, keys;
};

static const struct cm_param params[] = {
    CM_ATTENTION_PARAMS("1", "1", "2048", "32768"),
    CM_RING_PARAMS("2", "1"),
    CM_SCALE_PARAM("weak: seq counts for each rank"),
    {0},
};

static struct cm_positions positions_of(int64_t seq, int ranks, int rank)
{
    int64_t shorter = seq / ranks, longer_before = rank < seq % ranks ? rank : seq % ranks;
    int64_t count = cm_part_length(seq, ranks, rank);
    struct cm_positions held = {.count = count, .early = (count + 1) / 2};
    held.start = longer_before * ((shorter + 2) / 2) + (rank - longer_before) * ((shorter + 1) / 2);
    held.late = seq - (cm_part_start(seq, ranks, rank) - held.start) - count / 2;
    return held;
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    const struct cm_attention *p = &s->attention.problem;
    int64_t seq = cm_param(c, "seq");
    if (!cm_attention_plan(c, &s->attention, positions_of(seq, c->ranks, c->rank), c->ranks))
        return;
    s->chunks = cm_param(c, "chunks");
    if (seq / c->ranks < 2 || seq / c->ranks < s->chunks) {
        cm_skip(c, "seq is %" PRId64 ", but each of %d ranks needs %" PRId64 " positions", seq,
                c->ranks, s->chunks > 2 ? s->chunks : 2);
        return;
    }
    s->chunk_length = (cm_part_length(seq, c->ranks, 0) + s->chunks - 1) / s->chunks;
    s->kv_width = cm_product(cm_product(p->batch, p->kv_heads), p->head_dim);
    int64_t blocks = c->ranks > 2 ? 2 : c->ranks - 1;
    s->staging = cm_scratch(c, "staging", p->dtype,
                            cm_product(2 * blocks * s->chunks * s->chunk_length, s->kv_width));
    s->partial = cm_scratch(c, "partial", CM_FP32, c->ranks > 1 ? s->attention.q->count : 0);
    cm_metric(c, "sent_bytes",
              2.0 * cm_dtype_size(p->dtype) * s->kv_width * seq * (c->ranks - 1) / c->ranks);
}

/* How many of a block's first `positions` lie in a chunk. */
static int64_t within(const struct state *s, int chunk, int64_t positions)
{
    int64_t rest = positions - chunk * s->chunk_length;
    return rest < 0 ? 0 : rest < s->chunk_length ? rest : s->chunk_length;
}

static struct cm_positions visitor(const struct cm_case *c, int step)
{
    const struct state *s = c->state;
    return positions_of(s->attention.problem.seq, c->ranks, cm_ring_behind(&s->ring, step));
}

static struct visit visit_of(const struct cm_case *c, int step, int chunk)
{
    const struct state *s = c->state;
    struct cm_positions block = visitor(c, step);
    if (!s->attention.problem.causal)
        return (struct visit){0, within(s, chunk, block.count)};
    if (cm_ring_behind(&s->ring, step) < c->rank)
        return (struct visit){0, within(s, chunk, block.early)};
    return (struct visit){s->attention.positions.early, within(s, chunk, block.count)};
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    cm_attention_setup(c, &s->attention);
    cm_line_setup(&s->line, c, cm_param(c, "overlap"));
    cm_ring_setup(&s->ring, &s->line, c->comm, (int)s->chunks);
    for (int64_t launch = s->chunks; launch < c->ranks * s->chunks; launch++) {
        struct visit visit = visit_of(c, (int)(launch / s->chunks), (int)(launch % s->chunks));
        if (visit.keys > 0)
            s->last_late = launch;
        if (visit.keys > 0 && visit.query == 0)
            s->last_early = launch;
    }
}

/* Where a chunk of K or V is in a step: at home, or in one of two staging blocks. */
static void *place(const struct cm_case *c, const struct cm_buffer *home, int step, int chunk)
{
    const struct state *s = c->state;
    int64_t elements = s->chunk_length * s->kv_width;
    if (step == 0)
        return cm_at(c, home, chunk * elements < home->count ? chunk * elements : 0);
    int64_t slot = ((step - 1) % 2 * 2 + (home == s->attention.v)) * s->chunks + chunk;
    return cm_at(c, s->staging, slot * elements);
}

static void pass(struct cm_case *c, int step, int chunk)
{
    struct state *s = c->state;
    const struct cm_buffer *k = s->attention.k, *v = s->attention.v;
    size_t position_bytes = s->kv_width * cm_dtype_size(k->dtype);
    size_t leaving = within(s, chunk, visitor(c, step).count) * position_bytes;
    size_t arriving = within(s, chunk, visitor(c, step + 1).count) * position_bytes;
    struct cm_ring_load loads[] = {
        {place(c, k, step, chunk), leaving, place(c, k, step + 1, chunk), arriving},
        {place(c, v, step, chunk), leaving, place(c, v, step + 1, chunk), arriving},
    };
    cm_ring_pass(&s->ring, chunk, loads, 2);
}

/* Step 0 is the rank's own block, whose positions ascend, so the plain mask is right for it. */
static void attend(struct cm_case *c, int step, int chunk, struct visit visit)
{
    const struct state *s = c->state;
    const struct cm_attention_case *a = &s->attention;
    if (visit.keys == 0 || c->part == CM_TRANSFERS_ONLY)
        return;
    int64_t launch = step * s->chunks + chunk, queries = a->positions.count - visit.query;
    int64_t row = visit.query * a->problem.batch * a->problem.heads;
    int64_t element = row * a->problem.head_dim;
    struct cm_attention_operands operands = {
        .q = cm_at(c, a->q, element),
        .k = place(c, a->k, step, chunk),
        .v = place(c, a->v, step, chunk),
        .out = cm_at(c, a->out, element),
        .lse = cm_at(c, a->lse, row),
        .queries = queries,
        .keys = visit.keys,
        .causal = a->problem.causal && step == 0,
        .partial = c->ranks > 1 ? cm_at(c, s->partial, element) : NULL,
        .resume = step > 0,
        .finished = launch == s->last_late    ? queries
                    : launch == s->last_early ? a->positions.early
                                              : 0,
    };
    a->impl->launch(a->plan, c->stream, &a->problem, &operands, cm_at(c, a->workspace, 0));
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    int64_t own = s->attention.positions.count;
    cm_ring_begin(&s->ring);
    for (int chunk = 0; chunk < s->chunks && c->ranks > 1; chunk++)
        pass(c, 0, chunk);
    attend(c, 0, 0, (struct visit){0, own});
    for (int step = 1; step < c->ranks; step++) {
        for (int chunk = 0; chunk < s->chunks; chunk++) {
            cm_ring_await(&s->ring, chunk);
            if (step + 1 < c->ranks)
                pass(c, step, chunk);
            attend(c, step, chunk, visit_of(c, step, chunk));
            cm_ring_done(&s->ring, chunk);
        }
    }
    cm_ring_end(&s->ring);
}

static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    cm_attention_verify(c, &s->attention);
}

const struct cm_workload cm_ring_attention_workload = {
    .name = "ring_attention",
    .summary = "attention over a divided sequence, with K and V travelling round a ring",
    .kind = CM_OVERLAPPED,
    .params = params,
    .weak_param = "seq",
    .impls = cm_piecewise_attention_impls,
    .sampled = true,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
