/* A test in pairs as a graph, for pairs.c and switches.c. */
#ifndef CM_FABRIC_H
#define CM_FABRIC_H

#include "src/verdict/inquiry.h"

/* A place in a node: one end of some pairs. */
struct cm_terminal {
    const struct cm_seat *seat; /* NULL if no pair ends here */
    struct cm_list pairs;       /* subjects, in the order of their runs */
    int good, asked;
    bool blamed;
};

struct cm_fabric {
    struct cm_inquiry *inquiry;
    struct cm_test *test;
    int hosts, stride;
    struct cm_terminal *terminals;  /* by host, then by local rank */
    int turn;                       /* where the search for a partner goes on */
    const struct cm_subject *asked; /* one that is to be measured again */
};

/* Whether a pair shows that what it has in common with slow ones, of these means, is sound. */
bool cm_is_alibi(const struct cm_subject *, double slow_level, double slow_usual);
/* Whether so few alibis leave a suspicion standing. */
static inline bool cm_outweighs(int bad, int alibis)
{
    return bad > 0 && 8 * alibis <= bad;
}
/* One of a culprit's pairs: asks for it again, unless enough of its ends' are. */
void cm_sample_again(struct cm_fabric *, const struct cm_subject *);
void cm_blame_switches(struct cm_fabric *);

#endif
