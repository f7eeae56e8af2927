/* Who meets whom in each round of disjoint pairs. Every rank works it out alone, and alike. */
#ifndef CM_SCHEDULE_H
#define CM_SCHEDULE_H

#include <clustermark/division.h>

#include <stdbool.h>
#include <stdint.h>

enum { CM_NO_PARTNER = -1 };

/* Node i's ranks, by local rank, are members[first[i]] up to members[first[i + 1]]. */
struct cm_nodes {
    int ranks, count;
    int *first, *members;
    int *rails; /* each member's; NULL where that is its place in its node */
};

struct cm_schedule {
    enum cm_division_kind kind;
    int rounds; /* a count, CM_AUTO_ROUNDS or CM_ALL_ROUNDS: as asked */
    enum cm_links links;
    enum cm_pairing pairing;
    uint64_t seed;
    const struct cm_nodes *nodes;
};

/* 0 if there is no pair. */
int cm_schedule_rounds(const struct cm_schedule *);
/* Whether a scan leaves pairs out. */
bool cm_schedule_is_sampled(const struct cm_schedule *);
/* The rank that a node's rank, given by its place there, meets in a round; or CM_NO_PARTNER. */
int cm_schedule_partner(const struct cm_schedule *, int round, int node, int local_rank);

#endif
