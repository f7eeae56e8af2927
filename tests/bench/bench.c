/*
 * `make bench`: what the runner reports against bare loops, on the CPU. Each pair takes turns in
 * one process, and the figure is the median over the turns of their ratio, so that a machine's
 * drift cancels. Words on the command line choose benchmarks by name. Exits 1 if a target is
 * missed.
 */
#include "config.h"

#include "tests/bench/bench.h"

#include "src/measure/statistics.h"
#include "src/plan/request.h"

#include <stdio.h>
#include <stdlib.h>

enum { MOST_TURNS = 201 };
static bool missed;

struct cm_summary_row bench_measure(struct cm_runner *runner, const char *line, int samples)
{
    char *text = cm_format("%s", line), *rest = text, *settings[CM_MAX_PARAMS];
    struct cm_request request = {&cm_registry, CM_CPU, strsep(&rest, " "), .settings = settings,
                                 .sampling = {samples, -1, -1, -1}};
    while (rest)
        settings[request.setting_count++] = strsep(&rest, " ");
    struct cm_error error = {0};
    struct cm_plan plan = {0};
    if (!cm_request_plan(&request, &plan, &error))
        cm_abort("%s", error.text);

    struct cm_measurement measurement;
    cm_measure(runner, plan.specs, &measurement);
    if (measurement.instance.status != CM_OK)
        cm_abort("%s: %s", line, measurement.instance.reason.text);
    struct cm_summary_row figures = {
        .time_s = measurement.row.time_s,
        .time_mean_s = measurement.row.time_mean_s,
        .flops_per_s = measurement.row.flops_per_s,
        .bytes_per_s = measurement.row.bytes_per_s,
    };
    cm_measurement_free(&measurement);
    free(plan.specs);
    free(text);
    return figures;
}

void bench_compare(struct cm_runner *runner, const struct bench *bench)
{
    double ours[MOST_TURNS], theirs[MOST_TURNS], figures[MOST_TURNS];
    int turns = bench->turns < MOST_TURNS ? bench->turns : MOST_TURNS;
    for (int turn = 0; turn < turns; turn++) {
        if (turn % 2)
            theirs[turn] = bench->baseline(runner, bench);
        ours[turn] = bench->ours(runner, bench);
        if (turn % 2 == 0)
            theirs[turn] = bench->baseline(runner, bench);
        figures[turn] =
            bench->difference ? 1e6 * (ours[turn] - theirs[turn]) : ours[turn] / theirs[turn];
    }
    if (runner->team->rank != 0)
        return;
    double figure = cm_median(figures, turns);
    bool met = bench->at_most ? figure <= bench->target : figure >= bench->target;
    missed |= !met;
    printf("%-44s %13s %13s %7.3f%-3s %s %-5g %s\n", bench->name,
           cm_si_word(cm_median(ours, turns), bench->unit).text,
           cm_si_word(cm_median(theirs, turns), bench->unit).text, figure,
           bench->difference ? " us" : "", bench->at_most ? "<=" : ">=", bench->target,
           met ? "met" : "MISSED");
    fflush(stdout);
}

static bool chosen(const char *name, int argc, char **argv)
{
    return argc == 1 || cm_find_name(name, (const char *const *)argv + 1) >= 0;
}

/* One rank measures the single-device figures, so that no neighbour's load is in them. */
int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(struct cm_runner *);
        bool communicates;
    } benchmarks[] = {
        {"gemm", bench_gemm},
        {"stream", bench_stream},
        {"attention", bench_attention},
        {"sampler", bench_sampler},
        {"all_reduce", bench_all_reduce, true},
    };
    struct cm_error error = {0};
    struct cm_team world = cm_cluster_start();
    struct cm_placement placement;
    if (!cm_place(&placement, &world, CM_CPU, false, &error))
        cm_abort("%s", error.text);
    struct cm_metering metering;
    struct cm_runner runner = {&cm_registry, &placement, &world, &metering};
    cm_metering_start(&metering, &placement);
    cm_runner_open(&runner);
    if (world.rank == 0)
        printf("\n%d x %d threads of %s\n%-44s %13s %13s %7s    target\n", world.ranks,
               placement.share.threads, placement.device.info.name, "", "clustermark", "baseline",
               "ratio");
    for (int i = 0; i < CM_LENGTH(benchmarks); i++)
        if (benchmarks[i].communicates == (world.ranks > 1) &&
            chosen(benchmarks[i].name, argc, argv))
            benchmarks[i].run(&runner);
    cm_runner_close(&runner);
    cm_metering_stop(&metering);
    cm_placement_close(&placement);
    cm_cluster_stop(&world);
    return missed;
}
