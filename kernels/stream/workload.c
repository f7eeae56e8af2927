#include "config.h"

#include "kernels/stream/stream.h"

#include <clustermark/plugged.h>

#include <inttypes.h>
#include <stdio.h>

/* With shorter arrays, starting and ending take a share of the time. */
enum { LEAST_LIMIT_BYTES = 128 << 20 };

struct state {
    struct cm_tunable tunable; /* first, so that `describe` finds the rest */
    const struct cm_stream_impl *impl;
    struct cm_stream_loop loop;
    struct cm_buffer *a, *b, *c;
    struct cm_plugged *plugged; /* in place of `impl` */
};

static const struct cm_impl *const impls[] = {
    &cm_stream_simd.impl,
#ifdef HAVE_CUDA
    &cm_stream_cuda.impl,
#endif
    NULL,
};

static const char *const op_names[] = {"copy", "scale", "add", "triad", NULL};

static const struct cm_param params[] = {
    {"op", CM_CHOICE, "copy,scale,add,triad", .help = "a = b, a = 3 b, a = b + c or a = b + 3 c",
     .choices = op_names},
    {"dtype", CM_CHOICE, "fp64", .help = "element type", .choices = cm_dtype_names,
     .excluded = ~(1u << CM_FP64 | 1u << CM_FP32)},
    {"size", CM_BYTES, "128M", "1G", "bytes in each array, rounded down to whole elements"},
    {0},
};

static struct clustermark_stream plugin_arguments(const struct cm_stream_loop *loop)
{
    static const int32_t ops[] = {[CM_COPY] = CLUSTERMARK_COPY,
                                  [CM_SCALE] = CLUSTERMARK_SCALE,
                                  [CM_ADD] = CLUSTERMARK_ADD,
                                  [CM_TRIAD] = CLUSTERMARK_TRIAD};
    return (struct clustermark_stream){cm_plugged_type(loop->dtype),
                                       ops[loop->op],
                                       loop->count,
                                       CM_STREAM_SCALAR,
                                       loop->a,
                                       loop->b,
                                       loop->c};
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    enum cm_stream_op op = cm_param(c, "op");
    enum cm_dtype dtype = cm_param(c, "dtype");
    int64_t count = cm_param(c, "size") / cm_dtype_size(dtype);
    if (count == 0) {
        cm_skip(c, "%" PRId64 " bytes hold no %s element", cm_param(c, "size"),
                cm_dtype_names[dtype]);
        return;
    }
    s->loop = (struct cm_stream_loop){op, dtype, count};
    struct clustermark_stream arguments = plugin_arguments(&s->loop);
    if (cm_is_plugged(c))
        cm_plugged_plan(c, &arguments);
    else
        s->impl = (const struct cm_stream_impl *)c->impl;

    /* Integers two bits short of the type make every result exact. */
    struct cm_pattern b = cm_pattern(c, CM_INTEGER, dtype, 0);
    struct cm_pattern second = cm_pattern(c, CM_INTEGER, dtype, 1);
    b.bits -= 2;
    second.bits -= 2;
    s->a = cm_output(c, "a", dtype, count);
    s->b = cm_input(c, "b", dtype, count, b);
    s->c = op >= CM_ADD ? cm_input(c, "c", dtype, count, second) : NULL;

    c->checksums = CM_SOME_CHECKSUMS;
    static const int flops[] = {[CM_COPY] = 0, [CM_SCALE] = 1, [CM_ADD] = 1, [CM_TRIAD] = 2};
    c->work = (struct cm_work){(double)flops[op] * count,
                               (s->c ? 3.0 : 2.0) * count * cm_dtype_size(dtype), dtype};
    c->work.sets_limit =
        s->impl && !cm_param(c, "cache") && cm_param(c, "size") >= LEAST_LIMIT_BYTES;
}

static void describe(const struct cm_tunable *tunable, int candidate, char *text, size_t size)
{
    snprintf(text, size, "%s", ((const struct state *)tunable)->impl->variants[candidate]);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    if (cm_is_plugged(c)) {
        struct clustermark_stream arguments = plugin_arguments(&s->loop);
        s->plugged = cm_plugged_prepare(c, &arguments, sizeof arguments);
        return;
    }
    s->tunable = (struct cm_tunable){"variant", .describe = describe};
    while (s->impl->variants[s->tunable.candidates])
        s->tunable.candidates++;
    cm_tune(c, &s->tunable);
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    s->loop.a = cm_at(c, s->a, 0);
    s->loop.b = cm_at(c, s->b, 0);
    s->loop.c = s->c ? cm_at(c, s->c, 0) : NULL;
    if (s->plugged) {
        struct clustermark_stream arguments = plugin_arguments(&s->loop);
        cm_plugged_run(s->plugged, c->stream, &arguments);
    } else {
        s->impl->launch(c->stream, &s->loop, s->tunable.choice);
    }
}

/* Exact, so any wrong bit is seen. */
static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_expectation expected = {1, {s->b->pattern}};
    if (s->c)
        expected.term[expected.terms++] = s->c->pattern;
    if (s->loop.op == CM_SCALE || s->loop.op == CM_TRIAD)
        expected.term[expected.terms - 1].scale = CM_STREAM_SCALAR;
    cm_expect(c, s->a, &expected);
}

/* The verifier reads the buffers' own patterns. */
static void follow(struct cm_case *c, uint64_t change)
{
    (void)c;
    (void)change;
}

const struct cm_workload cm_stream_workload = {
    .name = "stream",
    .summary = "memory bandwidth: STREAM's copy, scale, add and triad",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .follow = follow,
};
