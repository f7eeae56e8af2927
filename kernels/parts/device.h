#define CM_DEVICE_WORKLOADS(X)                                                                     \
    X(cm_peak_workload) X(cm_memory_latency_workload) X(cm_launch_workload)
