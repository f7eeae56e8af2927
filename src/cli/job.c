/* A real run, from MPI's start to the table. */
#include "config.h"

#include "src/cli/cases.h"
#include "src/cli/table_groups.h"
#include "src/cluster/ending.h"
#include "src/division/run_case.h"
#include "src/health/health.h"
#include "src/launch/warnings.h"
#include "src/plan/named_plugins.h"
#include "src/results/measured_peaks.h"
#include "src/results/resume.h"
#include "src/support/files.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static bool read_first_suite(void *text, struct cm_file *file, const struct cm_contents *contents)
{
    char group[32];
    snprintf(group, sizeof group, CM_LAUNCH_GROUP, contents->launches.first);
    *(char **)text = cm_file_get_text(file, group, "suite");
    return false;
}

/* What is wrong with the file is said when it is opened to be resumed. */
static void keep_edition(struct cm_run *run)
{
    char *stored = NULL;
    if (run->resume && run->output && run->request.suite_text)
        cm_saved_walk(run->output, read_first_suite, &stored, &(struct cm_error){0});
    cm_request_keep_edition(&run->request, stored);
}

/* Only the leader reads files, so that ranks cannot differ and the file system is not stormed. */
static bool load_request(struct cm_run *run, const struct cm_team *world, struct cm_error *error)
{
    struct cm_request *request = &run->request;
    if (world->rank == 0 && cm_request_load(request, error))
        keep_edition(run);
    cm_team_broadcast_text(world, &request->suite_path);
    cm_team_broadcast_text(world, &request->suite_text);
    return cm_team_agree(world, error);
}

bool cm_run_peaks(const struct cm_run *run, const struct cm_device_info *info,
                  struct cm_peaks *peaks, struct cm_error *error)
{
    char *shipped = cm_data_path("jobs/peaks.yaml");
    const char *paths[] = {shipped, run->peaks};
    *peaks = cm_peaks_reported(info);
    for (int i = 0; i < CM_LENGTH(paths) && paths[i]; i++)
        cm_peaks_load(paths[i], info, peaks, error);
    cm_repair_utf8(peaks->source);
    free(shipped);
    return !cm_error_is_set(error);
}

/* The leader's peaks serve, since a fraction of them is given only where all devices are alike. */
static bool load_peaks(const struct cm_run *run, struct cm_runner *runner, struct cm_error *error)
{
    const struct cm_device_info *info = &runner->placement->device.info;
    runner->peaks = cm_peaks_reported(info);
    if (runner->team->rank == 0)
        cm_run_peaks(run, info, &runner->peaks, error);
    return cm_team_agree(runner->team, error);
}

static void announce(const struct cm_run *run, const struct cm_runner *runner)
{
    const struct cm_device_info *info = &runner->placement->device.info;
    cm_say("%d case%s on %d rank%s of the %s back end", run->plan.count, cm_plural(run->plan.count),
           runner->team->ranks, cm_plural(runner->team->ranks), cm_backend_names[info->backend]);
    if (cm_error_is_set(&runner->metering->lack))
        cm_say("no power or energy: %s", runner->metering->lack.text);
}

/* Tells every rank where the run stands, and where to leave word if it has to end the job. */
static bool open_output(struct cm_course *course, const char *digest, struct cm_error *error)
{
    const struct cm_run *run = course->run;
    const struct cm_team *world = course->runner->team;
    cm_watch_phase("the opening of the results");
    if (world->rank == 0)
        cm_open_output(course->store,
                       &(struct cm_output){run->output, run->force, run->resume, digest,
                                           run->plan.count, course->runner->placement->tasks,
                                           run->label},
                       &course->done, error);
    if (!cm_team_agree(world, error))
        return false;

    int state[] = {course->done.cases, course->done.complete, false};
    for (size_t i = 0; i < course->done.rows.count; i++) {
        const struct cm_summary_row *row = cm_rows_at(&course->done.rows, i);
        state[2] |= cm_find_name(row->status, cm_status_names) == CM_WRONG;
    }
    cm_team_broadcast(world, state, sizeof state, 0);
    course->next = state[0];
    course->complete = state[1];
    if (state[2])
        cm_ending_note_wrong();

    cm_share_ending_file(course->store, world);
    if (world->rank == 0 && course->done.launches)
        cm_say("resuming %s, which has %d of the %d cases", course->store->path,
               course->next < run->plan.count ? course->next : run->plan.count, run->plan.count);
    return true;
}

