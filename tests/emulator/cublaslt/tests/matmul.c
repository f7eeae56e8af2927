/* matmul [NAME=NUMBER]...: runs one problem with each of the heuristic's candidates, and prints for
 * each its configuration and how many elements of D, padding included, are wrong. */
#include "exact.h"

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static char **arguments;

static long option(const char *name, long otherwise)
{
    size_t length = strlen(name);
    for (char **argument = arguments; *argument; argument++)
        if (!strncmp(*argument, name, length) && (*argument)[length] == '=')
            return atol(*argument + length + 1);
    return otherwise;
}

/* The option a_NAME, b_NAME and so on. */
static long operand_option(char operand, const char *name, long otherwise)
{
    char full[32];
    snprintf(full, sizeof full, "%c_%s", operand, name);
    return option(full, otherwise);
}

#define OK(call) expect_zero(call, #call)

static void expect_zero(int status, const char *call)
{
    if (status) {
        fprintf(stderr, "failed with %d: %s\n", status, call);
        exit(1);
    }
}

struct operand {
    char name;
    cudaDataType type;
    bool transposed;
    int32_t order, batches;
    int64_t leading, stride;
    size_t bits, bytes;
    char *host, *device;
    cublasLtMatrixLayout_t layout;
};

/* Small enough to be exact in every type. With `nudge`, A's are 1 + 2^-nudge times as large. */
static double value_of(char operand, int batch, long row, long column, long nudge)
{
    double value = (int)(scramble(row * 4 + operand, column * 16 + batch) % 3) - 1;
    return operand == 'a' && nudge ? value + ldexp(value, -nudge) : value;
}

static uint64_t encode(const struct operand *x, double value)
{
    if (x->type == CUDA_R_8I || x->type == CUDA_R_32I)
        return (int64_t)value;
    int exponent_bits = x->type == CUDA_R_64F                                ? 11
                        : x->type == CUDA_R_16F || x->type == CUDA_R_8F_E5M2 ? 5
                        : x->bits <= 8                                       ? x->bits / 2
                                                                             : 8;
    return encode_exactly(value, exponent_bits, x->bits - 1 - exponent_bits);
}

/* The row and the column are those after transposition. */
static void put(const struct operand *x, int batch, long row, long column, double value)
{
    bool by_columns = (x->order == CUBLASLT_ORDER_COL) != x->transposed;
    long index =
        batch * x->stride + (by_columns ? column * x->leading + row : row * x->leading + column);
    uint64_t code = encode(x, value);
    char *byte = x->host + index * x->bits / 8;
    if (x->bits == 4)
        *byte = index % 2 ? (*byte & 15) | code << 4 : (*byte & 0xf0) | code;
    else
        memcpy(byte, &code, x->bits / 8);
}

static size_t bits_in(cudaDataType type)
{
    enum { E2M1 = 33 };
    if (type == CUDA_R_16F || type == CUDA_R_16BF)
        return 16;
    if (type == CUDA_R_32F || type == CUDA_R_32I)
        return 32;
    return type == CUDA_R_64F ? 64 : (int)type == E2M1 ? 4 : 8;
}

static void describe(struct operand *x, long rows, long columns)
{
    int32_t batches = operand_option(x->name, "batches", x->batches);
    int64_t stride = operand_option(x->name, "stride", x->stride);
    OK(cublasLtMatrixLayoutCreate(&x->layout, x->type, rows, columns,
                                  operand_option(x->name, "leading", x->leading)));
    OK(cublasLtMatrixLayoutSetAttribute(x->layout, CUBLASLT_MATRIX_LAYOUT_ORDER, &x->order, 4));
    OK(cublasLtMatrixLayoutSetAttribute(x->layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &batches,
                                        4));
    OK(cublasLtMatrixLayoutSetAttribute(x->layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET,
                                        &stride, 8));
}

/* The padding, and all of D, start as NaN. */
static struct operand make_operand(char name, long rows, long columns)
{
    long type = option("input", CUDA_R_32F);
    struct operand x = {
        .name = name,
        .type = operand_option(name, "type", name < 'c' ? type : option("output", type)),
        .transposed = operand_option(name, "transposed", 0),
        .order = operand_option(name, "order", CUBLASLT_ORDER_COL),
        .batches = option("batches", 1),
    };
    long stored_rows = x.transposed ? columns : rows,
         stored_columns = x.transposed ? rows : columns;
    long multiple = option("multiple", 8), offset = operand_option(name, "offset", 0);
    x.leading = ((x.order ? stored_columns : stored_rows) + multiple - 1) / multiple * multiple;
    x.stride = x.leading * (x.order ? stored_rows : stored_columns);
    x.bits = bits_in(x.type);
    x.bytes = x.stride * x.batches * x.bits / 8;
    x.host = memset(malloc(x.bytes), 0xff, x.bytes);
    long nudge = option("nudge", 0);
    for (int batch = 0; batch < x.batches && name != 'd'; batch++)
        for (long row = 0; row < rows; row++)
            for (long column = 0; column < columns; column++)
                put(&x, batch, row, column, value_of(name, batch, row, column, nudge));
    OK(cudaMalloc((void **)&x.device, x.bytes + offset));
    x.device += offset;
    OK(cudaMemcpy(x.device, x.host, x.bytes, cudaMemcpyHostToDevice));
    describe(&x, stored_rows, stored_columns);
    return x;
}

