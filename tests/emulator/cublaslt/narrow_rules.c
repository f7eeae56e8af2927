#include "narrow_rules.h"

#include "narrow.h"

/* The manual says only "periodically". This is CUTLASS's period. */
enum { PROMOTION_DEPTH = 128 };
enum { TILE_OUTER = 128, TILE_INNER = 4, TILE_BYTES = TILE_OUTER * TILE_INNER };

static int64_t outer_of(const struct problem *problem, enum operand operand)
{
    const struct matrix *matrix = &problem->operands[operand];
    return operand == OPERAND_A ? matrix->rows : matrix->columns;
}

static int64_t inner_of(const struct problem *problem, enum operand operand)
{
    return problem->operands[OPERAND_A].columns / problem->operands[operand].block;
}

static cublasStatus_t read_block(int *block, cudaDataType type, int mode)
{
    if (mode < 0 || mode > CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0)
        node_fatal("cuBLASLt: cublasLtMatmulMatrixScale_t %d is not modelled", mode);
    *block = mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3   ? 16
             : mode == CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0 ? 32
                                                                : 0;
    if (type == CUDA_R_4F_E2M1 ? *block == 16 : *block == 0 || (*block == 32 && is_fp8(type)))
        return CUBLAS_STATUS_SUCCESS;
    return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "scale mode %d does not go with type %d", mode,
                  type);
}

static cublasStatus_t read_scales(struct problem *problem, const struct operation *operation,
                                  enum operand operand)
{
    struct matrix *matrix = &problem->operands[operand];
    const void *pointer = problem->scales[operand] = operation->scale[operand];
    cublasStatus_t status =
        read_block(&matrix->block, matrix->type, operation->scale_mode[operand]);
    if (status)
        return status;
    if (pointer && !matrix->block && !is_fp8(matrix->type))
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "the type of %c takes no scale", 'A' + operand);
    if (matrix->block && (!pointer || (uintptr_t)pointer % 16))
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE,
                      "the scales of %c are NULL or not aligned to 16 bytes", 'A' + operand);
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t check_hardware(const struct problem *problem,
                                     const struct operation *operation)
{
    const struct matrix *a = &problem->operands[OPERAND_A];
    int architecture = node_get()->architecture, least = a->block ? 100 : is_fp8(a->type) ? 89 : 0;
    if (architecture < least)
        return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "these types and scales need sm_%d", least);
    bool tn = operation->transpose[OPERAND_A] != CUBLAS_OP_N &&
              operation->transpose[OPERAND_B] == CUBLAS_OP_N;
    if (!tn && !(is_fp8(a->type) && architecture == 100))
        return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "on sm_%d these types have only the TN form",
                      architecture);
    return CUBLAS_STATUS_SUCCESS;
}

/* int8 wants multiples of 4 elements, and the others of 16 bytes, in each column as it is stored.
 */
static cublasStatus_t check_sizes(const struct problem *problem, const struct operation *operation)
{
    bool integer = problem->operands[OPERAND_A].type == CUDA_R_8I;
    for (int i = 0; i < OPERAND_COUNT; i++) {
        const struct matrix *x = &problem->operands[i];
        int64_t column = operation->transpose[i] == CUBLAS_OP_N ? x->rows : x->columns;
        size_t bytes = integer ? 4 * element_size(x->type) : 16;
        if (column * element_bits(x->type) % (8 * bytes) || problem->stride_alignment[i] < bytes)
            return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED,
                          "a column or stride of %c is not a multiple of %zu bytes", 'A' + i,
                          bytes);
    }
    return CUBLAS_STATUS_SUCCESS;
}

/* The manual is silent on these. */
static void require_modelled_blocks(const struct problem *problem)
{
    if (problem->operands[OPERAND_A].columns % problem->operands[OPERAND_A].block)
        node_fatal("cuBLASLt: a block that is not full is not modelled");
    for (int i = OPERAND_A; i <= OPERAND_B && problem->batches > 1; i++)
        if (outer_of(problem, i) % TILE_OUTER || inner_of(problem, i) % TILE_INNER)
            node_fatal("cuBLASLt: a batch with tiles of scales that are not full is not modelled");
}

cublasStatus_t narrow_rules_apply(struct problem *problem, const struct operation *operation)
{
    const struct matrix *a = &problem->operands[OPERAND_A];
    if (operation->fast_accumulation && !is_fp8(a->type))
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "FAST_ACCUM is only for fp8");
    cublasStatus_t status = read_scales(problem, operation, OPERAND_A);
    if (!status)
        status = read_scales(problem, operation, OPERAND_B);
    if (status || element_bits(a->type) > 8)
        return status;
    if (a->block != problem->operands[OPERAND_B].block)
        return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "A and B have different scale modes");
    if ((status = check_hardware(problem, operation)) || (status = check_sizes(problem, operation)))
        return status;
    if (a->block)
        require_modelled_blocks(problem);
    problem->least_alignment = a->type == CUDA_R_8I ? 4 : 16;
    if (is_fp8(a->type) && node_get()->architecture < 100)
        problem->short_depth = operation->fast_accumulation ? INT64_MAX : PROMOTION_DEPTH;
    return CUBLAS_STATUS_SUCCESS;
}

static int64_t tiles_in(int64_t count, int tile)
{
    return (count + tile - 1) / tile;
}

size_t block_scale_bytes(const struct problem *problem, enum operand operand)
{
    return problem->batches * tiles_in(outer_of(problem, operand), TILE_OUTER) *
           tiles_in(inner_of(problem, operand), TILE_INNER) * TILE_BYTES;
}

static float scale_of(int block, uint8_t code)
{
    if (block == 16)
        return float_of_e4m3(code & 0x7f);
    return code == 0xff ? NAN : ldexpf(1, code - 127);
}

/* A batch's tiles are full, so its matrices are as one of all their rows. */
float *block_scales_read(const struct problem *problem, enum operand operand, const uint8_t *codes)
{
    int64_t outers = problem->batches * outer_of(problem, operand);
    int64_t inners = inner_of(problem, operand), across = tiles_in(inners, TILE_INNER);
    int64_t bytes = block_scale_bytes(problem, operand);
    float *scales = node_allocate(outers * inners + 1, sizeof *scales);
    for (int64_t at = 0; at < bytes; at++) {
        int64_t tile = at / TILE_BYTES, offset = at % TILE_BYTES;
        int64_t outer = tile / across * TILE_OUTER + offset % 16 / 4 * 32 + offset / 16;
        int64_t inner = tile % across * TILE_INNER + offset % 4;
        if (outer < outers && inner < inners)
            scales[outer * inners + inner] = scale_of(problem->operands[operand].block, codes[at]);
        else if (codes[at])
            node_fatal("cublasLtMatmul: a scale beyond the edge of %c is not zero", 'A' + operand);
    }
    return scales;
}
