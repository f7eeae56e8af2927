#define CM_INFERENCE_WORKLOADS(X) X(cm_inference_step_workload)
