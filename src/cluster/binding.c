#include "config.h"

#include "src/cluster/binding.h"

#include "src/device/locality.h"
#include "src/support/text.h"

#include <omp.h>
#include <stdlib.h>
#include <string.h>

static double share_of(const struct cm_team *node, const int cpus[CM_MAX_CPUS])
{
    bool mine[CM_MAX_CPUS] = {false};
    double users[CM_MAX_CPUS], cores = 0;
    for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++)
        if (cpus[cpu])
            mine[cm_host_core_of(cpu)] = true;
    for (int core = 0; core < CM_MAX_CPUS; core++)
        users[core] = mine[core];
    if (node)
        cm_team_sum(node, users, CM_MAX_CPUS);
    for (int core = 0; core < CM_MAX_CPUS; core++)
        cores += mine[core] ? 1 / users[core] : 0;
    return cores + 1e-6; /* Thirds must add up to a whole. */
}

double cm_core_share(const struct cm_team *node)
{
    int allowed[CM_MAX_CPUS];
    cm_host_cpus(allowed);
    return share_of(node, allowed);
}

/* Gives how many there are. */
static int describe(const int cpus[CM_MAX_CPUS], char *text, size_t size)
{
    int numbers[CM_MAX_CPUS], count = 0;
    for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++)
        if (cpus[cpu])
            numbers[count++] = cpu;
    char *ranges = cm_format_ranges(numbers, count);
    cm_copy_text(text, size, ranges);
    free(ranges);
    return count;
}

/* A launcher that binds gives the ranks different CPUs. OpenMP's places would undo our binding. */
static bool are_unbound(const struct cm_team *node, const int allowed[CM_MAX_CPUS])
{
    int leaders[CM_MAX_CPUS];
    memcpy(leaders, allowed, sizeof leaders);
    cm_team_broadcast(node, leaders, sizeof leaders, 0);
    const char *wish = getenv("CLUSTERMARK_BIND");
    bool settled = memcmp(leaders, allowed, sizeof leaders) != 0 || omp_get_num_places() > 0 ||
                   (wish && strcmp(wish, "0") == 0);
    return cm_team_first(node, settled) < 0;
}

/* Not where a rank would be left with less than a core: that costs more than distance does. */
static bool narrow(const struct cm_team *node, const int allowed[CM_MAX_CPUS],
                   const int wanted[CM_MAX_CPUS])
{
    return are_unbound(node, allowed) && cm_team_first(node, share_of(node, wanted) < 1) < 0 &&
           memcmp(allowed, wanted, CM_MAX_CPUS * sizeof *wanted) != 0 && cm_host_bind(wanted);
}

void cm_bind(const struct cm_team *node, const char *pci, struct cm_binding *binding)
{
    *binding = (struct cm_binding){.gpu_numa_node = -1};
    int allowed[CM_MAX_CPUS];
    cm_host_cpus(allowed);
    if (pci[0]) {
        struct cm_locality gpu;
        int near[CM_MAX_CPUS], wanted[CM_MAX_CPUS], usable = 0;
        bool located = cm_locate(pci, &gpu, &binding->unlocated);
        for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++) {
            near[cpu] = gpu.near[cpu];
            usable += wanted[cpu] = near[cpu] && allowed[cpu];
        }
        describe(near, binding->gpu_cpus, sizeof binding->gpu_cpus);
        binding->gpu_numa_node = gpu.numa_node;
        binding->far = located && !usable;
        binding->bound_here = narrow(node, allowed, usable ? wanted : allowed);
        cm_host_cpus(allowed);
    }
    binding->cpu_count = describe(allowed, binding->cpus, sizeof binding->cpus);
    binding->cores = share_of(node, allowed);
}
