/* The CPUs that a rank runs on, in relation to its neighbours' and to its GPU. */
#ifndef CM_BINDING_H
#define CM_BINDING_H

#include "src/cluster/team.h"

struct cm_binding {
    char cpus[96];
    int cpu_count;
    double cores;    /* its share: a core that several ranks may use is divided among them */
    bool bound_here; /* by cm_bind, and not by the launcher */

    struct cm_error unlocated; /* why the rest is not known */
    char gpu_cpus[96];         /* those near the GPU */
    int gpu_numa_node;         /* or -1 */
    bool far;                  /* none of its CPUs is near the GPU */
};

/*
 * Collective over a node's ranks. If they are unbound, binds all the threads of each to the CPUs
 * near its GPU, at `pci`. With an empty address it only describes.
 */
void cm_bind(const struct cm_team *node, const char *pci, struct cm_binding *);

/* This process's share of the cores that it may use, with `node` NULL if it is alone. */
double cm_core_share(const struct cm_team *node);

#endif
