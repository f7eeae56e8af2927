/* Calls that a benchmark might look up. Left out, they would pass for those of an old driver. */
#include "tests/emulator/node/node.h"

#define NOT_MODELLED(name)                                                                         \
    __attribute__((visibility("default"))) void name(void)                                         \
    {                                                                                              \
        node_fatal(#name " is not modelled");                                                      \
    }

NOT_MODELLED(nvmlInitWithFlags)
NOT_MODELLED(nvmlSystemGetCudaDriverVersion_v2)
NOT_MODELLED(nvmlSystemGetNVMLVersion)
NOT_MODELLED(nvmlDeviceGetMemoryInfo)
NOT_MODELLED(nvmlDeviceGetNvLinkRemotePciInfo_v2)
NOT_MODELLED(nvmlDeviceGetPcieThroughput)
NOT_MODELLED(nvmlDeviceGetPowerManagementLimit)
NOT_MODELLED(nvmlDeviceGetSerial)
NOT_MODELLED(nvmlDeviceGetUtilizationRates)
