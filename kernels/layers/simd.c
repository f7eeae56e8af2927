/*
 * The CPU kernels. Each thread takes a range of rows. A row whose results wait for a sum over it is
 * swept twice, the second time in the cache. That sweep sums the next row, or at least asks for it,
 * so that memory is never idle.
 */
#include "kernels/counts.h"
#include "kernels/layers/cpu.h"
#include "kernels/layers/sweep.h"

#include <math.h>
#include <omp.h>

/* Fewer elements than this are not worth waking the other threads for. */
enum { PARALLEL_ELEMENTS = 1 << 14 };

/* One thread's part of a call. Kernels copy it, so that no store can be thought to change it. */
struct share {
    struct cm_layer_operands t;
    const struct cm_layer_call *call;
    int64_t first, end, width;
    bool streaming;
    float *scratch; /* a row */
};

CM_SIMD_INLINE float *row_of(const struct share *s, const void *tensor, int64_t row)
{
    return (float *)tensor + row * s->width;
}

/* Past the share's last row, that one again. */
CM_SIMD_INLINE float *row_within(const struct share *s, const void *tensor, int64_t row)
{
    return row_of(s, tensor, row < s->end ? row : s->end - 1);
}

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

static void cross_entropy_backward(struct share s)
{
    for (int64_t row = s.first; row < s.end; row++) {
        const float *x = row_of(&s, s.t.x, row);
        float *dx = row_of(&s, s.t.dx, row), dloss = s.t.dloss[row];
        float shift = s.t.lse[row] * CM_LOG2_E;
        SWEEP(at, s.width, s.streaming, put(at, dx, exponential(at, x, shift) * dloss););
        if (s.t.tokens[row] >= 0)
            dx[s.t.tokens[row]] -= dloss;
    }
}

CM_SIMD_INLINE floats sigmoid(floats x)
{
    return 1 / (1 + exp2_bounded(x * -CM_LOG2_E));
}

static void swiglu(struct share s)
{
    const float *x = row_of(&s, s.t.x, s.first), *gates = row_of(&s, s.t.gate, s.first);
    float *y = row_of(&s, s.t.y, s.first);
    SWEEP(at, (s.end - s.first) * s.width, s.streaming, {
        floats gate = get(at, gates);
        put(at, y, get(at, x) * gate * sigmoid(gate));
    });
}

static void swiglu_backward(struct share s)
{
    const float *x = row_of(&s, s.t.x, s.first), *gates = row_of(&s, s.t.gate, s.first);
    const float *dy = row_of(&s, s.t.dy, s.first);
    float *dx = row_of(&s, s.t.dx, s.first), *dgate = row_of(&s, s.t.dgate, s.first);
    SWEEP(at, (s.end - s.first) * s.width, s.streaming, {
        floats gate = get(at, gates), open = sigmoid(gate), passed = get(at, dy) * open;
        put(at, dx, passed * gate);
        put(at, dgate, passed * get(at, x) * (1 + gate * (1 - open)));
    });
}

/* The last two are constants. `direction` is 1, or -1 to turn back. */
CM_SIMD_INLINE void turn(struct share s, const void *from, void *to, float direction,
                         bool normalise)
{
    const struct cm_layer layer = s.call->layer;
    const float *weight = s.t.weight;
    const float *angles =
        row_of(&s, s.t.angles, layer.first_position + s.first / layer.position_rows);
    int64_t half = s.width / 2, head = s.first % layer.position_rows;
    bool streaming = s.streaming && half % CM_LINE_FLOATS == 0;
    for (int64_t row = s.first; row < s.end; row++) {
        const float *x = row_of(&s, from, row);
        struct positive_sum squares = {0};
        if (normalise)
            SWEEP(at, s.width, false, add_to(at, &squares, get(at, x) * get(at, x)););
        float *y = row_of(&s, to, row), scale = normalise ? inverse_rms(&s, squares) : 1;
        SWEEP(at, half, streaming, {
            look_ahead(at, x);
            look_ahead(at, x + half);
            floats a = get(at, x), b = get(at, x + half);
            floats cosine = get(at, angles), sine = get(at, angles + half) * direction;
            if (normalise) {
                a *= get(at, weight) * scale;
                b *= get(at, weight + half) * scale;
            }
            put(at, y, a * cosine - b * sine);
            put(at, y + half, b * cosine + a * sine);
        });
        if (++head == layer.position_rows) {
            head = 0;
            angles += s.width;
        }
    }
}

