/* How jobs end: in the background, and as the caller sees it. None of this needs the lock. */
#ifndef EMULATOR_NCCL_PROGRESS_H
#define EMULATOR_NCCL_PROGRESS_H

#include "comm.h"

/* Has a thread keep jobs and queues moving, for peers that wait while this rank is elsewhere. */
void progress_wake(void);

/* Blocks until the communicator's job is done, and gives its error. */
ncclResult_t progress_wait(struct ncclComm *comm);

/* Makes `call` stay in progress for a few polls, however soon its work is done. */
void progress_defer(struct ncclComm *comm, const char *call);

/* Forbids the use of a stream of the communicator's device until then. */
void progress_hold_stream(struct ncclComm *comm, cudaStream_t stream);

/* Ends the call in progress, if there is one, and frees its streams. */
void progress_end_call(struct ncclComm *comm);

/* Refuses a handle that is not a live communicator. */
ncclResult_t progress_check_live(struct ncclComm *comm, const char *call);

/* Also refuses one that has failed, or has a call in progress. */
ncclResult_t progress_check_ready(struct ncclComm *comm, const char *call);

/* Makes a device current, and returns the one that was. */
int switch_device(int device);

#endif
