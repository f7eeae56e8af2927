#include "kernels/gemm/inputs.h"

#include "kernels/counts.h"
#include "kernels/gemm/scales.h"
#include "kernels/narrow.h"

#include <math.h>
#include <stdlib.h>

/* A run holds whole blocks of any type. Each stretch of a row has an amplitude of its own. */
enum { RUN = 32, STRETCH = 16 };
#define LARGEST_AMPLITUDE (15.0 / 16)
#define LARGEST_E4M3 448.0f
#define LARGEST_E5M2 57344.0f
#define LARGEST_E2M1 6.0f

struct run {
    uint8_t codes[RUN], scales[RUN / STRETCH];
    float values[RUN]; /* what they stand for */
};

struct cm_gemm_input cm_gemm_input_a(const struct cm_gemm *p, struct cm_pattern pattern)
{
    return (struct cm_gemm_input){p->dtype, pattern, cm_gemm_batch(p),
                                  p->m,     p->k,    cm_gemm_a_is_k_by_m(p)};
}

struct cm_gemm_input cm_gemm_input_b(const struct cm_gemm *p, struct cm_pattern pattern)
{
    enum cm_dtype dtype = cm_dtype_is_fp8(p->dtype) ? cm_gemm_types(p).b : p->dtype;
    return (struct cm_gemm_input){dtype, pattern, cm_product(cm_gemm_groups(p), cm_gemm_batch(p)),
                                  p->n,  p->k,    cm_gemm_b_is_k_by_n(p)};
}

/* It takes the largest input to the type's largest value. MXFP8's block scales need no such help.
 */
double cm_gemm_input_scale(const struct cm_gemm_input *input)
{
    static const double largest[CM_DTYPE_COUNT] = {
        [CM_FP8_E4M3] = LARGEST_E4M3,
        [CM_FP8_E5M2] = LARGEST_E5M2,
        [CM_NVFP4] = LARGEST_E2M1 * LARGEST_E4M3,
        [CM_INT8] = INT8_MAX,
    };
    return largest[input->dtype] ? LARGEST_AMPLITUDE / largest[input->dtype] : 1;
}

/* 8 to 15 sixteenths, halved up to three times. Without it all blocks would get the same scale. */
static float amplitude(uint64_t hash)
{
    return (float)(8 + (hash & 7)) / (float)(16 << (hash >> 3 & 3));
}

double cm_gemm_input_rms(const struct cm_gemm_input *input)
{
    double squares = 0;
    for (int i = 0; i < 32; i++)
        squares += cm_gemm_is_quantised(input->dtype) ? amplitude(i) * amplitude(i) : 1;
    return sqrt(squares / 32 / 3) * input->pattern.scale;
}

/* For the quantised types: uniform, times the amplitude, and zero past the end of the row. */
static void real_run(const struct cm_gemm_input *input, int64_t row, int64_t from, float *reals)
{
    uint64_t key = input->pattern.key, first = row * input->k + from;
    for (int start = 0; start < RUN; start += STRETCH) {
        float unit = amplitude(cm_hash(key ^ UINT64_C(1) << 63, first + start)) * 0x1p-31f;
        for (int i = start; i < start + STRETCH; i++)
            reals[i] = unit * (float)(int32_t)(cm_hash(key, first + i) >> 32);
    }
    for (int64_t i = input->k - from; i < RUN; i++)
        reals[i] = 0;
}

static float largest_of(const float *values, int count)
{
    uint32_t largest = 0;
    for (int i = 0; i < count; i++)
        largest = cm_magnitude_bits(values[i]) > largest ? cm_magnitude_bits(values[i]) : largest;
    return cm_float_from_bits(largest);
}

static void quantise_e4m3(const float *x, float scale, struct run *run)
{
    for (int i = 0; i < RUN; i++) {
        run->codes[i] = cm_e4m3_from_float(x[i] / scale);
        run->values[i] = scale * cm_float_from_e4m3(run->codes[i]);
    }
}

