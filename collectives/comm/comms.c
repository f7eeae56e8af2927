#include "config.h"

#include "collectives/comm/comms.h"

const struct cm_impl *const cm_comm_impls[] = {
    &cm_comm_mpi.impl,
#ifdef HAVE_NCCL
    &cm_comm_nccl.impl,
#endif
    NULL,
};
