/* The meters that this process can read. Each is freed by its own `close`. */
#ifndef CM_SOURCES_H
#define CM_SOURCES_H

#include <clustermark/meter.h>

/* The meter of the GPU at this PCI address, or NULL and why not. Gives the driver's version too. */
struct cm_meter *cm_nvml_open(const char *pci, char *driver, size_t driver_size,
                              struct cm_error *why_not);

/* The RAPL zones under a sysfs root that do not lie within each other. Gives how many. */
int cm_powercap_open(const char *sysfs, struct cm_meter **meters, int room,
                     struct cm_error *why_none);

#endif