static void rope(struct share s)
{
    turn(s, s.t.x, s.t.y, 1, false);
}

static void rope_backward(struct share s)
{
    turn(s, s.t.dy, s.t.dx, -1, false);
}

static void rmsnorm_rope(struct share s)
{
    turn(s, s.t.x, s.t.y, 1, true);
}

/* Streaming stores go fastest from the first-level cache, so a sweep first brings the row there. */
CM_SIMD_INLINE void copy_row(const struct share *s, float *to, const float *from, const float *next)
{
    floats sum = {0};
    SWEEP(at, s->width, false, {
        ask_for_half(at, next);
        sum += get(at, from);
    });
    volatile float needed = sum_of_lanes(sum);
    (void)needed;
    SWEEP(at, s->width, s->streaming, {
        ask_for_half(at, next + s->width / 2);
        put(at, to, get(at, from));
    });
}

CM_SIMD_INLINE void clear_row(const struct share *s, float *to, const float *next)
{
    SWEEP(at, s->width, s->streaming, {
        ask_for(at, next);
        put(at, to, broadcast(0));
    });
}

static void embedding(struct share s)
{
    for (int64_t row = s.first; row < s.end; row++) {
        int32_t token = s.t.tokens[row], coming = s.t.tokens[row + (row + 1 < s.end)];
        const float *next = coming < 0 ? s.scratch : row_of(&s, s.t.table, coming);
        if (token < 0)
            clear_row(&s, row_of(&s, s.t.y, row), next);
        else
            copy_row(&s, row_of(&s, s.t.y, row), row_of(&s, s.t.table, token), next);
    }
}

/* Its share is of the table's rows. It lists the uses of each in order, so that sums repeat. */
static void embedding_backward(struct share s)
{
    const struct cm_layer *layer = &s.call->layer;
    int32_t *first_use = (int32_t *)s.t.workspace + omp_get_num_threads() * cm_padded_width(layer);
    int32_t *next_use = first_use + layer->vocab;
    memset(first_use + s.first, -1, (s.end - s.first) * sizeof *first_use);
    for (int32_t row = (int32_t)layer->rows - 1; row >= 0; row--) {
        int32_t token = s.t.tokens[row];
        if (token >= s.first && token < s.end) {
            next_use[row] = first_use[token];
            first_use[token] = row;
        }
    }
    for (int64_t token = s.first; token < s.end; token++) {
        float *dtable = row_of(&s, s.t.dtable, token);
        int32_t coming = token + 1 < s.end ? first_use[token + 1] : -1;
        const float *sum = NULL, *next = coming < 0 ? s.scratch : row_of(&s, s.t.dy, coming);
        for (int32_t use = first_use[token]; use >= 0; use = next_use[use]) {
            const float *dy = row_of(&s, s.t.dy, use);
            const float *after = next_use[use] < 0 ? next : row_of(&s, s.t.dy, next_use[use]);
            if (sum)
                SWEEP(at, s.width, false, {
                    ask_for(at, after);
                    keep(at, s.scratch, get(at, sum) + get(at, dy));
                });
            sum = sum ? s.scratch : dy;
        }
        if (sum && s.t.accumulate)
            SWEEP(at, s.width, false, keep(at, dtable, get(at, dtable) + get(at, sum)););
        else if (sum)
            copy_row(&s, dtable, sum, next);
        else if (!s.t.accumulate)
            clear_row(&s, dtable, next);
    }
}

