/* Makes one move under audit, several times, on a communicator that may go wrong on one rank. */
#include "tests/cli/audited.h"

#include "collectives/comm/calls.h"
#include "collectives/parallel/line_audit.h"
#include "kernels/gemm/gemm.h"

enum { RING = CM_BROADCAST + 1, REGROUPED, REPLICAS };
enum fault { NONE, SPOILT, UNWRITTEN, LOW_BIT, LOST_TERM, GIVEN_NAN, ALREADY_FAILED, DEAF };

static const char *const move_names[] = {"all_reduce", "all_gather", "reduce_scatter", "broadcast",
                                         "ring",       "regrouped",  "replicas",       NULL};
static const char *const fault_names[] = {"none",           "spoilt",    "unwritten",
                                          "low_bit",        "lost_term", "given_nan",
                                          "already_failed", "deaf",      NULL};

static const struct cm_param params[] = {
    {"move", CM_CHOICE, "all_reduce", NULL, "what is audited", move_names},
    {"dtype", CM_CHOICE, "fp32", NULL, "its type", cm_dtype_names},
    {"count", CM_NUMBER, "101", NULL, "elements in a share"},
    {"offset", CM_NUMBER, "0", NULL, "elements before it in its buffer", .min = 0, .max = 8},
    {"in_place", CM_BOOLEAN, "false", NULL, "for all-reduce, all-gather and reduce-scatter"},
    {"members", CM_NUMBER, "0", NULL, "of a communicator; 0 for all", .min = 0, .max = 64},
    {"moves", CM_NUMBER, "2", NULL, "how often"},
    {"fault", CM_CHOICE, "none", NULL, "what goes wrong", fault_names},
    {"culprit", CM_NUMBER, "0", NULL, "on which rank", .min = 0, .max = 64},
    DATA_PARAM,
    FAULT_PARAMS,
    {0},
};

struct state {
    struct cm_comm_impl faulty; /* first, so that a communicator leads back here */
    const struct cm_comm_impl *real;
    struct cm_case *c;
    int move, made;
    enum fault fault; /* on this rank */
    struct cm_buffer *send, *receive, *kept;
    struct cm_comm *comm;
    struct cm_line line;
    struct cm_line_audit *audit;
    struct tensor in, out;
    bool due; /* the next call is the move itself, and not the audit's */
};

static size_t bytes_of(struct tensor t)
{
    return t.width * cm_dtype_size(t.dtype);
}

static void before_call(struct state *s)
{
    struct cm_stream *stream = s->c->stream;
    if (s->due && s->fault == UNWRITTEN)
        cm_copy(stream, cm_at(s->c, s->kept, 0), s->out.memory, bytes_of(s->out));
    if (s->due && s->fault == LOST_TERM)
        stream->device->ops->set(stream, s->in.memory, 0, bytes_of(s->in));
}

static void after_call(struct state *s)
{
    struct cm_case *c = s->c;
    if (s->due && s->fault == SPOILT)
        spoil(c, s->out);
    if (s->due && s->fault == UNWRITTEN)
        cm_copy(c->stream, s->out.memory, cm_at(c, s->kept, 0), bytes_of(s->out));
    if (s->due && s->fault == LOW_BIT) {
        char byte, *at = (char *)s->out.memory + s->out.width / 2 * cm_dtype_size(s->out.dtype);
        c->stream->device->ops->download(c->stream, &byte, at, 1);
        byte ^= 1;
        upload(c, at, &byte, 1);
    }
    s->due = false;
}

static void collective(struct cm_comm *comm, struct cm_stream *stream, const struct cm_call *call)
{
    struct state *s = (struct state *)comm->impl;
    struct cm_call made = *call;
    if (s->fault == DEAF) /* In the audit's own calls too. */
        made.receive = cm_at(s->c, s->kept, 0);
    before_call(s);
    s->real->collective(comm, stream, &made);
    after_call(s);
}

static void exchange(struct cm_comm *comm, struct cm_stream *stream,
                     const struct cm_transfer *transfers, int count, enum cm_urgency urgency)
{
    struct state *s = (struct state *)comm->impl;
    before_call(s);
    s->real->exchange(comm, stream, transfers, count, urgency);
    after_call(s);
}

