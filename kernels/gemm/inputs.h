/*
 * A GEMM's inputs: real numbers, and what is left of them in each type. The runner fills the types
 * of 16 bits and more from their patterns. The narrow ones are quantised here.
 */
#ifndef CM_GEMM_INPUTS_H
#define CM_GEMM_INPUTS_H

#include "kernels/gemm/gemm.h"

/* A or B: `matrices` of `rows` x k, one after another. */
struct cm_gemm_input {
    enum cm_dtype dtype; /* a product's, so it may be block-scaled */
    struct cm_pattern pattern;
    int64_t matrices, rows, k;
    bool transposed; /* each is stored k x rows */
};

struct cm_gemm_input cm_gemm_input_a(const struct cm_gemm *, struct cm_pattern);
struct cm_gemm_input cm_gemm_input_b(const struct cm_gemm *, struct cm_pattern);

/* What a 1 in the type stands for: the whole tensor's scale. */
double cm_gemm_input_scale(const struct cm_gemm_input *);
/* The root mean square of the real numbers. */
double cm_gemm_input_rms(const struct cm_gemm_input *);

/*
 * Part of a row, counting through all the matrices, from a multiple of 32. The first gives what the
 * device multiplies, with its block's scale but not the tensor's, and the second the real numbers.
 */
void cm_gemm_rounded_inputs(const struct cm_gemm_input *, int64_t row, int64_t from, int64_t count,
                            double *values);
void cm_gemm_real_inputs(const struct cm_gemm_input *, int64_t row, int64_t from, int64_t count,
                         double *values);

/* Fills the prepared buffers of a case in a quantised type. */
void cm_gemm_write_inputs(struct cm_case *, const struct cm_gemm_case *);

#endif
