/* A launch is what one kernel of the real NCCL does: a group's calls on one communicator.
 *
 * Each call is a set of transfers. A collective has one to and one from every other rank, empty if
 * need be, so that it synchronises them all. A transfer ends when the receiver has taken its last
 * chunk, so no send is ever buffered. Everything here needs the lock, except the two callbacks. */
#ifndef EMULATOR_NCCL_LAUNCH_H
#define EMULATOR_NCCL_LAUNCH_H

#include "call.h"

struct transfer {
    const struct call *call;
    struct channel *channel;
    const struct transfer *previous; /* on the same channel */
    int peer;
    bool sends;
    size_t offset, bytes;        /* the offset is into the call's input */
    unsigned long long position; /* on the channel: see order.h */

    size_t chunks_moved;
    bool done;
    char *received; /* held back to the end, since the call may be in place */
};

struct launch {
    struct ncclComm *comm;
    struct call *calls;
    struct transfer *transfers; /* those of one call are adjacent */
    size_t call_count, transfer_count;
    bool captured;
    int references;

    struct launch *next; /* in the GPU's queue */
    uint64_t ticket;
    bool reached, connected, cleared;
};

/* Takes over the array of calls, and gives the caller one reference. */
struct launch *launch_create(struct call *calls, size_t count, bool captured);
void launch_drop(struct launch *launch);

/* The callbacks of an emulator_work. */
bool launch_step(void *state);
void launch_release(void *state);

#endif
