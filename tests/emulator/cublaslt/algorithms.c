#include "algorithms.h"

#include "attributes.h"

#include <string.h>

_Static_assert(sizeof(struct configuration) <= sizeof(cublasLtMatmulAlgo_t), "fits an algo");

/* In the heuristic's order, which is not that of their times, so that trying them pays. */
static const struct algorithm algorithms[] = {
    {
        .configuration = {.id = 66,
                          .splits = 1,
                          .tile = CUBLASLT_MATMUL_TILE_128x256,
                          .stages = CUBLASLT_MATMUL_STAGES_64xAUTO,
                          .custom_option = 1,
                          .cluster_shape = CUBLASLT_CLUSTER_SHAPE_2x1x1},
        .tile_rows = 128,
        .tile_columns = 256,
        .alignment = 16,
        .oldest_architecture = 90,
        .relative_time = 1.3,
    },
    {
        .configuration = {.id = 6,
                          .splits = 2,
                          .tile = CUBLASLT_MATMUL_TILE_128x128,
                          .stages = CUBLASLT_MATMUL_STAGES_32x5,
                          .reduction = CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
        .tile_rows = 128,
        .tile_columns = 128,
        .alignment = 16,
        .relative_time = 1.2,
    },
    {
        .configuration = {.id = 6,
                          .splits = 1,
                          .tile = CUBLASLT_MATMUL_TILE_256x128,
                          .stages = CUBLASLT_MATMUL_STAGES_64x3,
                          .swizzle = 1,
                          .inner_shape = CUBLASLT_MATMUL_INNER_SHAPE_MMA16816},
        .tile_rows = 256,
        .tile_columns = 128,
        .alignment = 16,
        .relative_time = 1.1,
    },
    {
        .configuration = {.id = 21,
                          .splits = 4,
                          .tile = CUBLASLT_MATMUL_TILE_128x64,
                          .stages = CUBLASLT_MATMUL_STAGES_32x6,
                          .reduction = CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE},
        .tile_rows = 128,
        .tile_columns = 64,
        .alignment = 16,
        .relative_time = 1.0,
    },
    {
        .configuration = {.id = 21,
                          .splits = 3,
                          .tile = CUBLASLT_MATMUL_TILE_64x64,
                          .stages = CUBLASLT_MATMUL_STAGES_32x4,
                          .reduction = CUBLASLT_REDUCTION_SCHEME_INPLACE},
        .tile_rows = 64,
        .tile_columns = 64,
        .alignment = 4,
        .relative_time = 1.5,
    },
    {
        .configuration = {.id = 1, .splits = 1, .tile = CUBLASLT_MATMUL_TILE_32x32},
        .tile_rows = 32,
        .tile_columns = 32,
        .alignment = 1,
        .relative_time = 2.0,
    },
};

enum { ALGORITHM_COUNT = sizeof algorithms / sizeof *algorithms };

static size_t tile_count(const struct algorithm *algorithm, const struct problem *problem)
{
    const struct matrix *d = &problem->operands[OPERAND_D];
    return (d->rows + algorithm->tile_rows - 1) / algorithm->tile_rows *
           ((d->columns + algorithm->tile_columns - 1) / algorithm->tile_columns) *
           problem->batches;
}

size_t algorithm_workspace(const struct algorithm *algorithm, const struct problem *problem)
{
    const struct matrix *d = &problem->operands[OPERAND_D];
    size_t partials = d->rows * d->columns * problem->batches * algorithm->configuration.splits;
    switch (algorithm->configuration.reduction) {
    case CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE:
        return partials * element_size(problem->scale_type);
    case CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE:
        return partials * element_size(d->type);
    case CUBLASLT_REDUCTION_SCHEME_INPLACE:
        return tile_count(algorithm, problem) * sizeof(int32_t);
    default:
        return algorithm->configuration.cluster_shape ? 1024 : 0;
    }
}

/* The first operand that is not aligned well enough, or OPERAND_COUNT. */
static enum operand misaligned(const struct algorithm *algorithm, const struct problem *problem,
                               const struct means *means)
{
    for (int i = 0; i < OPERAND_COUNT; i++)
        if (problem->stride_alignment[i] < algorithm->alignment ||
            means->alignment[i] < algorithm->alignment ||
            means->alignment[i] < problem->least_alignment ||
            means->alignment[i] < element_size(problem->operands[i].type))
            return i;
    return OPERAND_COUNT;
}

static bool suits(const struct algorithm *algorithm, const struct problem *problem,
                  const struct means *means)
{
    return node_get()->architecture >= algorithm->oldest_architecture &&
           !(algorithm->configuration.reduction & ~means->reduction_mask) &&
           algorithm_workspace(algorithm, problem) <= means->workspace_bytes &&
           misaligned(algorithm, problem, means) == OPERAND_COUNT;
}

static cublasLtMatmulAlgo_t algo_of(const struct algorithm *algorithm,
                                    const struct problem *problem)
{
    struct configuration configuration = algorithm->configuration;
    configuration.input_type = problem->operands[OPERAND_A].type;
    configuration.output_type = problem->operands[OPERAND_D].type;
    cublasLtMatmulAlgo_t algo = {0};
    memcpy(&algo, &configuration, sizeof configuration);
    return algo;
}

static cublasStatus_t check(const struct algorithm *algorithm, const struct problem *problem,
                            const struct means *means)
{
    if (node_get()->architecture < algorithm->oldest_architecture)
        return REFUSE(CUBLAS_STATUS_ARCH_MISMATCH, "the algorithm needs sm_%d",
                      algorithm->oldest_architecture);
    size_t workspace = algorithm_workspace(algorithm, problem);
    if (workspace > means->workspace_bytes)
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE,
                      "the algorithm needs %zu bytes of workspace, and has %zu", workspace,
                      means->workspace_bytes);
    enum operand operand = misaligned(algorithm, problem, means);
    if (operand != OPERAND_COUNT)
        return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED,
                      "the pointer or a stride of %c is not aligned as the algorithm needs",
                      'A' + operand);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t algorithm_choose(const struct algorithm **chosen, const cublasLtMatmulAlgo_t *algo,
                                const struct problem *problem, const struct means *means)
{
    for (int i = 0; i < ALGORITHM_COUNT; i++) {
        cublasLtMatmulAlgo_t candidate = algo_of(&algorithms[i], problem);
        if (algo ? !memcmp(algo, &candidate, sizeof *algo)
                 : suits(&algorithms[i], problem, means)) {
            *chosen = &algorithms[i];
            return check(*chosen, problem, means);
        }
    }
    if (algo)
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE,
                      "the algorithm is not one that the heuristic gives for these types");
    return REFUSE(CUBLAS_STATUS_NOT_SUPPORTED, "no algorithm takes operands so poorly aligned");
}

