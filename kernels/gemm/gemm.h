/*
 * C = A B^T, where A is m x k, B is n x k and C is m x n. All three are dense and row-major, but
 * for `trans`. A is [batch][m][k], B is [group][batch][n][k] and C is [batch][m][n].
 */
#ifndef CM_GEMM_H
#define CM_GEMM_H

#include <clustermark/plugged.h>

/*
 * cuBLAS is column-major, and so names B first: with N, B is stored k x n. Its second letter is
 * A's: with T, A is stored k x m. A layer's forward product is TN, its data's gradient NN, and its
 * weights' gradient NT.
 */
enum cm_gemm_trans { CM_GEMM_TN, CM_GEMM_NN, CM_GEMM_NT, CM_GEMM_TT };
extern const char *const cm_gemm_trans_names[];

/* With the members after `k` zero, it is one TN product. */
struct cm_gemm {
    enum cm_dtype dtype; /* cm_gemm_types says what A, B and C then hold */
    int64_t m, n, k;
    enum cm_gemm_trans trans;
    bool wide_output; /* C is fp32 where it would have 16 bits */
    bool fast_accum;  /* fp8 only: sums may stay in the tensor cores' short accumulators */
    int64_t batch;
    /* Runs of A's and C's rows that have a B each. The counts sum to m, and any may be 0. */
    int64_t groups;
    const int64_t *group_rows; /* on the host, for as long as the plan; NULL without groups */
    bool accumulates;          /* a launch may add to C; only a plug-in needs to be told */
};

static inline bool cm_gemm_a_is_k_by_m(const struct cm_gemm *p)
{
    return p->trans == CM_GEMM_NT || p->trans == CM_GEMM_TT;
}

static inline bool cm_gemm_b_is_k_by_n(const struct cm_gemm *p)
{
    return p->trans == CM_GEMM_NN || p->trans == CM_GEMM_NT;
}

static inline int64_t cm_gemm_batch(const struct cm_gemm *p)
{
    return p->batch ? p->batch : 1;
}

static inline int64_t cm_gemm_groups(const struct cm_gemm *p)
{
    return p->group_rows ? p->groups : 1;
}

static inline int64_t cm_gemm_rows(const struct cm_gemm *p, int64_t group)
{
    return p->group_rows ? p->group_rows[group] : p->m;
}

static inline bool cm_gemm_is_quantised(enum cm_dtype dtype)
{
    return CM_NARROW_DTYPES >> dtype & 1;
}

struct cm_gemm_types {
    enum cm_dtype a, b, c; /* of the buffers */
    int packed; /* inputs to an element of A or B: fp4 has two, the first in the low bits */
    int block;  /* inputs along k that share a scale, or 0 */
};
struct cm_gemm_types cm_gemm_types(const struct cm_gemm *);

/*
 * A group that has rows, for an implementation: where its first matrices and their scales start in
 * the operands, in bytes. Start with zeros, and call until it gives false.
 */
struct cm_gemm_group {
    int64_t next, first_row, rows;
    int64_t a, b, c, a_scales, b_scales;
};
bool cm_gemm_next_group(const struct cm_gemm *, struct cm_gemm_group *);

/* What our own tensor-core kernels ask of a problem: one product C = A B^T of fp16 or bf16. */
bool cm_gemm_is_plain(const struct cm_gemm *, const char *impl, struct cm_error *why);

struct cm_gemm_operands {
    const void *a, *b;
    void *c;
    bool accumulate; /* C += A B^T */

    /* Only for fp8 and the block-scaled types: the product of A's and B's whole-tensor scales. */
    float scale;
    /* Only for the block-scaled types: [group][batch] arrays as in scales.h, aligned to 16 bytes.
     */
    const void *a_scales, *b_scales;
};

/* What the caller promises of every launch of a plan. */
struct cm_gemm_layout {
    int a_alignment, b_alignment, c_alignment; /* bytes: powers of two, at most 256 */
    void *workspace;                           /* not to be used by two streams at once */
    bool untried; /* takes the library's first choice, as frameworks do, and declares no trial */
};

