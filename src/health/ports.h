/* The ports of the host's fast network cards, from sysfs. */
#ifndef CM_HEALTH_PORTS_H
#define CM_HEALTH_PORTS_H

#include "src/device/nics.h"
#include "src/results/format.h"

/* Adds a row of cm_port_table for each port of these cards. */
void cm_read_ports(const struct cm_nics *, const char *host, struct cm_rows *);

#endif
