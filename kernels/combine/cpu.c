#include "kernels/combine/combine.h"

/* Fewer elements than this are not worth waking the other threads for. */
enum { PARALLEL_ELEMENTS = 1 << 14 };

static void combine(const void *arguments)
{
    const struct cm_combination p = *(const struct cm_combination *)arguments;
#pragma omp parallel for if (p.tokens * p.width >= PARALLEL_ELEMENTS)
    for (int64_t token = 0; token < p.tokens; token++) {
        float *y = (float *)p.y + token * p.width;
        memset(y, 0, p.width * sizeof *y);
        for (int64_t term = token * p.terms; term < (token + 1) * p.terms; term++) {
            const float *row = (const float *)p.rows + p.places[term] * p.width;
            float gate = p.gates[term];
#pragma omp simd
            for (int64_t i = 0; i < p.width; i++)
                y[i] += gate * row[i];
        }
    }
}

void cm_combine_cpu(struct cm_stream *stream, const struct cm_combination *combination)
{
    cm_cpu_launch(stream, combine, combination, sizeof *combination);
}
