#include "collectives/inference/checks.h"

#include "collectives/parallel/line_audit.h"
#include "kernels/counts.h"

#include <math.h>

/*
 * Two right ways through a model differ by its roundings, which one model damps and another, as
 * deep, magnifies tenfold. So that noise is measured, and the limit on an element, over its row's
 * root mean square, is a unit plus so many times the noise.
 */
#define FP32_UNIT 1e-4
#define BF16_UNIT 0.05
#define NOISE_MARGIN 12
/* Times the root of the depth. A faulty device cannot widen its own limit beyond this. */
#define MOST_UNITS 8
/* Of that, the limit on the root mean square of a row's errors, which has no long tail. */
#define ROW_SHARE 0.3

/* Past the first layer, about so many of a request's pages are compared, and others in the next. */
enum { SAMPLED_PAGES = 8 };
/* The positions that the noise is measured at. A shorter text says too little of it. */
enum { FEWEST_POSITIONS = 8, MOST_POSITIONS = 64 };

static int64_t page_count(const struct cm_decode *p)
{
    return p->kv_heads * p->page_size * p->head_dim;
}

void cm_inference_checks_plan(struct cm_inference_checks *k, struct cm_engine *e)
{
    struct cm_case *c = cm_engine_case(e);
    k->engine = e;
    k->line_audit = cm_line_audit_plan(c);
    k->text = cm_scratch(c, "a request's text", CM_INT32, cm_engine_positions(e));
    k->kept_logits = cm_scratch(c, "logits", e->logits->dtype, e->logits->count);
    k->prefilled_logits =
        cm_scratch(c, "the prefill's logits", e->logits->dtype, cm_engine_width(e));
}

void cm_inference_checks_setup(struct cm_inference_checks *k)
{
    const struct cm_engine *e = k->engine;
    struct cm_case *c = cm_engine_case(e);
    int64_t hidden = e->transformer.model.hidden;
    int64_t room = cm_engine_width(e) + page_count(&e->decode.problem) + e->batch + hidden;
    k->audit = cm_audit_new(c);
    cm_line_audit_follow(k->line_audit, k->audit);
    k->tokens = cm_host_alloc(c, e->tokens->count, sizeof(double));
    k->best = cm_host_alloc(c, e->best->count, sizeof(double));
    k->expected = cm_host_alloc(c, room, sizeof(double));
    k->actual = cm_host_alloc(c, room, sizeof(double));
    k->chosen = cm_host_alloc(c, e->batch, sizeof(double));
    k->chosen_best = cm_host_alloc(c, e->batch, sizeof(double));
    k->results = cm_host_alloc(c, MOST_POSITIONS * hidden, sizeof(double));
    k->words = cm_host_alloc(c, cm_engine_positions(e) + e->batch, sizeof(int32_t));
}

static void read_logits(const struct cm_engine *e, const struct cm_buffer *logits, int64_t request,
                        double *row)
{
    cm_read(cm_engine_case(e), logits, request * cm_engine_width(e), cm_engine_width(e), row);
}

void cm_check_served(struct cm_inference_checks *k)
{
    const struct cm_engine *e = k->engine;
    struct cm_case *c = cm_engine_case(e);
    int64_t width = cm_engine_width(e);
    for (int64_t request = 0; request < e->batch; request++) {
        read_logits(e, e->logits, request, k->actual);
        for (int64_t i = 0; i < width; i++)
            if (!isfinite(k->actual[i]))
                cm_wrong(c, e->logits, request * width + i, 0, k->actual[i]);
    }
    cm_read(c, e->best, 0, e->best->count, k->best);
    cm_read(c, e->tokens, 0, e->tokens->count, k->tokens);
    for (int64_t i = 0; i < e->tokens->count; i++) {
        if (!isfinite(k->best[i]))
            cm_wrong(c, e->best, i, 0, k->best[i]);
        if (k->tokens[i] < 0 || k->tokens[i] >= (double)e->transformer.model.vocab)
            cm_wrong(c, e->tokens, i, 0, k->tokens[i]);
    }
}

/* ---- Comparing two ways through the model ---- */

