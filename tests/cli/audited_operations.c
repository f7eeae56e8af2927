/* Launches one operation under audit, several times, each time on new inputs. */
#include "tests/cli/audited.h"

#include "kernels/counts.h"
#include "kernels/step/ops.h"

#include <math.h>

enum { PRODUCT = CM_MERGE_LOSSES + 1, ATTENTION, ATTENTION_BACKWARD, DECODE };
enum { TENSORS = 12, PAGE_SIZE = 16, OTHER_KEYS = 7, ROPE_HEADS = 3, FIRST_POSITION = 5 };

static const char *const op_names[] = {"rmsnorm",
                                       "rmsnorm_backward",
                                       "softmax",
                                       "softmax_backward",
                                       "swiglu",
                                       "swiglu_backward",
                                       "rope",
                                       "rope_backward",
                                       "cross_entropy",
                                       "cross_entropy_backward",
                                       "embedding",
                                       "embedding_backward",
                                       "adamw",
                                       "rmsnorm_rope",
                                       "add",
                                       "merge_losses",
                                       "product",
                                       "attention",
                                       "attention_backward",
                                       "decode",
                                       NULL};

static const struct cm_param params[] = {
    {"op", CM_CHOICE, "product", NULL, "the operation", op_names},
    {"dtype", CM_CHOICE, "fp32", "bf16", "its type", cm_dtype_names},
    {"m", CM_NUMBER, "9", NULL, "rows, or queries"},
    {"n", CM_NUMBER, "48", NULL, "columns, or keys"},
    {"k", CM_NUMBER, "24", NULL, "a product's depth, or an embedding's vocabulary"},
    {"trans", CM_CHOICE, "tn", NULL, "a product's form", cm_gemm_trans_names},
    {"batch", CM_NUMBER, "1", NULL, "products, sequences or requests"},
    {"kv_heads", CM_NUMBER, "1", NULL, "heads of K and V"},
    {"group", CM_NUMBER, "2", NULL, "query heads to each"},
    {"head_dim", CM_NUMBER, "64", NULL, "head size"},
    {"causal", CM_BOOLEAN, "false", NULL, "attention's mask"},
    {"adds", CM_BOOLEAN, "false", NULL, "it accumulates, resumes or works in place"},
    {"wide", CM_BOOLEAN, "false", NULL, "it leaves sums in fp32"},
    {"launches", CM_NUMBER, "1", NULL, "how often"},
    {"output", CM_NUMBER, "0", NULL, "the output to spoil, from 1", .min = 0, .max = 4},
    DATA_PARAM,
    FAULT_PARAMS,
    {0},
};

struct state {
    struct cm_case *c;
    int op;
    enum cm_dtype dtype;
    int64_t m, n, k;
    bool adds, wide, causal;
    struct cm_ops ops;
    struct cm_audit *audit;
    struct cm_buffer *pool[TENSORS], *workspace, *schedule;

    struct cm_layer layer;
    struct cm_attention attention;
    const struct cm_attention_impl *attention_impl;
    void *forward_plan, *backward_plan;
    const struct cm_decode_impl *decode_impl;
    struct cm_decode_layout decode;

    /* Of the launch under way. */
    uint64_t key;
    int used, output_count;
    struct tensor outputs[4];
};

enum role { ACTIVATION, GRADIENT };

static struct tensor given(struct state *s, enum cm_dtype dtype, int64_t rows, int64_t width,
                           enum role role)
{
    struct tensor t = {cm_at(s->c, s->pool[s->used++], 0), dtype, rows, width};
    fill_tensor(s->c, t, cm_hash(s->key, s->used), role == GRADIENT);
    return t;
}

static void *output(struct state *s, struct tensor t)
{
    s->outputs[s->output_count++] = t;
    return t.memory;
}

/* ---- Products and layers ---- */

