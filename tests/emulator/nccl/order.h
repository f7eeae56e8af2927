/* Finds deadlocks from the order of calls alone, so that no load on the machine can fake one.
 *
 * NCCL demands that the launches on a GPU, over all communicators, fit one global order. So each
 * GPU queues its launches as they are issued or captured. A launch at the head is "reached": it
 * counts its transfers on their channels. It is "cleared" to run, and leaves the queue, when its
 * peers have reached the other ends. Streams play no part in this.
 *
 * The first send between two ranks also connects them. A group makes all its connections before it
 * confirms any, and waits for each peer's confirmation: so for the peer's other new peers too.
 *
 * A head that waits publishes a chain: itself, then the chain of a peer that it waits for. Each
 * link stays true for ever, so a head that finds itself in a peer's chain can never be cleared.
 *
 * Everything here needs the lock. */
#ifndef EMULATOR_NCCL_ORDER_H
#define EMULATOR_NCCL_ORDER_H

#include "launch.h"

void order_append(struct launch *launch);

/* Clears what it can, aborts on a deadlock, and says whether any launch still waits. */
bool order_advance(int gpu);

/* Drops the launches of a communicator that is about to be closed. */
void order_forget(const struct ncclComm *comm);

#endif
