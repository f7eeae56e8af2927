/* A real run, from MPI's start to the table. */
#include "config.h"

#include "src/cli/progress.h"
#include "src/cli/run.h"
#include "src/cluster/watch.h"
#include "src/division/run_case.h"
#include "src/support/files.h"

#include <stdio.h>
#include <stdlib.h>

/* Only the leader reads files, so that ranks cannot differ and the file system is not stormed. */
static bool load_request(struct cm_request *request, const struct cm_team *world,
                         struct cm_error *error)
{
    if (world->rank == 0)
        cm_request_load(request, error);
    cm_team_broadcast_text(world, &request->suite_path);
    cm_team_broadcast_text(world, &request->suite_text);
    return cm_team_agree(world, error);
}

/* The leader's peaks serve, since a fraction of them is given only where all devices are alike. */
static bool load_peaks(const struct cm_run *run, struct cm_runner *runner, struct cm_error *error)
{
    const struct cm_device_info *info = &runner->placement->device.info;
    char *shipped = cm_data_path("jobs/peaks.yaml");
    const char *paths[] = {shipped, run->peaks};
    runner->peaks = cm_peaks_reported(info);
    for (int i = 0; runner->team->rank == 0 && i < CM_LENGTH(paths) && paths[i]; i++) {
        char *text = cm_read_text(paths[i], error);
        if (text)
            cm_peaks_look_up(paths[i], text, info, &runner->peaks, error);
        free(text);
    }
    cm_repair_utf8(runner->peaks.source);
    free(shipped);
    return cm_team_agree(runner->team, error);
}

static void announce(const struct cm_run *run, const struct cm_runner *runner)
{
    const struct cm_device_info *info = &runner->placement->device.info;
    cm_say("%d case%s on %d rank%s of the %s back end", run->plan.count,
           run->plan.count == 1 ? "" : "s", runner->team->ranks,
           runner->team->ranks == 1 ? "" : "s", cm_backend_names[info->backend]);
    if (run->share_device)
        cm_say("warning: with --share-device the figures may be of ranks that share a GPU");
    if (cm_error_is_set(&runner->metering->lack))
        cm_say("no power or energy: %s", runner->metering->lack.text);
}

static int exit_status(const int *counts, int planned, bool written)
{
    if (counts[CM_WRONG])
        return CM_EXIT_WRONG;
    return !written || counts[CM_FAILED] || counts[CM_SKIPPED] == planned ? CM_EXIT_INCOMPLETE
                                                                          : CM_EXIT_OK;
}

static void conclude(struct cm_store *store, const int *counts, struct cm_error *error)
{
    if (!cm_error_is_set(error))
        cm_store_finish(store, error);
    cm_say("%d ok, %d wrong, %d failed, %d skipped", counts[CM_OK], counts[CM_WRONG],
           counts[CM_FAILED], counts[CM_SKIPPED]);
    if (cm_error_is_set(error))
        cm_say("%s. The %d cases committed before that are in %s", error->text, store->cases,
               store->parts);
    else
        cm_say("results in %s", store->path);
}

static int run_cases(struct cm_run *run, struct cm_runner *runner, struct cm_store *store)
{
    const struct cm_listener *listener = run->listener;
    bool prints = runner->team->rank == 0 && !listener, wanted = true;
    struct cm_rows rows = {&cm_summary_table};
    struct cm_error error = {0};
    int counts[CM_WRONG + 1] = {0};
    for (int i = 0; i < run->plan.count && wanted && !cm_error_is_set(&error); i++) {
        size_t first = rows.count;
        if (prints)
            cm_progress_begin(&run->plan, i);
        counts[cm_run_case(runner, &(struct cm_planned_case){&run->plan.specs[i], i, run->label},
                           store, &rows, &error)]++;
        const struct cm_summary_row *added = rows.count > first ? cm_rows_at(&rows, first) : NULL;
        if (listener)
            wanted = listener->case_done(run, i, added, rows.count - first);
        else if (added)
            cm_progress_end(&run->plan, added);
    }
    if (runner->team->rank == 0 && store)
        conclude(store, counts, &error);
    if (prints)
        cm_print_rows(&rows, run->format, false);
    cm_rows_free(&rows);
    return exit_status(counts, run->plan.count, !cm_error_is_set(&error));
}

static bool communicates(const struct cm_plan *plan)
{
    for (int i = 0; i < plan->count; i++)
        if (plan->specs[i].workload->kind != CM_SINGLE_DEVICE)
            return true;
    return false;
}

static int launch(struct cm_run *run, struct cm_runner *runner, struct cm_error *error)
{
    const struct cm_team *world = runner->team;
    struct cm_store kept = {0}, *store = run->output || !run->listener ? &kept : NULL;
    if (run->listener)
        run->listener->plan(run, runner, error);
    else
        cm_run_plan(run, &runner->placement->device.info, world->ranks, error);
    if (!cm_team_agree(world, error) || !load_peaks(run, runner, error))
        return CM_EXIT_USAGE;
    if (world->rank == 0 && store)
        cm_store_open(store, run->output, run->force, error);

    int status = CM_EXIT_USAGE;
    if (cm_team_agree(world, error)) {
        struct cm_inspection inspection;
        char *command = cm_quote_words(run->argc, run->argv);
        struct cm_launch launch = {command,         run->label, run->request.suite_text,
                                   run->plan.count, "",         &inspection};
        if (cm_inspect(runner, communicates(&run->plan), &inspection, error) &&
            (!store || cm_record_launch(store, runner, &launch, error))) {
            if (run->listener)
                run->listener->launched(run, runner);
            else if (world->rank == 0)
                announce(run, runner);
            status = run_cases(run, runner, store);
        }
        cm_inspection_free(&inspection);
        free(command);
    }
    cm_store_free(&kept);
    return status;
}

static int run_placed(struct cm_run *run, struct cm_placement *placement, struct cm_error *error)
{
    struct cm_metering metering;
    struct cm_runner runner = {run->request.registry,
                               placement,
                               &placement->world,
                               &metering,
                               .resolve_energy = run->energy,
                               .topology_path = run->topology};
    cm_metering_start(&metering, placement);
    cm_runner_open(&runner);
    int status = cm_divider_open(&runner, error) ? launch(run, &runner, error) : CM_EXIT_USAGE;
    cm_divider_close(&runner);
    cm_runner_close(&runner);
    cm_metering_stop(&metering);
    return status;
}

int cm_run_job(struct cm_run *run, struct cm_error *error)
{
    cm_watch_timeout(run->timeout_s);
    struct cm_team world = cm_cluster_start();
    int status = CM_EXIT_USAGE;
    if (cm_team_agree(&world, error) && cm_check_launcher(&world, run->argc, run->argv, error) &&
        (run->listener || load_request(&run->request, &world, error))) {
        struct cm_placement placement;
        if (cm_place(&placement, &world, run->backend, run->share_device, error))
            status = run_placed(run, &placement, error);
        cm_placement_close(&placement);
    }
    if (world.rank == 0 && cm_error_is_set(error))
        cm_say("%s", error->text);
    if (world.rank == 0 && run->listener)
        status = run->listener->concluded(run, status);
    cm_cluster_stop(&world);
    return world.rank == 0 ? status : CM_EXIT_OK;
}
