/* A real run, from MPI's start to the table. */
#include "config.h"

#include "src/cli/progress.h"
#include "src/cli/run.h"
#include "src/results/record.h"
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
    if (!runner->one_model)
        cm_say("warning: the ranks' devices differ in model or size; the file lists each");
    if (runner->placement->cramped_rank >= 0)
        cm_say("warning: rank %d is bound to one CPU, which NCCL's threads must share; give each "
               "rank several (mpirun --bind-to numa, or srun --cpus-per-task)",
               runner->placement->cramped_rank);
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

static int run_cases(const struct cm_run *run, struct cm_runner *runner, struct cm_store *store)
{
    bool leads = runner->team->rank == 0;
    struct cm_rows rows = {&cm_summary_table};
    struct cm_error error = {0};
    int counts[CM_WRONG + 1] = {0};
    for (int i = 0; i < run->plan.count && !cm_error_is_set(&error); i++) {
        struct cm_measurement measurement;
        if (leads)
            cm_progress_begin(&run->plan, i);
        cm_measure(runner, &run->plan.specs[i], &measurement);
        measurement.row.index = i;
        measurement.row.label = cm_format("%s", run->label);
        counts[measurement.instance.status]++;
        cm_record_case(store, runner, &measurement, &error);
        if (leads) {
            cm_progress_end(&run->plan, &measurement.row);
            *(struct cm_summary_row *)cm_rows_add(&rows) = measurement.row;
            cm_row_init(&cm_summary_table, &measurement.row);
        }
        cm_measurement_free(&measurement);
    }
    if (leads) {
        conclude(store, counts, &error);
        cm_print_rows(&rows, run->format, false);
        fflush(stdout);
    }
    cm_rows_free(&rows);
    return exit_status(counts, run->plan.count, !cm_error_is_set(&error));
}

static int run_placed(struct cm_run *run, struct cm_placement *placement, struct cm_error *error)
{
    const struct cm_team *world = &placement->world;
    struct cm_metering metering;
    struct cm_runner runner = {run->request.registry, placement, world, &metering,
                               .resolve_energy = run->energy};
    struct cm_store store = {0};
    cm_run_plan(run, &placement->device.info, world->ranks, error);
    if (!cm_team_agree(world, error) || !load_peaks(run, &runner, error))
        return CM_EXIT_USAGE;
    if (world->rank == 0)
        cm_store_open(&store, run->output, run->force, error);

    int status = CM_EXIT_USAGE;
    if (cm_team_agree(world, error)) {
        cm_metering_start(&metering, placement);
        cm_runner_open(&runner);
        struct cm_launch launch = {run->command, run->label, run->request.suite_text,
                                   run->plan.count};
        if (cm_record_launch(&store, &runner, &launch, error)) {
            if (world->rank == 0)
                announce(run, &runner);
            status = run_cases(run, &runner, &store);
        }
        cm_runner_close(&runner);
        cm_metering_stop(&metering);
    }
    cm_store_free(&store);
    return status;
}

int cm_run_job(struct cm_run *run, struct cm_error *error)
{
    struct cm_team world = cm_cluster_start();
    int status = CM_EXIT_USAGE;
    if (cm_team_agree(&world, error) && load_request(&run->request, &world, error)) {
        struct cm_placement placement;
        if (cm_place(&placement, &world, run->backend, run->share_device, error))
            status = run_placed(run, &placement, error);
        cm_placement_close(&placement);
    }
    if (world.rank == 0 && cm_error_is_set(error))
        cm_say("%s", error->text);
    cm_cluster_stop(&world);
    return world.rank == 0 ? status : CM_EXIT_OK;
}
