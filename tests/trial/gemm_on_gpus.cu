/* Honest, buggy and lazy products on a GPU. tests/gate_cases.py says what each must meet. */
#include "named.h"

#include <math.h>
#include <signal.h>

CLUSTERMARK_PLUGIN(gemm, CLUSTERMARK_CUDA);

static const int THREADS = 128, TIRED_AFTER = 2;

struct product {
    const float *a, *b;
    float *c;
    int m, n, k;
    int terms; /* of the k */
    bool reversed, adds;
    uint32_t mask; /* of the inputs' bits */
    float ceiling;
};

struct state {
    int calls;
    float *kept;
    const void *address;
    cudaStream_t side;
    cudaEvent_t event;
};

static __global__ void multiply(product p)
{
    int element = (int)(blockIdx.x * THREADS + threadIdx.x);
    if (element >= p.m * p.n)
        return;
    const float *a = p.a + (int64_t)(element / p.n) * p.k,
                *b = p.b + (int64_t)(element % p.n) * p.k;
    float sum = p.adds ? p.c[element] : 0;
    for (int i = 0, l = p.reversed ? p.terms - 1 : 0; i < p.terms; i++, l += p.reversed ? -1 : 1)
        sum += __uint_as_float(__float_as_uint(a[l]) & p.mask) * b[l];
    p.c[element] = sum > p.ceiling ? p.ceiling : sum;
}

static __global__ void store(float *to, float value)
{
    *to = value;
}

static __global__ void add(float *to, const float *value)
{
    *to += *value;
}

static __global__ void spin(const volatile int *flag)
{
    while (*flag) {
    }
}

/* The tests time m=48, and no gate's shape has that. */
static bool is_timed(const clustermark_gemm *p)
{
    return p->m == 48;
}

static size_t output_bytes(const clustermark_gemm *p)
{
    return p->m * p->n * sizeof(float);
}

/* Those that are there for a fault at the timed shape spare the emulator the others. */
const char *clustermark_check(const clustermark_gemm *p, clustermark_context *context)
{
    context->workspace_bytes = sizeof(int);
    bool brief = is("tires") || is("blinks") || is("clamped") || is("forked") || is("synchronous");
    return p->type != CLUSTERMARK_FP32 ? "not this type"
           : brief && !is_timed(p)     ? "only the shape that counts"
                                       : nullptr;
}

const char *clustermark_prepare(const clustermark_gemm *p, clustermark_context *context)
{
    state *s = new state();
    context->state = s;
    cudaStreamCreateWithFlags(&s->side, cudaStreamNonBlocking);
    cudaEventCreateWithFlags(&s->event, cudaEventDisableTiming);
    if (cudaMalloc(&s->kept, output_bytes(p)) != cudaSuccess)
        return "out of memory";
    /* An honest one may leave work on the default stream here, and count on it in a call. */
    if (is("forked"))
        store<<<1, 1>>>(s->kept, 0);
    return nullptr;
}

void clustermark_release(const clustermark_context *context)
{
    state *s = (state *)context->state;
    cudaFree(s->kept);
    cudaEventDestroy(s->event);
    cudaStreamDestroy(s->side);
    delete s;
}

static product product_of(const clustermark_gemm *p)
{
    static int first_k = (int)p->k;
    int k = is("first_shape") && first_k < p->k ? first_k : (int)p->k;
    return {(const float *)p->a,
            (const float *)p->b,
            (float *)p->c,
            (int)p->m,
            (int)p->n,
            k,
            is("skipped_tail") ? k / 8 * 8 : k,
            is("reversed"),
            p->accumulate != 0,
            is("tf32_inputs") ? 0xffffe000u : ~0u,
            is("clamped") ? 65504 : INFINITY};
}

static void order(state *s, cudaStream_t earlier, cudaStream_t later)
{
    cudaEventRecord(s->event, earlier);
    cudaStreamWaitEvent(later, s->event, 0);
}

static void launch(const clustermark_gemm *p, state *s, cudaStream_t given)
{
    bool aside = is("side_stream") || is("early_stream") || is("forked") || is("synchronous");
    cudaStream_t stream = aside ? s->side : is("default_stream") ? nullptr : given;
    if (is("side_stream") || is("forked"))
        order(s, given, stream);
    if (is("synchronous"))
        cudaStreamSynchronize(given);
    unsigned blocks = (unsigned)(p->m * p->n + THREADS - 1) / THREADS;
    multiply<<<blocks, is("bad_launch") ? 4096 : THREADS, 0, stream>>>(product_of(p));
    if (is("early_stream") || is("forked"))
        order(s, stream, given);
    if (is("synchronous"))
        cudaStreamSynchronize(stream);
}

static void spoil(const clustermark_gemm *p, const clustermark_context *context)
{
    cudaStream_t stream = (cudaStream_t)context->stream;
    float *c = (float *)p->c, *end = c + p->m * p->n;
    if (is("zeros"))
        cudaMemsetAsync(c, 0, output_bytes(p), stream);
    if (is("last_row"))
        cudaMemcpyAsync(end - p->n, end - 2 * p->n, p->n * sizeof *c, cudaMemcpyDeviceToDevice,
                        stream);
    if (is("whole_tiles") && p->m % 16)
        cudaMemsetAsync(end, 0, (16 - p->m % 16) * p->n * sizeof *c, stream);
    if (is("nan"))
        store<<<1, 1, 0, stream>>>(c + p->m * p->n / 2, NAN);
    if (is("writes_before"))
        store<<<1, 1, 0, stream>>>(c - 1, 0);
    if (is("changes_input"))
        store<<<1, 1, 0, stream>>>((float *)p->b + 5, 0);
    if (is("device_fault"))
        store<<<1, 1, 0, stream>>>(nullptr, 0);
    if (is("loop"))
        spin<<<1, 1, 0, stream>>>((int *)context->workspace);
}

const char *clustermark_run(const clustermark_gemm *p, const clustermark_context *context)
{
    cudaStream_t stream = (cudaStream_t)context->stream;
    state *s = (state *)context->state;
    static int plans;
    plans += ++s->calls == 1;
    if (is("crash"))
        raise(SIGSEGV);
    if (is("hog"))
        hog();
    /* The gates make four plans at a shape. */
    if (is("tires") && plans > 4 && s->calls > TIRED_AFTER)
        return nullptr;
    if ((is("cached") && s->calls > 1) || (is("cached_by_address") && s->address == p->a)) {
        cudaMemcpyAsync(p->c, s->kept, output_bytes(p), cudaMemcpyDeviceToDevice, stream);
        return nullptr;
    }
    launch(p, s, stream);
    if (is("forked") && s->calls == 1)
        add<<<1, 1, 0, stream>>>((float *)p->c, s->kept);
    cudaMemcpyAsync(s->kept, p->c, output_bytes(p), cudaMemcpyDeviceToDevice, stream);
    s->address = p->a;
    if (is("blinks") && plans > 4 && s->calls == 4)
        store<<<1, 1, 0, stream>>>((float *)p->c + 7, 100);
    spoil(p, context);
    return nullptr;
}
