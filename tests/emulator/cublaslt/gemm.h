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
};

/* D = alpha A B + beta C. */
struct gemm {
    struct matrix a, b, c, d;
    int batches;
    double alpha, beta;
    bool tf32;
    int splits; /* of the inner dimension; at least 1 */
    cublasLtReductionScheme_t reduction;
};

/* Bytes; 0 for a type that is not modelled. */
size_t element_size(cudaDataType type);

char *element_address(const struct matrix *matrix, int batch, int64_t row, int64_t column);

/* Reads no C if beta is 0, and neither A nor B if alpha is. */
void gemm_run(const struct gemm *gemm);

#endif
