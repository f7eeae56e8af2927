/*
 * Inputs to reductions, made so that every partial result in any order is exact in the type, and
 * the result costs the same to work out at any rank count. No result has all its bits set.
 *
 * Ranks take turns that move from element to element. Where a type is too narrow for all of them,
 * only the first turns count, so each rank still decides its share of the elements.
 */
#ifndef CLUSTERMARK_REDUCTION_H
#define CLUSTERMARK_REDUCTION_H

#include <clustermark/dtype.h>

/*
 * As NCCL has them. An average of integers is their sum, divided and truncated; one of reals is
 * their sum times 1/ranks rounded to the type, and that factor is left out of the results here.
 */
enum cm_op { CM_SUM, CM_PROD, CM_MAX, CM_MIN, CM_AVG, CM_PREMULSUM };

/* What CM_PREMULSUM multiplies a rank's input by, as in nccl-tests. */
CM_INLINE int cm_premultiplier(int rank)
{
    return 1 + rank % 2;
}

struct cm_reduction {
    enum cm_op op;
    enum cm_dtype dtype;
    int rank, ranks;
};

/* SplitMix64's output function on the index-th state after `key`. */
CM_INLINE uint64_t cm_hash(uint64_t key, uint64_t index)
{
    uint64_t x = key + (index + 1) * 0x9e3779b97f4a7c15u;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9u;
    x = (x ^ x >> 27) * 0x94d049bb133111ebu;
    return x ^ x >> 31;
}

/* The index-th of an element's random numbers below 2^bits. */
CM_INLINE int64_t cm_draw(uint64_t hash, int index, int bits)
{
    return (int64_t)(cm_hash(hash, (uint64_t)index) >> (64 - bits));
}

/* Without a branch, which on random signs would be mispredicted half of the time. */
CM_INLINE double cm_signed(int64_t value, uint64_t negative)
{
    return (double)(value * (1 - 2 * (int64_t)(negative & 1)));
}

/* In the functions below, this turn stands for the result. */
enum { CM_ALL_TURNS = -1 };

/*
 * Term j is level(j + 1) - level(j), so the sum telescopes. Levels rise, so no partial sum exceeds
 * the whole. All terms of an element get the same sign, and for reals the same power of two.
 */
CM_INLINE double cm_sum_value(const struct cm_reduction *r, uint64_t hash, int turn)
{
    bool integer = cm_dtype_is_integer(r->dtype), is_unsigned = cm_dtype_is_unsigned(r->dtype);
    int bits = cm_dtype_bits(r->dtype) - is_unsigned - (integer && r->op == CM_PREMULSUM);
    int64_t most = (INT64_C(1) << (bits - 1)) - 1;
    int terms = r->ranks < most ? r->ranks : (int)most;
    for (int rest = terms; rest > 0; rest >>= 1)
        bits--;
    if (turn >= terms)
        return 0;
    int from = turn == CM_ALL_TURNS ? 0 : turn, to = turn == CM_ALL_TURNS ? terms : turn + 1;
    int64_t value =
        ((int64_t)(to - from) << bits) + cm_draw(hash, to, bits) - cm_draw(hash, from, bits);

    if (integer && r->op == CM_AVG)
        return (double)(turn == CM_ALL_TURNS && r->ranks > 1 ? value / r->ranks : value);
    if (r->op == CM_PREMULSUM && (turn == CM_ALL_TURNS || cm_premultiplier(r->rank) == 1))
        value *= 2;
    if (!integer)
        value <<= hash >> 1 & 3;
    return cm_signed(value, is_unsigned ? 0 : hash);
}

/*
 * Where 1/ranks is rounded, only a power of two times it is exact. The terms x, x and -x keep every
 * partial sum to that, whether the factor is applied first, last or fused with the addition.
 */
CM_INLINE double cm_uneven_average_value(const struct cm_reduction *r, uint64_t hash, int turn)
{
    int64_t value = INT64_C(1) << (hash >> 1 & (cm_dtype_size(r->dtype) >= 4 ? 31 : 7));
    return turn > 2 ? 0 : cm_signed(value, hash + (turn == 2));
}

/* An odd number, up to three twos, and ones. Their signs telescope. */
CM_INLINE double cm_product_value(const struct cm_reduction *r, uint64_t hash, int turn)
{
    int bits = cm_dtype_bits(r->dtype) - (cm_dtype_is_integer(r->dtype) ? 3 : 0);
    int twos = r->ranks < 4 ? r->ranks - 1 : 3;
    int64_t value = turn > twos ? 1 : turn > 0 ? 2 : cm_draw(~hash, 0, bits) | 1;
    int from = turn, to = turn + 1;
    if (turn == CM_ALL_TURNS) {
        value <<= twos;
        from = 0;
        to = r->ranks;
    }
    bool negative = cm_draw(hash, from, 1) != cm_draw(hash, to, 1);
    return cm_signed(value, negative && !cm_dtype_is_unsigned(r->dtype));
}

/* The first turn wins a maximum from the upper half of the range. A minimum is its mirror image. */
CM_INLINE double cm_extreme_value(const struct cm_reduction *r, uint64_t hash, int turn)
{
    int bits = cm_dtype_bits(r->dtype);
    bool is_unsigned = cm_dtype_is_unsigned(r->dtype);
    int64_t top = (INT64_C(1) << bits) - 1, value = cm_draw(hash, turn > 0 ? turn : 0, bits - 1);
    if (value == 0)
        value = 1;
    if (turn <= 0)
        value = top - value;
    else if (!is_unsigned && cm_draw(~hash, turn, 1))
        value = -value;
    return (double)(r->op == CM_MAX ? value : is_unsigned ? top - value : -value);
}

/* The rank's input, or the result, for the element that has this hash. */
CM_INLINE double cm_reduction_value(const struct cm_reduction *r, uint64_t hash, bool result)
{
    int turn = r->rank - (int)((hash >> 32) * (uint64_t)r->ranks >> 32);
    turn = result ? CM_ALL_TURNS : turn + (turn < 0) * r->ranks;
    if (r->op == CM_PROD)
        return cm_product_value(r, hash, turn);
    if (r->op == CM_MAX || r->op == CM_MIN)
        return cm_extreme_value(r, hash, turn);
    if (r->op == CM_AVG && !cm_dtype_is_integer(r->dtype) && (r->ranks & (r->ranks - 1)))
        return cm_uneven_average_value(r, hash, turn);
    return cm_sum_value(r, hash, turn);
}

#endif