static void quantise_e5m2(const float *x, struct run *run)
{
    for (int i = 0; i < RUN; i++) {
        run->codes[i] = cm_e5m2_from_float(x[i]);
        run->values[i] = (float)cm_load(CM_FP8_E5M2, run->codes, i);
    }
}

static void quantise_int8(const float *x, struct run *run)
{
    for (int i = 0; i < RUN; i++) {
        run->values[i] = rintf(x[i]);
        run->codes[i] = (uint8_t)(int)run->values[i];
    }
}

/* The block scales are chosen as cuBLAS chooses those of its own outputs. */
static void quantise_mxfp8(const float *x, struct run *run)
{
    run->scales[0] = cm_ue8m0_from_float(largest_of(x, RUN) / LARGEST_E4M3);
    quantise_e4m3(x, cm_float_from_ue8m0(run->scales[0]), run);
}

static void quantise_nvfp4(const float *x, struct run *run)
{
    for (int start = 0; start < RUN; start += STRETCH) {
        uint8_t code = cm_ue4m3_from_float(largest_of(x + start, STRETCH) / LARGEST_E2M1);
        float scale = cm_float_from_e4m3(code), inverse = code ? 1 / scale : 0;
        run->scales[start / STRETCH] = code;
        for (int i = start; i < start + STRETCH; i++) {
            run->codes[i] = cm_e2m1_from_float(x[i] * inverse);
            run->values[i] = scale * cm_float_from_e2m1(run->codes[i]);
        }
    }
}

static void quantise(const struct cm_gemm_input *input, int64_t row, int64_t from, struct run *run)
{
    float x[RUN], inverse = (float)(1 / cm_gemm_input_scale(input));
    real_run(input, row, from, x);
    for (int i = 0; i < RUN; i++)
        x[i] *= inverse;
    if (input->dtype == CM_FP8_E4M3)
        quantise_e4m3(x, 1, run);
    else if (input->dtype == CM_FP8_E5M2)
        quantise_e5m2(x, run);
    else if (input->dtype == CM_MXFP8)
        quantise_mxfp8(x, run);
    else if (input->dtype == CM_NVFP4)
        quantise_nvfp4(x, run);
    else
        quantise_int8(x, run);
}

/* Of an element in memory, and from it to the next in its row. */
struct place {
    int64_t index, step;
};

static struct place place_of(const struct cm_gemm_input *input, int64_t row, int64_t column)
{
    int64_t within = row % input->rows;
    if (input->transposed)
        return (struct place){(row - within) * input->k + column * input->rows + within,
                              input->rows};
    return (struct place){row * input->k + column, 1};
}

void cm_gemm_rounded_inputs(const struct cm_gemm_input *input, int64_t row, int64_t from,
                            int64_t count, double *values)
{
    if (!cm_gemm_is_quantised(input->dtype)) {
        struct place first = place_of(input, row, from);
        for (int64_t i = 0; i < count; i++)
            values[i] = cm_pattern_value(&input->pattern, first.index + i * first.step);
        return;
    }
    for (int64_t start = 0; start < count; start += RUN) {
        struct run run;
        quantise(input, row, from + start, &run);
        for (int64_t i = 0; i < cm_smaller(RUN, count - start); i++)
            values[start + i] = run.values[i];
    }
}

/* One of the real numbers that round to `value`. Below a power of two they lie twice as close. */
static double unrounded(double value, int bits, uint64_t hash)
{
    uint64_t word;
    double power, places = (double)(int64_t)hash * 0x1p-63 / (double)(INT64_C(1) << bits);
    memcpy(&word, &value, sizeof word);
    word &= UINT64_C(0xfff) << 52;
    memcpy(&power, &word, sizeof power);
    return value + power * (value == power && places < 0 ? places / 2 : places);
}

