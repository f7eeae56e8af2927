/* What a team keeps from case to case: its timer and its communicator. */
#include "config.h"

#include "src/measure/measurement.h"

#include "src/cluster/watch.h"

void cm_runner_open(struct cm_runner *runner)
{
    const struct cm_team *team = runner->team;
    struct cm_device *device = &runner->placement->device;
    struct cm_team node = cm_team_split_by_node(team);
    double nodes = node.rank == 0;
    cm_team_sum(team, &nodes, 1);
    cm_team_free(&node);
    runner->nodes = (int)nodes;

    struct cm_device_info leaders = device->info;
    cm_team_broadcast(team, &leaders, sizeof leaders, 0);
    bool differs =
        strcmp(leaders.name, device->info.name) != 0 || leaders.units != device->info.units;
    runner->one_model = cm_team_first(team, differs) < 0;
    runner->comm = NULL;
    cm_timer_open(&runner->timer, team, device);
    if (cm_error_is_set(&device->error))
        cm_abort("%s", device->error.text);
}

void cm_runner_close(struct cm_runner *runner)
{
    cm_watch_safe_phase("the closing of the communicator");
    enum cm_watch_state before = cm_watch_state(CM_COMMUNICATING);
    if (runner->comm)
        runner->comm->impl->destroy(runner->comm);
    cm_watch_state(before);
    cm_timer_close(&runner->timer);
}

void cm_runner_connect(struct cm_runner *runner, struct cm_case *c)
{
    const struct cm_impl *impl = c->impl;
    if (c->workload->kind != CM_COLLECTIVE) {
        const struct cm_impl *const *comm = runner->registry->comms;
        while (*comm && (*comm)->backend != c->info->backend)
            comm++;
        impl = *comm;
    }
    if (!impl) {
        cm_skip(c, "this build has no communication for the %s back end; see configure's summary",
                cm_backend_names[c->info->backend]);
        return;
    }
    if (runner->comm && &runner->comm->impl->impl != impl) {
        runner->comm->impl->destroy(runner->comm);
        runner->comm = NULL;
    }
    struct cm_bootstrap bootstrap = cm_team_bootstrap(runner->team);
    if (!runner->comm)
        runner->comm = ((const struct cm_comm_impl *)impl)->create(&bootstrap, c->stream->device);
    c->comm = runner->comm;
    c->host_clock |= c->comm->impl->blocks;
}
