#include "config.h"

#include "collectives/comm/comms.h"

enum { NCCL, MPI, STAGED };
const char *const cm_comm_names[] = {"nccl", "mpi", "staged", NULL};

const struct cm_impl *const cm_comm_impls[] = {
    &cm_comm_mpi.impl,
#ifdef HAVE_NCCL
    &cm_comm_nccl.impl,
#endif
    NULL,
};

const struct cm_impl *const cm_collective_impls[] = {
    &cm_comm_mpi.impl,
#if defined HAVE_NCCL
    &cm_comm_nccl.impl,
#elif defined HAVE_CUDA
    &cm_comm_mpi_staged.impl,
#endif
    NULL,
};

/* NULL where this build lacks it. */
static const struct cm_comm_impl *gpu_comm(int64_t choice, const struct cm_call *call)
{
#ifdef HAVE_NCCL
    if (choice == NCCL)
        return &cm_comm_nccl;
#endif
#ifdef HAVE_CUDA
    if (choice != NCCL)
        return choice == MPI && cm_mpi_cuda_can(call) ? &cm_comm_mpi_cuda : &cm_comm_mpi_staged;
#endif
    (void)choice;
    (void)call;
    return NULL;
}

bool cm_choose_comm(struct cm_case *c, const struct cm_call *call)
{
    int64_t choice = cm_param(c, "comm");
    if (c->impl->backend != c->info->backend)
        return false; /* The runner has said so. */
    if (c->info->backend == CM_CPU) {
        if (choice != MPI)
            cm_skip(c, "comm=%s needs the cuda back end", cm_comm_names[choice]);
        return choice == MPI;
    }
    const struct cm_comm_impl *impl = gpu_comm(choice, call);
    if (impl)
        c->impl = &impl->impl;
    else
        cm_skip(c, "this build has no NCCL; see configure's summary, or give comm=mpi");
    return impl;
}
