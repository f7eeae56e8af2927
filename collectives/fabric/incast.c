/* The root answers once it has all the messages, so each iteration is one burst from everyone. */
#include "collectives/fabric/messages.h"

#include <inttypes.h>

/* A CPU stream takes this many transfers in one call. */
enum { MOST_SENDERS = 32768 };
enum { MESSAGES, ACKNOWLEDGEMENTS };

struct state {
    int root;
    struct cm_messages messages, acknowledgements;
    struct cm_transfer *transfers;
};

static const char *const root_names[] = {"last", NULL};

static const struct cm_param params[] = {
    {"size", CM_BYTES, "1M", "4M", "bytes from each sender"},
    {"root", CM_NUMBER, "0", .help = "the rank that receives", .choices = root_names, .min = 0,
     .max = INT32_MAX},
    CM_COMM_PARAM,
    CM_GROUP_PARAM,
    {0},
};

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    int64_t size = cm_param(c, "size"), root = cm_param(c, "root");
    int senders = c->ranks - 1;
    if (root >= c->ranks)
        cm_skip(c, "root=%" PRId64 " is not one of the %d ranks", root, c->ranks);
    if (senders > MOST_SENDERS)
        cm_skip(c, "a root takes at most %d senders; give group=N", MOST_SENDERS);
    if (!cm_choose_comm(c, NULL) || root >= c->ranks || senders == 0 || senders > MOST_SENDERS)
        return;
    s->root = root < 0 ? senders : (int)root;
    if (c->rank == s->root) {
        s->messages = cm_incoming(c, "receive", senders, size, MESSAGES, 0);
        s->acknowledgements = cm_outgoing(c, "acknowledgement", senders, CM_ACKNOWLEDGEMENT_BYTES,
                                          ACKNOWLEDGEMENTS, 0);
    } else {
        int own = c->rank - (c->rank > s->root);
        s->messages = cm_outgoing(c, "send", 1, size, MESSAGES, own);
        s->acknowledgements =
            cm_incoming(c, "acknowledgement", 1, CM_ACKNOWLEDGEMENT_BYTES, ACKNOWLEDGEMENTS, own);
    }
    s->transfers = cm_host_alloc(c, s->messages.count, sizeof *s->transfers);
    c->work = (struct cm_work){0, (double)size * senders, .bus_factor = 1};
    cm_metric(c, "senders", senders);
}

static void exchange(struct cm_case *c, const struct cm_messages *messages)
{
    const struct state *s = c->state;
    for (int i = 0; i < messages->count; i++)
        s->transfers[i] =
            cm_message(c, messages, i, c->rank == s->root ? i + (i >= s->root) : s->root);
    cm_exchange(c, s->transfers, messages->count);
}

static void enqueue(struct cm_case *c)
{
    const struct state *s = c->state;
    exchange(c, &s->messages);
    exchange(c, &s->acknowledgements);
}

static void verify(struct cm_case *c)
{
    const struct state *s = c->state;
    cm_verify_messages(c, c->rank == s->root ? &s->messages : &s->acknowledgements);
}

const struct cm_workload cm_incast_workload = {
    .name = "incast",
    .summary = "all ranks send to one at the same moment",
    .params = params,
    .division = &cm_by_group,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .enqueue = enqueue,
    .verify = verify,
    CM_FABRIC_WORKLOAD,
};
