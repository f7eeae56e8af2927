#include "collectives/context/deal.h"

#include "kernels/counts.h"

#include <inttypes.h>

enum {
    SMALL_PADDING = 8,   /* one part in so many is cheaper than more copies of K and V */
    ALIGNED_INDICES = 16 /* the layers' 64 bytes */
};

/* A chunk's share of a rank's units, and of the rows that they have at a position. */
struct cut {
    int64_t first_unit, units, first_row;
    int split, index; /* the index counts the route's own chunks */
};

struct cm_positions cm_deal_positions(int64_t seq, int ranks, int rank)
{
    int64_t count = cm_part_length(seq, ranks, rank);
    return (struct cm_positions){count, cm_part_start(seq, ranks, rank), count};
}

/* The fewest that leave little padding, or else those that leave the least. */
static int64_t count_replicas(int64_t kv_heads, int64_t group, int ranks)
{
    int64_t best = 1, least = INT64_MAX, heads = kv_heads * group;
    for (int64_t n = 1; n <= cm_smaller(group, (int64_t)SMALL_PADDING * ranks); n++) {
        int64_t padding = cm_pieces(kv_heads * n, ranks) * ranks * (group / n) - heads;
        if (group % n || padding >= least)
            continue;
        best = n;
        least = padding;
        if (padding <= heads / SMALL_PADDING)
            break;
    }
    return best;
}

static void divide_heads(struct cm_deal *d, const struct cm_attention *p, int ranks, int chunks)
{
    int64_t group = p->heads / p->kv_heads;
    d->replicas = count_replicas(p->batch * p->kv_heads, group, ranks);
    d->real_units = p->batch * p->kv_heads * d->replicas;
    d->units = cm_pieces(d->real_units, ranks);
    d->bundles = (int)cm_smaller(chunks, d->units);
    d->splits = chunks / d->bundles;
    while (group / d->replicas % d->splits)
        d->splits--;
    d->chunks = d->bundles * d->splits;
    d->split_heads = group / d->replicas / d->splits;
}

static int64_t packed_rows(const struct cm_deal *d, const struct cm_deal_route *route)
{
    return cm_product(d->count, d->units * route->splits * d->ops.c->ranks);
}

/* The room that each chunk has in `there`. */
static int64_t chunk_indices(const struct cm_deal *d)
{
    int64_t rows = cm_product(d->count, cm_pieces(d->units, d->bundles) * d->ops.c->ranks);
    return cm_product(rows / ALIGNED_INDICES + 1, ALIGNED_INDICES);
}

/* A gather, or where there are replicas its transpose, which adds them in fp32. */
static struct cm_layer unpacking(const struct cm_deal *d, const struct cm_deal_route *route,
                                 enum cm_dtype dtype, int64_t width)
{
    int64_t home = cm_product(d->count, route->home_rows), packed = packed_rows(d, route);
    if (route->replicas > 1)
        return (struct cm_layer){CM_EMBEDDING_BACKWARD, dtype, packed, width, .vocab = home};
    return (struct cm_layer){CM_EMBEDDING, dtype, home, width, .vocab = packed};
}

static struct cm_deal_route plan_route(struct cm_deal *d, int splits, int64_t replicas)
{
    struct cm_case *c = d->ops.c;
    struct cm_deal_route route = {splits, replicas, d->real_units / replicas * splits};
    if (c->ranks == 1)
        return route;
    route.there = cm_prepared(c, "rows to pack", CM_INT32,
                              cm_product((int64_t)d->bundles * splits, chunk_indices(d)));
    route.back = cm_prepared(c, "rows to unpack", CM_INT32, unpacking(d, &route, CM_FP32, 1).rows);
    return route;
}

