#include "collectives/moe/shuffle.h"

static struct cm_span tokens_in(const struct cm_shuffle *s, int member, int chunk)
{
    return cm_span_of(cm_span_length(cm_member_tokens(s->routing, member)), s->chunk_count, chunk);
}

static int64_t rows_between(const struct cm_shuffle *s, int chunk, int from, int to)
{
    return cm_routed_rows(s->routing, from, tokens_in(s, from, chunk),
                          cm_member_seats(s->routing, to));
}

void cm_shuffle_plan(struct cm_case *c, struct cm_shuffle *s, const struct cm_routing *routing,
                     int chunks)
{
    int member = c->rank - routing->first_rank;
    *s = (struct cm_shuffle){routing, member, (int)cm_span_length(cm_member_seats(routing, member)),
                             chunks};
    s->regroups = routing->members > 1 && s->experts > 1;
    for (int chunk = 0; chunk < chunks; chunk++) {
        int64_t rows = 0;
        for (int from = 0; from < routing->members; from++)
            rows += rows_between(s, chunk, from, member);
        s->chunks[chunk] =
            (struct cm_shuffle_chunk){tokens_in(s, member, chunk), {s->rows, s->rows + rows}};
        s->rows += rows;
        s->most_rows = rows > s->most_rows ? rows : s->most_rows;
    }
    int64_t packed = cm_span_length(cm_member_tokens(routing, member)) * routing->mixture->top_k;
    s->sources = cm_prepared(c, "sources", CM_INT32, packed);
    s->places = cm_prepared(c, "places", CM_INT32, packed);
    s->gates = cm_prepared(c, "gates", CM_FP32, packed);
    if (s->regroups) {
        s->by_expert = cm_prepared(c, "by_expert", CM_INT32, s->rows);
        s->by_member = cm_prepared(c, "by_member", CM_INT32, s->rows);
    }
}

/* Room for a chunk's part of the tables. */
struct tables {
    int32_t *there, *back;
    float *gates;
    int64_t next[CM_MOST_EXPERTS]; /* the row that each seat or expert fills next */
};

static void write_packing(struct cm_case *c, const struct cm_shuffle *s, int chunk,
                          struct tables *t)
{
    const struct cm_mixture *m = s->routing->mixture;
    struct cm_span tokens = s->chunks[chunk].tokens;
    for (int seat = 0; seat < m->experts; seat++)
        t->next[seat] = cm_routed_rows(s->routing, s->member, tokens, (struct cm_span){0, seat});
    int64_t count = 0;
    for (int32_t token = 0; token < cm_span_length(tokens); token++) {
        struct cm_token_route route;
        cm_route_token(s->routing, s->member, tokens.first + token, &route);
        for (int j = 0; j < m->top_k; j++, count++) {
            t->back[count] = (int32_t)t->next[route.seats[j]]++;
            t->there[t->back[count]] = token;
            t->gates[count] = route.gates[j];
        }
    }
    cm_write(c, s->sources, tokens.first * m->top_k, count, t->there);
    cm_write(c, s->places, tokens.first * m->top_k, count, t->back);
    cm_write(c, s->gates, tokens.first * m->top_k, count, t->gates);
}

static int64_t rows_for_expert(const struct cm_shuffle *s, int chunk, int from, int expert)
{
    int64_t seat = cm_member_seats(s->routing, s->member).first + expert;
    return cm_routed_rows(s->routing, from, tokens_in(s, from, chunk),
                          (struct cm_span){seat, seat + 1});
}

static void write_regrouping(struct cm_case *c, const struct cm_shuffle *s, int chunk,
                             struct tables *t)
{
    const struct cm_shuffle_chunk *own = &s->chunks[chunk];
    for (int expert = 0; expert < s->experts; expert++)
        t->next[expert] = expert ? t->next[expert - 1] + own->expert_rows[expert - 1] : 0;
    int32_t row = 0;
    for (int from = 0; from < s->routing->members; from++)
        for (int expert = 0; expert < s->experts; expert++)
            for (int64_t left = rows_for_expert(s, chunk, from, expert); left > 0; left--, row++) {
                t->back[row] = (int32_t)t->next[expert]++;
                t->there[t->back[row]] = row;
            }
    cm_write(c, s->by_expert, own->rows.first, row, t->there);
    cm_write(c, s->by_member, own->rows.first, row, t->back);
}

static bool count_rows(struct cm_case *c, struct cm_shuffle *s, int chunk)
{
    struct cm_shuffle_chunk *own = &s->chunks[chunk];
    int64_t members = s->routing->members, hidden = s->routing->mixture->hidden;
    own->sent = cm_host_alloc(c, 2 * members + s->experts, sizeof *own->sent);
    if (!own->sent)
        return false;
    own->received = own->sent + members;
    own->expert_rows = own->received + members;
    for (int peer = 0; peer < members; peer++) {
        own->sent[peer] = hidden * rows_between(s, chunk, s->member, peer);
        own->received[peer] = hidden * rows_between(s, chunk, peer, s->member);
        for (int expert = 0; expert < s->experts; expert++)
            own->expert_rows[expert] += rows_for_expert(s, chunk, peer, expert);
    }
    return true;
}

bool cm_shuffle_setup(struct cm_case *c, struct cm_shuffle *s)
{
    int64_t packed = cm_span_length(s->chunks[0].tokens) * s->routing->mixture->top_k;
    int64_t most = packed > s->most_rows ? packed : s->most_rows;
    struct tables t = {cm_host_alloc(c, most, sizeof *t.there),
                       cm_host_alloc(c, most, sizeof *t.back),
                       cm_host_alloc(c, packed, sizeof *t.gates)};
    for (int chunk = 0; chunk < s->chunk_count; chunk++) {
        if (!t.there || !t.back || !t.gates || !count_rows(c, s, chunk))
            return false;
        write_packing(c, s, chunk, &t);
        if (s->regroups)
            write_regrouping(c, s, chunk, &t);
    }
    return true;
}
