#include "collectives/basic/basic.h"

#include <inttypes.h>

const struct cm_param cm_basic_params[] = {
    {"dtype", CM_CHOICE, "fp32", .help = "element type; CPUs sum only fp64 and fp32",
     .choices = cm_dtype_names, .excluded = 1u << CM_TF32},
    {"size", CM_BYTES, "4M", "256M", "bytes in the larger buffer, rounded down as nccl-tests does"},
    {0},
};

bool cm_basic_plan(struct cm_case *c, int shares, double bus_factor)
{
    struct cm_basic *s = c->state;
    s->dtype = cm_param(c, "dtype");
    int element = cm_dtype_size(s->dtype), unit = shares > 1 ? 16 : element;
    s->count = cm_param(c, "size") / shares / unit * (unit / element);
    if (s->count == 0) {
        cm_skip(c, "size %" PRId64 " rounds down to nothing; the least is %" PRId64,
                cm_param(c, "size"), (int64_t)unit * shares);
        return false;
    }
    double bytes = (double)s->count * shares * element;
    c->work = (struct cm_work){0, bytes, s->dtype, bus_factor};
    cm_metric(c, "size_bytes", bytes);
    cm_metric(c, "count", (double)s->count);
    return true;
}

bool cm_basic_plan_collective(struct cm_case *c, enum cm_collective collective, int shares,
                              double bus_factor)
{
    struct cm_basic *s = c->state;
    struct cm_error why = {0};
    s->collective = collective;
    if (!cm_basic_plan(c, shares, bus_factor))
        return false;
    const struct cm_comm_impl *impl = (const struct cm_comm_impl *)c->impl;
    if (impl->supports(collective, s->dtype, s->count * shares, &why))
        return true;
    cm_skip(c, "%s", why.text);
    return false;
}

struct cm_pattern cm_basic_sum_pattern(const struct cm_case *c, enum cm_pattern_kind kind)
{
    const struct cm_basic *s = c->state;
    struct cm_pattern pattern = cm_pattern(c, kind, s->dtype, 0);
    pattern.rank = c->rank;
    pattern.ranks = c->ranks;
    return pattern;
}

void cm_basic_enqueue(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    c->comm->impl->collective(c->comm, c->stream, s->collective, cm_at(c, s->send, 0),
                              cm_at(c, s->receive, 0), s->dtype, s->count);
}

void cm_basic_verify(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    cm_expect(c, s->receive, &(struct cm_expectation){1, {s->expected}});
}
