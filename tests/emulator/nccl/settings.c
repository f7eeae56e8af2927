#include "settings.h"

#include <stdlib.h>
#include <string.h>

#define SETTING(name, since, least, most)                                                          \
    {                                                                                              \
#name, offsetof(ncclConfig_t, name), since, least, most                                    \
    }

static const struct setting {
    const char *name;
    size_t offset;
    unsigned since; /* a caller built for an older version has no such field */
    int least, most;
} settings[] = {
    SETTING(blocking, 21400, 0, 1),
    SETTING(cgaClusterSize, 21700, 0, INT_MAX),
    SETTING(minCTAs, 21700, 1, INT_MAX),
    SETTING(maxCTAs, 21700, 1, INT_MAX),
    SETTING(splitShare, 0, 0, 1),
#if NCCL_VERSION_CODE >= 22800
    SETTING(collnetEnable, 22700, 0, 1),
    SETTING(CTAPolicy, 22700, 0, 2),
    SETTING(shrinkShare, 22700, 0, 1),
    SETTING(nvlsCTAs, 22700, 1, INT_MAX),
    SETTING(nChannelsPerNetPeer, 22800, 1, 64),
    SETTING(nvlinkCentricSched, 22800, 0, 1),
#endif
};

ncclResult_t settings_read(const ncclConfig_t *given, bool *blocking)
{
    static const ncclConfig_t defaults = NCCL_CONFIG_INITIALIZER;
    ncclConfig_t config = defaults;
    if (given) {
        config.magic = 0;
        memcpy(&config, given, given->size < sizeof config ? given->size : sizeof config);
    }
    if (config.magic != defaults.magic)
        return REFUSE(ncclInvalidArgument, "the config did not start as NCCL_CONFIG_INITIALIZER");

    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        const struct setting *setting = &settings[i];
        int *value = (int *)((char *)&config + setting->offset);
        if (config.version < setting->since)
            *value = NCCL_CONFIG_UNDEF_INT;
        if (*value != NCCL_CONFIG_UNDEF_INT && (*value < setting->least || *value > setting->most))
            return REFUSE(ncclInvalidArgument, "the config's %s cannot be %d", setting->name,
                          *value);
    }
    /* As in NCCL, that rules out a minimum without a maximum: unset is the least of all. */
    if (config.minCTAs > config.maxCTAs)
        return REFUSE(ncclInvalidArgument, "the config's minCTAs exceeds its maxCTAs");

    const char *forced = getenv("NCCL_COMM_BLOCKING");
    if (forced && (!strcmp(forced, "0") || !strcmp(forced, "1")))
        config.blocking = *forced - '0';
    *blocking = config.blocking != 0;
    return ncclSuccess;
}
