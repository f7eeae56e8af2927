#ifndef CM_COMMS_H
#define CM_COMMS_H

#include <clustermark/comm.h>

/* MPI between CPUs; then, between GPUs, NCCL, CUDA-aware MPI, and MPI through host memory. */
extern const struct cm_comm_impl cm_comm_mpi, cm_comm_nccl, cm_comm_mpi_cuda, cm_comm_mpi_staged;
/* Each back end's own, as far as this build has them. Ended by NULL. */
extern const struct cm_impl *const cm_comm_impls[];

/* A workload with this parameter has cm_collective_impls, and its `plan` calls cm_choose_comm. */
#define CM_COMM_PARAM                                                                              \
    {                                                                                              \
        "comm", CM_CHOICE, "mpi", "nccl",                                                          \
            "on GPUs mpi is CUDA-aware if it can be, and else staged through the host",            \
            cm_comm_names                                                                          \
    }
extern const char *const cm_comm_names[];
extern const struct cm_impl *const cm_collective_impls[];

/*
 * Sets the case's implementation to suit `comm` and the call, which is NULL for exchanges. False if
 * the case is skipped.
 */
bool cm_choose_comm(struct cm_case *, const struct cm_call *);

/* Whether MPI is up and takes device pointers, for a call that it has the type and operator for. */
bool cm_mpi_cuda_can(const struct cm_call *);

#endif
