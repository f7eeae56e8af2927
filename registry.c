/* Every workload, in the order of `clustermark list`. */
#include "collectives/basic/workloads.h"
#include "collectives/comm/comms.h"
#include "collectives/fabric/workloads.h"

#define WORKLOADS(X)                                                                               \
    X(cm_gemm_workload)                                                                            \
    X(cm_quant_gemm_workload)                                                                      \
    X(cm_attention_workload)                                                                       \
    X(cm_decode_attention_workload)                                                                \
    X(cm_rmsnorm_workload)                                                                         \
    X(cm_softmax_workload)                                                                         \
    X(cm_swiglu_workload)                                                                          \
    X(cm_rope_workload)                                                                            \
    X(cm_cross_entropy_workload)                                                                   \
    X(cm_embedding_workload)                                                                       \
    X(cm_adamw_workload)                                                                           \
    X(cm_fusion_workload)                                                                          \
    X(cm_peak_workload)                                                                            \
    X(cm_stream_workload)                                                                          \
    X(cm_memory_latency_workload)                                                                  \
    X(cm_host_copy_workload)                                                                       \
    X(cm_launch_workload)                                                                          \
    X(cm_power_step_workload)                                                                      \
    CM_BASIC_WORKLOADS(X)                                                                          \
    CM_FABRIC_WORKLOADS(X)                                                                         \
    X(cm_soak_workload)                                                                            \
    X(cm_pipelined_gemm_workload)                                                                  \
    X(cm_ring_attention_workload)                                                                  \
    X(cm_ulysses_attention_workload)                                                               \
    X(cm_summa_workload)                                                                           \
    X(cm_offload_workload)                                                                         \
    X(cm_moe_workload)                                                                             \
    X(cm_pipeline_workload)                                                                        \
    X(cm_train_step_workload)                                                                      \
    X(cm_inference_step_workload)

#define DECLARE(workload) extern const struct cm_workload workload;
#define ADDRESS(workload) &(workload),

WORKLOADS(DECLARE)

static const struct cm_workload *const workloads[] = {WORKLOADS(ADDRESS) NULL};

const struct cm_registry cm_registry = {workloads, cm_comm_impls};
