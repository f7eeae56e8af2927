#include "order.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>

static struct queue {
    uint64_t id, tickets;
    struct launch *head;
} queues[NODE_MAX_GPUS];

void order_append(struct launch *launch)
{
    struct queue *queue = &queues[launch->comm->gpu];
    if (queue->tickets == 0 && getentropy(&queue->id, sizeof queue->id))
        node_fatal("NCCL: getentropy failed");
    struct launch **link = &queue->head;
    while (*link)
        link = &(*link)->next;
    *link = launch;
    launch->ticket = ++queue->tickets;
    launch->references++;
}

static void remove_launch(struct launch **link)
{
    struct launch *launch = *link;
    *link = launch->next;
    launch_drop(launch);
}

void order_forget(const struct ncclComm *comm)
{
    for (struct launch **link = &queues[comm->gpu].head; *link;)
        if ((*link)->comm == comm)
            remove_launch(link);
        else
            link = &(*link)->next;
}

static void reach(struct launch *launch)
{
    for (size_t i = 0; i < launch->transfer_count; i++) {
        struct transfer *transfer = &launch->transfers[i];
        struct channel *channel = transfer->channel;
        transfer->position =
            transfer->sends ? ++channel->sends_reached : ++channel->receives_reached;
    }
    launch->reached = true;
}

static bool connects(const struct transfer *transfer)
{
    return transfer->position == 1 && !call_is_collective(transfer->call->signature.kind);
}

static bool is_matched(const struct launch *launch, const struct transfer *transfer)
{
    const struct channel *channel = transfer->channel;
    bool reached = (transfer->sends ? channel->receives_reached : channel->sends_reached) >=
                   transfer->position;
    if (!connects(transfer))
        return reached || !launch->connected;
    return launch->connected ? channel->connected[!transfer->sends] : reached;
}

/* From here on it counts as another launch, so that chains with the old ticket stay true. */
static void finish_connecting(struct queue *queue, struct launch *launch)
{
    launch->ticket = ++queue->tickets;
    launch->connected = true;
    for (size_t i = 0; i < launch->transfer_count; i++)
        if (connects(&launch->transfers[i]))
            launch->transfers[i].channel->connected[launch->transfers[i].sends] = true;
}

static const struct transfer *first_unmatched(const struct launch *launch)
{
    for (size_t i = 0; i < launch->transfer_count; i++)
        if (!is_matched(launch, &launch->transfers[i]))
            return &launch->transfers[i];
    return NULL;
}

/* Gives an empty chain if its owner is changing it. */
static void read_chain(const struct member *member, struct chain *chain)
{
    unsigned version = member->chain_version;
    chain->length = member->chain.length;
    memcpy(chain->waits, member->chain.waits, chain->length * sizeof *chain->waits);
    atomic_thread_fence(memory_order_seq_cst);
    if (version % 2 || version != member->chain_version)
        chain->length = 0;
}

static void publish_chain(int gpu, const struct chain *chain)
{
    size_t bytes = offsetof(struct chain, waits) + chain->length * sizeof *chain->waits;
    for (const struct ncclComm *comm = live_comms; comm; comm = comm->next) {
        struct member *self = &comm->segment.members[comm->rank];
        if (comm->gpu != gpu || !memcmp(&self->chain, chain, bytes))
            continue;
        self->chain_version++;
        atomic_thread_fence(memory_order_seq_cst);
        memcpy(&self->chain, chain, bytes);
        self->chain_version++;
    }
}

static _Noreturn void report_deadlock(const struct chain *cycle)
{
    for (int i = 0; i < cycle->length; i++)
        node_report("NCCL: %s", cycle->waits[i].text);
    node_fatal("NCCL: deadlock: each of those calls waits for one that is issued after the next. "
               "Group the calls that must progress together, and use communicators in one order.");
}

static void wait_for(const struct queue *queue, const struct transfer *transfer)
{
    struct ncclComm *comm = queue->head->comm;
    const char *name = call_name(transfer->call->signature.kind);
    struct chain peer_chain;
    bool lost = segment_has_lost(&comm->segment, transfer->peer);
    read_chain(&comm->segment.members[transfer->peer], &peer_chain);
    /* Only if the match is missing after those readings does it come after the peer's head. */
    if (is_matched(queue->head, transfer))
        return;
    if (lost)
        comm_report_loss(comm, name, transfer->peer);

    struct chain chain = {.length = 1, .waits = {{queue->id, queue->head->ticket}}};
    snprintf(chain.waits[0].text, sizeof chain.waits[0].text,
             "rank %d waits in %s for rank %d on communicator %04x", comm->rank, name,
             transfer->peer, comm_label(comm));
    for (int i = 0; i < peer_chain.length && chain.length < LONGEST_CHAIN; i++) {
        const struct wait *wait = &peer_chain.waits[i];
        if (wait->queue == queue->id && wait->ticket == queue->head->ticket)
            report_deadlock(&chain);
        if (wait->queue == queue->id)
            break;
        chain.waits[chain.length++] = *wait;
    }
    publish_chain(comm->gpu, &chain);
}

bool order_advance(int gpu)
{
    struct queue *queue = &queues[gpu];
    while (queue->head) {
        if (!queue->head->reached)
            reach(queue->head);
        const struct transfer *unmatched = first_unmatched(queue->head);
        if (unmatched) {
            wait_for(queue, unmatched);
            return true;
        }
        if (!queue->head->connected) {
            finish_connecting(queue, queue->head);
            continue;
        }
        queue->head->cleared = true;
        remove_launch(&queue->head);
    }
    return false;
}
