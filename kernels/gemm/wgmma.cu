extern "C" {
#include "kernels/gemm/gemm.h"
}

static bool supports(const cm_gemm *, const cm_device_info *, cm_error *why)
{
    return cm_error_set(why, "not written yet");
}

const cm_gemm_impl cm_gemm_wgmma = {{"wgmma", CM_CUDA, NULL, NULL, true}, supports, 0, NULL, NULL};
