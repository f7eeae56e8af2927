#include "collectives/basic/basic.h"
#include "collectives/basic/traffic.h"

static const char *const traffic_names[] = {"uniform", "skewed", "sparse", NULL};

static const struct cm_param params[] = {
    CM_COMM_PARAM,
    CM_GROUP_PARAM,
    CM_ELEMENT_PARAM,
    {"traffic", CM_CHOICE, "skewed",
     .help = "skewed: grows with distance round the ring; sparse: to distances 1, 2, 4, ...",
     .choices = traffic_names},
    {"spread", CM_REAL, "1", .help = "blends skewed traffic (1) with uniform (0)", .min = 0,
     .max = 1},
    {"matrix", CM_FILE, "none",
     .help = "a file of bytes, a line for each sender; it replaces traffic and size"},
    {"matrix_scale", CM_REAL, "1", .help = "multiplies the matrix", .min = 0,
     .max = INT64_C(1) << 40},
    CM_BUFFER_PARAMS,
    {0},
};

struct all_to_allv {
    struct cm_basic basic;
    struct cm_traffic traffic;
    int64_t *source_offsets; /* where this rank's share starts in each sender's buffer */
};

/* False if the case cannot go on. Bad input is looked for first, since it outranks a skip. */
static bool plan_traffic(struct cm_case *c)
{
    struct all_to_allv *s = c->state;
    const struct cm_text_file *matrix = cm_param_file(c, "matrix");
    enum cm_traffic_kind kind = cm_param(c, "traffic");
    double spread = cm_param_real(c, "spread"), scale = cm_param_real(c, "matrix_scale");
    if (matrix ? kind != CM_SKEWED_TRAFFIC || spread != 1 : scale != 1) {
        cm_refuse(c, matrix ? "a matrix replaces traffic and spread; give one or the other"
                            : "matrix_scale needs a matrix");
        return false;
    }
    if (matrix)
        return cm_read_traffic(c, matrix, scale, &s->traffic) && cm_basic_read(c, CM_ALL_TO_ALLV);
    return cm_basic_plan(c, CM_ALL_TO_ALLV, c->ranks, 0) &&
           cm_generate_traffic(c, kind,
                               s->basic.call.count * c->ranks * cm_dtype_size(s->basic.call.dtype),
                               spread, &s->traffic);
}

static void plan(struct cm_case *c)
{
    struct all_to_allv *s = c->state;
    struct cm_basic *basic = &s->basic;
    if (!plan_traffic(c))
        return;
    int64_t sent = s->traffic.most_sent, received = s->traffic.most_received;
    int64_t busiest = sent > received ? sent : received;
    if (busiest == INT64_MAX)
        cm_refuse(c, "a rank's traffic overflows 64 bits");
    else if (busiest == 0)
        cm_skip(c, "all the traffic rounds down to nothing, in steps of 16 bytes");
    else if (basic->call.in_place)
        cm_skip(c, "in place, a rank would receive over what it has yet to send");
    if (busiest == INT64_MAX || busiest == 0 || basic->call.in_place)
        return;

    cm_basic_set_work(c, (double)busiest, basic->call.count, (c->ranks - 1.0) / c->ranks);
    /* Every rank has the busiest one's buffers, so that windows are alike. */
    int element = cm_dtype_size(basic->call.dtype);
    basic->call.count = busiest / element;
    basic->send = (struct cm_basic_side){sent / element, cm_basic_data(c, c->rank, 0)};
    basic->receive = (struct cm_basic_side){received / element};
    cm_basic_declare_sides(c);
}

static void setup(struct cm_case *c)
{
    struct all_to_allv *s = c->state;
    int element = cm_dtype_size(s->basic.call.dtype);
    int64_t *sent = cm_host_alloc(c, 3 * (size_t)c->ranks, sizeof *sent);
    if (!sent)
        cm_abort("out of host memory"); /* The other ranks are about to wait for this one. */
    int64_t *received = sent + c->ranks;
    s->source_offsets = received + c->ranks;
    for (int peer = 0; peer < c->ranks; peer++) {
        sent[peer] = cm_traffic_between(&s->traffic, c->rank, peer) / element;
        received[peer] = cm_traffic_between(&s->traffic, peer, c->rank) / element;
        int64_t before = 0;
        for (int earlier = 0; earlier < c->rank && received[peer]; earlier++)
            before += cm_traffic_between(&s->traffic, peer, earlier);
        s->source_offsets[peer] = before / element;
    }
    s->basic.call.send_counts = sent;
    s->basic.call.receive_counts = received;
    cm_basic_setup(c);
}

static void verify(struct cm_case *c)
{
    const struct all_to_allv *s = c->state;
    const int64_t *counts = s->basic.call.receive_counts;
    int64_t first = 0;
    for (int peer = 0; peer < c->ranks; first += counts[peer++]) {
        struct cm_expectation share = {1, {cm_basic_data(c, peer, s->source_offsets[peer])}};
        if (counts[peer])
            cm_expect_part(c, s->basic.receive.buffer, first, counts[peer], &share);
    }
}

const struct cm_workload cm_all_to_allv_workload = {
    .name = "all_to_allv",
    .summary = "every rank sends each a share of its own size",
    .params = params,
    .state_bytes = sizeof(struct all_to_allv),
    .plan = plan,
    .setup = setup,
    .enqueue = cm_basic_enqueue,
    .verify = verify,
    CM_ANY_BASIC_WORKLOAD,
};
