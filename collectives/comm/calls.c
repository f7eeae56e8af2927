#include "collectives/comm/calls.h"

#include <math.h>
#include <stdlib.h>

bool cm_collective_reduces(enum cm_collective which)
{
    return which == CM_ALL_REDUCE || which == CM_REDUCE_SCATTER || which == CM_REDUCE;
}

bool cm_collective_has_root(enum cm_collective which)
{
    return which == CM_BROADCAST || which == CM_REDUCE || which == CM_GATHER || which == CM_SCATTER;
}

bool cm_collective_has_algorithms(enum cm_collective which)
{
    return cm_collective_reduces(which) || which == CM_ALL_GATHER || which == CM_BROADCAST;
}

static int64_t total(const int64_t *counts, int ranks)
{
    int64_t sum = 0;
    for (int rank = 0; rank < ranks; rank++)
        sum += counts[rank];
    return sum;
}

int64_t cm_send_count(const struct cm_call *call, int rank, int ranks)
{
    enum cm_collective which = call->collective;
    if (which == CM_ALL_TO_ALLV)
        return total(call->send_counts, ranks);
    if ((which == CM_BROADCAST || which == CM_SCATTER) && rank != call->root)
        return 0;
    bool shares = which == CM_REDUCE_SCATTER || which == CM_ALL_TO_ALL || which == CM_SCATTER;
    return call->count * (shares ? ranks : 1);
}

int64_t cm_receive_count(const struct cm_call *call, int rank, int ranks)
{
    enum cm_collective which = call->collective;
    if (which == CM_ALL_TO_ALLV)
        return total(call->receive_counts, ranks);
    if ((which == CM_REDUCE || which == CM_GATHER) && rank != call->root)
        return 0;
    bool shares = which == CM_ALL_GATHER || which == CM_ALL_TO_ALL || which == CM_GATHER;
    return call->count * (shares ? ranks : 1);
}

static int64_t count_between(const struct cm_call *call, int from, int to)
{
    bool idle = (call->collective == CM_GATHER && to != call->root) ||
                (call->collective == CM_SCATTER && from != call->root);
    return idle ? 0 : call->count;
}

int cm_call_transfers(const struct cm_call *call, int rank, int ranks,
                      struct cm_transfer *transfers)
{
    bool varied = call->collective == CM_ALL_TO_ALLV;
    char *send = (char *)call->send, *receive = call->receive;
    size_t size = cm_dtype_size(call->dtype);
    int count = 0;
    for (int peer = 0; peer < ranks; peer++) {
        size_t out = size * (varied ? call->send_counts[peer] : count_between(call, rank, peer));
        size_t in = size * (varied ? call->receive_counts[peer] : count_between(call, peer, rank));
        if (out)
            transfers[count++] = (struct cm_transfer){CM_SEND, peer, send, out};
        if (in)
            transfers[count++] = (struct cm_transfer){CM_RECEIVE, peer, receive, in};
        send += out;
        receive += in;
    }
    return count;
}

double cm_average_factor(enum cm_dtype dtype, int ranks)
{
    if (dtype == CM_FP64)
        return 1.0 / ranks;
    /* NCCL rounds to fp32 first. */
    double factor = (float)(1.0 / ranks);
    int least_normal = dtype == CM_FP8_E4M3                       ? -6
                       : dtype == CM_FP8_E5M2 || dtype == CM_FP16 ? -14
                                                                  : -126;
    int exponent = ilogb(factor) > least_normal ? ilogb(factor) : least_normal;
    double unit = ldexp(1, exponent - cm_dtype_bits(dtype) + 1);
    return nearbyint(factor / unit) * unit;
}

void *cm_resized(void *memory, size_t bytes)
{
    void *moved = realloc(memory, bytes ? bytes : 1);
    if (!moved)
        cm_abort("out of host memory");
    return moved;
}
