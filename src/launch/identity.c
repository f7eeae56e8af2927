#include "config.h"

#include "src/launch/identity.h"

#include "src/device/host.h"
#include "src/device/nics.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* Slurm gives the switches above a node and then the node, joined by dots. */
static void find_switches(char *switches, size_t size)
{
    const char *address = getenv("SLURM_TOPOLOGY_ADDR");
    const char *node = address ? strrchr(address, '.') : NULL;
    if (node)
        cm_copy_text(switches,
                     (size_t)(node - address) < size ? (size_t)(node - address) + 1 : size,
                     address);
}

#define SET(field, value) cm_copy_text(row.field, sizeof row.field, value)

struct cm_rank_row cm_describe_rank(const struct cm_placement *placement, const char *driver,
                                    const char *switches)
{
    const struct cm_device_info *info = &placement->device.info;
    struct cm_rank_row row = {
        .rank = placement->world.rank,
        .local_rank = placement->local_rank,
        .threads = placement->share.threads,
        .numa_node = cm_host_numa_node(),
        .gpu_numa_node = placement->binding.gpu_numa_node,
        .self_bound = placement->binding.bound_here,
        .gpu_direct = -1,
        .clock_offset_s = placement->clock_offset_s,
    };
    struct utsname system;
    uname(&system);
    SET(host, cm_host_name());
    SET(device, info->name);
    SET(uuid, info->uuid);
    SET(pci, info->pci);
    SET(isa, info->backend == CM_CPU ? cm_isa_names[info->isa] : "");
    SET(driver, driver[0] ? driver : info->driver);
    SET(kernel, system.release);
    SET(cpus, placement->binding.cpus);
    cm_nearest_nic(info->pci, row.nic, sizeof row.nic);
    if (switches)
        SET(switches, switches);
    else
        find_switches(row.switches, sizeof row.switches);
    return row;
}
