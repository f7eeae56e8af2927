/* What the files of the NCCL communicator share. */
#ifndef CM_NCCL_COMM_H
#define CM_NCCL_COMM_H

#include "collectives/comm/calls.h"
#include "collectives/comm/comms.h"

#include <cuda_runtime_api.h>
#include <nccl.h>

/* NCCL reads its algorithm and protocol from the environment, as it makes a communicator. */
enum { CM_NCCL_ALGO, CM_NCCL_PROTO, CM_NCCL_CHOICES };

struct cm_nccl {
    struct cm_comm base;
    ncclComm_t nccl;
    ncclComm_t active;             /* for all but the barrier: `nccl`, or `chosen` */
    ncclComm_t plain;              /* for the barrier: `nccl`, or one made without NCCL_ALGO */
    void *token;                   /* a word of device memory, for the barrier */
    struct cm_transfer *transfers; /* two for each rank */

    /* The same ranks with the latest choices, kept for the next case; and a call that they refused.
     */
    ncclComm_t chosen;
    const char *choices[CM_NCCL_CHOICES];
    struct cm_call refused;
    struct cm_error refusal;

    /* To be undone by `restore`. */
    bool environment_changed;
    char *saved_environment[CM_NCCL_CHOICES];
    enum cm_registration registration;
    void *handles[2];
};

/* Whether both the header and the loaded library are of this version or later, such as 22803. */
bool cm_nccl_has(int version);

/* Waits while a call is in progress, as on a communicator that the user has made non-blocking. */
ncclResult_t cm_nccl_settle(ncclComm_t, ncclResult_t);
/* The same, and an error ends the job. */
void cm_nccl_complete(ncclComm_t, ncclResult_t, const char *call);
#define COMPLETE(comm, function, ...) cm_nccl_complete(comm, function(__VA_ARGS__), #function)

/* NULL for a negative colour. */
ncclComm_t cm_nccl_split(ncclComm_t, int colour, int key);
void cm_nccl_destroy(ncclComm_t);

/* Enqueues the call on the active communicator. `*name` is the function whose result this is. */
ncclResult_t cm_nccl_issue(struct cm_nccl *, cudaStream_t, const struct cm_call *,
                           const char **name);

/* Entries of struct cm_comm_impl. */
void cm_nccl_collective(struct cm_comm *, struct cm_stream *, const struct cm_call *);
void cm_nccl_exchange(struct cm_comm *, struct cm_stream *, const struct cm_transfer *, int count,
                      enum cm_urgency);
bool cm_nccl_supports(const struct cm_call *, const struct cm_comm_options *,
                      const struct cm_device_info *, struct cm_error *why);
bool cm_nccl_configure(struct cm_comm *, struct cm_stream *, const struct cm_call *,
                       const struct cm_comm_options *, struct cm_error *why);
void cm_nccl_restore(struct cm_comm *);
extern const struct cm_allocator cm_nccl_allocator;

#endif