/* Of the matrices that start at every multiple of so many elements into a buffer. */
static inline int cm_alignment_of(const struct cm_buffer *buffer, int64_t step)
{
    int64_t both = step * cm_dtype_size(buffer->dtype) | buffer->alignment;
    return (int)(both & -both);
}

struct cm_gemm_impl {
    struct cm_impl impl;
    bool (*supports)(const struct cm_gemm *, const struct cm_device_info *, struct cm_error *why);
    int64_t workspace_bytes; /* for each of cm_gemm_streams */
    /* The case owns the plan. On failure it has been skipped or has failed. */
    void *(*plan)(struct cm_case *, const struct cm_gemm *, const struct cm_gemm_layout *);
    void (*launch)(void *plan, struct cm_stream *, const struct cm_gemm_operands *);
};

enum { CM_GEMM_MOST_STREAMS = 4 };
/* How many of a problem's groups an implementation may run at once. */
static inline int cm_gemm_streams(const struct cm_gemm *p)
{
    return cm_gemm_groups(p) < CM_GEMM_MOST_STREAMS ? (int)cm_gemm_groups(p) : CM_GEMM_MOST_STREAMS;
}

extern const struct cm_gemm_impl cm_gemm_blas, cm_gemm_simd, cm_gemm_cublaslt, cm_gemm_mma,
    cm_gemm_wgmma, cm_gemm_plugin;
extern const struct cm_impl *const cm_gemm_impls[];

/* For a workload whose implementations are `cm_gemm_impls`. */
static inline const struct cm_gemm_impl *cm_gemm_impl_of(const struct cm_case *c)
{
    return cm_is_plugged(c) ? &cm_gemm_plugin : (const struct cm_gemm_impl *)c->impl;
}

/* Skips the case unless its implementation supports the problem. Declares the workspace. */
struct cm_buffer *cm_gemm_prepare(struct cm_case *, const struct cm_gemm *);
/* Its last step, for a plug-in. */
struct cm_buffer *cm_gemm_plugin_plan(struct cm_case *, const struct cm_gemm *);

#define CM_GEMM_DTYPE_PARAM                                                                        \
    {                                                                                              \
        "dtype", CM_CHOICE, "fp32", "bf16", "type of A, B and C; CPUs have fp64, fp32 and bf16",   \
            cm_dtype_names, .excluded = CM_NARROW_DTYPES                                           \
    }

/* The check of one output. Zero-initialise it and set the first five members. */
struct cm_gemm_check {
    struct cm_gemm problem;
    struct cm_pattern a, b; /* of A and B as they are stored: see inputs.h */
    const struct cm_buffer *c;
    int roundings; /* how often a partial sum is stored in the output's type */

    double *projections;
};

/*
 * Covers every element: each run of 64 or more in a row of C is multiplied by random signs and
 * summed, and compared with the same sum formed in float64 from the inputs' patterns. The smallest
 * error that it is sure to see is given in docs/gemm.md.
 */
void cm_gemm_verify(struct cm_case *, struct cm_gemm_check *);
/*
 * Blocks. The root mean square of sampled elements' errors over that of their values, against the
 * product of the real numbers that the inputs were rounded from.
 */
double cm_gemm_relative_error(struct cm_case *, const struct cm_gemm_check *);

/* The steps of the workload `gemm`, for others with its parameters whose state starts with this. */
struct cm_gemm_case {
    struct cm_gemm problem;
    struct cm_buffer *a, *b, *c, *workspace;
    struct cm_buffer *a_scales, *b_scales; /* NULL unless the type has blocks */
    float scale;
    void *plan;
    struct cm_gemm_check check;
};
void cm_gemm_case_plan(struct cm_case *);
void cm_gemm_case_setup(struct cm_case *);
void cm_gemm_case_enqueue(struct cm_case *);
void cm_gemm_case_verify(struct cm_case *);

#endif