bool cm_deal_plan(struct cm_case *c, struct cm_deal *d, const struct cm_attention *p, int chunks)
{
    if (p->seq < c->ranks) {
        cm_skip(c, "seq is %" PRId64 ", but each of %d ranks needs a position", p->seq, c->ranks);
        return false;
    }
    if (cm_product(p->batch, p->heads) > 1 << 30) {
        cm_skip(c, "batch x heads is %" PRId64 " x %" PRId64 ", but at most 2^30 can be dealt",
                p->batch, p->heads);
        return false;
    }
    *d = (struct cm_deal){p->seq, cm_part_length(p->seq, c->ranks, c->rank), .ops.c = c};
    divide_heads(d, p, c->ranks, c->ranks > 1 ? chunks : 1);
    if (c->ranks > 1)
        cm_ops_plan_layers(c, &d->ops, p->dtype);
    d->queries = plan_route(d, d->splits, 1);
    d->keys = plan_route(d, 1, d->replicas);
    return true;
}

struct cm_dealt cm_deal_tensor(struct cm_deal *d, const struct cm_deal_route *route,
                               struct cm_buffer *home, const char *name, bool kept,
                               const struct cm_dealt *sharer)
{
    struct cm_case *c = d->ops.c;
    struct cm_dealt t = {route, home->count / d->count / route->home_rows, home, home};
    if (c->ranks == 1)
        return t;
    int64_t count = cm_product(cm_product(d->seq, d->units * route->splits), t.width);
    t.abroad = (kept ? cm_prepared : cm_scratch)(c, name, home->dtype, count);
    t.packed = sharer ? sharer->packed
                      : cm_scratch(c, "packed heads", home->dtype,
                                   cm_product(packed_rows(d, route), t.width));
    struct cm_layer layer = unpacking(d, route, home->dtype, t.width);
    cm_ops_allow(&d->ops, &layer);
    return t;
}

static struct cut cut_of(const struct cm_deal *d, const struct cm_deal_route *route, int chunk)
{
    int bundle = chunk / d->splits, split = chunk % route->splits;
    int64_t first = cm_part_start(d->units, d->bundles, bundle);
    int64_t units = cm_part_length(d->units, d->bundles, bundle);
    return (struct cut){first, units, first * route->splits + split * units, split,
                        bundle * route->splits + split};
}

static void list_rows(const struct cm_deal *d, const struct cm_deal_route *route, struct cut cut,
                      int32_t *there, int32_t *back)
{
    int ranks = d->ops.c->ranks;
    int64_t packed = cut.first_row * ranks * d->count;
    for (int64_t run = 0; run < ranks * d->count; run++) {
        int64_t first = run / d->count * d->units + cut.first_unit, position = run % d->count;
        for (int64_t unit = first; unit < first + cut.units; unit++, packed++) {
            int64_t row = position * route->home_rows +
                          unit % d->real_units / route->replicas * route->splits + cut.split;
            *there++ = (int32_t)row;
            if (route->replicas > 1)
                back[packed] = unit < d->real_units ? (int32_t)row : -1;
            else if (unit < d->real_units)
                back[row] = (int32_t)packed;
        }
    }
}

static void write_route(const struct cm_deal *d, const struct cm_deal_route *route)
{
    struct cm_case *c = d->ops.c;
    int32_t *there = cm_host_alloc(c, route->there->count, sizeof *there);
    int32_t *back = cm_host_alloc(c, route->back->count, sizeof *back);
    if (!there || !back)
        return;
    for (int chunk = 0; chunk < d->chunks; chunk += d->splits / route->splits) {
        struct cut cut = cut_of(d, route, chunk);
        list_rows(d, route, cut, there + cut.index * chunk_indices(d), back);
    }
    cm_write(c, route->there, 0, route->there->count, there);
    cm_write(c, route->back, 0, route->back->count, back);
}

void cm_deal_setup(struct cm_deal *d, struct cm_line *line)
{
    d->line = line;
    if (line->c->ranks == 1)
        return;
    d->transfers = cm_host_alloc(line->c, 2 * (size_t)line->c->ranks, sizeof *d->transfers);
    write_route(d, &d->queries);
    write_route(d, &d->keys);
}

