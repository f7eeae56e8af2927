/* The rules that descriptors must meet together, whichever algorithm is chosen. */
#ifndef EMULATOR_CUBLASLT_PROBLEM_H
#define EMULATOR_CUBLASLT_PROBLEM_H

#include "descriptors.h"
#include "gemm.h"

struct problem {
    struct matrix operands[OPERAND_COUNT]; /* after transposition, and without data */
    int batches;
    cudaDataType scale_type;
    bool scalars_on_device;
    bool tf32;
    int64_t short_depth;    /* see struct gemm */
    const void *scales[2];  /* of A and B, on the device: a float, blocks' codes or NULL */
    size_t least_alignment; /* bytes that the types ask of every pointer and stride */
    /* The largest power of two, up to 256 bytes, that divides each operand's strides. */
    size_t stride_alignment[OPERAND_COUNT];
};

/* The same measure of one address or stride. */
size_t alignment_of(uint64_t bytes);

cublasStatus_t problem_read(struct problem *problem, cublasLtHandle_t handle,
                            cublasLtMatmulDesc_t operation,
                            const cublasLtMatrixLayout_t layouts[OPERAND_COUNT]);

#endif
