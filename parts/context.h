#define CM_CONTEXT_WORKLOADS(X) X(cm_ulysses_attention_workload)