static void multiply(struct state *s)
{
    int64_t batch = cm_param(s->c, "batch"), m = s->m, n = s->n, k = s->k;
    struct cm_gemm p = {s->dtype, m, n, k, cm_param(s->c, "trans"), s->wide, .batch = batch};
    bool a_turned = cm_gemm_a_is_k_by_m(&p), b_turned = cm_gemm_b_is_k_by_n(&p);
    struct cm_gemm_operands x = {.accumulate = s->adds};
    x.a = given(s, p.dtype, batch * (a_turned ? k : m), a_turned ? m : k, GRADIENT).memory;
    x.b = given(s, p.dtype, batch * (b_turned ? k : n), b_turned ? n : k, ACTIVATION).memory;
    x.c = output(s, given(s, cm_gemm_types(&p).c, batch * m, n, GRADIENT));
    cm_audit_product(s->audit, &p, &x);
    cm_op_product(&s->ops, &p, &x);
}

/* A fifth lie in another share of the vocabulary. The last is the last. */
static const int32_t *tokens_below(struct state *s, int64_t limit)
{
    int32_t *tokens = cm_host_alloc(s->c, s->m, sizeof *tokens);
    for (int64_t i = 0; i < s->m; i++) {
        uint64_t hash = cm_hash(s->key, i);
        tokens[i] = (int32_t)(i == s->m - 1 ? limit - 1
                              : hash % 5    ? (int64_t)(hash / 5 % limit)
                                            : -1);
    }
    void *memory = cm_at(s->c, s->pool[s->used++], 0);
    upload(s->c, memory, tokens, s->m * sizeof *tokens);
    return memory;
}

static void give_losses(struct state *s, struct cm_layer_operands *x, struct tensor logits)
{
    struct tensor lse = given(s, CM_FP32, 1, s->m, ACTIVATION);
    struct tensor loss = given(s, CM_FP32, 1, s->m, ACTIVATION);
    x->lse = lse.memory;
    x->loss = loss.memory;
    x->tokens = tokens_below(s, s->n);
    if (s->op == CM_MERGE_LOSSES)
        x->x = given(s, CM_FP32, 2 * s->n, s->m, ACTIVATION).memory;
    if (s->op != CM_CROSS_ENTROPY_BACKWARD) {
        output(s, lse);
        output(s, loss);
        return;
    }
    cm_op_layer(&s->ops, &(struct cm_layer){CM_CROSS_ENTROPY, s->dtype, s->m, s->n}, *x);
    x->dloss = given(s, CM_FP32, 1, s->m, GRADIENT).memory;
    x->dx = output(s, s->adds ? logits : given(s, s->dtype, s->m, s->n, GRADIENT));
}

static void give_moments(struct state *s, struct cm_layer_operands *x, struct tensor copy)
{
    x->gradient = given(s, s->wide ? CM_FP32 : s->dtype, s->m, s->n, GRADIENT).memory;
    x->master = output(s, given(s, CM_FP32, s->m, s->n, ACTIVATION));
    x->mean = output(s, given(s, CM_FP32, s->m, s->n, GRADIENT));
    x->variance = output(s, given(s, CM_FP32, s->m, s->n, GRADIENT));
    s->c->stream->device->ops->set(s->c->stream, x->variance, 0, 4 * s->m * s->n);
    x->y = s->dtype == CM_FP32 ? NULL : output(s, copy);
    if (s->adds)
        cm_op_layer(&s->ops, &s->layer, *x);
}

