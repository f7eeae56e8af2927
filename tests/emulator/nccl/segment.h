/* The file that the ranks of a communicator map. It lies in TMPDIR, because ranks in different
 * namespaces may not share /dev/shm, and it loses its name once all of them have it open. */
#ifndef EMULATOR_NCCL_SEGMENT_H
#define EMULATOR_NCCL_SEGMENT_H

#include "api.h"

#include <stdatomic.h>

enum { CHUNK_BYTES = 256 * 1024, LONGEST_CHAIN = 64 };

/* The contents of an ncclUniqueId. */
struct segment_name {
    uint64_t number;
    char folder[NCCL_UNIQUE_ID_BYTES - sizeof(uint64_t)];
};

enum call_kind { SEND, RECEIVE, ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST, REDUCE };

enum registration { UNREGISTERED, LOCAL, SYMMETRIC };

/* What the ranks of a call must agree on. */
struct signature {
    enum call_kind kind;
    ncclDataType_t type;
    ncclRedOp_t reduction;
    int root;
    size_t count;
    bool captured;
    enum registration registration;
    size_t input_offset, output_offset; /* in symmetric windows */
};

/* From one rank to another. Collectives and sends each have their own. */
struct channel {
    atomic_ullong sends_reached, receives_reached; /* see order.h */
    atomic_bool connected[2];                      /* the receiver, and the sender */
    atomic_bool full;                              /* passes what follows to and fro */
    struct signature signature;
    _Alignas(double) char chunk[CHUNK_BYTES];
};

/* A launch that cannot start before the one that follows it in a chain. */
struct wait {
    uint64_t queue, ticket;
    char text[112];
};

struct chain {
    int length;
    struct wait waits[LONGEST_CHAIN];
};

/* Written by its rank alone. */
struct member {
    atomic_bool claimed, joined, finalized;
    char host[256];
    int gpu;
    atomic_int splits;
    struct {
        int colour, key;
    } split[2];                /* by parity, as a rank can be one split ahead of another */
    atomic_uint chain_version; /* odd during a change */
    struct chain chain;
};

struct segment {
    struct segment_name name;
    int file, size, rank;
    struct member *members; /* NULL when closed */
};

/* Creates the empty file behind a new id. */
ncclResult_t segment_reserve(struct segment_name *name);

/* Joins as `rank`, without waiting for the others. `create` is for a name that was not reserved. */
ncclResult_t segment_join(struct segment *segment, const struct segment_name *name, int size,
                          int rank, int gpu, bool create);

bool segment_all_joined(const struct segment *segment);

/* Whether a rank that had joined has closed the segment or died. */
bool segment_has_lost(const struct segment *segment, int rank);

struct channel *segment_channel(const struct segment *segment, bool collective, int from, int to);

void segment_close(struct segment *segment);

#endif
