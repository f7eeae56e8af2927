#include "collectives/training/layout.h"

#include <inttypes.h>

/* `stride` ranks lie between one place on the axis and the next. */
static struct cm_axis axis_of(const struct cm_case *c, int64_t size, int stride)
{
    return (struct cm_axis){(int)size, c->rank / stride % (int)size};
}

static bool place_ranks(struct cm_case *c, struct cm_parallel_layout *l)
{
    int64_t tp = cm_param(c, "tp"), cp = cm_param(c, "cp"), pp = cm_param(c, "pp");
    int64_t dp = cm_param(c, "dp"), others = cm_product(cm_product(tp, cp), pp);
    if (dp < 0 && c->ranks % others) {
        cm_skip(c, "tp x cp x pp is %" PRId64 ", which does not divide the %d rank%s", others,
                c->ranks, c->ranks == 1 ? "" : "s");
        return false;
    }
    if (dp > 0 && cm_product(others, dp) != c->ranks) {
        cm_skip(c, "tp x cp x dp x pp is %" PRId64 ", but the case has %d rank%s",
                cm_product(others, dp), c->ranks, c->ranks == 1 ? "" : "s");
        return false;
    }
    dp = c->ranks / others;
    l->tp = axis_of(c, tp, 1);
    l->cp = axis_of(c, cp, l->tp.size);
    l->dp = axis_of(c, dp, l->tp.size * l->cp.size);
    l->replicas = axis_of(c, cp * dp, l->tp.size);
    l->stage = axis_of(c, tp * cp * dp, 1);
    l->pp = axis_of(c, pp, l->stage.size);
    return true;
}

/* A rank holds an early and a late run of positions, and `tp` ranks share their rows. */
static bool divide_sequence(struct cm_case *c, const struct cm_parallel_layout *l)
{
    int64_t cp = cm_param(c, "cp"), tp = cm_param(c, "tp");
    if (l->seq % cp || l->seq / cp < 2)
        cm_refuse(c, "cp (%" PRId64 ") must divide seq (%" PRId64 ") into shares of 2 or more", cp,
                  l->seq);
    else if (l->seq / cp % tp)
        cm_refuse(c, "tp (%" PRId64 ") must divide %s (%" PRId64 "), for sequence parallelism", tp,
                  cp > 1 ? "seq / cp" : "seq", l->seq / cp);
    else
        return true;
    return false;
}

static bool divide_batch(struct cm_case *c, struct cm_parallel_layout *l)
{
    int64_t at_once = cm_product(l->dp.size, l->microbatch);
    if (l->batch % at_once) {
        cm_skip(c, "dp (%d) x microbatch (%" PRId64 ") must divide batch (%" PRId64 ")", l->dp.size,
                l->microbatch, l->batch);
        return false;
    }
    l->microbatches = l->batch / at_once;
    return true;
}

bool cm_parallel_layout_plan(struct cm_case *c, struct cm_parallel_layout *l)
{
    l->seq = cm_param(c, "seq");
    l->microbatch = cm_param(c, "microbatch");
    l->batch = cm_param(c, "batch");
    if (l->batch < 0)
        l->batch = cm_product(c->ranks, l->microbatch);
    return divide_sequence(c, l) && place_ranks(c, l) && divide_batch(c, l);
}

/* Ranks of one colour differ only along the axis. */
static void connect_axis(struct cm_case *c, struct cm_axis *axis, int stride)
{
    axis->comm = cm_split(c, c->rank - axis->place * stride, axis->size);
}

void cm_parallel_layout_setup(struct cm_case *c, struct cm_parallel_layout *l, bool tied)
{
    connect_axis(c, &l->tp, 1);
    connect_axis(c, &l->cp, l->tp.size);
    connect_axis(c, &l->pp, l->stage.size);

    /* A communicator takes hundreds of megabytes of a GPU, so equal axes share one. */
    if (l->dp.size == 1)
        l->replicas.comm = l->cp.comm;
    else
        connect_axis(c, &l->replicas, l->tp.size);
    if (l->tp.size == 1 || l->replicas.size == 1)
        l->stage.comm = l->tp.size == 1 ? l->replicas.comm : l->tp.comm;
    else
        connect_axis(c, &l->stage, 1);

    bool at_end = cm_is_first_stage(l) || cm_is_last_stage(l);
    if (tied && l->pp.size > 1)
        l->ends = l->pp.size == 2 ? l->pp.comm : cm_split(c, at_end ? l->stage.place : -1, 2);
}
