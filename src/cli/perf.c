/* `perf`: nccl-tests' front end, on our own workloads and runner. */
#include "config.h"

#include "src/perf/perf.h"

#include "src/cli/run.h"
#include "src/cluster/ending.h"
#include "src/measure/statistics.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

static void observe(void *observer, const struct cm_measurement *measurement)
{
    struct cm_perf *perf = observer;
    const struct cm_instance *instance = &measurement->instance;
    perf->own.status = instance->status;
    perf->own.time_s = instance->status == CM_OK
                           ? cm_mean(measurement->samples.time_s, measurement->samples.count)
                           : 0;
    perf->own.wrong = measurement->wrong_here;
    perf->own.size = json_number_value(json_object_get(instance->metrics, "size_bytes"));
    perf->own.count = json_number_value(json_object_get(instance->metrics, "count"));
    perf->own.work = instance->c.work;
    /* Its table has a line for a size that rounds down to nothing. */
    if (instance->status == CM_SKIPPED && strstr(instance->reason.text, "rounds down to nothing"))
        perf->own.status = CM_OK;
}

static bool plan(struct cm_run *run, struct cm_runner *runner, struct cm_error *error)
{
    struct cm_perf *perf = run->context;
    perf->runner = runner;
    perf->backend = runner->placement->device.info.backend;
    if (!cm_perf_check_flags(perf, error) || !cm_perf_read_environment(perf, error) ||
        !cm_perf_plan(perf, &run->plan, error))
        return false;
    runner->batch = perf->flags.blocking ? 1 : perf->flags.iterations;
    runner->unchecked = !perf->flags.checks;
    runner->colour = &perf->colour;
    runner->observe = observe;
    runner->observer = perf;
    return runner->team->rank != 0 || cm_perf_open_json(perf, error);
}

static struct cm_perf_rank describe_rank(const struct cm_perf *perf)
{
    const struct cm_placement *placement = perf->runner->placement;
    const struct cm_device_info *info = &placement->device.info;
    struct cm_perf_rank rank = {perf->colour, (int)getpid(), placement->share.device};
    cm_copy_text(rank.host, sizeof rank.host, cm_host_name());
    rank.host[strcspn(rank.host, ".")] = '\0';
    cm_copy_text(rank.name, sizeof rank.name, info->name);
    /* "0000:0f:00", of "00000000:0F:00.0" or a shorter form. */
    const char *pci = *info->pci ? info->pci : "0000:00:00";
    while (*pci == '0' && strcspn(pci, ":") > 4)
        pci++;
    for (size_t i = 0; pci[i] && pci[i] != '.'; i++)
        rank.pci[i] = (char)tolower((unsigned char)pci[i]);
    return rank;
}

static void launched(struct cm_run *run, struct cm_runner *runner)
{
    struct cm_perf *perf = run->context;
    struct cm_perf_rank own = describe_rank(perf);
    struct cm_perf_rank *ranks = cm_team_gather(runner->team, &own, sizeof own);
    if (!ranks)
        return;
    if (perf->backend == CM_CPU && run->backend == CM_AUTO_BACKEND)
        cm_say("warning: there is no GPU here, so these figures are of MPI between CPUs");
    cm_perf_print_header(perf, ranks, runner->team->ranks);
    cm_perf_json_header(perf, ranks, runner->team->ranks);
    perf->started = true;
    free(ranks);
}

/* Over all the ranks, whatever their groups, as nccl-tests does. */
static struct cm_perf_half combine(const struct cm_perf *perf, enum cm_status *status)
{
    const struct cm_team *world = perf->runner->team;
    double time_s = perf->own.time_s, sums[] = {time_s / world->ranks, perf->own.wrong};
    double most[] = {-time_s, time_s, perf->own.status, perf->own.status == CM_FAILED};
    cm_team_sum(world, sums, CM_LENGTH(sums));
    cm_team_max(world, most, CM_LENGTH(most));
    *status = most[3] ? CM_FAILED : (enum cm_status)most[2];
    time_s = (const double[]){time_s, sums[0], -most[0], most[1]}[perf->flags.average];
    struct cm_perf_half half = {.wrong = perf->flags.checks ? sums[1] : NAN};
    if (*status == CM_OK && time_s > 0) {
        half.time_s = time_s;
        half.bytes_per_s = perf->own.work.bytes / time_s;
        half.busbw_bytes_per_s = half.bytes_per_s * perf->own.work.bus_factor;
    }
    return half;
}

static void name_line(struct cm_perf *perf, const struct cm_spec *spec)
{
    const struct cm_nccl_test *collective = perf->flags.collective;
    json_t *params = cm_spec_params(spec);
    const char *type = json_string_value(json_object_get(params, "dtype"));
    const char *op = json_string_value(json_object_get(params, "op"));
    struct cm_perf_line *line = &perf->line;
    line->size = (int64_t)perf->own.size;
    line->count = (int64_t)perf->own.count;
    line->type = cm_nccl_types[cm_find_name(type, cm_nccl_types_ours)];
    line->op = op ? cm_nccl_ops[cm_find_name(op, cm_nccl_ops_ours)] : collective->op;
    line->root = collective->rooted ? (int)json_integer_value(json_object_get(params, "root")) : -1;
    json_decref(params);
}

