/* The host's fast network cards, from sysfs. */
#ifndef CM_NICS_H
#define CM_NICS_H

#include <stdbool.h>
#include <stddef.h>

enum { CM_MOST_NICS = 128 };

struct cm_nic {
    char name[32];
    const char *class; /* its folder under /sys/class */
    bool rdma; /* InfiniBand, RoCE, EFA or Slingshot; else it is Ethernet of 100 Gb/s or more */
    bool up;   /* some port is */
    bool libfabric; /* EFA or Slingshot, which NCCL reaches only through a plug-in */
    double gbit;    /* of the fastest port that is up, or NaN */
};

struct cm_nics {
    int count;
    struct cm_nic nic[CM_MOST_NICS];
};

/* /sys, or CLUSTERMARK_SYSFS. */
const char *cm_sysfs_root(void);

void cm_find_nics(struct cm_nics *);
/* Such as "8 RDMA at 400 Gb/s, 1 RDMA down", or "none". The caller frees it. */
char *cm_describe_nics(const struct cm_nics *);
/* The RDMA card that is up and nearest to a PCI device, or "" if none is near. */
void cm_nearest_nic(const char *pci, char *name, size_t size);

#endif
