extern "C" {
#include "kernels/attention/attention.h"
}

static bool supports(const cm_attention *, const cm_device_info *, cm_error *why)
{
    return cm_error_set(why, "not written yet");
}

const cm_attention_impl cm_attention_wgmma = {
    {"wgmma", CM_CUDA, NULL, NULL, true}, supports, NULL, NULL, NULL, NULL};