static double limit_after(const struct cm_inference_checks *k, int64_t layers)
{
    double unit = k->engine->transformer.dtype == CM_FP32 ? FP32_UNIT : BF16_UNIT;
    double most = MOST_UNITS * unit * sqrt((double)layers + 1);
    return layers ? fmin(unit + NOISE_MARGIN * k->noise, most) : unit;
}

static double root_mean_square(const double *values, int64_t count)
{
    double squares = 0;
    for (int64_t i = 0; i < count; i++)
        squares += values[i] * values[i];
    return sqrt(squares / (double)count);
}

struct row_error {
    double largest, typical; /* the latter is the root mean square */
    int64_t worst;
};

static struct row_error error_of(const double *expected, const double *actual, int64_t count)
{
    double scale = root_mean_square(expected, count), largest = 0, squares = 0;
    int64_t worst = 0;
    for (int64_t i = 0; i < count && !isnan(largest); i++) {
        double difference = fabs(actual[i] - expected[i]);
        double error = difference ? difference / fmax(scale, fabs(expected[i])) : 0;
        squares += error * error;
        if (!(error <= largest)) {
            largest = error;
            worst = i;
        }
    }
    return (struct row_error){largest, sqrt(squares / (double)count), worst};
}

/* A row that starts at `first` in the buffer. Names its worst element, and gives that error. */
static double compare_row(struct cm_case *c, const struct cm_buffer *buffer, int64_t first,
                          int64_t count, const double *expected, const double *actual, double limit)
{
    struct row_error error = error_of(expected, actual, count);
    if (!(error.largest <= limit && error.typical <= ROW_SHARE * limit))
        cm_wrong(c, buffer, first + error.worst, expected[error.worst], actual[error.worst]);
    return error.largest;
}

/* ---- Against the prefill ---- */

static void compare_page(struct cm_inference_checks *k, int64_t layer, bool values,
                         const void *tensor, int64_t page)
{
    const struct cm_engine *e = k->engine;
    const struct cm_decode *p = &e->decode.problem;
    struct cm_case *c = cm_engine_case(e);
    int64_t slots = cm_smaller(p->page_size, cm_engine_positions(e) - page * p->page_size);
    int64_t first =
        cm_engine_cached(e, layer, values) + cm_engine_page(e, k->request, page) * page_count(p);
    int64_t within = ((const char *)tensor - (const char *)cm_at(c, e->activations, 0)) /
                     cm_dtype_size(p->dtype);
    cm_read(c, e->activations, within + page * page_count(p), slots * p->kv_heads * p->head_dim,
            k->expected);
    cm_read(c, e->cache, first, page_count(p), k->actual);
    double limit = limit_after(k, layer);
    for (int64_t row = 0; row < slots * p->kv_heads; row++) {
        int64_t cached = (row % p->kv_heads * p->page_size + row / p->kv_heads) * p->head_dim;
        double error = compare_row(c, e->cache, first + cached, p->head_dim,
                                   k->expected + row * p->head_dim, k->actual + cached, limit);
        k->cache_error = fmax(k->cache_error, error / limit);
    }
}

/* Among a thousand keys, one that is wrong hardly moves the logits, so each is looked at itself. */
static void compare_cache(void *context, int64_t layer, const struct cm_activations *a)
{
    struct cm_inference_checks *k = context;
    int64_t pages = k->engine->decode.problem.table_width;
    int64_t stride = layer ? cm_pieces(pages, SAMPLED_PAGES) : 1;
    for (int64_t page = pages - 1 - layer % stride; page >= 0; page -= stride) {
        compare_page(k, layer, false, a->k, page);
        compare_page(k, layer, true, a->v, page);
    }
    cm_note_progress(false);
}

static void discard_cache(void *context, int64_t layer, const struct cm_activations *a)
{
    (void)context;
    (void)layer;
    (void)a;
}

