#include "kernels/attention/attention.h"
#include "kernels/decode_attention/case.h"

#include <clustermark/model.h>
#include <clustermark/quoting.h>

#include <inttypes.h>

enum { Q, K, V, LENGTHS, PAGE_ORDER }; /* what each pattern's key is for */
enum { POISON = 0xff };

static const struct cm_param params[] = {
    {"dtype", CM_CHOICE, "fp32", "bf16", "element type: fp32 on CPUs, fp16 or bf16 on GPUs",
     cm_dtype_names, .excluded = 1u << CM_FP64 | 1u << CM_TF32 | CM_NARROW_DTYPES},
    CM_SHAPES_PARAM("takes heads, kv_heads and head_dim from a model"),
    {"batch", CM_NUMBER, "1..32", "1..256", "requests, each with one new query"},
    {"heads", CM_NUMBER, "8", "32", "query heads", .of_model = "heads"},
    {"kv_heads", CM_NUMBER, "2", "8", "key and value heads; must divide heads",
     .of_model = "kv_heads"},
    {"seq", CM_NUMBER, "2048", "4096", "keys of a request on average, besides the prefix"},
    {"head_dim", CM_NUMBER, "128", NULL, "head size: 64 or 128", .of_model = "head_dim"},
    {"variation", CM_REAL, "0.5", NULL, "lengths lie evenly within this share of seq either way",
     .min = 0, .max = 1},
    {"page_size", CM_NUMBER, "16", NULL, "keys in a page of the cache"},
    {"prefix", CM_NUMBER, "0", NULL, "keys that all requests share, in whole pages", .min = 0,
     .max = INT64_MAX},
    {0},
};

static const struct cm_decode_impl *impl_of(const struct cm_case *c)
{
    return cm_is_plugged(c) ? &cm_decode_plugin : (const struct cm_decode_impl *)c->impl;
}

/* The furthest that a request's own keys may be from `seq`. */
static int64_t reach(const struct cm_case *c)
{
    return (int64_t)(cm_param_real(c, "variation") * (double)(cm_param(c, "seq") - 1));
}

/* The cache has room for the most that the requests' last pages can waste. */
static void size_cache(const struct cm_case *c, struct cm_decode *p)
{
    int64_t seq = cm_param(c, "seq"), size = p->page_size, shared = p->prefix / size;
    if ((double)p->batch * ((double)seq + (double)size) + (double)p->prefix > 0x1p60) {
        p->pages = p->table_width = INT64_MAX;
        return;
    }
    p->table_width = shared + (seq + reach(c) + size - 1) / size;
    p->pages = shared + p->batch * (seq + size - 1) / size;
}

static void declare_buffers(struct cm_case *c, struct cm_decode_case *s)
{
    const struct cm_decode *p = &s->layout.problem;
    int64_t queries = p->batch * p->heads;
    int64_t cache = p->pages * p->kv_heads * p->page_size * p->head_dim;
    struct cm_pattern q = cm_pattern(c, CM_UNIFORM, p->dtype, Q);
    /* Scores then spread by 1.3, so that weights differ and the running maximum keeps moving. */
    q.scale = 4;
    s->k_pattern = cm_pattern(c, CM_UNIFORM, p->dtype, K);
    s->v_pattern = cm_pattern(c, CM_MIRRORED, p->dtype, V);
    s->v_pattern.period = (int)p->head_dim;
    s->hardship = cm_attention_harden(c->values, p->dtype, &q, &s->k_pattern, &s->v_pattern);

    s->q = cm_input(c, "Q", p->dtype, queries * p->head_dim, q);
    s->k = cm_prepared(c, "K", p->dtype, cache);
    s->v = cm_prepared(c, "V", p->dtype, cache);
    s->table = cm_prepared(c, "table", CM_INT32, p->batch * p->table_width);
    s->out = cm_output(c, "out", p->dtype, queries * p->head_dim);
    s->lse = cm_output(c, "lse", CM_FP32, queries);
    if (cm_is_plugged(c)) {
        cm_decode_plugin_plan(c, s);
    } else {
        s->schedule = cm_prepared(c, "schedule", CM_INT32, s->layout.schedule_words);
        s->workspace = cm_scratch(c, "workspace", CM_FP32, s->layout.workspace_floats);
    }
}

