/* Memory from ncclMemAlloc, and buffers that are registered with a communicator. */
#ifndef EMULATOR_NCCL_REGISTRATION_H
#define EMULATOR_NCCL_REGISTRATION_H

#include "call.h"

extern const char *const registration_names[];

/* Notes in the signature how the call's buffers are registered, for the ranks to compare. */
void registration_describe(struct call *call);
/* With the lock, as the graph that holds the call is destroyed. */
void registration_keep_for_graph(const struct call *call);
/* At each launch. Aborts if a capture could meet the registration of a buffer that is gone. */
void registration_reclaim(struct ncclComm *comm, bool captured);
/* As a communicator ends. */
void registration_forget(const struct ncclComm *comm);

#endif
