#include "tests/unit/unit.h"

#include "collectives/parallel/line_audit.h"
#include "tests/unit/pipeline_recorder.h"

#include <stdlib.h>

enum { BUFFER_BYTES = 256, MOST_EVENTS = 16, MOST_ALLOCATIONS = 256 };

struct event {
    struct cm_event base;
    int stream, op_count; /* of its latest record */
};

static struct recorder {
    struct recording *recording;
    struct cm_pipeline_shape shape;
    struct mode mode;
    struct cm_device device;
    struct cm_stream streams[STREAMS];
    struct event events[MOST_EVENTS];
    struct cm_buffer buffers[3];
    int event_count, buffer_count;
    int orders[2][MOST_STAGES];
    enum cm_occupation occupation;
    struct cm_line line;
    struct cm_comm pipeline, other;
    struct cm_event *own_move;
} r;

static char boundaries[MOST_BUFFERS * BUFFER_BYTES], elsewhere[BUFFER_BYTES];
static void *allocations[MOST_ALLOCATIONS];
static int allocation_count;

static struct op *add(struct cm_stream *stream, int kind)
{
    ptrdiff_t which = stream - r.streams;
    assert_true(r.recording->op_count[which] < MOST_OPS);
    struct op *op = &r.recording->ops[which][r.recording->op_count[which]++];
    *op = (struct op){kind, r.occupation};
    return op;
}

static int buffer_at(const void *address)
{
    uintptr_t offset = (uintptr_t)address - (uintptr_t)boundaries;
    if (offset >= sizeof boundaries)
        return address ? TOKEN : CM_NONE;
    assert_true(offset % BUFFER_BYTES == 0);
    assert_true((int64_t)offset < 4 * r.recording->executor.boundaries->count);
    return (int)(offset / BUFFER_BYTES);
}

/* ---- The runner ---- */

int64_t cm_param(const struct cm_case *c, const char *name)
{
    (void)c;
    return strcmp(name, "chunks") == 0 ? r.shape.chunks : (int)r.shape.kind;
}

int64_t cm_product(int64_t a, int64_t b)
{
    return a * b;
}

void *cm_host_alloc(struct cm_case *c, size_t count, size_t size)
{
    (void)c;
    assert_true(allocation_count < MOST_ALLOCATIONS);
    return allocations[allocation_count++] = calloc(count ? count : 1, size);
}

void free_host_memory(void)
{
    while (allocation_count)
        free(allocations[--allocation_count]);
}

struct cm_buffer *cm_scratch(struct cm_case *c, const char *name, enum cm_dtype dtype,
                             int64_t count)
{
    (void)c;
    assert_true(r.buffer_count < 3 && count * 4 <= (int64_t)sizeof boundaries);
    r.buffers[r.buffer_count] = (struct cm_buffer){name, CM_SCRATCH, dtype, count};
    return &r.buffers[r.buffer_count++];
}

void *cm_at(const struct cm_case *c, const struct cm_buffer *buffer, int64_t index)
{
    (void)c;
    return (buffer == r.recording->executor.boundaries ? boundaries : elsewhere) + 4 * index;
}

struct cm_event *cm_new_event(struct cm_case *c)
{
    (void)c;
    assert_true(r.event_count < MOST_EVENTS);
    return &r.events[r.event_count++].base;
}

struct cm_stream *cm_new_stream(struct cm_case *c, bool urgent)
{
    (void)c, (void)urgent;
    return &r.streams[SIDE];
}

bool cm_tracing(const struct cm_case *c)
{
    (void)c;
    return r.mode.traced;
}

void cm_mark(struct cm_case *c, enum cm_occupation occupation)
{
    (void)c;
    r.occupation = occupation;
}

void cm_mark_task(struct cm_case *c, const char *name, int microbatch, int chunk)
{
    (void)c, (void)name, (void)microbatch, (void)chunk;
}

void cm_skip(struct cm_case *c, const char *format, ...)
{
    (void)c, (void)format;
}

