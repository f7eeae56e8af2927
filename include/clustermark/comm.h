/*
 * Stream-ordered communication between devices, with NCCL's rules on both back ends: every rank
 * makes the same calls in the same order, and orders its own calls by a stream or by events.
 * A failure ends the job (cm_abort), since the other ranks cannot be told.
 */
#ifndef CLUSTERMARK_COMM_H
#define CLUSTERMARK_COMM_H

#include <clustermark/workload.h>

enum cm_collective {
    CM_ALL_REDUCE,
    CM_ALL_GATHER,
    CM_REDUCE_SCATTER,
    CM_BROADCAST,
    CM_REDUCE,
    CM_ALL_TO_ALL,
    CM_ALL_TO_ALLV,
    CM_GATHER,
    CM_SCATTER,
    CM_EXCHANGES, /* stands for `exchange` and `barrier`, in `supports` and `configure` */
};

enum cm_urgency {
    CM_FOREGROUND, /* the library's own call, as an application would make it */
    CM_BACKGROUND, /* compute runs beside the transfers, and waiting must leave the cores to it */
    CM_IN_TURN,    /* the same messages and sums as in the background, with the cores to itself */
};

struct cm_call {
    enum cm_collective collective;
    enum cm_dtype dtype;
    int64_t count; /* elements: of one rank's share, where a buffer has one for each rank */
    const void *send;
    void *receive; /* either is unused on the ranks to which the root's part does not fall */
    enum cm_op op;
    int root;
    /* The two start together, or the smaller is this rank's share of the larger. */
    bool in_place;
    /*
     * CM_ALL_TO_ALLV: a count for each rank, kept until the call has run. Shares lie end to end,
     * and `count` is the most that any rank sends or receives in all.
     */
    const int64_t *send_counts, *receive_counts;
    enum cm_urgency urgency;
};

enum cm_registration { CM_UNREGISTERED, CM_LOCAL, CM_SYMMETRIC };

/* What only NCCL offers. */
struct cm_comm_options {
    const char *algorithm, *protocol; /* NCCL's names; NULL leaves the choice to it */
    enum cm_registration registration;
    int region_count; /* allocations to register */
    struct {
        void *memory;
        size_t bytes;
    } regions[2];
};

/* Sends and receives between two ranks match in order, and must be of equal size. */
struct cm_transfer {
    enum { CM_SEND, CM_RECEIVE } direction;
    int peer;
    void *data;
    size_t bytes;
};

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
    /* Each call waits for the stream and then works on the host, whose clock must time it. */
    bool blocks;
    /* In place, a reduce-scatter's result is at the buffer's start, so `receive` is `send`. */
    bool reduces_to_front;
    /* For buffers that are to be registered. NULL where none can be, and no option is offered. */
    const struct cm_allocator *allocator;

    /* Optional. Reads no pointer of the call, and no region. */
    bool (*supports)(const struct cm_call *, const struct cm_comm_options *,
                     const struct cm_device_info *, struct cm_error *why);

    /* These three are collective and block. No work may be in flight. */
    struct cm_comm *(*create)(const struct cm_bootstrap *, struct cm_device *);
    /* Ranks of one colour form a communicator, in key order. A negative colour gives NULL. */
    struct cm_comm *(*split)(struct cm_comm *, int colour, int key);
    void (*destroy)(struct cm_comm *);

    /*
     * Optional, collective, and may make the call once. Readies the communicator for calls like it,
     * which follow the options until `restore`; or says why not. Any `restore` must follow either
     * way.
     */
    bool (*configure)(struct cm_comm *, struct cm_stream *, const struct cm_call *,
                      const struct cm_comm_options *, struct cm_error *why);
    void (*restore)(struct cm_comm *);
    /* Optional, and not collective. Must go before the first capture of calls on new buffers. */
    void (*forget_graphs)(struct cm_comm *, struct cm_stream *);

    void (*collective)(struct cm_comm *, struct cm_stream *, const struct cm_call *);
    /* The transfers progress together. */
    void (*exchange)(struct cm_comm *, struct cm_stream *, const struct cm_transfer *, int count,
                     enum cm_urgency);
    /* No rank's stream goes on until every rank's has come this far. */
    void (*barrier)(struct cm_comm *, struct cm_stream *);
    /* Optional. Called while waiting: ends the job if the network has failed. */
    void (*poll)(struct cm_comm *);
};

#endif
