/* What a version of NCCL can do; choosing its algorithm and protocol; and registering buffers. */
#include "config.h"

#include "collectives/comm/nccl_comm.h"

#include "collectives/comm/environment.h"

#include <stdlib.h>
#include <strings.h>

/* Weak, so that the program also loads with a library older than its header. */
#if NCCL_VERSION_CODE >= 21900
#pragma weak ncclMemAlloc
#pragma weak ncclMemFree
#pragma weak ncclCommRegister
#pragma weak ncclCommDeregister
#endif
#if NCCL_VERSION_CODE >= 22700
#pragma weak ncclCommWindowRegister
#pragma weak ncclCommWindowDeregister
#endif

static const char *const variables[CM_NCCL_CHOICES] = {"NCCL_ALGO", "NCCL_PROTO"};

static bool require(int version, const char *what, struct cm_error *why)
{
    struct cm_impl impl = cm_comm_nccl.impl;
    char loaded[32];
    impl.version(loaded, sizeof loaded);
    return cm_nccl_has(version) ||
           cm_error_set(
               why, "%s needs NCCL %d.%d; this build has the header of %d.%d and the library %s",
               what, version / 10000, version / 100 % 100, NCCL_MAJOR, NCCL_MINOR, loaded);
}

/* Before 2.24, NCCL takes a ring where the algorithm asked for is not to be had, and says nothing.
 */
static bool is_certain(const char *algorithm, enum cm_collective collective)
{
    return strcasecmp(algorithm, "ring") == 0 ||
           (strcasecmp(algorithm, "tree") == 0 && collective == CM_ALL_REDUCE);
}

bool cm_nccl_supports(const struct cm_call *call, const struct cm_comm_options *options,
                      const struct cm_device_info *info, struct cm_error *why)
{
    if (call->collective == CM_ALL_TO_ALL && call->in_place)
        return cm_error_set(why, "NCCL has no all-to-all in place");
    if (cm_dtype_is_fp8(call->dtype) && !require(22400, "fp8", why))
        return false;
    if (cm_dtype_is_fp8(call->dtype) && cm_collective_reduces(call->collective) &&
        info->capability < 90)
        return cm_error_set(why, "NCCL reduces fp8 only on compute capability 9.0 or later");
    if (options->algorithm && !is_certain(options->algorithm, call->collective) &&
        !require(22400, "being sure of this nccl_algo", why))
        return false;
    if (options->registration == CM_SYMMETRIC && (options->algorithm || options->protocol))
        return cm_error_set(why, "NCCL's symmetric kernels ignore nccl_algo and nccl_proto");
    if (options->registration == CM_SYMMETRIC)
        return require(22700, "register=symmetric", why);
    return options->registration == CM_UNREGISTERED || require(21900, "register=local", why);
}

/* ---- Algorithm and protocol ---- */

/* For the whole case, since NCCL looks again at each call to see whether it may choose freely. */
static void change_environment(struct cm_nccl *comm, const char *const *choices)
{
    for (int i = 0; i < CM_NCCL_CHOICES; i++) {
        const char *before = getenv(variables[i]);
        comm->saved_environment[i] = before ? strdup(before) : NULL;
        if (choices[i])
            cm_put_environment(variables[i], choices[i]);
    }
    comm->environment_changed = true;
}

static void restore_environment(struct cm_nccl *comm)
{
    for (int i = 0; i < CM_NCCL_CHOICES && comm->environment_changed; i++) {
        cm_put_environment(variables[i], comm->saved_environment[i]);
        free(comm->saved_environment[i]);
    }
    comm->environment_changed = false;
}

static bool is_same_choice(const char *x, const char *y)
{
    return x && y ? strcmp(x, y) == 0 : x == y;
}

/* Only a call shows whether NCCL has the algorithm for it. All ranks get the same answer. */
static bool choose(struct cm_nccl *comm, cudaStream_t stream, const struct cm_call *call,
                   const char *const *choices, struct cm_error *why)
{
    if (!is_same_choice(choices[0], comm->choices[0]) ||
        !is_same_choice(choices[1], comm->choices[1])) {
        if (comm->chosen)
            cm_nccl_destroy(comm->chosen);
        comm->chosen = NULL;
        comm->refusal = (struct cm_error){0};
        memcpy(comm->choices, choices, sizeof comm->choices);
    }
    /* A sweep of sizes need not make a communicator for each refusal. */
    if (cm_error_is_set(&comm->refusal) && call->collective == comm->refused.collective &&
        call->dtype == comm->refused.dtype && call->op == comm->refused.op)
        return cm_error_set(why, "%s", comm->refusal.text);

    change_environment(comm, choices);
    if (!comm->chosen)
        comm->chosen = cm_nccl_split(comm->nccl, 0, comm->base.rank);
    comm->active = comm->chosen;
    const char *name = "";
    ncclResult_t result = cm_nccl_issue(comm, stream, call, &name);
    if (result != ncclInvalidUsage) {
        cm_nccl_complete(comm->chosen, result, name);
        return true;
    }
    comm->refused = *call;
    comm->refusal = (struct cm_error){0};
    cm_error_set(&comm->refusal, "NCCL has no %s with nccl_algo=%s and nccl_proto=%s here", name,
                 choices[0] ? choices[0] : "auto", choices[1] ? choices[1] : "auto");
    /* The error leaves it unusable. */
    COMPLETE(NULL, ncclCommAbort, comm->chosen);
    comm->chosen = NULL;
    comm->active = comm->nccl;
    return cm_error_set(why, "%s", comm->refusal.text);
}

