/* The arithmetic of a matmul, on matrices that have already been checked. */
#ifndef EMULATOR_CUBLASLT_GEMM_H
#define EMULATOR_CUBLASLT_GEMM_H

#include "api.h"

#include <stdbool.h>

/* A batch of matrices, with order and transposition folded into the steps, which count elements. */
struct matrix {
    char *data;
    cudaDataType type;
    int64_t rows, columns;
    int64_t row_step, column_step, batch_step;
    /* Of A or B: unless `block` is 0, the scales of so many elements along k, [batch][outer][k]. */
    int block;
    float *scales;
};

/* D = alpha A B + beta C. */
struct gemm {
    struct matrix a, b, c, d;
    int batches;
    double alpha, beta;
    bool tf32;
    int64_t short_depth; /* unless 0, sums are short for so many products at a time */
    int splits;          /* of the inner dimension; at least 1 */
    cublasLtReductionScheme_t reduction;
};

/* 0 for a type that is not modelled. */
int element_bits(cudaDataType type);

/* Rounded up. */
static inline int64_t bytes_of(cudaDataType type, int64_t elements)
{
    return (elements * element_bits(type) + 7) / 8;
}

static inline size_t element_size(cudaDataType type)
{
    return bytes_of(type, 1);
}

double element_load(cudaDataType type, const void *address);

char *element_address(const struct matrix *matrix, int batch, int64_t row, int64_t column);

/* Reads no C if beta is 0, and neither A nor B if alpha is. */
void gemm_run(const struct gemm *gemm);

#endif
