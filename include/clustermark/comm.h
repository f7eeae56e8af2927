/*
 * Stream-ordered communication between devices, with NCCL's rules on both back ends: every rank
 * makes the same calls in the same order, and orders its own calls by a stream or by events.
 * A failure ends the job (cm_abort), since the other ranks cannot be told.
 */
#ifndef CLUSTERMARK_COMM_H
#define CLUSTERMARK_COMM_H

#include <clustermark/workload.h>

/* `count` is in elements: of the whole buffer for all-reduce, and of one rank's share otherwise. */
enum cm_collective { CM_ALL_REDUCE, CM_ALL_GATHER, CM_REDUCE_SCATTER };

/* Sends and receives between two ranks match in order, and must be of equal size. */
struct cm_transfer {
    enum { CM_SEND, CM_RECEIVE } direction;
    int peer;
    void *data;
    size_t bytes;
};

/* In the background, compute runs beside the transfers, and waiting must leave the cores to it. */
enum cm_urgency { CM_FOREGROUND, CM_BACKGROUND };

struct cm_comm {
    const struct cm_comm_impl *impl;
    int rank, ranks;
    int mpi_handle; /* for MPI_Comm_f2c, where the implementation is MPI's */
};

/* The ranks that are to form a communicator. */
struct cm_bootstrap {
    int rank, ranks;
    int mpi_handle; /* for MPI_Comm_f2c */
    /* Collective: rank 0's bytes reach everyone. */
    void (*broadcast)(const struct cm_bootstrap *, void *data, size_t bytes);
};

struct cm_comm_impl {
    struct cm_impl impl;
    /* Here `count` is that of the larger buffer. */
    bool (*supports)(enum cm_collective, enum cm_dtype, int64_t count, struct cm_error *why);

    /* These three are collective and block. No work may be in flight. */
    struct cm_comm *(*create)(const struct cm_bootstrap *, struct cm_device *);
    /* Ranks of one colour form a communicator, in key order. A negative colour gives NULL. */
    struct cm_comm *(*split)(struct cm_comm *, int colour, int key);
    void (*destroy)(struct cm_comm *);

    /* Reductions are sums. */
    void (*collective)(struct cm_comm *, struct cm_stream *, enum cm_collective, const void *send,
                       void *receive, enum cm_dtype, int64_t count);
    /* The transfers progress together. */
    void (*exchange)(struct cm_comm *, struct cm_stream *, const struct cm_transfer *, int count,
                     enum cm_urgency);
    /* No rank's stream goes on until every rank's has come this far. */
    void (*barrier)(struct cm_comm *, struct cm_stream *);
    /* Optional. Called while waiting: ends the job if the network has failed. */
    void (*poll)(struct cm_comm *);
};

#endif