static void give(struct state *s, bool same_everywhere)
{
    int rank = same_everywhere ? 0 : s->c->rank;
    fill_tensor(s->c, s->in, cm_hash(cm_hash(cm_param(s->c, "seed"), s->made), rank), true);
    if (s->fault == GIVEN_NAN)
        spoil(s->c, s->in);
    s->due = true;
}

static void make_collective(struct state *s)
{
    int rank = s->comm->rank, ranks = s->comm->ranks;
    int64_t count = s->in.width, size = cm_dtype_size(s->in.dtype);
    struct cm_call call = {s->move, s->in.dtype, count, .in_place = cm_param(s->c, "in_place")};
    if (call.in_place) {
        char *whole = s->in.memory, *share = whole + rank * count * size;
        s->in.memory = s->move == CM_ALL_GATHER ? share : whole;
        s->out.memory = s->move == CM_REDUCE_SCATTER && !s->real->reduces_to_front ? share : whole;
    }
    call.send = s->in.memory;
    call.receive = s->out.memory;
    s->in.width = cm_send_count(&call, rank, ranks);
    s->out.width = cm_receive_count(&call, rank, ranks);
    give(s, false);
    cm_line_run(&s->line, &(struct cm_move){s->comm, call});
}

/* Regrouped, the first rank sends and receives in one exchange, and the others in one each. */
static void make_exchange(struct state *s)
{
    int rank = s->comm->rank, ranks = s->comm->ranks, next = (rank + 1) % ranks;
    int previous = (rank + ranks - 1) % ranks;
    const struct cm_transfer transfers[] = {
        {CM_RECEIVE, previous, NULL, 0},
        {CM_RECEIVE, previous, s->out.memory, bytes_of(s->out)},
        {CM_SEND, next, NULL, 0},
        {CM_SEND, next, s->in.memory, bytes_of(s->in)},
    };
    give(s, false);
    int each = s->move == REGROUPED && rank > 0 ? 2 : 4;
    for (int first = 0; first < 4; first += each)
        cm_line_run(&s->line, &(struct cm_move){s->comm, .transfers = transfers + first, each});
}

static void compare_replicas(struct state *s)
{
    s->out = s->in;
    give(s, true);
    after_call(s);
    cm_line_audit_replicas(s->audit, s->comm, s->send, cm_param(s->c, "offset"), s->in.width);
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    int64_t count = cm_param(c, "count") * c->ranks + cm_param(c, "offset");
    s->c = c;
    s->move = (int)cm_param(c, "move");
    s->fault = c->rank == cm_param(c, "culprit") ? cm_param(c, "fault") : NONE;
    s->send = cm_scratch(c, "send", cm_param(c, "dtype"), count);
    s->receive = cm_scratch(c, "receive", cm_param(c, "dtype"), count);
    s->kept = cm_scratch(c, "kept", cm_param(c, "dtype"), count);
    s->audit = cm_line_audit_plan(c);
}

/* Communicators take every so many ranks, so that their numbers are not the case's. */
static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    int members = cm_param(c, "members") ? (int)cm_param(c, "members") : c->ranks;
    s->comm = cm_split(c, c->rank % (c->ranks / members), members);
    s->real = s->comm->impl;
    s->faulty = *s->real;
    s->faulty.collective = collective;
    s->faulty.exchange = exchange;
    cm_line_setup(&s->line, c, false);
    s->line.audit = s->audit;
}

static void audit(struct cm_case *c)
{
    struct state *s = c->state;
    int64_t offset = cm_param(c, "offset"), count = cm_param(c, "count");
    if (s->fault == ALREADY_FAILED)
        cm_fail(c, "a planted failure");
    s->comm->impl = &s->faulty;
    for (; s->made < cm_param(c, "moves"); s->made++) {
        s->in = (struct tensor){cm_at(c, s->send, offset), s->send->dtype, 1, count};
        s->out = (struct tensor){cm_at(c, s->receive, offset), s->send->dtype, 1, count};
        (s->move < RING       ? make_collective
         : s->move < REPLICAS ? make_exchange
                              : compare_replicas)(s);
    }
    s->comm->impl = s->real;
}

const struct cm_workload audited_move = {
    .name = "move",
    .summary = "audits one move",
    .kind = CM_OVERLAPPED,
    .params = params,
    .impls = cm_gemm_impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = do_nothing,
    .verify = do_nothing,
    .audit = audit,
};
