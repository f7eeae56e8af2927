/*
 * NVML comes with the driver and some toolkits lack its header, so it is loaded at run time, and
 * each user declares the little that it calls. The interface is stable.
 */
#ifndef CM_NVML_LIBRARY_H
#define CM_NVML_LIBRARY_H

#include <clustermark/error.h>

#include <stddef.h>

enum { CM_NVML_SUCCESS = 0 };

/* nvmlFieldValue_t */
struct cm_nvml_field {
    unsigned id, scope;
    long long timestamp, latency;
    int type, status;
    union {
        double real;
        unsigned narrow;
        unsigned long long wide;
        long long signed_wide;
        int signed_narrow;
        unsigned short half;
    } value;
};

/* NaN unless the field answered. */
double cm_nvml_field_value(const struct cm_nvml_field *);

/* A handle for dlsym, or NULL and why not. NVML counts its users: each ends with cm_nvml_stop. */
void *cm_nvml_start(struct cm_error *why_not);
void cm_nvml_stop(void *library);

/* The GPU at a PCI address, or NULL and why not. NVML numbers the GPUs in an order of its own. */
void *cm_nvml_find_gpu(void *library, const char *pci, struct cm_error *why_not);
/* Leaves the text as it is if NVML does not say. */
void cm_nvml_driver(void *library, char *version, size_t size);

#endif
