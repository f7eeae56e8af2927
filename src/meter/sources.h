/* The meters that this process can read. Each is freed by its own `close`. */
#ifndef CM_SOURCES_H
#define CM_SOURCES_H

#include <clustermark/meter.h>

/* The meter of the GPU at this PCI address, or NULL and why not. Gives the driver's version too. */
struct cm_meter *cm_nvml_open(const char *pci, char *driver, size_t driver_size,
                              struct cm_error *why_not);

/*
 * The node's meters under a sysfs root, each scope's from one source. Gives how many, and says why
 * if the CPUs have none.
 */
int cm_node_meters_open(const char *sysfs, struct cm_meter **meters, int room,
                        struct cm_error *why_no_cpu);

/* Its sources. With an error, a meter was there and could not be read, and the rest are partial. */
typedef int cm_meter_source(const char *sysfs, struct cm_meter **meters, int room,
                            struct cm_error *why_none);
cm_meter_source cm_cray_open, cm_grace_open, cm_powercap_open;

#endif