/* ---- Registration. `supports` keeps cases from the calls that the header or library lacks. ----
 */

static void *allocate(size_t bytes)
{
    void *memory = NULL;
#if NCCL_VERSION_CODE >= 21900
    if (ncclMemAlloc(&memory, bytes) != ncclSuccess) {
        cudaGetLastError();
        return NULL;
    }
#endif
    (void)bytes;
    return memory;
}

static void release(void *memory)
{
#if NCCL_VERSION_CODE >= 21900
    COMPLETE(NULL, ncclMemFree, memory);
#endif
    (void)memory;
}

const struct cm_allocator cm_nccl_allocator = {allocate, release};

static ncclResult_t register_region(struct cm_nccl *comm, void *memory, size_t bytes, void **handle)
{
    ncclResult_t result = ncclInvalidUsage;
#if NCCL_VERSION_CODE >= 21900
    if (comm->registration == CM_LOCAL)
        result = ncclCommRegister(comm->active, memory, bytes, handle);
#endif
#if NCCL_VERSION_CODE >= 22700
    if (comm->registration == CM_SYMMETRIC) {
        ncclWindow_t window = NULL;
        result =
            cm_nccl_settle(comm->active, ncclCommWindowRegister(comm->active, memory, bytes,
                                                                &window, NCCL_WIN_COLL_SYMMETRIC));
        if (result == ncclSuccess) /* Without blocking, it succeeds before it is done. */
            result = cm_nccl_settle(comm->active, ncclInProgress);
        *handle = window;
    }
#endif
    (void)memory, (void)bytes, (void)handle;
    return cm_nccl_settle(comm->active, result);
}

static void deregister_region(struct cm_nccl *comm, void *handle)
{
#if NCCL_VERSION_CODE >= 21900
    if (comm->registration == CM_LOCAL)
        COMPLETE(comm->active, ncclCommDeregister, comm->active, handle);
#endif
#if NCCL_VERSION_CODE >= 22700
    if (comm->registration == CM_SYMMETRIC)
        COMPLETE(comm->active, ncclCommWindowDeregister, comm->active, handle);
#endif
    (void)comm, (void)handle;
}

bool cm_nccl_configure(struct cm_comm *base, struct cm_stream *stream, const struct cm_call *call,
                       const struct cm_comm_options *options, struct cm_error *why)
{
    struct cm_nccl *comm = (struct cm_nccl *)base;
    const char *choices[CM_NCCL_CHOICES] = {options->algorithm, options->protocol};
    if ((options->algorithm || options->protocol) &&
        !choose(comm, stream->native, call, choices, why))
        return false;
    if (options->registration == CM_UNREGISTERED)
        return true;

    /* It goes on after a failure, since the other ranks make a window for each region. */
    comm->registration = options->registration;
    stream->device->ops->drain(stream);
    for (int i = 0; i < options->region_count; i++) {
        ncclResult_t result = register_region(comm, options->regions[i].memory,
                                              options->regions[i].bytes, &comm->handles[i]);
        if (result != ncclSuccess)
            cm_error_set(why, "NCCL cannot register the buffers: %s. %s",
                         ncclGetErrorString(result), ncclGetLastError(comm->active));
        else if (!comm->handles[i])
            cm_error_set(why, "NCCL declined to register the buffers; see NCCL_LOCAL_REGISTER and "
                              "NCCL_CUMEM_ENABLE");
    }
    return !cm_error_is_set(why);
}

void cm_nccl_restore(struct cm_comm *base)
{
    struct cm_nccl *comm = (struct cm_nccl *)base;
    for (size_t i = 0; i < sizeof comm->handles / sizeof *comm->handles; i++) {
        if (comm->handles[i])
            deregister_region(comm, comm->handles[i]);
        comm->handles[i] = NULL;
    }
    restore_environment(comm);
    comm->active = comm->nccl;
}