void cm_gemm_real_inputs(const struct cm_gemm_input *input, int64_t row, int64_t from,
                         int64_t count, double *values)
{
    if (!cm_gemm_is_quantised(input->dtype)) {
        cm_gemm_rounded_inputs(input, row, from, count, values);
        uint64_t key = cm_hash(input->pattern.key, ~row);
        for (int64_t i = 0; i < count; i++)
            values[i] = unrounded(values[i], input->pattern.bits, cm_hash(key, from + i));
        return;
    }
    for (int64_t start = 0; start < count; start += RUN) {
        float reals[RUN];
        real_run(input, row, from + start, reals);
        for (int64_t i = 0; i < cm_smaller(RUN, count - start); i++)
            values[start + i] = reals[i];
    }
}

/* On the host. */
struct staging {
    struct cm_gemm_input input;
    struct cm_gemm_types types;
    uint8_t *codes, *scales;
};

/* fp4 is never transposed, so no two rows share a byte. */
static void stage_row(const struct staging *s, int64_t row, uint8_t *scales, int64_t scale_row)
{
    int64_t k = s->input.k, block = s->types.block;
    for (int64_t from = 0; from < k; from += RUN) {
        struct run run;
        quantise(&s->input, row, from, &run);
        struct place first = place_of(&s->input, row, from);
        int64_t count = cm_smaller(RUN, k - from);
        for (int64_t i = 0; i < count; i += s->types.packed)
            if (s->types.packed == 2)
                s->codes[(first.index + i) / 2] = (uint8_t)(run.codes[i] | run.codes[i + 1] << 4);
            else
                s->codes[first.index + i * first.step] = run.codes[i];
        for (int64_t i = 0; block && i < count / block; i++)
            scales[cm_scale_index(scale_row, from / block + i, k / block)] = run.scales[i];
    }
}

/* Rows that are a matrix to cuBLASLt, and so take the next array of scales. */
static void stage_rows(struct staging *s, int64_t first, int64_t count)
{
#pragma omp parallel for
    for (int64_t row = 0; row < count; row++)
        stage_row(s, first + row, s->scales, row);
    if (s->types.block)
        s->scales += cm_scale_bytes(count, s->input.k / s->types.block);
}

static void stage_a(struct staging s, const struct cm_gemm *p)
{
    for (int64_t group = 0, first = 0; group < cm_gemm_groups(p); first += cm_gemm_rows(p, group++))
        for (int64_t matrix = 0; matrix < s.input.matrices; matrix++)
            stage_rows(&s, matrix * p->m + first, cm_gemm_rows(p, group));
}

static void stage_b(struct staging s, const struct cm_gemm *p)
{
    for (int64_t matrix = 0; matrix < s.input.matrices; matrix++)
        stage_rows(&s, matrix * p->n, p->n);
}

static void write_input(struct cm_case *c, const struct cm_gemm *p, struct cm_gemm_input input,
                        void (*stage)(struct staging, const struct cm_gemm *),
                        const struct cm_buffer *codes, const struct cm_buffer *scales)
{
    uint8_t *bytes = calloc(codes->count + (scales ? scales->count : 0), 1);
    if (!bytes) {
        cm_fail(c, "out of host memory for %s", codes->name);
        return;
    }
    stage((struct staging){input, cm_gemm_types(p), bytes, bytes + codes->count}, p);
    cm_write(c, codes, 0, codes->count, bytes);
    if (scales)
        cm_write(c, scales, 0, scales->count, bytes + codes->count);
    free(bytes);
}

void cm_gemm_write_inputs(struct cm_case *c, const struct cm_gemm_case *s)
{
    const struct cm_gemm *p = &s->problem;
    write_input(c, p, cm_gemm_input_a(p, s->check.a), stage_a, s->a, s->a_scales);
    write_input(c, p, cm_gemm_input_b(p, s->check.b), stage_b, s->b, s->b_scales);
}
