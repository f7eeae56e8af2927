#ifndef EMULATOR_NCCL_SETTINGS_H
#define EMULATOR_NCCL_SETTINGS_H

#include "api.h"

/* Checks a configuration, which may be NULL, and gives the one setting that is modelled. */
ncclResult_t settings_read(const ncclConfig_t *given, bool *blocking);

#endif