/* Attention sees only differences of position, so a shifted text has the same results. */
static void measure_noise(struct cm_inference_checks *k, struct cm_prefill text)
{
    struct cm_engine *e = k->engine;
    int64_t hidden = e->transformer.model.hidden,
            stride = cm_pieces(text.positions, MOST_POSITIONS);
    if (text.positions < FEWEST_POSITIONS) {
        k->noise = INFINITY;
        return;
    }
    text.divert = discard_cache;
    for (int shifted = 0; shifted < 2; shifted++) {
        text.shifted = shifted;
        cm_engine_prefill(e, &text);
        double *kept = k->results;
        for (int64_t row = text.positions - 1; row >= 0; row -= stride, kept += hidden) {
            cm_read(cm_engine_case(e), e->residual, row * hidden, hidden,
                    shifted ? k->actual : kept);
            if (shifted)
                k->noise = fmax(k->noise, error_of(kept, k->actual, hidden).typical);
        }
        cm_note_progress(false);
    }
}

/* The text is what was in fact generated, so a near tie that falls otherwise changes nothing. */
static void prefill_request(struct cm_inference_checks *k, int64_t request)
{
    struct cm_engine *e = k->engine;
    struct cm_case *c = cm_engine_case(e);
    int64_t positions = cm_engine_positions(e), width = cm_engine_width(e);
    for (int64_t i = 0; i < positions; i++)
        k->words[i] = cm_engine_own_token(
            e, i < e->prompt ? cm_engine_prompt_token(e, request, i)
                             : (int64_t)k->tokens[(i - e->prompt) * e->batch + request]);
    cm_write(c, k->text, 0, positions, k->words);
    k->request = request;
    struct cm_prefill text = {cm_at(c, k->text, 0), positions, request, 1, compare_cache, k};
    if (k->rounds == 0)
        measure_noise(k, text);
    cm_engine_prefill(e, &text);
    cm_engine_head(e, request, 1, cm_at(c, k->prefilled_logits, 0));

    read_logits(e, k->prefilled_logits, 0, k->expected);
    read_logits(e, e->logits, request, k->actual);
    double limit = limit_after(k, e->transformer.model.layers);
    double error = compare_row(c, e->logits, request * width, width, k->expected, k->actual, limit);
    k->logit_error = fmax(k->logit_error, error);
    cm_error_norms(c, error, limit);
}

void cm_check_against_prefill(struct cm_inference_checks *k)
{
    struct cm_engine *e = k->engine;
    struct cm_case *c = cm_engine_case(e);
    cm_line_audit_replicas(k->line_audit, e->transformer.comm, e->tokens, 0, e->tokens->count);
    prefill_request(k, e->batch - 1);
    if (e->batch > 1)
        prefill_request(k, k->rounds * (e->batch / 2) % (e->batch - 1));
    k->rounds++;
    cm_metric(c, "rounding_noise", isfinite(k->noise) ? k->noise : NAN);
    cm_metric(c, "prefill_error", k->logit_error);
    cm_metric(c, "cache_error_share", k->cache_error);
}

/* ---- Against the audited run ---- */

/* The token is the first with the largest logit, as far as this rank's share can tell. */
static void check_choice(const struct cm_engine *e, int64_t index, const double *row, double token,
                         double best)
{
    struct cm_case *c = cm_engine_case(e);
    int64_t width = cm_engine_width(e), first = e->transformer.tp_rank * width, top = 0;
    for (int64_t i = 1; i < width; i++)
        if (row[i] > row[top])
            top = i;
    bool ours = cm_engine_own_token(e, (int64_t)token) >= 0;
    bool beaten = row[top] > best || (row[top] == best && (double)(first + top) < token);
    if (ours ? (double)(first + top) != token : beaten)
        cm_wrong(c, e->tokens, index, (double)(first + top), token);
    else if (ours && row[top] != best)
        cm_wrong(c, e->best, index, row[top], best);
}

/* On one rank, the same kernels run on the same data. NCCL may sum otherwise within a graph. */
static double repeat_limit(const struct cm_inference_checks *k)
{
    const struct cm_engine *e = k->engine;
    const struct cm_transformer *t = &e->transformer;
    bool exact = t->tp == 1 && e->attention->impl.repeatable && t->ops.gemm->impl.repeatable;
    return exact ? 0 : limit_after(k, t->model.layers);
}

