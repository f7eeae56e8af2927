#define CM_MOE_WORKLOADS(X) X(cm_moe_workload)
