/* What a device says about itself. */
#include "tests/emulator/cudart/runtime.h"

const struct cudaDeviceProp *architecture_limits(void)
{
    static struct cudaDeviceProp limits;
    const struct node *node = node_get();
    size_t shared_bytes = (size_t)1024 * (node->architecture >= 90   ? 228
                                          : node->architecture == 89 ? 100
                                                                     : 164);
    if (limits.major)
        return &limits;
    limits = (struct cudaDeviceProp){
        .major = node->architecture / 10,
        .minor = node->architecture % 10,
        .totalGlobalMem = node->memory_bytes,
        .totalConstMem = 65536,
        .warpSize = 32,
        .maxThreadsPerBlock = 1024,
        .maxThreadsDim = {1024, 1024, 64},
        .maxGridSize = {INT32_MAX, 65535, 65535},
        .sharedMemPerBlock = 48 * 1024,
        .sharedMemPerBlockOptin = shared_bytes - 1024,
        .sharedMemPerMultiprocessor = shared_bytes,
        .reservedSharedMemPerBlock = 1024,
        .regsPerBlock = 65536,
        .regsPerMultiprocessor = 65536,
        .multiProcessorCount = NODE_SM_COUNT,
        .maxThreadsPerMultiProcessor = 2048,
        .maxBlocksPerMultiProcessor = 32,
        .l2CacheSize = NODE_L2_BYTES,
        .memoryBusWidth = 5120,
        .ECCEnabled = 1,
        .asyncEngineCount = 3,
        .concurrentKernels = 1,
        .canMapHostMemory = 1,
        .unifiedAddressing = 1,
        .streamPrioritiesSupported = 1,
    };
    snprintf(limits.name, sizeof limits.name, "%s", node->gpu_name);
    return &limits;
}

static cudaError_t enter_device(int device, const struct node_gpu **gpu)
{
    cudaError_t error = enter_driver();
    const struct node *node = node_get();
    if (error || device < 0 || device >= node->device_count)
        return error ? error : cudaErrorInvalidDevice;
    *gpu = &node->gpus[node->gpu_of_device[device]];
    return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *properties, int device)
{
    const struct node_gpu *gpu;
    cudaError_t error = enter_device(device, &gpu);
    if (error)
        return leave(error);
    *properties = *architecture_limits();
    memcpy(properties->uuid.bytes, gpu->uuid, sizeof gpu->uuid);
    properties->pciDomainID = gpu->pci_domain;
    properties->pciBusID = gpu->pci_bus;
    properties->pciDeviceID = gpu->pci_device;
    return leave(cudaSuccess);
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int device)
{
    const struct node_gpu *gpu;
    cudaError_t error = enter_device(device, &gpu);
    if (!error && (length <= 0 || snprintf(text, length, "%s", gpu->pci_bus_id) >= length))
        error = cudaErrorInvalidValue;
    return leave(error);
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device)
{
    struct cudaDeviceProp properties = {0};
    cudaError_t error = cudaGetDeviceProperties(&properties, device);
    if (error)
        return error;
    const struct {
        enum cudaDeviceAttr attribute;
        size_t value;
    } answers[] = {
        {cudaDevAttrMaxThreadsPerBlock, properties.maxThreadsPerBlock},
        {cudaDevAttrMaxBlockDimX, properties.maxThreadsDim[0]},
        {cudaDevAttrMaxBlockDimY, properties.maxThreadsDim[1]},
        {cudaDevAttrMaxBlockDimZ, properties.maxThreadsDim[2]},
        {cudaDevAttrMaxGridDimX, properties.maxGridSize[0]},
        {cudaDevAttrMaxGridDimY, properties.maxGridSize[1]},
        {cudaDevAttrMaxGridDimZ, properties.maxGridSize[2]},
        {cudaDevAttrMaxSharedMemoryPerBlock, properties.sharedMemPerBlock},
        {cudaDevAttrMaxSharedMemoryPerBlockOptin, properties.sharedMemPerBlockOptin},
        {cudaDevAttrMaxSharedMemoryPerMultiprocessor, properties.sharedMemPerMultiprocessor},
        {cudaDevAttrReservedSharedMemoryPerBlock, properties.reservedSharedMemPerBlock},
        {cudaDevAttrWarpSize, properties.warpSize},
        {cudaDevAttrMaxRegistersPerBlock, properties.regsPerBlock},
        {cudaDevAttrMaxRegistersPerMultiprocessor, properties.regsPerMultiprocessor},
        {cudaDevAttrMultiProcessorCount, properties.multiProcessorCount},
        {cudaDevAttrMaxThreadsPerMultiProcessor, properties.maxThreadsPerMultiProcessor},
        {cudaDevAttrMaxBlocksPerMultiprocessor, properties.maxBlocksPerMultiProcessor},
        {cudaDevAttrComputeCapabilityMajor, properties.major},
        {cudaDevAttrComputeCapabilityMinor, properties.minor},
        {cudaDevAttrL2CacheSize, properties.l2CacheSize},
        {cudaDevAttrGlobalMemoryBusWidth, properties.memoryBusWidth},
        {cudaDevAttrPciDomainId, properties.pciDomainID},
        {cudaDevAttrPciBusId, properties.pciBusID},
        {cudaDevAttrPciDeviceId, properties.pciDeviceID},
        {cudaDevAttrEccEnabled, properties.ECCEnabled},
        {cudaDevAttrAsyncEngineCount, properties.asyncEngineCount},
        {cudaDevAttrUnifiedAddressing, properties.unifiedAddressing},
        {cudaDevAttrIntegrated, properties.integrated},
        {cudaDevAttrClockRate, node_get()->sm_clock_khz},
        {cudaDevAttrMemoryClockRate, node_get()->memory_clock_khz},
        {cudaDevAttrComputeMode, cudaComputeModeDefault},
    };
    for (size_t i = 0; i < sizeof answers / sizeof *answers; i++) {
        if (answers[i].attribute == attribute) {
            *value = (int)answers[i].value;
            return cudaSuccess;
        }
    }
    node_fatal("cudaDeviceGetAttribute: attribute %d is not modelled", attribute);
}
