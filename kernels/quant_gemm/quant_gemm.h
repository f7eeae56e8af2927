/*
 * C = A W^T with quantised weights. A is m x k and C is m x n, both dense and row-major. W is n x
 * k, and each weight is a small integer times the scale of its group: `group_size` neighbours along
 * k. A row of A is called a token, and a row of W a feature.
 */
#ifndef CM_QUANT_GEMM_H
#define CM_QUANT_GEMM_H

#include <clustermark/plugged.h>

#include "kernels/counts.h"

/* Weights are packed in panels of so many features, with k padded to a multiple of the depth. */
enum { CM_QUANT_PANEL = 128, CM_QUANT_DEPTH = 128, CM_QUANT_SMALLEST_GROUP = 32 };

struct cm_quant_gemm {
    enum cm_dtype dtype; /* of A, C and the scales */
    int bits;            /* 4 or 8 */
    int64_t group_size;  /* a power of two, and not below the smallest */
    int64_t m, n, k;     /* each at most 2^24 */
};

static inline int64_t cm_quant_padded_k(const struct cm_quant_gemm *p)
{
    return cm_pieces(p->k, CM_QUANT_DEPTH) * CM_QUANT_DEPTH;
}

static inline int64_t cm_quant_padded_groups(const struct cm_quant_gemm *p)
{
    return cm_pieces(cm_quant_padded_k(p), p->group_size);
}

/* A packed panel has its integers, and then its scales as [group][feature]. */
static inline int64_t cm_quant_code_bytes(const struct cm_quant_gemm *p)
{
    return CM_QUANT_PANEL * cm_quant_padded_k(p) * p->bits / 8;
}

static inline int64_t cm_quant_panel_bytes(const struct cm_quant_gemm *p)
{
    return cm_quant_code_bytes(p) +
           CM_QUANT_PANEL * cm_quant_padded_groups(p) * cm_dtype_size(p->dtype);
}

/* All are aligned to 64 bytes. */
struct cm_quant_operands {
    const void *a, *panels;
    void *c;
    void *workspace; /* may hold anything */
};

struct cm_quant_impl {
    struct cm_impl impl;
    bool (*supports)(const struct cm_quant_gemm *, const struct cm_device_info *,
                     struct cm_error *why);
    int64_t (*workspace_bytes)(const struct cm_quant_gemm *, const struct cm_device_info *);
    /*
     * On the host: lays out one panel's integers, given as [feature][padded k], in a way that does
     * not depend on m. They are signed, and fit in `bits`.
     */
    void (*pack)(const struct cm_quant_gemm *, const int8_t *codes, uint32_t *packed);
    /* Optional. The case owns the plan, which is not to be used by two streams at once. */
    void *(*plan)(struct cm_case *, const struct cm_quant_gemm *);
    void (*launch)(void *plan, struct cm_stream *, const struct cm_quant_gemm *,
                   const struct cm_quant_operands *);
};

extern const struct cm_quant_impl cm_quant_simd, cm_quant_mma, cm_quant_plugin;

/* ---- The weights: a function of a key, like every other input ---- */

struct cm_quant_weights {
    struct cm_quant_gemm problem;
    uint64_t key;
};

/* One feature's k weights before quantisation. They depend on neither `bits` nor `group_size`. */
void cm_quant_real_row(const struct cm_quant_weights *, int64_t feature, float *real);
/* Rounds them to the nearest integers, with scales that the type holds exactly. */
void cm_quantise_row(const struct cm_quant_gemm *, const float *real, int8_t *codes, float *scales);
/* In `setup`: quantises and packs all the weights into a prepared buffer of bytes. */
void cm_quant_fill(struct cm_case *, const struct cm_quant_weights *, const struct cm_quant_impl *,
                   const struct cm_buffer *panels);

/* For a plug-in. The first gives the buffer its size, and the workspace; it may skip the case. */
struct cm_buffer *cm_quant_plugin_plan(struct cm_case *, const struct cm_quant_gemm *,
                                       struct cm_buffer *weights);
void cm_quant_plugin_fill(struct cm_case *, const struct cm_quant_weights *,
                          const struct cm_buffer *weights);

/* The check of one output. Zero-initialise it and set the first three members. */
struct cm_quant_check {
    struct cm_quant_weights weights;
    struct cm_pattern a;
    const struct cm_buffer *c;

    float *activations;
    double *projections, *scales;
};

/* Covers every element. docs/quant-gemm.md gives the smallest error that it is sure to see. */
void cm_quant_verify(struct cm_case *, struct cm_quant_check *);
/*
 * Blocks; call it after the check. The root mean square of sampled elements' errors over that of
 * their values, against the product with the weights as they were before quantisation.
 */
double cm_quant_relative_error(struct cm_case *, const struct cm_quant_check *);

#endif
