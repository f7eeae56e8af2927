#ifndef CM_COMMS_H
#define CM_COMMS_H

#include <clustermark/comm.h>

extern const struct cm_comm_impl cm_comm_mpi, cm_comm_nccl;
/* Those of this build, ended by NULL. */
extern const struct cm_impl *const cm_comm_impls[];

#endif
