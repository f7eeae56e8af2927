/* Copies between a device and its host's memory. */
#ifndef CM_HOST_COPY_H
#define CM_HOST_COPY_H

#include <clustermark/workload.h>

enum { CM_ROW_BYTES = 512 };

/*
 * The device itself moves each row to its place, taking them `step` apart and wrapping round. Both
 * ends are aligned to 64 bytes, `bytes` is a multiple of 4, and the last row may be short.
 */
struct cm_row_gather {
    void *to;
    const void *from;
    int64_t bytes, rows;
    int64_t step; /* shares no factor with `rows` */
};

struct cm_host_copy_impl {
    struct cm_impl impl;
    void (*gather)(struct cm_stream *, const struct cm_row_gather *);
};

extern const struct cm_host_copy_impl cm_host_copy_memcpy, cm_host_copy_cuda;

#endif
