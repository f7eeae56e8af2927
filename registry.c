/* Every workload, in the order of `clustermark list`. */
#include "collectives/comm/comms.h"

#define WORKLOADS(X)                                                                               \
    X(cm_gemm_workload)                                                                            \
    X(cm_attention_workload)                                                                       \
    X(cm_stream_workload)                                                                          \
    X(cm_all_reduce_workload)                                                                      \
    X(cm_all_gather_workload)                                                                      \
    X(cm_reduce_scatter_workload)                                                                  \
    X(cm_sendrecv_workload)                                                                        \
    X(cm_pipelined_gemm_workload)                                                                  \
    X(cm_ring_attention_workload)

#define DECLARE(workload) extern const struct cm_workload workload;
#define ADDRESS(workload) &(workload),

WORKLOADS(DECLARE)

static const struct cm_workload *const workloads[] = {WORKLOADS(ADDRESS) NULL};

const struct cm_registry cm_registry = {workloads, cm_comm_impls};
