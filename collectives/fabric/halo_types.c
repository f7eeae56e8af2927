/* Each piece is a subarray of the field, and MPI gathers and scatters it as it sees fit. */
#include "config.h"

#include "collectives/fabric/halo.h"

#include <mpi.h>

struct cm_halo_types {
    MPI_Comm comm;
    const int *neighbours;
    MPI_Datatype surface[CM_DIRECTIONS], ghosts[CM_DIRECTIONS];
};

struct call {
    const struct cm_halo_types *types;
    void *field;
};

static MPI_Datatype subarray(const struct cm_block *block, enum cm_dtype dtype, int direction,
                             bool ghosts)
{
    struct cm_piece piece = cm_piece_of(block, direction, ghosts);
    int margin = 2 * block->width;
    int sizes[] = {block->nz + margin, block->ny + margin, block->nx + margin};
    int counts[] = {piece.z.count, piece.y.count, piece.x.count};
    int firsts[] = {piece.z.first, piece.y.first, piece.x.first};
    MPI_Datatype type;
    MPI_Type_create_subarray(CM_AXES, sizes, counts, firsts, MPI_ORDER_C,
                             dtype == CM_FP64 ? MPI_DOUBLE : MPI_FLOAT, &type);
    MPI_Type_commit(&type);
    return type;
}

static void release(void *object)
{
    struct cm_halo_types *types = object;
    for (int direction = 0; direction < CM_DIRECTIONS; direction++) {
        MPI_Type_free(&types->surface[direction]);
        MPI_Type_free(&types->ghosts[direction]);
    }
}

struct cm_halo_types *cm_halo_types_new(struct cm_case *c, const struct cm_block *block,
                                        enum cm_dtype dtype, const int *neighbours)
{
    struct cm_halo_types *types = cm_host_alloc(c, 1, sizeof *types);
    if (!types)
        return NULL;
    types->comm = MPI_Comm_f2c(c->comm->mpi_handle);
    types->neighbours = neighbours;
    for (int direction = 0; direction < CM_DIRECTIONS; direction++) {
        types->surface[direction] = subarray(block, dtype, direction, false);
        types->ghosts[direction] = subarray(block, dtype, direction, true);
    }
    cm_defer(c, release, types);
    return types;
}

static void exchange(const void *arguments)
{
    const struct call *call = arguments;
    const struct cm_halo_types *types = call->types;
    MPI_Request requests[2 * (CM_DIRECTIONS - 1)], *next = requests;
    for (int d = 0; d < CM_DIRECTIONS; d++)
        if (d != CM_NO_DIRECTION)
            MPI_Irecv(call->field, 1, types->ghosts[d], types->neighbours[CM_DIRECTIONS - 1 - d], d,
                      types->comm, next++);
    for (int d = 0; d < CM_DIRECTIONS; d++)
        if (d != CM_NO_DIRECTION)
            MPI_Isend(call->field, 1, types->surface[d], types->neighbours[d], d, types->comm,
                      next++);
    MPI_Status statuses[2 * (CM_DIRECTIONS - 1)];
    MPI_Waitall((int)(next - requests), requests, statuses);
}

void cm_halo_types_exchange(struct cm_case *c, const struct cm_halo_types *types, void *field)
{
    struct call call = {types, field};
    if (c->info->backend == CM_CPU) {
        cm_cpu_launch(c->stream, exchange, &call, sizeof call);
        return;
    }
    /* CUDA-aware MPI knows no streams. */
    c->stream->device->ops->drain(c->stream);
    exchange(&call);
}
