/*
 * Where a rank's rows go, chunk by chunk. A chunk's tokens are packed in the order of their seats,
 * which gives each member one message. What arrives lies member by member, and is regrouped expert
 * by expert for the products. Results go back the same way.
 */
#ifndef CM_MOE_SHUFFLE_H
#define CM_MOE_SHUFFLE_H

#include "collectives/moe/routing.h"
#include "collectives/parallel/parts.h"

struct cm_shuffle_chunk {
    struct cm_span tokens, rows; /* among this rank's, and among all that arrive here */
    /* From `setup` on. */
    int64_t *sent, *received; /* elements, for each member */
    int64_t *expert_rows;     /* for each of this rank's experts */
};

struct cm_shuffle {
    const struct cm_routing *routing;
    int member, experts, chunk_count;
    bool regroups;           /* there are several members, and several experts here */
    int64_t rows, most_rows; /* that arrive, in all and in a chunk */
    struct cm_shuffle_chunk chunks[CM_MAX_CHUNKS];

    /* Each of their numbers counts from its chunk's first token or row. */
    struct cm_buffer *sources;        /* the token of each packed row */
    struct cm_buffer *places, *gates; /* [token][top_k]: its packed rows, and their weights */
    struct cm_buffer *by_expert, *by_member; /* where each row was before regrouping, and back */
};

/* Declares the tables, in a time that does not grow with the tokens. */
void cm_shuffle_plan(struct cm_case *, struct cm_shuffle *, const struct cm_routing *, int chunks);
/* Fills them. False if the case has failed. */
bool cm_shuffle_setup(struct cm_case *, struct cm_shuffle *);

#endif
