/* Which network NCCL chooses, and whether that is the one that the hosts were built for. */
#include "config.h"

#include "src/launch/launch.h"

#include "src/cluster/watch.h"
#include "src/launch/differences.h"
#include "src/launch/identity.h"
#include "src/launch/nccl_config.h"
#include "src/launch/nccl_log.h"
#include "src/launch/warnings.h"

#include <stdlib.h>

static const struct cm_comm_impl *find_nccl(const struct cm_runner *runner)
{
    for (const struct cm_impl *const *comm = runner->registry->comms; *comm; comm++)
        if ((*comm)->backend == runner->placement->device.info.backend &&
            strcmp((*comm)->name, "nccl") == 0)
            return (const struct cm_comm_impl *)*comm;
    return NULL;
}

int cm_nccl_version(const struct cm_runner *runner)
{
    const struct cm_comm_impl *nccl = find_nccl(runner);
    char text[32] = "", *rest = text;
    if (nccl)
        nccl->impl.version(text, sizeof text);
    int version = 0;
    for (const char *part; (part = strsep(&rest, "."));)
        version = 100 * version + (int)strtol(part, NULL, 10);
    return version;
}

/* NCCL connects two ranks when they first have something to send, and only then says how. */
static void try_communicator(struct cm_runner *runner)
{
    const struct cm_comm_impl *nccl = find_nccl(runner);
    struct cm_timer *timer = &runner->timer;
    struct cm_device *device = timer->stream.device;
    struct cm_bootstrap bootstrap = cm_team_bootstrap(runner->team);
    cm_watch_phase("the start of NCCL");
    enum cm_watch_state before = cm_watch_state(CM_COMMUNICATING);
    runner->comm = nccl->create(&bootstrap, device);
    cm_nccl_log_started();

    cm_watch_phase("NCCL's first message");
    nccl->barrier(runner->comm, &timer->stream);
    cm_timer_wait_with(timer, runner->comm);
    if (cm_error_is_set(&device->error))
        cm_abort("%s", device->error.text);
    cm_watch_state(before);
}

/* The likeliest cause first. */
static const char *remedy_for_sockets(const struct cm_nccl_route *route, json_t *files,
                                      const struct cm_nics *nics)
{
    const char *disabled = cm_nccl_setting(files, "NCCL_IB_DISABLE");
    const char *named = cm_nccl_setting(files, "NCCL_NET");
    bool rdma = false, up = false, libfabric = false;
    for (int i = 0; i < nics->count; i++) {
        rdma |= nics->nic[i].rdma;
        up |= nics->nic[i].up;
        libfabric |= nics->nic[i].libfabric;
    }
    if (named && strcasecmp(named, "Socket") == 0)
        return "Unset NCCL_NET, in the environment and in NCCL's configuration files";
    if (!rdma)
        return "The cards show no RDMA device: load their RDMA driver, for RoCE";
    if (!up)
        return "No RDMA port is up: check the cables and the subnet manager (ibstat)";
    if (cm_nccl_uses_plugin(route))
        return "Unset FI_PROVIDER, and see that libfabric has the cards' provider (fi_info)";
    if (libfabric)
        return "These cards need the plug-in aws-ofi-nccl: load its module, or put it in "
               "LD_LIBRARY_PATH";
    if (disabled && strtol(disabled, NULL, 0) != 0)
        return "Unset NCCL_IB_DISABLE, in the environment and in NCCL's configuration files";
    if (cm_nccl_setting(files, "NCCL_IB_HCA"))
        return "See that NCCL_IB_HCA names cards that are up (ibv_devinfo), or unset it";
    return "See that the job, or its container, has libibverbs with the cards' provider and can "
           "open /dev/infiniband (ibv_devinfo)";
}

static void warn_of_sockets(const struct cm_team *team, bool so, const struct cm_nccl_route *route,
                            json_t *files, const struct cm_nics *nics, struct cm_rows *warnings)
{
    char *cards = cm_describe_nics(nics);
    char *text = cm_format("NCCL uses TCP sockets between nodes, though there are fast cards (%s), "
                           "so its figures may be a tenth of what the network can do%s%s%s",
                           cards, route->obstacle[0] ? "; it says \"" : "", route->obstacle,
                           route->obstacle[0] ? "\"" : "");
    cm_warn(team, warnings,
            (struct cm_warning){"sockets", true, so ? text : NULL,
                                remedy_for_sockets(route, files, nics)});
    free(text);
    free(cards);
}

/* The sums, over all ranks, of what each has seen. */
enum { P2P, SHM, NET, GPU_DIRECT, COUNTS };

