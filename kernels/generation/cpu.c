#include "config.h"

#include "kernels/counts.h"
#include "kernels/generation/generation.h"

const struct cm_generation_impl *const cm_generation_impls[CM_BACKEND_COUNT] = {
    [CM_CPU] = &cm_generation_cpu,
#ifdef HAVE_CUDA
    [CM_CUDA] = &cm_generation_cuda,
#endif
};

/* With fewer elements, waking the other threads takes longer than the work. */
enum { LEAST_SHARED = 1 << 15 };

static void append_rows(const void *arguments)
{
    const struct cm_append *a = arguments;
    const struct cm_decode *p = &a->cache;
    int64_t rows = a->positions * a->requests, first = a->first_position ? *a->first_position : 0;
    size_t bytes = p->head_dim * sizeof(float);
#pragma omp parallel for schedule(static) if (rows * p->kv_heads * p->head_dim >= LEAST_SHARED)
    for (int64_t row = 0; row < rows; row++) {
        int64_t position = first + row / a->requests;
        int64_t page = a->table[row % a->requests * p->table_width + position / p->page_size];
        for (int64_t head = 0; head < p->kv_heads; head++) {
            int64_t from = row * p->kv_heads + head;
            int64_t to = (page * p->kv_heads + head) * p->page_size + position % p->page_size;
            memcpy((char *)a->cached_k + to * bytes, (const char *)a->k + from * bytes, bytes);
            memcpy((char *)a->cached_v + to * bytes, (const char *)a->v + from * bytes, bytes);
        }
    }
}

static uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static void nominate_parts(const void *arguments)
{
    const struct cm_choice *x = arguments;
    int64_t parts = cm_choice_parts(x->width), count = x->requests * parts;
#pragma omp parallel for schedule(static) if (x->requests * x->width >= LEAST_SHARED)
    for (int64_t i = 0; i < count; i++) {
        const float *row = (const float *)x->logits + i / parts * x->width;
        int64_t first = i % parts * CM_CHOICE_PART;
        uint64_t best = 0;
        for (int64_t j = first; j < cm_smaller(first + CM_CHOICE_PART, x->width); j++)
            best = larger(best, cm_candidate(row[j], (uint32_t)(x->share * x->width + j)));
        x->candidates[x->share * count + i] = best;
    }
}

static void choose_tokens(const void *arguments)
{
    const struct cm_choice *x = arguments;
    int64_t parts = cm_choice_parts(x->width);
    for (int64_t request = 0; request < x->requests; request++) {
        uint64_t best = 0;
        for (int64_t share = 0; share < x->shares; share++)
            for (int64_t part = 0; part < parts; part++)
                best = larger(best, x->candidates[(share * x->requests + request) * parts + part]);
        cm_elect(x, request, best);
    }
}

static void append(struct cm_stream *stream, const struct cm_append *a)
{
    cm_cpu_launch(stream, append_rows, a, sizeof *a);
}

static void nominate(struct cm_stream *stream, const struct cm_choice *x)
{
    cm_cpu_launch(stream, nominate_parts, x, sizeof *x);
}

static void choose(struct cm_stream *stream, const struct cm_choice *x)
{
    cm_cpu_launch(stream, choose_tokens, x, sizeof *x);
}

const struct cm_generation_impl cm_generation_cpu = {
    {"cpu", CM_CPU, .repeatable = true}, &cm_decode_simd, append, nominate, choose};
