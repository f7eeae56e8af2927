/*
 * A model's layers stay in the host's memory, and each is copied into one of two slots on the
 * device while the one before it computes. A layer is a transformer's four products.
 *
 * A layer's rows start `kept` rows after those of the layer before, in both inputs and outputs. So
 * the first rows of every layer outlast the iteration, at no cost in its time, and are verified
 * as the groups of one product.
 */
#include "collectives/parallel/line.h"
#include "kernels/counts.h"
#include "kernels/gemm/gemm.h"

#include <clustermark/model.h>

#include <inttypes.h>
#include <math.h>

enum { SLOTS = 2, PRODUCTS = 4, MOST_KEPT_ROWS = 256, MOST_LAYERS = 4096 };
enum { MOST_WIDTH = 1 << 24 };

struct product {
    struct cm_gemm problem; /* of one layer */
    struct cm_buffer *input, *weights, *slots, *output;
    void *plan;
    struct cm_gemm_check check;
};

struct state {
    int64_t layers, batch, kept;
    double memory_bytes; /* that the products read and write */
    struct product products[PRODUCTS];
    struct cm_buffer *workspace;
    struct cm_stream *side; /* NULL without overlap */
    struct cm_event *arrived, *freed;
};

static const char *const memory_names[] = {"pinned", "pageable", NULL};

static const struct cm_param params[] = {
    CM_GEMM_DTYPE_PARAM,
    {"batch", CM_NUMBER, "4..256:x4", "64..16384:x4", "rows (tokens) that each layer takes",
     .min = 1, .max = INT32_MAX, .namesake = true},
    CM_SHAPES_PARAM("takes the number of layers and their sizes from a dense model"),
    {"layers", CM_NUMBER, "8", NULL, "layers that stream", .min = 1, .max = MOST_LAYERS,
     .of_model = "layers"},
    {"hidden", CM_NUMBER, "512", "4096", "width of a layer's input and output", .min = 1,
     .max = MOST_WIDTH, .of_model = "hidden"},
    {"ffn", CM_NUMBER, "1792", "14336", "width inside the feed-forward network", .min = 1,
     .max = MOST_WIDTH, .of_model = "ffn"},
    {"heads", CM_NUMBER, "8", "32", "query heads", .min = 1, .max = MOST_WIDTH,
     .of_model = "heads"},
    {"kv_heads", CM_NUMBER, "2", "8", "key and value heads", .min = 1, .max = MOST_WIDTH,
     .of_model = "kv_heads"},
    {"head_dim", CM_NUMBER, "64", "128", "width of a head", .min = 1, .max = MOST_WIDTH,
     .of_model = "head_dim"},
    {"memory", CM_CHOICE, "pinned", .help = "the host's, which holds the layers",
     .choices = memory_names, .namesake = true},
    CM_OVERLAP_PARAM,
    {0},
};

