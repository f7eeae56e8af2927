/* A GPU's meter. */
#include "config.h"

#include "src/meter/sources.h"

#include "src/device/nvml_library.h"
#include "src/meter/counter.h"
#include "src/support/text.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

enum { SUCCESS = CM_NVML_SUCCESS, SM_CLOCK = 1, MEMORY_CLOCK = 2, GPU_SENSOR = 0 };
enum { MEMORY_TEMPERATURE_FIELD = 82, INSTANT_POWER_FIELD = 186 };

struct temperature {
    unsigned version;
    int sensor, celsius;
};

struct nvml {
    struct cm_meter meter;
    void *library, *device;
    struct cm_counter counter;
    bool instant; /* the instantaneous power field answers */
    int (*power)(void *, unsigned *milliwatts);
    int (*energy)(void *, unsigned long long *millijoules);
    int (*fields)(void *, int count, struct cm_nvml_field *);
    int (*clock)(void *, int type, unsigned *megahertz);
    int (*temperature)(void *, struct temperature *);
    int (*old_temperature)(void *, int sensor, unsigned *celsius);
    int (*reasons)(void *, unsigned long long *bits);
};

static void read_fields(const struct nvml *nvml, struct cm_reading *reading)
{
    struct cm_nvml_field fields[] = {{INSTANT_POWER_FIELD}, {MEMORY_TEMPERATURE_FIELD}};
    if (!nvml->fields || nvml->fields(nvml->device, CM_LENGTH(fields), fields) != SUCCESS)
        return;
    reading->power_w = 1e-3 * cm_nvml_field_value(&fields[0]);
    /* A card without the sensor may answer 0. */
    if (cm_nvml_field_value(&fields[1]) > 0)
        reading->memory_temperature_c = cm_nvml_field_value(&fields[1]);
}

static double read_temperature(const struct nvml *nvml)
{
    struct temperature asked = {sizeof asked | 1u << 24, GPU_SENSOR};
    unsigned celsius;
    if (nvml->temperature && nvml->temperature(nvml->device, &asked) == SUCCESS)
        return asked.celsius;
    if (nvml->old_temperature &&
        nvml->old_temperature(nvml->device, GPU_SENSOR, &celsius) == SUCCESS)
        return celsius;
    return NAN;
}

static void read_meter(struct cm_meter *meter, struct cm_reading *reading)
{
    struct nvml *nvml = (struct nvml *)meter;
    unsigned number;
    unsigned long long wide;
    bool counted = nvml->energy && nvml->energy(nvml->device, &wide) == SUCCESS;
    read_fields(nvml, reading);
    if (!nvml->instant)
        reading->power_w =
            nvml->power && nvml->power(nvml->device, &number) == SUCCESS ? 1e-3 * number : NAN;
    if (counted)
        cm_counter_read(&nvml->counter, wide, false, reading);
    if (nvml->clock && nvml->clock(nvml->device, SM_CLOCK, &number) == SUCCESS)
        reading->clock_mhz = number;
    if (nvml->clock && nvml->clock(nvml->device, MEMORY_CLOCK, &number) == SUCCESS)
        reading->memory_clock_mhz = number;
    if (nvml->reasons && nvml->reasons(nvml->device, &wide) == SUCCESS)
        reading->throttle_reasons = (int64_t)wide;
    reading->temperature_c = read_temperature(nvml);
}

static void close_meter(struct cm_meter *meter)
{
    struct nvml *nvml = (struct nvml *)meter;
    cm_nvml_stop(nvml->library);
    free(nvml);
}

static void find_calls(struct nvml *nvml)
{
    nvml->power = dlsym(nvml->library, "nvmlDeviceGetPowerUsage");
    nvml->energy = dlsym(nvml->library, "nvmlDeviceGetTotalEnergyConsumption");
    nvml->fields = dlsym(nvml->library, "nvmlDeviceGetFieldValues");
    nvml->clock = dlsym(nvml->library, "nvmlDeviceGetClockInfo");
    nvml->temperature = dlsym(nvml->library, "nvmlDeviceGetTemperatureV");
    nvml->old_temperature = dlsym(nvml->library, "nvmlDeviceGetTemperature");
    nvml->reasons = dlsym(nvml->library, "nvmlDeviceGetCurrentClocksEventReasons");
    if (!nvml->reasons)
        nvml->reasons = dlsym(nvml->library, "nvmlDeviceGetCurrentClocksThrottleReasons");
}

static void describe(struct nvml *nvml)
{
    struct cm_reading trial = {.power_w = NAN};
    read_fields(nvml, &trial);
    nvml->instant = !isnan(trial.power_w);

    int (*limit)(void *, unsigned *) = dlsym(nvml->library, "nvmlDeviceGetEnforcedPowerLimit");
    unsigned milliwatts;
    /*
     * The sensor updates about every 0.1 s. Its instantaneous power is a mean over 25 ms on an A100
     * or H100; the plain reading is one over the last second on most cards.
     */
    nvml->meter = (struct cm_meter){
        .source = "nvml",
        .scope = CM_SCOPE_GPU,
        .lag_s = nvml->instant ? 0.2 : 1.1,
        .power_window_s = 0.5,
        .energy_window_s = 3,
        .power_limit_w =
            limit && limit(nvml->device, &milliwatts) == SUCCESS ? 1e-3 * milliwatts : NAN,
        .update_s = 0.1,
        .delay_s = nvml->instant ? 0.0625 : 0.55,
        .read = read_meter,
        .close = close_meter,
    };
}

struct cm_meter *cm_nvml_open(const char *pci, char *driver, size_t driver_size,
                              struct cm_error *why_not)
{
    void *library = cm_nvml_start(why_not);
    if (!library)
        return NULL;
    cm_nvml_driver(library, driver, driver_size);

    struct nvml *nvml = cm_allocate(1, sizeof *nvml);
    nvml->library = library;
    nvml->counter.unit_j = 1e-3;
    nvml->device = cm_nvml_find_gpu(library, pci, why_not);
    if (!nvml->device) {
        close_meter(&nvml->meter);
        return NULL;
    }
    find_calls(nvml);
    describe(nvml);
    return &nvml->meter;
}
