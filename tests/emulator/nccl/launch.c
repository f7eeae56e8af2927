#include "launch.h"

#include "elements.h"
#include "log.h"
#include "operators.h"
#include "order.h"
#include "registration.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static size_t bytes_between(const struct call *call, int from, int to)
{
    const struct signature *signature = &call->signature;
    bool empty = (signature->kind == BROADCAST && from != signature->root) ||
                 (signature->kind == REDUCE && to != signature->root);
    return empty ? 0 : call_block_bytes(call);
}

static size_t input_offset_for(const struct call *call, int rank)
{
    return call->signature.kind == REDUCE_SCATTER ? rank * call_block_bytes(call) : 0;
}

static void add_transfer(struct launch *launch, const struct call *call, int peer, bool sends)
{
    const struct ncclComm *comm = launch->comm;
    int from = sends ? comm->rank : peer, to = sends ? peer : comm->rank;
    struct transfer *transfer = &launch->transfers[launch->transfer_count++];
    *transfer = (struct transfer){
        .call = call,
        .channel =
            segment_channel(&comm->segment, call_is_collective(call->signature.kind), from, to),
        .peer = peer,
        .sends = sends,
        .offset = input_offset_for(call, to),
        .bytes = bytes_between(call, from, to),
    };
    for (const struct transfer *other = launch->transfers; other < transfer; other++)
        if (other->channel == transfer->channel && other->sends == sends)
            transfer->previous = other;
}

struct launch *launch_create(struct call *calls, size_t count, bool captured)
{
    struct ncclComm *comm = calls[0].comm;
    struct launch *launch = node_allocate(1, sizeof *launch);
    *launch = (struct launch){
        .comm = comm,
        .calls = calls,
        .call_count = count,
        .transfers = node_allocate(count * 2 * comm->size, sizeof(struct transfer)),
        .captured = captured,
        .references = 1,
    };
    for (struct call *call = calls; call < calls + count; call++) {
        call->signature.captured = captured;
        if (!call_is_collective(call->signature.kind)) {
            add_transfer(launch, call, call->signature.root, call->signature.kind == SEND);
            continue;
        }
        for (int peer = 0; peer < comm->size; peer++)
            if (peer != comm->rank) {
                add_transfer(launch, call, peer, true);
                add_transfer(launch, call, peer, false);
            }
    }
    comm->references++;
    comm->captured_launches += captured;
    comm->unfinished_launches += !captured;
    return launch;
}

static void rewind_transfers(struct launch *launch)
{
    for (size_t i = 0; i < launch->transfer_count; i++) {
        struct transfer *transfer = &launch->transfers[i];
        free(transfer->received);
        transfer->received = NULL;
        transfer->chunks_moved = 0;
        transfer->done = false;
    }
}

void launch_drop(struct launch *launch)
{
    if (--launch->references > 0)
        return;
    rewind_transfers(launch);
    comm_release(launch->comm);
    free(launch->transfers);
    free(launch->calls);
    free(launch);
}

static char *reach(const struct call *call, const char *pointer, size_t bytes)
{
    char *address = emulator_memory(call->comm->gpu, pointer, bytes);
    if (!address)
        node_fatal("NCCL: %s on rank %d: a buffer was freed before the call had run",
                   call_name(call->signature.kind), call->comm->rank);
    return address;
}

static void read_input(void *to, const struct call *call, size_t offset, size_t bytes)
{
    ncclDataType_t type = call->signature.type;
    memcpy(to, reach(call, call->input + offset, bytes), bytes);
    if (call->signature.reduction == PREMULTIPLIED_SUM)
        multiply_elements(to, bytes / type_size(type), type, &call->scalar);
}

enum { DESCRIPTION_BYTES = 256 };

static const char *describe(const struct signature *signature, char text[DESCRIPTION_BYTES])
{
    char root[32] = "", buffers[96] = "";
    if (signature->registration)
        snprintf(buffers, sizeof buffers, " on %s buffers, at %zu and %zu",
                 registration_names[signature->registration], signature->input_offset,
                 signature->output_offset);
    if (signature->kind == BROADCAST || signature->kind == REDUCE)
        snprintf(root, sizeof root, ", root %d", signature->root);
    bool reduces = call_reduces(signature->kind);
    snprintf(text, DESCRIPTION_BYTES, "%s(%zu %s%s%s%s)%s%s", call_name(signature->kind),
             signature->count, type_name(signature->type), reduces ? ", " : "",
             reduces ? reduction_name(signature->reduction) : "", root,
             signature->captured ? " in a graph" : "", buffers);
    return text;
}

static void require_agreement(const struct transfer *transfer)
{
    const struct signature *own = &transfer->call->signature,
                           *other = &transfer->channel->signature;
    bool same_call = !call_is_collective(own->kind) ||
                     (own->kind == other->kind && own->reduction == other->reduction &&
                      own->root == other->root);
    if (same_call && own->count == other->count && own->type == other->type &&
        own->captured == other->captured && own->registration == other->registration &&
        own->input_offset == other->input_offset && own->output_offset == other->output_offset)
        return;
    char own_text[DESCRIPTION_BYTES], other_text[DESCRIPTION_BYTES];
    node_fatal("NCCL: mismatch on communicator %04x: rank %d calls %s, and rank %d calls %s",
               comm_label(transfer->call->comm), transfer->call->comm->rank,
               describe(own, own_text), transfer->peer, describe(other, other_text));
}

