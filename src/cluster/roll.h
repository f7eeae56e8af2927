/* Naming the hosts on which something is so. */
#ifndef CM_ROLL_H
#define CM_ROLL_H

#include "src/cluster/team.h"

/* The leader's; the others' is empty. */
struct cm_roll {
    int ranks;
    char *hosts; /* as a host list */
    char *text;  /* the lowest rank's */
};

/* Collective. A rank answers by giving a text. Whether any did. If so, end with cm_roll_free. */
bool cm_roll_call(const struct cm_team *, const char *text, struct cm_roll *);
void cm_roll_free(struct cm_roll *);

/* Like cm_team_agree, and puts the hosts that have an error before it. */
bool cm_agree_naming_hosts(const struct cm_team *, struct cm_error *);

/* A host list, cut short at a comma if it is too long for a message. */
struct cm_host_word {
    char text[88];
};
struct cm_host_word cm_host_word(const char *list);

#endif
