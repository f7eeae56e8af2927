/* In a build without cuDNN, so that asking for it gives the reason. */
#include "kernels/attention/attention.h"

static bool supports(const struct cm_attention *p, const struct cm_device_info *info,
                     struct cm_error *why)
{
    (void)p, (void)info;
    return cm_error_set(why, "this build has no cuDNN; configure it with --with-cudnn");
}

const struct cm_attention_impl cm_attention_cudnn = {{"cudnn", CM_CUDA}, supports};
