/* Naming the hosts that are not like the others. */
#ifndef CM_DIFFERENCES_H
#define CM_DIFFERENCES_H

#include "src/cluster/placement.h"
#include "src/results/format.h"

#include <jansson.h>

/* What should be the same on every host is a JSON object of these, by name. */
struct cm_fact {
    const char *name;  /* as it reads in "NAME is VALUE" */
    const char *value; /* NULL or empty: there is none */
    const char *kind, *remedy;
    bool per_rank; /* a host's ranks may differ in it */
};
void cm_add_fact(json_t *facts, struct cm_fact);

/* Collective. Gives the leader a warning for each fact in which hosts, or their ranks, differ. */
void cm_compare_hosts(const struct cm_placement *, const json_t *facts, struct cm_rows *warnings);

#endif
