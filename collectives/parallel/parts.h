/* Cutting a length into parts, for ranks or for chunks. */
#ifndef CM_PARTS_H
#define CM_PARTS_H

#include <clustermark/workload.h>

/* The most that a user may ask for. */
enum { CM_MAX_CHUNKS = 64 };

/* Where part `index` starts when `total` is cut into `parts`, the longer ones first. */
static inline int64_t cm_part_start(int64_t total, int64_t parts, int64_t index)
{
    return total / parts * index + (index < total % parts ? index : total % parts);
}

static inline int64_t cm_part_length(int64_t total, int64_t parts, int64_t index)
{
    return total / parts + (index < total % parts);
}

/* Where a rank's share of a GEMM's side starts: at a multiple of 8 if it can, for tensor cores. */
static inline int64_t cm_share_start(int64_t total, int ranks, int rank)
{
    int64_t unit = total % 8 == 0 && total / 8 >= ranks ? 8 : 1;
    return cm_part_start(total / unit, ranks, rank) * unit;
}

/* Rounded up to a multiple of the unit. It saturates, as cm_product does. */
static inline int64_t cm_padded(int64_t count, int64_t unit)
{
    return cm_product(count / unit + (count % unit > 0), unit);
}

#endif
