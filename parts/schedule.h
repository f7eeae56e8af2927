#define CM_SCHEDULE_WORKLOADS(X) X(cm_pipeline_workload)
