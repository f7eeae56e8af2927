/* What follows from the description of a collective call, whoever makes it. */
#ifndef CM_CALLS_H
#define CM_CALLS_H

#include <clustermark/comm.h>

bool cm_collective_reduces(enum cm_collective);
bool cm_collective_has_root(enum cm_collective);
/* Whether NCCL has algorithms for it, and does not just send and receive. */
bool cm_collective_has_algorithms(enum cm_collective);

/* The elements that a rank reads, and those that it writes; 0 for a buffer that it leaves unused.
 */
int64_t cm_send_count(const struct cm_call *, int rank, int ranks);
int64_t cm_receive_count(const struct cm_call *, int rank, int ranks);

/*
 * An all-to-all of either kind, a gather or a scatter, as the transfers of one exchange. Gives
 * their number, at most twice the ranks.
 */
int cm_call_transfers(const struct cm_call *, int rank, int ranks, struct cm_transfer *);

/* What an average of reals multiplies by: 1/ranks, rounded to the type. That may be 0. */
double cm_average_factor(enum cm_dtype, int ranks);

/* `memory` with room for `bytes`; or the job ends. */
void *cm_resized(void *memory, size_t bytes);

#endif