void cm_metric(struct cm_case *c, const char *name, double value)
{
    (void)c, (void)name, (void)value;
}

const struct cm_move *cm_line_audit_begin(struct cm_line_audit *audit, const struct cm_move *move)
{
    (void)audit;
    return move;
}

void cm_line_audit_conclude(struct cm_line_audit *audit, const struct cm_move *move)
{
    (void)audit, (void)move;
}

/* ---- The device and the communicators ---- */

static void record_event(struct cm_stream *stream, struct cm_event *base)
{
    struct event *event = (struct event *)base;
    add(stream, RECORD);
    event->stream = (int)(stream - r.streams);
    event->op_count = r.recording->op_count[event->stream];
}

static void wait_for_event(struct cm_stream *stream, struct cm_event *base)
{
    const struct event *event = (struct event *)base;
    assert_true(event->op_count > 0 && event->stream != stream - r.streams);
    add(stream, WAIT)->count = event->op_count;
}

static void collective(struct cm_comm *comm, struct cm_stream *stream, const struct cm_call *call)
{
    (void)call;
    add(stream, comm == &r.pipeline ? BARRIER : OWN_MOVE);
}

static void exchange(struct cm_comm *comm, struct cm_stream *stream,
                     const struct cm_transfer *transfers, int count, enum cm_urgency urgency)
{
    (void)urgency;
    struct op *op = add(stream, EXCHANGE);
    assert_true(count > 0 && count <= 4);
    for (const struct cm_transfer *t = transfers; t < transfers + count; t++) {
        bool sends = t->direction == CM_SEND;
        assert_true(t->peer >= 0 && t->peer < comm->ranks && t->peer != comm->rank);
        op->transfers[op->count++] =
            (struct transfer){sends, t->peer, buffer_at(t->data), r.orders[sends][t->peer]++};
    }
}

static void run_task(void *context, const struct cm_task *task, const void *in, void *out)
{
    (void)context;
    struct cm_task given = *task;
    given.in = buffer_at(in);
    given.out = buffer_at(out);
    add(&r.streams[COMPUTE], BEGIN_TASK)->task = given;
    if (r.mode.habit == RUNS_A_MOVE) {
        cm_line_run(&r.line, &(struct cm_move){&r.other});
    } else if (r.mode.habit == AWAITS_A_MOVE) {
        cm_line_follow(&r.line);
        cm_line_start(&r.line, &(struct cm_move){&r.other}, r.own_move);
        cm_line_await(&r.line, r.own_move);
    }
    add(&r.streams[COMPUTE], END_TASK)->task = given;
}

bool record(struct recording *recording, const struct cm_pipeline_shape *shape, int stage,
            struct mode mode, sabotage *spoil)
{
    static const struct cm_device_ops ops = {.record = record_event, .stream_wait = wait_for_event};
    static const struct cm_comm_impl comm = {.collective = collective, .exchange = exchange};
    static struct cm_case c;
    r = (struct recorder){recording, *shape, mode, {&ops}, {{&r.device}, {&r.device}}};
    r.pipeline = (struct cm_comm){&comm, stage, shape->stages};
    r.other = (struct cm_comm){&comm, 0, 2};
    c = (struct cm_case){.ranks = 2 * shape->stages, .stream = &r.streams[COMPUTE]};
    recording->op_count[COMPUTE] = recording->op_count[SIDE] = 0;

    struct cm_executor *e = &recording->executor;
    *e = (struct cm_executor){stage, shape->stages,      shape->microbatches, CM_FP32,
                              3,     mode.habit == QUIET};
    if (!cm_executor_plan(&c, e))
        return false;
    if (spoil)
        spoil(&e->schedule);
    cm_line_setup(&r.line, &c, mode.overlap);
    r.own_move = cm_new_event(&c);
    cm_executor_setup(e, &r.line, shape->stages > 1 ? &r.pipeline : NULL);
    cm_executor_run(e, run_task, NULL);
    cm_executor_finish(e);
    return true;
}
