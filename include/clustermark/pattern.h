/*
 * The counter-based generator of all inputs. An element is a function of a key and its index, so
 * any rank can recompute any element, and a host and a GPU give the same bits: every step is exact.
 */
#ifndef CLUSTERMARK_PATTERN_H
#define CLUSTERMARK_PATTERN_H

#include <clustermark/dtype.h>

enum cm_pattern_kind {
    CM_UNIFORM,  /* 2^-10 <= |x| < 1, with `bits` significant bits */
    CM_MIRRORED, /* uniform, and x[period - 1 - i] = -x[i] within each period */
    CM_INTEGER,  /* an odd integer below 2^bits */
    CM_ADDEND,   /* one rank's term of a sum that is exact in `bits` bits, in any order */
    CM_SUM,      /* the sum of all ranks' addends */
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
    int period;      /* CM_MIRRORED: a power of two */
    int rank, ranks; /* CM_ADDEND and CM_SUM */
};

/* What a buffer should hold: the sum of one or two patterns. */
struct cm_expectation {
    int terms;
    struct cm_pattern term[2];
};

/* SplitMix64's output function on the index-th state after `key`. */
CM_INLINE uint64_t cm_hash(uint64_t key, uint64_t index)
{
    uint64_t x = key + (index + 1) * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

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

/*
 * Addend j is level(j + 1) - level(j), so the sum telescopes and costs the same at any rank count.
 * Levels alternate between even and odd, so no addend is zero. Where the type is too narrow for all
 * the ranks, a run of them that moves from element to element contributes, and the others add zero.
 */
CM_INLINE double cm_reduction_value(const struct cm_pattern *pattern, uint64_t hash)
{
    int64_t most = INT64_C(1) << (pattern->bits - 4);
    int contributors = pattern->ranks < most ? pattern->ranks : (int)most;
    int level_bits = pattern->bits - 1;
    for (int rest = contributors - 1; rest > 0; rest >>= 1)
        level_bits--;

    int from = 0, to = contributors;
    if (pattern->kind == CM_ADDEND) {
        from = pattern->rank;
        if (contributors < pattern->ranks)
            from = (int)(((uint64_t)from + (hash >> 1)) % (uint64_t)pattern->ranks);
        if (from >= contributors)
            return 0;
        to = from + 1;
    }
    int64_t low = (int64_t)(cm_hash(hash, (uint64_t)from) >> (65 - level_bits)) * 2 + (from & 1);
    int64_t high = (int64_t)(cm_hash(hash, (uint64_t)to) >> (65 - level_bits)) * 2 + (to & 1);
    return (double)(high - low + (from == 0 ? INT64_C(1) << level_bits : 0));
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
    case CM_ADDEND:
    case CM_SUM:
        return scale * cm_reduction_value(pattern, hash);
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
