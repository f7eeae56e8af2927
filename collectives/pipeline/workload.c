/*
 * A pipeline of plain linear layers, with a stage on each rank. Forward, a layer is Y = X W^T.
 * Backward it is dX = dY W, and dW += dY^T X.
 */
#include "collectives/parallel/parts.h"
#include "collectives/pipeline/exact.h"
#include "collectives/pipeline/executor.h"
#include "collectives/pipeline/forecast.h"
#include "kernels/counts.h"
#include "kernels/step/ops.h"

#include <inttypes.h>
#include <math.h>

enum { MOST_LAYERS = 4096, MICROBATCHES_PER_STAGE = 4, FIRST_WEIGHT_TENSOR = 3 };
enum product { FORWARD, DATA_GRADIENT, WEIGHT_GRADIENT, PRODUCTS };

struct state {
    int stages, chunks;
    int64_t layers, extra, slope, slow_stage;
    struct cm_gemm products[PRODUCTS];
    struct cm_exact exact;
    struct cm_executor executor;
    struct cm_line line;
    struct cm_ops ops;

    struct cm_buffer *w, *dw;
    struct cm_buffer *y, *dx; /* of the last stage and the first; NULL on the others */
    struct cm_buffer *kept;   /* for each slot, what passes between a chunk's layers */
    struct cm_buffer *passed; /* the same backward, for two layers in turn */
    int64_t inner;            /* of those in a slot */
    const void **inputs;      /* of each slot's chunk */
};

static const char *const auto_names[] = {"auto", NULL}, *const last_names[] = {"last", NULL};

static const struct cm_param params[] = {
    CM_SCHEDULE_PARAMS,
    {"microbatches", CM_NUMBER, "auto", NULL, "in a step; auto: 4 for each stage", auto_names},
    CM_GEMM_DTYPE_PARAM,
    {"tokens", CM_NUMBER, "128", "2048", "rows of a microbatch", .min = 1, .max = INT32_MAX,
     .namesake = true},
    {"width", CM_NUMBER, "256", "8192", "columns of a microbatch, and a layer's rows and columns",
     .min = 2, .max = INT32_MAX, .namesake = true},
    {"layers", CM_NUMBER, "4", "8", "on each stage, divided among its chunks", .min = 1,
     .max = MOST_LAYERS, .namesake = true},
    {"extra", CM_NUMBER, "0", NULL, "more layers on the slow stage", .max = MOST_LAYERS},
    {"slow_stage", CM_NUMBER, "last", NULL, "the stage with the extra layers", last_names,
     .max = INT32_MAX},
    {"slope", CM_NUMBER, "0", NULL, "more layers on the last stage, and in proportion before it",
     .max = MOST_LAYERS},
    CM_OVERLAP_PARAM,
    {0},
};

static int64_t layers_on(const struct state *s, int stage)
{
    int64_t steps = s->stages - 1;
    int64_t rise = steps ? (2 * s->slope * stage + steps) / (2 * steps) : s->slope;
    return s->layers + rise + (stage == s->slow_stage ? s->extra : 0);
}

static int64_t layers_in(const struct state *s, int stage, int chunk)
{
    return cm_part_length(layers_on(s, stage), s->chunks, chunk);
}

/* Among this rank's. */
static int64_t first_layer(const struct cm_case *c, int chunk)
{
    const struct state *s = c->state;
    return cm_part_start(layers_on(s, c->rank), s->chunks, chunk);
}

/* ---- Planning ---- */

static bool read_params(struct cm_case *c, struct state *s)
{
    int64_t microbatches = cm_param(c, "microbatches");
    s->stages = c->ranks;
    s->layers = cm_param(c, "layers");
    s->extra = cm_param(c, "extra");
    s->slope = cm_param(c, "slope");
    s->slow_stage = cm_param(c, "slow_stage") < 0 ? s->stages - 1 : cm_param(c, "slow_stage");
    s->exact = (struct cm_exact){cm_param(c, "dtype"), cm_param(c, "tokens"), cm_param(c, "width"),
                                 microbatches < 0 ? MICROBATCHES_PER_STAGE * (int64_t)s->stages
                                                  : microbatches};
    if (s->exact.width % 2) {
        cm_refuse(c, "width is %" PRId64 ", and must be even for the results to be exact",
                  s->exact.width);
        return false;
    }
    if (s->slow_stage >= s->stages) {
        cm_skip(c, "slow_stage is %" PRId64 ", but the last stage is %d", s->slow_stage,
                s->stages - 1);
        return false;
    }
    return true;
}