static void warn(const struct cm_runner *runner, const struct cm_nccl_route *route,
                 const double *counts, json_t *files, const struct cm_nics *nics,
                 struct cm_rows *warnings)
{
    const struct cm_team *team = runner->team;
    /* Nodes may be joined by NVLink, and then the network carries nothing. */
    bool crosses = runner->nodes > 1 && (counts[NET] > 0 || counts[P2P] == 0);
    bool sockets = cm_nccl_uses_sockets(route);
    warn_of_sockets(team, crosses && sockets && nics->count > 0, route, files, nics, warnings);
    cm_warn(team, warnings,
            (struct cm_warning){
                "gpu_direct", false,
                crosses && !sockets && route->gpu_direct < route->net
                    ? "NCCL sends through host memory, without GPUDirect RDMA"
                    : NULL,
                "Load nvidia-peermem or use a driver with DMA-BUF, and check NCCL_NET_GDR_LEVEL"});
    cm_warn(team, warnings,
            (struct cm_warning){
                "hidden_gpus", false,
                route->shm > 0 && runner->placement->visible_gpus == 1
                    ? "NCCL goes through host memory between a node's GPUs, and "
                      "each rank sees only its own"
                    : NULL,
                "Ask for --gpus-per-node in place of --gpus-per-task, with no --gpu-bind"});
    cm_warn(team, warnings,
            (struct cm_warning){"network_unknown", false,
                                route->network[0] ? NULL
                                                  : "NCCL's log does not say which network it uses",
                                "Run with NCCL_DEBUG=INFO, and look for \"Using network\""});
}

static json_t *text_or_null(const char *text)
{
    return text[0] ? json_string(text) : json_null();
}

static json_t *without_secrets(json_t *files)
{
    json_t *all = json_object(), *settings, *value;
    const char *path, *name;
    json_object_foreach (files, path, settings) {
        json_t *kept = json_object();
        json_object_foreach (settings, name, value)
            if (cm_setting_is_recorded(name))
                json_object_set(kept, name, value);
        json_object_set_new(all, path, kept);
    }
    return all;
}

static json_t *describe(const struct cm_nccl_route *route, const double *counts, json_t *files)
{
    static const char *const names[] = {[P2P] = "P2P", [SHM] = "SHM", [NET] = "NET"};
    json_t *connections = json_array();
    for (int i = 0; i < CM_LENGTH(names); i++)
        if (counts[i] > 0)
            json_array_append_new(connections, json_string(names[i]));
    /* Before 2.24, NCCL does not announce a plug-in that has its newest interface. */
    bool plugin = cm_nccl_uses_plugin(route);
    const char *used = !plugin ? "" : route->plugin[0] ? route->plugin : route->network;
    bool own_sockets = !plugin && cm_nccl_uses_sockets(route);
    return json_pack(
        "{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "transport", text_or_null(route->network),
        "devices", text_or_null(own_sockets ? route->socket_devices : route->ib_devices), "plugin",
        text_or_null(used), "unused_plugin", text_or_null(plugin ? "" : route->plugin),
        "plugin_library", text_or_null(route->library), "provider", text_or_null(route->provider),
        "gpu_direct",
        counts[NET] > 0 ? json_boolean(counts[GPU_DIRECT] == counts[NET]) : json_null(),
        "connections", connections, "config_files", without_secrets(files));
}

void cm_inspect_network(struct cm_runner *runner, struct cm_inspection *inspection)
{
    if (!find_nccl(runner) || runner->team->ranks == 1)
        return;
    json_t *files = inspection->nccl_files;
    cm_nccl_log_start(files, cm_nccl_version(runner), runner->team->rank);
    try_communicator(runner);
    cm_watch_phase("the check of the network");
    struct cm_nccl_route route = cm_nccl_log_route();
    double counts[COUNTS] = {route.p2p, route.shm, route.net, route.gpu_direct};
    cm_team_sum(runner->team, counts, COUNTS);

    cm_copy_text(inspection->rank.network, sizeof inspection->rank.network, route.network);
    inspection->rank.gpu_direct = route.net ? route.gpu_direct == route.net : -1;
    json_decref(inspection->network);
    inspection->network = describe(&route, counts, files);
    warn(runner, &route, counts, files, &inspection->nics, &inspection->warnings);

    json_t *facts = json_object();
    cm_add_fact(facts, (struct cm_fact){"NCCL's network", route.network, "network",
                                        "Give every host the same cards and plug-in"});
    cm_compare_hosts(runner->placement, facts, &inspection->warnings);
    json_decref(facts);
}
