/*
 * The program, with its collectives tampered with. A case's seed picks a fault for the last rank.
 * MOST_ELEMENTS lowers the size of MPI's pieces, and the calls are held to it. With AWARE_MPI, MPI
 * claims to be CUDA-aware, and is so for the emulator's memory.
 */
#include "config.h"

#include "collectives/basic/basic.h"
#include "collectives/comm/mpi_comm.h"
#include "src/cli/options.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

/* In the order of TAMPERING in collective_cases.py. From OPEN_BARRIER on, all seeds mean that. */
enum fault { NONE = 1, MISSING_SHARE, SWAPPED_BLOCKS, WRONG_BIT, OPEN_BARRIER };

enum { MOST_WORKLOADS = 64 };
static struct cm_workload wrapped[MOST_WORKLOADS];
static struct cm_buffer *spare;
static _Atomic int case_handle = -1, device_pointers;
static void *(*emulator_memory)(int gpu, const void *pointer, size_t bytes);
static int (*emulator_context_gpu)(void);
static _Atomic int own_gpu = -1;

static const struct cm_workload *real(const struct cm_case *c)
{
    return cm_registry.workloads[c->workload - wrapped];
}

static bool has_fault(const struct cm_case *c, enum fault fault)
{
    return c->rank == c->ranks - 1 && cm_param(c, "seed") == fault;
}

static size_t block_bytes(const struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    return s->receive.count / c->ranks * cm_dtype_size(s->call.dtype);
}

static void plan(struct cm_case *c)
{
    real(c)->plan(c);
    if (has_fault(c, SWAPPED_BLOCKS))
        spare = cm_scratch(c, "spare", CM_UINT8, (int64_t)block_bytes(c));
}

/* Gives the rank an input that adds nothing: the operator's identity, or a repeat of rank 0's. */
static void withhold_share(struct cm_case *c)
{
    const struct cm_basic *s = c->state;
    struct cm_pattern nothing = s->send.pattern;
    if (s->call.op == CM_MAX || s->call.op == CM_MIN)
        nothing.reduction.rank = 0;
    else
        nothing = (struct cm_pattern){CM_INTEGER, 1, .scale = s->call.op == CM_PROD};
    c->stream->device->ops->fill(c->stream, cm_at(c, s->send.buffer, s->send.first), s->call.dtype,
                                 s->send.count, &nothing);
}

static void swap_blocks(struct cm_case *c)
{
    size_t bytes = block_bytes(c);
    char *first = cm_basic_call(c).receive;
    cm_copy(c->stream, cm_at(c, spare, 0), first, bytes);
    cm_copy(c->stream, first, first + bytes, bytes);
    cm_copy(c->stream, first + bytes, cm_at(c, spare, 0), bytes);
}

/* The lowest of the last element. */
static void flip_bit(struct cm_case *c)
{
    const struct cm_basic_side *side = &((const struct cm_basic *)c->state)->receive;
    void *last = cm_at(c, side->buffer, side->first + side->count - 1);
    unsigned char byte;
    c->stream->device->ops->download(c->stream, &byte, last, 1);
    c->stream->device->ops->set(c->stream, last, byte ^ 1, 1);
}

static void enqueue(struct cm_case *c)
{
    if (has_fault(c, MISSING_SHARE))
        withhold_share(c);
    real(c)->enqueue(c);
    if (has_fault(c, SWAPPED_BLOCKS))
        swap_blocks(c);
    if (has_fault(c, WRONG_BIT))
        flip_bit(c);
}

static void walk_through(struct cm_comm *comm, struct cm_stream *stream)
{
    (void)comm;
    (void)stream;
}

static void setup(struct cm_case *c)
{
    const struct cm_comm_impl *impl = c->comm->impl;
    struct cm_comm_impl open = *impl;
    open.barrier = walk_through;
    case_handle = c->comm->mpi_handle;
    if (cm_param(c, "seed") >= OPEN_BARRIER)
        c->comm->impl = &open;
    real(c)->setup(c);
    c->comm->impl = impl;
}

/* ---- MPI's calls, through its profiling interface ---- */

int MPIX_Query_cuda_support(void);
int MPIX_Query_cuda_support(void)
{
    return emulator_memory != NULL;
}

static void *reach(const void *pointer)
{
    enum { ANY_GPU = -1 };
    void *mapped = emulator_memory ? emulator_memory(ANY_GPU, pointer, 1) : NULL;
    device_pointers += mapped != NULL;
    if (mapped)
        own_gpu = emulator_context_gpu();
    return mapped ? mapped : (void *)pointer;
}

