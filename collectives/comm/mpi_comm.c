/* Making and ending a communicator, and its sends and receives. */
#include "config.h"

#include "collectives/comm/mpi_comm.h"

#include <stdlib.h>
#include <time.h>

/*
 * Except in the foreground, pieces stay below TCP's eager limit, so that they need no handshake:
 * its answer would wait for a sleeping peer, or behind the peer's own data. A wave of them is in
 * flight at once.
 */
enum { EAGER_PIECE = 48 << 10, FOREGROUND_PIECE = 1 << 30, WAVE_PIECES = 128 };
/* Each waking costs the compute some 20 us, so each sleep is a little longer than the last. */
enum { IDLE_POLLS = 4, SHORTEST_SLEEP_NS = 200000, LONGEST_SLEEP_NS = 1000000, SLEEP_GROWTH = 32 };

static void copy_on_host(struct cm_mpi *comm, void *to, const void *from, size_t bytes)
{
    (void)comm;
    memcpy(to, from, bytes);
}

static struct cm_comm *adopt(const struct cm_comm_impl *impl, size_t bytes, MPI_Comm mpi)
{
    struct cm_mpi *comm = memset(cm_resized(NULL, bytes), 0, bytes);
    *comm = (struct cm_mpi){{impl, .mpi_handle = MPI_Comm_c2f(mpi)}, mpi, copy_on_host};
    MPI_Comm_rank(mpi, &comm->base.rank);
    MPI_Comm_size(mpi, &comm->base.ranks);
    for (int dtype = 0; dtype < CM_ELEMENT_COUNT; dtype++)
        for (int op = 0; op <= CM_MIN; op++)
            comm->narrow_ops[dtype][op] = MPI_OP_NULL;
    return &comm->base;
}

struct cm_comm *cm_mpi_create(const struct cm_comm_impl *impl, size_t bytes,
                              const struct cm_bootstrap *bootstrap)
{
    MPI_Comm mpi;
    MPI_Comm_dup(MPI_Comm_f2c(bootstrap->mpi_handle), &mpi);
    return adopt(impl, bytes, mpi);
}

struct cm_comm *cm_mpi_split(struct cm_comm *base, size_t bytes, int colour, int key)
{
    MPI_Comm mpi;
    MPI_Comm_split(((struct cm_mpi *)base)->mpi, colour < 0 ? MPI_UNDEFINED : colour, key, &mpi);
    return colour < 0 ? NULL : adopt(base->impl, bytes, mpi);
}

void cm_mpi_destroy(struct cm_mpi *comm)
{
    MPI_Comm_free(&comm->mpi);
    for (int dtype = 0; dtype < CM_ELEMENT_COUNT; dtype++)
        for (int op = 0; op <= CM_MIN; op++)
            if (comm->narrow_ops[dtype][op] != MPI_OP_NULL)
                MPI_Op_free(&comm->narrow_ops[dtype][op]);
    free(comm->scratch);
    free(comm->slices);
    free(comm->layout);
    free(comm->transfers);
    free(comm->requests);
    free(comm->statuses);
    free(comm->indices);
    free(comm);
}

/* Posts the wave that starts `from` bytes into each transfer, and gives the number of requests. */
static int post_wave(struct cm_mpi *comm, const struct cm_transfer *transfers, int count,
                     size_t from, size_t piece, int pieces)
{
    int posted = 0;
    /* Receives go first, so that no message arrives unexpected and is copied twice. */
    for (int direction = CM_RECEIVE; direction >= CM_SEND; direction--) {
        for (const struct cm_transfer *t = transfers; t < transfers + count; t++) {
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

static void wait_sleeping(struct cm_mpi *comm, int posted)
{
    long sleep_ns = SHORTEST_SLEEP_NS;
    for (int left = posted, idle = 0; left > 0;) {
        int done;
        MPI_Testsome(posted, comm->requests, &done, comm->indices, comm->statuses);
        left -= done;
        idle = done ? 0 : idle + 1;
        if (idle == IDLE_POLLS) {
            nanosleep(&(struct timespec){.tv_nsec = sleep_ns}, NULL);
            sleep_ns += sleep_ns < LONGEST_SLEEP_NS ? sleep_ns / SLEEP_GROWTH : 0;
            idle = 0;
        }
    }
}

void cm_mpi_exchange(struct cm_mpi *comm, const struct cm_transfer *transfers, int count,
                     enum cm_urgency urgency)
{
    bool eager = urgency != CM_FOREGROUND;
    int64_t piece = eager ? EAGER_PIECE : FOREGROUND_PIECE;
    piece = piece < cm_mpi_most_elements ? piece : cm_mpi_most_elements;
    int pieces = eager ? WAVE_PIECES : 1;
    if (comm->request_room < count * pieces) {
        comm->request_room = count * pieces;
        comm->requests = cm_resized(comm->requests, comm->request_room * sizeof(MPI_Request));
        comm->statuses = cm_resized(comm->statuses, comm->request_room * sizeof *comm->statuses);
        comm->indices = cm_resized(comm->indices, comm->request_room * sizeof *comm->indices);
    }
    int posted;
    for (size_t from = 0; (posted = post_wave(comm, transfers, count, from, piece, pieces));
         from += pieces * piece) {
        if (urgency == CM_BACKGROUND)
            wait_sleeping(comm, posted);
        else
            MPI_Waitall(posted, comm->requests, comm->statuses);
    }
}

struct cm_transfer *cm_mpi_transfers(struct cm_mpi *comm)
{
    if (!comm->transfers)
        comm->transfers = cm_resized(NULL, 2 * sizeof *comm->transfers * comm->base.ranks);
    return comm->transfers;
}

void cm_mpi_exchange_shares(struct cm_mpi *comm, const struct cm_call *call)
{
    int count = cm_call_transfers(call, comm->base.rank, comm->base.ranks, cm_mpi_transfers(comm));
    cm_mpi_exchange(comm, comm->transfers, count, call->urgency);
}
