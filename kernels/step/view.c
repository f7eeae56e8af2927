#include "kernels/step/view.h"

#include "kernels/counts.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum { RUN = 256 };

/* Inlined with a constant type, so that the loop has no branch. */
static inline __attribute__((always_inline)) void widen(enum cm_dtype dtype, const void *from,
                                                        double *to, int64_t count)
{
#pragma omp simd
    for (int64_t i = 0; i < count; i++)
        to[i] = cm_load(dtype, from, i);
}

/* The elements land at the end of `values`, so that widening never overtakes them. */
void cm_view_read(struct cm_stream *stream, const struct cm_view *w, double *values)
{
    const struct cm_device_ops *ops = stream->device->ops;
    int64_t count = w->rows * w->width, size = cm_dtype_size(w->dtype);
    const char *from = (const char *)w->tensor + w->first * size;
    char *landed = (char *)(values + count) - count * size;
    if (w->rows == 1 || w->width == w->stride)
        ops->download(stream, landed, from, count * size);
    else
        ops->download_rows(stream, landed, from, w->width * size, w->stride * size, w->rows);

    for (int64_t done = 0; done < count; done += RUN) {
        double run[RUN];
        int64_t length = cm_smaller(RUN, count - done);
        memcpy(run, landed + done * size, length * size);
        if (w->dtype == CM_BF16)
            widen(CM_BF16, run, values + done, length);
        else if (w->dtype == CM_FP32)
            widen(CM_FP32, run, values + done, length);
        else
            widen(w->dtype, run, values + done, length);
    }
}

struct cm_extent cm_choose_extent(struct cm_audit_turn *turn, int64_t total, int64_t wanted)
{
    int64_t count = wanted < 1 ? 1 : cm_smaller(wanted, total), last = total - count;
    uint64_t draw = turn->key = cm_hash(turn->key, turn->number);
    if (turn->number % 8 == 0 || draw >> 60 == 0)
        return (struct cm_extent){last, count};
    /* It may hang over either end, and is then moved in. No index is less likely than another. */
    int64_t first = (int64_t)(draw % (uint64_t)(total + count - 1)) - (count - 1);
    return (struct cm_extent){turn->number % 8 == 4 || first < 0 ? 0 : cm_smaller(first, last),
                              count};
}

bool cm_turn_affords(struct cm_audit_turn *turn, int64_t cost, int64_t affordable)
{
    /* Odd, so that it does not keep meeting the same one of a layer's two norms. */
    int64_t period = cost <= affordable ? 1 : cm_pieces(cost, affordable) | 1;
    if (turn->number % period)
        return false;
    turn->number /= period;
    return true;
}

void cm_view_wrong(struct cm_case *c, const char *where, const struct cm_view *w, int64_t i,
                   double expected, double actual)
{
    int64_t index = w->first + i / w->width * w->stride + i % w->width;
    if (!isfinite(expected))
        cm_fail(c, "%s: the inputs to %s[%" PRId64 "] are not finite", where, w->name, index);
    else if (isinf(actual) && fabs(expected) > (w->dtype == CM_FP16 ? 65504 : FLT_MAX))
        cm_fail(c, "%s: %s[%" PRId64 "] should be %.9g, which %s cannot hold", where, w->name,
                index, expected, cm_element_names[w->dtype]);
    else
        cm_wrong_because(c, w->name, index, expected, actual,
                         "%s: %s[%" PRId64 "] is %.9g, expected %.9g", where, w->name, index,
                         isnan(actual) ? NAN : actual, expected);
}