static void explain(struct cm_perf *perf, const struct cm_spec *spec, enum cm_status status,
                    const struct cm_summary_row *rows, size_t count)
{
    char *name = cm_spec_text(spec, false);
    for (size_t i = 0; i < count; i++) {
        if (cm_find_name(rows[i].status, cm_status_names) != (int)status)
            continue;
        if (status == CM_WRONG)
            cm_say("%s is wrong: %s", name, rows[i].reason);
        else
            cm_error_set(&perf->failure, "%s: %s", name, rows[i].reason);
    }
    free(name);
}

static bool case_done(struct cm_run *run, int index, const struct cm_summary_row *rows,
                      size_t count)
{
    struct cm_perf *perf = run->context;
    const struct cm_spec *spec = &run->plan.specs[index];
    enum cm_status status;
    struct cm_perf_half half = combine(perf, &status);
    if (status != CM_OK)
        explain(perf, spec, status, rows, count);
    if (status != CM_OK && status != CM_WRONG) {
        perf->status = status == CM_SKIPPED       ? CM_PERF_NOT_IMPLEMENTED
                       : perf->backend == CM_CUDA ? CM_PERF_CUDA
                                                  : CM_PERF_INTERNAL;
        return false;
    }
    perf->failed_checks += status == CM_WRONG ? half.wrong : 0;
    perf->busbw_sum += half.busbw_bytes_per_s;
    perf->halves++;
    if (index % 2 && perf->flags.collective->never_placed && status == CM_OK)
        half.wrong = NAN;
    perf->line.halves[index % 2] = half;
    if (index % 2 && perf->runner->team->rank == 0) {
        name_line(perf, spec);
        cm_perf_print_line(perf);
        cm_perf_json_line(perf);
    }
    return true;
}

/* A run that did not finish has no footer, which is how parsers tell. */
static int concluded(struct cm_run *run, int unused)
{
    (void)unused;
    struct cm_perf *perf = run->context;
    struct cm_error error = {0};
    bool finished = perf->started && perf->halves == run->plan.count;
    if (finished) {
        cm_perf_print_footer(perf);
    } else if (perf->started) {
        cm_error_set(&perf->failure, "the run was stopped");
        printf(" .. %s pid %d: Test failure %s\n", cm_host_name(), (int)getpid(),
               perf->failure.text);
        fflush(stdout);
    } else if (perf->advice) {
        fprintf(stderr, "%s\n", perf->advice);
    }
    if (!cm_perf_close_json(perf, finished ? NULL : perf->failure.text, &error))
        cm_say("%s", error.text);
    if (perf->failed_checks || (finished && !cm_perf_is_fast_enough(perf)))
        return CM_PERF_WRONG;
    if (perf->status || !perf->started)
        return perf->status ? perf->status : CM_PERF_USAGE;
    return finished && !cm_error_is_set(&error) ? CM_PERF_OK : CM_PERF_INTERNAL;
}

static int perf_verb(const struct cm_registry *registry, int argc, char **argv)
{
    static const struct cm_listener listener = {plan, launched, case_done, concluded};
    struct cm_error error = {0};
    struct cm_perf perf = {.argv = argv};
    perf.status = cm_perf_read_flags(argc, argv, &perf.flags, &error);
    int status = CM_PERF_OK;
    if (!perf.flags.help) {
        struct cm_run run = cm_run_new(registry, argc, argv);
        run.backend = perf.flags.backend;
        run.share_device = perf.flags.share_device;
        run.timeout_s = perf.status ? 0 : (double)perf.flags.timeout_s;
        run.listener = &listener;
        run.context = &perf;
        cm_ending_use_statuses(CM_PERF_NCCL, CM_PERF_TIMEOUT, CM_PERF_WRONG);
        status = cm_run_job(&run, &error);
        cm_run_free(&run);
    } else if (cm_launcher_rank() == 0) {
        cm_print_help(&cm_perf_verb);
        cm_perf_print_help();
    }
    free(perf.flags.given);
    free(perf.left_out);
    free(perf.advice);
    return status;
}

const struct cm_verb cm_perf_verb = {
    "perf",
    "COLLECTIVE [nccl-tests' flags]",
    "Runs a collective with nccl-tests' flags, table and exit status.\n"
    "Start one rank for each GPU. The collectives are all_reduce, all_gather, reduce_scatter,\n"
    "broadcast, reduce, alltoall, alltoallv, gather, scatter, sendrecv and hypercube.\n"
    "Its other flags are taken with their default values. Any other value is refused, with the\n"
    "launch line that comes nearest.",
    (const struct cm_option[]){{0}},
    perf_verb,
    .own_help = true};
