/*
 * Multiply-adds on operands that stay in registers. Every warp or thread has a small product of its
 * own, and all get the same result:
 *
 *     C = A B';  then, `loops` x `pairs` times:  C += A B';  C += Z B'
 *
 * Z is nearly -A, so that sums of small integers stay exact, and yet count the instructions.
 */
#ifndef CM_PEAK_H
#define CM_PEAK_H

#include <clustermark/workload.h>

/* A and Z are rows x depth, B is columns x depth, and C is rows x columns; all are row-major. */
struct cm_peak_tile {
    int rows, columns, depth;
    int pairs;     /* at most 16 */
    int per_unit;  /* tiles of a multiprocessor, or of a CPU's thread */
    bool is_limit; /* the device has no faster instruction for the type */
};

struct cm_peak_problem {
    enum cm_dtype dtype;
    int loops, units;
    const void *a, *b; /* Z follows A */
    void *c;           /* every tile's, in fp64 for fp64 and otherwise in fp32 */
};

struct cm_peak_impl {
    struct cm_impl impl;
    /* Gives the tile, or the reason why there is none. */
    bool (*supports)(const struct cm_device_info *, enum cm_dtype, struct cm_peak_tile *,
                     struct cm_error *why);
    void (*launch)(struct cm_stream *, const struct cm_peak_problem *);
};

extern const struct cm_peak_impl cm_peak_simd, cm_peak_mma, cm_peak_wgmma, cm_peak_fma;

/* Other GPUs run fp64's mma on their few ordinary units. */
static inline bool cm_has_fp64_tensor_cores(const struct cm_device_info *info)
{
    return info->capability == 80 || info->capability == 90 || info->capability == 100;
}

#endif
