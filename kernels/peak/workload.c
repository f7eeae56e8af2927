#include "config.h"

#include "kernels/peak/peak.h"

#include "kernels/probe.h"

#include <math.h>

/* With these, 16 pairs a loop keep every sum below 2^23. */
enum { LARGEST_OPERAND = 7, MOST_LOOPS = 65536 };
/* Tensor cores keep only 14 bits of a sum of fp8 products. This leaves room for two products. */
enum { MOST_FP8_PAIRS = 4096 };
/* With fewer than the default, starting and ending take a share of the time. */
static const int least_limit_loops[CM_BACKEND_COUNT] = {[CM_CPU] = 16384, [CM_CUDA] = 1024};

enum operand { A, Z, B };

struct state {
    struct cm_peak_tile tile;
    struct cm_peak_problem problem;
    uint64_t key;
    struct cm_buffer *a, *b, *c;
    double *expected, *actual; /* of one tile, and of one unit */
};

static const struct cm_impl *const impls[] = {
    &cm_peak_simd.impl,
#ifdef HAVE_CUDA
    &cm_peak_mma.impl,
    &cm_peak_wgmma.impl,
    &cm_peak_fma.impl,
#endif
    NULL,
};

static const struct cm_param params[] = {
    {"dtype", CM_CHOICE, "int8,bf16,fp32,fp64", "int8,fp8_e4m3,fp8_e5m2,bf16,fp16,tf32,fp32,fp64",
     "operands' type; sums are in fp64, fp32 or int32", .choices = cm_dtype_names,
     .excluded = CM_BLOCK_SCALED_DTYPES},
    {"loops", CM_NUMBER, "16K", "1K", "the length of one launch", .min = 1, .max = MOST_LOOPS},
    CM_ALWAYS_HOT_PARAM,
    {0},
};

/*
 * Integers that every type holds, and never 0. A + Z is 1 in the first column and 0 in the others.
 * B is positive, since a CPU's product of bytes takes one operand unsigned.
 */
static double element(const struct state *s, enum operand operand, int row, int k)
{
    uint64_t hash = cm_hash(s->key + (operand == B), (uint64_t)row * s->tile.depth + k);
    if (operand == B)
        return k == 0 && cm_dtype_is_fp8(s->problem.dtype) ? 1
                                                           : (double)(1 + hash % LARGEST_OPERAND);
    double a = cm_signed(2 + (int64_t)(hash % (LARGEST_OPERAND - 1)), hash >> 63);
    return operand == A ? a : (k == 0) - a;
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    const struct cm_peak_tile *tile = &s->tile;
    enum cm_dtype dtype = cm_param(c, "dtype");
    int loops = (int)cm_param(c, "loops");
    struct cm_error why = {0};
    if (!((const struct cm_peak_impl *)c->impl)->supports(c->info, dtype, &s->tile, &why)) {
        cm_skip(c, "%s", why.text);
        return;
    }
    if (cm_dtype_is_fp8(dtype) && loops * tile->pairs > MOST_FP8_PAIRS) {
        cm_skip(c, "sums of fp8 products are exact for at most %d loops",
                MOST_FP8_PAIRS / tile->pairs);
        return;
    }
    s->problem = (struct cm_peak_problem){dtype, loops, c->info->units};
    s->key = cm_pattern(c, CM_INTEGER, dtype, 0).key;
    int64_t sums = (int64_t)c->info->units * tile->per_unit * tile->rows * tile->columns;
    s->a = cm_prepared(c, "A", dtype, 2 * tile->rows * tile->depth);
    s->b = cm_prepared(c, "B", dtype, tile->columns * tile->depth);
    s->c = cm_output(c, "C", dtype == CM_FP64 ? CM_FP64 : CM_FP32, sums);

    double products = 1 + 2.0 * loops * tile->pairs;
    c->work = (struct cm_work){2 * products * (double)sums * tile->depth, NAN, dtype};
    c->work.sets_limit = tile->is_limit && loops >= least_limit_loops[c->info->backend];
    c->checksums = CM_SOME_CHECKSUMS;
}

static void write_operand(struct cm_case *c, enum operand operand)
{
    const struct state *s = c->state;
    int depth = s->tile.depth, count = (operand == B ? s->tile.columns : s->tile.rows) * depth;
    void *elements = cm_host_alloc(c, count, sizeof(double));
    if (!elements)
        return;
    for (int i = 0; i < count; i++)
        cm_store(s->problem.dtype, elements, i, element(s, operand, i / depth, i % depth));
    cm_write(c, operand == B ? s->b : s->a, operand == Z ? count : 0, count, elements);
}

static double reference(const struct state *s, int row, int column)
{
    double pairs = (double)s->problem.loops * s->tile.pairs, sum = 0;
    for (int k = 0; k < s->tile.depth; k++)
        sum += ((pairs + 1) * element(s, A, row, k) + pairs * element(s, Z, row, k)) *
               element(s, B, column, k);
    return sum;
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    for (enum operand operand = A; operand <= B; operand++)
        write_operand(c, operand);
    s->problem.a = cm_at(c, s->a, 0);
    s->problem.b = cm_at(c, s->b, 0);
    s->problem.c = cm_at(c, s->c, 0);

    int count = s->tile.rows * s->tile.columns;
    s->expected = cm_host_alloc(c, count, sizeof *s->expected);
    s->actual = cm_host_alloc(c, (size_t)count * s->tile.per_unit, sizeof *s->actual);
    for (int i = 0; s->expected && i < count; i++)
        s->expected[i] = reference(s, i / s->tile.columns, i % s->tile.columns);
}

static void enqueue(struct cm_case *c)
{
    const struct state *s = c->state;
    ((const struct cm_peak_impl *)c->impl)->launch(c->stream, &s->problem);
}

/* Exact, in every tile. A product too many or too few changes its sums. */
static void verify(struct cm_case *c)
{
    const struct state *s = c->state;
    int in_tile = s->tile.rows * s->tile.columns, in_unit = in_tile * s->tile.per_unit;
    for (int64_t first = 0; first < s->c->count; first += in_unit) {
        cm_read(c, s->c, first, in_unit, s->actual);
        for (int i = 0; i < in_unit; i++) {
            double expected = s->expected[i % in_tile];
            if (s->actual[i] != expected) {
                cm_wrong(c, s->c, first + i, expected, s->actual[i]);
                cm_error_norms(c, fabs((s->actual[i] - expected) / expected), 0);
                return;
            }
        }
    }
    cm_error_norms(c, 0, 0);
}

const struct cm_workload cm_peak_workload = {
    .name = "peak",
    .summary = "arithmetic and tensor-core rates, on operands in registers",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
