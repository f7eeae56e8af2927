/* A plug-in, in place of an implementation of decode.h. It gets the lengths, and no schedule. */
#include "kernels/decode_attention/case.h"

static bool supports(const struct cm_decode *p, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)p, (void)info, (void)why;
    return true;
}

const struct cm_decode_impl cm_decode_plugin = {
    .workers_per_unit = 1, .free_rows = 1, .supports = supports};

static struct clustermark_decode_attention arguments_of(const struct cm_decode *p)
{
    return (struct clustermark_decode_attention){
        .type = cm_plugged_type(p->dtype),
        .batch = p->batch,
        .heads = p->heads,
        .kv_heads = p->kv_heads,
        .head_dim = p->head_dim,
        .pages = p->pages,
        .page_size = p->page_size,
        .table_width = p->table_width,
        .prefix = p->prefix,
    };
}

void cm_decode_plugin_plan(struct cm_case *c, struct cm_decode_case *s)
{
    struct clustermark_decode_attention arguments = arguments_of(&s->layout.problem);
    s->schedule = cm_prepared(c, "lengths", CM_INT32, arguments.batch);
    s->workspace = cm_plugged_plan(c, &arguments);
}

void cm_decode_plugin_setup(struct cm_case *c, struct cm_decode_case *s)
{
    struct clustermark_decode_attention arguments = arguments_of(&s->layout.problem);
    cm_write(c, s->schedule, 0, s->schedule->count, s->lengths);
    s->plugged = cm_plugged_prepare(c, &arguments, sizeof arguments);
}

void cm_decode_plugin_launch(struct cm_stream *stream, const struct cm_decode_case *s,
                             const struct cm_decode_operands *x)
{
    struct clustermark_decode_attention arguments = arguments_of(&s->layout.problem);
    arguments.q = x->q;
    arguments.k = x->k;
    arguments.v = x->v;
    arguments.table = x->table;
    arguments.lengths = x->schedule;
    arguments.out = x->out;
    arguments.lse = x->lse;
    cm_plugged_run(s->plugged, stream, &arguments);
}
