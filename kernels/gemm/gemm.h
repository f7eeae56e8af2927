/* C = A B^T. All three are dense and row-major: A is m x k, B is n x k and C is m x n. */
#ifndef CM_GEMM_H
#define CM_GEMM_H

#include <clustermark/workload.h>

struct cm_gemm {
    enum cm_dtype dtype;
    int64_t m, n, k;
};

/* What our own tensor-core kernels ask of a problem: one product C = A B^T of fp16 or bf16. */
bool cm_gemm_is_plain(const struct cm_gemm *, const char *impl, struct cm_error *why);

struct cm_gemm_operands {
    const void *a, *b;
    void *c;
    bool accumulate; /* C += A B^T */
};

/* What the caller promises of every launch of a plan. */
struct cm_gemm_layout {
    int a_alignment, b_alignment, c_alignment; /* bytes: powers of two, at most 256 */
    void *workspace;                           /* not to be used by two streams at once */
};

struct cm_gemm_impl {
    struct cm_impl impl;
    bool (*supports)(const struct cm_gemm *, const struct cm_device_info *, struct cm_error *why);
    int64_t workspace_bytes;
    /* The case owns the plan. On failure it has been skipped or has failed. */
    void *(*plan)(struct cm_case *, const struct cm_gemm *, const struct cm_gemm_layout *);
    void (*launch)(void *plan, struct cm_stream *, const struct cm_gemm_operands *);
};

extern const struct cm_gemm_impl cm_gemm_blas, cm_gemm_cublaslt, cm_gemm_mma, cm_gemm_wgmma;
extern const struct cm_impl *const cm_gemm_impls[];

/* For a workload whose implementations are `cm_gemm_impls`. */
static inline const struct cm_gemm_impl *cm_gemm_impl_of(const struct cm_case *c)
{
    return (const struct cm_gemm_impl *)c->impl;
}

/* Skips the case unless its implementation supports the problem. Declares the workspace. */
struct cm_buffer *cm_gemm_prepare(struct cm_case *, const struct cm_gemm *);

#define CM_GEMM_DTYPE_PARAM                                                                        \
    {                                                                                              \
        "dtype", CM_CHOICE, "fp32", "bf16", "type of A, B and C; CPUs have fp64 and fp32",         \
            cm_dtype_names, .excluded = CM_NARROW_DTYPES                                           \
    }

/* The check of one output. Zero-initialise it and set the first five members. */
struct cm_gemm_check {
    struct cm_gemm problem;
    struct cm_pattern a, b; /* of dense m x k and n x k matrices */
    const struct cm_buffer *c;
    int roundings; /* how often a partial sum is stored in the output's type */

    double *projections;
};

/*
 * Covers every element: each run of 64 or more in a row of C is multiplied by random signs and
 * summed, and compared with the same sum formed in float64 from the inputs' patterns. The smallest
 * error that it is sure to see is given in docs/method.md.
 */
void cm_gemm_verify(struct cm_case *, struct cm_gemm_check *);

/* The steps of the workload `gemm`, for others with its parameters whose state starts with this. */
struct cm_gemm_case {
    struct cm_gemm problem;
    struct cm_buffer *a, *b, *c, *workspace;
    void *plan;
    struct cm_gemm_check check;
};
void cm_gemm_case_plan(struct cm_case *);
void cm_gemm_case_setup(struct cm_case *);
void cm_gemm_case_enqueue(struct cm_case *);
void cm_gemm_case_verify(struct cm_case *);

#endif