/* Holds what was served to the logits that the audited run has just given a request. */
static void compare_request(struct cm_inference_checks *k, int64_t step, int64_t request)
{
    const struct cm_engine *e = k->engine;
    struct cm_case *c = cm_engine_case(e);
    int64_t width = cm_engine_width(e), index = step * e->batch + request;
    double limit = repeat_limit(k), best = k->chosen_best[request];
    read_logits(e, e->logits, request, k->expected);
    check_choice(e, index, k->expected, k->chosen[request], best);

    double slack = limit ? limit * root_mean_square(k->expected, width) : 0;
    int32_t own = cm_engine_own_token(e, (int64_t)k->tokens[index]);
    if (!(fabs(k->best[index] - best) <= slack))
        cm_wrong(c, e->best, index, best, k->best[index]);
    if (k->tokens[index] != k->chosen[request] &&
        (!limit || (own >= 0 && !(k->expected[own] >= best - slack))))
        cm_wrong(c, e->tokens, index, k->chosen[request], k->tokens[index]);
    if (step < e->steps - 1)
        return;
    read_logits(e, k->kept_logits, request, k->actual);
    compare_row(c, e->logits, request * width, width, k->expected, k->actual, limit);
    check_choice(e, index, k->actual, k->tokens[index], k->best[index]);
}

/* Then feeds the tokens that were served, whichever way a near tie has fallen this time. */
static void compare_step(struct cm_inference_checks *k, int64_t step)
{
    const struct cm_engine *e = k->engine;
    struct cm_case *c = cm_engine_case(e);
    cm_read(c, e->tokens, step * e->batch, e->batch, k->chosen);
    cm_read(c, e->best, step * e->batch, e->batch, k->chosen_best);
    cm_read(c, e->feed, 0, e->batch, k->actual);
    for (int64_t request = 0; request < e->batch; request++) {
        int32_t own = cm_engine_own_token(e, (int64_t)k->chosen[request]);
        if (k->actual[request] != own)
            cm_wrong(c, e->feed, request, own, k->actual[request]);
        k->words[request] = cm_engine_own_token(e, (int64_t)k->tokens[step * e->batch + request]);
    }
    for (int64_t request = 0; request < e->batch; request++)
        compare_request(k, step, request);
    cm_write(c, e->feed, 0, e->batch, k->words);
    cm_note_progress(false);
}

static void set_audits(struct cm_inference_checks *k, bool on)
{
    k->engine->transformer.ops.audit = on ? k->audit : NULL;
    k->engine->line.audit = on ? k->line_audit : NULL;
}

static void poison(struct cm_case *c, const struct cm_buffer *buffer)
{
    c->stream->device->ops->set(c->stream, cm_at(c, buffer, 0), 0xff,
                                buffer->count * cm_dtype_size(buffer->dtype));
}

/* Each shape of a pass is audited once, and decoding in its first step and in its last. */
void cm_check_against_audited_run(struct cm_inference_checks *k)
{
    struct cm_engine *e = k->engine;
    struct cm_case *c = cm_engine_case(e);
    cm_copy(c->stream, cm_at(c, k->kept_logits, 0), cm_at(c, e->logits, 0),
            e->logits->count * cm_dtype_size(e->logits->dtype));
    poison(c, e->cache);
    poison(c, e->logits);
    poison(c, e->best);
    for (int64_t first = 0; first < e->batch; first += e->pass_requests) {
        struct cm_prefill pass = cm_engine_pass(e, first);
        set_audits(k, first == 0 || pass.requests < e->pass_requests);
        cm_engine_prefill(e, &pass);
    }
    for (int64_t step = 0; step < e->steps; step++) {
        set_audits(k, step <= 1 || step == e->steps - 1);
        cm_engine_step(e, step);
        compare_step(k, step);
    }
    set_audits(k, false);
    cm_line_audit_replicas(k->line_audit, e->transformer.comm, e->tokens, 0, e->tokens->count);
    cm_line_audit_replicas(k->line_audit, e->transformer.comm, e->best, 0, e->best->count);
}
