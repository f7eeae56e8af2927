/* One collective, send or receive, as the caller described it. */
#ifndef EMULATOR_NCCL_CALL_H
#define EMULATOR_NCCL_CALL_H

#include "comm.h"

struct call {
    struct signature signature; /* `root` is the peer of a send or a receive */
    struct ncclComm *comm;
    cudaStream_t stream;
    const char *input; /* device pointers */
    char *output;
    union scalar scalar; /* of a premultiplied sum */
};

const char *call_name(enum call_kind kind);
bool call_is_collective(enum call_kind kind);
bool call_reduces(enum call_kind kind);

/* `count` elements, in bytes. */
size_t call_block_bytes(const struct call *call);

/* What this rank reads and writes; 0 for a buffer that it does not use. */
size_t call_input_bytes(const struct call *call);
size_t call_output_bytes(const struct call *call);

ncclResult_t call_check(const struct call *call);

/* Refuses two calls of a group, which run at once, if one writes what the other uses. */
ncclResult_t call_check_pair(const struct call *first, const struct call *second);

#endif
