#include "comm.h"

#include "tuning.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct ncclComm *live_comms;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void nccl_lock(void)
{
    pthread_mutex_lock(&lock);
}

void nccl_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

unsigned comm_label(const struct ncclComm *comm)
{
    return comm->segment.name.number & 0xffff;
}

struct ncclComm *comm_create(const struct segment_name *name, int size, int rank, int device,
                             bool blocking, bool from_split, ncclResult_t *error)
{
    int gpu = node_get()->gpu_of_device[device];
    struct segment segment;
    struct tuning tuning;
    *error = tuning_read(&tuning);
    if (!*error)
        *error = segment_join(&segment, name, size, rank, gpu, from_split);
    if (*error)
        return NULL;
    struct ncclComm *comm = node_allocate(1, sizeof *comm);
    *comm = (struct ncclComm){
        .next = live_comms,
        .references = 1,
        .rank = rank,
        .size = size,
        .device = device,
        .gpu = gpu,
        .blocking = blocking,
        .segment = segment,
        .tuning = tuning,
        .job = JOINING,
    };
    live_comms = comm;
    return comm;
}

static void finish_joining(struct ncclComm *comm)
{
    const struct member *members = comm->segment.members, *self = &members[comm->rank];
    for (int rank = 0; rank < comm->size && !comm->error; rank++)
        if (rank != comm->rank && members[rank].gpu == self->gpu &&
            !strcmp(members[rank].host, self->host))
            comm->error = REFUSE(ncclInvalidUsage, "ranks %d and %d are both on GPU %d of %s",
                                 comm->rank, rank, self->gpu, self->host);
    comm->job = NO_JOB;
}

void comm_begin_split(struct ncclComm *comm, int colour, int key, bool blocking,
                      ncclComm_t *destination)
{
    struct member *self = &comm->segment.members[comm->rank];
    int parity = (self->splits + 1) % 2;
    self->split[parity].colour = colour;
    self->split[parity].key = key;
    self->splits++;
    comm->split.colour = colour;
    comm->split.blocking = blocking;
    comm->split.destination = destination;
    comm->job = SPLITTING;
}

static bool all_are_splitting(struct ncclComm *comm)
{
    const struct member *members = comm->segment.members;
    for (int rank = 0; rank < comm->size; rank++) {
        bool lost = segment_has_lost(&comm->segment, rank);
        if (members[rank].splits >= members[comm->rank].splits)
            continue;
        if (lost)
            comm_report_loss(comm, "ncclCommSplit", rank);
        return false;
    }
    return true;
}

static void create_child(struct ncclComm *comm)
{
    const struct member *members = comm->segment.members;
    int number = members[comm->rank].splits, parity = number % 2;
    int own_key = members[comm->rank].split[parity].key;
    int size = 0, new_rank = 0;
    for (int rank = 0; rank < comm->size; rank++) {
        if (members[rank].split[parity].colour != comm->split.colour)
            continue;
        int key = members[rank].split[parity].key;
        size++;
        new_rank += key < own_key || (key == own_key && rank < comm->rank);
    }
    struct segment_name name = comm->segment.name;
    uint64_t state = name.number ^ ((uint64_t)number << 32 | (uint32_t)comm->split.colour);
    name.number = node_random(&state);
    comm->split.child =
        comm_create(&name, size, new_rank, comm->device, comm->split.blocking, true, &comm->error);
}

static void advance_split(struct ncclComm *comm)
{
    if (!comm->split.child) {
        if (!all_are_splitting(comm))
            return;
        if (comm->split.colour != NCCL_SPLIT_NOCOLOR)
            create_child(comm);
    }
    struct ncclComm *child = comm->split.child;
    if (child && !segment_all_joined(&child->segment))
        return;
    if (child)
        child->job = NO_JOB;
    comm->job = NO_JOB;
}

static void advance_finalizing(struct ncclComm *comm)
{
    if (comm->unfinished_launches > 0)
        return;
    comm->segment.members[comm->rank].finalized = true;
    for (int rank = 0; rank < comm->size; rank++)
        if (!comm->segment.members[rank].finalized && !segment_has_lost(&comm->segment, rank))
            return;
    comm->job = NO_JOB;
}

void comm_advance_job(struct ncclComm *comm)
{
    if (comm->error)
        comm->job = NO_JOB;
    else if (comm->job == JOINING && segment_all_joined(&comm->segment))
        finish_joining(comm);
    else if (comm->job == SPLITTING)
        advance_split(comm);
    else if (comm->job == FINALIZING)
        advance_finalizing(comm);
}

/* Only a network connection tells the real NCCL that a peer has gone. */
void comm_report_loss(struct ncclComm *comm, const char *call, int lost_rank)
{
    const struct member *members = comm->segment.members;
    if (!comm->reported_loss)
        explain("rank %d waits in %s for rank %d, which has left communicator %04x", comm->rank,
                call, lost_rank, comm_label(comm));
    comm->reported_loss = true;
    if (!comm->error && strcmp(members[lost_rank].host, members[comm->rank].host))
        comm->error = ncclRemoteError;
}

void comm_close(struct ncclComm *comm)
{
    if (comm->split.child)
        comm_close(comm->split.child);
    struct ncclComm **link = &live_comms;
    while (*link != comm)
        link = &(*link)->next;
    *link = comm->next;
    comm->closed = true;
    segment_close(&comm->segment);
    comm_release(comm);
}

void comm_release(struct ncclComm *comm)
{
    if (--comm->references == 0)
        free(comm);
}
