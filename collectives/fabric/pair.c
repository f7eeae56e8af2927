#include "collectives/fabric/pair.h"

#include <clustermark/quoting.h>

void cm_pair_plan(struct cm_case *c, enum cm_traffic traffic, int window)
{
    struct cm_pair *s = c->state;
    if (!cm_choose_comm(c, NULL))
        return;
    int64_t size = cm_param(c, "size");
    int count = traffic == CM_PING_PONG ? 1 : window, own = c->rank % 2;
    s->traffic = traffic;
    s->out = traffic == CM_ONE_WAY && own == 1
                 ? cm_outgoing(c, "acknowledgement", 1, CM_ACKNOWLEDGEMENT_BYTES, own, 0)
                 : cm_outgoing(c, "send", count, size, own, 0);
    s->in = traffic == CM_ONE_WAY && own == 0
                ? cm_incoming(c, "acknowledgement", 1, CM_ACKNOWLEDGEMENT_BYTES, !own, 0)
                : cm_incoming(c, "receive", count, size, !own, 0);
    s->transfers = cm_host_alloc(c, s->out.count + s->in.count, sizeof *s->transfers);

    /* The bus bandwidth is that of one direction, as a link's rate is. */
    int directions = traffic == CM_BOTH_WAYS ? 2 : 1;
    c->work = (struct cm_work){0, (double)size * directions, .bus_factor = 1.0 / directions,
                               .operations = traffic == CM_PING_PONG ? 2 : window};
    cm_metric(c, "directions", directions);
    if (traffic == CM_PING_PONG)
        cm_quote_time(c);
}

static struct cm_transfer *add(const struct cm_case *c, const struct cm_messages *messages,
                               struct cm_transfer *next)
{
    for (int i = 0; i < messages->count; i++)
        *next++ = cm_message(c, messages, i, 1 - c->rank);
    return next;
}

void cm_pair_enqueue(struct cm_case *c)
{
    const struct cm_pair *s = c->state;
    const struct cm_messages *first = c->rank ? &s->in : &s->out,
                             *then = c->rank ? &s->out : &s->in;
    add(c, then, add(c, first, s->transfers));
    if (s->traffic == CM_BOTH_WAYS) {
        cm_exchange(c, s->transfers, first->count + then->count);
    } else {
        cm_exchange(c, s->transfers, first->count);
        cm_exchange(c, s->transfers + first->count, then->count);
    }
}

void cm_pair_verify(struct cm_case *c)
{
    cm_verify_messages(c, &((const struct cm_pair *)c->state)->in);
}
