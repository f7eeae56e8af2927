/* cublasLtMatmul: checks the memory that it is given, and puts the arithmetic on the stream. */
#include "algorithms.h"
#include "narrow_rules.h"

#include "tests/emulator/cudart/hooks.h"

#include <stdlib.h>
#include <string.h>

/* The model of device time. It makes the choice among algorithms repeatable. */
#define LAUNCH_SECONDS 2e-5
#define FLOPS 2e9

struct matmul {
    struct problem problem; /* with device pointers */
    const struct algorithm *algorithm;
    int gpu;
    void *workspace;
    const void *alpha_pointer, *beta_pointer; /* on the device */
    double alpha, beta;                       /* from the host */
};

/* The elements from the first to the last, of one matrix. */
static int64_t span(const struct matrix *matrix)
{
    if (matrix->rows == 0 || matrix->columns == 0)
        return 0;
    return (matrix->rows - 1) * matrix->row_step + (matrix->columns - 1) * matrix->column_step + 1;
}

static void *reach(const struct matmul *matmul, const void *pointer, size_t bytes, const char *name)
{
    void *address = emulator_memory(matmul->gpu, pointer, bytes);
    if (!address && bytes > 0)
        node_fatal("cublasLtMatmul: %s, %zu bytes at %p, is not within an allocation of GPU %d",
                   name, bytes, pointer, matmul->gpu);
    return address;
}

static struct matrix reach_operand(const struct matmul *matmul, enum operand operand)
{
    struct matrix matrix = matmul->problem.operands[operand];
    size_t elements = span(&matrix);
    if (elements > 0)
        elements += (matmul->problem.batches - 1) * matrix.batch_step;
    matrix.data =
        reach(matmul, matrix.data, bytes_of(matrix.type, elements), (char[]){'A' + operand, 0});
    return matrix;
}

/* A matrix as evenly spaced runs of bytes: its columns or its rows. */
struct runs {
    int64_t start, length, stride, count;
};

static struct runs runs_of(const struct matrix *matrix, int batch)
{
    cudaDataType type = matrix->type;
    int64_t size = element_size(type);
    bool by_columns = matrix->row_step == 1 && (matrix->column_step != 1 || matrix->rows == 1);
    struct runs runs = {
        .start = (intptr_t)element_address(matrix, batch, 0, 0),
        .length = bytes_of(type, by_columns ? matrix->rows : matrix->columns),
        .stride = bytes_of(type, by_columns ? matrix->column_step : matrix->row_step),
        .count = by_columns ? matrix->columns : matrix->rows,
    };
    if (matrix->row_step == 1 && matrix->column_step == 1)
        return (struct runs){runs.start, bytes_of(type, span(matrix)), size, 1};
    return runs.stride ? runs : (struct runs){runs.start, runs.length, size, 1};
}

/* Exact, because blocks of one matrix interleave without touching. */
static bool runs_meet(struct runs x, struct runs y)
{
    if (x.start >= y.start + (y.count - 1) * y.stride + y.length ||
        y.start >= x.start + (x.count - 1) * x.stride + x.length)
        return false;
    for (int64_t i = 0; i < x.count; i++) {
        int64_t from = x.start + i * x.stride - y.start;
        int64_t first_to_end_later = from < y.length ? 0 : (from - y.length) / y.stride + 1;
        if (first_to_end_later < y.count && first_to_end_later * y.stride < from + x.length)
            return true;
    }
    return false;
}

static void require_apart_from_d(const struct gemm *gemm, const struct matrix *other,
                                 const char *name)
{
    if (span(other) == 0 || span(&gemm->d) == 0)
        return;
    for (int i = 0; i < gemm->batches; i++)
        for (int j = other == &gemm->d ? i + 1 : 0; j < gemm->batches; j++)
            if (runs_meet(runs_of(&gemm->d, i), runs_of(other, j)))
                node_fatal("cublasLtMatmul: D overlaps %s", name);
}

static double read_scalar(const struct problem *problem, const void *address)
{
    return element_load(problem->scale_type, address);
}

static void apply_scales(const struct matmul *matmul, enum operand operand, struct gemm *gemm)
{
    const struct problem *problem = &matmul->problem;
    struct matrix *matrix = operand == OPERAND_A ? &gemm->a : &gemm->b;
    if (!problem->scales[operand])
        return;
    size_t bytes = matrix->block ? block_scale_bytes(problem, operand) : sizeof(float);
    const void *scales = reach(matmul, problem->scales[operand], bytes,
                               operand == OPERAND_A ? "A's scales" : "B's scales");
    if (matrix->block)
        matrix->scales = block_scales_read(problem, operand, scales);
    else
        gemm->alpha *= *(const float *)scales;
}

static struct gemm reach_gemm(const struct matmul *matmul)
{
    const struct problem *problem = &matmul->problem;
    struct gemm gemm = {
        .a = reach_operand(matmul, OPERAND_A),
        .b = reach_operand(matmul, OPERAND_B),
        .d = reach_operand(matmul, OPERAND_D),
        .batches = problem->batches,
        .alpha = matmul->alpha,
        .beta = matmul->beta,
        .tf32 = problem->tf32,
        .short_depth = problem->short_depth,
        .splits = matmul->algorithm->configuration.splits,
        .reduction = matmul->algorithm->configuration.reduction,
    };
    if (problem->scalars_on_device) {
        size_t size = element_size(problem->scale_type);
        gemm.alpha = read_scalar(problem, reach(matmul, matmul->alpha_pointer, size, "alpha"));
        gemm.beta = read_scalar(problem, reach(matmul, matmul->beta_pointer, size, "beta"));
    }
    require_apart_from_d(&gemm, &gemm.a, "A");
    require_apart_from_d(&gemm, &gemm.b, "B");
    require_apart_from_d(&gemm, &gemm.d, "another matrix of its batch");
    if (gemm.beta != 0) {
        gemm.c = reach_operand(matmul, OPERAND_C);
        if (gemm.c.data != gemm.d.data)
            require_apart_from_d(&gemm, &gemm.c, "C without being C");
    }
    return gemm;
}

