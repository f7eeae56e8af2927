/*
 * What the runner itself costs for a case of 1,000 samples whose work is next to nothing: on the
 * launcher's ranks, or, given a count, on one rank that writes for so many. Exits 1 if the leader
 * passes its memory target.
 */
#include "config.h"

#include "tests/bench/crowd.h"

#include "src/cli/options.h"
#include "src/measure/statistics.h"
#include "src/plan/request.h"
#include "src/record/record.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define MIB (1024.0 * 1024)
/* The readings are those of one meter in a case of 10 s. */
enum { SAMPLES = 1000, READINGS = 200, CASES = 9, TARGET_MIB = 256 };

struct cost {
    double measuring_s[CASES], recording_s[CASES], first_mib;
    long collectives;
};

static double peak_mib(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss / 1024;
}

static void run_case(struct cm_runner *runner, const struct cm_spec *spec, struct cm_store *store,
                     int crowd, struct cost *cost)
{
    struct cm_measurement measurement;
    struct cm_error error = {0};
    int index = store->cases;
    crowd_collectives = 0;
    double began_s = cm_now();
    cm_measure(runner, spec, &measurement);
    while (measurement.metered.telemetry.count < READINGS)
        cm_rows_add(&measurement.metered.telemetry);
    double measured_s = cm_now();

    struct cm_runner leading = *runner;
    struct cm_team many = {0, crowd, runner->team->mpi_handle};
    crowd_ranks = crowd;
    if (crowd) {
        leading.team = &many;
        cm_row_free(&cm_summary_table, &measurement.row);
        free(measurement.rank_median_s);
        free(measurement.world_ranks);
        cm_summarise(&leading, &measurement);
    }
    measurement.row.index = index;
    if (measurement.instance.status != CM_OK ||
        !cm_record_case(store, &leading, &measurement, &error))
        cm_abort("%s%s", measurement.instance.reason.text, error.text);
    crowd_ranks = 0;
    cost->measuring_s[index] = measured_s - began_s;
    cost->recording_s[index] = cm_now() - measured_s;
    cost->collectives = crowd_collectives;
    cm_measurement_free(&measurement);
}

static int report(const struct cm_team *world, struct cm_store *store, int crowd,
                  const struct cost *cost)
{
    double others[] = {world->rank ? peak_mib() : 0, peak_mib() - cost->first_mib};
    cm_team_max(world, others, CM_LENGTH(others));
    if (world->rank != 0)
        return 0;
    struct cm_error error = {0};
    struct stat file;
    int cases = store->cases;
    double began_s = cm_now();
    if (!cm_store_finish(store, &error) || stat(store->path, &file) != 0)
        cm_abort("no file: %s", error.text);
    double joining_s = (cm_now() - began_s) / cases;
    unlink(store->path);

    printf("\n%d %s ranks; for each case:\n", crowd ? crowd : world->ranks, crowd ? "fed" : "real");
    if (!crowd)
        printf("  measuring %s, with %ld collectives\n",
               cm_si_word(cm_median(cost->measuring_s, cases), "s").text, cost->collectives);
    printf("  recording %s, joining %s, file %.1f MiB\n",
           cm_si_word(cm_median(cost->recording_s, cases), "s").text,
           cm_si_word(joining_s, "s").text, (double)file.st_size / MIB / cases);
    if (!crowd)
        printf("  any rank's memory grows by %.2f MiB; the most but for rank 0 is %.0f MiB\n",
               others[1] / (cases - 1), others[0]);
    bool met = peak_mib() <= TARGET_MIB;
    printf("  rank 0 has at most %.0f MiB <= %d %s\n", peak_mib(), TARGET_MIB,
           met ? "met" : "MISSED");
    return !met;
}

static int run(struct cm_runner *runner, int crowd)
{
    char *settings[] = {"m=8", "n=8", "k=8", "cache=hot"};
    struct cm_request request = {&cm_registry,
                                 CM_CPU,
                                 "gemm",
                                 .settings = settings,
                                 .setting_count = CM_LENGTH(settings),
                                 .sampling = {SAMPLES, 1, -1, -1}};
    struct cm_error error = {0};
    struct cm_plan plan = {0};
    struct cm_store store = {0};
    struct cm_inspection inspection;
    if (!cm_request_plan(&request, &plan, &error))
        cm_abort("%s", error.text);
    cm_inspect(runner, &plan, &inspection);
    if ((runner->team->rank == 0 && !cm_store_open(&store, NULL, false, &error)) ||
        !cm_record_launch(&store, runner, &(struct cm_launch){.inspection = &inspection}, &error))
        cm_abort("%s", error.text);

    cm_inspection_free(&inspection);

    struct cost cost = {0};
    runner->batch = 1;
    for (int i = 0; i < (crowd ? 2 : CASES); i++) {
        run_case(runner, plan.specs, &store, crowd, &cost);
        cost.first_mib = i ? cost.first_mib : peak_mib();
    }
    int status = report(runner->team, &store, crowd, &cost);
    cm_store_free(&store);
    free(plan.specs);
    return status;
}

int main(int argc, char **argv)
{
    struct cm_error error = {0};
    struct cm_team world = cm_cluster_start();
    int crowd = argc > 1 && world.ranks == 1 ? (int)strtol(argv[1], NULL, 10) : 0;
    struct cm_placement placement;
    if (!cm_place(&placement, &world, CM_CPU, false, &error))
        cm_abort("%s", error.text);
    struct cm_metering metering;
    struct cm_runner runner = {&cm_registry, &placement, &world, &metering};
    cm_metering_start(&metering, &placement);
    cm_runner_open(&runner);
    int status = run(&runner, crowd);
    cm_runner_close(&runner);
    cm_metering_stop(&metering);
    cm_placement_close(&placement);
    cm_cluster_stop(&world);
    return status;
}
