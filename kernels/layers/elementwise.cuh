/* Kernels in which each result depends on few inputs. */
#ifndef CM_LAYERS_ELEMENTWISE_CUH
#define CM_LAYERS_ELEMENTWISE_CUH

#include "kernels/layers/reductions.cuh"

static const int TILE_THREADS = 256;

CM_DEVICE float sigmoid(float x)
{
    return __fdividef(1, 1 + fast_exp2(x * -CM_LOG2_E));
}

template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(TILE_THREADS) swiglu_forward(cm_layer_call call)
{
    auto at = own_tile<N, DEPTH>(call.layer.rows, call.layer.width);
    auto gate = load<DTYPE>(at, call.t.gate), x = load<DTYPE>(at, call.t.x);
    store<DTYPE>(at, call.t.y, [&](int i) { return x[i] * gate[i] * sigmoid(gate[i]); });
}

template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(TILE_THREADS) swiglu_backward(cm_layer_call call)
{
    auto at = own_tile<N, DEPTH>(call.layer.rows, call.layer.width);
    auto gate = load<DTYPE>(at, call.t.gate), dy = load<DTYPE>(at, call.t.dy);
    auto x = load<DTYPE>(at, call.t.x);
    float open[N * DEPTH];
    CM_EACH (i, at.SIZE)
        open[i] = sigmoid(gate[i]);
    store<DTYPE>(at, call.t.dx, [&](int i) { return dy[i] * open[i] * gate[i]; });
    store<DTYPE>(at, call.t.dgate,
                 [&](int i) { return dy[i] * open[i] * x[i] * (1 + gate[i] * (1 - open[i])); });
}

template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(TILE_THREADS) cross_entropy_backward(cm_layer_call call)
{
    auto at = own_tile<N, DEPTH>(call.layer.rows, call.layer.width);
    auto x = load<DTYPE>(at, call.t.x);
    online_softmax row = {call.t.lse[at.row] * CM_LOG2_E};
    float dloss = call.t.dloss[at.row];
    int token = call.t.tokens[at.row];
    store<DTYPE>(at, call.t.dx, [&](int i) {
        return (row.exponential(x[i]) - (at.column(i) == token ? 1.0f : 0)) * dloss;
    });
}

static const int ADD_DEPTH = 2;

template <cm_dtype DTYPE, int N, int DEPTH>
CM_DEVICE void add_at(const place<N, DEPTH> &at, const cm_layer_operands &t)
{
    auto x = load<DTYPE>(at, t.x), addend = load<DTYPE>(at, t.addend);
    store<DTYPE>(at, t.y, [&](int i) { return x[i] + addend[i]; });
}

/* Whatever the shape, a block takes a tile. The last one takes the odd elements at the end too. */
template <cm_dtype DTYPE, int N>
static __global__ void __launch_bounds__(TILE_THREADS) add_tensors(cm_layer_call call)
{
    const int TILE = TILE_THREADS * ADD_DEPTH * N;
    int64_t left = call.layer.rows * call.layer.width - (int64_t)blockIdx.x * TILE;
    int length = left < TILE ? (int)left : TILE, whole = length / N * N;
    add_at<DTYPE>(place<N, ADD_DEPTH>{blockIdx.x, TILE, whole, true, 0}, call.t);
    if (whole < length)
        add_at<DTYPE>(place<1, 1>{blockIdx.x, TILE, length, true, whole}, call.t);
}

/* Correctly rounded roots and quotients would each bring a subroutine for the rare cases. */
CM_DEVICE float fast_sqrt(float x)
{
    asm("sqrt.approx.f32 %0, %0;" : "+f"(x));
    return x;
}

/* N suits the fp32 tensors, which are 24 of the 28 bytes. */
template <cm_dtype DTYPE, int N, int DEPTH, cm_dtype GRADIENT = DTYPE>
static __global__ void __launch_bounds__(TILE_THREADS) adamw_step(cm_layer_call call)
{
    const cm_adamw_factors &f = call.adamw;
    auto at = own_tile<N, DEPTH>(call.layer.rows, call.layer.width);
    auto g = load<GRADIENT>(at, call.t.gradient);
    auto mean = load<CM_FP32>(at, call.t.mean), variance = load<CM_FP32>(at, call.t.variance);
    auto master = load<CM_FP32>(at, call.t.master);
    float m[N * DEPTH], v[N * DEPTH], w[N * DEPTH];
    CM_EACH (i, at.SIZE) {
        m[i] = f.old_mean * mean[i] + f.new_mean * g[i];
        v[i] = f.old_variance * variance[i] + f.new_variance * g[i] * g[i];
        float direction = __fdividef(m[i], fast_sqrt(v[i]) + f.epsilon);
        w[i] = master[i] - (f.shrink * master[i] + f.stride * direction);
    }
    store<CM_FP32>(at, call.t.mean, [&](int i) { return m[i]; });
    store<CM_FP32>(at, call.t.variance, [&](int i) { return v[i]; });
    store<CM_FP32>(at, call.t.master, [&](int i) { return w[i]; });
    if (DTYPE != CM_FP32)
        store<DTYPE>(at, call.t.y, [&](int i) { return w[i]; });
}

