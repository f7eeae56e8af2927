/* Power, energy, clocks and temperatures. Each GPU has its own figures, so that a test can
 * tell which one a program has read. */
#include "api.h"
#include "health.h"
#include "power.h"

#include "tests/emulator/node/node.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum metric {
    POWER,
    INSTANT_POWER,
    AVERAGE_POWER,
    POWER_LIMIT,
    ENERGY,
    CLOCKS,
    CLOCK_REASONS,
    TEMPERATURE,
    MEMORY_TEMPERATURE,
    METRIC_COUNT
};

static const char *const metric_names[METRIC_COUNT] = {
    [POWER] = "power",
    [INSTANT_POWER] = "instant-power",
    [AVERAGE_POWER] = "average-power",
    [POWER_LIMIT] = "power-limit",
    [ENERGY] = "energy",
    [CLOCKS] = "clocks",
    [CLOCK_REASONS] = "clock-reasons",
    [TEMPERATURE] = "temperature",
    [MEMORY_TEMPERATURE] = "memory-temperature",
};

static enum metric metric_named(const char *name, size_t length)
{
    for (int metric = 0; metric < METRIC_COUNT; metric++)
        if (strlen(metric_names[metric]) == length && !memcmp(name, metric_names[metric], length))
            return metric;
    node_fatal("EMULATOR_NVML_LACKS: there is no metric \"%.*s\"", (int)length, name);
}

static bool lacks(enum metric metric)
{
    bool lacking = metric == (node_get()->architecture == 80 ? AVERAGE_POWER : MEMORY_TEMPERATURE);
    for (const char *name = getenv("EMULATOR_NVML_LACKS"); name && *name;) {
        size_t length = strcspn(name, ",");
        lacking |= metric_named(name, length) == metric;
        name += length + (name[length] == ',');
    }
    return lacking;
}

static enum nvml_status begin_reading(const struct nvml_device *device, const void *output,
                                      enum metric metric, int *gpu)
{
    enum nvml_status status = begin_query(device, output, gpu);
    return !status && lacks(metric) ? NVML_ERROR_NOT_SUPPORTED : status;
}

static unsigned degrees_of(int gpu)
{
    return (node_get()->gpus[gpu].throttled ? 88 : 50) + gpu;
}

enum nvml_status nvmlDeviceGetPowerUsage(struct nvml_device *device, unsigned *milliwatts)
{
    int gpu;
    enum nvml_status status = begin_reading(device, milliwatts, POWER, &gpu);
    if (!status)
        *milliwatts =
            node_get()->architecture == 80 ? instant_milliwatts(gpu) : average_milliwatts(gpu);
    return status;
}

enum nvml_status nvmlDeviceGetEnforcedPowerLimit(struct nvml_device *device, unsigned *milliwatts)
{
    int gpu;
    enum nvml_status status = begin_reading(device, milliwatts, POWER_LIMIT, &gpu);
    if (!status)
        *milliwatts = 1000 * node_get()->gpus[gpu].power_limit_w;
    return status;
}

enum nvml_status nvmlDeviceGetTotalEnergyConsumption(struct nvml_device *device,
                                                     unsigned long long *millijoules)
{
    int gpu;
    enum nvml_status status = begin_reading(device, millijoules, ENERGY, &gpu);
    if (!status)
        *millijoules = counted_millijoules(gpu);
    return status;
}

static void answer(struct nvml_field *field, enum metric metric, unsigned long long value)
{
    /* Scope 1 is a whole Grace Hopper module. */
    if (lacks(metric) || field->scope != 0)
        return;
    field->status = NVML_SUCCESS;
    field->type =
        metric == ENERGY ? NVML_VALUE_TYPE_UNSIGNED_LONG_LONG : NVML_VALUE_TYPE_UNSIGNED_INT;
    if (metric == ENERGY)
        field->value.wide = value;
    else
        field->value.narrow = value;
}

