/* What the tensor-core kernels ask of the GPU before they launch. A failure is the device's error.
 */
#ifndef CM_PLANNING_CUH
#define CM_PLANNING_CUH

extern "C" {
#include <clustermark/workload.h>
}

static inline bool is_16_bit(cm_dtype dtype, const char *kernel, cm_error *why)
{
    return dtype == CM_FP16 || dtype == CM_BF16 ||
           cm_error_set(why, "%s has fp16 and bf16, not %s", kernel, cm_dtype_names[dtype]);
}

static inline int attribute_of(cm_device *device, cudaDeviceAttr attribute)
{
    int ordinal, value = 0;
    if (cm_cuda_check(device, cudaGetDevice(&ordinal), "cudaGetDevice"))
        cm_cuda_check(device, cudaDeviceGetAttribute(&value, attribute, ordinal),
                      "cudaDeviceGetAttribute");
    return value;
}

/* The limit is the kernel's and not the plan's, so all plans of a kernel must ask for the same. */
template <typename Arguments>
static void allow_shared_memory(cm_device *device, void (*kernel)(Arguments), int bytes)
{
    cm_cuda_check(device,
                  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
                  "cudaFuncSetAttribute");
}

/*
 * Zeros, which each launch must leave so; a workspace need not keep its contents between launches.
 * The case owns them. NULL if it has failed.
 */
static inline unsigned *new_counters(cm_case *c, int count)
{
    struct owned {
        cm_device *device;
        void *memory;
    } *own = (owned *)cm_host_alloc(c, 1, sizeof *own);
    if (!own)
        return NULL;
    cm_device *device = c->stream->device;
    *own = {device, device->ops->allocate(device, count * sizeof(unsigned))};
    if (!own->memory) {
        cm_fail(c, "no device memory is left for a kernel's counters");
        return NULL;
    }
    auto release = [](void *object) {
        const owned *it = (const owned *)object;
        it->device->ops->release_memory(it->device, it->memory);
    };
    cm_defer(c, release, own);
    device->ops->set(c->stream, own->memory, 0, count * sizeof(unsigned));
    device->ops->drain(c->stream);
    return (unsigned *)own->memory;
}

#endif
