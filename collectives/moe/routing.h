/*
 * Which experts each token goes to, within a group of ranks that holds every expert once.
 *
 * The experts have seats along a line of length top_k, rank by rank, each as wide as its chance of
 * being chosen, which is at most 1. A token is a point below 1, and takes the seats under that
 * point, under the point + 1 and so on, which must all differ. Successive points are a golden ratio
 * apart, so a run of tokens is spread evenly, and can be counted without going through it.
 */
#ifndef CM_MOE_ROUTING_H
#define CM_MOE_ROUTING_H

#include <clustermark/workload.h>

enum {
    CM_MOST_EXPERTS = 2048,
    CM_MOST_CHOICES = 64,
    CM_FEW_TOKENS = 64, /* on a rank with no more than this, all differ */
};

/* The whole problem. */
struct cm_mixture {
    enum cm_dtype dtype;
    int64_t tokens, hidden, ffn;
    int experts, top_k;
    double skew;
    int ranks, groups;
    uint64_t key;
};

/* A member is a rank's number within its group. Member m has experts m, m + members and so on. */
struct cm_routing {
    const struct cm_mixture *mixture;
    int first_rank, members;
    int64_t *edges; /* of the seats, in units of 2^-32 */
};

/* From `first` up to `end`. */
struct cm_span {
    int64_t first, end;
};

static inline int64_t cm_span_length(struct cm_span span)
{
    return span.end - span.first;
}

/* Part `index` when `total` is cut into `parts`, the longer ones first. */
struct cm_span cm_span_of(int64_t total, int64_t parts, int64_t index);

int cm_group_of_rank(const struct cm_mixture *, int rank);
/* False, and the case has failed, if the host's memory is full. */
bool cm_routing_init(struct cm_case *, struct cm_routing *, const struct cm_mixture *, int group);

struct cm_span cm_member_seats(const struct cm_routing *, int member);
/* Among all the mixture's. Elsewhere a token's number counts from its member's first. */
struct cm_span cm_member_tokens(const struct cm_routing *, int member);
/* A rank's tokens repeat, with their routes, after so many: that is what checks them all. */
int64_t cm_token_period(int64_t tokens);

struct cm_token_route {
    int seats[CM_MOST_CHOICES]; /* rising */
    float gates[CM_MOST_CHOICES];
};
void cm_route_token(const struct cm_routing *, int member, int64_t token, struct cm_token_route *);
bool cm_token_takes(const struct cm_routing *, int member, int64_t token, int64_t seat);
/* How many rows these tokens of a member send to these seats. */
int64_t cm_routed_rows(const struct cm_routing *, int member, struct cm_span tokens,
                       struct cm_span seats);

/* Over all the groups. */
struct cm_loads {
    int64_t busiest_rank, busiest_expert; /* their rows */
    double travelling;                    /* rows whose expert is on another rank */
    double working;                       /* copies of experts that get any row */
};
struct cm_loads cm_mixture_loads(struct cm_case *, const struct cm_mixture *);

#endif
