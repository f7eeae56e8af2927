#include "config.h"

#include "src/judge/judging.h"

#include "src/cli/progress.h"
#include "src/cli/ranking.h"
#include "src/cluster/ending.h"
#include "src/device/host.h"
#include "src/judge/ledger.h"
#include "src/record/record.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The watchdog's own default: a short --timeout is for the candidates alone. */
#define LEAST_JOB_TIMEOUT_S 120.0

/* A rank reads the tables itself only if its device is not like the leader's. */
static bool find_peaks(const struct cm_run *run, const struct cm_placement *placement,
                       struct cm_peaks *peaks, struct cm_error *error)
{
    const struct cm_team *world = &placement->world;
    const struct cm_device_info *own = &placement->device.info;
    struct cm_device_info leaders = *own;
    if (world->rank == 0)
        cm_run_peaks(run, own, peaks, error);
    cm_team_broadcast(world, &leaders, sizeof leaders, 0);
    cm_team_broadcast(world, peaks, sizeof *peaks, 0);
    if (strcmp(leaders.name, own->name) != 0 || leaders.units != own->units)
        cm_run_peaks(run, own, peaks, error);
    return cm_team_agree(world, error);
}

static struct cm_terms terms_of(const struct cm_judging *judging,
                                const struct cm_placement *placement)
{
    const struct cm_run *run = &judging->run;
    int64_t share_bytes = cm_host_share_bytes(placement->share.node_ranks);
    return (struct cm_terms){
        .device = placement->device.info,
        .share = placement->share,
        .sampling = run->request.sampling,
        .energy = run->energy,
        .gpu_shared = placement->gpus_shared,
        .clock_offset_s = placement->clock_offset_s,
        .timeout_s = run->timeout_s > 0 ? run->timeout_s : CM_DEFAULT_TIMEOUT_S,
        .compile_timeout_s = judging->compile_timeout_s,
        .memory_bytes = run->memory_bytes ? run->memory_bytes : share_bytes,
        .compile_memory_bytes = run->memory_bytes > share_bytes ? run->memory_bytes : share_bytes,
    };
}

static uint64_t digest_rate(uint64_t digest, double rate)
{
    return cm_hash(digest, rate > 0 ? (uint64_t)fmin(rate, 0x1p63) : 0);
}

/* Of all that two candidates' scores must share to be ranked together. A sum has no order. */
static char *method_digest(const struct cm_run *run, const struct cm_terms *terms)
{
    const struct cm_device_info *device = &terms->device;
    const struct cm_sampling *sampling = &run->request.sampling;
    char *method =
        cm_format("judge %s %d %" PRId64 " %" PRId64 " %a %d", device->name, device->units,
                  sampling->samples, sampling->warmup, sampling->seconds, run->energy);
    uint64_t digest = cm_hash_text(0, method);
    for (int i = 0; i < CM_DTYPE_COUNT; i++)
        digest = digest_rate(digest, terms->peaks.flops_per_s[i]);
    digest = digest_rate(digest, terms->peaks.bytes_per_s);
    for (int i = 0; i < run->request.setting_count; i++)
        digest += cm_hash_text(0, run->request.settings[i]);
    free(method);
    return cm_format("%016" PRIx64, digest);
}

static bool open_ledger(const struct cm_judging *judging, const struct cm_keeper *keeper,
                        const char *digest, struct cm_ledger *ledger, struct cm_error *error)
{
    const struct cm_run *run = &judging->run;
    struct cm_trial_request request = cm_request_on_terms(run->request.registry, &keeper->terms,
                                                          keeper->settings, keeper->setting_count);
    cm_watch_phase("the reading of the candidates");
    if (!cm_roster_read(&ledger->roster, judging->paths, judging->path_count, error) ||
        !cm_check_roster(&ledger->roster, &request, error))
        return false;
    cm_watch_phase("the opening of the results");
    return cm_ledger_open(ledger,
                          &(struct cm_output){run->output, run->force, run->resume, digest,
                                              .label = run->label, .judges = true},
                          error);
}

static void announce(const struct cm_ledger *ledger, const struct cm_runner *runner, bool energy)
{
    int count = ledger->roster.count, ranks = runner->team->ranks, variants = 0;
    for (int i = 0; i < count; i++)
        variants += ledger->roster.entrants[i].variants;
    char *tuned = variants > count ? cm_format(" with %d variants", variants) : NULL;
    cm_say("%d candidate%s%s on %d rank%s of the %s back end", count, cm_plural(count),
           cm_or_empty(tuned), ranks, cm_plural(ranks), cm_backend_names[ledger->device->backend]);
    free(tuned);
    if (ledger->earlier.launches)
        cm_say("resuming %s, which has %d of the %d verdicts", ledger->store.path,
               variants - ledger->task_count, variants);
    if (energy && cm_error_is_set(&runner->metering->lack))
        cm_say("no power or energy: %s", runner->metering->lack.text);
}

/* The meters are only described: each trial reads them for itself. */
static bool record_launch(const struct cm_run *run, struct cm_placement *placement,
                          struct cm_terms *terms, const char *digest, struct cm_ledger *ledger,
                          struct cm_error *error)
{
    struct cm_metering metering;
    struct cm_health health;
    struct cm_inspection inspection;
    struct cm_runner runner = {run->request.registry, placement,
                               &placement->world,     &metering,
                               terms->peaks,          .health = &health};
    char *command = cm_quote_words(run->argc, run->argv);
    cm_share_ending_file(&ledger->store, runner.team);
    cm_metering_start(&metering, placement);
    terms->metering_s = run->energy ? metering.energy_seconds : 0;
    cm_health_open(&health, placement);
    cm_inspect(&runner, &(struct cm_plan){0}, &inspection);
    cm_watch_safe_phase("the recording of the launch");
    bool ok = cm_record_launch(&ledger->store, &runner,
                               &(struct cm_launch){command, run->label, NULL, -1, digest,
                                                   &inspection, cm_ledger_record_roster, ledger},
                               error);
    if (ok && runner.team->rank == 0) {
        announce(ledger, &runner, run->energy);
        cm_rows_take(&ledger->earlier.warnings, &inspection.warnings);
    }
    cm_inspection_free(&inspection);
    cm_health_close(&health);
    cm_metering_stop(&metering);
    free(command);
    return ok;
}