/* A team turns so many heads of one position, which share their angles. */
static const int TEAM_HEADS = 4;

/* A thread holds a packet from the first half of each head, and its partner from the second. */
template <cm_dtype DTYPE, int N, bool NORMALISE>
CM_DEVICE void turn_heads(const cm_layer_call &call, const void *from, void *to, float direction)
{
    using part = packet<DTYPE, N>;
    const cm_layer &layer = call.layer;
    unsigned heads = layer.position_rows, teams = (heads + TEAM_HEADS - 1) / TEAM_HEADS;
    unsigned team = blockIdx.x * blockDim.y + threadIdx.y, position = team / teams;
    unsigned first = position * heads + team % teams * TEAM_HEADS;
    int half = (int)layer.width / 2;
    place<N, 1> at = {layer.first_position + position, layer.width, half, first < layer.rows, 0};
    auto head = [&](int h) {
        place<N, 1> own = at.in_row(first + h);
        own.present = at.present && first + h < (position + 1) * heads;
        return own;
    };
    auto second_half = [&](const void *tensor) {
        return (char *)tensor + half * part::ELEMENT_BYTES;
    };
    held<DTYPE, N, 1> a[TEAM_HEADS], b[TEAM_HEADS];
    auto load_tile = [&] {
        CM_EACH (h, TEAM_HEADS) {
            a[h] = load<DTYPE>(head(h), from);
            b[h] = load<DTYPE>(head(h), second_half(from));
        }
    };

    float squares[TEAM_HEADS] = {}, scale[TEAM_HEADS];
    do {
        if (NORMALISE)
            load_tile();
        CM_EACH (i, NORMALISE ? TEAM_HEADS * N : 0)
            squares[i / N] += a[i / N][i % N] * a[i / N][i % N] + b[i / N][i % N] * b[i / N][i % N];
    } while (at.advance());
    CM_EACH (h, TEAM_HEADS)
        scale[h] = NORMALISE ? inverse_rms(layer, squares[h]) : 1;
    if (!NORMALISE)
        load_tile();

    for (;; load_tile()) {
        auto cosine = load<CM_FP32>(at, call.t.angles),
             sine = load<CM_FP32>(at, call.t.angles + half);
        held<DTYPE, N, 1> a_weight, b_weight;
        if (NORMALISE) {
            a_weight = load<DTYPE>(at.in_row(0), call.t.weight);
            b_weight = load<DTYPE>(at.in_row(0), second_half(call.t.weight));
        }
        CM_EACH (h, TEAM_HEADS) {
            auto p = [&](int i) { return NORMALISE ? a[h][i] * scale[h] * a_weight[i] : a[h][i]; };
            auto q = [&](int i) { return NORMALISE ? b[h][i] * scale[h] * b_weight[i] : b[h][i]; };
            store<DTYPE>(head(h), to,
                         [&](int i) { return p(i) * cosine[i] - q(i) * (direction * sine[i]); });
            store<DTYPE>(head(h), second_half(to),
                         [&](int i) { return q(i) * cosine[i] + p(i) * (direction * sine[i]); });
        }
        if (!at.retreat())
            break;
    }
}

/* Both passes. */
template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(TILE_THREADS) rope_turn(cm_layer_call call)
{
    bool back = call.layer.op == CM_ROPE_BACKWARD;
    turn_heads<DTYPE, N, false>(call, back ? call.t.dy : call.t.x, back ? call.t.dx : call.t.y,
                                back ? -1 : 1);
}

template <cm_dtype DTYPE, int N, int DEPTH>
static __global__ void __launch_bounds__(TILE_THREADS) rmsnorm_rope(cm_layer_call call)
{
    turn_heads<DTYPE, N, true>(call, call.t.x, call.t.y, 1);
}

#endif
