#include "collectives/moe/experts.h"

#include "kernels/counts.h"

#include <math.h>

/* Scaled so that a product's elements are about 1, and short enough for fp16's subnormals. */
static struct cm_pattern weights_of(const struct cm_experts *e, enum cm_expert_matrix matrix)
{
    const struct cm_mixture *m = &e->mixture;
    struct cm_pattern pattern = cm_pattern(e->c, CM_UNIFORM, m->dtype, 1 + (int)matrix);
    int64_t depth = matrix == CM_DOWN_MATRIX ? m->ffn : m->hidden;
    int exponent = (int)lround(log2(3 / sqrt((double)depth)));
    pattern.scale = ldexp(1, exponent);
    if (m->dtype == CM_FP16)
        pattern.bits = (int)cm_smaller(pattern.bits, 15 + exponent);
    return pattern;
}

static void declare_inputs(struct cm_experts *e)
{
    static const char *const names[] = {"gate_weights", "up_weights", "down_weights"};
    const struct cm_mixture *m = &e->mixture;
    struct cm_span tokens = cm_member_tokens(&e->routing, e->shuffle.member);
    struct cm_pattern x = e->check.x = cm_pattern(e->c, CM_UNIFORM, m->dtype, 0);
    x.offset = tokens.first * m->hidden;
    x.run = cm_token_period(cm_span_length(tokens)) * m->hidden;
    e->x = cm_input(e->c, "x", m->dtype, cm_span_length(tokens) * m->hidden, x);
    for (enum cm_expert_matrix i = 0; i < CM_EXPERT_MATRICES; i++) {
        struct cm_pattern own = e->check.matrices[i] = weights_of(e, i);
        own.run = m->hidden * m->ffn;
        own.offset = e->shuffle.member * own.run;
        own.stride = e->routing.members * own.run;
        e->matrices[i] = cm_input(e->c, names[i], m->dtype, e->shuffle.experts * own.run, own);
    }
}

static void declare_rows(struct cm_experts *e)
{
    struct cm_case *c = e->c;
    const struct cm_mixture *m = &e->mixture;
    const struct cm_shuffle *s = &e->shuffle;
    e->check.y = e->y = cm_output(c, "y", m->dtype, e->x->count);
    e->arrived = e->results = e->packed = cm_scratch(c, "packed", m->dtype, e->x->count * m->top_k);
    if (e->routing.members > 1) {
        e->check.arrived = e->arrived = cm_output(c, "arrived", m->dtype, s->rows * m->hidden);
        e->results = cm_scratch(c, "results", m->dtype, s->rows * m->hidden);
    }
    if (s->regroups)
        e->grouped = cm_scratch(c, "grouped", m->dtype, s->most_rows * m->hidden);
    e->gate = cm_scratch(c, "gate", m->dtype, s->most_rows * m->ffn);
    e->up = cm_scratch(c, "up", m->dtype, s->most_rows * m->ffn);
    e->active = cm_scratch(c, "active", m->dtype, s->most_rows * m->ffn);
}

void cm_experts_plan(struct cm_experts *e, int chunks)
{
    const struct cm_mixture *m = &e->mixture;
    struct cm_layer widest = {CM_SWIGLU, m->dtype, 1, m->hidden > m->ffn ? m->hidden : m->ffn};
    cm_ops_plan_layers(e->c, &e->ops, m->dtype);
    if (!cm_ops_allow(&e->ops, &widest) ||
        !cm_routing_init(e->c, &e->routing, m, cm_group_of_rank(m, e->c->rank)))
        return;
    cm_shuffle_plan(e->c, &e->shuffle, &e->routing, chunks);
    e->check = (struct cm_mixture_check){&e->routing, e->shuffle.member, chunks};
    declare_inputs(e);
    declare_rows(e);
    /* The workspace depends only on how many groups there are. */
    static const int64_t one_row[CM_MOST_EXPERTS] = {1};
    e->gemm_workspace = cm_gemm_prepare(e->c, &(struct cm_gemm){m->dtype, 1, m->ffn, m->hidden,
                                                                .groups = e->shuffle.experts,
                                                                .group_rows = one_row});
}

