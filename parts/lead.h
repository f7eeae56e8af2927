#define CM_LEAD_WORKLOADS(X) X(cm_train_step_workload)
