/*
 * The switches above a node, from Slurm's topology.conf or SLURM_TOPOLOGY_ADDR.
 *
 * A path names them from the top down, each followed by a blank: "core spine2 leaf7 ". A level that
 * Slurm implies but does not name, such as that which joins blocks, starts with a '#'.
 */
#ifndef CM_TOPOLOGY_H
#define CM_TOPOLOGY_H

#include "src/support/support.h"

enum { CM_MOST_LEVELS = 16, CM_MOST_HOPS = 2 * CM_MOST_LEVELS - 1, CM_UNKNOWN_HOPS = -1 };

struct cm_topology;

/* Gives the text of a file that an Include line names, to free; or NULL and the cause. */
typedef char *cm_topology_reader(const char *path, struct cm_error *);

/* The tree form or the block form, from the file `name`. NULL and the cause for bad input. */
struct cm_topology *cm_topology_parse(const char *name, const char *text, cm_topology_reader *,
                                      struct cm_error *);
/* To free; NULL if the node is not there. */
char *cm_topology_path(const struct cm_topology *, const char *node);
void cm_topology_free(struct cm_topology *);

/*
 * From SLURM_TOPOLOGY_ADDR and its _PATTERN, either of which may be NULL, and Slurm's name for the
 * node, which may have dots, or be empty. To free; may be empty.
 */
char *cm_address_path(const char *address, const char *pattern, const char *node);

/* The named switches of a path, joined by dots, to free. */
char *cm_path_switches(const char *path);

/* A path in a form that can be sent. */
struct cm_route {
    int depth;
    uint64_t switches[CM_MOST_LEVELS];
};
struct cm_route cm_path_route(const char *path);
/* How many switches a message crosses between two different nodes, or CM_UNKNOWN_HOPS. */
int cm_route_hops(const struct cm_route *, const struct cm_route *);

#endif
