/*
 * CPU kernels whose results wait for a sum over a row. The row is swept twice, the second time in
 * the cache. That sweep sums the next row, or at least asks for it, so that memory is never idle.
 */
#ifndef CM_LAYERS_SIMD_SUMS_H
#define CM_LAYERS_SIMD_SUMS_H

#include "kernels/layers/simd_share.h"

#include <math.h>

CM_SIMD_INLINE float inverse_rms(const struct share *s, struct positive_sum squares)
{
    return 1 / sqrtf(total(squares) / (float)s->width + s->call->layer.epsilon);
}

static void rmsnorm(struct share s)
{
    for (int64_t row = s.first; row < s.end; row++) {
        const float *x = row_of(&s, s.t.x, row), *next = row_within(&s, s.t.x, row + 1);
        struct positive_sum squares = {0};
        SWEEP(at, s.width, false, {
            ask_for_half(at, next);
            add_to(at, &squares, get(at, x) * get(at, x));
        });
        float *y = row_of(&s, s.t.y, row), scale = inverse_rms(&s, squares);
        SWEEP(at, s.width, s.streaming, {
            ask_for_half(at, next + s.width / 2);
            put(at, y, get(at, x) * scale * get(at, s.t.weight));
        });
    }
}

/* Leaves the thread's part of dweight in its scratch row. */
static void rmsnorm_backward(struct share s)
{
    memset(s.scratch, 0, s.width * sizeof *s.scratch);
    struct positive_sum squares = {0};
    floats along = {0};
    const float *x = row_of(&s, s.t.x, s.first), *dy = row_of(&s, s.t.dy, s.first);
    SWEEP(at, s.width, false, {
        add_to(at, &squares, get(at, x) * get(at, x));
        along += get(at, x) * get(at, dy) * get(at, s.t.weight);
    });
    for (int64_t row = s.first; row < s.end; row++) {
        const float *next = row_within(&s, s.t.x, row + 1),
                    *next_dy = row_within(&s, s.t.dy, row + 1);
        float *dx = row_of(&s, s.t.dx, row), scale = inverse_rms(&s, squares);
        float shared = sum_of_lanes(along) * scale * scale * scale / (float)s.width;
        squares = (struct positive_sum){0};
        along = broadcast(0);
        SWEEP(at, s.width, s.streaming, {
            ask_ahead(at, next);
            ask_ahead(at, next_dy);
            floats weight = get(at, s.t.weight), coming = get(at, next);
            add_to(at, &squares, coming * coming);
            along += coming * get(at, next_dy) * weight;
            floats value = get(at, x), scaled = get(at, dy) * scale;
            keep(at, s.scratch, get(at, s.scratch) + scaled * value);
            put(at, dx, scaled * weight - value * shared);
        });
        x = next;
        dy = next_dy;
    }
}

/*
 * A row's sum of 2^(x log2(e) - shift). Any shift near the row's largest value will do, so the
 * first value's is tried, which needs no pass of its own.
 */
struct exponentials {
    float shift, sum;
};

CM_SIMD_INLINE floats exponential(struct place at, const float *x, float shift)
{
    return exp2_bounded(get_or(at, x, -INFINITY) * CM_LOG2_E - shift);
}

/* Not if the first value was far below the largest, or was masked. */
CM_SIMD_INLINE bool is_sound(struct exponentials tried)
{
    return tried.sum < 0x1p40f && isfinite(tried.shift);
}

/* Unless `kept` is NULL, it keeps them. */
CM_SIMD_INLINE struct exponentials exponentiate(const struct share *s, const float *x, float shift,
                                                float *kept)
{
    struct positive_sum sum = {0};
    SWEEP(at, s->width, false, {
        look_ahead(at, x);
        floats value = exponential(at, x, shift);
        add_to(at, &sum, value);
        if (kept)
            keep(at, kept, value);
    });
    return (struct exponentials){shift, total(sum)};
}

CM_SIMD_INLINE struct exponentials sum_exponentials(const struct share *s, const float *x,
                                                    float *kept)
{
    struct exponentials tried = exponentiate(s, x, x[0] * CM_LOG2_E, kept);
    if (is_sound(tried))
        return tried;
    floats tops = broadcast(-INFINITY);
    SWEEP(at, s->width, false, tops = maximum(tops, get_or(at, x, -INFINITY)););
    float top = tops[0];
    for (int i = 1; i < LANES; i++)
        top = fmaxf(top, tops[i]);
    return exponentiate(s, x, top * CM_LOG2_E, kept);
}

static void softmax(struct share s)
{
    struct exponentials e = {NAN, NAN};
    for (int64_t row = s.first; row < s.end; row++) {
        if (!is_sound(e))
            e = sum_exponentials(&s, row_of(&s, s.t.x, row), s.scratch);
        const float *next = row_within(&s, s.t.x, row + 1);
        float *y = row_of(&s, s.t.y, row), scale = 1 / e.sum, shift = next[0] * CM_LOG2_E;
        struct positive_sum sum = {0};
        SWEEP(at, s.width, s.streaming, {
            ask_ahead(at, next);
            floats value = exponential(at, next, shift);
            add_to(at, &sum, value);
            put(at, y, get(at, s.scratch) * scale);
            keep(at, s.scratch, value);
        });
        e = (struct exponentials){shift, total(sum)};
    }
}

static void softmax_backward(struct share s)
{
    const float *y = row_of(&s, s.t.y, s.first), *dy = row_of(&s, s.t.dy, s.first);
    floats along = {0};
    SWEEP(at, s.width, false, along += get(at, y) * get(at, dy););
    for (int64_t row = s.first; row < s.end; row++) {
        const float *next = row_within(&s, s.t.y, row + 1),
                    *next_dy = row_within(&s, s.t.dy, row + 1);
        float *dx = row_of(&s, s.t.dx, row), shared = sum_of_lanes(along);
        along = broadcast(0);
        SWEEP(at, s.width, s.streaming, {
            ask_ahead(at, next);
            ask_ahead(at, next_dy);
            along += get(at, next) * get(at, next_dy);
            put(at, dx, get(at, y) * (get(at, dy) - shared));
        });
        y = next;
        dy = next_dy;
    }
}

static void cross_entropy(struct share s)
{
    for (int64_t row = s.first; row < s.end; row++) {
        struct exponentials e = sum_exponentials(&s, row_of(&s, s.t.x, row), NULL);
        s.t.lse[row] = (e.shift + log2f(e.sum)) * CM_LN_2;
        int32_t token = s.t.tokens[row];
        s.t.loss[row] = s.t.lse[row] - (token < 0 ? 0 : row_of(&s, s.t.x, row)[token]);
    }
}

static void merge_losses(struct share s)
{
    int64_t rows = s.call->layer.rows;
    for (int64_t row = s.first; row < s.end; row++) {
        const float *lse = (const float *)s.t.x + row, *loss = lse + rows;
        float top = -INFINITY, sum = 0, target = 0;
        for (int64_t i = 0; i < 2 * rows * s.width; i += 2 * rows)
            top = fmaxf(top, lse[i]);
        for (int64_t i = 0; i < 2 * rows * s.width; i += 2 * rows) {
            sum += expf(lse[i] - top);
            target += lse[i] - loss[i];
        }
        s.t.lse[row] = top + logf(sum);
        s.t.loss[row] = s.t.lse[row] - target;
    }
}

#endif
