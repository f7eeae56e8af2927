#include "config.h"

#include "src/cli/cases.h"

#include "src/cli/progress.h"
#include "src/cluster/ending.h"
#include "src/division/run_case.h"

#include <stdlib.h>

/* Cases by their worst row. */
static void count_cases(const struct cm_rows *rows, int *counts)
{
    for (size_t i = 0; i < rows->count;) {
        int64_t index = ((const struct cm_summary_row *)cm_rows_at(rows, i))->index;
        int worst = CM_OK;
        for (; i < rows->count; i++) {
            const struct cm_summary_row *row = cm_rows_at(rows, i);
            if (row->index != index)
                break;
            int status = cm_find_name(row->status, cm_status_names);
            worst = status > worst ? status : worst;
        }
        counts[worst]++;
    }
}

bool cm_course_is_stopped(struct cm_course *course)
{
    const struct cm_team *team = course->runner->team;
    int first = cm_team_first(team, cm_stop_signal());
    if (first < 0)
        return false;
    course->stopped = true;
    cm_watch_safe_phase("the stop");
    struct {
        char signal[16], host[128];
    } source = {"", ""};
    cm_copy_text(source.signal, sizeof source.signal, cm_stop_signal_name());
    cm_copy_text(source.host, sizeof source.host, cm_host_name());
    cm_team_broadcast(team, &source, sizeof source, first);
    if (team->rank == 0) {
        char *rank = cm_format("%d", first);
        int planned = course->run->plan.count;
        char *text = course->next < planned
                         ? cm_format("stopped by %s to rank %s on %s, with %d of %d cases done",
                                     source.signal, rank, source.host, course->next, planned)
                         : cm_format("stopped by %s to rank %s on %s, in the retests",
                                     source.signal, rank, source.host);
        struct cm_activity where = {.index = course->next, .phase = "the stop"};
        cm_progress_clear();
        cm_say("%s", text);
        cm_ending_record(&(struct cm_ending){"signal", text, &where, rank, source.host});
        free(rank);
        free(text);
    }
    return true;
}

static struct cm_planned_case planned_case(const struct cm_run *run, int index)
{
    return (struct cm_planned_case){&run->plan.specs[index], index, run->label};
}

void cm_course_run(struct cm_course *course, const struct cm_planned_case *planned,
                   struct cm_error *error)
{
    char *name = cm_spec_text(planned->spec, false);
    cm_watch_case(planned->index, name);
    free(name);
    enum cm_status status =
        cm_run_case(course->runner, planned, course->store, &course->done.rows, error);
    cm_watch_case(-1, NULL);
    cm_watch_phase("the pause between cases");
    if (status == CM_WRONG)
        cm_ending_note_wrong();
    course->next += status != CM_STOPPED;
}

/* False if the listener wants no more. */
static bool run_next(struct cm_course *course, struct cm_error *error)
{
    struct cm_run *run = course->run;
    struct cm_rows *rows = &course->done.rows;
    struct cm_planned_case planned = planned_case(run, course->next);
    size_t first = rows->count;
    if (course->runner->team->rank == 0 && !run->listener)
        cm_progress_begin(&run->plan, planned.index);
    cm_course_run(course, &planned, error);
    if (course->next == planned.index)
        return true;

    const struct cm_summary_row *added = rows->count > first ? cm_rows_at(rows, first) : NULL;
    if (run->listener)
        return run->listener->case_done(run, planned.index, added, rows->count - first);
    if (added)
        cm_progress_end(&run->plan, cm_worst_row(added, rows->count - first));
    return true;
}

bool cm_course_follow(struct cm_course *course, struct cm_error *error)
{
    bool wanted = true;
    while (course->next < course->run->plan.count && wanted && !cm_error_is_set(error) &&
           !cm_course_is_stopped(course))
        wanted = run_next(course, error);
    return !course->stopped && !cm_error_is_set(error);
}

/* A listener may have left cases undone by choice. */
void cm_course_close(const struct cm_course *course, bool all, struct cm_error *error)
{
    struct cm_store *store = course->store;
    bool joined = course->complete;
    if (!joined && !cm_error_is_set(error))
        joined = all ? cm_store_finish(store, error) : cm_store_finish_early(store);
    if (cm_error_is_set(error)) {
        struct cm_activity where = {.index = all ? -1 : store->cases, .phase = "recording"};
        cm_ending_record(&(struct cm_ending){"error", error->text, &where});
        cm_say("%s. The %d cases committed before that are in %s", error->text, store->cases,
               store->parts);
    } else {
        cm_say("results in %s", joined ? store->path : store->parts);
    }
    if ((!all || cm_error_is_set(error)) && !course->run->listener)
        cm_say("to go on, run it again with --resume -o %s", store->path);
}

/* Programs get a row for every case. A table has only those that ran. */
static void print(struct cm_course *course)
{
    const struct cm_run *run = course->run;
    for (int i = course->next; i < run->plan.count && run->format != CM_TABLE_FORMAT; i++) {
        struct cm_planned_case planned = planned_case(run, i);
        cm_describe_case(&planned, &course->runner->placement->device.info,
                         course->runner->team->ranks, &course->done.rows);
    }
    /* The data go last: Open MPI 5's mpirun moves half a line of them into a later message. */
    if (run->format != CM_TABLE_FORMAT)
        cm_print_loud_warnings(&course->done.warnings, run->format);
    cm_print_rows(&course->done.rows, run->format, false);
    if (run->format == CM_TABLE_FORMAT)
        cm_print_loud_warnings(&course->done.warnings, run->format);
}

int cm_run_cases(struct cm_course *course)
{
    const struct cm_run *run = course->run;
    struct cm_error error = {0};
    cm_course_follow(course, &error);
    cm_watch_safe_phase("the writing of the results");
    if (course->runner->team->rank != 0)
        return CM_EXIT_OK;

    int counts[CM_WRONG + 1] = {0};
    count_cases(&course->done.rows, counts);
    if (course->store) {
        cm_say("%d ok, %d wrong, %d failed, %d skipped", counts[CM_OK], counts[CM_WRONG],
               counts[CM_FAILED], counts[CM_SKIPPED]);
        cm_course_close(course, course->next >= run->plan.count, &error);
    }
    if (!run->listener)
        print(course);
    if (counts[CM_WRONG])
        return CM_EXIT_WRONG;
    return course->stopped || cm_error_is_set(&error) || counts[CM_FAILED] ||
                   counts[CM_SKIPPED] == run->plan.count
               ? CM_EXIT_INCOMPLETE
               : CM_EXIT_OK;
}
