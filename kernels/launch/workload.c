#include "config.h"

#include "kernels/launch/launch.h"

#include "kernels/probe.h"

#include <math.h>

enum mode { LATENCY, QUEUE };
enum way { BY_STREAM, BY_GRAPH };

struct state {
    struct cm_device *device;
    int kernels; /* in one `enqueue` */
    struct cm_buffer *count, *last;
    void *graph;
    int64_t began_ns, launched;
};

static const struct cm_impl *const impls[] = {
    &cm_launch_thread.impl,
#ifdef HAVE_CUDA
    &cm_launch_cuda.impl,
#endif
    NULL,
};

static const char *const mode_names[] = {"latency", "queue", NULL};
static const char *const way_names[] = {"stream", "graph", NULL};

static const struct cm_param params[] = {
    {"mode", CM_CHOICE, "latency,queue",
     .help = "latency: one kernel, from launch to end; queue: each of many, back to back",
     .choices = mode_names, .namesake = true},
    {"by", CM_CHOICE, "stream", "stream,graph", "a launch for each kernel, or one of a graph",
     .choices = way_names},
    {"depth", CM_NUMBER, "1000", .help = "kernels in the queue", .min = 2, .max = 100000},
    CM_ALWAYS_HOT_PARAM,
    {0},
};

static double own_time_s(struct cm_case *c)
{
    const struct state *s = c->state;
    s->device->ops->drain(c->stream);
    return 1e-9 * (double)(cm_host_nanoseconds() - s->began_ns);
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    if (cm_param(c, "by") == BY_GRAPH && c->info->backend != CM_CUDA) {
        cm_skip(c, "only CUDA has graphs");
        return;
    }
    s->kernels = cm_param(c, "mode") == QUEUE ? (int)cm_param(c, "depth") : 1;
    s->count = cm_prepared(c, "count", CM_UINT64, 1);
    s->last = cm_output(c, "last", CM_FP64, 1);
    c->work = (struct cm_work){NAN, NAN, CM_FP64, .operations = s->kernels};
    c->host_clock = true;
    c->own_time_s = own_time_s;
}

static void launch_each(struct cm_case *c)
{
    const struct state *s = c->state;
    const struct cm_launch_impl *impl = (const struct cm_launch_impl *)c->impl;
    struct cm_tick tick = {cm_at(c, s->count, 0), cm_at(c, s->last, 0)};
    for (int i = 1; i <= s->kernels; i++) {
        tick.number = i;
        impl->launch(c->stream, &tick);
    }
}

static void release_graph(void *state)
{
    const struct state *s = state;
    s->device->ops->destroy_graph(s->device, s->graph);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    s->device = c->stream->device;
    cm_write(c, s->count, 0, 1, &(uint64_t){0});
    if (cm_param(c, "by") == BY_STREAM)
        return;
    s->device->ops->begin_graph(c->stream);
    launch_each(c);
    s->graph = s->device->ops->end_graph(c->stream);
    if (s->graph)
        cm_defer(c, release_graph, s);
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    s->launched += s->kernels;
    s->began_ns = cm_host_nanoseconds();
    if (s->graph)
        s->device->ops->launch_graph(c->stream, s->graph);
    else
        launch_each(c);
}

static void expect(struct cm_case *c, const struct cm_buffer *buffer, double expected)
{
    double actual;
    cm_read(c, buffer, 0, 1, &actual);
    if (actual != expected)
        cm_wrong(c, buffer, 0, expected, actual);
    cm_error_norms(c, fabs(actual - expected) / expected, 0);
}

/* Exact: every kernel since set-up has run once, and the last to be launched ran last. */
static void verify(struct cm_case *c)
{
    const struct state *s = c->state;
    expect(c, s->last, s->kernels);
    expect(c, s->count, (double)s->launched);
}

const struct cm_workload cm_launch_workload = {
    .name = "launch",
    .summary = "the latency and the queueing cost of an empty kernel",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