static void apply_layer(struct state *s)
{
    enum cm_layer_op op = s->op;
    enum cm_dtype sums = s->wide ? CM_FP32 : s->dtype;
    int64_t m = s->m, n = s->n;
    struct tensor in = given(s, s->dtype, m, n, ACTIVATION),
                  out = given(s, s->dtype, m, n, GRADIENT);
    struct tensor other = given(s, s->dtype, m, n, ACTIVATION);
    struct cm_layer_operands x = {
        .x = in.memory,
        .dy = given(s, s->dtype, m, n, GRADIENT).memory,
        .gate = other.memory,
        .addend = other.memory,
        .weight = other.memory,
        .accumulate = s->adds && s->wide,
    };
    if (op == CM_ROPE || op == CM_ROPE_BACKWARD || op == CM_RMSNORM_ROPE)
        x.angles = given(s, CM_FP32, FIRST_POSITION + m, n, ACTIVATION).memory;
    if (op == CM_EMBEDDING || op == CM_EMBEDDING_BACKWARD)
        x.tokens = tokens_below(s, s->k);
    if (op == CM_SOFTMAX_BACKWARD)
        cm_op_layer(&s->ops, &(struct cm_layer){CM_SOFTMAX, s->dtype, m, n},
                    (struct cm_layer_operands){.x = in.memory, .y = other.memory});
    if (op == CM_EMBEDDING)
        x.table = given(s, s->dtype, s->k, n, ACTIVATION).memory;

    if (op == CM_CROSS_ENTROPY || op == CM_CROSS_ENTROPY_BACKWARD || op == CM_MERGE_LOSSES) {
        give_losses(s, &x, in);
    } else if (op == CM_ADAMW) {
        give_moments(s, &x, out);
    } else if (op == CM_EMBEDDING_BACKWARD) {
        x.dtable = output(s, given(s, sums, s->k, n, GRADIENT));
    } else {
        x.dx = output(s, op == CM_ADD && s->adds ? in : out);
        x.y = op == CM_SOFTMAX_BACKWARD ? other.memory : x.dx;
    }
    if (op == CM_RMSNORM_BACKWARD)
        x.dweight = output(s, given(s, sums, 1, n, GRADIENT));
    if (op == CM_SWIGLU_BACKWARD)
        x.dgate = output(s, given(s, s->dtype, m, n, GRADIENT));
    cm_audit_layer(s->audit, &s->layer, &x);
    cm_op_layer(&s->ops, &s->layer, x);
}

/* ---- Attention ---- */

static struct tensor heads_of(struct state *s, enum cm_dtype dtype, bool queries, enum role role)
{
    const struct cm_attention *p = &s->attention;
    int64_t rows = queries ? s->m * p->heads : (s->n + OTHER_KEYS) * p->kv_heads;
    return given(s, dtype, p->batch * rows, p->head_dim, role);
}

static void launch_forward(struct state *s, const struct cm_attention_operands *x)
{
    s->attention_impl->launch(s->forward_plan, s->c->stream, &s->attention, x,
                              cm_at(s->c, s->workspace, 0));
}

/* To resume, it first meets some other keys, which lie after its own. */
static struct cm_attention_operands start_forward(struct state *s)
{
    const struct cm_attention *p = &s->attention;
    struct cm_attention_operands x = {.queries = s->m, .keys = s->n, .causal = s->causal};
    x.q = heads_of(s, s->dtype, true, ACTIVATION).memory;
    x.k = heads_of(s, s->dtype, false, ACTIVATION).memory;
    x.v = heads_of(s, s->dtype, false, ACTIVATION).memory;
    x.out = output(s, heads_of(s, s->dtype, true, ACTIVATION));
    x.lse = output(s, given(s, CM_FP32, s->m, p->batch * p->heads, ACTIVATION));
    x.partial = output(s, heads_of(s, CM_FP32, true, ACTIVATION));
    if (s->adds) {
        int64_t own = s->n * p->batch * p->kv_heads * p->head_dim * cm_dtype_size(s->dtype);
        struct cm_attention_operands first = x;
        first.k = (const char *)x.k + own;
        first.v = (const char *)x.v + own;
        first.keys = OTHER_KEYS;
        first.causal = false;
        launch_forward(s, &first);
    }
    x.resume = s->adds;
    x.finished = s->m;
    return x;
}

/* If it is wide, the last three queries stay unfinished. */
static void attend(struct state *s)
{
    struct cm_attention_operands x = start_forward(s);
    x.finished -= s->wide ? cm_smaller(3, s->m) : 0;
    s->outputs[0].rows = s->outputs[0].rows / s->m * x.finished;
    cm_audit_attention(s->audit, &s->attention, &x);
    launch_forward(s, &x);
}

