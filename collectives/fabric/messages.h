/* Messages of any number of bytes, each with values of its own, laid end to end in a buffer. */
#ifndef CM_MESSAGES_H
#define CM_MESSAGES_H

#include "collectives/comm/comms.h"

struct cm_messages {
    struct cm_buffer *buffer; /* NULL if this rank has none */
    int count;
    int64_t bytes; /* of each */
    struct cm_pattern pattern;
};

/* An acknowledgement is a message too, and is checked like one. */
enum { CM_ACKNOWLEDGEMENT_BYTES = 4 };

/* In plan. They are the messages from `first` on of a sequence, which `tensor` tells from others.
 */
struct cm_messages cm_outgoing(struct cm_case *, const char *name, int count, int64_t bytes,
                               int tensor, int first);
struct cm_messages cm_incoming(struct cm_case *, const char *name, int count, int64_t bytes,
                               int tensor, int first);

/* Of the index-th: a send if they are outgoing, and otherwise a receive. */
struct cm_transfer cm_message(const struct cm_case *, const struct cm_messages *, int index,
                              int peer);
void cm_exchange(struct cm_case *, const struct cm_transfer *, int count);

/* Exact, on every element, so any wrong bit is seen, and so are messages out of order. */
void cm_verify_messages(struct cm_case *, const struct cm_messages *incoming);

#define CM_FABRIC_WORKLOAD .kind = CM_COLLECTIVE, .impls = cm_collective_impls

#endif
