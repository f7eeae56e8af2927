/* The way from an address to memory, with the checks on that way. */
#ifndef EMULATOR_PTX_ACCESS_H
#define EMULATOR_PTX_ACCESS_H

#include "tests/emulator/ptx/machine.h"

/* One instruction's accesses, by all its lanes. */
struct request {
    enum space space;
    enum access access;
    uint32_t lanes;
    unsigned bytes; /* a lane; also the alignment that is required */
    const uint64_t *bases;
    int64_t offset;
};

/* Checks each access, counts the request, and gives the host's address for each lane. */
void resolve_request(struct warp *warp, const struct instruction *in, const struct request *request,
                     unsigned char *host[LANES]);

/* The host's address for `bytes` of global memory; the alignment is not checked. */
unsigned char *resolve_global(struct warp *warp, const struct instruction *in, unsigned lane,
                              uint64_t address, unsigned bytes);

/* What to add to an address in `space` to make it generic. */
uint64_t generic_base(enum space space);

/* Aborts if another warp has made a conflicting access since the last barrier. `offset` counts from
 * the start of the block's shared memory. */
void check_shared_access(struct warp *warp, const struct instruction *in, unsigned lane,
                         enum access access, size_t offset, unsigned bytes);

void forget_shared_accesses(struct block *block);

#endif
