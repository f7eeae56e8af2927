/*
 * Communication between CPU ranks: a stream's thread makes the MPI calls. They go unchecked, since
 * the communicator inherits the runner's error handler, which ends the job.
 */
#include "config.h"

#include "collectives/comm/comms.h"

#include <limits.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/*
 * In the background, pieces stay below TCP's eager limit, so that they move with no handshake for
 * a sleeping peer to answer. A wave of them is in flight at once.
 */
enum { BACKGROUND_PIECE = 48 << 10, FOREGROUND_PIECE = 1 << 30, WAVE_PIECES = 128 };
enum { IDLE_POLLS = 4, SLEEP_NS = 200000 };

struct comm {
    struct cm_comm base;
    MPI_Comm mpi;
    /* Room for the largest exchange so far: the enqueuing thread's, and the stream's. */
    struct exchange_call *call;
    int call_room;
    MPI_Request *requests;
    MPI_Status *statuses;
    int *indices, request_room;
};

struct collective_call {
    MPI_Comm mpi;
    enum cm_collective collective;
    const void *send;
    void *receive;
    MPI_Datatype type;
    int count;
};

struct exchange_call {
    struct comm *comm;
    enum cm_urgency urgency;
    int count;
    struct cm_transfer transfers[];
};

static void *resized(void *memory, size_t bytes)
{
    void *moved = realloc(memory, bytes);
    if (!moved)
        cm_abort("out of host memory");
    return moved;
}

static bool supports(enum cm_collective collective, enum cm_dtype dtype, int64_t count,
                     struct cm_error *why)
{
    if (collective != CM_ALL_GATHER && dtype != CM_FP64 && dtype != CM_FP32)
        return cm_error_set(why, "MPI has no %s sum", cm_dtype_names[dtype]);
    return count <= INT_MAX || cm_error_set(why, "MPI takes fewer than 2^31 elements");
}

static struct cm_comm *adopt(MPI_Comm mpi)
{
    struct comm *comm = resized(NULL, sizeof *comm);
    *comm = (struct comm){.base = {&cm_comm_mpi, .mpi_handle = MPI_Comm_c2f(mpi)}, .mpi = mpi};
    MPI_Comm_rank(mpi, &comm->base.rank);
    MPI_Comm_size(mpi, &comm->base.ranks);
    return &comm->base;
}

static struct cm_comm *create(const struct cm_bootstrap *bootstrap, struct cm_device *device)
{
    (void)device;
    MPI_Comm mpi;
    MPI_Comm_dup(MPI_Comm_f2c(bootstrap->mpi_handle), &mpi);
    return adopt(mpi);
}

static struct cm_comm *split(struct cm_comm *base, int colour, int key)
{
    MPI_Comm mpi;
    MPI_Comm_split(((struct comm *)base)->mpi, colour < 0 ? MPI_UNDEFINED : colour, key, &mpi);
    return colour < 0 ? NULL : adopt(mpi);
}

static void destroy(struct cm_comm *base)
{
    struct comm *comm = (struct comm *)base;
    MPI_Comm_free(&comm->mpi);
    free(comm->call);
    free(comm->requests);
    free(comm->statuses);
    free(comm->indices);
    free(comm);
}

static void run_collective(const void *arguments)
{
    const struct collective_call *x = arguments;
    switch (x->collective) {
    case CM_ALL_REDUCE:
        MPI_Allreduce(x->send, x->receive, x->count, x->type, MPI_SUM, x->mpi);
        break;
    case CM_ALL_GATHER:
        MPI_Allgather(x->send, x->count, x->type, x->receive, x->count, x->type, x->mpi);
        break;
    case CM_REDUCE_SCATTER:
        MPI_Reduce_scatter_block(x->send, x->receive, x->count, x->type, MPI_SUM, x->mpi);
        break;
    }
}

static void collective(struct cm_comm *base, struct cm_stream *stream, enum cm_collective which,
                       const void *send, void *receive, enum cm_dtype dtype, int64_t count)
{
    int size = cm_dtype_size(dtype);
    MPI_Datatype type = size == 8 ? MPI_DOUBLE : size == 4 ? MPI_FLOAT : MPI_UINT16_T;
    struct collective_call call = {
        ((struct comm *)base)->mpi, which, send, receive, type, (int)count};
    cm_cpu_launch(stream, run_collective, &call, sizeof call);
}

