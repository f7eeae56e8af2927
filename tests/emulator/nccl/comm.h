/* A communicator, and the jobs that make and end one.
 *
 * One lock guards what the caller's threads, the progress thread and the runtime's callbacks share.
 * Nothing calls the runtime while holding it, other than through hooks.h from a callback. */
#ifndef EMULATOR_NCCL_COMM_H
#define EMULATOR_NCCL_COMM_H

#include "segment.h"

enum job { NO_JOB, JOINING, SPLITTING, FINALIZING };

union scalar {
    double aligned;
    char bytes[sizeof(double)];
};

enum { MOST_OPERATORS = 16 };
struct user_operator {
    bool exists;
    ncclDataType_t type;
    union scalar scalar;
};

/* A bit for each that is allowed. */
struct tuning {
    unsigned algorithms, protocols;
};

struct ncclComm {
    struct ncclComm *next; /* among the live ones */
    int references;        /* the caller's handle, and each launch */
    int rank, size, device, gpu;
    bool blocking, finalized, closed;
    struct segment segment;
    ncclResult_t error; /* stays once set */
    bool reported_loss;
    struct tuning tuning;
    struct user_operator operators[MOST_OPERATORS];

    enum job job;
    struct {
        int colour;
        bool blocking;
        struct ncclComm *child;
        ncclComm_t *destination; /* NULL once the child is handed over */
    } split;

    /* A call that returned ncclInProgress. Only the caller's thread uses these. */
    const char *pending_call;
    int polls_left;
    cudaStream_t *pending_streams;
    size_t pending_stream_count;

    /* The latest launch outside a graph and in one, which the next must follow. */
    cudaEvent_t latest, latest_captured;
    unsigned long long capture_id;

    /* A buffer of the latest destroyed graph, which stays registered for so many more launches. */
    const void *graph_buffer;
    int launches_before_reclaim;

    int unfinished_launches, captured_launches;
    const struct launch *running;
};

extern struct ncclComm *live_comms;

void nccl_lock(void);
void nccl_unlock(void);

/* For messages: the same on every rank. */
unsigned comm_label(const struct ncclComm *comm);

/* These need the lock. */

/* Makes a communicator whose job is to join the others. Returns NULL with an error. */
struct ncclComm *comm_create(const struct segment_name *name, int size, int rank, int device,
                             bool blocking, bool from_split, ncclResult_t *error);
void comm_begin_split(struct ncclComm *comm, int colour, int key, bool blocking,
                      ncclComm_t *destination);
/* Does what it can of the job without waiting. */
void comm_advance_job(struct ncclComm *comm);
/* Notes that `call` waits for a rank that has gone. */
void comm_report_loss(struct ncclComm *comm, const char *call, int lost_rank);
/* Leaves the other ranks, and drops the caller's reference. */
void comm_close(struct ncclComm *comm);
void comm_release(struct ncclComm *comm);

#endif
