/* Every workload, in the order of `clustermark list`. */
#include "collectives/basic/workloads.h"
#include "collectives/comm/comms.h"
#include "collectives/fabric/workloads.h"
#include "kernels/parts/decode.h"
#include "kernels/parts/device.h"
#include "kernels/parts/quant.h"
#include "kernels/parts/rows.h"

#define WORKLOADS(X)                                                                               \
    X(cm_gemm_workload)                                                                            \
    X(cm_attention_workload)                                                                       \
    CM_QUANT_WORKLOADS(X)                                                                          \
    CM_DECODE_WORKLOADS(X)                                                                         \
    CM_ROWS_WORKLOADS(X)                                                                           \
    CM_DEVICE_WORKLOADS(X)                                                                         \
    X(cm_stream_workload)                                                                          \
    X(cm_host_copy_workload)                                                                       \
    X(cm_power_step_workload)                                                                      \
    CM_BASIC_WORKLOADS(X)                                                                          \
    CM_FABRIC_WORKLOADS(X)                                                                         \
    X(cm_soak_workload)                                                                            \
    X(cm_pipelined_gemm_workload)                                                                  \
    X(cm_ring_attention_workload)

#define DECLARE(workload) extern const struct cm_workload workload;
#define ADDRESS(workload) &(workload),

WORKLOADS(DECLARE)

static const struct cm_workload *const workloads[] = {WORKLOADS(ADDRESS) NULL};

const struct cm_registry cm_registry = {workloads, cm_comm_impls};
