/* Arithmetic on sizes, for the host. */
#ifndef CM_COUNTS_H
#define CM_COUNTS_H

#include <stdint.h>

static inline int64_t cm_smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

/* How many pieces of `each` cover the total. */
static inline int64_t cm_pieces(int64_t total, int64_t each)
{
    return (total + each - 1) / each;
}

#endif
