/* The CPU kernels in which a result depends on few inputs, and the sharing of rows among threads.
 */
#include "kernels/counts.h"
#include "kernels/layers/simd_embedding.h"
#include "kernels/layers/simd_sums.h"

/* Fewer elements than this are not worth waking the other threads for. */
enum { PARALLEL_ELEMENTS = 1 << 14 };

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
