/* What two ranks send each other, by the methods of OSU's tests. Rank 0 begins. */
#ifndef CM_PAIR_H
#define CM_PAIR_H

#include "collectives/fabric/messages.h"

enum cm_traffic {
    CM_BOTH_WAYS, /* each sends a window of messages while it receives one */
    CM_ONE_WAY,   /* a window of messages, and an acknowledgement back */
    CM_PING_PONG, /* a message there, and then one back */
};

struct cm_pair {
    enum cm_traffic traffic;
    struct cm_messages out, in;
    struct cm_transfer *transfers;
};

/* The time of an iteration is that of one message of `size` bytes. */
void cm_pair_plan(struct cm_case *, enum cm_traffic, int window);
void cm_pair_enqueue(struct cm_case *);
void cm_pair_verify(struct cm_case *);

#define CM_PAIR_WORKLOAD                                                                           \
    CM_FABRIC_WORKLOAD, .state_bytes = sizeof(struct cm_pair), .enqueue = cm_pair_enqueue,         \
                        .verify = cm_pair_verify

#define CM_SIZE_PARAM(cpu, cuda)                                                                   \
    {                                                                                              \
        "size", CM_BYTES, cpu, cuda, "bytes in a message"                                          \
    }
#define CM_WINDOW_PARAM(count)                                                                     \
    {                                                                                              \
        "window", CM_NUMBER, count, .help = "messages in flight at once", .min = 1, .max = 1024    \
    }

#endif
