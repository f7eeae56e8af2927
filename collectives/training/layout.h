/*
 * How a training step is divided among the ranks. From neighbours outwards, ranks differ in `tp`,
 * `cp`, `dp` and `pp`: the most traffic has the shortest way.
 */
#ifndef CM_TRAINING_LAYOUT_H
#define CM_TRAINING_LAYOUT_H

#include <clustermark/comm.h>
#include <clustermark/model.h>

struct cm_axis {
    int size, place;
    struct cm_comm *comm; /* from set-up on; NULL for an axis of one */
};

struct cm_parallel_layout {
    struct cm_axis tp, cp, dp, pp;
    struct cm_axis replicas; /* cp and dp: the ranks that have the same weights */
    struct cm_axis stage;    /* all but pp: those that have the same norms */
    struct cm_comm *ends;    /* the first stage and the last, where they share a tied table */

    int64_t batch, seq;               /* of the whole step */
    int64_t microbatch, microbatches; /* sequences in one, and how many a replica has */
};

/* From the case's parameters. False if they do not divide, which the case then has been told. */
bool cm_parallel_layout_plan(struct cm_case *, struct cm_parallel_layout *);
/* Collective: makes the communicators. */
void cm_parallel_layout_setup(struct cm_case *, struct cm_parallel_layout *, bool tied);

static inline bool cm_is_first_stage(const struct cm_parallel_layout *layout)
{
    return layout->pp.place == 0;
}

static inline bool cm_is_last_stage(const struct cm_parallel_layout *layout)
{
    return layout->pp.place == layout->pp.size - 1;
}

#endif