/* No trial is declared: ranks differ in their shapes, and each trial would run the whole layer. */
static void plan_products(struct cm_experts *e, int chunk)
{
    const struct cm_mixture *m = &e->mixture;
    const struct cm_shuffle_chunk *own = &e->shuffle.chunks[chunk];
    const struct cm_gemm_impl *gemm = cm_gemm_impl_of(e->c);
    struct cm_gemm widening = {
        m->dtype,  cm_span_length(own->rows),    m->ffn,
        m->hidden, .groups = e->shuffle.experts, .group_rows = own->expert_rows};
    struct cm_gemm narrowing = widening;
    narrowing.n = m->hidden;
    narrowing.k = m->ffn;
    int outer = e->grouped ? e->grouped->alignment
                           : cm_alignment_of(e->arrived, own->rows.first * m->hidden);
    int weights = e->matrices[0]->alignment, inner = e->gate->alignment;
    void *workspace = cm_at(e->c, e->gemm_workspace, 0);
    e->chunks[chunk].widening = gemm->plan(
        e->c, &widening, &(struct cm_gemm_layout){outer, weights, inner, workspace, true});
    e->chunks[chunk].narrowing = gemm->plan(
        e->c, &narrowing, &(struct cm_gemm_layout){inner, weights, outer, workspace, true});
}

void cm_experts_setup(struct cm_experts *e, bool overlap)
{
    struct cm_case *c = e->c;
    const struct cm_mixture *m = &e->mixture;
    /* A group of one must still take part where the others split off. */
    if (e->routing.members > 1)
        e->comm = cm_split(c, cm_group_of_rank(m, c->rank), e->routing.members);
    else
        cm_split(c, -1, (int)cm_pieces(m->ranks, m->groups));
    cm_line_setup(&e->line, c, overlap);
    if (!cm_shuffle_setup(c, &e->shuffle))
        return;
    for (int chunk = 0; chunk < e->shuffle.chunk_count; chunk++) {
        e->chunks[chunk].moved = cm_new_event(c);
        if (cm_span_length(e->shuffle.chunks[chunk].rows) > 0)
            plan_products(e, chunk);
    }
}

/* to[i] = from[table[first + i]], which is what an embedding does. */
static void gather(struct cm_experts *e, void *to, const void *from, const struct cm_buffer *table,
                   struct cm_span rows)
{
    const struct cm_mixture *m = &e->mixture;
    int64_t count = cm_span_length(rows);
    cm_op_layer(&e->ops,
                &(struct cm_layer){CM_EMBEDDING, m->dtype, count, m->hidden, .vocab = count},
                (struct cm_layer_operands){
                    .table = from, .tokens = cm_at(e->c, table, rows.first), .y = to});
}

static void *row_in(const struct cm_experts *e, const struct cm_buffer *buffer, int64_t row)
{
    return cm_at(e->c, buffer, row * e->mixture.hidden);
}

static struct cm_span packed_rows(const struct cm_experts *e, int chunk)
{
    struct cm_span tokens = e->shuffle.chunks[chunk].tokens;
    return (struct cm_span){tokens.first * e->mixture.top_k, tokens.end * e->mixture.top_k};
}

static void pack(struct cm_experts *e, int chunk)
{
    struct cm_span rows = packed_rows(e, chunk);
    gather(e, row_in(e, e->packed, rows.first),
           row_in(e, e->x, e->shuffle.chunks[chunk].tokens.first), e->shuffle.sources, rows);
}

static void apply_experts(struct cm_experts *e, int chunk)
{
    struct cm_case *c = e->c;
    const struct cm_gemm_impl *gemm = cm_gemm_impl_of(c);
    struct cm_span rows = e->shuffle.chunks[chunk].rows;
    void *arrived = row_in(e, e->arrived, rows.first), *results = row_in(e, e->results, rows.first);
    void *grouped = e->grouped ? cm_at(c, e->grouped, 0) : NULL, *in = grouped ? grouped : arrived;
    void *gate = cm_at(c, e->gate, 0), *up = cm_at(c, e->up, 0), *active = cm_at(c, e->active, 0);
    if (grouped)
        gather(e, grouped, arrived, e->shuffle.by_expert, rows);
    gemm->launch(e->chunks[chunk].widening, c->stream,
                 &(struct cm_gemm_operands){in, cm_at(c, e->matrices[CM_GATE_MATRIX], 0), gate});
    gemm->launch(e->chunks[chunk].widening, c->stream,
                 &(struct cm_gemm_operands){in, cm_at(c, e->matrices[CM_UP_MATRIX], 0), up});
    cm_op_layer(
        &e->ops,
        &(struct cm_layer){CM_SWIGLU, e->mixture.dtype, cm_span_length(rows), e->mixture.ffn},
        (struct cm_layer_operands){.x = up, .gate = gate, .y = active});
    gemm->launch(e->chunks[chunk].narrowing, c->stream,
                 &(struct cm_gemm_operands){active, cm_at(c, e->matrices[CM_DOWN_MATRIX], 0),
                                            grouped ? grouped : results});
    if (grouped)
        gather(e, results, grouped, e->shuffle.by_member, rows);
}

