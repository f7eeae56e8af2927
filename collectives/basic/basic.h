/* What the basic collectives share. Sizes, counts and bandwidths are nccl-tests'. */
#ifndef CM_BASIC_H
#define CM_BASIC_H

#include "collectives/basic/params.h"
#include "collectives/comm/calls.h"

/* Where a call reads or writes. */
struct cm_basic_side {
    int64_t count;             /* 0 if this rank does not */
    struct cm_pattern pattern; /* what is there beforehand, or should be afterwards */
    struct cm_buffer *buffer;
    int64_t first;
};

struct cm_basic {
    struct cm_call call; /* but for its pointers */
    struct cm_comm_options options;
    struct cm_basic_side send, receive;
};

/*
 * The steps of `plan`. Those that give a bool give false if the case is skipped.
 *
 * The first reads the parameters and chooses the communicator. The second also sets the count and
 * the work, for a buffer in `shares` shares: 1, or one for each rank.
 */
bool cm_basic_read(struct cm_case *, enum cm_collective);
bool cm_basic_plan(struct cm_case *, enum cm_collective, int shares, double bus_factor);
/* Sets the work and the metrics anew, for a count that is nccl-tests'. */
void cm_basic_set_work(struct cm_case *, double size_bytes, int64_t count, double bus_factor);
/* Declares the buffers of one of the communicator's own collectives. */
void cm_basic_declare(struct cm_case *, struct cm_pattern sent, struct cm_pattern expected);
/* The same for others, from the counts and patterns of the two sides. */
void cm_basic_declare_sides(struct cm_case *);

/* Data that is only moved, from `offset` on. */
struct cm_pattern cm_basic_data(const struct cm_case *, int tensor, int64_t offset);
/* This rank's input to the reduction; and the result, from `offset` on. */
struct cm_pattern cm_basic_operand(const struct cm_case *);
struct cm_pattern cm_basic_reduced(const struct cm_case *, int64_t offset);

/* Whether the case's graph can be had; else it is skipped. */
bool cm_basic_plan_graph(struct cm_case *);
/* The next iteration's call. */
struct cm_call cm_basic_call(const struct cm_case *);

void cm_basic_setup(struct cm_case *);
void cm_basic_enqueue(struct cm_case *);
/* Exact, on every element, so any wrong bit is seen. */
void cm_basic_verify(struct cm_case *);

/* The workload's state is a struct cm_basic, or starts with one. */
#define CM_ANY_BASIC_WORKLOAD                                                                      \
    .kind = CM_COLLECTIVE, .impls = cm_collective_impls, .division = &cm_by_group
#define CM_BASIC_WORKLOAD                                                                          \
    CM_ANY_BASIC_WORKLOAD, .state_bytes = sizeof(struct cm_basic), .setup = cm_basic_setup,        \
                           .verify = cm_basic_verify

#endif
