/* A checked message between the nodes, over the library that the benchmarks would use. */
#ifndef CM_TEST_MESSAGE_H
#define CM_TEST_MESSAGE_H

#include "src/measure/measurement.h"

struct cm_test_message {
    enum cm_status status; /* the worst */
    struct cm_error reason;
    char impl[32];
    int64_t bytes;
    int rings;
    double time_s; /* in the slowest ring; NaN unless all is well */
};

/*
 * Collective, and all ranks get the outcome. Each rank sends to the one with its local rank on the
 * next node, so that every card is tried; on one node, to the next rank.
 */
struct cm_test_message cm_send_test_message(struct cm_runner *, int64_t bytes);

#endif