static struct cm_attention_gradient gradient_of(struct state *s, bool queries)
{
    const struct cm_attention *p = &s->attention;
    struct tensor partial = heads_of(s, CM_FP32, queries, GRADIENT), result = partial;
    if (!s->wide)
        result = heads_of(s, s->dtype, queries, GRADIENT);
    result.rows -= queries ? 0 : OTHER_KEYS * p->batch * p->kv_heads;
    output(s, result);
    return (struct cm_attention_gradient){s->wide ? NULL : result.memory, partial.memory, s->adds};
}

static void attend_backward(struct state *s)
{
    struct cm_attention_operands forward = start_forward(s);
    launch_forward(s, &forward);
    s->output_count = 0;
    s->used--; /* the forward pass has done with its partial rows */
    struct cm_attention_backward_operands x = {
        forward.q,
        forward.k,
        forward.v,
        forward.out,
        heads_of(s, s->dtype, true, GRADIENT).memory,
        forward.lse,
        s->m,
        s->n,
        s->causal,
    };
    x.dq = gradient_of(s, true);
    x.dk = gradient_of(s, false);
    x.dv = gradient_of(s, false);
    cm_audit_attention_backward(s->audit, &s->attention, &x);
    s->attention_impl->backward->launch(s->backward_plan, s->c->stream, &s->attention, &x,
                                        cm_at(s->c, s->workspace, 0));
}

/* Requests have up to n keys, in pages that run backwards through the cache. */
static void decode(struct state *s)
{
    struct cm_case *c = s->c;
    const struct cm_decode *p = &s->decode.problem;
    int32_t *lengths = cm_host_alloc(c, p->batch, 4), *table = cm_host_alloc(c, p->pages, 4);
    int32_t *schedule = cm_host_alloc(c, s->schedule->count, 4);
    for (int64_t i = 0; i < p->batch; i++)
        lengths[i] = (int32_t)(i == p->batch - 1 ? s->n : 1 + (int64_t)(cm_hash(s->key, i) % s->n));
    for (int64_t i = 0; i < p->pages; i++)
        table[i] = (int32_t)(p->pages - 1 - i);
    cm_decode_schedule(&s->decode, lengths, schedule);
    cm_write(c, s->schedule, 0, s->schedule->count, schedule);

    int64_t queries = p->batch * p->heads, slots = p->pages * p->kv_heads * p->page_size;
    struct cm_decode_operands x = {.schedule = cm_at(c, s->schedule, 0),
                                   .workspace = cm_at(c, s->workspace, 0)};
    x.q = given(s, s->dtype, queries, p->head_dim, ACTIVATION).memory;
    x.k = given(s, s->dtype, slots, p->head_dim, ACTIVATION).memory;
    x.v = given(s, s->dtype, slots, p->head_dim, ACTIVATION).memory;
    x.out = output(s, given(s, s->dtype, queries, p->head_dim, ACTIVATION));
    x.lse = output(s, given(s, CM_FP32, 1, queries, ACTIVATION));
    x.table = cm_at(c, s->pool[s->used], 0);
    upload(c, cm_at(c, s->pool[s->used], 0), table, 4 * p->pages);
    cm_audit_decode(s->audit, p, &x, lengths);
    s->decode_impl->launch(c->stream, &s->decode, &x);
}

/* ---- The workload ---- */

