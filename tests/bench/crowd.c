#include "config.h"

#include "tests/bench/crowd.h"

#include <mpi.h>
#include <string.h>

long crowd_collectives;
int crowd_ranks;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): MPIs differ in them. */
int MPI_Barrier(MPI_Comm comm)
{
    crowd_collectives++;
    return PMPI_Barrier(comm);
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    crowd_collectives++;
    return PMPI_Bcast(data, count, type, root, comm);
}

int MPI_Allreduce(const void *from, void *to, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm)
{
    crowd_collectives++;
    return PMPI_Allreduce(from, to, count, type, op, comm);
}

/* The runner gathers and collects bytes. Every rank of a crowd gives what the leader does. */
int MPI_Gather(const void *from, int bytes, MPI_Datatype type, void *to, int room,
               MPI_Datatype to_type, int root, MPI_Comm comm)
{
    crowd_collectives++;
    for (size_t rank = 0; rank < (size_t)crowd_ranks; rank++)
        memcpy((char *)to + rank * bytes, from, bytes);
    return crowd_ranks ? MPI_SUCCESS
                       : PMPI_Gather(from, bytes, type, to, room, to_type, root, comm);
}

int MPI_Irecv(void *data, int bytes, MPI_Datatype type, int rank, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    if (crowd_ranks)
        memset(data, 0x3f, bytes);
    return PMPI_Irecv(data, bytes, type, crowd_ranks ? MPI_PROC_NULL : rank, tag, comm, request);
}

int MPI_Send(const void *data, int count, MPI_Datatype type, int rank, int tag, MPI_Comm comm)
{
    return PMPI_Send(data, count, type, crowd_ranks ? MPI_PROC_NULL : rank, tag, comm);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
