/* Prints, as JSON, what NVML says of each CUDA device. A failed reading is its status, negated. */
#include "tests/emulator/nvml/api.h"

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static void *library;

#define NVML(name) ((__typeof__(name) *)dlsym(library, #name))

static void print(const char *name, enum nvml_status status, unsigned long long value)
{
    printf("\"%s\": %lld, ", name, status ? -(long long)status : (long long)value);
}

/* The call is made before its output is read. */
#define PRINT(name, call, value)                                                                   \
    do {                                                                                           \
        enum nvml_status status = call;                                                            \
        print(name, status, value);                                                                \
    } while (0)

static void print_fields(struct nvml_device *device)
{
    struct nvml_field fields[] = {{186}, {185}, {82}, {1}, {186, .scope = 1}};
    static const char *const names[] = {"instant", "average", "memory", "other_field", "module"};
    if (NVML(nvmlDeviceGetFieldValues)(device, 5, fields))
        exit(1);
    for (int i = 0; i < 5; i++)
        print(names[i], fields[i].status, fields[i].type == 1 ? fields[i].value.narrow : 0);
}

static void print_sensors(struct nvml_device *device)
{
    unsigned value = 0;
    unsigned long long wide = 0;
    struct nvml_temperature temperature = {.version = 0x100000c}, unversioned = {0};
    PRINT("power", NVML(nvmlDeviceGetPowerUsage)(device, &value), value);
    PRINT("limit", NVML(nvmlDeviceGetEnforcedPowerLimit)(device, &value), value);
    PRINT("energy", NVML(nvmlDeviceGetTotalEnergyConsumption)(device, &wide), wide);
    PRINT("sm_clock", NVML(nvmlDeviceGetClockInfo)(device, 1, &value), value);
    PRINT("top_clock", NVML(nvmlDeviceGetMaxClockInfo)(device, 1, &value), value);
    PRINT("memory_clock", NVML(nvmlDeviceGetClockInfo)(device, 2, &value), value);
    PRINT("reasons", NVML(nvmlDeviceGetCurrentClocksEventReasons)(device, &wide), wide);
    PRINT("old_reasons", NVML(nvmlDeviceGetCurrentClocksThrottleReasons)(device, &wide), wide);
    PRINT("old_temperature", NVML(nvmlDeviceGetTemperature)(device, 0, &value), value);
    PRINT("temperature", NVML(nvmlDeviceGetTemperatureV)(device, &temperature),
          temperature.degrees);
    PRINT("unversioned", NVML(nvmlDeviceGetTemperatureV)(device, &unversioned), 0);
    print_fields(device);
}

static void print_identity(struct nvml_device *device)
{
    char name[96], uuid[96];
    struct nvml_pci_info pci;
    struct nvml_device *same = NULL;
    if (NVML(nvmlDeviceGetName)(device, name, sizeof name) ||
        NVML(nvmlDeviceGetUUID)(device, uuid, sizeof uuid) ||
        NVML(nvmlDeviceGetPciInfo_v3)(device, &pci))
        exit(1);
    PRINT("by_uuid", NVML(nvmlDeviceGetHandleByUUID)(uuid, &same), same == device);
    same = NULL;
    PRINT("by_long_id", NVML(nvmlDeviceGetHandleByPciBusId_v2)(pci.bus_id, &same), same == device);
    PRINT("by_absent_id", NVML(nvmlDeviceGetHandleByPciBusId_v2)("0000:00:1f.0", &same), 0);
    PRINT("by_bad_id", NVML(nvmlDeviceGetHandleByPciBusId_v2)("0000-1b", &same), 0);
    PRINT("short_name", NVML(nvmlDeviceGetName)(device, name, 4), 0);
    printf("\"name\": \"%s\", \"uuid\": \"%s\", \"bus_id\": \"%s\", ", name, uuid, pci.bus_id);
}

static void print_device(int ordinal)
{
    char bus_id[16];
    struct cudaDeviceProp properties;
    struct nvml_device *device, *by_index;
    if (cudaDeviceGetPCIBusId(bus_id, sizeof bus_id, ordinal) ||
        cudaGetDeviceProperties(&properties, ordinal) ||
        NVML(nvmlDeviceGetHandleByPciBusId_v2)(bus_id, &device) ||
        NVML(nvmlDeviceGetHandleByIndex_v2)(ordinal, &by_index))
        exit(1);
    unsigned value = 0;
    printf("{");
    print_sensors(device);
    print_identity(device);
    PRINT("count", NVML(nvmlDeviceGetCount_v2)(&value), value);
    PRINT("index", NVML(nvmlDeviceGetIndex)(device, &value), value);
    PRINT("power_by_index", NVML(nvmlDeviceGetPowerUsage)(by_index, &value), value);
    printf("\"cuda_bus_id\": \"%s\", \"cuda_uuid\": \"", bus_id);
    for (int i = 0; i < 16; i++)
        printf("%02x", (unsigned char)properties.uuid.bytes[i]);
    printf("\"}\n");
}

static double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

/* Each reading of the counter, between two readings of the clock. */
static void print_energy_series(void)
{
    struct nvml_device *device;
    if (NVML(nvmlDeviceGetHandleByIndex_v2)(0, &device))
        exit(1);
    for (int i = 0; i < 50; i++) {
        unsigned long long energy = 0;
        printf("{\"before\": %.9f, ", seconds());
        PRINT("energy", NVML(nvmlDeviceGetTotalEnergyConsumption)(device, &energy), energy);
        printf("\"after\": %.9f}\n", seconds());
        usleep(10000);
    }
}

int main(int argc, char **argv)
{
    library = dlopen("libnvidia-ml.so.1", RTLD_NOW);
    unsigned count;
    if (!library || NVML(nvmlDeviceGetCount_v2)(&count) != NVML_ERROR_UNINITIALIZED)
        return 1;
    enum nvml_status status = NVML(nvmlInit_v2)();
    if (status) {
        fprintf(stderr, "%d: %s\n", status, NVML(nvmlErrorString)(status));
        return 1;
    }
    int devices = 0;
    if (argc > 1 && !strcmp(argv[1], "energy"))
        print_energy_series();
    else if (cudaGetDeviceCount(&devices))
        return 1;
    for (int ordinal = 0; ordinal < devices; ordinal++)
        print_device(ordinal);
    if (NVML(nvmlShutdown)())
        return 1;
    return NVML(nvmlShutdown)() != NVML_ERROR_UNINITIALIZED;
}
