/*
 * Attention's heads, dealt out among all ranks, and the all-to-all between a tensor's two forms: at
 * home, all heads at a rank's own positions; abroad, its own heads at all positions.
 *
 * What is dealt is a unit: a KV head of one sequence, with query heads that share it. Every rank
 * gets as many, so that their compute can be compared. Those past the last repeat the first ones,
 * and their results are dropped.
 */
#ifndef CM_DEAL_H
#define CM_DEAL_H

#include "collectives/parallel/line.h"
#include "collectives/parallel/parts.h"
#include "kernels/step/ops.h"

/* For tensors of one shape. A row is what one unit has of a chunk at one position. */
struct cm_deal_route {
    int splits;                     /* rows that a unit has at a position */
    int64_t replicas;               /* units that have the same row */
    int64_t home_rows;              /* at a position */
    struct cm_buffer *there, *back; /* indices of rows, for packing and unpacking */
};

struct cm_deal {
    int64_t seq, count;        /* positions in all, and on this rank */
    int64_t real_units, units; /* in all, and with the padding on each rank */
    int64_t replicas;          /* units that a KV head's queries are divided among */
    /* A rank's units are cut into bundles. A chunk is a bundle with one split of its queries. */
    int bundles, splits, chunks;
    int64_t split_heads; /* query heads of a unit in a chunk */
    struct cm_deal_route queries, keys;

    struct cm_ops ops;
    struct cm_line *line;
    struct cm_transfer *transfers;
};

/* On one rank it is at home abroad, and nothing moves. */
struct cm_dealt {
    const struct cm_deal_route *route;
    int64_t width;                   /* of a row */
    struct cm_buffer *home, *abroad; /* a chunk abroad is [seq][unit][width] */
    struct cm_buffer *packed;        /* a chunk is [rank][position][unit][width] */
};

/* A run of positions for each rank, in order. */
struct cm_positions cm_deal_positions(int64_t seq, int ranks, int rank);

/* In at most so many chunks. False if the case cannot run, which it then has been told. */
bool cm_deal_plan(struct cm_case *, struct cm_deal *, const struct cm_attention *, int chunks);
/*
 * In `plan`. If it is `kept`, what `setup` leaves abroad stays there. It may share the packed form
 * of another of its shape, if no chunk of either travels before the other is done with that chunk.
 */
struct cm_dealt cm_deal_tensor(struct cm_deal *, const struct cm_deal_route *,
                               struct cm_buffer *home, const char *name, bool kept,
                               const struct cm_dealt *sharer);
void cm_deal_setup(struct cm_deal *, struct cm_line *);

/* What a chunk's heads make of the problem. The first chunk's are the most. */
struct cm_attention cm_deal_problem(const struct cm_deal *, const struct cm_attention *, int chunk);
/* Keys are the same for all splits of a bundle. */
void *cm_deal_abroad(const struct cm_deal *, const struct cm_dealt *, int chunk);

/* Packs a chunk, and starts it on its way. `arrived` may be NULL. */
void cm_deal_send(struct cm_deal *, const struct cm_dealt *, int chunk, struct cm_event *arrived);
/* Starts a chunk on its way home, after the compute so far. */
void cm_deal_return(struct cm_deal *, const struct cm_dealt *, int chunk);
/* Once all chunks are back. Replicas are added up. */
void cm_deal_unpack(struct cm_deal *, const struct cm_dealt *);

#endif