static struct cm_work work_of(const struct cm_decode *p, double seq)
{
    double queries = (double)p->batch * p->heads, stored = (double)p->prefix + p->batch * seq;
    double row_bytes = (double)p->head_dim * cm_dtype_size(p->dtype);
    return (struct cm_work){4 * queries * (p->prefix + seq) * p->head_dim,
                            2 * (stored * p->kv_heads + queries) * row_bytes + 4 * queries,
                            p->dtype};
}

static void plan(struct cm_case *c)
{
    struct cm_decode_case *s = c->state;
    struct cm_decode p = {
        .dtype = cm_param(c, "dtype"),
        .batch = cm_param(c, "batch"),
        .heads = cm_param(c, "heads"),
        .kv_heads = cm_param(c, "kv_heads"),
        .head_dim = cm_param(c, "head_dim"),
        .page_size = cm_param(c, "page_size"),
        .prefix = cm_param(c, "prefix"),
    };
    struct cm_error why = {0};
    size_cache(c, &p);
    c->work = work_of(&p, (double)cm_param(c, "seq"));
    cm_quote_bytes(c);
    cm_note_variants(c, (const char *[]){"impl", "model", NULL});
    c->checksums = CM_SOME_CHECKSUMS;
    if (p.heads % p.kv_heads)
        cm_refuse(c, "kv_heads (%" PRId64 ") must divide heads (%" PRId64 ")", p.kv_heads, p.heads);
    else if (p.prefix % p.page_size)
        cm_refuse(c, "page_size (%" PRId64 ") must divide prefix (%" PRId64 ")", p.page_size,
                  p.prefix);
    else if (!cm_decode_lay_out(&s->layout, impl_of(c), &p, c->info, &why))
        cm_skip(c, "%s", why.text);
    else
        declare_buffers(c, s);
}

/* Requests come in pairs that differ from `seq` in opposite ways, so the mean is exact. */
static void draw_lengths(const struct cm_case *c, struct cm_decode_case *s)
{
    const struct cm_decode *p = &s->layout.problem;
    uint64_t key = cm_pattern(c, CM_UNIFORM, p->dtype, LENGTHS).key;
    int64_t mean = p->prefix + cm_param(c, "seq"), most = reach(c);
    s->lengths[p->batch - 1] = (int32_t)mean;
    for (int64_t i = 0; i + 1 < p->batch; i += 2) {
        int64_t difference = (int64_t)(cm_hash(key, i) % (2 * most + 1)) - most;
        s->lengths[i] = (int32_t)(mean + difference);
        s->lengths[i + 1] = (int32_t)(mean - difference);
    }
}

static void shuffle(int32_t *order, int64_t count, uint64_t key)
{
    for (int64_t i = 0; i < count; i++) {
        int64_t other = (int64_t)(cm_hash(key, i) % (i + 1));
        order[i] = order[other];
        order[other] = (int32_t)i;
    }
}

/* From slot `used` on. */
static void poison_page(struct cm_case *c, const struct cm_decode_case *s, int64_t page,
                        int64_t used)
{
    const struct cm_decode *p = &s->layout.problem;
    size_t bytes = (p->page_size - used) * p->head_dim * cm_dtype_size(p->dtype);
    for (int64_t head = 0; bytes && head < p->kv_heads; head++) {
        int64_t first = ((page * p->kv_heads + head) * p->page_size + used) * p->head_dim;
        c->stream->device->ops->set(c->stream, cm_at(c, s->k, first), POISON, bytes);
        c->stream->device->ops->set(c->stream, cm_at(c, s->v, first), POISON, bytes);
    }
}

