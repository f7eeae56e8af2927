#include "problem.h"

#include "narrow_rules.h"

#include <inttypes.h>

size_t alignment_of(uint64_t bytes)
{
    bytes |= 256;
    return bytes & -bytes;
}

static cublasStatus_t check_layout(const struct layout *layout, enum operand operand)
{
    char name = 'A' + operand;
    if (!element_bits(layout->type) || (operand >= OPERAND_C && element_bits(layout->type) < 16))
        node_fatal("cuBLASLt: cudaDataType %d, the type of %c, is not modelled", layout->type,
                   name);
    if (layout->order != CUBLASLT_ORDER_COL && layout->order != CUBLASLT_ORDER_ROW)
        node_fatal("cuBLASLt: cublasLtOrder_t %d, that of %c, is not modelled", layout->order,
                   name);
    if (layout->batch_stride < 0)
        node_fatal("cuBLASLt: a negative batch stride, that of %c, is not modelled", name);
    if (layout->rows > INT32_MAX || layout->columns > INT32_MAX)
        return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "a dimension of %c exceeds 32 bits", name);
    if (layout->batches < 1)
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "%c has %d batches", name, layout->batches);

    int64_t line = layout->order == CUBLASLT_ORDER_COL ? layout->rows : layout->columns;
    bool broadcast = operand == OPERAND_C && layout->leading_dimension == 0;
    if (layout->leading_dimension < line && !broadcast)
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE,
                      "the leading dimension of %c is %" PRId64 ", less than %" PRId64, name,
                      layout->leading_dimension, line);
    return CUBLAS_STATUS_SUCCESS;
}

static struct matrix matrix_of(const struct layout *layout, bool transposed)
{
    bool by_columns = (layout->order == CUBLASLT_ORDER_COL) != transposed;
    return (struct matrix){
        .type = layout->type,
        .rows = transposed ? layout->columns : layout->rows,
        .columns = transposed ? layout->rows : layout->columns,
        .row_step = by_columns ? 1 : layout->leading_dimension,
        .column_step = by_columns ? layout->leading_dimension : 1,
        .batch_step = layout->batches > 1 ? layout->batch_stride : 0,
    };
}

static cublasStatus_t check_operation(const struct operation *operation)
{
    for (int i = OPERAND_A; i <= OPERAND_C; i++)
        if (operation->transpose[i] < CUBLAS_OP_N || operation->transpose[i] > CUBLAS_OP_C)
            return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "TRANS%c is %d", 'A' + i,
                          operation->transpose[i]);
    if (operation->transpose[OPERAND_C] != CUBLAS_OP_N)
        return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "C cannot be transposed");
    if (operation->sm_count_target < 0)
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "SM_COUNT_TARGET is negative");
    if (operation->pointer_mode != CUBLASLT_POINTER_MODE_HOST &&
        operation->pointer_mode != CUBLASLT_POINTER_MODE_DEVICE)
        node_fatal("cuBLASLt: cublasLtPointerMode_t %d is not modelled", operation->pointer_mode);
    return CUBLAS_STATUS_SUCCESS;
}

static bool sums_in_fp32(cublasComputeType_t compute, cudaDataType input, cudaDataType output)
{
    if (input == CUDA_R_8I)
        node_fatal("cuBLASLt: int8 with sums in fp32 is not modelled");
    if (element_bits(input) <= 8)
        return compute == CUBLAS_COMPUTE_32F &&
               (output == CUDA_R_32F || element_bits(output) == 16);
    return input != CUDA_R_64F && input != CUDA_R_32I && (output == input || output == CUDA_R_32F);
}

static bool types_go_together(cublasComputeType_t compute, cudaDataType scale, cudaDataType input,
                              cudaDataType output)
{
    switch (compute) {
    case CUBLAS_COMPUTE_64F:
    case CUBLAS_COMPUTE_64F_PEDANTIC:
        return scale == CUDA_R_64F && input == CUDA_R_64F && output == CUDA_R_64F;
    case CUBLAS_COMPUTE_32F:
    case CUBLAS_COMPUTE_32F_PEDANTIC:
        return scale == CUDA_R_32F && sums_in_fp32(compute, input, output);
    case CUBLAS_COMPUTE_32F_FAST_TF32:
        return scale == CUDA_R_32F && input == CUDA_R_32F && output == CUDA_R_32F;
    case CUBLAS_COMPUTE_32I:
    case CUBLAS_COMPUTE_32I_PEDANTIC:
        return scale == CUDA_R_32I && input == CUDA_R_8I && output == CUDA_R_32I;
    default:
        node_fatal("cuBLASLt: cublasComputeType_t %d is not modelled", compute);
    }
}

