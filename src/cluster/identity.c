#include "config.h"

#include "src/cluster/identity.h"

#include "src/device/host.h"
#include "src/support/text.h"

#include <ctype.h>
#include <glob.h>
#include <stdlib.h>
#include <sys/utsname.h>

static void describe_cpus(char *text, size_t size)
{
    int allowed[CM_MAX_CPUS], count = 0;
    cm_host_cpus(allowed);
    for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++)
        if (allowed[cpu])
            allowed[count++] = cpu;
    char *ranges = cm_format_ranges(allowed, count);
    cm_copy_text(text, size, ranges);
    free(ranges);
}

static int shared_folders(const char *a, const char *b)
{
    int folders = 0;
    for (; *a && *a == *b; a++, b++)
        folders += *a == '/';
    return folders;
}

/* The RDMA device that shares the longest path through the PCI tree with the GPU. */
static void find_nearest_nic(const char *pci, char *name, size_t size)
{
    char *link = cm_format("/sys/bus/pci/devices/%s", pci);
    for (char *letter = link; *letter; letter++)
        *letter = (char)tolower((unsigned char)*letter);
    char *gpu = pci[0] ? realpath(link, NULL) : NULL;
    glob_t nics;
    if (gpu && glob("/sys/class/infiniband/*", 0, NULL, &nics) == 0) {
        int most = shared_folders(gpu, "/sys/devices/");
        for (size_t i = 0; i < nics.gl_pathc; i++) {
            char *nic = realpath(nics.gl_pathv[i], NULL);
            if (nic && shared_folders(gpu, nic) > most) {
                most = shared_folders(gpu, nic);
                cm_copy_text(name, size, strrchr(nic, '/') + 1);
            }
            free(nic);
        }
        globfree(&nics);
    }
    free(gpu);
    free(link);
}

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

struct cm_rank_row cm_describe_rank(const struct cm_placement *placement, const char *driver)
{
    const struct cm_device_info *info = &placement->device.info;
    struct cm_rank_row row = {
        .rank = placement->world.rank,
        .local_rank = placement->node.rank,
        .threads = placement->share.threads,
        .numa_node = cm_host_numa_node(),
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
    describe_cpus(row.cpus, sizeof row.cpus);
    find_nearest_nic(info->pci, row.nic, sizeof row.nic);
    find_switches(row.switches, sizeof row.switches);
    return row;
}