struct problem {
    struct operand a, b, c, d; /* the host's D is the expected one */
    double alpha, beta;
    cudaDataType scale_type;
    cublasLtHandle_t handle;
    cublasLtMatmulDesc_t operation;
    cudaStream_t stream;
};

/* With a_mode or b_mode, each block has a scale of 1 or 2; otherwise a_scale has the whole's. */
static long block_of(char operand)
{
    return 16 * operand_option(operand, "mode", 0);
}

static int scale_of(char operand, long outer, long l)
{
    long block = block_of(operand);
    return block ? 1 + scramble(outer * 4 + operand, l / block) % 2
                 : operand_option(operand, "scale", 1);
}

static void set_scales(const struct problem *p, char operand, int attribute, long outers, long k)
{
    long block = block_of(operand), offset = operand_option(operand, "scale_offset", 0);
    long across = block ? (k / block + 3) / 4 : 0;
    size_t bytes = block ? (outers + 127) / 128 * across * 512 : 4;
    if (!operand_option(operand, "scale", block))
        return;
    char *host = memset(malloc(bytes), option("scale_padding", 0), bytes), *device;
    if (!block)
        *(float *)host = scale_of(operand, 0, 0);
    for (long i = 0; block && i < outers; i++)
        for (long j = 0; j < k / block; j++)
            host[(i / 128 * across + j / 4) * 512 + i % 32 * 16 + i / 32 % 4 * 4 + j % 4] =
                encode_exactly(scale_of(operand, i, j * block), block == 16 ? 4 : 8,
                               block == 16 ? 3 : 0);
    bytes = option("scale_bytes", bytes);
    OK(cudaMalloc((void **)&device, bytes + offset));
    device += offset;
    OK(cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice));
    OK(cublasLtMatmulDescSetAttribute(p->operation, attribute, &device, sizeof device));
    free(host);
}

static void work_out(const struct problem *p, long m, long n, long k)
{
    long nudge = option("kept_nudge", 0);
    for (int batch = 0; batch < p->d.batches; batch++)
        for (long i = 0; i < m; i++)
            for (long j = 0; j < n; j++) {
                double sum = 0;
                for (long l = 0; l < k; l++)
                    sum += value_of('a', batch, i, l, nudge) * value_of('b', batch, l, j, 0) *
                           scale_of('a', i, l) * scale_of('b', j, l);
                put(&p->d, batch, i, j, p->alpha * sum + p->beta * value_of('c', batch, i, j, 0));
            }
}

static void set_operation(const struct problem *p, int attribute, int32_t value)
{
    OK(cublasLtMatmulDescSetAttribute(p->operation, attribute, &value, sizeof value));
}

static struct problem make_problem(void)
{
    long m = option("m", 19), n = option("n", 13), k = option("k", 37);
    bool fp64 = option("input", CUDA_R_32F) == CUDA_R_64F;
    struct problem p = {
        .a = make_operand('a', m, k),
        .b = make_operand('b', k, n),
        .c = make_operand('c', m, n),
        .d = make_operand('d', m, n),
        .alpha = 2,
        .beta = option("beta", -3),
        .scale_type = option("scale", fp64 ? CUDA_R_64F : CUDA_R_32F),
    };
    work_out(&p, m, n, k);
    OK(cublasLtCreate(&p.handle));
    OK(cudaStreamCreateWithFlags(&p.stream, cudaStreamNonBlocking));
    long compute = option("compute", fp64 ? CUBLAS_COMPUTE_64F : CUBLAS_COMPUTE_32F);
    OK(cublasLtMatmulDescCreate(&p.operation, compute, p.scale_type));
    set_operation(&p, CUBLASLT_MATMUL_DESC_TRANSA, option("transa", p.a.transposed));
    set_operation(&p, CUBLASLT_MATMUL_DESC_TRANSB, p.b.transposed);
    set_operation(&p, CUBLASLT_MATMUL_DESC_EPILOGUE, option("epilogue", CUBLASLT_EPILOGUE_DEFAULT));
    set_operation(&p, CUBLASLT_MATMUL_DESC_POINTER_MODE, option("device_scalars", 0));
    enum { A_SCALE_MODE = 31, B_SCALE_MODE };
    if (block_of('a'))
        set_operation(&p, A_SCALE_MODE, option("a_mode", 0));
    if (block_of('b'))
        set_operation(&p, B_SCALE_MODE, option("b_mode", 0));
    set_scales(&p, 'a', CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, m, k);
    set_scales(&p, 'b', CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, n, k);
    return p;
}

