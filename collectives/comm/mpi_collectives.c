/* Each collective as MPI's own blocking call, or as several where a count is too large for one. */
#include "config.h"

#include "collectives/comm/mpi_comm.h"

#include <limits.h>

int64_t cm_mpi_most_elements = INT_MAX;

static char *at(const void *buffer, const struct cm_call *call, int64_t index)
{
    return (char *)buffer + index * cm_dtype_size(call->dtype);
}

static int piece_from(int64_t first, int64_t count, int64_t most)
{
    return (int)(count - first < most ? count - first : most);
}

static void all_reduce(struct cm_mpi *comm, const struct cm_call *x)
{
    for (int64_t i = 0; i < x->count; i += cm_mpi_most_elements)
        MPI_Allreduce(x->in_place ? MPI_IN_PLACE : at(x->send, x, i), at(x->receive, x, i),
                      piece_from(i, x->count, cm_mpi_most_elements), cm_mpi_type(x->dtype),
                      cm_mpi_op(comm, x->dtype, x->op), comm->mpi);
}

static void reduce(struct cm_mpi *comm, const struct cm_call *x)
{
    bool is_root = comm->base.rank == x->root;
    for (int64_t i = 0; i < x->count; i += cm_mpi_most_elements)
        MPI_Reduce(is_root && x->in_place ? MPI_IN_PLACE : at(x->send, x, i),
                   is_root ? at(x->receive, x, i) : NULL,
                   piece_from(i, x->count, cm_mpi_most_elements), cm_mpi_type(x->dtype),
                   cm_mpi_op(comm, x->dtype, x->op), x->root, comm->mpi);
}

/* MPI's has one buffer, so out of place the root also copies. */
static void broadcast(struct cm_mpi *comm, const struct cm_call *x)
{
    bool is_root = comm->base.rank == x->root;
    for (int64_t i = 0; i < x->count; i += cm_mpi_most_elements)
        MPI_Bcast(at(is_root ? x->send : x->receive, x, i),
                  piece_from(i, x->count, cm_mpi_most_elements), cm_mpi_type(x->dtype), x->root,
                  comm->mpi);
    if (is_root && !x->in_place)
        comm->copy(comm, x->receive, x->send, x->count * cm_dtype_size(x->dtype));
}

/* MPI's own operators take no derived type, so one that is too large is a reduction to each rank.
 */
static void reduce_scatter(struct cm_mpi *comm, const struct cm_call *x)
{
    int rank = comm->base.rank, ranks = comm->base.ranks;
    if (x->count * ranks <= cm_mpi_most_elements) {
        MPI_Reduce_scatter_block(x->in_place ? MPI_IN_PLACE : x->send, x->receive, (int)x->count,
                                 cm_mpi_type(x->dtype), cm_mpi_op(comm, x->dtype, x->op),
                                 comm->mpi);
        return;
    }
    struct cm_call share = *x;
    for (share.root = 0; share.root < ranks; share.root++) {
        share.send = at(x->send, x, share.root * x->count);
        share.receive = x->in_place ? (void *)share.send : x->receive;
        reduce(comm, &share);
    }
    if (x->in_place && rank > 0)
        comm->copy(comm, x->receive, at(x->send, x, rank * x->count),
                   x->count * cm_dtype_size(x->dtype));
}

/*
 * Moves `length` elements of each share, from the `first` on. In a buffer that has a share for each
 * rank, they are `items` of the type `item`.
 */
static void move_shares(struct cm_mpi *comm, const struct cm_call *x, int64_t first, int length,
                        int items, MPI_Datatype item)
{
    MPI_Datatype type = cm_mpi_type(x->dtype);
    char *send = at(x->send, x, first), *receive = at(x->receive, x, first);
    bool root_in_place = x->in_place && comm->base.rank == x->root;
    if (x->collective == CM_ALL_GATHER)
        MPI_Allgather(x->in_place ? MPI_IN_PLACE : send, length, type, receive, items, item,
                      comm->mpi);
    else if (x->collective == CM_ALL_TO_ALL)
        MPI_Alltoall(x->in_place ? MPI_IN_PLACE : send, items, item, receive, items, item,
                     comm->mpi);
    else if (x->collective == CM_GATHER)
        MPI_Gather(root_in_place ? MPI_IN_PLACE : send, length, type, receive, items, item, x->root,
                   comm->mpi);
    else
        MPI_Scatter(send, items, item, root_in_place ? MPI_IN_PLACE : receive, length, type,
                    x->root, comm->mpi);
}

