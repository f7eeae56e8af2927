/* Communication between CPU ranks: a stream's thread makes the MPI calls. */
#include "config.h"

#include "collectives/comm/mpi_comm.h"

#include <stdlib.h>

struct collective_call {
    struct cm_mpi *comm;
    struct cm_call call;
};

struct exchange_call {
    struct cm_mpi *comm;
    enum cm_urgency urgency;
    int count;
    struct cm_transfer transfers[];
};

struct comm {
    struct cm_mpi mpi;
    /* The enqueuing thread's room for the largest exchange so far. */
    struct exchange_call *call;
    int call_room;
};

static struct cm_comm *create(const struct cm_bootstrap *bootstrap, struct cm_device *device)
{
    (void)device;
    return cm_mpi_create(&cm_comm_mpi, sizeof(struct comm), bootstrap);
}

static struct cm_comm *split(struct cm_comm *base, int colour, int key)
{
    return cm_mpi_split(base, sizeof(struct comm), colour, key);
}

static void destroy(struct cm_comm *base)
{
    struct comm *comm = (struct comm *)base;
    free(comm->call);
    cm_mpi_destroy(&comm->mpi);
}

static void run_collective(const void *arguments)
{
    const struct collective_call *x = arguments;
    cm_mpi_collective(x->comm, &x->call);
}

static void collective(struct cm_comm *base, struct cm_stream *stream, const struct cm_call *call)
{
    struct collective_call x = {(struct cm_mpi *)base, *call};
    cm_cpu_launch(stream, run_collective, &x, sizeof x);
}

static void run_exchange(const void *arguments)
{
    const struct exchange_call *x = arguments;
    cm_mpi_exchange(x->comm, x->transfers, x->count, x->urgency);
}

static void exchange(struct cm_comm *base, struct cm_stream *stream,
                     const struct cm_transfer *transfers, int count, enum cm_urgency urgency)
{
    struct comm *comm = (struct comm *)base;
    size_t bytes = sizeof *comm->call + count * sizeof *transfers;
    if (!comm->call || comm->call_room < count) {
        comm->call = cm_resized(comm->call, bytes);
        comm->call_room = count;
    }
    *comm->call = (struct exchange_call){&comm->mpi, urgency, count};
    memcpy(comm->call->transfers, transfers, count * sizeof *transfers);
    cm_cpu_launch(stream, run_exchange, comm->call, bytes);
}

static void run_barrier(const void *arguments)
{
    MPI_Barrier(*(const MPI_Comm *)arguments);
}

static void barrier(struct cm_comm *base, struct cm_stream *stream)
{
    cm_cpu_launch(stream, run_barrier, &((struct cm_mpi *)base)->mpi, sizeof(MPI_Comm));
}

const struct cm_comm_impl cm_comm_mpi = {
    .impl = {"mpi", CM_CPU},
    .reduces_to_front = true,
    .create = create,
    .split = split,
    .destroy = destroy,
    .collective = collective,
    .exchange = exchange,
    .barrier = barrier,
};
