/* All the checks that a run begins with, and a test message, with nothing measured or written. */
#include "config.h"

#include "src/cli/doctor.h"

#include "src/cli/run.h"
#include "src/cluster/watch.h"
#include "src/division/run_case.h"
#include "src/launch/problems.h"
#include "src/launch/warnings.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { USUAL_BYTES = 4 << 20, MOST_BYTES = 1 << 30 };

static const struct cm_option options[] = {
    {"all", NULL, "list every rank (default: in a large job, hosts that are alike together)"},
    {"size", "SIZE", "bytes in the test message (default: 4M)"},
    {"backend", "auto|cuda|cpu", "auto (default) takes the GPUs where there are any"},
    {"topology", "FILE", "Slurm's topology.conf, where it is not in the usual place"},
    CM_TIMEOUT_OPTION,
    {"format", "table|json", "how to print what it finds (default: table)"},
    {0},
};

struct visit {
    const struct cm_registry *registry;
    const char *topology;
    int backend;
    int64_t bytes;
    bool json, every_rank;
    bool prints; /* this rank does, for people */
    struct cm_diagnosis found;
};

static void read_options(const struct cm_arguments *arguments, struct visit *visit,
                         struct cm_error *error)
{
    static const char *const backends[] = {"auto", "cpu", "cuda", NULL};
    static const char *const formats[] = {"table", "json", NULL};
    visit->backend = CM_AUTO_BACKEND + cm_option_choice(arguments, "backend", backends, error);
    visit->json = cm_option_choice(arguments, "format", formats, error) == 1;
    visit->every_rank = cm_option(arguments, "all");
    visit->topology = cm_option(arguments, "topology");
    cm_watch_timeout(cm_read_timeout(arguments, error));

    const char *size = cm_option(arguments, "size");
    struct cm_error problem = {0};
    if (size && !cm_parse_integer(size, &visit->bytes, &problem))
        cm_error_set(error, "--size: %s", problem.text);
    else if (visit->bytes < 1 || visit->bytes > MOST_BYTES)
        cm_error_set(error, "--size: must be from 1 to 1G, not %s", size);
    if (arguments->word_count)
        cm_error_set(error, "doctor takes only options, not '%s'", arguments->words[0]);
}

static void add_rows(void *rows, int rank, const void *data, size_t bytes)
{
    (void)rank;
    size_t row_bytes = ((struct cm_rows *)rows)->table->row_bytes;
    for (size_t offset = 0; offset < bytes; offset += row_bytes)
        memcpy(cm_rows_add(rows), (const char *)data + offset, row_bytes);
}

static void collect_ranks(const struct cm_team *world, struct cm_diagnosis *found)
{
    cm_rows_free(&found->rank_rows);
    cm_team_collect(world, &found->inspection.rank, sizeof found->inspection.rank, add_rows,
                    &found->rank_rows);
}

static void examine_health(struct cm_placement *placement, struct cm_diagnosis *found)
{
    struct cm_health health;
    cm_watch_phase("the inventory");
    cm_health_open(&health, placement);
    enum { TABLES = 2 };
    const struct cm_rows *own[TABLES] = {&health.latest.gpus, &health.latest.ports};
    struct cm_rows *all[TABLES] = {&found->inventory.gpus, &found->inventory.ports};
    for (int i = 0; i < TABLES; i++)
        cm_team_collect(&placement->world, own[i]->data, own[i]->count * own[i]->table->row_bytes,
                        add_rows, all[i]);
    cm_warn_of_narrow_slot(&placement->world, &health.latest, &found->inspection.warnings);
    cm_health_close(&health);
    cm_find_health_problems(&found->inventory, &found->inspection.warnings);
}

static void examine_network(struct cm_runner *runner, struct visit *visit)
{
    struct cm_diagnosis *found = &visit->found;
    cm_inspect_network(runner, &found->inspection);
    found->message = cm_send_test_message(runner, visit->bytes);
    if (visit->json)
        collect_ranks(runner->team, found);
    bool wrong = found->message.status == CM_WRONG;
    if (runner->team->rank != 0 || (!wrong && found->message.status != CM_FAILED))
        return;
    char *text = cm_format("the test message %s: %s", wrong ? "arrived changed" : "failed",
                           found->message.reason.text);
    cm_add_warning(&found->inspection.warnings, "",
                   (struct cm_warning){"message", true, text,
                                       "Check that rank's device and card, and those of the rank "
                                       "that sent to it (dmesg, nvidia-smi -q)"});
    free(text);
}

