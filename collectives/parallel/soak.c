/*
 * Arithmetic, memory and links under load at once: each rank's own GEMM beside an all-reduce. Every
 * iteration starts from poisoned outputs and ends with their checksums, so none goes unverified.
 */
#include "kernels/gemm/gemm.h"

#include <clustermark/comm.h>

#include <inttypes.h>

enum { POISON = 0xff };

struct state {
    struct cm_gemm_case gemm;

    /* None of these on one rank. */
    struct cm_buffer *addend, *sum;
    struct cm_stream *side;
    struct cm_event *forked, *joined;
};

static const struct cm_param params[] = {
    CM_GEMM_DTYPE_PARAM,
    {"m", CM_NUMBER, "1024", "8192", "rows of each rank's A and C"},
    {"n", CM_NUMBER, "1024", "8192", "rows of B, and columns of C"},
    {"k", CM_NUMBER, "1024", "8192", "columns of A and B: the length of each sum"},
    {"size", CM_BYTES, "4M", "256M", "bytes of fp32 in the all-reduce"},
    CM_GROUP_PARAM,
    {0},
};

static void declare_reduction(struct cm_case *c, struct state *s)
{
    int64_t count = cm_param(c, "size") / 4;
    if (count == 0)
        cm_skip(c, "size %" PRId64 " rounds down to nothing; the least is 4", cm_param(c, "size"));
    struct cm_pattern pattern = cm_pattern(c, CM_OPERAND, CM_FP32, 2);
    pattern.reduction = (struct cm_reduction){CM_SUM, CM_FP32, c->rank, c->ranks};
    s->addend = cm_input(c, "addend", CM_FP32, count, pattern);
    s->sum = cm_output(c, "sum", CM_FP32, count);
    s->sum->received = true;
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    cm_gemm_case_plan(c);
    if (c->ranks > 1)
        declare_reduction(c, s);
    c->checksums = CM_ALL_CHECKSUMS;
    cm_metric(c, "sent_bytes", s->sum ? 8.0 * s->sum->count * (c->ranks - 1) / c->ranks : 0);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    cm_gemm_case_setup(c);
    if (!s->sum)
        return;
    /* Urgent, or NCCL's blocks would queue behind all those of the product. */
    s->side = cm_new_stream(c, true);
    s->forked = cm_new_event(c);
    s->joined = cm_new_event(c);
}

/* Or a write that was lost would leave the right value from the iteration before. */
static void poison(const struct cm_case *c, const struct cm_buffer *output)
{
    c->stream->device->ops->set(c->stream, cm_at(c, output, 0), POISON,
                                output->count * cm_dtype_size(output->dtype));
}

static void enqueue(struct cm_case *c)
{
    const struct state *s = c->state;
    bool computes = c->part != CM_TRANSFERS_ONLY, sums = s->sum && c->part != CM_COMPUTE_ONLY;
    if (computes)
        poison(c, s->gemm.c);
    if (sums) {
        struct cm_call call = {CM_ALL_REDUCE,
                               CM_FP32,
                               s->sum->count,
                               .send = cm_at(c, s->addend, 0),
                               .receive = cm_at(c, s->sum, 0),
                               .op = CM_SUM};
        poison(c, s->sum);
        cm_record(c->stream, s->forked);
        cm_stream_wait(s->side, s->forked);
        c->comm->impl->collective(c->comm, s->side, &call);
        cm_record(s->side, s->joined);
    }
    if (computes)
        cm_gemm_case_enqueue(c);
    if (sums)
        cm_stream_wait(c->stream, s->joined);
}

/* The product goes first, since a rank that spoils the sum spoils it for all. */
static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    cm_gemm_case_verify(c);
    if (!s->sum)
        return;
    struct cm_expectation reduced = {1, {s->addend->pattern}};
    reduced.term[0].kind = CM_REDUCED;
    cm_expect(c, s->sum, &reduced);
}

const struct cm_workload cm_soak_workload = {
    .name = "soak",
    .summary = "each rank's GEMM beside an all-reduce, with every iteration checksummed",
    .kind = CM_OVERLAPPED,
    .params = params,
    .impls = cm_gemm_impls,
    .division = &cm_by_group,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