static bool plan_products(struct cm_case *c, struct state *s)
{
    enum cm_dtype dtype = s->exact.dtype;
    int64_t tokens = s->exact.tokens, width = s->exact.width;
    s->products[FORWARD] = (struct cm_gemm){dtype, tokens, width, width, CM_GEMM_TN};
    s->products[DATA_GRADIENT] = (struct cm_gemm){dtype, tokens, width, width, CM_GEMM_NN};
    s->products[WEIGHT_GRADIENT] = (struct cm_gemm){
        dtype, width, width, tokens, CM_GEMM_NT, .wide_output = cm_dtype_size(dtype) == 2};
    s->ops = (struct cm_ops){.c = c, .gemm = cm_gemm_impl_of(c)};
    for (int i = 0; i < PRODUCTS; i++) {
        struct cm_error why = {0};
        if (!s->ops.gemm->supports(&s->products[i], c->info, &why)) {
            cm_skip(c, "%s", why.text);
            return false;
        }
    }
    s->ops.gemm_workspace = cm_gemm_prepare(c, &s->products[FORWARD]);
    return true;
}

static void declare_buffers(struct cm_case *c, struct state *s)
{
    enum cm_dtype dtype = s->exact.dtype;
    int64_t each = s->executor.count, all = cm_product(s->exact.microbatches, each);
    int64_t weights = cm_product(layers_on(s, c->rank), s->exact.width * s->exact.width);
    cm_exact_plan(c, &s->exact);
    s->w = cm_prepared(c, "W", dtype, weights);
    s->dw = cm_output(c, "dW", cm_gemm_types(&s->products[WEIGHT_GRADIENT]).c, weights);
    if (c->rank == s->stages - 1)
        s->y = cm_output(c, "Y", dtype, all);
    if (c->rank == 0)
        s->dx = cm_output(c, "dX", dtype, all);
    s->inner = layers_in(s, c->rank, 0) - 1;
    s->kept = cm_scratch(c, "activations", dtype,
                         cm_product(s->executor.schedule.slots * s->inner, each));
    s->passed = cm_scratch(c, "gradients", dtype, cm_product(cm_smaller(s->inner, 2), each));
}

static void count_work(struct cm_case *c, const struct state *s)
{
    double layers = 0, each = (double)s->executor.count, width = (double)s->exact.width;
    for (int stage = 0; stage < s->stages; stage++)
        layers += (double)layers_on(s, stage);
    double size = cm_dtype_size(s->exact.dtype), microbatches = (double)s->exact.microbatches;
    double passes = layers / s->stages * microbatches;
    double weight_bytes = 2 * (size + cm_dtype_size(s->dw->dtype)) * width * width;
    c->work = (struct cm_work){passes * 6 * each * width, passes * (6 * size * each + weight_bytes),
                               s->exact.dtype};

    double crossings = s->stages > 1 ? 2 * ((double)s->stages * s->chunks - 1) : 0;
    cm_metric(c, "microbatches", microbatches);
    cm_metric(c, "slots", s->executor.schedule.slots);
    cm_metric(c, "sent_bytes", crossings * microbatches * size * each / s->stages);
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    if (!read_params(c, s) || !plan_products(c, s))
        return;
    s->executor = (struct cm_executor){
        .stage = c->rank,
        .stages = s->stages,
        .microbatches = s->exact.microbatches,
        .dtype = s->exact.dtype,
        .count = s->exact.tokens * s->exact.width,
        .quiet_tasks = true,
    };
    if (!cm_executor_plan(c, &s->executor))
        return;
    s->chunks = s->executor.schedule.shape.chunks;
    if (s->layers % s->chunks) {
        cm_skip(c, "layers is %" PRId64 ", which does not divide into %d chunks", s->layers,
                s->chunks);
        return;
    }
    declare_buffers(c, s);
    count_work(c, s);
}

/* ---- What the layers do to the values ---- */

/*
 * What X has been multiplied by on reaching a layer of a piece. It keeps changing, so that no layer
 * or transfer can be left out unseen, and stays within fp16's range.
 */
static double level(int64_t piece, int64_t layer)
{
    int64_t place = piece + 3 * layer;
    return ldexp(place % 2 ? -1 : 1, (int)(place % 7));
}

static double final_level(const struct state *s)
{
    return level((int64_t)s->stages * s->chunks, 0);
}

static double gain_of(const struct cm_case *c, int chunk, int64_t layer)
{
    const struct state *s = c->state;
    int64_t piece = (int64_t)chunk * s->stages + c->rank;
    bool is_last = layer + 1 == layers_in(s, c->rank, chunk);
    return (is_last ? level(piece + 1, 0) : level(piece, layer + 1)) / level(piece, layer);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    cm_line_setup(&s->line, c, cm_param(c, "overlap"));
    cm_executor_setup(&s->executor, &s->line, c->comm);
    s->inputs = cm_host_alloc(c, s->executor.schedule.slots, sizeof *s->inputs);
    if (!s->inputs || !cm_exact_setup(c, &s->exact))
        return;
    uint64_t key = cm_pattern(c, CM_UNIFORM, s->exact.dtype, FIRST_WEIGHT_TENSOR + c->rank).key;
    for (int chunk = 0; chunk < s->chunks; chunk++) {
        for (int64_t layer = 0; layer < layers_in(s, c->rank, chunk); layer++) {
            int64_t matrix = first_layer(c, chunk) + layer;
            cm_exact_write_weights(c, &s->exact, s->w, matrix, cm_hash(key, matrix),
                                   gain_of(c, chunk, layer));
        }
    }
}

