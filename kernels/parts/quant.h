#define CM_QUANT_WORKLOADS(X) X(cm_quant_gemm_workload)
