/* Memory from ncclMemAlloc, and buffers that are registered with a communicator. */
#ifndef EMULATOR_NCCL_REGISTRATION_H
#define EMULATOR_NCCL_REGISTRATION_H

#include "call.h"

extern const char *const registration_names[];

/* Notes in the signature how the call's buffers are registered, for the ranks to compare. */
void registration_describe(struct call *call);
/* As a communicator ends. */
void registration_forget(const struct ncclComm *comm);

#endif
