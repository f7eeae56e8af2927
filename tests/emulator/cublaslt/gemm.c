#include "gemm.h"

#include "narrow.h"
#include "tests/emulator/node/node.h"

#include <stdlib.h>

enum { TILE_ROWS = 8, TILE_COLUMNS = 4, SHORT_STEP = 32 };

typedef double tile[TILE_COLUMNS][TILE_ROWS];
typedef float float_vector __attribute__((vector_size(16)));
typedef double double_vector __attribute__((vector_size(16)));

int element_bits(cudaDataType type)
{
    switch (type) {
    case CUDA_R_64F:
        return 64;
    case CUDA_R_32F:
    case CUDA_R_32I:
        return 32;
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 16;
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
    case CUDA_R_8I:
        return 8;
    default:
        return type == CUDA_R_4F_E2M1 ? 4 : 0;
    }
}

static int64_t bit_offset(const struct matrix *matrix, int batch, int64_t row, int64_t column)
{
    return element_bits(matrix->type) *
           (batch * matrix->batch_step + row * matrix->row_step + column * matrix->column_step);
}

char *element_address(const struct matrix *matrix, int batch, int64_t row, int64_t column)
{
    return matrix->data + bit_offset(matrix, batch, row, column) / 8;
}

double element_load(cudaDataType type, const void *address)
{
    switch (type) {
    case CUDA_R_64F:
        return *(const double *)address;
    case CUDA_R_32F:
        return *(const float *)address;
    case CUDA_R_16F:
        return float_of_fp16(*(const uint16_t *)address);
    case CUDA_R_8F_E4M3:
        return float_of_e4m3(*(const uint8_t *)address);
    case CUDA_R_8F_E5M2:
        return float_of_fp16(*(const uint8_t *)address << 8);
    case CUDA_R_8I:
        return *(const int8_t *)address;
    case CUDA_R_32I:
        return *(const int32_t *)address;
    default:
        return float_of_bf16(*(const uint16_t *)address);
    }
}

static void store(cudaDataType type, void *address, double value)
{
    switch (type) {
    case CUDA_R_64F:
        *(double *)address = value;
        break;
    case CUDA_R_32F:
        *(float *)address = value;
        break;
    case CUDA_R_32I:
        *(uint32_t *)address = (uint32_t)(int64_t)value;
        break;
    case CUDA_R_16F:
        *(uint16_t *)address = fp16_of_float(value);
        break;
    default:
        *(uint16_t *)address = bf16_of_float(value);
    }
}

static double round_to(cudaDataType type, double value)
{
    union {
        double fp64;
        float fp32;
        uint16_t narrow;
    } cell;
    store(type, &cell, value);
    return element_load(type, &cell);
}

/* Doubles hold integer sums exactly. */
static cudaDataType accumulator_type(const struct gemm *gemm)
{
    return gemm->a.type == CUDA_R_64F || gemm->a.type == CUDA_R_8I ? CUDA_R_64F : CUDA_R_32F;
}

/* Of A, or of B transposed, with its block's scale. */
static double input_at(const struct matrix *matrix, int batch, int64_t row, int64_t column)
{
    const char *address = element_address(matrix, batch, row, column);
    double value =
        matrix->type == CUDA_R_4F_E2M1
            ? float_of_e2m1((uint8_t)*address >> bit_offset(matrix, batch, row, column) % 8)
            : element_load(matrix->type, address);
    if (!matrix->block)
        return value;
    return value *
           matrix
               ->scales[((batch * matrix->rows + row) * matrix->columns + column) / matrix->block];
}

/* Copies a matrix into zero-padded panels of `height` rows, in the accumulator's type. */
static char *pack(const struct gemm *gemm, const struct matrix *matrix, int batch, int height)
{
    cudaDataType type = accumulator_type(gemm);
    size_t size = element_size(type);
    size_t panels = (matrix->rows + height - 1) / height;
    char *packed = node_allocate(panels * height * matrix->columns, size);
    char *next = packed;
    for (int64_t top = 0; top < matrix->rows; top += height)
        for (int64_t column = 0; column < matrix->columns; column++)
            for (int64_t row = top; row < top + height; row++, next += size) {
                if (row >= matrix->rows)
                    continue;
                double value = input_at(matrix, batch, row, column);
                store(type, next, gemm->tf32 ? round_to_tf32(value) : value);
            }
    return packed;
}

static void multiply_floats(const float *a, const float *b, int64_t depth, tile product)
{
    float_vector sums[TILE_COLUMNS][2] = {0};
    for (int64_t k = 0; k < depth; k++, a += TILE_ROWS, b += TILE_COLUMNS) {
        float_vector upper = {a[0], a[1], a[2], a[3]}, lower = {a[4], a[5], a[6], a[7]};
#pragma GCC unroll 4
        for (int j = 0; j < TILE_COLUMNS; j++) {
            sums[j][0] += upper * b[j];
            sums[j][1] += lower * b[j];
        }
    }
    for (int j = 0; j < TILE_COLUMNS; j++)
        for (int i = 0; i < TILE_ROWS; i++)
            product[j][i] = sums[j][i / 4][i % 4];
}

/* Works on four rows from `top`, since a whole tile of doubles does not fit in the registers. */
static void multiply_doubles(const double *a, const double *b, int64_t depth, int top, tile product)
{
    double_vector sums[TILE_COLUMNS][2] = {0};
    for (int64_t k = 0; k < depth; k++, a += TILE_ROWS, b += TILE_COLUMNS) {
        double_vector upper = {a[top], a[top + 1]}, lower = {a[top + 2], a[top + 3]};
#pragma GCC unroll 4
        for (int j = 0; j < TILE_COLUMNS; j++) {
            sums[j][0] += upper * b[j];
            sums[j][1] += lower * b[j];
        }
    }
    for (int j = 0; j < TILE_COLUMNS; j++)
        for (int i = 0; i < 4; i++)
            product[j][top + i] = sums[j][i / 2][i % 2];
}