/* Only the leader has the earlier rows. The first of them is of its own group and device. */
static void warn_of_other_nodes(const struct cm_course *course, struct cm_rows *warnings)
{
    const struct cm_summary_row *first = course->done.rows.data;
    if (course->done.rows.count == 0)
        return;
    int nodes = course->runner->nodes;
    int64_t before = cm_job_size(first, "job_nodes", first->nodes);
    const char *device = course->runner->placement->device.info.name;
    const char *earlier = first->device ? first->device : device;
    if (before == nodes && strcmp(earlier, device) == 0)
        return;
    char *text = cm_format("the run began on %" PRId64 " node%s with %s, but after %d case%s was "
                           "resumed on %d node%s with %s, so its figures do not compare",
                           before, cm_plural(before), earlier, course->next,
                           cm_plural(course->next), nodes, cm_plural(nodes), device);
    cm_add_warning(warnings, "",
                   (struct cm_warning){"resumed", true, text,
                                       "Resume on as many nodes of the same kind (--nodes, "
                                       "--constraint), or start afresh with --force"});
    cm_say_warnings(warnings, warnings->count - 1);
    free(text);
}

static bool start(struct cm_course *course, const char *digest, struct cm_error *error)
{
    struct cm_run *run = course->run;
    struct cm_runner *runner = course->runner;
    struct cm_inspection inspection;
    char *command = cm_quote_words(run->argc, run->argv);
    struct cm_launch launch = {command,         run->label, run->request.suite_text,
                               run->plan.count, digest,     &inspection};
    launch.add = run->examiner ? run->examiner->record : NULL;
    launch.context = run;
    if (run->energy)
        cm_metering_measure_idle(runner->metering);
    cm_inspect(runner, &run->plan, &inspection);
    warn_of_other_nodes(course, &inspection.warnings);
    cm_watch_safe_phase("the recording of the launch");
    bool ok = !course->store || cm_record_launch(course->store, runner, &launch, error);
    cm_rows_take(&course->done.warnings, &inspection.warnings);
    cm_inspection_free(&inspection);
    free(command);
    if (ok && run->listener)
        run->listener->launched(run, runner);
    else if (ok && runner->team->rank == 0 && run->plan.count)
        announce(run, runner);
    return ok;
}

/* The leader's, with the least memory that any rank has. */
static struct cm_device_info common_device(const struct cm_runner *runner)
{
    const struct cm_placement *placement = runner->placement;
    struct cm_device_info info = placement->device.info;
    bool shared = info.backend == CM_CUDA && cm_error_is_set(&placement->sharing);
    double less = -(double)info.memory_bytes / (shared ? placement->share.node_ranks : 1);
    cm_team_max(runner->team, &less, 1);
    cm_team_broadcast(runner->team, &info, sizeof info, 0);
    info.memory_bytes = (int64_t)-less;
    return info;
}

/* Each rank reads the files that parameters name, and a node may have another copy of one. */
static bool have_one_plan(const struct cm_run *run, const struct cm_team *world,
                          struct cm_error *error)
{
    char *own = cm_plan_digest(&run->plan, 0, false), *leaders = cm_format("%s", own);
    cm_team_broadcast_text(world, &leaders);
    if (strcmp(own, leaders) != 0)
        cm_error_set(error,
                     "rank %d on %s has other cases than rank 0: is a file that a parameter "
                     "names different there?",
                     world->rank, cm_host_name());
    free(own);
    free(leaders);
    return cm_team_agree(world, error);
}