static void combine(struct cm_experts *e, int chunk)
{
    const struct cm_mixture *m = &e->mixture;
    struct cm_span tokens = e->shuffle.chunks[chunk].tokens;
    int64_t first = packed_rows(e, chunk).first;
    e->combine(e->c->stream, &(struct cm_combination){m->dtype, cm_span_length(tokens), m->hidden,
                                                      m->top_k, row_in(e, e->packed, first),
                                                      cm_at(e->c, e->shuffle.places, first),
                                                      cm_at(e->c, e->shuffle.gates, first),
                                                      row_in(e, e->y, tokens.first)});
}

static void compute(struct cm_experts *e, const char *name, void (*step)(struct cm_experts *, int),
                    int chunk, struct cm_span rows)
{
    if (e->c->part == CM_TRANSFERS_ONLY || cm_span_length(rows) == 0)
        return;
    cm_mark_task(e->c, name, -1, chunk);
    step(e, chunk);
    cm_mark_task(e->c, NULL, -1, -1);
}

static void start_all_to_all(struct cm_experts *e, int chunk, bool back)
{
    if (!e->comm)
        return;
    const struct cm_mixture *m = &e->mixture;
    const struct cm_shuffle_chunk *own = &e->shuffle.chunks[chunk];
    void *home = row_in(e, e->packed, packed_rows(e, chunk).first);
    void *away = row_in(e, back ? e->results : e->arrived, own->rows.first);
    /* All members must give the same bound on what one of them moves. */
    int64_t tokens = cm_pieces(cm_pieces(m->tokens, m->ranks), e->shuffle.chunk_count);
    struct cm_call call = {CM_ALL_TO_ALLV,
                           m->dtype,
                           tokens * e->routing.members * m->top_k * m->hidden,
                           .send = back ? away : home,
                           .receive = back ? home : away,
                           .send_counts = back ? own->received : own->sent,
                           .receive_counts = back ? own->sent : own->received};
    cm_line_follow(&e->line);
    cm_line_start(&e->line, &(struct cm_move){e->comm, call}, e->chunks[chunk].moved);
}

/* While one chunk meets its experts, the one before goes back and the one after comes. */
void cm_experts_enqueue(struct cm_experts *e)
{
    const struct cm_shuffle_chunk *chunks = e->shuffle.chunks;
    int count = e->shuffle.chunk_count;
    for (int coming = 0; coming < count + 2; coming++) {
        int working = coming - 1, finished = coming - 2;
        if (coming < count) {
            compute(e, "permute", pack, coming, chunks[coming].tokens);
            start_all_to_all(e, coming, false);
        }
        if (working >= 0 && working < count) {
            cm_line_await(&e->line, e->chunks[working].moved);
            compute(e, "experts", apply_experts, working, chunks[working].rows);
            start_all_to_all(e, working, true);
        }
        if (finished >= 0) {
            cm_line_await(&e->line, e->chunks[finished].moved);
            compute(e, "combine", combine, finished, chunks[finished].tokens);
        }
    }
    cm_line_drain(&e->line);
}

/* A token and its repeats would agree on a weight that has changed in memory. */
void cm_experts_verify(struct cm_experts *e)
{
    for (enum cm_expert_matrix i = 0; i < CM_EXPERT_MATRICES; i++)
        cm_expect(e->c, e->matrices[i], &(struct cm_expectation){1, {e->matrices[i]->pattern}});
    cm_mixture_verify(e->c, &e->check);
}
