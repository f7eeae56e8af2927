/*
 * The program with one made-up pipeline. With scripted=true its events read a clock that only its
 * tasks and waits advance, so that every figure of the timeline is known exactly.
 */
#include "config.h"

#include "src/cli/options.h"
#include "src/support/support.h"

#include <search.h>
#include <stdlib.h>
#include <unistd.h>

/* As in test_timeline.py. The last of several stages computes for twice as long. */
#define COMPUTE_S 1.0
#define INSIDE_S 0.25
#define BEFORE_S 0.125
#define SLOW_BY 1.75
#define MAKING_AN_EVENT_S 1000.0

struct staged {
    struct cm_buffer *from, *to;
    int traced_iterations;
};

struct stamp {
    const void *event;
    double time_s;
};

static const struct cm_device_ops *real_ops;
static struct cm_device_ops scripted_ops;
static void *stamps;
static double clock_s;

static int by_event(const void *left, const void *right)
{
    const struct stamp *a = left, *b = right;
    return (a->event > b->event) - (a->event < b->event);
}

static struct stamp *stamp_of(const struct cm_event *event)
{
    struct stamp *fresh = cm_allocate(1, sizeof *fresh);
    fresh->event = event->native;
    struct stamp *found = *(struct stamp **)tsearch(fresh, &stamps, by_event);
    if (found != fresh)
        free(fresh);
    return found;
}

static void create_event(struct cm_event *event, bool timed)
{
    clock_s += MAKING_AN_EVENT_S;
    real_ops->create_event(event, timed);
}

static void record(struct cm_stream *stream, struct cm_event *event)
{
    stamp_of(event)->time_s = clock_s;
    real_ops->record(stream, event);
}

static double elapsed(struct cm_event *from, struct cm_event *to)
{
    return stamp_of(to)->time_s - stamp_of(from)->time_s;
}

static void restore(void *device)
{
    ((struct cm_device *)device)->ops = real_ops;
}

static void plan(struct cm_case *c)
{
    struct staged *s = c->state;
    int64_t count = cm_param(c, "size") / 4;
    s->from = cm_input(c, "from", CM_FP32, count, cm_pattern(c, CM_UNIFORM, CM_FP32, 0));
    s->to = cm_output(c, "to", CM_FP32, 1);
    c->work = (struct cm_work){6e9, 8, CM_FP32, .tokens = 4096};
    c->traced = true;
    c->stages = (int)cm_param(c, "stages");
    c->stage = c->rank * c->stages / c->ranks;
}

static void setup(struct cm_case *c)
{
    struct cm_device *device = c->stream->device;
    if (!cm_param(c, "scripted"))
        return;
    scripted_ops = *(real_ops = device->ops);
    scripted_ops.create_event = create_event;
    scripted_ops.record = record;
    scripted_ops.elapsed = elapsed;
    device->ops = &scripted_ops;
    cm_defer(c, restore, device);
}

static void spend(struct cm_case *c, enum cm_occupation occupation, double time_s)
{
    cm_mark(c, occupation);
    clock_s += c->part == CM_COMPUTE_ONLY && occupation != CM_COMPUTING ? 0 : time_s;
}

static void enqueue(struct cm_case *c)
{
    struct staged *s = c->state;
    double compute_s = COMPUTE_S * (c->stages > 1 && c->stage == c->stages - 1 ? 2 : 1);
    compute_s *= c->rank == cm_param(c, "slow") - 1 ? SLOW_BY : 1;
    s->traced_iterations += cm_tracing(c);
    while (cm_tracing(c) && cm_param(c, "hang"))
        pause();
    int64_t count = cm_param(c, "microbatches") + cm_param(c, "growth") * s->traced_iterations;
    spend(c, CM_BUBBLE, c->stage);
    for (int i = 0; i < count; i++) {
        spend(c, CM_EXPOSED, BEFORE_S);
        cm_mark_task(c, "forward", i, c->stage);
        spend(c, CM_COMPUTING, compute_s);
        spend(c, CM_EXPOSED, INSIDE_S);
        cm_mark_task(c, NULL, -1, -1);
    }
    cm_mark_task(c, c->stage == c->stages - 1 ? "loss" : "update", -1, -1);
    spend(c, CM_COMPUTING, compute_s);
    cm_copy(c->stream, cm_at(c, s->to, 0), cm_at(c, s->from, 0), 4);
    cm_mark_task(c, NULL, -1, -1);
    spend(c, CM_BUBBLE, c->stages - 1 - c->stage);
}

static void verify(struct cm_case *c)
{
    const struct staged *s = c->state;
    cm_expect(c, s->to, &(struct cm_expectation){1, {s->from->pattern}});
}

static void describe(struct cm_case *c, double time_s)
{
    (void)time_s;
    cm_metric(c, "forward_s", cm_task_s(c, "forward"));
    cm_metric(c, "loss_s", cm_task_s(c, "loss"));
    cm_metric(c, "absent_s", cm_task_s(c, "absent"));
    if (cm_param(c, "own_rate"))
        cm_metric(c, "tokens_per_s", 1200);
}

int main(int argc, char **argv)
{
    static const struct cm_impl on_cpu = {"cpu", CM_CPU}, on_gpu = {"cuda", CM_CUDA};
    static const struct cm_impl *const impls[] = {&on_cpu, &on_gpu, NULL};
    static const struct cm_param params[] = {
        {"stages", CM_NUMBER, "1", NULL, "of the pipeline"},
        {"microbatches", CM_NUMBER, "4", NULL, "tasks on each"},
        {"size", CM_BYTES, "4K", NULL, "of its memory"},
        {"slow", CM_NUMBER, "0", NULL, "the slow rank, from 1", .max = 99},
        {"growth", CM_NUMBER, "0", NULL, "more tasks in each traced iteration", .max = 99},
        {"hang", CM_BOOLEAN, "false", NULL, "its first traced iteration never ends"},
        {"own_rate", CM_BOOLEAN, "false", NULL, "it sets tokens_per_s"},
        {"scripted", CM_BOOLEAN, "true", NULL, "the clock is made up"},
        {"overlap", CM_SWITCH, "on", NULL, "shows that its ranks communicate"},
        {0},
    };
    static const struct cm_workload staged = {
        .name = "staged",
        .summary = "a made-up pipeline",
        .kind = CM_OVERLAPPED,
        .params = params,
        .impls = impls,
        .state_bytes = sizeof(struct staged),
        .plan = plan,
        .setup = setup,
        .enqueue = enqueue,
        .verify = verify,
        .describe = describe,
    };
    const struct cm_workload *workloads[] = {&staged, NULL};
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
