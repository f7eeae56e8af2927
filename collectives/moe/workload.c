#include "config.h"

#include "collectives/moe/experts.h"
#include "kernels/counts.h"
#include "kernels/layers/case.h"

#include <clustermark/model.h>

#include <inttypes.h>

static const struct cm_impl *const impls[] = {
    &cm_gemm_blas.impl,
#ifdef HAVE_CUDA
    &cm_gemm_cublaslt.impl,
#endif
    NULL,
};

static cm_combine *const combiners[CM_BACKEND_COUNT] = {
    [CM_CPU] = cm_combine_cpu,
#ifdef HAVE_CUDA
    [CM_CUDA] = cm_combine_cuda,
#endif
};

static const char *const routing_names[] = {"fixed", NULL}, *const automatic[] = {"auto", NULL};

static const struct cm_param params[] = {
    CM_LAYER_DTYPE_PARAM,
    CM_SHAPES_PARAM("takes hidden, ffn, experts and top_k from a model that has experts"),
    {"tokens", CM_NUMBER, "2K", "32K", "divided among the ranks"},
    {"hidden", CM_NUMBER, "256", "4096", "elements of a token", .of_model = "hidden"},
    {"ffn", CM_NUMBER, "512", "14336", "an expert's inner width", .of_model = "ffn"},
    {"experts", CM_NUMBER, "8", NULL, "dealt to a group's ranks in turn", .min = 1,
     .max = CM_MOST_EXPERTS, .of_model = "experts"},
    {"top_k", CM_NUMBER, "2", NULL, "different experts for each token", .min = 1,
     .max = CM_MOST_CHOICES, .of_model = "top_k"},
    {"skew", CM_REAL, "0", NULL, "the i-th expert is chosen in proportion to i^-skew", .min = 0,
     .max = 16, .namesake = true},
    {"routing", CM_CHOICE, "fixed", NULL,
     "made at set-up, since NCCL takes its counts from the host", routing_names},
    {"ep", CM_NUMBER, "auto", NULL,
     "ranks in a group that holds every expert; auto is the fewest groups", automatic},
    CM_OVERLAP_PARAM,
    {"chunks", CM_NUMBER, "4", NULL, "pieces in which each rank's tokens travel", .min = 1,
     .max = CM_MAX_CHUNKS},
    CM_SCALE_PARAM("weak: tokens counts for each rank"),
    {0},
};

/* Sets the groups, or says why the case cannot run. */
static bool divide(struct cm_case *c, struct cm_mixture *m)
{
    int64_t ep = cm_param(c, "ep"), most = ep > 0 ? ep : m->experts;
    if (m->top_k > m->experts) {
        cm_refuse(c, "top_k (%d) is more than experts (%d)", m->top_k, m->experts);
        return false;
    }
    if (ep > m->experts) {
        cm_refuse(c, "ep (%" PRId64 ") is more than experts (%d), so a rank would have none", ep,
                  m->experts);
        return false;
    }
    if (ep > 0 && c->ranks % ep != 0) {
        cm_skip(c, "ep (%" PRId64 ") does not divide the %d ranks", ep, c->ranks);
        return false;
    }
    m->groups = (int)cm_pieces(c->ranks, most);
    /* Rows have 32-bit numbers, and one rank might get all those of its group. */
    int64_t longest = cm_span_length(cm_span_of(m->tokens, c->ranks, 0));
    if (cm_product(longest, cm_pieces(c->ranks, m->groups) * m->top_k) > 1 << 30) {
        cm_skip(c, "tokens (%" PRId64 ") times top_k gives a group more than 2^30 rows", m->tokens);
        return false;
    }
    if (cm_product(m->tokens, m->hidden) == INT64_MAX) {
        cm_refuse(c, "tokens times hidden overflows 64 bits");
        return false;
    }
    return true;
}

static void account(struct cm_case *c, const struct cm_mixture *m)
{
    struct cm_loads loads = cm_mixture_loads(c, m);
    double tokens = (double)m->tokens, hidden = (double)m->hidden, rows = tokens * m->top_k;
    double size = cm_dtype_size(m->dtype), weights = 3 * hidden * (double)m->ffn;
    c->work = (struct cm_work){2 * rows * weights / c->ranks,
                               size * (2 * tokens * hidden + loads.working * weights) / c->ranks,
                               m->dtype, .tokens = tokens};
    cm_metric(c, "imbalance", (double)loads.busiest_rank * c->ranks / rows);
    cm_metric(c, "expert_imbalance", (double)loads.busiest_expert * m->experts / rows);
    cm_metric(c, "expert_copies", m->groups);
    cm_metric(c, "sent_bytes", 2 * size * hidden * loads.travelling / c->ranks);
}

static void plan(struct cm_case *c)
{
    struct cm_experts *e = c->state;
    e->c = c;
    e->combine = combiners[c->impl->backend];
    e->mixture = (struct cm_mixture){
        .dtype = cm_param(c, "dtype"),
        .tokens = cm_param(c, "tokens"),
        .hidden = cm_param(c, "hidden"),
        .ffn = cm_param(c, "ffn"),
        .experts = (int)cm_param(c, "experts"),
        .top_k = (int)cm_param(c, "top_k"),
        .skew = cm_param_real(c, "skew"),
        .ranks = c->ranks,
        .key = cm_pattern(c, CM_UNIFORM, CM_FP32, 1 + CM_EXPERT_MATRICES).key,
    };
    if (!divide(c, &e->mixture))
        return;
    account(c, &e->mixture);
    cm_experts_plan(e, (int)cm_param(c, "chunks"));
    c->traced = true;
}

static void setup(struct cm_case *c)
{
    cm_experts_setup(c->state, cm_param(c, "overlap"));
}

static void enqueue(struct cm_case *c)
{
    cm_experts_enqueue(c->state);
}

static void verify(struct cm_case *c)
{
    cm_experts_verify(c->state);
}

const struct cm_workload cm_moe_workload = {
    .name = "moe",
    .summary = "an expert-parallel layer between two all-to-alls, with routing fixed at set-up",
    .kind = CM_OVERLAPPED,
    .params = params,
    .weak_param = "tokens",
    .impls = impls,
    .sampled = true,
    .state_bytes = sizeof(struct cm_experts),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