/* Moves at most one chunk, and says whether anything changed. */
static bool advance_transfer(struct transfer *transfer)
{
    struct channel *channel = transfer->channel;
    if (transfer->done || (transfer->previous && !transfer->previous->done) ||
        channel->full == transfer->sends)
        return false;

    size_t start = transfer->chunks_moved * CHUNK_BYTES;
    if (transfer->sends && start > 0 && start >= transfer->bytes)
        return transfer->done = true;
    size_t bytes = transfer->bytes - start < CHUNK_BYTES ? transfer->bytes - start : CHUNK_BYTES;
    const struct call *call = transfer->call;
    if (transfer->sends) {
        channel->signature = call->signature;
        if (bytes > 0)
            read_input(channel->chunk, call, transfer->offset + start, bytes);
    } else {
        require_agreement(transfer);
        if (start == 0)
            transfer->received = node_allocate(transfer->bytes, 1);
        memcpy(transfer->received + start, channel->chunk, bytes);
        transfer->done = start + bytes == transfer->bytes;
    }
    transfer->chunks_moved++;
    channel->full = transfer->sends;
    return true;
}

static bool advance_transfers(struct launch *launch)
{
    for (bool moved = true; moved;) {
        moved = false;
        for (size_t i = 0; i < launch->transfer_count; i++)
            moved |= advance_transfer(&launch->transfers[i]);
    }
    bool done = true;
    for (size_t i = 0; i < launch->transfer_count; i++) {
        struct transfer *transfer = &launch->transfers[i];
        if (transfer->done)
            continue;
        done = false;
        /* The peer may have done its part just before it left. */
        if ((!transfer->previous || transfer->previous->done) &&
            segment_has_lost(&launch->comm->segment, transfer->peer) && !advance_transfer(transfer))
            comm_report_loss(launch->comm, call_name(transfer->call->signature.kind),
                             transfer->peer);
    }
    return done;
}

static void write_output(const struct launch *launch, const struct call *call)
{
    const struct ncclComm *comm = launch->comm;
    const struct signature *signature = &call->signature;
    size_t block = call_block_bytes(call), bytes = call_output_bytes(call);
    if (bytes == 0)
        return;
    const void **inputs = node_allocate(comm->size, sizeof *inputs);
    void *own = node_allocate(block, 1);
    if (call_input_bytes(call) > 0)
        read_input(own, call, input_offset_for(call, comm->rank), block);
    inputs[comm->rank] = own;
    for (size_t i = 0; i < launch->transfer_count; i++)
        if (launch->transfers[i].call == call && !launch->transfers[i].sends)
            inputs[launch->transfers[i].peer] = launch->transfers[i].received;

    char *output = reach(call, call->output, bytes);
    if (call_reduces(signature->kind))
        reduce_elements(output, inputs, comm->size, signature->count, signature->type,
                        signature->reduction == PREMULTIPLIED_SUM ? ncclSum : signature->reduction);
    else if (signature->kind == ALL_GATHER)
        for (int rank = 0; rank < comm->size; rank++)
            memmove(output + rank * block, inputs[rank], block);
    else
        memmove(output, inputs[signature->root], block);
    free(inputs);
    free(own);

    size_t size = type_size(signature->type);
    emulator_apply_bitflip(comm->gpu, output, bytes / size, size);
}

static uint64_t finished_launches;

static bool hangs(const struct ncclComm *comm)
{
    const struct node_gpu *gpu = &node_get()->gpus[comm->gpu];
    return gpu->hangs_in_collective && finished_launches >= gpu->launches_before_hang;
}

static bool run(struct launch *launch)
{
    struct ncclComm *comm = launch->comm;
    if (comm->closed)
        return true;
    order_advance(comm->gpu);
    if (!launch->cleared || hangs(comm) || (comm->running && comm->running != launch))
        return false;
    comm->running = launch;
    if (!advance_transfers(launch))
        return false;
    for (size_t i = 0; i < launch->call_count; i++)
        write_output(launch, &launch->calls[i]);
    rewind_transfers(launch);
    log_connections(comm);
    finished_launches++;
    comm->running = NULL;
    return true;
}

bool launch_step(void *state)
{
    nccl_lock();
    bool finished = run(state);
    nccl_unlock();
    return finished;
}

void launch_release(void *state)
{
    struct launch *launch = state;
    nccl_lock();
    launch->comm->captured_launches -= launch->captured;
    launch->comm->unfinished_launches -= !launch->captured;
    if (launch->captured)
        registration_keep_for_graph(launch->calls);
    launch_drop(launch);
    nccl_unlock();
}
