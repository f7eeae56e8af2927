#include "kernels/simd.h"
#include "kernels/stream/cpu.h"

#include <omp.h>

enum { LINE_BYTES = 64, LINE_VECTORS = LINE_BYTES / CM_SIMD_BYTES };
/* Fewer lines than this are not worth waking the other threads for. */
enum { PARALLEL_LINES = 1024 };

#define APPLY(op, b, c)                                                                            \
    ((op) == CM_COPY    ? (b)                                                                      \
     : (op) == CM_SCALE ? (b) * (float)CM_STREAM_SCALAR                                            \
     : (op) == CM_ADD   ? (b) + (c)                                                                \
                        : (b) + (c) * (float)CM_STREAM_SCALAR)

/* The last three are constants, so each combination becomes a loop of its own. */
CM_SIMD_INLINE void run_lines(const struct cm_stream_loop *loop, int64_t first, int64_t end,
                              enum cm_stream_op op, bool wide, bool streaming)
{
    floats *a = loop->a;
    const floats *b = loop->b, *c = loop->c;
    for (int64_t line = first; line < end; line++) {
        CM_UNROLL
        for (int64_t i = line * LINE_VECTORS; i < (line + 1) * LINE_VECTORS; i++) {
            floats value =
                wide ? (floats)APPLY(op, (doubles)b[i], (doubles)c[i]) : APPLY(op, b[i], c[i]);
            if (streaming)
                store_streaming(&a[i], value);
            else
                a[i] = value;
        }
    }
    if (streaming)
        fence_streaming();
}

CM_SIMD_INLINE void run_op(const struct cm_stream_call *call, int64_t first, int64_t end,
                           enum cm_stream_op op)
{
    bool wide = call->loop.dtype == CM_FP64;
    if (wide && call->streaming)
        run_lines(&call->loop, first, end, op, true, true);
    else if (wide)
        run_lines(&call->loop, first, end, op, true, false);
    else if (call->streaming)
        run_lines(&call->loop, first, end, op, false, true);
    else
        run_lines(&call->loop, first, end, op, false, false);
}

static void run_share(const struct cm_stream_call *call, int64_t first, int64_t end)
{
    if (call->loop.op == CM_COPY)
        run_op(call, first, end, CM_COPY);
    else if (call->loop.op == CM_SCALE)
        run_op(call, first, end, CM_SCALE);
    else if (call->loop.op == CM_ADD)
        run_op(call, first, end, CM_ADD);
    else
        run_op(call, first, end, CM_TRIAD);
}

void CM_SIMD_NAME(cm_stream_cpu)(const void *arguments)
{
    const struct cm_stream_call *call = arguments;
    const struct cm_stream_loop *loop = &call->loop;
    int64_t per_line = LINE_BYTES / cm_dtype_size(loop->dtype), lines = loop->count / per_line;
    if (lines < PARALLEL_LINES || omp_get_max_threads() == 1) {
        run_share(call, 0, lines);
    } else {
#pragma omp parallel
        run_share(call, lines * omp_get_thread_num() / omp_get_num_threads(),
                  lines * (omp_get_thread_num() + 1) / omp_get_num_threads());
    }

    for (int64_t i = lines * per_line; i < loop->count; i++) {
        if (loop->dtype == CM_FP64)
            ((double *)loop->a)[i] =
                APPLY(loop->op, ((const double *)loop->b)[i], ((const double *)loop->c)[i]);
        else
            ((float *)loop->a)[i] =
                APPLY(loop->op, ((const float *)loop->b)[i], ((const float *)loop->c)[i]);
    }
}