struct cm_attention cm_deal_problem(const struct cm_deal *d, const struct cm_attention *whole,
                                    int chunk)
{
    struct cm_attention p = *whole;
    p.batch = 1;
    p.kv_heads = cut_of(d, &d->keys, chunk).units;
    p.heads = p.kv_heads * d->split_heads;
    return p;
}

void *cm_deal_abroad(const struct cm_deal *d, const struct cm_dealt *t, int chunk)
{
    return cm_at(d->ops.c, t->abroad, cut_of(d, t->route, chunk).first_row * d->seq * t->width);
}

static void *packed_at(const struct cm_deal *d, const struct cm_dealt *t, struct cut cut)
{
    const struct cm_case *c = d->ops.c;
    return cm_at(c, t->packed, cut.first_row * c->ranks * d->count * t->width);
}

/* Grouped sends and receives are what NCCL's own all-to-all is, and these may differ in length. */
static void exchange(struct cm_deal *d, const struct cm_dealt *t, int chunk, bool homewards,
                     struct cm_event *done)
{
    struct cm_case *c = d->ops.c;
    struct cut cut = cut_of(d, t->route, chunk);
    size_t position_bytes = (size_t)(cut.units * t->width) * cm_dtype_size(t->home->dtype);
    char *packed = packed_at(d, t, cut), *abroad = cm_deal_abroad(d, t, chunk);
    struct cm_transfer *next = d->transfers;
    /* Each rank starts with another peer, so that they do not all send to one at once. */
    for (int i = 0; i < c->ranks; i++) {
        int peer = (c->rank + i) % c->ranks;
        struct cm_positions theirs = cm_deal_positions(d->seq, c->ranks, peer);
        *next++ = (struct cm_transfer){homewards ? CM_RECEIVE : CM_SEND, peer,
                                       packed + peer * d->count * position_bytes,
                                       d->count * position_bytes};
        *next++ = (struct cm_transfer){homewards ? CM_SEND : CM_RECEIVE, peer,
                                       abroad + theirs.start * position_bytes,
                                       theirs.count * position_bytes};
    }
    struct cm_move move = {c->comm, .transfers = d->transfers, .count = 2 * c->ranks};
    cm_line_follow(d->line);
    cm_line_start(d->line, &move, done);
}

void cm_deal_send(struct cm_deal *d, const struct cm_dealt *t, int chunk, struct cm_event *arrived)
{
    struct cm_case *c = d->ops.c;
    if (!t->packed)
        return;
    struct cut cut = cut_of(d, t->route, chunk);
    struct cm_layer gather = {CM_EMBEDDING, t->home->dtype, cut.units * c->ranks * d->count,
                              t->width, .vocab = d->count * t->route->home_rows};
    cm_op_layer(&d->ops, &gather,
                (struct cm_layer_operands){
                    .table = cm_at(c, t->home, 0),
                    .tokens = cm_at(c, t->route->there, cut.index * chunk_indices(d)),
                    .y = packed_at(d, t, cut),
                });
    exchange(d, t, chunk, false, arrived);
}

void cm_deal_return(struct cm_deal *d, const struct cm_dealt *t, int chunk)
{
    if (t->packed)
        exchange(d, t, chunk, true, NULL);
}

void cm_deal_unpack(struct cm_deal *d, const struct cm_dealt *t)
{
    struct cm_case *c = d->ops.c;
    if (!t->packed)
        return;
    struct cm_layer layer = unpacking(d, t->route, t->home->dtype, t->width);
    void *home = cm_at(c, t->home, 0), *packed = cm_at(c, t->packed, 0);
    struct cm_layer_operands operands =
        layer.op == CM_EMBEDDING ? (struct cm_layer_operands){.table = packed, .y = home}
                                 : (struct cm_layer_operands){.dy = packed, .dtable = home};
    operands.tokens = cm_at(c, t->route->back, 0);
    cm_op_layer(&d->ops, &layer, operands);
}
