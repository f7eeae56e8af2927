/*
 * The counter-based generator of all inputs. An element is a function of a key and its index, so
 * any rank can recompute any element, and a host and a GPU give the same bits: every step is exact.
 */
#ifndef CLUSTERMARK_PATTERN_H
#define CLUSTERMARK_PATTERN_H

#include <clustermark/reduction.h>

enum cm_pattern_kind {
    CM_UNIFORM,   /* 2^-10 <= |x| < 1, with `bits` significant bits */
    CM_MIRRORED,  /* uniform, and x[period - 1 - i] = -x[i] within each period */
    CM_INTEGER,   /* an odd integer below 2^bits */
    CM_NATURAL,   /* an integer from 1 to 2^bits - 2 */
    CM_OPERAND,   /* one rank's input to a reduction that is exact in any order */
    CM_REDUCED,   /* that reduction's result */
    CM_CLUSTERED, /* 1 <= x < 17/16, and negative in the second half of each `swing` */
};

struct cm_pattern {
    enum cm_pattern_kind kind;
    int bits;
    uint64_t key;
    double scale; /* multiplies each value; it must keep them exact */
    /*
     * A buffer is a window on the whole problem's tensor: it starts at element `offset`, and when
     * `run` is not 0 it takes `run` elements from every `stride`.
     */
    int64_t offset, run, stride;
    int period;                    /* CM_MIRRORED: a power of two */
    struct cm_reduction reduction; /* CM_OPERAND and CM_REDUCED */
    int64_t swing;                 /* CM_CLUSTERED: elements, or 0 */
};

/* What a buffer should hold: the sum of one or two patterns. */
struct cm_expectation {
    int terms;
    struct cm_pattern term[2];
};

CM_INLINE double cm_uniform_value(uint64_t hash, int bits)
{
    uint64_t magnitude = hash >> 11, word;
    if (magnitude < UINT64_C(1) << 43)
        magnitude |= UINT64_C(1) << 43;
    double value = (double)(int64_t)magnitude * 0x1p-53;
    memcpy(&word, &value, sizeof word);
    word = (word & ~UINT64_C(0) << (53 - bits)) | hash << 63;
    memcpy(&value, &word, sizeof value);
    return value;
}

CM_INLINE double cm_natural_value(uint64_t hash, int bits)
{
    int64_t value = (int64_t)(hash >> (64 - bits));
    return (double)(value == 0 || value == (INT64_C(1) << bits) - 1 ? value ^ 1 : value);
}

CM_INLINE double cm_clustered_value(uint64_t hash, int bits)
{
    uint64_t word = (UINT64_C(0x3ff) << 52 | hash >> 16) & ~UINT64_C(0) << (53 - bits);
    double value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* The value of a buffer's index-th element. */
CM_INLINE double cm_pattern_value(const struct cm_pattern *pattern, int64_t index)
{
    if (pattern->run)
        index = index / pattern->run * pattern->stride + index % pattern->run;
    index += pattern->offset;

    double scale = pattern->scale;
    if (pattern->kind == CM_MIRRORED && index & pattern->period / 2) {
        index ^= pattern->period - 1;
        scale = -scale;
    }
    uint64_t hash = cm_hash(pattern->key, (uint64_t)index);
    switch (pattern->kind) {
    case CM_INTEGER:
        return scale * (double)(int64_t)(hash >> (64 - pattern->bits) | 1);
    case CM_NATURAL:
        return scale * cm_natural_value(hash, pattern->bits);
    case CM_OPERAND:
    case CM_REDUCED:
        return scale * cm_reduction_value(&pattern->reduction, hash, pattern->kind == CM_REDUCED);
    case CM_CLUSTERED:
        if (pattern->swing && 2 * (index % pattern->swing) >= pattern->swing)
            scale = -scale;
        return scale * cm_clustered_value(hash, pattern->bits);
    default:
        return scale * cm_uniform_value(hash, pattern->bits);
    }
}

CM_INLINE double cm_expected_value(const struct cm_expectation *expectation, int64_t index)
{
    double value = cm_pattern_value(&expectation->term[0], index);
    return expectation->terms == 1 ? value : value + cm_pattern_value(&expectation->term[1], index);
}

#endif
