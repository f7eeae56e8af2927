/* Either pass of context.h, on a ring of all the ranks. */
#include "collectives/context/divided.h"

struct state {
    struct cm_divided divided;
    struct cm_context context;
};

static const struct cm_param params[] = {
    CM_DIVIDED_PARAMS,
    CM_RING_PARAMS("2", "1"),
    CM_SCALE_PARAM("weak: seq counts for each rank"),
    CM_ATTENTION_PASS_PARAM,
    {0},
};

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    const struct cm_attention_case *a = &s->divided.tensors.forward;
    if (!cm_divided_plan(c, &s->divided, cm_context_positions))
        return;
    bool backward = s->divided.tensors.dout;
    s->context = (struct cm_context){
        .impl = a->impl,
        .backward = backward ? a->impl->backward : NULL,
        .problem = a->problem,
        .rank = c->rank,
        .ranks = c->ranks,
        .chunks = (int)cm_param(c, "chunks"),
    };
    if (cm_context_plan(c, &s->context))
        cm_metric(c, "sent_bytes", backward ? s->context.backward_bytes : s->context.forward_bytes);
}

static void forward(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_context_tensors tensors = cm_divided_tensors(c, &s->divided);
    cm_context_forward(&s->context, &tensors, NULL);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    cm_line_setup(&s->divided.line, c, cm_param(c, "overlap"));
    cm_context_setup(&s->context, &s->divided.line, c->comm);
    cm_divided_prepare(c, &s->divided, forward);
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_context_tensors tensors = cm_divided_tensors(c, &s->divided);
    (tensors.dout ? cm_context_backward : cm_context_forward)(&s->context, &tensors, NULL);
}

static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    cm_divided_verify(c, &s->divided);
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