/* The limit holds for all shares together, since libraries multiply by the ranks in an int. */
static void move_all_shares(struct cm_mpi *comm, const struct cm_call *x)
{
    int64_t most = cm_mpi_most_elements / comm->base.ranks;
    if (x->count <= most) {
        move_shares(comm, x, 0, (int)x->count, (int)x->count, cm_mpi_type(x->dtype));
        return;
    }
    for (int64_t i = 0; i < x->count; i += most) {
        int length = piece_from(i, x->count, most);
        MPI_Datatype piece, spaced;
        MPI_Type_contiguous(length, cm_mpi_type(x->dtype), &piece);
        MPI_Type_create_resized(piece, 0, x->count * cm_dtype_size(x->dtype), &spaced);
        MPI_Type_commit(&spaced);
        move_shares(comm, x, i, length, 1, spaced);
        MPI_Type_free(&spaced);
        MPI_Type_free(&piece);
    }
}

static void lay_out(const int64_t *counts, int ranks, int *narrowed, int *offsets)
{
    for (int rank = 0; rank < ranks; rank++) {
        narrowed[rank] = (int)counts[rank];
        offsets[rank] = rank ? offsets[rank - 1] + narrowed[rank - 1] : 0;
    }
}

/* Offsets are ints too, so one that is too large is sends and receives. */
static void all_to_allv(struct cm_mpi *comm, const struct cm_call *x)
{
    int ranks = comm->base.ranks;
    if (x->count > cm_mpi_most_elements) {
        cm_mpi_exchange_shares(comm, x);
        return;
    }
    if (!comm->layout)
        comm->layout = cm_resized(NULL, 4 * sizeof *comm->layout * ranks);
    int *out = comm->layout, *in = out + 2 * ranks;
    lay_out(x->send_counts, ranks, out, out + ranks);
    lay_out(x->receive_counts, ranks, in, in + ranks);
    MPI_Alltoallv(x->send, out, out + ranks, cm_mpi_type(x->dtype), x->receive, in, in + ranks,
                  cm_mpi_type(x->dtype), comm->mpi);
}

static void perform(struct cm_mpi *comm, const struct cm_call *x)
{
    if (x->urgency != CM_FOREGROUND && cm_mpi_background(comm, x))
        return;
    if (x->collective == CM_ALL_REDUCE)
        all_reduce(comm, x);
    else if (x->collective == CM_REDUCE)
        reduce(comm, x);
    else if (x->collective == CM_REDUCE_SCATTER)
        reduce_scatter(comm, x);
    else if (x->collective == CM_BROADCAST)
        broadcast(comm, x);
    else if (x->collective == CM_ALL_TO_ALLV)
        all_to_allv(comm, x);
    else
        move_all_shares(comm, x);
}

static void reduction(struct cm_mpi *comm, struct cm_call x)
{
    int rank = comm->base.rank, ranks = comm->base.ranks;
    if (x.op == CM_PREMULSUM) {
        int64_t count = cm_send_count(&x, rank, ranks);
        size_t bytes = count * cm_dtype_size(x.dtype);
        if (comm->scratch_bytes < bytes) {
            comm->scratch = cm_resized(comm->scratch, bytes);
            comm->scratch_bytes = bytes;
        }
        cm_mpi_multiply(comm->scratch, x.send, x.dtype, count, cm_premultiplier(rank));
        x.send = comm->scratch;
        x.in_place = false;
    }
    perform(comm, &x);
    if (x.op == CM_AVG)
        cm_mpi_average(x.receive, x.dtype, cm_receive_count(&x, rank, ranks), ranks);
}

void cm_mpi_collective(struct cm_mpi *comm, const struct cm_call *call)
{
    if (cm_collective_reduces(call->collective))
        reduction(comm, *call);
    else
        perform(comm, call);
}