static void declare_product(struct cm_case *c, int index, int64_t n, int64_t k,
                            const int64_t *group_rows)
{
    static const char *const names[PRODUCTS][4] = {
        {"qkv", "qkv's input", "qkv's weights", "qkv's slots"},
        {"out", "out's input", "out's weights", "out's slots"},
        {"gate_up", "gate_up's input", "gate_up's weights", "gate_up's slots"},
        {"down", "down's input", "down's weights", "down's slots"},
    };
    struct state *s = c->state;
    struct product *p = &s->products[index];
    enum cm_dtype dtype = cm_param(c, "dtype");
    int64_t rows = (s->layers - 1) * s->kept + s->batch, weights = cm_product(n, k);
    p->problem = (struct cm_gemm){dtype, s->batch, n, k};
    p->output = cm_output(c, names[index][0], dtype, cm_product(rows, n));
    p->input = cm_input(c, names[index][1], dtype, cm_product(rows, k),
                        cm_pattern(c, CM_UNIFORM, dtype, 2 * index));
    p->weights = cm_input(c, names[index][2], dtype, cm_product(s->layers, weights),
                          cm_pattern(c, CM_UNIFORM, dtype, 2 * index + 1));
    p->weights->place = cm_param(c, "memory") ? CM_PAGEABLE : CM_PINNED;
    p->slots = cm_scratch(c, names[index][3], dtype, cm_product(SLOTS, weights));
    p->check =
        (struct cm_gemm_check){{dtype, rows, n, k, .groups = s->layers, .group_rows = group_rows},
                               p->input->pattern,
                               p->weights->pattern,
                               p->output,
                               1};

    struct cm_error why = {0};
    if (index == 0)
        s->workspace = cm_gemm_prepare(c, &p->problem);
    else if (!cm_gemm_impl_of(c)->supports(&p->problem, c->info, &why))
        cm_skip(c, "%s", why.text);

    double size = cm_dtype_size(dtype), layers = s->layers, batch = s->batch;
    c->work.flops += 2 * layers * batch * (double)weights;
    c->work.bytes += size * layers * (double)weights;
    s->memory_bytes += size * layers * ((double)weights + batch * (double)(n + k));
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_model model;
    if (cm_param_model(c, &model) && model.experts) {
        cm_refuse(c, "offload streams dense layers, and this model's have %" PRId64 " experts",
                  model.experts);
        return;
    }
    s->layers = cm_param(c, "layers");
    s->batch = cm_param(c, "batch");
    s->kept = cm_smaller(s->batch, MOST_KEPT_ROWS);
    int64_t *group_rows = cm_host_alloc(c, s->layers, sizeof *group_rows);
    if (!group_rows)
        return;
    for (int64_t layer = 0; layer < s->layers; layer++)
        group_rows[layer] = layer + 1 < s->layers ? s->kept : s->batch;

    double link_bytes_per_s = c->info->link_bytes_per_s > 0 ? c->info->link_bytes_per_s : NAN;
    c->work = (struct cm_work){.dtype = cm_param(c, "dtype"), .link_bytes_per_s = link_bytes_per_s};
    c->has_parts = true;
    int64_t hidden = cm_param(c, "hidden"), ffn = cm_param(c, "ffn");
    int64_t queries = cm_param(c, "heads") * cm_param(c, "head_dim");
    int64_t keys = cm_param(c, "kv_heads") * cm_param(c, "head_dim");
    declare_product(c, 0, queries + 2 * keys, hidden, group_rows);
    declare_product(c, 1, hidden, queries, group_rows);
    declare_product(c, 2, 2 * ffn, hidden, group_rows);
    declare_product(c, 3, hidden, ffn, group_rows);
    cm_metric(c, "layer_bytes", c->work.bytes / (double)s->layers);
    cm_metric(c, "link_bytes_per_s", link_bytes_per_s);
    /* The first copy and the last layer's products have nothing beside them. */
    cm_metric(c, "overlap_limit", 1 - 1 / (double)s->layers);
}

static int64_t weights_in(const struct product *p)
{
    return p->problem.n * p->problem.k;
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    for (struct product *p = s->products; p < s->products + PRODUCTS; p++) {
        struct cm_gemm_layout layout = {cm_alignment_of(p->input, s->kept * p->problem.k),
                                        cm_alignment_of(p->slots, weights_in(p)),
                                        cm_alignment_of(p->output, s->kept * p->problem.n),
                                        cm_at(c, s->workspace, 0), .untried = true};
        p->plan = cm_gemm_impl_of(c)->plan(c, &p->problem, &layout);
    }
    if (!cm_param(c, "overlap"))
        return;
    s->side = cm_new_stream(c, true);
    s->arrived = cm_new_event(c);
    s->freed = cm_new_event(c);
}

static void *slot_of(const struct cm_case *c, const struct product *p, int64_t layer)
{
    return cm_at(c, p->slots, layer % SLOTS * weights_in(p));
}

static void copy_layer(const struct cm_case *c, struct cm_stream *stream, int64_t layer)
{
    const struct state *s = c->state;
    for (const struct product *p = s->products; p < s->products + PRODUCTS; p++)
        cm_copy(stream, slot_of(c, p, layer), cm_at(c, p->weights, layer * weights_in(p)),
                weights_in(p) * cm_dtype_size(p->problem.dtype));
}

