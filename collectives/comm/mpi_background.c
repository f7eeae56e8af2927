/*
 * Collectives made of exchanges, which in the background sleep while they wait. MPI's own spin, and
 * would take half of a core that the compute shares. No rank sends more bytes than it must.
 */
#include "config.h"

#include "collectives/comm/mpi_comm.h"

/* A slice is all that is set aside, twice over. A hop is what a broadcast passes on at a time. */
enum { SLICE_BYTES = 6 << 20, LEAST_HOP_BYTES = 192 << 10, HOPS_PER_RANK = 8 };

struct span {
    char *data;
    int64_t count;
};

/* From the `first` element on, up to `most` of a rank's share of a buffer of `total` elements. */
struct slice {
    int64_t total, first, most;
};

static int64_t elements_in(const struct cm_call *x, int64_t bytes)
{
    int64_t count = bytes / cm_dtype_size(x->dtype);
    return count < 1 ? 1 : count < cm_mpi_most_elements ? count : cm_mpi_most_elements;
}

/* Empty outside the buffer. */
static struct span span_of(const struct cm_call *x, const void *buffer, int64_t count,
                           int64_t first, int64_t most)
{
    if (first < 0 || first >= count)
        return (struct span){(char *)buffer, 0};
    return (struct span){(char *)buffer + first * cm_dtype_size(x->dtype),
                         count - first < most ? count - first : most};
}

static int behind(const struct cm_mpi *comm, int steps)
{
    return (comm->base.rank + comm->base.ranks - steps) % comm->base.ranks;
}

static int64_t longest_share(const struct cm_mpi *comm, int64_t total)
{
    return (total + comm->base.ranks - 1) / comm->base.ranks;
}

/* Of the share of the rank so many steps before this one. */
static struct span cut(const struct cm_mpi *comm, const struct cm_call *x, const void *buffer,
                       struct slice slice, int steps)
{
    int64_t share = longest_share(comm, slice.total), start = behind(comm, steps) * share;
    return span_of(x, buffer, start + share < slice.total ? start + share : slice.total,
                   start + slice.first, slice.most);
}

static void keep(const struct cm_call *x, void *to, struct span from)
{
    if (from.count && to != from.data)
        memcpy(to, from.data, from.count * cm_dtype_size(x->dtype));
}

static char *set_aside(struct cm_mpi *comm, size_t bytes)
{
    if (!comm->slices || comm->slices_bytes < bytes) {
        comm->slices = cm_resized(comm->slices, bytes);
        comm->slices_bytes = bytes;
    }
    return comm->slices;
}

/* To the next rank, and from the one before. */
static void pass(struct cm_mpi *comm, const struct cm_call *x, struct span out, struct span in)
{
    size_t size = cm_dtype_size(x->dtype);
    struct cm_transfer transfers[] = {
        {CM_SEND, behind(comm, comm->base.ranks - 1), out.data, out.count * size},
        {CM_RECEIVE, behind(comm, 1), in.data, in.count * size},
    };
    cm_mpi_exchange(comm, transfers, 2, x->urgency);
}

/* Each rank's slice goes round the ring, gathering terms. Gives this rank's, which is set aside. */
static struct span reduce_round(struct cm_mpi *comm, const struct cm_call *x, struct slice slice)
{
    int64_t longest = longest_share(comm, slice.total);
    size_t bytes = (longest < slice.most ? longest : slice.most) * cm_dtype_size(x->dtype);
    char *room = set_aside(comm, 2 * bytes);
    struct span sum = cut(comm, x, x->send, slice, 1);
    for (int step = 2; step <= comm->base.ranks; step++) {
        struct span term = cut(comm, x, x->send, slice, step);
        struct span arrival = {room + step % 2 * bytes, term.count};
        pass(comm, x, sum, arrival);
        cm_mpi_combine(comm, x->dtype, x->op, term.data, arrival.data, (int)term.count);
        sum = arrival;
    }
    return sum;
}

static void gather_round(struct cm_mpi *comm, const struct cm_call *x, struct slice slice)
{
    for (int step = 0; step + 1 < comm->base.ranks; step++)
        pass(comm, x, cut(comm, x, x->receive, slice, step),
             cut(comm, x, x->receive, slice, step + 1));
}

