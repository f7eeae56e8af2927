/*
 * Calls GEMM's interface as a training step would: its own groups, a wider output, and a second
 * product added to the first. It checks each element by a plain sum over the buffers as gemm.h
 * lays them out, so it shares nothing with the verifier either.
 */
#include "config.h"

#include "kernels/gemm/gemm.h"
#include "src/cli/options.h"

#include <math.h>

enum { M = 80, N = 48, K = 32, BATCH = 2, GROUPS = 6 };
static const int64_t group_rows[GROUPS] = {0, 48, 0, 16, 16, 0};
#define SCALE 0.25f

static const struct cm_param params[] = {
    {"dtype", CM_CHOICE, "bf16", .help = "", .choices = cm_dtype_names,
     .excluded = CM_BLOCK_SCALED_DTYPES},
    {"trans", CM_CHOICE, "tn", .help = "", .choices = cm_gemm_trans_names},
    {"wide", CM_BOOLEAN, "false", .help = ""},
    {0},
};

/* Of few bits, so that each sum is exact in fp32 and the short accumulators alike. */
static struct cm_buffer *declare_input(struct cm_case *c, int tensor, enum cm_dtype dtype,
                                       int count)
{
    struct cm_pattern pattern = cm_pattern(c, CM_INTEGER, dtype, tensor);
    pattern.bits = 3;
    pattern.scale = tensor ? -1 : 1;
    return cm_input(c, tensor ? "B" : "A", dtype, count, pattern);
}

static void plan(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    s->problem = (struct cm_gemm){
        cm_param(c, "dtype"), M,      N,         K, cm_param(c, "trans"), cm_param(c, "wide"),
        .batch = BATCH,       GROUPS, group_rows};
    struct cm_gemm_types types = cm_gemm_types(&s->problem);
    s->a = declare_input(c, 0, types.a, BATCH * M * K);
    s->b = declare_input(c, 1, types.b, GROUPS * BATCH * N * K);
    s->c = cm_output(c, "C", types.c, (int64_t)BATCH * M * N);
    s->workspace = cm_gemm_prepare(c, &s->problem);
    cm_metric(c, "output_bytes", cm_dtype_size(types.c));
}

static void setup(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    struct cm_gemm_layout layout = {64, 64, 64, cm_at(c, s->workspace, 0)};
    s->plan = cm_gemm_impl_of(c)->plan(c, &s->problem, &layout);
}

static void enqueue(struct cm_case *c)
{
    struct cm_gemm_case *s = c->state;
    for (int pass = 0; pass < 2; pass++)
        cm_gemm_impl_of(c)->launch(s->plan, c->stream,
                                   &(struct cm_gemm_operands){cm_at(c, s->a, 0), cm_at(c, s->b, 0),
                                                              cm_at(c, s->c, 0), pass, SCALE});
}

static double plain_sum(const struct cm_gemm_case *s, int matrix, int i, int j)
{
    const char *trans = cm_gemm_trans_names[s->problem.trans];
    int group = i < 48 ? 1 : i < 64 ? 3 : 4;
    double sum = 0;
    for (int l = 0; l < K; l++) {
        int a = matrix * M * K + (trans[1] == 't' ? l * M + i : i * K + l);
        int b = (group * BATCH + matrix) * N * K + (trans[0] == 'n' ? l * N + j : j * K + l);
        sum += cm_pattern_value(&s->a->pattern, a) * cm_pattern_value(&s->b->pattern, b);
    }
    return cm_dtype_is_fp8(s->problem.dtype) ? SCALE * sum : sum;
}

static void verify(struct cm_case *c)
{
    const struct cm_gemm_case *s = c->state;
    static double found[BATCH * M * N];
    double limit = s->c->dtype == CM_BF16 ? 0x1p-7 : 0;
    cm_read(c, s->c, 0, s->c->count, found);
    for (int at = 0; at < s->c->count; at++) {
        double wanted = 2 * plain_sum(s, at / (M * N), at / N % M, at % N);
        if (!(fabs(found[at] - wanted) <= limit * fabs(wanted)))
            cm_wrong(c, s->c, at, wanted, found[at]);
    }
}

int main(int argc, char **argv)
{
    static const struct cm_workload caller = {
        .name = "caller",
        .summary = "two grouped products, added",
        .params = params,
        .impls = cm_gemm_impls,
        .state_bytes = sizeof(struct cm_gemm_case),
        .plan = plan,
        .setup = setup,
        .enqueue = enqueue,
        .verify = verify,
    };
    static const struct cm_workload *const workloads[] = {&caller, NULL};
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
