#include "kernels/attention/attention.h"

static bool supports(const struct cm_attention *p, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)p, (void)info;
    return cm_error_set(why, "not written yet");
}

const struct cm_attention_impl cm_attention_cudnn = {{"cudnn", CM_CUDA}, supports};
