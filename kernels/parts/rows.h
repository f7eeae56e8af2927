#define CM_ROWS_WORKLOADS(X)                                                                       \
    X(cm_rmsnorm_workload)                                                                         \
    X(cm_softmax_workload)                                                                         \
    X(cm_swiglu_workload)                                                                          \
    X(cm_rope_workload)                                                                            \
    X(cm_cross_entropy_workload)                                                                   \
    X(cm_embedding_workload)                                                                       \
    X(cm_adamw_workload)                                                                           \
    X(cm_fusion_workload)