static void apply_low_bit_fault(int gpu, char *element)
{
    static unsigned products[NODE_MAX_GPUS];
    unsigned period = node_get()->gpus[gpu].low_bit_period;
    if (period && ++products[gpu] % period == 0)
        *element ^= 1;
}

static bool step(void *state)
{
    const struct matmul *matmul = state;
    struct gemm gemm = reach_gemm(matmul);

    /* Spoils whatever else the caller keeps there. */
    size_t used = algorithm_workspace(matmul->algorithm, &matmul->problem);
    if (used > 0)
        memset(reach(matmul, matmul->workspace, used, "the workspace"), 0xff, used);

    if (span(&gemm.d) > 0) {
        apply_scales(matmul, OPERAND_A, &gemm);
        apply_scales(matmul, OPERAND_B, &gemm);
        gemm_run(&gemm);
        free(gemm.a.scales);
        free(gemm.b.scales);
        char *middle =
            element_address(&gemm.d, gemm.batches / 2, gemm.d.rows / 2, gemm.d.columns / 2);
        emulator_apply_bitflip(matmul->gpu, middle, 1, element_size(gemm.d.type));
        apply_low_bit_fault(matmul->gpu, middle);
    }
    emulator_count_launch(matmul->gpu);
    return true;
}

static cublasStatus_t take_scalars(struct matmul *matmul, const void *alpha, const void *beta)
{
    if (!alpha || !beta)
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "alpha or beta is NULL");
    if (matmul->problem.scalars_on_device) {
        matmul->alpha_pointer = alpha;
        matmul->beta_pointer = beta;
    } else {
        matmul->alpha = read_scalar(&matmul->problem, alpha);
        matmul->beta = read_scalar(&matmul->problem, beta);
    }
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t take_pointers(struct matmul *matmul, const void *const *pointers,
                                    struct means *means)
{
    struct matrix *operands = matmul->problem.operands;
    bool may_read_c = matmul->beta != 0 || matmul->problem.scalars_on_device;
    for (int i = 0; i < OPERAND_COUNT; i++) {
        if (!pointers[i] && span(&operands[i]) > 0 && (i != OPERAND_C || may_read_c))
            return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "%c is NULL", 'A' + i);
        operands[i].data = (char *)pointers[i];
        means->alignment[i] = alignment_of((uintptr_t)pointers[i]);
    }
    const struct matrix *c = &operands[OPERAND_C], *d = &operands[OPERAND_D];
    if (c->data == d->data && (c->row_step != d->row_step || c->column_step != d->column_step ||
                               c->batch_step != d->batch_step))
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE, "C and D are one pointer with two layouts");
    if (means->workspace_bytes > 0 && (!matmul->workspace || (uintptr_t)matmul->workspace % 256))
        return REFUSE(CUBLAS_STATUS_INVALID_VALUE,
                      "the workspace is NULL or not aligned to 256 bytes");
    reach(matmul, matmul->workspace, means->workspace_bytes, "the workspace");
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t submit(const struct matmul *matmul, cudaStream_t stream)
{
    if (emulator_stream_gpu(stream) != matmul->gpu)
        return REFUSE(CUBLAS_STATUS_EXECUTION_FAILED, "the stream is not the current device's");
    /* An empty fill meets the check for an NCCL call in progress, which emulator_submit skips. */
    if (cudaMemsetAsync(NULL, 0, 0, stream))
        return CUBLAS_STATUS_EXECUTION_FAILED;
    const struct matrix *a = &matmul->problem.operands[OPERAND_A];
    double flops = 2.0 * a->rows * a->columns * matmul->problem.operands[OPERAND_B].columns *
                   matmul->problem.batches;
    struct matmul *copy = node_allocate(1, sizeof *copy);
    *copy = *matmul;
    struct emulator_work work = {
        .name = "cublasLtMatmul",
        .step = step,
        .release = free,
        .state = copy,
        .seconds = (LAUNCH_SECONDS + flops / FLOPS) * matmul->algorithm->relative_time *
                   node_get()->gpus[matmul->gpu].gemm_slowdown,
    };
    return emulator_submit(stream, &work) ? CUBLAS_STATUS_EXECUTION_FAILED : CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algo,
                              void *workspace, size_t workspace_bytes, cudaStream_t stream)
{
    const cublasLtMatrixLayout_t layouts[] = {a_layout, b_layout, c_layout, d_layout};
    struct matmul matmul = {.gpu = emulator_current_gpu(), .workspace = workspace};
    struct means means = {.workspace_bytes = workspace_bytes, .reduction_mask = UINT32_MAX};
    cublasStatus_t status = problem_read(&matmul.problem, handle, operation, layouts);
    if (!status)
        status = take_scalars(&matmul, alpha, beta);
    if (!status)
        status = take_pointers(&matmul, (const void *[]){a, b, c, d}, &means);
    if (!status)
        status = algorithm_choose(&matmul.algorithm, algo, &matmul.problem, &means);
    return status ? status : submit(&matmul, stream);
}
