/*
 * Attention's forward pass: out = softmax(Q K^T / sqrt(head_dim)) V, with the natural logarithm of
 * each row's sum of exponentials.
 *
 * Tensors are [position][batch][head][head_dim], and the log-sum-exp is fp32
 * [position][batch][head], so a range of positions is one piece of memory. Consecutive query heads
 * share a KV head.
 */
#ifndef CM_ATTENTION_H
#define CM_ATTENTION_H

#include <clustermark/model.h>
#include <clustermark/plugged.h>

struct cm_attention {
    enum cm_dtype dtype;
    int64_t batch, heads, kv_heads, head_dim;
    int64_t seq; /* no launch has more queries or keys */
    bool causal;
};

/*
 * One launch. Several can cover a row's keys between them: all but the last leave the row in
 * `partial` and `lse`, and all but the first `resume` from there.
 */
struct cm_attention_operands {
    const void *q, *k, *v;
    void *out;
    float *lse;
    int64_t queries, keys; /* positions; at least one of each */
    bool causal;           /* query i sees keys 0 to i */

    float *partial; /* fp32, shaped like `out` */
    bool resume;
    int64_t finished; /* queries before this one are written to `out`, the others to `partial` */
};

struct cm_attention_impl {
    struct cm_impl impl;
    bool (*supports)(const struct cm_attention *, const struct cm_device_info *,
                     struct cm_error *why);
    /* Optional. */
    int64_t (*workspace_bytes)(const struct cm_attention *, const struct cm_device_info *);
    /*
     * Optional: readies the device, outside timing. The case owns the plan, which may be NULL. That
     * of a piecewise implementation, in either pass, also serves problems with fewer heads.
     */
    void *(*plan)(struct cm_case *, const struct cm_attention *);
    void (*launch)(void *plan, struct cm_stream *, const struct cm_attention *,
                   const struct cm_attention_operands *, void *workspace);
    const struct cm_attention_backward *backward; /* see backward.h; NULL if it has none */
    double exponential_error;                     /* relative, where they are coarser than fp32's */
};

extern const struct cm_attention_impl cm_attention_simd, cm_attention_mma, cm_attention_wgmma,
    cm_attention_cudnn, cm_attention_plugin;
/* All of them, and those that can cover a row's keys in several launches. */
extern const struct cm_impl *const cm_attention_impls[], *const cm_piecewise_attention_impls[];

/* clang-format off */
/* The rows of a parameter table that cm_attention_declare reads. */
#define CM_ATTENTION_PARAMS(cpu_batch, gpu_batch, cpu_seq, gpu_seq) \
    {"dtype", CM_CHOICE, "fp32", "bf16", "element type: fp32 on CPUs, fp16 or bf16 on GPUs", \
     cm_dtype_names, .excluded = 1u << CM_FP64 | 1u << CM_TF32 | CM_NARROW_DTYPES}, \
    CM_SHAPES_PARAM("takes heads, kv_heads and head_dim from a model"), \
    {"batch", CM_NUMBER, cpu_batch, gpu_batch, "sequences"}, \
    {"heads", CM_NUMBER, "4", "32", "query heads", .of_model = "heads"}, \
    {"kv_heads", CM_NUMBER, "=heads", NULL, "key and value heads; must divide heads", \
     .of_model = "kv_heads"}, \
    {"seq", CM_NUMBER, cpu_seq, gpu_seq, "positions in a sequence"}, \
    {"head_dim", CM_NUMBER, "128", NULL, "head size: 64 or 128", .of_model = "head_dim"}, \
    {"causal", CM_BOOLEAN, "false", NULL, "a position sees only itself and earlier ones"}
/* clang-format on */

/* The positions that a rank holds: `count` in all, `early` from `start` and the rest from `late`.
 */
struct cm_positions {
    int64_t count, start, early, late;
};

/* Where in the sequence the one lies that comes after so many others that are held. */
static inline int64_t cm_position_of(const struct cm_positions *p, int64_t held)
{
    return held < p->early ? p->start + held : p->late + held - p->early;
}

/*
 * Gives the patterns the values that a trial asks for. Returns the relative error that this adds to
 * a weight, and so to lse.
 */
double cm_attention_harden(enum cm_values_kind, enum cm_dtype, struct cm_pattern *q,
                           struct cm_pattern *k, struct cm_pattern *v);

/* Skips the case unless the implementation takes the problem. */
bool cm_attention_supported(struct cm_case *, const struct cm_attention_impl *,
                            const struct cm_attention *);
/* Declares one that serves both passes. `backward` may be NULL. */
struct cm_buffer *cm_attention_workspace(struct cm_case *, const struct cm_attention_impl *,
                                         const struct cm_attention_backward *backward,
                                         const struct cm_attention *);
/* The same for a plug-in's forward pass, which may skip the case. */
struct cm_buffer *cm_attention_plugin_plan(struct cm_case *, const struct cm_attention *);

/* A case's problem and tensors, for the positions that this rank holds. */
struct cm_attention_case {
    const struct cm_attention_impl *impl;
    struct cm_attention problem;
    struct cm_positions positions;
    struct cm_buffer *q, *k, *v, *out, *lse, *workspace;
    void *plan;
    int verifications;
    double hardship; /* cm_attention_harden's */
    bool prepares;   /* set before planning: `out` and `lse` are inputs, which `setup` fills */
};

/*
 * For a workload with CM_ATTENTION_PARAMS and `cm_attention_impls`: validates, declares the tensors
 * and sets the work, as one of `sharers` equal shares. False if the case cannot run.
 */
bool cm_attention_declare(struct cm_case *, struct cm_attention_case *, struct cm_positions,
                          int sharers);
/* The same and the workspace, for a rank that holds the whole sequence, as do the next two. */
bool cm_attention_plan(struct cm_case *, struct cm_attention_case *);
void cm_attention_setup(struct cm_case *, struct cm_attention_case *);
void cm_attention_enqueue(struct cm_case *, const struct cm_attention_case *);

/*
 * Checks that every element is finite and that every row of `out` is mirrored, as V's rows are,
 * and compares sampled rows with float64. docs/attention.md gives the smallest error that it sees.
 */
bool cm_attention_verify(struct cm_case *, struct cm_attention_case *);

#endif
