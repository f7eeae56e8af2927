/* For registry.c. */
#define CM_FABRIC_WORKLOADS(X)                                                                     \
    X(cm_latency_workload)                                                                         \
    X(cm_bandwidth_workload)                                                                       \
    X(cm_bidirectional_workload)                                                                   \
    X(cm_pair_scan_workload)                                                                       \
    X(cm_bisection_workload)                                                                       \
    X(cm_incast_workload)                                                                          \
    X(cm_congestion_workload)                                                                      \
    X(cm_halo_workload)
