/*
 * A tensor-parallel C = A B^T. The rows are cut into a block for each rank, and blocks into chunks.
 *
 * all_gather:     a rank has its block of A and a share of n. A's blocks go round the ring, and the
 *                 rank ends with its columns of all of C.
 * reduce_scatter: a rank has a share of k of both. Partial sums of C's blocks go round, each rank
 *                 adding its term, and the rank ends with its block of C.
 */
#include "collectives/parallel/ring.h"
#include "kernels/gemm/gemm.h"

#include <clustermark/model.h>
#include <clustermark/quoting.h>

#include <inttypes.h>

enum mode { ALL_GATHER, REDUCE_SCATTER };

struct state {
    enum mode mode;
    struct cm_gemm whole;
    int64_t n, k;           /* this rank's */
    int64_t chunks, pieces; /* in a block, and in all */
    int64_t width;          /* of the rows that travel */
    struct cm_buffer *a, *b, *c, *staging, *workspace;
    void *plans[2]; /* for the shorter chunks, and for those with a row more */
    struct cm_line line;
    struct cm_ring ring;
    struct cm_gemm_check check;
};

static const char *const mode_names[] = {"all_gather", "reduce_scatter", NULL};

static const struct cm_param params[] = {
    {"mode", CM_CHOICE, "all_gather", .help = "what travels: A's rows, or partial sums of C's",
     .choices = mode_names, .of_model = "row_parallel"},
    CM_GEMM_DTYPE_PARAM,
    CM_SHAPES_PARAM("takes mode, n and k from a model's projections; m is then the tokens"),
    CM_PROJECTION_PARAM("qkv,out,gate_up,down", 1u << CM_HEAD_PROJECTION),
    {"m", CM_NUMBER, "2048", "32768", "rows of A and C"},
    {"n", CM_NUMBER, "1024", "16384", "columns of C; divided among the ranks by all_gather",
     .of_model = "outputs"},
    {"k", CM_NUMBER, "1024", "16384", "length of each sum; divided by reduce_scatter",
     .of_model = "inputs"},
    CM_RING_PARAMS("4", "2"),
    CM_SCALE_PARAM("weak: m counts for each rank"),
    {0},
};

static int64_t first_row(const struct state *s, int block, int chunk)
{
    return cm_part_start(s->whole.m, s->pieces, block * s->chunks + chunk);
}

static int64_t rows_in(const struct state *s, int block, int chunk)
{
    return cm_part_length(s->whole.m, s->pieces, block * s->chunks + chunk);
}

static void declare_matrices(struct cm_case *c, struct state *s, int64_t start, int64_t share)
{
    const struct cm_gemm *p = &s->whole;
    int64_t row = first_row(s, c->rank, 0), rows = first_row(s, c->rank + 1, 0) - row;
    struct cm_pattern whole_a = cm_pattern(c, CM_UNIFORM, p->dtype, 0), a = whole_a,
                      own_a = whole_a;
    struct cm_pattern whole_b = cm_pattern(c, CM_UNIFORM, p->dtype, 1), b = whole_b;
    own_a.offset = cm_product(row, p->k);
    if (s->mode == ALL_GATHER) {
        s->n = share;
        s->k = s->width = p->k;
        b.offset = cm_product(start, p->k);
        s->a = cm_input(c, "A", p->dtype, cm_product(rows, p->k), own_a);
        s->c = cm_output(c, "C", p->dtype, cm_product(p->m, share));
        s->check = (struct cm_gemm_check){{p->dtype, p->m, share, p->k}, whole_a, b, s->c, 1};
    } else {
        s->n = s->width = p->n;
        s->k = a.run = b.run = share;
        a.offset = b.offset = start;
        a.stride = b.stride = p->k;
        s->a = cm_input(c, "A", p->dtype, cm_product(p->m, share), a);
        s->c = cm_output(c, "C", p->dtype, cm_product(rows, p->n));
        s->check =
            (struct cm_gemm_check){{p->dtype, rows, p->n, p->k}, own_a, whole_b, s->c, c->ranks};
    }
    s->b = cm_input(c, "B", p->dtype, cm_product(s->n, s->k), b);
}