/* Gives the most elements that a tensor has. */
static int64_t plan_attention(struct cm_case *c, struct state *s)
{
    int64_t batch = cm_param(c, "batch"), kv_heads = cm_param(c, "kv_heads");
    int64_t heads = kv_heads * cm_param(c, "group"), width = cm_param(c, "head_dim");
    int64_t seq = s->m + s->n + OTHER_KEYS + PAGE_SIZE, pages = cm_pieces(s->n, PAGE_SIZE);
    s->attention = (struct cm_attention){s->dtype, batch, heads, kv_heads, width, seq, s->causal};
    s->attention_impl = cm_first_impl(c, cm_piecewise_attention_impls);
    s->decode_impl = cm_first_impl(c, cm_decode_impls);
    struct cm_decode p = {s->dtype, batch, heads, kv_heads, width, batch * pages, PAGE_SIZE, pages};
    struct cm_error why = {0};
    if (!cm_decode_lay_out(&s->decode, s->decode_impl, &p, c->info, &why))
        cm_skip(c, "%s", why.text);

    const struct cm_attention_impl *impl = s->attention_impl;
    int64_t bytes = impl->backward->workspace_bytes(&s->attention, c->info) +
                    (impl->workspace_bytes ? impl->workspace_bytes(&s->attention, c->info) : 0);
    s->workspace = cm_scratch(c, "workspace", CM_FP32, bytes / 4 + s->decode.workspace_floats);
    s->schedule = cm_scratch(c, "schedule", CM_INT32, s->decode.schedule_words);
    return seq * batch * heads * width;
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    *s = (struct state){c,
                        (int)cm_param(c, "op"),
                        cm_param(c, "dtype"),
                        cm_param(c, "m"),
                        cm_param(c, "n"),
                        cm_param(c, "k"),
                        cm_param(c, "adds"),
                        cm_param(c, "wide"),
                        cm_param(c, "causal")};
    cm_ops_plan(c, &s->ops, c->impl->backend == CM_CPU ? CM_FP32 : CM_BF16);
    s->ops.gemm = cm_gemm_impl_of(c);
    s->ops.gemm_workspace->count = s->op == PRODUCT ? s->ops.gemm->workspace_bytes / 4 : 0;
    int64_t most = (2 * s->m + s->k + FIRST_POSITION) * s->n;
    if (s->op < PRODUCT) {
        bool embeds = s->op == CM_EMBEDDING || s->op == CM_EMBEDDING_BACKWARD;
        s->layer = (struct cm_layer){s->op,
                                     s->dtype,
                                     s->m,
                                     s->n,
                                     1e-5f,
                                     embeds ? s->k : 0,
                                     FIRST_POSITION,
                                     s->m % ROPE_HEADS ? s->m : ROPE_HEADS,
                                     {3e-4, 0.9, 0.95, 1e-8, 0.1, 1},
                                     s->wide};
        cm_ops_allow(&s->ops, &s->layer);
    } else {
        most =
            s->op == PRODUCT ? cm_param(c, "batch") * (most + s->m * s->k) : plan_attention(c, s);
    }
    for (int i = 0; i < (s->op == PRODUCT ? 3 : TENSORS); i++)
        s->pool[i] = cm_scratch(c, "tensor", CM_FP32, most);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    s->audit = cm_audit_new(c);
    if (s->op <= PRODUCT)
        return;
    if (s->attention_impl->plan)
        s->forward_plan = s->attention_impl->plan(c, &s->attention);
    if (s->attention_impl->backward->plan)
        s->backward_plan = s->attention_impl->backward->plan(c, &s->attention);
    if (s->decode_impl->plan)
        s->decode_impl->plan(c, &s->decode);
}

/* Only before timing, since after it would show no more. */
static void audit(struct cm_case *c)
{
    static void (*const launches[])(struct state *) = {multiply, attend, attend_backward, decode};
    struct state *s = c->state;
    for (int i = 0, count = s->key ? 0 : (int)cm_param(c, "launches"); i < count; i++) {
        s->key = cm_hash(cm_param(c, "seed"), i);
        s->used = s->output_count = 0;
        cm_audit_place(s->audit, "launch %d", i);
        (s->op < PRODUCT ? apply_layer : launches[s->op - PRODUCT])(s);
        if (cm_param(c, "output"))
            spoil(c, s->outputs[cm_param(c, "output") - 1]);
        cm_audit_conclude(s->audit);
    }
}

const struct cm_workload audited_operation = {
    .name = "operation",
    .summary = "audits one operation",
    .params = params,
    .impls = cm_gemm_impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = do_nothing,
    .verify = do_nothing,
    .audit = audit,
};