static void read_field(struct nvml_field *field, int gpu)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    field->timestamp = now.tv_sec * 1000000LL + now.tv_nsec / 1000;
    field->latency = 0;
    field->status = NVML_ERROR_NOT_SUPPORTED;
    /* Shows up a caller that ignores the status or the type. */
    field->value.wide = 0xdeadbeefdeadbeef;

    if (field->id == NVML_FI_DEV_POWER_INSTANT)
        answer(field, INSTANT_POWER, instant_milliwatts(gpu));
    else if (field->id == NVML_FI_DEV_POWER_AVERAGE)
        answer(field, AVERAGE_POWER, average_milliwatts(gpu));
    else if (field->id == NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION)
        answer(field, ENERGY, counted_millijoules(gpu));
    else if (field->id == NVML_FI_DEV_MEMORY_TEMP)
        answer(field, MEMORY_TEMPERATURE, degrees_of(gpu) + 5);
    else
        read_link_field(field, gpu);
}

enum nvml_status nvmlDeviceGetFieldValues(struct nvml_device *device, int count,
                                          struct nvml_field *fields)
{
    int gpu;
    enum nvml_status status = begin_query(device, fields, &gpu);
    for (int i = 0; i < count && !status; i++)
        read_field(&fields[i], gpu);
    return status;
}

static enum nvml_status read_clock(struct nvml_device *device, int clock, bool current,
                                   unsigned *megahertz)
{
    int gpu;
    enum nvml_status status = begin_reading(device, megahertz, CLOCKS, &gpu);
    if (status)
        return status;
    if (clock < NVML_CLOCK_GRAPHICS || clock > NVML_CLOCK_VIDEO)
        return NVML_ERROR_INVALID_ARGUMENT;
    const struct node *node = node_get();
    double share = current && node->gpus[gpu].throttled ? NODE_THROTTLED_CLOCK : 1;
    *megahertz =
        (clock == NVML_CLOCK_MEM ? node->memory_clock_khz : node->sm_clock_khz * share) / 1000;
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetClockInfo(struct nvml_device *device, int clock, unsigned *megahertz)
{
    return read_clock(device, clock, true, megahertz);
}

enum nvml_status nvmlDeviceGetMaxClockInfo(struct nvml_device *device, int clock,
                                           unsigned *megahertz)
{
    return read_clock(device, clock, false, megahertz);
}

enum nvml_status nvmlDeviceGetTemperature(struct nvml_device *device, int sensor, unsigned *degrees)
{
    int gpu;
    enum nvml_status status = begin_reading(device, degrees, TEMPERATURE, &gpu);
    if (status)
        return status;
    if (sensor != NVML_TEMPERATURE_GPU)
        return NVML_ERROR_INVALID_ARGUMENT;
    *degrees = degrees_of(gpu);
    return NVML_SUCCESS;
}

enum nvml_status nvmlDeviceGetTemperatureV(struct nvml_device *device,
                                           struct nvml_temperature *temperature)
{
    int gpu;
    enum nvml_status status = begin_query(device, temperature, &gpu);
    if (status)
        return status;
    if (temperature->version != (1U << 24 | sizeof *temperature))
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    return nvmlDeviceGetTemperature(device, temperature->sensor, (unsigned *)&temperature->degrees);
}

enum nvml_status nvmlDeviceGetCurrentClocksEventReasons(struct nvml_device *device,
                                                        unsigned long long *reasons)
{
    int gpu;
    enum nvml_status status = begin_reading(device, reasons, CLOCK_REASONS, &gpu);
    if (!status)
        *reasons = node_get()->gpus[gpu].throttled
                       ? NVML_REASON_HW_SLOWDOWN | NVML_REASON_HW_THERMAL_SLOWDOWN
                       : 0;
    return status;
}

enum nvml_status nvmlDeviceGetCurrentClocksThrottleReasons(struct nvml_device *device,
                                                           unsigned long long *reasons)
{
    return nvmlDeviceGetCurrentClocksEventReasons(device, reasons);
}
