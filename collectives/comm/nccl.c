/*
 * Communication between GPUs. Communicators are blocking, as nccl-tests' and frameworks' are: on a
 * non-blocking one NCCL starts a thread for every call. The watchdog ends a call that hangs.
 */
#include "config.h"

#include "collectives/comm/nccl_comm.h"

#include "collectives/comm/environment.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

static int loaded_version(void)
{
    int number = 0;
    ncclGetVersion(&number);
    return number;
}

bool cm_nccl_has(int version)
{
    return NCCL_VERSION_CODE >= version && loaded_version() >= version;
}

/* While a call is in progress its kernel is not yet on the stream, so nothing may follow it. */
ncclResult_t cm_nccl_settle(ncclComm_t nccl, ncclResult_t result)
{
    while (result == ncclInProgress) {
        ncclResult_t asking = ncclCommGetAsyncError(nccl, &result);
        if (asking != ncclSuccess)
            return asking;
        if (result == ncclInProgress)
            sched_yield(); /* The thread that does the work may share this core. */
    }
    return result;
}

void cm_nccl_complete(ncclComm_t nccl, ncclResult_t result, const char *call)
{
    result = cm_nccl_settle(nccl, result);
    if (result != ncclSuccess)
        cm_abort("%s: %s. %s", call, ncclGetErrorString(result), ncclGetLastError(nccl));
}

/* The barrier is an all-reduce, which a job's NCCL_ALGO=PAT, say, leaves without an algorithm. */
static bool may_forbid_barrier(const char *algorithms)
{
    return algorithms && *algorithms && strcasecmp(algorithms, "ring") != 0 &&
           strcasecmp(algorithms, "tree") != 0;
}

static ncclComm_t with_any_algorithm(ncclComm_t nccl, int rank)
{
    const char *value = getenv("NCCL_ALGO");
    char *saved = value ? strdup(value) : NULL;
    if (value && !saved)
        cm_abort("out of host memory");
    cm_put_environment("NCCL_ALGO", NULL);
    ncclComm_t plain = cm_nccl_split(nccl, 0, rank);
    cm_put_environment("NCCL_ALGO", saved);
    free(saved);
    return plain;
}

static struct cm_comm *adopt(ncclComm_t nccl, bool barrier_apart)
{
    struct cm_nccl *comm = cm_resized(NULL, sizeof *comm);
    *comm = (struct cm_nccl){.base = {&cm_comm_nccl}, .nccl = nccl, .active = nccl};
    COMPLETE(nccl, ncclCommUserRank, nccl, &comm->base.rank);
    COMPLETE(nccl, ncclCommCount, nccl, &comm->base.ranks);
    comm->plain = barrier_apart ? with_any_algorithm(nccl, comm->base.rank) : nccl;
    comm->transfers = cm_resized(NULL, 2 * sizeof *comm->transfers * comm->base.ranks);
    cudaError_t status = cudaMalloc(&comm->token, sizeof(int));
    if (status == cudaSuccess)
        status = cudaMemset(comm->token, 0, sizeof(int));
    if (status == cudaSuccess)
        status = cudaDeviceSynchronize();
    if (status != cudaSuccess)
        cm_abort("cannot make a communicator: %s", cudaGetErrorString(status));
    return &comm->base;
}

/*
 * NCCL_COMM_ID would make every id one address, at which each communicator's first rank must
 * listen: but those are on any host, and several at once. MPI carries the id, so nothing needs it.
 */
static ncclUniqueId agree_on_id(const struct cm_bootstrap *bootstrap)
{
    ncclUniqueId id = {{0}};
    /* NCCL's first call may bring it back, from nccl.conf. */
    do {
        cm_put_environment("NCCL_COMM_ID", NULL);
        if (bootstrap->rank == 0)
            COMPLETE(NULL, ncclGetUniqueId, &id);
    } while (getenv("NCCL_COMM_ID"));
    bootstrap->broadcast(bootstrap, &id, sizeof id);
    return id;
}

static struct cm_comm *create(const struct cm_bootstrap *bootstrap, struct cm_device *device)
{
    (void)device; /* NCCL takes the current one. */
    ncclUniqueId id = agree_on_id(bootstrap);
    /* Rank 0 decides, since a launcher may not pass the variable on. NCCL has read nccl.conf. */
    bool barrier_apart = may_forbid_barrier(getenv("NCCL_ALGO"));
    bootstrap->broadcast(bootstrap, &barrier_apart, sizeof barrier_apart);

