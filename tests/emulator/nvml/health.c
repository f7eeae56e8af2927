/* Settings, links and errors. A counter that a fault drives rises each time that it is read. */
#include "health.h"

#include "tests/emulator/node/node.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { MOST_NVLINKS = 36, NVLINK_COUNTERS = 5, NVLINK_REPLAYS = 0 };
enum { CORRECTED, UNCORRECTED, ECC_TYPES };
enum { NVLINK_COUNT_FIELD = 91, NVLINK_REPLAY_FIELD = 161, NVLINK_CRC_FIELD = 163 };

static struct {
    atomic_uint pcie_replays, nvlink_errors, ecc_corrected;
} counters[NODE_MAX_GPUS];

/* A faulty GPU's counter rises each time that it is read. */
static unsigned read_counter(atomic_uint *counter, bool faulty)
{
    unsigned rise = 100 * faulty;
    return atomic_fetch_add(counter, rise) + rise;
}

static const struct node_gpu *gpu_at(int index)
{
    return &node_get()->gpus[index];
}

static bool is_set(const char *name)
{
    const char *value = getenv(name);
    return value && *value;
}

static enum nvml_status begin(const struct nvml_device *device, const void *output, int *gpu)
{
    enum nvml_status status = begin_query(device, output, gpu);
    if (!status && !output)
        return NVML_ERROR_INVALID_ARGUMENT;
    return !status && is_set("EMULATOR_NVML_SPARSE") ? NVML_ERROR_NOT_SUPPORTED : status;
}

static enum nvml_status give(enum nvml_status status, unsigned *output, unsigned value)
{
    if (!status)
        *output = value;
    return status;
}

enum nvml_status nvmlDeviceGetPowerManagementDefaultLimit(struct nvml_device *device,
                                                          unsigned *milliwatts)
{
    int gpu;
    return give(begin(device, milliwatts, &gpu), milliwatts, 1000 * node_get()->power_limit_w);
}

enum nvml_status nvmlDeviceGetDefaultApplicationsClock(struct nvml_device *device, int clock,
                                                       unsigned *megahertz)
{
    int gpu;
    enum nvml_status status = begin(device, megahertz, &gpu);
    if (!status && (clock < NVML_CLOCK_GRAPHICS || clock > NVML_CLOCK_VIDEO))
        return NVML_ERROR_INVALID_ARGUMENT;
    const struct node *node = node_get();
    return give(status, megahertz,
                (clock == NVML_CLOCK_MEM ? node->memory_clock_khz : node->sm_clock_khz) / 1000);
}

enum nvml_status nvmlDeviceGetApplicationsClock(struct nvml_device *device, int clock,
                                                unsigned *megahertz)
{
    int gpu;
    enum nvml_status status = begin(device, megahertz, &gpu);
    if (!status)
        status = nvmlDeviceGetDefaultApplicationsClock(device, clock, megahertz);
    if (!status && clock != NVML_CLOCK_MEM)
        *megahertz = gpu_at(gpu)->application_clock_mhz;
    return status;
}

enum nvml_status nvmlDeviceGetCurrPcieLinkWidth(struct nvml_device *device, unsigned *lanes)
{
    int gpu;
    enum nvml_status status = begin(device, lanes, &gpu);
    return status ? status : give(status, lanes, gpu_at(gpu)->pcie_width);
}

enum nvml_status nvmlDeviceGetMaxPcieLinkWidth(struct nvml_device *device, unsigned *lanes)
{
    int gpu;
    return give(begin(device, lanes, &gpu), lanes, NODE_PCIE_WIDTH);
}

/* The link idles at the first generation until this process has given the GPU work. */
enum nvml_status nvmlDeviceGetCurrPcieLinkGeneration(struct nvml_device *device,
                                                     unsigned *generation)
{
    int gpu;
    enum nvml_status status = begin(device, generation, &gpu);
    double (*busy_seconds)(int) = dlsym(RTLD_DEFAULT, "emulator_busy_seconds");
    if (!status)
        *generation = busy_seconds && busy_seconds(gpu) > 0 ? gpu_at(gpu)->pcie_generation : 1;
    return status;
}

enum nvml_status nvmlDeviceGetMaxPcieLinkGeneration(struct nvml_device *device,
                                                    unsigned *generation)
{
    int gpu;
    return give(begin(device, generation, &gpu), generation, node_get()->pcie_generation);
}

enum nvml_status nvmlDeviceGetPcieReplayCounter(struct nvml_device *device, unsigned *replays)
{
    int gpu;
    enum nvml_status status = begin(device, replays, &gpu);
    if (!status)
        *replays = read_counter(&counters[gpu].pcie_replays, gpu_at(gpu)->replays_on_pcie);
    return status;
}