/* `shares` is whether the buffer has `count` for each rank. */
static MPI_Comm checked(MPI_Comm comm, int count, bool shares)
{
    int ranks;
    MPI_Comm_size(comm, &ranks);
    if (MPI_Comm_c2f(comm) == case_handle &&
        (int64_t)count * (shares ? ranks : 1) > cm_mpi_most_elements)
        cm_abort("an MPI call has a count of %d", count);
    return comm;
}

int MPI_Allreduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm)
{
    return PMPI_Allreduce(reach(in), reach(out), count, type, op, checked(comm, count, false));
}

int MPI_Reduce(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, int root,
               MPI_Comm comm)
{
    return PMPI_Reduce(reach(in), reach(out), count, type, op, root, checked(comm, count, false));
}

int MPI_Reduce_scatter_block(const void *in, void *out, int count, MPI_Datatype type, MPI_Op op,
                             MPI_Comm comm)
{
    return PMPI_Reduce_scatter_block(reach(in), reach(out), count, type, op,
                                     checked(comm, count, true));
}

int MPI_Bcast(void *data, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    return PMPI_Bcast(reach(data), count, type, root, checked(comm, count, false));
}

int MPI_Allgather(const void *in, int sent, MPI_Datatype in_type, void *out, int received,
                  MPI_Datatype out_type, MPI_Comm comm)
{
    return PMPI_Allgather(reach(in), sent, in_type, reach(out), received, out_type,
                          checked(comm, sent, true));
}

int MPI_Alltoall(const void *in, int sent, MPI_Datatype in_type, void *out, int received,
                 MPI_Datatype out_type, MPI_Comm comm)
{
    return PMPI_Alltoall(reach(in), sent, in_type, reach(out), received, out_type,
                         checked(comm, sent, true));
}

int MPI_Alltoallv(const void *in, const int *sent, const int *in_at, MPI_Datatype in_type,
                  void *out, const int *received, const int *out_at, MPI_Datatype out_type,
                  MPI_Comm comm)
{
    int ranks;
    MPI_Comm_size(comm, &ranks);
    return PMPI_Alltoallv(reach(in), sent, in_at, in_type, reach(out), received, out_at, out_type,
                          checked(comm, in_at[ranks - 1] + sent[ranks - 1], false));
}

int MPI_Gather(const void *in, int sent, MPI_Datatype in_type, void *out, int received,
               MPI_Datatype out_type, int root, MPI_Comm comm)
{
    return PMPI_Gather(reach(in), sent, in_type, reach(out), received, out_type, root,
                       checked(comm, sent, true));
}

int MPI_Scatter(const void *in, int sent, MPI_Datatype in_type, void *out, int received,
                MPI_Datatype out_type, int root, MPI_Comm comm)
{
    return PMPI_Scatter(reach(in), sent, in_type, reach(out), received, out_type, root,
                        checked(comm, received, true));
}

int MPI_Isend(const void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return PMPI_Isend(reach(data), count, type, peer, tag, checked(comm, count, false), request);
}

int MPI_Irecv(void *data, int count, MPI_Datatype type, int peer, int tag, MPI_Comm comm,
              MPI_Request *request)
{
    return PMPI_Irecv(reach(data), count, type, peer, tag, checked(comm, count, false), request);
}

/* Whichever thread polls may be the one that carries out a transfer of device memory. */
int MPI_Iprobe(int peer, int tag, MPI_Comm comm, int *found, MPI_Status *status)
{
    if (own_gpu >= 0 && emulator_context_gpu() != own_gpu)
        cm_abort("a thread moves MPI on without the GPU's context");
    return PMPI_Iprobe(peer, tag, comm, found, status);
}

int MPI_Finalize(void)
{
    if (emulator_memory)
        fprintf(stderr, "MPI was given %d device pointers\n", device_pointers);
    return PMPI_Finalize();
}

int main(int argc, char **argv)
{
    const char *most = getenv("MOST_ELEMENTS");
    if (most)
        cm_mpi_most_elements = strtol(most, NULL, 10);
    if (getenv("AWARE_MPI")) {
        *(void **)&emulator_memory = dlsym(RTLD_DEFAULT, "emulator_memory");
        *(void **)&emulator_context_gpu = dlsym(RTLD_DEFAULT, "emulator_context_gpu");
    }

    const struct cm_workload *workloads[MOST_WORKLOADS + 1] = {NULL};
    for (int i = 0, count = 0; i < MOST_WORKLOADS && cm_registry.workloads[i]; i++) {
        wrapped[i] = *cm_registry.workloads[i];
        if (wrapped[i].division != &cm_by_group || !wrapped[i].setup)
            continue;
        wrapped[i].plan = plan;
        wrapped[i].setup = setup;
        wrapped[i].enqueue = enqueue;
        workloads[count++] = &wrapped[i];
    }
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
