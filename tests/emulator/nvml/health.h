/* The calls of NVML that tell of a GPU's settings, links and errors. */
#ifndef EMULATOR_NVML_HEALTH_H
#define EMULATOR_NVML_HEALTH_H

#include "api.h"

#pragma GCC visibility push(default)

enum nvml_status nvmlDeviceGetPowerManagementDefaultLimit(struct nvml_device *,
                                                          unsigned *milliwatts);
enum nvml_status nvmlDeviceGetApplicationsClock(struct nvml_device *, int clock,
                                                unsigned *megahertz);
enum nvml_status nvmlDeviceGetDefaultApplicationsClock(struct nvml_device *, int clock,
                                                       unsigned *megahertz);

enum nvml_status nvmlDeviceGetCurrPcieLinkWidth(struct nvml_device *, unsigned *lanes);
enum nvml_status nvmlDeviceGetMaxPcieLinkWidth(struct nvml_device *, unsigned *lanes);
enum nvml_status nvmlDeviceGetCurrPcieLinkGeneration(struct nvml_device *, unsigned *generation);
enum nvml_status nvmlDeviceGetMaxPcieLinkGeneration(struct nvml_device *, unsigned *generation);
enum nvml_status nvmlDeviceGetPcieReplayCounter(struct nvml_device *, unsigned *replays);
/* The real one takes a struct of this one member. */
enum nvml_status nvmlDeviceGetC2cModeInfoV(struct nvml_device *, unsigned *enabled);

enum nvml_status nvmlDeviceGetNvLinkState(struct nvml_device *, unsigned link, unsigned *active);
enum nvml_status nvmlDeviceGetNvLinkErrorCounter(struct nvml_device *, unsigned link, int counter,
                                                 unsigned long long *errors);

enum nvml_status nvmlDeviceGetEccMode(struct nvml_device *, unsigned *current, unsigned *pending);
enum nvml_status nvmlDeviceGetTotalEccErrors(struct nvml_device *, int type, int counter,
                                             unsigned long long *errors);
enum nvml_status nvmlDeviceGetRemappedRows(struct nvml_device *, unsigned *corrected,
                                           unsigned *uncorrected, unsigned *pending,
                                           unsigned *failed);
enum nvml_status nvmlDeviceGetMigMode(struct nvml_device *, unsigned *current, unsigned *pending);

#pragma GCC visibility pop

/* Inside the library: answers the field if it is one about NVLink. */
void read_link_field(struct nvml_field *, int gpu);

#endif