static void compute_layer(const struct cm_case *c, int64_t layer)
{
    const struct state *s = c->state;
    int64_t row = layer * s->kept;
    for (const struct product *p = s->products; p < s->products + PRODUCTS; p++) {
        struct cm_gemm_operands operands = {cm_at(c, p->input, row * p->problem.k),
                                            slot_of(c, p, layer),
                                            cm_at(c, p->output, row * p->problem.n)};
        cm_gemm_impl_of(c)->launch(p->plan, c->stream, &operands);
    }
}

/* A copy from pageable memory holds the host up, so the products beside it are launched first. */
static void enqueue_overlapped(struct cm_case *c)
{
    const struct state *s = c->state;
    cm_record(c->stream, s->freed);
    for (int64_t layer = 0; layer < s->layers; layer++) {
        cm_stream_wait(s->side, s->freed);
        copy_layer(c, s->side, layer);
        cm_record(s->side, s->arrived);
        /* The next layer's slot is free once the layer before this one is done. */
        cm_record(c->stream, s->freed);
        cm_stream_wait(c->stream, s->arrived);
        compute_layer(c, layer);
    }
}

static void enqueue(struct cm_case *c)
{
    const struct state *s = c->state;
    if (s->side && c->part == CM_WHOLE) {
        enqueue_overlapped(c);
        return;
    }
    for (int64_t layer = 0; layer < s->layers; layer++) {
        if (c->part != CM_COMPUTE_ONLY)
            copy_layer(c, c->stream, layer);
        if (c->part != CM_TRANSFERS_ONLY)
            compute_layer(c, layer);
    }
}

/* The last two layers are still in the slots, where one wrong bit shows. */
static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    for (struct product *p = s->products; p < s->products + PRODUCTS; p++) {
        cm_gemm_verify(c, &p->check);
        for (int64_t layer = s->layers - cm_smaller(SLOTS, s->layers); layer < s->layers; layer++) {
            struct cm_expectation weights = {1, {p->weights->pattern}};
            weights.term[0].offset = layer * weights_in(p);
            cm_expect_part(c, p->slots, layer % SLOTS * weights_in(p), weights_in(p), &weights);
        }
    }
}

/*
 * The products' time grows in proportion to the batch only once arithmetic bounds it. Before that
 * it is nearly flat, and says nothing of where it will meet the copies'. A CPU does not tell its
 * memory's rate, but its copies run at no more than that.
 */
static bool grows_with_batch(const struct cm_case *c, double compute_s, double copies_s)
{
    enum { MARGIN = 4 };
    const struct state *s = c->state;
    double bytes_per_s =
        c->info->backend == CM_CPU ? 2 * c->work.bytes / copies_s : c->info->memory_bytes_per_s;
    return compute_s >= MARGIN * s->memory_bytes / bytes_per_s;
}

static void describe(struct cm_case *c, double time_s)
{
    const struct state *s = c->state;
    double compute_s = c->part_s[CM_COMPUTE_ONLY], copies_s = c->part_s[CM_TRANSFERS_ONLY];
    double bytes_per_s = c->work.bytes / copies_s, factor = copies_s / compute_s;
    bool known = grows_with_batch(c, compute_s, copies_s);
    cm_metric(c, "transfer_bytes_per_s", bytes_per_s);
    cm_metric(c, "link_fraction", bytes_per_s / c->work.link_bytes_per_s);
    cm_metric(c, "rows_per_s", (double)s->batch / time_s);
    cm_metric(c, "hidden_at_batch", known ? ceil((double)s->batch * factor) : NAN);
    cm_metric(c, "extrapolated_by", known ? fmax(factor, 1 / factor) : NAN);
}

const struct cm_workload cm_offload_workload = {
    .name = "offload",
    .summary = "layers stream from the host's memory, each while the one before it computes",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = cm_gemm_impls,
    .sampled = true,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .describe = describe,
};