/* Deals the pages out in the given order, and leaves NaN wherever no key is. */
static void fill_cache(struct cm_case *c, struct cm_decode_case *s, const int32_t *order)
{
    const struct cm_decode *p = &s->layout.problem;
    const struct cm_device_ops *ops = c->stream->device->ops;
    ops->fill(c->stream, cm_at(c, s->k, 0), p->dtype, s->k->count, &s->k_pattern);
    ops->fill(c->stream, cm_at(c, s->v, 0), p->dtype, s->v->count, &s->v_pattern);
    int64_t shared = p->prefix / p->page_size, dealt = shared;
    for (int64_t request = 0; request < p->batch; request++) {
        int32_t *row = s->pages + request * p->table_width;
        int64_t last = (s->lengths[request] - 1) / p->page_size;
        for (int64_t i = 0; i < p->table_width; i++)
            row[i] = i < shared ? order[i] : i <= last ? order[dealt++] : -1;
        poison_page(c, s, row[last], s->lengths[request] - last * p->page_size);
    }
    while (dealt < p->pages)
        poison_page(c, s, order[dealt++], 0);
    cm_write(c, s->table, 0, s->table->count, s->pages);
}

static void deal_pages(struct cm_case *c, struct cm_decode_case *s, uint64_t key)
{
    int32_t *order = cm_host_alloc(c, s->layout.problem.pages, sizeof *order);
    if (!order)
        return;
    shuffle(order, s->layout.problem.pages, key);
    fill_cache(c, s, order);
}

static void setup(struct cm_case *c)
{
    struct cm_decode_case *s = c->state;
    const struct cm_decode_impl *impl = (const struct cm_decode_impl *)c->impl;
    const struct cm_decode *p = &s->layout.problem;
    int32_t *schedule = cm_host_alloc(c, s->schedule->count, sizeof *schedule);
    s->lengths = cm_host_alloc(c, p->batch, sizeof *s->lengths);
    s->pages = cm_host_alloc(c, s->table->count, sizeof *s->pages);
    if (!schedule || !s->lengths || !s->pages)
        return;
    draw_lengths(c, s);
    deal_pages(c, s, cm_pattern(c, CM_UNIFORM, p->dtype, PAGE_ORDER).key);

    if (cm_is_plugged(c)) {
        cm_decode_plugin_setup(c, s);
        return;
    }
    struct cm_decode_packing packing = cm_decode_schedule(&s->layout, s->lengths, schedule);
    cm_write(c, s->schedule, 0, s->schedule->count, schedule);
    cm_metric(c, "balance", packing.balance);
    cm_metric(c, "pieces", (double)packing.pieces);
    if (impl->plan)
        impl->plan(c, &s->layout);
}

static void enqueue(struct cm_case *c)
{
    const struct cm_decode_case *s = c->state;
    struct cm_decode_operands operands = {
        .q = cm_at(c, s->q, 0),
        .k = cm_at(c, s->k, 0),
        .v = cm_at(c, s->v, 0),
        .table = cm_at(c, s->table, 0),
        .schedule = cm_at(c, s->schedule, 0),
        .out = cm_at(c, s->out, 0),
        .lse = cm_at(c, s->lse, 0),
        .workspace = cm_at(c, s->workspace, 0),
    };
    if (s->plugged)
        cm_decode_plugin_launch(c->stream, s, &operands);
    else
        impl_of(c)->launch(c->stream, &s->layout, &operands);
}

static void verify(struct cm_case *c)
{
    cm_decode_verify(c, c->state);
}

/* The lengths stay, since the plan may rest on them. */
static void follow(struct cm_case *c, uint64_t change)
{
    struct cm_decode_case *s = c->state;
    if (!change)
        return;
    s->k_pattern.key ^= change;
    s->v_pattern.key ^= change;
    deal_pages(c, s, change);
}

static void describe(struct cm_case *c, double time_s)
{
    cm_metric(c, "tokens_per_s", (double)cm_param(c, "batch") / time_s);
}

const struct cm_workload cm_decode_attention_workload = {
    .name = "decode_attention",
    .summary = "one new query for each request, against a paged KV cache",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = cm_decode_impls,
    .sampled = true,
    .state_bytes = sizeof(struct cm_decode_case),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .follow = follow,
    .describe = describe,
};
