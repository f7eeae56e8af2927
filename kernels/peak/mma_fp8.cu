/* Always built for sm_89, whose GPUs otherwise run the code for sm_80. */
#include "kernels/peak/mma.cuh"

peak_kernel cm_peak_mma_fp8([[maybe_unused]] cm_dtype dtype)
{
#if CUDART_VERSION >= 12040
    return dtype == CM_FP8_E4M3 ? peak_mma<CM_FP8_E4M3> : peak_mma<CM_FP8_E5M2>;
#else
    return NULL;
#endif
}
