/* The large and tiny inputs of a candidate's trial. */
#ifndef CM_HARD_VALUES_H
#define CM_HARD_VALUES_H

#include <clustermark/workload.h>

#include <math.h>

/*
 * A power of two for values below 1, or 1 if these are neither large nor tiny. Outside fp16 it lies
 * beyond the range of the next narrower type, and its cube within this one's. In fp16 the values
 * stay normal, and a sum of so many `terms` of either sign stays finite.
 */
static inline double cm_hard_scale(enum cm_values_kind values, enum cm_dtype dtype, int64_t terms)
{
    int exponent = dtype == CM_FP64 ? 200 : 30;
    if (values == CM_LARGE_VALUES)
        return ldexp(1, dtype == CM_FP16 ? ilogb(4096 / sqrt((double)terms)) : exponent);
    return values == CM_TINY_VALUES ? ldexp(1, dtype == CM_FP16 ? -4 : -exponent) : 1;
}

#endif
