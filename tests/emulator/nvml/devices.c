/* Initialisation, and finding and identifying devices. */
#include "api.h"

#include "tests/emulator/node/node.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A handle's place in the array is its physical index. */
static struct nvml_device {
    char unused;
} devices[NODE_MAX_GPUS];

static atomic_int users;

enum nvml_status nvmlInit_v2(void)
{
    if (!node_get()->has_driver)
        return NVML_ERROR_DRIVER_NOT_LOADED;
    users++;
    return NVML_SUCCESS;
}

enum nvml_status nvmlShutdown(void)
{
    int before = users;
    while (before > 0)
        if (atomic_compare_exchange_weak(&users, &before, before - 1))
            return NVML_SUCCESS;
    return NVML_ERROR_UNINITIALIZED;
}

const char *nvmlErrorString(enum nvml_status status)
{
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
        [NVML_ERROR_DRIVER_NOT_LOADED] = "Driver Not Loaded",
        [NVML_ERROR_GPU_IS_LOST] = "GPU is lost",
        [NVML_ERROR_ARGUMENT_VERSION_MISMATCH] = "Argument Version Mismatch",
    };
    bool known = (unsigned)status < sizeof texts / sizeof *texts && texts[status];
    return known ? texts[status] : "Unknown Error";
}

static enum nvml_status begin_call(bool arguments_valid)
{
    if (users == 0)
        return NVML_ERROR_UNINITIALIZED;
    return arguments_valid ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
}

enum nvml_status begin_query(const struct nvml_device *device, const void *output, int *gpu)
{
    *gpu = 0;
    while (*gpu < node_get()->gpu_count && device != &devices[*gpu])
        ++*gpu;
    return begin_call(output && *gpu < node_get()->gpu_count);
}

static enum nvml_status copy_text(char *output, unsigned size, const char *text)
{
    if (strlen(text) >= size)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    memcpy(output, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

enum nvml_status nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    enum nvml_status status = begin_call(version);
    return status ? status : copy_text(version, size, node_get()->driver);
}

enum nvml_status nvmlDeviceGetCount_v2(unsigned *count)
{
    enum nvml_status status = begin_call(count);
    if (!status)
        *count = node_get()->present_count;
    return status;
}

static enum nvml_status give_handle(int gpu, struct nvml_device **device)
{
    if (node_get()->gpus[gpu].missing)
        return NVML_ERROR_NOT_FOUND;
    if (node_get()->gpus[gpu].launches_before_loss == 0)
        return NVML_ERROR_GPU_IS_LOST;
    *device = &devices[gpu];
    return NVML_SUCCESS;
}

/* Rotated by one, so that with several GPUs no index names the GPU that it does in CUDA. */
enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device)
{
    unsigned count = node_get()->present_count;
    enum nvml_status status = begin_call(device && index < count);
    return status ? status
                  : give_handle(node_get()->present[index + 1 < count ? index + 1 : 0], device);
}

enum nvml_status nvmlDeviceGetIndex(struct nvml_device *device, unsigned *index)
{
    int gpu;
    enum nvml_status status = begin_query(device, index, &gpu);
    const struct node *node = node_get();
    for (int i = 0; !status && i < node->present_count; i++)
        if (node->present[i] == gpu)
            *index = (i > 0 ? i : node->present_count) - 1;
    return status;
}

struct pci_address {
    unsigned domain, bus, device, function;
};

/* Takes domain:bus:device.function, with the domain or the function left out. */
static bool parse_address(const char *text, struct pci_address *address)
{
    unsigned parts[4] = {0};
    char separators[5] = "";
    for (int i = 0; i < 4; i++) {
        char *end;
        parts[i] = strtoul(text, &end, 16);
        if (end == text)
            return false;
        separators[i] = *end;
        if (!*end)
            break;
        text = end + 1;
    }
    if (!strcmp(separators, ":."))
        *address = (struct pci_address){0, parts[0], parts[1], parts[2]};
    else
        *address = (struct pci_address){parts[0], parts[1], parts[2], parts[3]};
    return !strcmp(separators, ":.") || !strcmp(separators, "::") || !strcmp(separators, "::.");
}

enum nvml_status nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, struct nvml_device **device)
{
    struct pci_address address = {0};
    enum nvml_status status = begin_call(device && bus_id && parse_address(bus_id, &address));
    if (status)
        return status;
    for (int i = 0; i < node_get()->gpu_count; i++) {
        const struct node_gpu *gpu = &node_get()->gpus[i];
        struct pci_address own = {gpu->pci_domain, gpu->pci_bus, gpu->pci_device, 0};
        if (!memcmp(&own, &address, sizeof own))
            return give_handle(i, device);
    }
    return NVML_ERROR_NOT_FOUND;
}

enum nvml_status nvmlDeviceGetHandleByUUID(const char *uuid, struct nvml_device **device)
{
    enum nvml_status status = begin_call(device && uuid);
    if (status)
        return status;
    for (int i = 0; i < node_get()->gpu_count; i++)
        if (!strcmp(uuid, node_get()->gpus[i].uuid_text))
            return give_handle(i, device);
    return NVML_ERROR_NOT_FOUND;
}

enum nvml_status nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size)
{
    int gpu;
    enum nvml_status status = begin_query(device, name, &gpu);
    return status ? status : copy_text(name, size, node_get()->gpu_name);
}

enum nvml_status nvmlDeviceGetUUID(struct nvml_device *device, char *uuid, unsigned size)
{
    int gpu;
    enum nvml_status status = begin_query(device, uuid, &gpu);
    return status ? status : copy_text(uuid, size, node_get()->gpus[gpu].uuid_text);
}

enum nvml_status nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci_info *info)
{
    enum { NVIDIA = 0x10de, A100 = 0x20b2, H100 = 0x2330 };
    int index;
    enum nvml_status status = begin_query(device, info, &index);
    if (status)
        return status;
    const struct node_gpu *gpu = &node_get()->gpus[index];
    *info = (struct nvml_pci_info){
        .domain = gpu->pci_domain,
        .bus = gpu->pci_bus,
        .device = gpu->pci_device,
        .device_id = (node_get()->architecture == 80 ? A100 : H100) << 16 | NVIDIA,
        .subsystem_id = NVIDIA,
    };
    snprintf(info->short_bus_id, sizeof info->short_bus_id, "%s", gpu->pci_bus_id);
    snprintf(info->bus_id, sizeof info->bus_id, "0000%s", gpu->pci_bus_id);
    return NVML_SUCCESS;
}
