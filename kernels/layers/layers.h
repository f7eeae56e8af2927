/*
 * A transformer's memory-bound operations, on tensors of `rows` x `width` elements. Arithmetic is
 * fp32 and each result is rounded once. The same call on the same device gives the same bits.
 */
#ifndef CM_LAYERS_H
#define CM_LAYERS_H

#include <clustermark/workload.h>

/* Sums run along a row unless it says otherwise. Gradients are written, not added to. */
enum cm_layer_op {
    CM_RMSNORM,                /* y = weight x / sqrt(mean(x^2) + epsilon) */
    CM_RMSNORM_BACKWARD,       /* dx and dweight, from x, weight and dy */
    CM_SOFTMAX,                /* y = exp(x) / sum(exp(x)) */
    CM_SOFTMAX_BACKWARD,       /* dx, from y and dy */
    CM_SWIGLU,                 /* y = x gate / (1 + exp(-gate)) */
    CM_SWIGLU_BACKWARD,        /* dx and dgate, from x, gate and dy */
    CM_ROPE,                   /* y: each pair x[i], x[i + width / 2] turned by its angle */
    CM_ROPE_BACKWARD,          /* dx, from dy and angles */
    CM_CROSS_ENTROPY,          /* lse = log(sum(exp(x))), and loss = lse - x[token] */
    CM_CROSS_ENTROPY_BACKWARD, /* dx, from x, tokens, lse and dloss */
    CM_EMBEDDING,              /* y = table[token] */
    CM_EMBEDDING_BACKWARD,     /* all of dtable, from tokens and dy */
    CM_ADAMW,                  /* updates master, mean and variance from gradient; y = master */
    CM_RMSNORM_ROPE,           /* the two in one pass */
    CM_ADD,                    /* y = x + addend; y may be either */
    /*
     * cross_entropy over a divided vocabulary. x is fp32 [width][2][rows]: the lse and then the
     * loss that each of `width` shares gave. Gives the lse and loss of the whole.
     */
    CM_MERGE_LOSSES,
};

/* As PyTorch has it: the decay is multiplied by the rate, and the first step is 1. */
struct cm_adamw {
    double rate, beta1, beta2, epsilon, decay;
    int64_t step;
};

struct cm_layer {
    enum cm_layer_op op;
    enum cm_dtype dtype;
    int64_t rows, width;

    float epsilon; /* rmsnorm */
    int64_t vocab; /* embedding: the table's rows */
    /*
     * rope: a row is a head, so `width` is even, and each position from `first_position` on has
     * `position_rows` of them (batch x heads), which divides `rows`.
     */
    int64_t first_position, position_rows;
    struct cm_adamw adamw;
    bool wide_gradient; /* dweight, dtable and gradient are fp32, whatever the type */
};

/*
 * Those that the operation names. The shape and type are the layer's, or noted. Each is 64-byte
 * aligned, or but for CM_ADD a whole number of its rows past that. Those of [rows], and the x of
 * CM_MERGE_LOSSES, may start at any element.
 */
struct cm_layer_operands {
    const void *x, *dy, *gate, *gradient, *addend;
    void *y;          /* softmax's backward pass only reads it, and adamw in fp32 does not use it */
    void *dx, *dgate; /* in cross_entropy, dx may be x */
    const void *weight, *table; /* [width] and [vocab][width] */
    void *dweight, *dtable;
    const float *angles; /* [position][width], from position 0: the cosines, then the sines */
    /*
     * [rows], each below `vocab`, or in cross_entropy below `width`. One that is -1 lies in another
     * share of the vocabulary: its table[token] and x[token] count as zero.
     */
    const int32_t *tokens;
    const float *dloss; /* [rows] */
    float *loss, *lse;  /* [rows] */
    float *master, *mean, *variance;
    void *workspace; /* needs no initial value */
    bool accumulate; /* dweight and dtable, which must be fp32, are added to */
};

struct cm_layer_impl {
    struct cm_impl impl;
    bool (*supports)(const struct cm_layer *, const struct cm_device_info *, struct cm_error *why);
    /* Only for a layer that it supports. */
    int64_t (*workspace_bytes)(const struct cm_layer *, const struct cm_device_info *);
    void (*launch)(struct cm_stream *, const struct cm_layer *, const struct cm_layer_operands *);
};

extern const struct cm_layer_impl cm_layer_simd, cm_layer_cuda;
extern const struct cm_impl *const cm_layer_impls[];

#endif