enum nvml_status nvmlDeviceGetC2cModeInfoV(struct nvml_device *device, unsigned *enabled)
{
    int gpu;
    enum nvml_status status = begin(device, enabled, &gpu);
    return give(!status && !is_set("EMULATOR_NVML_C2C") ? NVML_ERROR_NOT_SUPPORTED : status,
                enabled, 1);
}

static enum nvml_status begin_link(const struct nvml_device *device, unsigned link,
                                   const void *output, int *gpu)
{
    enum nvml_status status = begin(device, output, gpu);
    if (status || link < node_get()->nvlinks)
        return status;
    return link < MOST_NVLINKS ? NVML_ERROR_NOT_SUPPORTED : NVML_ERROR_INVALID_ARGUMENT;
}

enum nvml_status nvmlDeviceGetNvLinkState(struct nvml_device *device, unsigned link,
                                          unsigned *active)
{
    int gpu;
    enum nvml_status status = begin_link(device, link, active, &gpu);
    return status ? status : give(status, active, link >= gpu_at(gpu)->nvlinks_down);
}

/* Only the last link errs, and only by replaying. */
static unsigned link_errors(int gpu, unsigned link, bool replays)
{
    if (!replays || link + 1 != node_get()->nvlinks)
        return 0;
    return read_counter(&counters[gpu].nvlink_errors, gpu_at(gpu)->errs_on_nvlink);
}

/* The A100 has this call and the H100 the fields, so that a program needs both. */
enum nvml_status nvmlDeviceGetNvLinkErrorCounter(struct nvml_device *device, unsigned link,
                                                 int counter, unsigned long long *errors)
{
    int gpu;
    enum nvml_status status = begin_link(device, link, errors, &gpu);
    if (status || node_get()->architecture != 80)
        return status ? status : NVML_ERROR_NOT_SUPPORTED;
    if (counter < 0 || counter >= NVLINK_COUNTERS)
        return NVML_ERROR_INVALID_ARGUMENT;
    *errors = link_errors(gpu, link, counter == NVLINK_REPLAYS);
    return NVML_SUCCESS;
}

void read_link_field(struct nvml_field *field, int gpu)
{
    const struct node *node = node_get();
    if (is_set("EMULATOR_NVML_SPARSE"))
        return;
    if (field->id == NVLINK_COUNT_FIELD) {
        field->status = NVML_SUCCESS;
        field->type = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.narrow = node->nvlinks;
    } else if (field->id >= NVLINK_REPLAY_FIELD && field->id <= NVLINK_CRC_FIELD &&
               field->scope < node->nvlinks && node->architecture != 80) {
        field->status = NVML_SUCCESS;
        field->type = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->value.wide = link_errors(gpu, field->scope, field->id == NVLINK_REPLAY_FIELD);
    }
}

enum nvml_status nvmlDeviceGetEccMode(struct nvml_device *device, unsigned *current,
                                      unsigned *pending)
{
    int gpu;
    return give(give(begin(device, pending ? current : NULL, &gpu), current, 1), pending, 1);
}

enum nvml_status nvmlDeviceGetTotalEccErrors(struct nvml_device *device, int type, int counter,
                                             unsigned long long *errors)
{
    enum { VOLATILE, AGGREGATE, EARLIER_ERRORS = 7 };
    int gpu;
    enum nvml_status status = begin(device, errors, &gpu);
    if (status || type < 0 || type >= ECC_TYPES || counter < VOLATILE || counter > AGGREGATE)
        return status ? status : NVML_ERROR_INVALID_ARGUMENT;
    if (type == CORRECTED)
        *errors = read_counter(&counters[gpu].ecc_corrected, gpu_at(gpu)->corrects_errors);
    else
        *errors = gpu_at(gpu)->uncorrected_errors;
    *errors += counter == AGGREGATE ? EARLIER_ERRORS : 0;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetRemappedRows(struct nvml_device *device, unsigned *corrected,
                                           unsigned *uncorrected, unsigned *pending,
                                           unsigned *failed)
{
    int index;
    enum nvml_status status =
        begin(device, corrected && uncorrected && pending ? failed : NULL, &index);
    if (status || gpu_at(index)->partitioned)
        return status ? status : NVML_ERROR_NOT_SUPPORTED;
    const struct node_gpu *gpu = gpu_at(index);
    *corrected = *pending = gpu->remap_pending;
    *uncorrected = 8 * gpu->remap_failed;
    *failed = gpu->remap_failed;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetMigMode(struct nvml_device *device, unsigned *current,
                                      unsigned *pending)
{
    int gpu;
    enum nvml_status status = begin(device, pending ? current : NULL, &gpu);
    if (!status)
        *current = *pending = gpu_at(gpu)->partitioned;
    return status;
}
