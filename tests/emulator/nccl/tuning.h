/* NCCL_ALGO and NCCL_PROTO, on a machine with neither NVSwitch nor SHARP. They change no data. */
#ifndef EMULATOR_NCCL_TUNING_H
#define EMULATOR_NCCL_TUNING_H

#include "call.h"

/* As a communicator is made, which is when NCCL reads them. */
ncclResult_t tuning_read(struct tuning *tuning);

/* Chooses for a collective. Where there is nothing to choose, the communicator is of no more use.
 */
ncclResult_t tuning_choose(const struct call *call, const char **algorithm, const char **protocol);

#endif