static struct cm_gemm product_of(const struct cm_case *c, int64_t rows)
{
    const struct state *s = c->state;
    return (struct cm_gemm){s->whole.dtype, rows, s->n, s->k,
                            .accumulates = s->mode != ALL_GATHER && c->ranks > 1};
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    const struct cm_gemm *p = &s->whole;
    s->mode = cm_param(c, "mode");
    cm_note_variants(c, (const char *[]){"impl", "model", NULL});
    s->whole = (struct cm_gemm){cm_param(c, "dtype"), cm_param(c, "m"), cm_param(c, "n"),
                                cm_param(c, "k")};
    s->chunks = cm_param(c, "chunks");
    s->pieces = s->chunks * c->ranks;
    int64_t divided = s->mode == ALL_GATHER ? p->n : p->k;
    if (p->m < s->pieces) {
        cm_skip(c, "m is %" PRId64 ", too few rows for %" PRId64 " chunks on each of %d ranks",
                p->m, s->chunks, c->ranks);
        return;
    }
    if (divided < c->ranks) {
        cm_skip(c, "%s is %" PRId64 ", too small to divide among %d ranks",
                s->mode == ALL_GATHER ? "n" : "k", divided, c->ranks);
        return;
    }
    int64_t start = cm_share_start(divided, c->ranks, c->rank);
    declare_matrices(c, s, start, cm_share_start(divided, c->ranks, c->rank + 1) - start);
    int64_t longest = rows_in(s, 0, 0), blocks = c->ranks > 2 ? 2 : c->ranks - 1;
    s->staging = cm_scratch(c, "staging", p->dtype,
                            cm_product(cm_product(blocks * s->chunks, longest), s->width));
    struct cm_gemm chunk = product_of(c, longest);
    s->workspace = cm_gemm_prepare(c, &chunk);

    double size = cm_dtype_size(p->dtype), m = p->m, n = p->n, k = p->k;
    double travelling = m * s->width, shared = n * k + m * divided;
    c->work = (struct cm_work){2 * m * n * k / c->ranks, size * (travelling + shared / c->ranks),
                               p->dtype};
    cm_metric(c, "sent_bytes", size * travelling * (c->ranks - 1) / c->ranks);
}

/* Of every chunk's start in a buffer with rows of `width` elements. */
static int chunk_alignment(const struct state *s, const struct cm_buffer *buffer, int64_t width)
{
    int64_t rows = s->whole.m % s->pieces ? 1 : s->whole.m / s->pieces;
    return cm_alignment_of(buffer, rows * width);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_gemm_layout layout = {chunk_alignment(s, s->a, s->k), s->b->alignment,
                                    chunk_alignment(s, s->c, s->n), cm_at(c, s->workspace, 0)};
    for (int extra = 0; extra <= (s->whole.m % s->pieces > 0); extra++) {
        struct cm_gemm chunk = product_of(c, s->whole.m / s->pieces + extra);
        s->plans[extra] = cm_gemm_impl_of(c)->plan(c, &chunk, &layout);
    }
    cm_line_setup(&s->line, c, cm_param(c, "overlap"));
    cm_ring_setup(&s->ring, &s->line, c->comm, (int)s->chunks);
}

/* Where a chunk of the travelling rows is in a step: at home, or in one of two staging blocks. */
static void *place(const struct cm_case *c, int step, int chunk)
{
    const struct state *s = c->state;
    bool gathering = s->mode == ALL_GATHER;
    if (step == (gathering ? 0 : c->ranks - 1))
        return cm_at(c, gathering ? s->a : s->c,
                     (first_row(s, c->rank, chunk) - first_row(s, c->rank, 0)) * s->width);
    int64_t slot = (step - gathering) % 2 * s->chunks + chunk;
    return cm_at(c, s->staging, slot * rows_in(s, 0, 0) * s->width);
}

static int block_in(const struct cm_case *c, int step)
{
    const struct state *s = c->state;
    return cm_ring_block(&s->ring, s->mode == ALL_GATHER, step);
}

static struct cm_ring_load load(void *context, int step, int chunk)
{
    const struct cm_case *c = context;
    const struct state *s = c->state;
    size_t row_bytes = s->width * cm_dtype_size(s->whole.dtype);
    return (struct cm_ring_load){
        place(c, step, chunk), rows_in(s, block_in(c, step), chunk) * row_bytes,
        place(c, step + 1, chunk), rows_in(s, block_in(c, step + 1), chunk) * row_bytes};
}

static void multiply(void *context, int step, int chunk)
{
    struct cm_case *c = context;
    const struct state *s = c->state;
    int block = block_in(c, step);
    int64_t row = first_row(s, block, chunk);
    struct cm_gemm_operands operands = {.b = cm_at(c, s->b, 0)};
    if (s->mode == ALL_GATHER) {
        operands.a = place(c, step, chunk);
        operands.c = cm_at(c, s->c, row * s->n);
    } else {
        operands.a = cm_at(c, s->a, row * s->k);
        operands.c = place(c, step, chunk);
        operands.accumulate = step > 0;
    }
    void *kernel = s->plans[rows_in(s, block, chunk) - s->whole.m / s->pieces];
    if (c->part != CM_TRANSFERS_ONLY)
        cm_gemm_impl_of(c)->launch(kernel, c->stream, &operands);
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    cm_ring_multiply(&s->ring, &(struct cm_ring_product){s->mode == ALL_GATHER, load, multiply, c});
}

static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    cm_gemm_verify(c, &s->check);
}

const struct cm_workload cm_pipelined_gemm_workload = {
    .name = "pipelined_gemm",
    .summary = "tensor-parallel GEMM whose chunks travel round a ring while others are multiplied",
    .kind = CM_OVERLAPPED,
    .params = params,
    .weak_param = "m",
    .impls = cm_gemm_impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
