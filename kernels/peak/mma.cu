#include "kernels/peak/mma.cuh"

/* Hopper and the data centres' Blackwell have faster instructions, and none for fp8 in mma.sync. */
static bool has_only_mma(const cm_device_info *info)
{
    return info->capability < 90 || info->capability / 10 == 12;
}

static bool supports(const cm_device_info *info, cm_dtype dtype, cm_peak_tile *tile, cm_error *why)
{
    int major = info->capability / 10, minor = info->capability % 10;
    if (dtype == CM_FP32)
        return cm_error_set(why, "tensor cores have no fp32; impl=fma has");
    if (dtype == CM_FP64 && !cm_has_fp64_tensor_cores(info))
        return cm_error_set(why, "compute capability %d.%d has no tensor cores for fp64", major,
                            minor);
    if (cm_dtype_is_fp8(dtype) && info->capability < 89)
        return cm_error_set(why, "fp8 needs compute capability 8.9, not %d.%d", major, minor);
    if (cm_dtype_is_fp8(dtype) && !has_only_mma(info))
        return cm_error_set(why, "on compute capability %d.%d, mma.sync computes fp8 as fp16",
                            major, minor);
    if (cm_dtype_is_fp8(dtype) && !cm_peak_mma_fp8(dtype))
        return cm_error_set(why, "mma.sync has fp8 from CUDA 12.4 on, and this build is older");
    /* On 12.x, fp8 may be faster in the form that takes block scales. */
    bool is_limit = dtype == CM_FP64 || (cm_dtype_is_fp8(dtype) ? major == 8 : has_only_mma(info));
    *tile = {MMA_ROWS, mma_columns(dtype), depth_of(dtype), MMA_PAIRS, MMA_THREADS / 32, is_limit};
    return true;
}

static peak_kernel kernel_for(const cm_device_info *info, cm_dtype dtype)
{
    switch (dtype) {
    case CM_FP64:
        return info->capability == 90 ? cm_peak_mma_hopper_fp64() : peak_mma<CM_FP64>;
    case CM_TF32:
        return peak_mma<CM_TF32>;
    case CM_FP16:
        return peak_mma<CM_FP16>;
    case CM_BF16:
        return peak_mma<CM_BF16>;
    case CM_INT8:
        return peak_mma<CM_INT8>;
    default:
        return cm_peak_mma_fp8(dtype);
    }
}

static void launch(cm_stream *stream, const cm_peak_problem *p)
{
    peak_kernel kernel = kernel_for(&stream->device->info, p->dtype);
    kernel<<<p->units, MMA_THREADS, 0, (cudaStream_t)stream->native>>>(*p);
    cm_cuda_check(stream->device, cudaGetLastError(), "the peak kernel");
}

const cm_peak_impl cm_peak_mma = {{"mma", CM_CUDA, NULL, NULL, true}, supports, launch};