static bool plan(struct cm_run *run, struct cm_runner *runner, struct cm_error *error)
{
    const struct cm_team *world = runner->team;
    cm_watch_phase("planning");
    if (run->listener) {
        run->listener->plan(run, runner, error);
        return cm_team_agree(world, error);
    }
    struct cm_device_info common = common_device(runner);
    run->common_device = &common;
    run->follows = world->rank != 0;
    if (run->examiner)
        run->examiner->plan(run, runner, error);
    else if (cm_run_plan(run, &runner->placement->device.info, world->ranks, error))
        cm_run_uses_memory(run, error);
    run->common_device = NULL;
    return cm_team_agree(world, error) && have_one_plan(run, world, error) &&
           cm_load_plugins(&run->plan, &runner->placement->device.info, world, error);
}

static int launch(struct cm_run *run, struct cm_runner *runner, struct cm_error *error)
{
    const struct cm_team *world = runner->team;
    if (!plan(run, runner, error) || !load_peaks(run, runner, error))
        return CM_EXIT_USAGE;

    struct cm_store store = {0};
    struct cm_course course = {run, runner, run->output || !run->listener ? &store : NULL,
                               .done = {{&cm_summary_table}, {&cm_warning_table}}};
    char *digest = cm_plan_digest(&run->plan, runner->placement->tasks, run->energy);
    int status = CM_EXIT_USAGE;
    if ((!course.store || open_output(&course, digest, error)) &&
        (course.complete || start(&course, digest, error)))
        status = run->examiner ? run->examiner->conduct(&course) : cm_run_cases(&course);
    free(digest);
    cm_saved_free(&course.done);
    cm_store_free(&store);
    /* Closing a communicator waits for the leader, and would be taken for a hang while it writes.
     */
    cm_team_barrier(world);
    return status;
}

static int run_placed(struct cm_run *run, struct cm_placement *placement, struct cm_error *error)
{
    struct cm_metering metering;
    struct cm_health health;
    struct cm_runner runner = {run->request.registry,
                               placement,
                               &placement->world,
                               &metering,
                               .resolve_energy = run->energy,
                               .health = &health,
                               .topology_path = run->topology};
    cm_metering_start(&metering, placement);
    cm_health_open(&health, placement);
    cm_runner_open(&runner);
    int status = cm_divider_open(&runner, error) ? launch(run, &runner, error) : CM_EXIT_USAGE;
    cm_divider_close(&runner);
    cm_runner_close(&runner);
    cm_health_close(&health);
    cm_metering_stop(&metering);
    return status;
}

static int place_and_run(struct cm_run *run, const struct cm_team *world, struct cm_error *error)
{
    struct cm_placement placement;
    struct cm_absence *absence = &run->absence;
    int status = CM_EXIT_USAGE;
    if (run->examiner ? cm_place_survivors(&placement, world, run->backend, absence, error)
                      : cm_place(&placement, world, run->backend, run->share_device, error))
        status = absence->here ? CM_EXIT_OK : run_placed(run, &placement, error);
    /* The launcher's first rank carries the status, and may be one that was left out. */
    if (placement.own_world) {
        bool leads = placement.world.rank == 0 && !absence->here;
        status = cm_cluster_rejoin(world, absence->here, leads ? status : CM_EXIT_OK);
        cm_team_agree(world, error);
    }
    cm_placement_close(&placement);
    return status;
}

int cm_run_job(struct cm_run *run, struct cm_error *error)
{
    cm_watch_timeout(run->timeout_s);
    struct cm_team world = cm_cluster_start();
    int status = CM_EXIT_USAGE;
    if (cm_check_launcher(&world, run->argc, run->argv, error) &&
        (run->listener || load_request(run, &world, error)))
        status = place_and_run(run, &world, error);
    if (world.rank == 0 && cm_error_is_set(error))
        cm_say("%s", error->text);
    if (world.rank == 0 && run->listener)
        status = run->listener->concluded(run, status);
    cm_cluster_stop(&world);
    status = world.rank == 0 ? status : CM_EXIT_OK;
    /* CUDA's exit handlers would wait for the thread that is stuck in it. */
    if (run->absence.stuck)
        _exit(status);
    return status;
}