static void record_ending(const struct cm_ledger *ledger, const struct cm_deck *deck)
{
    struct cm_activity where = {.index = -1, .phase = "the judging"};
    char *rank = cm_format("%d", deck->stop.rank);
    char *text = cm_format("stopped by %s to rank %s on %s, with %d of %d verdicts reached",
                           deck->stop.signal, rank, deck->stop.host, ledger->verdict_count,
                           ledger->task_count);
    if (*deck->stop.signal) {
        cm_say("%s", text);
        cm_ending_record(&(struct cm_ending){"signal", text, &where, rank, deck->stop.host});
    } else {
        const char *why = ledger->done_count < ledger->task_count
                              ? "no rank is left that can judge"
                              : "some candidates could not be judged";
        cm_say("%s", why);
        cm_ending_record(&(struct cm_ending){"error", why, &where});
    }
    free(rank);
    free(text);
}

/* Gives whether every candidate has its verdict on the disk. */
static bool close_file(struct cm_ledger *ledger, const struct cm_deck *deck)
{
    struct cm_store *store = &ledger->store;
    struct cm_error *error = &ledger->error;
    bool all = ledger->verdict_count == ledger->task_count, joined = ledger->up_to_date;
    if (!all && !cm_error_is_set(error))
        record_ending(ledger, deck);
    if (!joined && !cm_error_is_set(error))
        joined = all ? cm_store_finish(store, error) : cm_store_finish_early(store);
    if (cm_error_is_set(error)) {
        struct cm_activity where = {.index = -1, .phase = "recording"};
        cm_ending_record(&(struct cm_ending){"error", error->text, &where});
        cm_say("%s. The verdicts committed before that are in %s", error->text, store->parts);
    } else {
        cm_say("results in %s", joined ? store->path : store->parts);
    }
    all &= !cm_error_is_set(error);
    if (!all && !ledger->bad_usage)
        cm_say("to go on, run it again with --resume -o %s", store->path);
    return all;
}

static int conclude(const struct cm_run *run, struct cm_ledger *ledger, const struct cm_deck *deck)
{
    cm_watch_safe_phase("the writing of the results");
    cm_progress_clear();
    bool all = close_file(ledger, deck);
    struct cm_rows rows = cm_ledger_ranking(ledger);
    if (run->format == CM_TABLE_FORMAT) {
        cm_print_ranking(&rows);
        cm_print_loud_warnings(&ledger->earlier.warnings, run->format);
    } else {
        /* The data go last: Open MPI 5's mpirun moves half a line of them into a later message. */
        cm_say_tally(&rows);
        cm_print_loud_warnings(&ledger->earlier.warnings, run->format);
        cm_print_rows(&rows, run->format, false);
    }
    cm_rows_free(&rows);
    return all ? CM_EXIT_OK : ledger->bad_usage ? CM_EXIT_USAGE : CM_EXIT_INCOMPLETE;
}

static int judge_placed(const struct cm_judging *judging, struct cm_placement *placement,
                        struct cm_error *error)
{
    const struct cm_run *run = &judging->run;
    const struct cm_team *world = &placement->world;
    struct cm_keeper keeper = {terms_of(judging, placement), run->request.settings,
                               run->request.setting_count};
    struct cm_ledger ledger = {.label = run->label,
                               .device = &placement->device.info,
                               .earlier.warnings = {&cm_warning_table}};
    bool have_peaks = find_peaks(run, placement, &keeper.terms.peaks, error);
    char *digest = method_digest(run, &keeper.terms);
    int status = CM_EXIT_USAGE;
    if (have_peaks && world->rank == 0)
        open_ledger(judging, &keeper, digest, &ledger, error);
    cm_team_broadcast(world, &ledger.up_to_date, sizeof ledger.up_to_date, 0);
    if (cm_team_agree(world, error) &&
        (ledger.up_to_date ||
         record_launch(run, placement, &keeper.terms, digest, &ledger, error))) {
        struct cm_deck deck = cm_ledger_deck(&ledger);
        cm_deal(world, &deck, &keeper);
        status = world->rank == 0 ? conclude(run, &ledger, &deck) : CM_EXIT_OK;
    }
    cm_ledger_free(&ledger);
    free(digest);
    return cm_cluster_rejoin(world, false, status);
}

int cm_judge_job(struct cm_judging *judging, struct cm_error *error)
{
    const struct cm_run *run = &judging->run;
    cm_watch_timeout(run->timeout_s > LEAST_JOB_TIMEOUT_S ? run->timeout_s : 0);
    struct cm_team world = cm_cluster_start();
    int status = CM_EXIT_USAGE;
    if (cm_check_launcher(&world, run->argc, run->argv, error)) {
        struct cm_placement placement;
        if (cm_place_unopened(&placement, &world, run->backend, run->share_device, error))
            status = judge_placed(judging, &placement, error);
        cm_placement_close(&placement);
    }
    if (world.rank == 0 && cm_error_is_set(error))
        cm_say("%s", cm_printable(error->text));
    cm_cluster_stop(&world);
    return world.rank == 0 ? status : CM_EXIT_OK;
}
