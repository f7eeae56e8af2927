#include "config.h"

#include "src/measure/marks.h"

#include <stdlib.h>

/* What the stream does from one event to the next. */
struct span {
    enum cm_occupation occupation;
    int task; /* -1 outside any */
};

struct task {
    char name[CM_TASK_NAME_BYTES];
    int microbatch, chunk;
};

struct cm_marks {
    struct span now, *spans;
    struct cm_event *events;
    size_t count, made, room;
    struct task *tasks;
    int task_count, task_room;
    bool grew;
};

static struct cm_marks *marks_of(const struct cm_case *c)
{
    return ((const struct cm_instance *)c)->marks;
}

void cm_marks_open(struct cm_instance *instance)
{
    instance->marks = cm_allocate(1, sizeof *instance->marks);
}

void cm_marks_close(struct cm_instance *instance)
{
    struct cm_marks *marks = instance->marks;
    for (size_t i = 0; i < marks->made; i++)
        instance->device->ops->destroy_event(&marks->events[i]);
    free(marks->events);
    free(marks->spans);
    free(marks->tasks);
    free(marks);
    instance->marks = NULL;
}

static void make_event(struct cm_marks *marks, struct cm_device *device)
{
    if (marks->made == marks->room) {
        marks->room = 2 * marks->room + 64;
        marks->events = cm_reallocate(marks->events, marks->room, sizeof *marks->events);
        marks->spans = cm_reallocate(marks->spans, marks->room, sizeof *marks->spans);
    }
    struct cm_event *event = &marks->events[marks->made++];
    *event = (struct cm_event){device};
    device->ops->create_event(event, true);
    marks->grew = true;
}

static void start_span(struct cm_marks *marks, struct cm_stream *stream)
{
    if (marks->count == marks->made)
        make_event(marks, stream->device);
    marks->spans[marks->count] = marks->now;
    cm_record(stream, &marks->events[marks->count++]);
}

void cm_marks_begin(struct cm_instance *instance)
{
    struct cm_marks *marks = instance->marks;
    if (!marks)
        return;
    marks->count = marks->task_count = 0;
    marks->grew = false;
    marks->now = (struct span){CM_COMPUTING, -1};
    start_span(marks, instance->c.stream);
}

void cm_marks_end(struct cm_instance *instance)
{
    if (instance->marks)
        start_span(instance->marks, instance->c.stream);
}

bool cm_tracing(const struct cm_case *c)
{
    return marks_of(c) != NULL;
}

void cm_mark(struct cm_case *c, enum cm_occupation occupation)
{
    struct cm_marks *marks = marks_of(c);
    if (!marks || marks->now.occupation == occupation)
        return;
    marks->now.occupation = occupation;
    start_span(marks, c->stream);
}

static int add_task(struct cm_marks *marks, const char *name, int microbatch, int chunk)
{
    if (marks->task_count == marks->task_room) {
        marks->task_room = 2 * marks->task_room + 64;
        marks->tasks = cm_reallocate(marks->tasks, marks->task_room, sizeof *marks->tasks);
    }
    struct task *task = &marks->tasks[marks->task_count];
    *task = (struct task){.microbatch = microbatch, .chunk = chunk};
    cm_copy_text(task->name, sizeof task->name, name);
    return marks->task_count++;
}

void cm_mark_task(struct cm_case *c, const char *name, int microbatch, int chunk)
{
    struct cm_marks *marks = marks_of(c);
    if (!marks || (!name && marks->now.task < 0))
        return;
    if (name && strlen(name) >= CM_TASK_NAME_BYTES)
        cm_fail(c, "the task name '%s' is longer than %d bytes", name, CM_TASK_NAME_BYTES - 1);
    marks->now.task = name ? add_task(marks, name, microbatch, chunk) : -1;
    start_span(marks, c->stream);
}

bool cm_marks_grew(const struct cm_instance *instance)
{
    return instance->marks->grew;
}

static struct cm_task_row *add_row(struct cm_rows *rows, const struct task *task, double start_s,
                                   const double *before_s)
{
    struct cm_task_row *row = cm_rows_add(rows);
    *row = (struct cm_task_row){
        .microbatch = task->microbatch,
        .chunk = task->chunk,
        .start_s = start_s,
        .exposed_before_s = before_s[CM_EXPOSED],
        .bubble_before_s = before_s[CM_BUBBLE],
    };
    memcpy(row->name, task->name, sizeof row->name);
    return row;
}

/* From each event to the next: CUDA's single precision would blur a short span in a long step. */
void cm_marks_read(const struct cm_instance *instance, double start_s,
                   double spent_s[CM_OCCUPATIONS], struct cm_rows *tasks)
{
    const struct cm_marks *marks = instance->marks;
    double between_s[CM_OCCUPATIONS] = {0};
    struct cm_task_row *row = NULL;
    memset(spent_s, 0, sizeof between_s);
    for (size_t i = 0; i + 1 < marks->count; i++) {
        const struct span *span = &marks->spans[i];
        double span_s = instance->device->ops->elapsed(&marks->events[i], &marks->events[i + 1]);
        spent_s[span->occupation] += span_s;
        if (span->task < 0) {
            between_s[span->occupation] += span_s;
        } else {
            if (!row || span->task != span[-1].task) {
                row = add_row(tasks, &marks->tasks[span->task], start_s, between_s);
                memset(between_s, 0, sizeof between_s);
            }
            row->duration_s += span_s;
            row->exposed_s += span->occupation == CM_EXPOSED ? span_s : 0;
            row->bubble_s += span->occupation == CM_BUBBLE ? span_s : 0;
        }
        start_s += span_s;
    }
}
