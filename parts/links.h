#define CM_LINKS_WORKLOADS(X) X(cm_summa_workload) X(cm_offload_workload)