static const void *scalar(const struct problem *p, double value)
{
    static double cells[2];
    static int next;
    float narrow = value;
    int32_t whole = value;
    void *cell = &cells[next++ % 2], *device;
    memcpy(cell, p->scale_type == CUDA_R_64F ? (void *)&value : &narrow,
           p->scale_type == CUDA_R_64F ? 8 : 4);
    if (p->scale_type == CUDA_R_32I)
        memcpy(cell, &whole, sizeof whole);
    if (!option("device_scalars", 0))
        return cell;
    OK(cudaMalloc(&device, sizeof *cells));
    OK(cudaMemcpyAsync(device, cell, sizeof *cells, cudaMemcpyHostToDevice, p->stream));
    return device;
}

static int count_wrong(const struct problem *p)
{
    char *found = malloc(p->d.bytes);
    cudaStream_t stream = option("read_early", 0) ? NULL : p->stream;
    OK(cudaMemcpyAsync(found, p->d.device, p->d.bytes, cudaMemcpyDeviceToHost, stream));
    OK(cudaDeviceSynchronize());
    int wrong = 0;
    for (size_t at = 0; at < p->d.bytes; at += p->d.bits / 8)
        wrong += memcmp(found + at, p->d.host + at, p->d.bits / 8) != 0;
    free(found);
    return wrong;
}

static int run(const struct problem *p, const cublasLtMatmulAlgo_t *algo, size_t workspace_bytes)
{
    char *workspace;
    long offset = option("workspace_offset", 0);
    workspace_bytes = option("workspace_given", workspace_bytes);
    OK(cudaMalloc((void **)&workspace, workspace_bytes + offset + 1));
    bool in_place = option("in_place", 0);
    if (in_place)
        OK(cudaMemcpy(p->d.device, p->c.host, p->d.bytes, cudaMemcpyHostToDevice));
    else
        OK(cudaMemset(p->d.device, 0xff, p->d.bytes));
    if (p->beta == 0)
        OK(cudaMemset(in_place ? p->d.device : p->c.device, 0xff, p->c.bytes));
    OK(cudaDeviceSynchronize());

    const char *a = option("a_on_host", 0) ? p->a.host : p->a.device;
    if (option("a_in_d", -1) >= 0)
        a = p->d.device + option("a_in_d", -1);
    OK(cublasLtMatmul(p->handle, p->operation, scalar(p, p->alpha), a, p->a.layout, p->b.device,
                      p->b.layout, scalar(p, p->beta), in_place ? p->d.device : p->c.device,
                      p->c.layout, p->d.device, p->d.layout, algo, workspace + offset,
                      workspace_bytes, p->stream));
    return count_wrong(p);
}

static int get_candidates(const struct problem *p, cublasLtMatmulHeuristicResult_t *results,
                          int most)
{
    cublasLtMatmulPreference_t preference;
    uint64_t workspace = option("workspace", 1 << 22);
    uint32_t mask = option("reductions", CUBLASLT_REDUCTION_SCHEME_MASK);
    uint32_t alignment = option("a_alignment", 256);
    OK(cublasLtMatmulPreferenceCreate(&preference));
    OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES,
                                            &workspace, option("attribute_size", 8)));
    OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                                            &mask, 4));
    OK(cublasLtMatmulPreferenceSetAttribute(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES,
                                            &alignment, 4));
    int found;
    OK(cublasLtMatmulAlgoGetHeuristic(p->handle, p->operation, p->a.layout, p->b.layout,
                                      p->c.layout, p->d.layout, preference, most, results, &found));
    OK(cublasLtMatmulPreferenceDestroy(preference));
    return found;
}

static int configuration(const cublasLtMatmulAlgo_t *algo, int attribute)
{
    int32_t value;
    OK(cublasLtMatmulAlgoConfigGetAttribute(algo, attribute, &value, sizeof value, NULL));
    return value;
}

int main(int argc, char **argv)
{
    (void)argc;
    arguments = argv + 1;
    struct problem p = make_problem();
    cublasLtMatmulHeuristicResult_t results[16], checked;
    int found = get_candidates(&p, results, option("candidates", 16));
    for (int i = 0; i < found; i++) {
        const cublasLtMatmulAlgo_t *algo = &results[i].algo;
        OK(results[i].state);
        OK(cublasLtMatmulAlgoCheck(p.handle, p.operation, p.a.layout, p.b.layout, p.c.layout,
                                   p.d.layout, algo, &checked));
        OK(checked.workspaceSize != results[i].workspaceSize);
        int wrong = run(&p, option("no_algo", 0) ? NULL : algo, results[i].workspaceSize);
        printf("{\"id\": %d, \"tile\": %d, \"reduction\": %d, \"workspace\": %zu, \"wrong\": %d}\n",
               configuration(algo, CUBLASLT_ALGO_CONFIG_ID),
               configuration(algo, CUBLASLT_ALGO_CONFIG_TILE_ID),
               configuration(algo, CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME), results[i].workspaceSize,
               wrong);
    }
    return cublasLtDestroy(p.handle);
}