static void describe(cublasLtMatmulHeuristicResult_t *result, const struct algorithm *algorithm,
                     const struct problem *problem)
{
    result->workspaceSize = algorithm_workspace(algorithm, problem);
    result->state = CUBLAS_STATUS_SUCCESS;
    result->wavesCount =
        (float)(tile_count(algorithm, problem) * algorithm->configuration.splits) / NODE_SM_COUNT;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle,
                                              cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference_descriptor,
                                              int wanted, cublasLtMatmulHeuristicResult_t results[],
                                              int *found)
{
    struct problem problem;
    cublasStatus_t status =
        problem_read(&problem, handle, operation, (cublasLtMatrixLayout_t[]){a, b, c, d});
    if (status)
        return status;
    const struct preference *preference = preference_of(preference_descriptor);
    if (!preference || wanted <= 0 || !results || !found)
        return CUBLAS_STATUS_INVALID_VALUE;

    struct means means = {.workspace_bytes = preference->workspace_bytes,
                          .reduction_mask = preference->reduction_mask};
    for (int i = 0; i < OPERAND_COUNT; i++)
        means.alignment[i] = preference->alignment[i];
    for (int i = 0; i < wanted; i++)
        results[i] = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_NOT_INITIALIZED};
    *found = 0;
    for (int i = 0; i < ALGORITHM_COUNT && *found < wanted; i++)
        if (suits(&algorithms[i], &problem, &means)) {
            results[*found].algo = algo_of(&algorithms[i], &problem);
            describe(&results[(*found)++], &algorithms[i], &problem);
        }
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                       cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                       cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                       const cublasLtMatmulAlgo_t *algo,
                                       cublasLtMatmulHeuristicResult_t *result)
{
    static const struct means ample = {{256, 256, 256, 256}, SIZE_MAX, UINT32_MAX};
    if (!algo || !result)
        return CUBLAS_STATUS_INVALID_VALUE;
    struct problem problem;
    const struct algorithm *algorithm;
    cublasStatus_t status =
        problem_read(&problem, handle, operation, (cublasLtMatrixLayout_t[]){a, b, c, d});
    if (!status)
        status = algorithm_choose(&algorithm, algo, &problem, &ample);
    if (!status)
        describe(result, algorithm, &problem);
    return status;
}

#define CONFIGURATION(id, field) ATTRIBUTE(id, struct configuration, field, true)

cublasStatus_t cublasLtMatmulAlgoConfigGetAttribute(const cublasLtMatmulAlgo_t *algo,
                                                    cublasLtMatmulAlgoConfigAttributes_t id,
                                                    void *value, size_t size, size_t *written)
{
    static const struct attribute attributes[] = {
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_ID, id),
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_TILE_ID, tile),
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_SPLITK_NUM, splits),
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, reduction),
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, swizzle),
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, custom_option),
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_STAGES_ID, stages),
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, inner_shape),
        CONFIGURATION(CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, cluster_shape),
        {0},
    };
    return attribute_get(attributes, algo, id, value, size, written);
}
