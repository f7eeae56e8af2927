/* Handing tasks to the ranks as they come free. The leader deals, and takes tasks too. */
#ifndef CM_DEALING_H
#define CM_DEALING_H

#include "src/cluster/team.h"
#include "src/judge/keeper.h"

/* Only the leader's matters. Tasks are numbered from 0, and dealt in that order. */
struct cm_deck {
    int tasks;
    void *context;
    /* A new reference, for the keeper. */
    json_t *(*order)(void *context, int task);
    /* False ends the dealing. */
    bool (*done)(void *context, int task, const json_t *outcome);
    /* A rank takes no more. If it has left a task undone, another gets that. */
    void (*retired)(void *context, int rank, const char *host, const char *reason);

    /* Afterwards: the first rank that had a signal. `signal` is empty if none had. */
    struct {
        int rank;
        char signal[16], host[128];
    } stop;
};

/*
 * Collective. Returns when every task is done, no rank is left to do one, or any has had a signal;
 * what is then under way is cancelled. An outcome gains its `rank` and `host`.
 */
void cm_deal(const struct cm_team *, struct cm_deck *, struct cm_keeper *);

#endif
