/* Which CPUs are near a PCI device, by hwloc. */
#ifndef CM_LOCALITY_H
#define CM_LOCALITY_H

#include "src/device/host.h"

struct cm_locality {
    int numa_node;          /* the lowest of those near, or -1 */
    bool near[CM_MAX_CPUS]; /* whether or not this process may use them */
};

/* For an address such as 0000:1B:00.0. False, with the reason, if it is not known. */
bool cm_locate(const char *pci, struct cm_locality *, struct cm_error *why_not);

#endif
