/* The calling thread's group. A call made outside one is a group of its own. */
#ifndef EMULATOR_NCCL_GROUP_H
#define EMULATOR_NCCL_GROUP_H

#include "call.h"

void group_begin(void);

/* Has the end of the group wait for the communicator's job, or leave it in progress. */
ncclResult_t group_add_comm(struct ncclComm *comm);

ncclResult_t group_add_call(const struct call *call);

bool group_uses(const struct ncclComm *comm);

/* `result` is that of `call`, and an error fails the whole group. */
ncclResult_t group_end(const char *call, ncclResult_t result);

#endif