static cublasStatus_t check_types(const struct operation *operation, const struct matrix *operands)
{
    cudaDataType a = operands[OPERAND_A].type, b = operands[OPERAND_B].type;
    cudaDataType c = operands[OPERAND_C].type, d = operands[OPERAND_D].type;
    bool pair = a == b ? a != CUDA_R_8F_E5M2 : is_fp8(a) && is_fp8(b);
    if (types_go_together(operation->compute_type, operation->scale_type, a, d) && pair && c == d)
        return CUBLAS_STATUS_SUCCESS;
    return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED,
                  "these types do not go together: compute %d, scale %d, A %d, B %d, C %d, D %d",
                  operation->compute_type, operation->scale_type, a, b, c, d);
}

static cublasStatus_t check_shapes(const struct matrix *operands)
{
    const struct matrix *a = &operands[OPERAND_A], *b = &operands[OPERAND_B];
    const struct matrix *c = &operands[OPERAND_C], *d = &operands[OPERAND_D];
    if (a->columns == b->rows && a->rows == d->rows && b->columns == d->columns &&
        c->rows == d->rows && c->columns == d->columns)
        return CUBLAS_STATUS_SUCCESS;
    return REFUSE(CUBLAS_STATUS_INVALID_VALUE,
                  "the shapes disagree: op(A) is %d x %d, op(B) %d x %d, C %d x %d and D %d x %d",
                  (int)a->rows, (int)a->columns, (int)b->rows, (int)b->columns, (int)c->rows,
                  (int)c->columns, (int)d->rows, (int)d->columns);
}

static cublasStatus_t read_operand(struct problem *problem, const struct operation *operation,
                                   const struct layout *layout, enum operand operand)
{
    cublasStatus_t status = check_layout(layout, operand);
    if (status)
        return status;
    if (element_bits(layout->type) <= 8 && layout->order != CUBLASLT_ORDER_COL)
        node_fatal("cuBLASLt: a narrow type in row order is not modelled");
    if (operand != OPERAND_A && layout->batches != problem->batches)
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "the batch count of %c is %d, and A's is %d",
                      'A' + operand, layout->batches, problem->batches);
    struct matrix matrix = matrix_of(layout, operation->transpose[operand] != CUBLAS_OP_N);
    problem->operands[operand] = matrix;
    problem->batches = layout->batches;
    problem->stride_alignment[operand] =
        alignment_of(bytes_of(matrix.type, layout->leading_dimension) |
                     bytes_of(matrix.type, matrix.batch_step));
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t problem_read(struct problem *problem, cublasLtHandle_t handle,
                            cublasLtMatmulDesc_t operation_descriptor,
                            const cublasLtMatrixLayout_t layouts[OPERAND_COUNT])
{
    if (!handle_is_live(handle))
        return CUBLAS_STATUS_NOT_INITIALIZED;
    const struct operation *operation = operation_of(operation_descriptor);
    cublasStatus_t status = operation ? check_operation(operation) : CUBLAS_STATUS_INVALID_VALUE;
    if (status)
        return status;
    *problem = (struct problem){
        .scale_type = operation->scale_type,
        .scalars_on_device = operation->pointer_mode == CUBLASLT_POINTER_MODE_DEVICE,
        .tf32 = operation->compute_type == CUBLAS_COMPUTE_32F_FAST_TF32,
    };
    for (int i = 0; i < OPERAND_COUNT; i++) {
        const struct layout *layout = layout_of(layouts[i]);
        status = layout ? read_operand(problem, operation, layout, i) : CUBLAS_STATUS_INVALID_VALUE;
        if (status)
            return status;
    }
    if (layout_of(layouts[OPERAND_C])->order != layout_of(layouts[OPERAND_D])->order)
        return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "C and D have different orders");
    status = check_shapes(problem->operands);
    if (!status)
        status = check_types(operation, problem->operands);
    return status ? status : narrow_rules_apply(problem, operation);
}
