/* What a study will cost, before anything is spent. */
#include "config.h"

#include "src/study/study.h"

#include "src/support/grid.h"

#include <math.h>
#include <stdio.h>

static char *clock_text(double seconds)
{
    long whole = lround(fmin(seconds, 1e12));
    return cm_format("%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
}

/* Rounded up, so that the figure printed is one that --max-node-hours accepts. */
static double rounded_up(double hours)
{
    return hours > 0 ? ceil(100 * hours - 1e-9) / 100 : 0;
}

static double most_hours(const struct cm_study *study, const struct cm_trial *trial)
{
    return trial->nodes * (trial->minutes / 60.0) * cm_study_starts(study);
}

static double expected_hours(const struct cm_study *study, const struct cm_trial *trial)
{
    return fmin(trial->nodes * trial->estimate_s / 3600, most_hours(study, trial));
}

static char *state_text(const struct cm_trial *trial)
{
    static const char *const states[] = {"to run", "in the queue", "complete", "failed",
                                         "left out"};
    return cm_format("%s%s%s", states[trial->state], cm_error_is_set(&trial->detail) ? ": " : "",
                     trial->detail.text);
}

static void print_trials(const struct cm_study *study)
{
    static const char *const headings[] = {"point", "nodes",   "ranks", "estimate", "node-hours",
                                           "limit", "at most", "state", NULL};
    struct cm_grid grid = {0};
    cm_grid_headings(&grid, headings);
    for (const struct cm_trial *trial = study->trials; trial < study->trials + study->trial_count;
         trial++) {
        bool costs = trial->state == CM_TO_RUN;
        cm_grid_text(&grid, trial->name);
        cm_grid_number(&grid, trial->nodes, 0, "");
        cm_grid_number(&grid, cm_trial_ranks(trial), 0, "");
        cm_grid_add(&grid, costs ? clock_text(trial->estimate_s) : cm_format("-"));
        cm_grid_number(&grid, costs ? expected_hours(study, trial) : NAN, 2, "");
        cm_grid_add(&grid, costs ? clock_text(60.0 * trial->minutes) : cm_format("-"));
        cm_grid_number(&grid, costs ? most_hours(study, trial) : NAN, 2, "");
        cm_grid_add(&grid, state_text(trial));
    }
    cm_grid_print(&grid, 1);
}

bool cm_study_account(const struct cm_study *study, struct cm_error *error)
{
    double expected = 0, most = 0;
    const struct cm_trial *cramped = NULL;
    int requeues = cm_study_starts(study) - 1;
    for (const struct cm_trial *trial = study->trials; trial < study->trials + study->trial_count;
         trial++) {
        if (trial->state != CM_TO_RUN)
            continue;
        cramped = 2 * expected_hours(study, trial) > most_hours(study, trial) ? trial : cramped;
        expected += expected_hours(study, trial);
        most += most_hours(study, trial);
    }
    if (!study->as_steps && cm_study_needs_report(study))
        most += cm_report_minutes(study) / 60.0;

    cm_wrap(stdout, "", "    ", "%s: %s%d case%s on the %s back end, as %s", study->subject,
            study->has_layouts ? "up to " : "", study->cases, cm_plural(study->cases),
            cm_backend_names[study->backend],
            study->as_steps ? "steps of this allocation" : "jobs");
    print_trials(study);
    if (most > 0)
        printf("node-hours: about %.2f; at most %.2f", rounded_up(expected), rounded_up(most));
    if (expected > 0 && !study->as_steps)
        printf(", with the report and %d requeue%s of each job", requeues, cm_plural(requeues));
    fputs(most > 0 ? "\n" : "", stdout);
    fflush(stdout);
    if (cramped)
        cm_say("warning: %s may not finish in its time; submit again to go on", cramped->name);
    return study->most_node_hours <= 0 || most <= study->most_node_hours + 1e-9 ||
           cm_error_set(error,
                        "the study may take %.2f node-hours, more than --max-node-hours %g, so "
                        "nothing was started. Take fewer points or repeats, or give a shorter time "
                        "or fewer requeues in the profile",
                        rounded_up(most), study->most_node_hours);
}
