/* The CPU kernels that gather rows of a table, and scatter their gradients. */
#ifndef CM_LAYERS_SIMD_EMBEDDING_H
#define CM_LAYERS_SIMD_EMBEDDING_H

#include "kernels/layers/simd_share.h"

#include <omp.h>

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

#endif