/* One fp8 instruction of Ada or Hopper: all terms are cut to 13 bits below the largest one's first.
 */
static float add_short(float sum, const float *a, const float *b, int count)
{
    float terms[SHORT_STEP + 1] = {sum}, largest = fabsf(sum), total = 0;
    for (size_t k = 0; k < (size_t)count; k++) {
        terms[k + 1] = a[k * TILE_ROWS] * b[k * TILE_COLUMNS];
        largest = fabsf(terms[k + 1]) > largest ? fabsf(terms[k + 1]) : largest;
    }
    float unit = 0x1p-13F * float_of_bits(bits_of_float(largest) & 0x7f800000);
    for (int k = 0; largest != 0 && k <= count; k++)
        total += truncf(terms[k] / unit);
    return float_of_bits(bits_of_float(total * unit) & ~0x3ffU);
}

static float short_sum(const float *a, const float *b, int64_t depth, int64_t short_depth)
{
    float total = 0, sum = 0;
    for (int64_t k = 0; k < depth; k += SHORT_STEP) {
        if (k % short_depth == 0) {
            total += sum;
            sum = 0;
        }
        sum = add_short(sum, a + k * TILE_ROWS, b + k * TILE_COLUMNS,
                        depth - k < SHORT_STEP ? (int)(depth - k) : SHORT_STEP);
    }
    return total + sum;
}

static void multiply_slice(const struct gemm *gemm, const void *a, const void *b, int slice,
                           tile product)
{
    int64_t first = gemm->a.columns * slice / gemm->splits;
    int64_t depth = gemm->a.columns * (slice + 1) / gemm->splits - first;
    if (gemm->short_depth) {
        for (int j = 0; j < TILE_COLUMNS; j++)
            for (int i = 0; i < TILE_ROWS; i++)
                product[j][i] = short_sum((const float *)a + first * TILE_ROWS + i,
                                          (const float *)b + first * TILE_COLUMNS + j, depth,
                                          gemm->short_depth);
        return;
    }
    if (accumulator_type(gemm) == CUDA_R_32F) {
        multiply_floats((const float *)a + first * TILE_ROWS,
                        (const float *)b + first * TILE_COLUMNS, depth, product);
        return;
    }
    for (int top = 0; top < TILE_ROWS; top += 4)
        multiply_doubles((const double *)a + first * TILE_ROWS,
                         (const double *)b + first * TILE_COLUMNS, depth, top, product);
}

/* Two of the reduction schemes keep partial results in D's type, and so lose accuracy. */
static double add_partial(const struct gemm *gemm, double sum, double partial)
{
    if (gemm->reduction == CUBLASLT_REDUCTION_SCHEME_INPLACE)
        return round_to(gemm->d.type, sum + partial);
    if (gemm->reduction == CUBLASLT_REDUCTION_SCHEME_OUTPUT_TYPE)
        return sum + round_to(gemm->d.type, partial);
    return sum + partial;
}

static void add_product(const struct gemm *gemm, const void *a, const void *b, tile sums)
{
    for (int slice = 0; slice < gemm->splits; slice++) {
        tile product;
        multiply_slice(gemm, a, b, slice, product);
        for (int j = 0; j < TILE_COLUMNS; j++)
            for (int i = 0; i < TILE_ROWS; i++)
                sums[j][i] = add_partial(gemm, sums[j][i], gemm->alpha * product[j][i]);
    }
}

static void store_tile(const struct gemm *gemm, int batch, int64_t top, int64_t left, tile sums)
{
    const struct matrix *c = &gemm->c, *d = &gemm->d;
    for (int j = 0; j < TILE_COLUMNS && left + j < d->columns; j++)
        for (int i = 0; i < TILE_ROWS && top + i < d->rows; i++) {
            double value = sums[j][i];
            if (gemm->beta != 0)
                value += gemm->beta *
                         element_load(c->type, element_address(c, batch, top + i, left + j));
            store(d->type, element_address(d, batch, top + i, left + j), value);
        }
}

static void run_one(const struct gemm *gemm, int batch)
{
    struct matrix b_transposed = gemm->b;
    b_transposed.rows = gemm->b.columns;
    b_transposed.columns = gemm->b.rows;
    b_transposed.row_step = gemm->b.column_step;
    b_transposed.column_step = gemm->b.row_step;

    char *a = pack(gemm, &gemm->a, batch, TILE_ROWS);
    char *b = pack(gemm, &b_transposed, batch, TILE_COLUMNS);
    size_t line = gemm->a.columns * element_size(accumulator_type(gemm));
    for (int64_t left = 0; left < gemm->d.columns; left += TILE_COLUMNS)
        for (int64_t top = 0; top < gemm->d.rows; top += TILE_ROWS) {
            tile sums = {0};
            add_product(gemm, a + top * line, b + left * line, sums);
            store_tile(gemm, batch, top, left, sums);
        }
    free(a);
    free(b);
}

void gemm_run(const struct gemm *gemm)
{
    struct gemm work = *gemm;
    if (work.alpha == 0)
        work.a.columns = work.b.rows = 0;
    for (int batch = 0; batch < work.batches; batch++)
        run_one(&work, batch);
}
