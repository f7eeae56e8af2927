/* For registry.c. */
#define CM_BASIC_WORKLOADS(X)                                                                      \
    X(cm_all_reduce_workload)                                                                      \
    X(cm_all_gather_workload)                                                                      \
    X(cm_reduce_scatter_workload)                                                                  \
    X(cm_broadcast_workload)                                                                       \
    X(cm_reduce_workload)                                                                          \
    X(cm_all_to_all_workload)                                                                      \
    X(cm_all_to_allv_workload)                                                                     \
    X(cm_gather_workload)                                                                          \
    X(cm_scatter_workload)                                                                         \
    X(cm_sendrecv_workload)                                                                        \
    X(cm_hypercube_workload)                                                                       \
    X(cm_barrier_workload)