static int exit_status(const struct cm_diagnosis *found, bool gpus_shared)
{
    const struct cm_rows *problems = &found->inspection.warnings;
    enum cm_status message = found->message.status;
    if (gpus_shared)
        return CM_EXIT_USAGE;
    for (size_t i = 0; i < problems->count; i++)
        if (((const struct cm_warning_row *)cm_rows_at(problems, i))->loud)
            return CM_EXIT_WRONG;
    return message == CM_OK || found->ranks == 1 ? CM_EXIT_OK : CM_EXIT_INCOMPLETE;
}

static void examine(struct cm_runner *runner, struct visit *visit)
{
    struct cm_diagnosis *found = &visit->found;
    const struct cm_placement *placement = runner->placement;
    const struct cm_metering *metering = runner->metering;
    found->nodes = runner->nodes;
    found->backend = cm_backend_names[placement->device.info.backend];
    found->no_meter = metering->lack;
    found->unlocated = placement->binding.unlocated;
    cm_team_agree(runner->team, &found->unlocated);
    cm_inspect_hosts(runner, &found->inspection);
    collect_ranks(runner->team, found);
    cm_team_collect(runner->team, metering->rows, metering->count * sizeof *metering->rows,
                    add_rows, &found->meters);
    examine_health(runner->placement, found);
    if (visit->prints)
        cm_print_hosts(found, visit->every_rank);
    else /* There will be no JSON if the network ends the job. */
        cm_say_warnings(&found->inspection.warnings, 0);

    size_t of_hosts = found->inspection.warnings.count;
    if (placement->gpus_shared)
        cm_error_set(&found->message.reason, "ranks share a GPU");
    else
        examine_network(runner, visit);
    found->status = exit_status(found, placement->gpus_shared);
    if (visit->prints)
        cm_print_network(found, of_hosts);
}

/* Ranks that must share a GPU are placed all the same, so that the map can show them. */
static bool place_and_examine(const struct cm_team *world, struct visit *visit,
                              struct cm_error *error)
{
    struct cm_placement placement;
    if (cm_place(&placement, world, visit->backend, true, error)) {
        struct cm_metering metering;
        struct cm_runner runner = {visit->registry, &placement, &placement.world, &metering,
                                   .topology_path = visit->topology};
        cm_metering_start(&metering, &placement);
        cm_runner_open(&runner);
        if (cm_divider_open(&runner, error))
            examine(&runner, visit);
        cm_divider_close(&runner);
        cm_runner_close(&runner);
        cm_metering_stop(&metering);
    }
    cm_placement_close(&placement);
    return !cm_error_is_set(error);
}

static void refuse(struct cm_diagnosis *found, struct cm_error *error)
{
    cm_say("%s", error->text);
    const char *remedy = cm_cut_remedy(error->text);
    cm_add_warning(&found->inspection.warnings, "",
                   (struct cm_warning){"refused", true, error->text, remedy ? remedy : ""});
    cm_error_set(&found->message.reason, "the launch is refused");
    found->status = CM_EXIT_USAGE;
}

static int doctor(const struct cm_registry *registry, int argc, char **argv)
{
    struct cm_error error = {0};
    struct cm_arguments arguments;
    struct visit visit = {registry, .bytes = USUAL_BYTES};
    cm_parse_arguments(&cm_doctor_verb, argc, argv, &arguments, &error);
    read_options(&arguments, &visit, &error);
    free(arguments.words);

    struct cm_team world = cm_cluster_start();
    struct cm_diagnosis *found = &visit.found;
    *found = (struct cm_diagnosis){world.ranks,
                                   .rank_rows = {&cm_rank_table},
                                   .meters = {&cm_meter_table},
                                   .inventory = {{&cm_health_table}, {&cm_port_table}},
                                   .inspection = {.warnings = {&cm_warning_table}},
                                   .message = {CM_SKIPPED, .bytes = visit.bytes, .time_s = NAN}};
    visit.prints = world.rank == 0 && !visit.json;
    bool examined =
        cm_check_launcher(&world, argc, argv, &error) && place_and_examine(&world, &visit, &error);
    if (world.rank == 0 && !examined)
        refuse(found, &error);
    if (world.rank == 0 && visit.json)
        cm_print_diagnosis_json(found);
    cm_inspection_free(&found->inspection);
    cm_rows_free(&found->rank_rows);
    cm_rows_free(&found->meters);
    cm_inventory_free(&found->inventory);
    cm_cluster_stop(&world);
    return world.rank == 0 ? found->status : CM_EXIT_OK;
}

const struct cm_verb cm_doctor_verb = {
    "doctor", "[options]",
    "Checks a launch: each rank's GPU, CPUs and card, their health, meters and the network.\n"
    "Start it as you would a run. It exits with 1 if figures would be far off, with 2 if a run "
    "would\nbe refused, and with 3 if the test message could not be sent.",
    options, doctor};