    ncclComm_t nccl = NULL;
    ncclResult_t result = ncclCommInitRank(&nccl, bootstrap->ranks, id, bootstrap->rank);
    cm_nccl_complete(nccl, result == ncclSuccess ? ncclInProgress : result, "ncclCommInitRank");
    return adopt(nccl, barrier_apart);
}

ncclComm_t cm_nccl_split(ncclComm_t parent, int colour, int key)
{
    ncclComm_t child = NULL;
    COMPLETE(parent, ncclCommSplit, parent, colour < 0 ? NCCL_SPLIT_NOCOLOR : colour, key, &child,
             NULL);
    /* Without blocking, NCCL's thread stores the handle, in some versions after the parent settles.
     */
    do
        cm_nccl_complete(parent, ncclInProgress, "ncclCommSplit");
    while (colour >= 0 && !__atomic_load_n(&child, __ATOMIC_ACQUIRE));
    if (child)
        cm_nccl_complete(child, ncclInProgress, "ncclCommSplit");
    return child;
}

static struct cm_comm *split(struct cm_comm *base, int colour, int key)
{
    const struct cm_nccl *comm = (struct cm_nccl *)base;
    ncclComm_t child = cm_nccl_split(comm->nccl, colour, key);
    return child ? adopt(child, comm->plain != comm->nccl) : NULL;
}

void cm_nccl_destroy(ncclComm_t nccl)
{
    COMPLETE(nccl, ncclCommFinalize, nccl);
    COMPLETE(NULL, ncclCommDestroy, nccl);
}

static void destroy(struct cm_comm *base)
{
    struct cm_nccl *comm = (struct cm_nccl *)base;
    if (comm->chosen)
        cm_nccl_destroy(comm->chosen);
    if (comm->plain != comm->nccl)
        cm_nccl_destroy(comm->plain);
    cm_nccl_destroy(comm->nccl);
    cudaFree(comm->token);
    free(comm->transfers);
    free(comm);
}

static void barrier(struct cm_comm *base, struct cm_stream *stream)
{
    struct cm_nccl *comm = (struct cm_nccl *)base;
    COMPLETE(comm->plain, ncclAllReduce, comm->token, comm->token, 1, ncclInt32, ncclSum,
             comm->plain, stream->native);
}

/*
 * A capture registers its buffers with the network cards. NCCL finds a registration by its address,
 * and drops a destroyed graph's only at every 11th call, so a new buffer at a freed one's address
 * would inherit the old pages. These calls reach no other rank.
 */
static void forget_graphs(struct cm_comm *base, struct cm_stream *stream)
{
    enum { CALLS = 16 };
    char *token = ((struct cm_nccl *)base)->token;
    struct cm_transfer transfers[] = {
        {CM_SEND, base->rank, token, 1},
        {CM_RECEIVE, base->rank, token + 1, 1},
    };
    for (int i = 0; i < CALLS; i++)
        cm_nccl_exchange(base, stream, transfers, 2, CM_FOREGROUND);
}

/* A network error leaves the kernel waiting for ever, and shows only here. */
static void poll(struct cm_comm *base)
{
    struct cm_nccl *comm = (struct cm_nccl *)base;
    cm_nccl_complete(comm->nccl, ncclInProgress, "a collective in flight");
    if (comm->plain != comm->nccl)
        cm_nccl_complete(comm->plain, ncclInProgress, "a collective in flight");
    if (comm->active != comm->nccl)
        cm_nccl_complete(comm->active, ncclInProgress, "a collective in flight");
}

static void version(char *text, size_t size)
{
    int number = loaded_version();
    snprintf(text, size, "%d.%d.%d", number / 10000, number / 100 % 100, number % 100);
}

const struct cm_comm_impl cm_comm_nccl = {
    .impl = {"nccl", CM_CUDA, "nccl", version},
    .allocator = &cm_nccl_allocator,
    .supports = cm_nccl_supports,
    .create = create,
    .split = split,
    .destroy = destroy,
    .configure = cm_nccl_configure,
    .restore = cm_nccl_restore,
    .forget_graphs = forget_graphs,
    .collective = cm_nccl_collective,
    .exchange = cm_nccl_exchange,
    .barrier = barrier,
    .poll = poll,
};
