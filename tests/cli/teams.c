/*
 * Uses the runner as groups will: the even and the odd ranks each measure an all-reduce at the same
 * time, and each splits its communicator. Prints a line of JSON for each team.
 */
#include "config.h"

#include "src/measure/measurement.h"
#include "src/plan/request.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

/* The leader stays out, and the others sum in reverse order. Gives whether all was right. */
static bool check_split(struct cm_runner *runner)
{
    enum { COUNT = 100 };
    const struct cm_team *team = runner->team;
    const struct cm_comm_impl *impl = runner->comm->impl;
    struct cm_comm *part = impl->split(runner->comm, team->rank ? 7 : -1, -team->rank);
    if (!part)
        return team->rank == 0;

    struct cm_stream *stream = &runner->timer.stream;
    const struct cm_device_ops *ops = stream->device->ops;
    float *data = ops->allocate(stream->device, 2 * COUNT * sizeof *data);
    struct cm_pattern addend = {CM_OPERAND, 24, 1, 1,
                                .reduction = {CM_SUM, CM_FP32, part->rank, part->ranks}};
    struct cm_expectation sum = {1, {addend}};
    sum.term[0].kind = CM_REDUCED;
    ops->fill(stream, data, CM_FP32, COUNT, &addend);
    impl->collective(part, stream,
                     &(struct cm_call){CM_ALL_REDUCE, CM_FP32, COUNT, data, data + COUNT});
    bool right = ops->compare(stream, data + COUNT, CM_FP32, COUNT, &sum) == COUNT &&
                 part->ranks == team->ranks - 1 && part->rank == team->ranks - 1 - team->rank;
    impl->destroy(part);
    ops->release_memory(stream->device, data);
    return right;
}

static void measure(struct cm_runner *runner)
{
    struct cm_error error = {0};
    struct cm_plan plan = {0};
    struct cm_request request = {
        &cm_registry,       runner->placement->device.info.backend,
        "all_reduce",       .settings = (char *[]){"size=1000", "cache=hot"},
        .setting_count = 2, .sampling = {3, 1, -1, -1}};
    if (!cm_request_plan(&request, &plan, &error))
        cm_abort("%s", error.text);
    struct cm_measurement measurement;
    cm_measure(runner, plan.specs, &measurement);
    bool split = cm_team_first(runner->team, !check_split(runner)) < 0;
    if (runner->team->rank == 0)
        printf("{\"status\": \"%s\", \"ranks\": %d, \"last\": %d, \"split\": %s}\n",
               measurement.row.status, (int)measurement.row.ranks,
               measurement.world_ranks[runner->team->ranks - 1], split ? "true" : "false");
    cm_measurement_free(&measurement);
    free(plan.specs);
}

int main(int argc, char **argv)
{
    struct cm_error error = {0};
    struct cm_team world = cm_cluster_start(), team = cm_team_split(&world, world.rank % 2);
    if (getenv("TEAMS_BAD_TYPE"))
        MPI_Type_contiguous(-1, MPI_INT, &(MPI_Datatype){0});
    struct cm_placement placement;
    if (!cm_place(&placement, &world, cm_find_name(argv[argc - 1], cm_backend_names), false,
                  &error))
        cm_abort("%s", error.text);
    struct cm_metering metering;
    struct cm_runner runner = {&cm_registry, &placement, &team, &metering};
    cm_metering_start(&metering, &placement);
    cm_runner_open(&runner);
    measure(&runner);
    cm_runner_close(&runner);
    cm_metering_stop(&metering);
    cm_placement_close(&placement);
    cm_team_free(&team);
    cm_cluster_stop(&world);
    return 0;
}
