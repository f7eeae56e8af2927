/* What NVML and the PCI bus say of a GPU. Nothing here changes a setting. */
#ifndef CM_HEALTH_GPU_H
#define CM_HEALTH_GPU_H

#include "src/results/format.h"

struct cm_gpu_probe {
    void *library, *gpu;
    bool c2c; /* it reaches its host by NVLink-C2C, and its PCIe link carries no data */
    int64_t pci_gpus;
};

/* False if NVML is not there, or does not know the address. Then there is nothing to close. */
bool cm_gpu_probe_open(struct cm_gpu_probe *, const char *pci);
void cm_gpu_probe_close(struct cm_gpu_probe *);

/* Sets every column from `power_limit_w` on, to null where there is no answer. */
void cm_gpu_probe_read(const struct cm_gpu_probe *, struct cm_health_row *);
/* The PCIe link's generation at this moment, or -1. */
int64_t cm_gpu_probe_generation(const struct cm_gpu_probe *);

/* The lanes that the card itself has, or -1. NVML's maximum is no more than its slot's. */
int64_t cm_gpu_own_lanes(const char *pci);

/* What a link can carry each way after its line code; NaN for a null or unknown one. */
double cm_pcie_bytes_per_s(int64_t generation, int64_t lanes);

#endif
