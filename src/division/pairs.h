/* A case in rounds of pairs, on one rank. The functions are collective over all ranks. */
#ifndef CM_PAIRS_H
#define CM_PAIRS_H

#include "src/division/divider.h"

/* Pairs are reported, and held against each other, by hop count. The last class is "not known". */
enum { CM_HOP_CLASSES = CM_MOST_HOPS + 2 };

static inline int cm_hop_class(int64_t hops)
{
    return hops == CM_UNKNOWN_HOPS ? CM_HOP_CLASSES - 1 : (int)hops;
}

/* The worst of some measurements, and why the first such was so, or why its sampling stopped. */
struct cm_verdict {
    enum cm_status status;
    struct cm_error reason;
    char stop_reason[16];
};

struct cm_pairs {
    struct cm_runner *job;
    struct cm_schedule schedule;
    const int *partners; /* in place of the schedule, or NULL */
    int rounds;
    int first_counted;  /* the rounds before it are a baseline, and do not give the rows' figures */
    struct cm_rows met; /* of cm_pair_table: every pair that this rank was an end of */
    struct cm_verdict verdicts[CM_HOP_CLASSES]; /* of the pairs of which it was the source */
    enum cm_sameness sameness[CM_HOP_CLASSES];  /* of the same */
    struct cm_verdict load;
    /* The rate of all pairs together: its mean over the rounds, and its least. And the load's. */
    double total_bytes_per_s, least_total_bytes_per_s, load_bytes_per_s;
    /* This rank's timed loop in the last round, if it was of a pair. */
    double began_s, ended_s, iterations;
};

/* Accounts for the time in which all the last round's pairs ran. */
void cm_account_pairs(const struct cm_pairs *, struct cm_metered *);

/* Whether a pair has a time that counts. */
bool cm_pair_counts(const struct cm_pairs *, const struct cm_pair_row *);

/* Gives the outcome its rows, one for each hop count; its status; and this rank's group. */
void cm_summarise_pairs(const struct cm_pairs *, struct cm_outcome *);

/*
 * The leader gets the metrics that name the slow nodes, ranks and links; the others NULL.
 * `usual_s` has the time of a healthy pair of each class.
 */
json_t *cm_find_suspects(const struct cm_pairs *, const double *usual_s);

#endif
