#define CM_DECODE_WORKLOADS(X) X(cm_decode_attention_workload)
