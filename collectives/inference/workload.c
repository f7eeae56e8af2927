/* inference_step: a transformer's prefill and greedy decoding, under tensor parallelism. */
#include "collectives/inference/checks.h"

#include "kernels/counts.h"

#include <math.h>

struct state {
    struct cm_engine engine; /* first, for the tests */
    struct cm_inference_checks checks;
    double prefill_flops, decode_bytes;
};

enum { LONGEST = 1 << 30 };
static const char *const most_name[] = {"most", NULL};

static const struct cm_param params[] = {
    {"dtype", CM_CHOICE, "fp32", "bf16", "type of the weights, activations and cache; fp32 on CPUs",
     cm_dtype_names, .excluded = ~(1u << CM_FP32 | 1u << CM_BF16)},
    CM_MODEL_PARAMS("tiny", "llama3.1-8b"),
    {"tp", CM_NUMBER, "most", NULL,
     "ranks of a replica, which share each layer; most: all that the model and the ranks allow",
     most_name},
    {"batch", CM_NUMBER, "1..16:x4", "1..64:x4", "requests that each replica serves together"},
    {"prompt", CM_NUMBER, "32", "1024", "tokens that a request comes with", .min = 1,
     .max = LONGEST},
    {"generate", CM_NUMBER, "8", "128",
     "tokens that a request is given; the first is the prefill's", .min = 2, .max = LONGEST},
    {"graph", CM_BOOLEAN, "false", "true", "each token is one launch of a CUDA graph"},
    {"pass_tokens", CM_NUMBER, "16384", NULL,
     "the most in one pass of the prefill, which takes whole prompts, and at least one"},
    {"page_size", CM_NUMBER, "16", NULL, "keys in a page of the cache", .min = 1, .max = LONGEST},
    CM_HOT_CACHE_PARAM,
    {0},
};

/* The embedding and every block end in an all-reduce, and every step gathers its candidates. */
static double sent_bytes(const struct cm_engine *e)
{
    const struct cm_transformer *t = &e->transformer;
    double rows = (double)e->batch * (double)cm_engine_positions(e);
    double summed = (2.0 * t->model.layers + 1) * rows * t->model.hidden * cm_dtype_size(t->dtype);
    double gathered = (double)e->steps * (double)e->candidates->count * sizeof(uint64_t);
    return (2 * summed + gathered) * (t->tp - 1) / t->tp;
}

/* The bytes are the least that must move: the matrices in each pass, and the cache. */
static void count_work(struct cm_case *c, struct state *s)
{
    const struct cm_engine *e = &s->engine;
    const struct cm_transformer *t = &e->transformer;
    const struct cm_model *m = &t->model;
    double requests = (double)e->batch, prompt = (double)e->prompt, decodes = (double)e->steps - 1;
    double head_flops = 2.0 * m->vocab * m->hidden, keys = prompt + (decodes + 1) / 2;
    double prompt_flops = prompt * (cm_token_flops(m, prompt / 2) - head_flops) + head_flops;
    s->prefill_flops = requests * prompt_flops / t->tp;
    double decode_flops = requests * decodes * cm_token_flops(m, keys) / t->tp;

    /* A token takes two FLOPs for each element of a matrix. */
    double size = (double)cm_dtype_size(t->dtype) / t->tp;
    double matrices = cm_token_flops(m, 0) / 2 * size, head = head_flops / 2 * size;
    double position = 2.0 * m->layers * m->kv_heads * m->head_dim * size * requests;
    double passes = (double)cm_pieces(e->batch, e->pass_requests);
    double prefill_bytes = passes * (matrices - head) + head + prompt * position;
    s->decode_bytes = decodes * (matrices + (keys + 1) * position);

    c->work = (struct cm_work){s->prefill_flops + decode_flops, prefill_bytes + s->decode_bytes,
                               t->dtype, .tokens = requests * e->replicas * (double)e->steps};
    cm_metric(c, "tp", t->tp);
    cm_metric(c, "replicas", e->replicas);
    cm_metric(c, "tokens", c->work.tokens);
    cm_metric(c, "prefill_passes", passes);
    cm_metric(c, "sent_bytes", sent_bytes(e));
    cm_metric(c, "kv_cache_bytes", (double)e->cache->count * cm_dtype_size(t->dtype));
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    if (!cm_engine_plan(c, &s->engine))
        return;
    cm_inference_checks_plan(&s->checks, &s->engine);
    count_work(c, s);
    c->traced = true;
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    cm_engine_setup(c, &s->engine);
    cm_inference_checks_setup(&s->checks);
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    cm_engine_serve(&s->engine);
}

static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    cm_check_served(&s->checks);
}

static void audit(struct cm_case *c)
{
    struct state *s = c->state;
    cm_check_against_prefill(&s->checks);
    cm_check_against_audited_run(&s->checks);
}

static void describe(struct cm_case *c, double time_s)
{
    const struct state *s = c->state;
    const struct cm_engine *e = &s->engine;
    double prefill_s = cm_task_s(c, "prefill"), decode_s = cm_task_s(c, "decode");
    double token_s = decode_s / (double)(e->steps - 1);
    cm_metric(c, "first_token_s", prefill_s);
    cm_metric(c, "token_s", token_s);
    cm_metric(c, "decode_tokens_per_s", (double)e->batch * e->replicas / token_s);
    cm_metric(c, "prefill_flops_per_s", s->prefill_flops / prefill_s);
    cm_metric(c, "decode_bytes_per_s", s->decode_bytes / decode_s);

    /* Decoding's transfers have no marks, but none is hidden, so the compute alone tells. */
    if (e->transformer.tp > 1) {
        double compute_s = fmin(c->part_s[CM_COMPUTE_ONLY], time_s);
        cm_metric(c, "in_compute_s", compute_s);
        cm_metric(c, "exposed_s", time_s - compute_s);
    }
}

const struct cm_workload cm_inference_step_workload = {
    .name = "inference_step",
    .summary = "a transformer's prefill and greedy decoding, under tensor parallelism",
    .kind = CM_OVERLAPPED,
    .params = params,
    .impls = cm_piecewise_attention_impls,
    .sampled = true,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .audit = audit,
    .describe = describe,
};
