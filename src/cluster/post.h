/* Texts between ranks that do not keep in step. No call waits, unless it says so; none spins. */
#ifndef CM_POST_H
#define CM_POST_H

#include "src/cluster/team.h"

/* Start with {&team}. The team must carry no other messages between two ranks meanwhile. */
struct cm_post {
    const struct cm_team *team;
    struct cm_letter *sent; /* and not yet gone */
};

/* Takes over the text. A rank may write to itself. Texts to one rank keep their order. */
void cm_post_send(struct cm_post *, int rank, char *text);
/* A text to free, or NULL if none has come. Sleeps through the rest of one that is arriving. */
char *cm_post_receive(struct cm_post *, int *from);
/* Whether all that was sent has gone. Only these calls move it on. */
bool cm_post_is_empty(struct cm_post *);

#endif
