#ifndef EMULATOR_NCCL_SUBMIT_H
#define EMULATOR_NCCL_SUBMIT_H

#include "call.h"

/* Puts those of the calls that use `comm` on their streams, as one launch. Takes the lock itself.
 */
ncclResult_t submit_calls(struct ncclComm *comm, const struct call *calls, size_t count);

#endif