/* ---- An iteration ---- */

static void *matrix_of(const struct cm_case *c, const struct cm_buffer *buffer, int chunk,
                       int64_t layer)
{
    const struct state *s = c->state;
    return cm_at(c, buffer, (first_layer(c, chunk) + layer) * s->exact.width * s->exact.width);
}

static void *rows_of(const struct cm_case *c, const struct cm_buffer *buffer, int64_t index)
{
    const struct state *s = c->state;
    return cm_at(c, buffer, index * s->executor.count);
}

static void multiply(struct state *s, enum product product, struct cm_gemm_operands operands)
{
    cm_op_product(&s->ops, &s->products[product], &operands);
}

static void forward(struct cm_case *c, const struct cm_task *task, const void *x, void *out)
{
    struct state *s = c->state;
    int64_t layers = layers_in(s, c->rank, task->chunk);
    s->inputs[task->slot] = x;
    for (int64_t layer = 0; layer < layers; layer++) {
        void *y = layer + 1 < layers ? rows_of(c, s->kept, task->slot * s->inner + layer) : out;
        multiply(s, FORWARD,
                 (struct cm_gemm_operands){x, matrix_of(c, s->w, task->chunk, layer), y});
        x = y;
    }
}

static void backward(struct cm_case *c, const struct cm_task *task, const void *dy, void *out)
{
    struct state *s = c->state;
    for (int64_t layer = layers_in(s, c->rank, task->chunk) - 1; layer >= 0; layer--) {
        const void *x =
            layer ? rows_of(c, s->kept, task->slot * s->inner + layer - 1) : s->inputs[task->slot];
        void *dx = layer ? rows_of(c, s->passed, (layer - 1) % 2) : out;
        multiply(s, DATA_GRADIENT,
                 (struct cm_gemm_operands){dy, matrix_of(c, s->w, task->chunk, layer), dx});
        multiply(s, WEIGHT_GRADIENT,
                 (struct cm_gemm_operands){dy, x, matrix_of(c, s->dw, task->chunk, layer),
                                           .accumulate = task->microbatch > 0});
        dy = dx;
    }
}

static void run_task(void *context, const struct cm_task *task, const void *in, void *out)
{
    struct cm_case *c = context;
    const struct state *s = c->state;
    /* The executor's stand-in lacks the symmetry, and would grow with each layer. */
    if (!in || c->part == CM_COMPUTE_ONLY)
        in =
            cm_exact_rows(c, &s->exact, task->backward ? CM_EXACT_G : CM_EXACT_X, task->microbatch);
    if (task->backward)
        backward(c, task, in, out ? out : rows_of(c, s->dx, task->microbatch));
    else
        forward(c, task, in, out ? out : rows_of(c, s->y, task->microbatch));
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    cm_executor_run(&s->executor, run_task, c);
    cm_executor_finish(&s->executor);
}

static void verify(struct cm_case *c)
{
    const struct state *s = c->state;
    if (s->y)
        cm_exact_expect_rows(c, &s->exact, s->y, CM_EXACT_X, final_level(s));
    if (s->dx)
        cm_exact_expect_rows(c, &s->exact, s->dx, CM_EXACT_G, final_level(s));
    /* X has been through the layers before this one, and G through those after it. */
    for (int chunk = 0; chunk < s->chunks; chunk++)
        for (int64_t layer = 0; layer < layers_in(s, c->rank, chunk); layer++)
            cm_exact_expect_gradient(c, &s->exact, s->dw, first_layer(c, chunk) + layer,
                                     final_level(s) / gain_of(c, chunk, layer));
}

static double products_in(const void *context, int stage, struct cm_turn turn)
{
    return (double)layers_in(context, stage, turn.chunk) * (turn.backward ? 2 : 1);
}

static void describe(struct cm_case *c, double time_s)
{
    (void)time_s;
    const struct state *s = c->state;
    cm_metric(
        c, "bubble_predicted",
        cm_forecast_bubble(c, &s->executor.schedule.shape, cm_param(c, "overlap"), products_in, s));
}

const struct cm_workload cm_pipeline_workload = {
    .name = "pipeline",
    .summary = "a pipeline schedule on stages of plain GEMMs, with its bubble beside the formula",
    .kind = CM_OVERLAPPED,
    .params = params,
    .impls = cm_gemm_impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .describe = describe,
};
