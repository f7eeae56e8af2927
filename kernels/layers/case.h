/* What the workloads of layers.h share. Each gives its parameters and a `form` for each pass. */
#ifndef CM_LAYERS_CASE_H
#define CM_LAYERS_CASE_H

#include "kernels/layers/layers.h"

#include <clustermark/plugged.h>

#include <math.h>

/* The members of struct cm_layer_operands. */
enum tensor {
    NO_TENSOR,
    X,
    Y,
    DX,
    DY,
    GATE,
    DGATE,
    WEIGHT,
    DWEIGHT,
    TABLE,
    DTABLE,
    ANGLES,
    TOKENS,
    LOSS,
    DLOSS,
    LSE,
    GRADIENT,
    MASTER,
    MEAN,
    VARIANCE,
    TENSORS,
};

enum shape { MATRIX, ONE_ROW, ONE_COLUMN, ROW_FOR_EACH_TOKEN, ROW_FOR_EACH_POSITION };

struct operand {
    const char *name;
    size_t offset; /* of its address, in struct cm_layer_operands */
    enum shape shape;
    enum cm_dtype dtype;
    int64_t rows, width;
};
struct operand cm_layer_operand(const struct cm_layer *, enum tensor);

/* A result, and the size of the terms that made it, which bounds what fp32 may get wrong. */
struct exact {
    double value, terms;
};

static inline struct exact cm_exactly(double product)
{
    return (struct exact){product, fabs(product)};
}

/* Terms of either sign. Until the sum is finished, its `terms` is the sum of their squares. */
static inline void cm_add_term(struct exact *sum, double term)
{
    sum->value += term;
    sum->terms += term * term;
}

/* Its partial sums were about as large as the root of those squares, or as the whole. */
static inline struct exact cm_finish_sum(struct exact sum)
{
    return (struct exact){sum.value, sqrt(sum.terms + sum.value * sum.value)};
}

static inline void cm_finish_sums(struct exact *sums, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        sums[i] = cm_finish_sum(sums[i]);
}

/* Where a float64 reference gets its inputs and leaves its results, a row at a time. */
struct reference {
    struct cm_case *c;
    const struct cm_layer *layer;
    /* The row is good until another of the same tensor is asked for. */
    const double *(*input)(struct reference *, enum tensor, int64_t row);
    /* The same, for the reference to fill. DWEIGHT's is an unfinished sum, which it adds to. */
    struct exact *(*result)(struct reference *, enum tensor, int64_t row);
    struct exact *spare; /* a row for its own use */
    const void *survey;  /* the form's */
};

/* A row of an input that no pattern gives. */
typedef void cm_derivation(struct reference *, int64_t row, double *values);

enum { MOST_LISTED = 5 };

/* One pass of one operation. An output that is an input too is updated in place. */
struct form {
    enum cm_layer_op op;
    enum tensor inputs[MOST_LISTED], outputs[MOST_LISTED]; /* ended by NO_TENSOR */
    /* Works out one row of the first output, and of the others. Threads call it at once. */
    void (*reference)(struct reference *, int64_t row);
    /* Optional: what all rows need, worked out once. NULL means that the case has failed. */
    const void *(*survey)(struct reference *);
    int flops; /* for each of rows x width elements; an exponential or a root counts as one */
    bool sums_along, sums_down; /* a row, and a column */
    cm_derivation *derive[TENSORS];
    double scale[TENSORS]; /* of an input's pattern, unless it is 1 */
    enum tensor logits;    /* the one whose exponentials are taken, if any */
};

/* Goes through all the rows, on this thread, and finishes their sums. */
void cm_layer_reference(const struct form *, struct reference *);

/* Forward and then backward; for AdamW, in fp32 and then with a copy of the weights in 16 bits. */
extern const struct form cm_rmsnorm_forms[2], cm_softmax_forms[2], cm_swiglu_forms[2],
    cm_rope_forms[2], cm_cross_entropy_forms[2], cm_embedding_forms[2], cm_adamw_forms[2],
    cm_fusion_form;

struct tensor_state {
    enum cm_dtype dtype;
    int64_t rows, width;
    struct cm_pattern pattern;
    struct cm_buffer *buffer; /* NULL unless the form lists it */
};

struct layer_case {
    const struct form *form;
    struct cm_layer layer;
    struct tensor_state tensors[TENSORS];
    struct cm_buffer *workspace;
    struct cm_plugged *plugged; /* NULL unless the implementation is a plug-in */
    struct cm_buffer *between;  /* the tensor between a chain's two launches, if it has two */
    struct crew *crew;          /* see crew.h */
    double precision; /* what the arithmetic may leave, as a share of a result's `terms` */
};

extern const char *const cm_layer_pass_names[];

#define CM_LAYER_PASS_PARAM                                                                        \
    {                                                                                              \
        "pass", CM_CHOICE, "forward", NULL, "the result, or its gradients", cm_layer_pass_names    \
    }
#define CM_LAYER_DTYPE_PARAM                                                                       \
    {                                                                                              \
        "dtype", CM_CHOICE, "fp32", "bf16", "element type: fp32, and on GPUs fp16 and bf16",       \
            cm_dtype_names, 1u << CM_FP64 | 1u << CM_TF32 | CM_NARROW_DTYPES                       \
    }

#define CM_LAYER_WORKLOAD(its_name, its_summary, its_params, its_plan, its_enqueue)                \
    {                                                                                              \
        .name = (its_name), .summary = (its_summary), .kind = CM_SINGLE_DEVICE,                    \
        .params = (its_params), .impls = cm_layer_impls, .state_bytes = sizeof(struct layer_case), \
        .plan = (its_plan), .setup = cm_layer_setup, .enqueue = (its_enqueue),                     \
        .verify = cm_layer_verify, .follow = cm_layer_follow                                       \
    }

/* Declares the tensors and sets the work. The layer's `op` and `dtype` are filled in here. */
void cm_layer_plan(struct cm_case *, const struct form *, struct cm_layer);
void cm_layer_setup(struct cm_case *);
void cm_layer_follow(struct cm_case *, uint64_t change);
struct cm_layer_operands cm_layer_operands_now(const struct cm_case *);
void cm_layer_enqueue(struct cm_case *);
/* Compares every element with the reference. docs/memory-bound.md gives the limits. */
void cm_layer_verify(struct cm_case *);

/* A plug-in's part of those steps. */
void cm_layer_plugin_plan(struct cm_case *, struct layer_case *);
void cm_layer_plugin_setup(struct cm_case *, struct layer_case *);
void cm_layer_plugin_launch(struct cm_stream *, const struct layer_case *,
                            const struct cm_layer_operands *);

/* ---- In more than one reference ---- */

#define CM_LLAMA_EPSILON 1e-5f
/* Inputs to rmsnorm are as small as fresh embeddings, so that leaving epsilon out would show. */
#define CM_NORM_INPUT_SCALE 0x1p-6
/* Exponentials then span a factor of 3,000. */
#define CM_LOGIT_SCALE 4
/* As in training with fp16, it keeps the gradients of probabilities from underflow. */
#define CM_LOSS_SCALE 1024

/* 1 / sqrt(mean(x^2) + epsilon). */
double cm_inverse_rms(const struct cm_layer *, const double *x);
/* Leaves the row's softmax in `y`, and returns the logarithm of its sum of exponentials. */
double cm_softmax_row(const double *x, int64_t width, struct exact *y);
/* Tokens below `vocab`, of which cm_distinct_tokens differ. */
cm_derivation cm_derive_token;
int64_t cm_distinct_tokens(const struct cm_layer *);

#endif
