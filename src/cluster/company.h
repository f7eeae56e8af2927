/*
 * Teams that sample at once. They start together, and then learn, without ever waiting for each
 * other, when the last has finished or a signal has reached any rank. Every rank of `all` takes
 * part, and makes no other call on `all` from cm_company_start until cm_company_finish returns.
 */
#ifndef CM_COMPANY_H
#define CM_COMPANY_H

#include "src/cluster/team.h"

enum cm_company_state {
    CM_COMPANY_APART,
    CM_COMPANY_SAMPLING,
    CM_COMPANY_DONE,
    CM_COMPANY_STOPPED
};

/* Start with {&all}. It serves once, and must not move. */
struct cm_company {
    const struct cm_team *all;
    enum cm_company_state state;
    int request, news[2];
};

/* Blocks until every rank has called this or cm_company_finish. */
void cm_company_start(struct cm_company *);
/* Does not block. Ranks learn the same ending, but not at the same time. */
enum cm_company_state cm_company_poll(struct cm_company *, bool sampling);
/* For a rank that has no more to do, or never had: blocks until the ending. */
void cm_company_finish(struct cm_company *);

#endif
