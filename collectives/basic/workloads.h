/* For registry.c. */
#define CM_BASIC_WORKLOADS(X)                                                                      \
    X(cm_all_reduce_workload)                                                                      \
    X(cm_all_gather_workload)                                                                      \
    X(cm_reduce_scatter_workload)                                                                  \
    X(cm_sendrecv_workload)
