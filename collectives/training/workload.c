/* train_step: forward, backward and AdamW of a transformer, in any parallel layout. */
#include "collectives/training/checks.h"

struct state {
    struct cm_training training; /* first, for the tests */
    struct cm_training_checks checks;
};

static const char *const rest_name[] = {"rest", NULL}, *const ranks_name[] = {"ranks", NULL};
static const char *const shard_names[] = {"none", "full", NULL};
static const char *const layout_names[] = {"given", "all", NULL};

static const struct cm_param params[] = {
    {"dtype", CM_CHOICE, "fp32", "bf16", "type of the weights and activations; fp32 on CPUs",
     cm_dtype_names, .excluded = ~(1u << CM_FP32 | 1u << CM_BF16)},
    CM_MODEL_PARAMS("tiny", "llama3.1-8b"),
    {"batch", CM_NUMBER, "ranks", NULL, "sequences in a step; ranks: a microbatch for each rank",
     ranks_name},
    {"seq", CM_NUMBER, "128", "8192", "positions in a sequence"},
    {"microbatch", CM_NUMBER, "1", NULL, "sequences that go through the model together"},
    {"layout", CM_CHOICE, "given", .help = "all: every layout that divides and fits in memory",
     .choices = layout_names},
    {"tp", CM_NUMBER, "1", NULL, "ranks that share each layer, with sequence parallelism"},
    {"cp", CM_NUMBER, "1", NULL, "ranks that share each sequence, with ring attention"},
    {"dp", CM_NUMBER, "rest", NULL, "replicas that share the batch; rest: as the ranks allow",
     rest_name},
    {"pp", CM_NUMBER, "1", NULL, "stages of the pipeline"},
    {"shard", CM_CHOICE, "none", "full", "full: the dp x cp replicas divide the weights' state",
     shard_names},
    CM_SCHEDULE_PARAMS,
    {"recompute", CM_BOOLEAN, "false", NULL, "keep only each block's input, and compute it again"},
    {"pipelined", CM_BOOLEAN, "false", NULL, "tp's transfers go round a ring beside its products"},
    CM_OVERLAP_PARAM,
    {"rate", CM_REAL, "0.001", "0.00001", "AdamW's learning rate", .min = 0, .max = 1},
    {"batches", CM_NUMBER, "16", NULL, "different batches, which the steps take in turn", .min = 1,
     .max = 1 << 20},
    CM_SCALE_PARAM("weak: batch counts for each rank"),
    CM_HOT_CACHE_PARAM,
    {0},
};

/* Recomputation is left out, as it is from the model FLOP utilisation of others. */
static void count_work(struct cm_case *c, const struct cm_training *s)
{
    const struct cm_parallel_layout *l = &s->layout;
    const struct cm_transformer *t = &s->transformer;
    double tokens = (double)l->batch * l->seq, size = cm_dtype_size(t->dtype);
    double weights = (double)cm_model_parameters(&t->model) / l->tp.size / l->pp.size;
    /* Each microbatch reads the weights twice and writes their gradients. Then comes AdamW. */
    double bytes = weights * (2 * size + 4) * l->microbatches +
                   weights / s->parameters.shards * (t->dtype == CM_FP32 ? 28 : 28 + size);
    c->work = (struct cm_work){3 * cm_token_flops(&t->model, l->seq / 2.0) * tokens / c->ranks,
                               bytes, t->dtype, .tokens = tokens};
    cm_metric(c, "dp", l->dp.size);
    cm_metric(c, "microbatches", (double)l->microbatches);
    cm_metric(c, "tokens", tokens);
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    if (!cm_training_plan(c, &s->training))
        return;
    cm_training_checks_plan(c, &s->checks);
    count_work(c, &s->training);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    cm_training_setup(c, &s->training);
    cm_training_checks_setup(c, &s->checks, &s->training);
}

static void enqueue(struct cm_case *c)
{
    struct state *s = c->state;
    cm_training_step(&s->training);
}

static void reset(struct cm_case *c)
{
    struct state *s = c->state;
    cm_parameters_reset(c, &s->training.parameters);
}

static void verify(struct cm_case *c)
{
    struct state *s = c->state;
    cm_check_first_step(c, &s->checks, &s->training);
}

static void audit(struct cm_case *c)
{
    struct state *s = c->state;
    cm_metric(c, "loss", cm_check_any_step(c, &s->checks, &s->training));
    cm_audit_first_step(c, &s->checks, &s->training);
}

static void inspect(struct cm_case *c)
{
    struct state *s = c->state;
    cm_metric(c, "last_loss", cm_check_any_step(c, &s->checks, &s->training));
    cm_metric(c, "steps", (double)s->training.parameters.adamw.step);
}

const struct cm_workload cm_train_step_workload = {
    .name = "train_step",
    .summary = "a transformer's forward pass, backward pass and AdamW, in any parallel layout",
    .kind = CM_OVERLAPPED,
    .params = params,
    .weak_param = "batch",
    .impls = cm_piecewise_attention_impls,
    .sampled = true,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .audit = audit,
    .inspect = inspect,
    .reset = reset,
};
