/*
 * A plug-in, as an implementation of quant_gemm.h. The buffer of weights has no panels: it holds
 * what the plug-in packed, or else plugin.h's weights and then its scales.
 */
#include "kernels/quant_gemm/quant_gemm.h"

#include <omp.h>
#include <stdlib.h>

enum { ALIGNMENT = 64 };

struct plan {
    struct cm_plugged *plugged;
    bool packs;
};

static struct clustermark_quant_gemm arguments_of(const struct cm_quant_gemm *p)
{
    return (struct clustermark_quant_gemm){
        cm_plugged_type(p->dtype), p->bits, p->m, p->n, p->k, p->group_size};
}

static int64_t row_bytes(const struct cm_quant_gemm *p)
{
    return cm_pieces(p->k * p->bits, 8);
}

static int64_t scales_at(const struct cm_quant_gemm *p)
{
    return cm_pieces(p->n * row_bytes(p), ALIGNMENT) * ALIGNMENT;
}

static int64_t plain_bytes(const struct cm_quant_gemm *p)
{
    return scales_at(p) + p->n * cm_pieces(p->k, p->group_size) * cm_dtype_size(p->dtype);
}

static int64_t packed_bytes(struct cm_case *c, const struct cm_quant_gemm *p)
{
    struct clustermark_quant_gemm arguments = arguments_of(p);
    return cm_plugged_packed_bytes(c, &arguments);
}

/* The plug-in itself is asked by the next. */
static bool supports(const struct cm_quant_gemm *p, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)p, (void)info, (void)why;
    return true;
}

struct cm_buffer *cm_quant_plugin_plan(struct cm_case *c, const struct cm_quant_gemm *p,
                                       struct cm_buffer *weights)
{
    struct clustermark_quant_gemm arguments = arguments_of(p);
    int64_t packed = packed_bytes(c, p);
    weights->count = packed ? packed : plain_bytes(p);
    return cm_plugged_plan(c, &arguments);
}

/* Into zeroed memory. `real` has room for a row and then its scales. */
static void make_row(const struct cm_quant_weights *w, int64_t row, float *real, int8_t *codes,
                     uint8_t *plain)
{
    const struct cm_quant_gemm *p = &w->problem;
    int64_t groups = cm_pieces(p->k, p->group_size);
    uint8_t *bytes = plain + row * row_bytes(p);
    cm_quant_real_row(w, row, real);
    cm_quantise_row(p, real, codes, real + p->k);
    for (int64_t l = 0; l < p->k; l++)
        bytes[l * p->bits / 8] |= (codes[l] & ((1 << p->bits) - 1)) << l * p->bits % 8;
    for (int64_t group = 0; group < groups; group++)
        cm_store(p->dtype, plain + scales_at(p), row * groups + group, real[p->k + group]);
}

/* To free; NULL if memory ran out. */
static uint8_t *make_plain(const struct cm_quant_weights *w)
{
    const struct cm_quant_gemm *p = &w->problem;
    int64_t threads = omp_get_max_threads(), reals = p->k + cm_pieces(p->k, p->group_size);
    float *real = calloc(threads * reals, sizeof *real);
    int8_t *codes = calloc(threads, p->k);
    uint8_t *plain = real && codes ? calloc(plain_bytes(p), 1) : NULL;
#pragma omp parallel for
    for (int64_t row = 0; row < (plain ? p->n : 0); row++) {
        int own = omp_get_thread_num();
        make_row(w, row, real + own * reals, codes + own * p->k, plain);
    }
    free(real);
    free(codes);
    return plain;
}

void cm_quant_plugin_fill(struct cm_case *c, const struct cm_quant_weights *w,
                          const struct cm_buffer *buffer)
{
    const struct cm_quant_gemm *p = &w->problem;
    struct clustermark_quant_gemm arguments = arguments_of(p);
    bool packs = packed_bytes(c, p);
    uint8_t *plain = make_plain(w), *packed = packs ? calloc(buffer->count, 1) : NULL;
    if (!plain || (packs && !packed)) {
        cm_fail(c, "out of host memory for the weights");
    } else {
        arguments.weights = plain;
        arguments.scales = plain + scales_at(p);
        if (!packs || cm_plugged_pack(c, &arguments, packed))
            cm_write(c, buffer, 0, buffer->count, packs ? packed : plain);
    }
    free(plain);
    free(packed);
}

static void *plan(struct cm_case *c, const struct cm_quant_gemm *p)
{
    struct clustermark_quant_gemm arguments = arguments_of(p);
    struct plan *kept = cm_host_alloc(c, 1, sizeof *kept);
    if (kept)
        *kept = (struct plan){cm_plugged_prepare(c, &arguments, sizeof arguments),
                              packed_bytes(c, p) > 0};
    return kept;
}

static void launch(void *plan, struct cm_stream *stream, const struct cm_quant_gemm *p,
                   const struct cm_quant_operands *x)
{
    const struct plan *kept = plan;
    struct clustermark_quant_gemm arguments = arguments_of(p);
    arguments.a = x->a;
    arguments.c = x->c;
    if (kept->packs) {
        arguments.packed = x->panels;
    } else {
        arguments.weights = x->panels;
        arguments.scales = arguments.weights + scales_at(p);
    }
    cm_plugged_run(kept->plugged, stream, &arguments);
}

const struct cm_quant_impl cm_quant_plugin = {.supports = supports, .plan = plan, .launch = launch};