/* Posts the wave that starts `from` bytes into each transfer, and gives the number of requests. */
static int post_wave(const struct exchange_call *call, size_t from, size_t piece, int pieces)
{
    struct comm *comm = call->comm;
    int posted = 0;
    /* Receives go first, so that no message arrives unexpected and is copied twice. */
    for (int direction = CM_RECEIVE; direction >= CM_SEND; direction--) {
        for (const struct cm_transfer *t = call->transfers; t < call->transfers + call->count;
             t++) {
            for (size_t at = from; at < t->bytes && at < from + pieces * piece; at += piece) {
                int bytes = (int)(t->bytes - at < piece ? t->bytes - at : piece);
                if ((int)t->direction != direction)
                    break;
                if (direction == CM_RECEIVE)
                    MPI_Irecv((char *)t->data + at, bytes, MPI_BYTE, t->peer, 0, comm->mpi,
                              &comm->requests[posted++]);
                else
                    MPI_Isend((char *)t->data + at, bytes, MPI_BYTE, t->peer, 0, comm->mpi,
                              &comm->requests[posted++]);
            }
        }
    }
    return posted;
}

static void wait_sleeping(struct comm *comm, int posted)
{
    for (int left = posted, idle = 0; left > 0;) {
        int done;
        MPI_Testsome(posted, comm->requests, &done, comm->indices, comm->statuses);
        left -= done;
        idle = done ? 0 : idle + 1;
        if (idle == IDLE_POLLS) {
            nanosleep(&(struct timespec){.tv_nsec = SLEEP_NS}, NULL);
            idle = 0;
        }
    }
}

static void run_exchange(const void *arguments)
{
    const struct exchange_call *call = arguments;
    struct comm *comm = call->comm;
    bool background = call->urgency == CM_BACKGROUND;
    size_t piece = background ? BACKGROUND_PIECE : FOREGROUND_PIECE;
    int pieces = background ? WAVE_PIECES : 1;
    if (comm->request_room < call->count * pieces) {
        comm->request_room = call->count * pieces;
        comm->requests = resized(comm->requests, comm->request_room * sizeof(MPI_Request));
        comm->statuses = resized(comm->statuses, comm->request_room * sizeof *comm->statuses);
        comm->indices = resized(comm->indices, comm->request_room * sizeof *comm->indices);
    }
    int posted;
    for (size_t from = 0; (posted = post_wave(call, from, piece, pieces)); from += pieces * piece) {
        if (background)
            wait_sleeping(comm, posted);
        else
            MPI_Waitall(posted, comm->requests, comm->statuses);
    }
}

static void exchange(struct cm_comm *base, struct cm_stream *stream,
                     const struct cm_transfer *transfers, int count, enum cm_urgency urgency)
{
    struct comm *comm = (struct comm *)base;
    size_t bytes = sizeof *comm->call + count * sizeof *transfers;
    if (!comm->call || comm->call_room < count) {
        comm->call = resized(comm->call, bytes);
        comm->call_room = count;
    }
    *comm->call = (struct exchange_call){comm, urgency, count};
    memcpy(comm->call->transfers, transfers, count * sizeof *transfers);
    cm_cpu_launch(stream, run_exchange, comm->call, bytes);
}

static void run_barrier(const void *arguments)
{
    MPI_Barrier(*(const MPI_Comm *)arguments);
}

static void barrier(struct cm_comm *base, struct cm_stream *stream)
{
    cm_cpu_launch(stream, run_barrier, &((struct comm *)base)->mpi, sizeof(MPI_Comm));
}

const struct cm_comm_impl cm_comm_mpi = {
    .impl = {"mpi", CM_CPU},
    .supports = supports,
    .create = create,
    .split = split,
    .destroy = destroy,
    .collective = collective,
    .exchange = exchange,
    .barrier = barrier,
};
