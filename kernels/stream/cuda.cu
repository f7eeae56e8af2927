extern "C" {
#include "kernels/stream/stream.h"
}

static const int THREADS = 256;

template <typename T> struct alignas(16) packet {
    static const int LENGTH = 16 / sizeof(T);
    T element[LENGTH];
};

template <cm_stream_op OP, typename T> static __device__ __forceinline__ T apply(T b, T c)
{
    const T scalar = CM_STREAM_SCALAR;
    return OP == CM_COPY ? b : OP == CM_SCALE ? scalar * b : OP == CM_ADD ? b + c : b + scalar * c;
}

/* Each thread has DEPTH 16-byte loads from each input in flight before it uses the first. */
template <cm_stream_op OP, typename T, int DEPTH>
static __global__ void __launch_bounds__(THREADS)
    stream_loop(packet<T> *__restrict__ a, const packet<T> *__restrict__ b,
                const packet<T> *__restrict__ c, int64_t count)
{
    const int LENGTH = packet<T>::LENGTH;
    int64_t packets = count / LENGTH, first = (int64_t)blockIdx.x * THREADS * DEPTH + threadIdx.x;
    packet<T> x[DEPTH], y[DEPTH];
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
        x[i] = y[i] = packet<T>();
        if (first + i * THREADS < packets) {
            x[i] = b[first + i * THREADS];
            if (OP >= CM_ADD)
                y[i] = c[first + i * THREADS];
        }
    }
#pragma unroll
    for (int i = 0; i < DEPTH; i++) {
#pragma unroll
        for (int j = 0; j < LENGTH; j++)
            x[i].element[j] = apply<OP>(x[i].element[j], y[i].element[j]);
        if (first + i * THREADS < packets)
            a[first + i * THREADS] = x[i];
    }

    if (first < count % LENGTH)
        a[packets].element[first] =
            apply<OP>(b[packets].element[first], OP >= CM_ADD ? c[packets].element[first] : 0);
}

template <cm_stream_op OP, typename T>
static void launch_typed(cudaStream_t stream, const cm_stream_loop *loop, int variant)
{
    auto kernel = variant == 0   ? stream_loop<OP, T, 1>
                  : variant == 1 ? stream_loop<OP, T, 2>
                                 : stream_loop<OP, T, 4>;
    int64_t per_block = (THREADS * packet<T>::LENGTH) << variant;
    unsigned blocks = (unsigned)((loop->count + per_block - 1) / per_block);
    kernel<<<blocks, THREADS, 0, stream>>>((packet<T> *)loop->a, (const packet<T> *)loop->b,
                                           (const packet<T> *)loop->c, loop->count);
}

template <typename T>
static void launch_op(cudaStream_t stream, const cm_stream_loop *loop, int variant)
{
    switch (loop->op) {
    case CM_COPY:
        return launch_typed<CM_COPY, T>(stream, loop, variant);
    case CM_SCALE:
        return launch_typed<CM_SCALE, T>(stream, loop, variant);
    case CM_ADD:
        return launch_typed<CM_ADD, T>(stream, loop, variant);
    case CM_TRIAD:
        return launch_typed<CM_TRIAD, T>(stream, loop, variant);
    }
}

static void launch(cm_stream *stream, const cm_stream_loop *loop, int variant)
{
    if (loop->dtype == CM_FP64)
        launch_op<double>((cudaStream_t)stream->native, loop, variant);
    else
        launch_op<float>((cudaStream_t)stream->native, loop, variant);
    cm_cuda_check(stream->device, cudaGetLastError(), "the stream kernel");
}

static const char *const variants[] = {"16 bytes a thread", "32 bytes a thread",
                                       "64 bytes a thread", NULL};

const cm_stream_impl cm_stream_cuda = {{"cuda", CM_CUDA, NULL, NULL, true}, variants, launch};