static void adamw(struct share s)
{
    const struct cm_adamw_factors f = s.call->adamw;
    const float *gradient = row_of(&s, s.t.gradient, s.first);
    float *master = row_of(&s, s.t.master, s.first), *mean = row_of(&s, s.t.mean, s.first);
    float *variance = row_of(&s, s.t.variance, s.first);
    SWEEP(at, (s.end - s.first) * s.width, false, {
        floats g = get(at, gradient), w = get(at, master);
        floats m = f.old_mean * get(at, mean) + f.new_mean * g;
        floats v = f.old_variance * get(at, variance) + f.new_variance * g * g;
        keep(at, mean, m);
        keep(at, variance, v);
        keep(at, master, w - (f.shrink * w + f.stride * m / (square_root(v) + f.epsilon)));
    });
}

/* Its share is of cache lines, so that any shape keeps all threads busy. */
static void add(struct share s)
{
    int64_t first = s.first * CM_LINE_FLOATS;
    int64_t end = cm_smaller(s.end * CM_LINE_FLOATS, s.call->layer.rows * s.width);
    const float *x = (const float *)s.t.x + first, *addend = (const float *)s.t.addend + first;
    float *y = (float *)s.t.y + first;
    SWEEP(at, end - first, s.streaming, put(at, y, get(at, x) + get(at, addend)););
}

static void (*const kernels[])(struct share) = {
    [CM_RMSNORM] = rmsnorm,
    [CM_RMSNORM_BACKWARD] = rmsnorm_backward,
    [CM_SOFTMAX] = softmax,
    [CM_SOFTMAX_BACKWARD] = softmax_backward,
    [CM_SWIGLU] = swiglu,
    [CM_SWIGLU_BACKWARD] = swiglu_backward,
    [CM_ROPE] = rope,
    [CM_ROPE_BACKWARD] = rope_backward,
    [CM_CROSS_ENTROPY] = cross_entropy,
    [CM_CROSS_ENTROPY_BACKWARD] = cross_entropy_backward,
    [CM_EMBEDDING] = embedding,
    [CM_EMBEDDING_BACKWARD] = embedding_backward,
    [CM_ADAMW] = adamw,
    [CM_RMSNORM_ROPE] = rmsnorm_rope,
    [CM_ADD] = add,
    [CM_MERGE_LOSSES] = merge_losses,
};

static void sum_scratch_rows(const struct cm_layer_call *call, int count)
{
    const float *rows = call->t.workspace;
    SWEEP(at, call->layer.width, false, {
        floats sum = {0};
        for (int i = 0; i < count; i++)
            sum += get(at, rows + i * cm_padded_width(&call->layer));
        keep(at, call->t.dweight, call->t.accumulate ? get(at, call->t.dweight) + sum : sum);
    });
}

void CM_SIMD_NAME(cm_layer_cpu)(const void *arguments)
{
    const struct cm_layer_cpu_call *cpu = arguments;
    const struct cm_layer_call *call = &cpu->call;
    const struct cm_layer *layer = &call->layer;
    int64_t rows = layer->op == CM_EMBEDDING_BACKWARD ? layer->vocab : layer->rows;
    int threads = rows * layer->width < PARALLEL_ELEMENTS ? 1 : omp_get_max_threads();
    if (layer->op == CM_ADD)
        rows = cm_pieces(rows * layer->width, CM_LINE_FLOATS);
        /* So that no share is empty. */
#pragma omp parallel num_threads(threads < rows ? threads : (int)rows)
    {
        int thread = omp_get_thread_num(), team = omp_get_num_threads();
        float *scratch = layer->op == CM_ADD
                             ? NULL
                             : (float *)call->t.workspace + thread * cm_padded_width(layer);
        kernels[layer->op]((struct share){call->t, call, rows * thread / team,
                                          rows * (thread + 1) / team, layer->width, cpu->streaming,
                                          scratch});
        fence_streaming();
        if (thread == 0)
            threads = team;
    }
    if (layer->op == CM_RMSNORM_BACKWARD)
        sum_scratch_rows(call, threads);
}
