#include "config.h"

#include "src/measure/timeline.h"

#include "src/cluster/watch.h"
#include "src/measure/statistics.h"

#include <math.h>

/* Iterations that make events are not counted. Only the first should be one. */
enum { MOST_REHEARSALS = 4 };

int cm_task_place(struct cm_task_times *times, const char *name)
{
    for (int place = 0; place < CM_TASK_NAMES; place++) {
        if (!times->names[place][0])
            cm_copy_text(times->names[place], sizeof times->names[place], name);
        if (strcmp(times->names[place], name) == 0)
            return place;
    }
    return -1;
}

static void keep_iteration(const struct cm_instance *instance, struct cm_timeline *timeline,
                           double start_s, struct cm_rows *tasks)
{
    int i = timeline->count++;
    double spent_s[CM_OCCUPATIONS];
    *tasks = (struct cm_rows){&cm_task_table};
    cm_marks_read(instance, start_s, spent_s, tasks);
    timeline->start_s[i] = start_s;
    for (int occupation = 0; occupation < CM_OCCUPATIONS; occupation++) {
        timeline->spent_s[occupation][i] =
            spent_s[occupation] / fmax(instance->c.work.operations, 1);
        timeline->time_s[i] += timeline->spent_s[occupation][i];
    }
}

static void run_iterations(struct cm_timer *timer, struct cm_instance *instance,
                           const struct cm_samples *samples, struct cm_timeline *timeline,
                           struct cm_rows *tasks)
{
    int wanted = (int)fmin((double)samples->count, CM_TRACED_ITERATIONS);
    cm_watch_phase("the traced iterations");
    cm_watch_expect(cm_sampled_enqueue_s(&instance->c, samples));
    for (int rehearsals = 0; timeline->count < wanted;) {
        double ignored_s, start_s;
        cm_timer_run(timer, instance, (struct cm_round){1, 1}, &ignored_s, &start_s);
        double agreed[] = {cm_instance_status(instance) != CM_OK || cm_stop_signal(),
                           cm_marks_grew(instance)};
        cm_team_max(timer->team, agreed, CM_LENGTH(agreed));
        if (agreed[0])
            return;
        if (!agreed[1]) {
            keep_iteration(instance, timeline, start_s, &tasks[timeline->count]);
            /* Reading takes longer on a rank with more marks. */
            cm_team_barrier(timer->team);
        } else if (++rehearsals > MOST_REHEARSALS) {
            cm_fail(&instance->c, "each of %d traced iterations had more marks than any before",
                    rehearsals);
            return;
        }
    }
}

static void time_tasks(struct cm_case *c, struct cm_timeline *timeline, const struct cm_rows *tasks)
{
    double time_s[CM_TASK_NAMES][CM_TRACED_ITERATIONS] = {{0}};
    for (int i = 0; i < timeline->count; i++) {
        for (size_t number = 0; number < tasks[i].count; number++) {
            const struct cm_task_row *task = cm_rows_at(&tasks[i], number);
            int place = cm_task_place(&timeline->task_times, task->name);
            if (place < 0) {
                cm_fail(c, "its tasks have more than %d names", CM_TASK_NAMES);
                return;
            }
            time_s[place][i] += task->duration_s / fmax(c->work.operations, 1);
        }
    }
    for (int place = 0; place < CM_TASK_NAMES; place++)
        timeline->task_times.time_s[place] = cm_median(time_s[place], timeline->count);
}

static void choose_iteration(const struct cm_team *team, struct cm_timeline *timeline)
{
    double slowest_s[CM_TRACED_ITERATIONS];
    memcpy(slowest_s, timeline->time_s, sizeof slowest_s);
    cm_team_max(team, slowest_s, timeline->count);
    timeline->slowest_s = cm_quantile(slowest_s, timeline->count, 0.5);
    for (int i = 0; i < timeline->count; i++)
        if (slowest_s[i] == timeline->slowest_s)
            timeline->shown = i;
}

void cm_trace_case(struct cm_timer *timer, struct cm_instance *instance,
                   const struct cm_samples *samples, struct cm_timeline *timeline)
{
    struct cm_rows tasks[CM_TRACED_ITERATIONS] = {{0}};
    cm_marks_open(instance);
    run_iterations(timer, instance, samples, timeline, tasks);
    cm_marks_close(instance);
    if (timeline->count == 0)
        return;
    time_tasks(&instance->c, timeline, tasks);
    choose_iteration(timer->team, timeline);
    timeline->tasks = tasks[timeline->shown];
    for (int i = 0; i < timeline->count; i++)
        if (i != timeline->shown)
            cm_rows_free(&tasks[i]);
}