/* One rank finishes each element and the others copy it, so all have the same bits. */
static void all_reduce(struct cm_mpi *comm, const struct cm_call *x)
{
    struct slice slice = {x->count, 0, elements_in(x, SLICE_BYTES)};
    for (; slice.first < longest_share(comm, x->count); slice.first += slice.most) {
        keep(x, cut(comm, x, x->receive, slice, 0).data, reduce_round(comm, x, slice));
        gather_round(comm, x, slice);
    }
}

/* In place, a slice of the result lands on the first share's, which has been used by then. */
static void reduce_scatter(struct cm_mpi *comm, const struct cm_call *x)
{
    struct slice slice = {x->count * comm->base.ranks, 0, elements_in(x, SLICE_BYTES)};
    for (; slice.first < x->count; slice.first += slice.most)
        keep(x, span_of(x, x->receive, x->count, slice.first, slice.most).data,
             reduce_round(comm, x, slice));
}

static void all_gather(struct cm_mpi *comm, const struct cm_call *x)
{
    struct slice whole = {x->count * comm->base.ranks, 0, x->count};
    if (!x->in_place)
        keep(x, cut(comm, x, x->receive, whole, 0).data, (struct span){(char *)x->send, x->count});
    gather_round(comm, x, whole);
}

/* Down a chain from the root, each rank passing on one hop while the next arrives. */
static void broadcast(struct cm_mpi *comm, const struct cm_call *x)
{
    int ranks = comm->base.ranks, place = behind(comm, x->root);
    int64_t bytes = x->count * cm_dtype_size(x->dtype);
    int64_t hop_bytes = ranks > 2 ? bytes / HOPS_PER_RANK / (ranks - 2) : bytes;
    int64_t hop = elements_in(x, hop_bytes > LEAST_HOP_BYTES ? hop_bytes : LEAST_HOP_BYTES);
    const void *source = place == 0 ? x->send : x->receive;
    int64_t sent = place < ranks - 1 ? x->count : 0, received = place > 0 ? x->count : 0;
    for (int64_t first = 0; first < x->count + hop; first += hop)
        pass(comm, x, span_of(x, source, sent, first - hop, hop),
             span_of(x, x->receive, received, first, hop));
    if (place == 0 && !x->in_place)
        keep(x, x->receive, (struct span){(char *)x->send, x->count});
}

/* What is to be sent is set aside first, a slice of each share at a time. */
static void all_to_all_in_place(struct cm_mpi *comm, const struct cm_call *x)
{
    int ranks = comm->base.ranks;
    struct slice slice = {x->count * ranks, 0, elements_in(x, 2 * SLICE_BYTES / ranks)};
    for (; slice.first < x->count; slice.first += slice.most) {
        size_t bytes = cut(comm, x, x->receive, slice, 0).count * cm_dtype_size(x->dtype);
        char *room = set_aside(comm, (ranks - 1) * bytes);
        struct cm_transfer *transfers = cm_mpi_transfers(comm), *next = transfers;
        for (int step = 1; step < ranks; step++, room += bytes) {
            struct span share = cut(comm, x, x->receive, slice, step);
            keep(x, room, share);
            *next++ = (struct cm_transfer){CM_SEND, behind(comm, step), room, bytes};
            *next++ = (struct cm_transfer){CM_RECEIVE, behind(comm, step), share.data, bytes};
        }
        cm_mpi_exchange(comm, transfers, (int)(next - transfers), x->urgency);
    }
}

bool cm_mpi_background(struct cm_mpi *comm, const struct cm_call *x)
{
    switch (x->collective) {
    case CM_ALL_REDUCE:
        all_reduce(comm, x);
        return true;
    case CM_REDUCE_SCATTER:
        reduce_scatter(comm, x);
        return true;
    case CM_ALL_GATHER:
        all_gather(comm, x);
        return true;
    case CM_BROADCAST:
        broadcast(comm, x);
        return true;
    case CM_ALL_TO_ALL:
    case CM_ALL_TO_ALLV:
        if (x->in_place && x->collective == CM_ALL_TO_ALL)
            all_to_all_in_place(comm, x);
        else
            cm_mpi_exchange_shares(comm, x);
        return true;
    default:
        return false;
    }
}
