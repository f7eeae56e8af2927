#include "config.h"

#include "src/device/locality.h"

#ifdef HAVE_HWLOC
#include <hwloc.h>

static bool load(hwloc_topology_t topology)
{
    /* That component visits every CPU in turn, and tells nothing that is needed here. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    /* A GPU may be near CPUs that the job's control group leaves out. */
    return hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED) == 0 &&
           hwloc_topology_set_type_filter(topology, HWLOC_OBJ_PCI_DEVICE,
                                          HWLOC_TYPE_FILTER_KEEP_ALL) == 0 &&
           hwloc_topology_load(topology) == 0;
}

bool cm_locate(const char *pci, struct cm_locality *locality, struct cm_error *why_not)
{
    *locality = (struct cm_locality){.numa_node = -1};
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) != 0)
        return cm_error_set(why_not, "hwloc does not start");
    bool loaded = load(topology);
    hwloc_obj_t device = loaded ? hwloc_get_pcidev_by_busidstring(topology, pci) : NULL;
    if (device) {
        hwloc_obj_t parent = hwloc_get_non_io_ancestor_obj(topology, device);
        bool anywhere =
            parent->type == HWLOC_OBJ_MACHINE && hwloc_bitmap_weight(parent->nodeset) > 1;
        locality->numa_node = anywhere ? -1 : hwloc_bitmap_first(parent->nodeset);
        for (int cpu = 0; cpu < CM_MAX_CPUS; cpu++)
            locality->near[cpu] = hwloc_bitmap_isset(parent->cpuset, cpu);
    }
    hwloc_topology_destroy(topology);
    if (!loaded)
        return cm_error_set(why_not, "hwloc cannot read the machine's topology");
    return device || cm_error_set(why_not, "hwloc does not find the GPU at %s", pci);
}

#else

bool cm_locate(const char *pci, struct cm_locality *locality, struct cm_error *why_not)
{
    (void)pci;
    *locality = (struct cm_locality){.numa_node = -1};
    return cm_error_set(why_not, "this clustermark was built without hwloc");
}

#endif
