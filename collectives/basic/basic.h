/* What the basic collectives share. Sizes, counts and bandwidths are nccl-tests'. */
#ifndef CM_BASIC_H
#define CM_BASIC_H

#include "collectives/comm/comms.h"

struct cm_basic {
    enum cm_collective collective;
    enum cm_dtype dtype;
    int64_t count; /* nccl-tests' count: one rank's share where the buffer is divided */
    struct cm_buffer *send, *receive;
    struct cm_pattern expected;
};

extern const struct cm_param cm_basic_params[];

/*
 * Sets the type, the count and the work, for a buffer in `shares` shares: 1, or one for each rank.
 * False if the case is skipped.
 */
bool cm_basic_plan(struct cm_case *, int shares, double bus_factor);
/* For one of the communicator's own collectives: the same, and asks whether it can. */
bool cm_basic_plan_collective(struct cm_case *, enum cm_collective, int shares, double bus_factor);

/* This rank's term of an exact sum (CM_ADDEND), or the sum (CM_SUM). */
struct cm_pattern cm_basic_sum_pattern(const struct cm_case *, enum cm_pattern_kind);

void cm_basic_enqueue(struct cm_case *);
/* Exact, on every element, so any wrong bit is seen. */
void cm_basic_verify(struct cm_case *);

#define CM_BASIC_WORKLOAD                                                                          \
    .kind = CM_COLLECTIVE, .params = cm_basic_params, .impls = cm_comm_impls,                      \
    .state_bytes = sizeof(struct cm_basic), .verify = cm_basic_verify

#endif
