/* The part of NVML's binary interface that is modelled. Not every toolkit has nvml.h. */
#ifndef EMULATOR_NVML_API_H
#define EMULATOR_NVML_API_H

enum nvml_status {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_ARGUMENT_VERSION_MISMATCH = 25,
};

enum { NVML_CLOCK_GRAPHICS, NVML_CLOCK_SM, NVML_CLOCK_MEM, NVML_CLOCK_VIDEO };
enum { NVML_TEMPERATURE_GPU };
enum { NVML_REASON_HW_SLOWDOWN = 0x8, NVML_REASON_HW_THERMAL_SLOWDOWN = 0x40 };
enum { NVML_VALUE_TYPE_UNSIGNED_INT = 1, NVML_VALUE_TYPE_UNSIGNED_LONG_LONG = 3 };

enum {
    NVML_FI_DEV_MEMORY_TEMP = 82,
    NVML_FI_DEV_TOTAL_ENERGY_CONSUMPTION = 83,
    NVML_FI_DEV_POWER_AVERAGE = 185,
    NVML_FI_DEV_POWER_INSTANT = 186,
};

struct nvml_device;

struct nvml_pci_info {
    char short_bus_id[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char bus_id[32];
};

struct nvml_field {
    unsigned id, scope;
    long long timestamp, latency; /* microseconds */
    int type;
    enum nvml_status status;
    union {
        unsigned narrow;
        unsigned long long wide;
    } value;
};

struct nvml_temperature {
    unsigned version; /* the struct's size, with 1 in the top byte */
    int sensor, degrees;
};

#pragma GCC visibility push(default)

enum nvml_status nvmlInit_v2(void);
enum nvml_status nvmlShutdown(void);
const char *nvmlErrorString(enum nvml_status status);
enum nvml_status nvmlSystemGetDriverVersion(char *version, unsigned size);

enum nvml_status nvmlDeviceGetCount_v2(unsigned *count);
enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device);
enum nvml_status nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, struct nvml_device **device);
enum nvml_status nvmlDeviceGetHandleByUUID(const char *uuid, struct nvml_device **device);
enum nvml_status nvmlDeviceGetIndex(struct nvml_device *device, unsigned *index);
enum nvml_status nvmlDeviceGetName(struct nvml_device *device, char *name, unsigned size);
enum nvml_status nvmlDeviceGetUUID(struct nvml_device *device, char *uuid, unsigned size);
enum nvml_status nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci_info *info);

enum nvml_status nvmlDeviceGetPowerUsage(struct nvml_device *device, unsigned *milliwatts);
enum nvml_status nvmlDeviceGetEnforcedPowerLimit(struct nvml_device *device, unsigned *milliwatts);
enum nvml_status nvmlDeviceGetTotalEnergyConsumption(struct nvml_device *device,
                                                     unsigned long long *millijoules);
enum nvml_status nvmlDeviceGetFieldValues(struct nvml_device *device, int count,
                                          struct nvml_field *fields);
enum nvml_status nvmlDeviceGetClockInfo(struct nvml_device *device, int clock, unsigned *megahertz);
enum nvml_status nvmlDeviceGetMaxClockInfo(struct nvml_device *device, int clock,
                                           unsigned *megahertz);
enum nvml_status nvmlDeviceGetTemperature(struct nvml_device *device, int sensor,
                                          unsigned *degrees);
enum nvml_status nvmlDeviceGetTemperatureV(struct nvml_device *device,
                                           struct nvml_temperature *temperature);
enum nvml_status nvmlDeviceGetCurrentClocksEventReasons(struct nvml_device *device,
                                                        unsigned long long *reasons);
enum nvml_status nvmlDeviceGetCurrentClocksThrottleReasons(struct nvml_device *device,
                                                           unsigned long long *reasons);

#pragma GCC visibility pop

/* Inside the library: checks what every query of a device needs, and gives the physical index. */
enum nvml_status begin_query(const struct nvml_device *device, const void *output, int *gpu);

#endif
