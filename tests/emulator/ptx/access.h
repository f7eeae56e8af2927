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

/* The same for a generic address that must be of global memory or of the parameters. */
const unsigned char *resolve_constant(struct warp *warp, const struct instruction *in,
                                      unsigned lane, uint64_t address, unsigned bytes);

/* What to add to an address in `space` to make it generic. */
uint64_t generic_base(enum space space);

/* No access to shared memory crosses a boundary between chunks. */
enum { CHUNK_BYTES = 16 };

/* Above its offset, an address from mapa has the block's rank plus 1. */
enum { RANK_SHIFT = 24, OFFSET_MASK = (1 << RANK_SHIFT) - 1 };

/* Who accesses shared memory, and how. */
struct accessor {
    struct warp *warp;
    const struct instruction *in;
    unsigned lane;
    enum access access;
    struct moment moment;
    struct block *block; /* whose memory */
};

static inline struct accessor lane_accessor(struct warp *warp, const struct instruction *in,
                                            unsigned lane, enum access access)
{
    return (struct accessor){warp, in, lane, access, warp_now(warp), warp->block};
}

static inline size_t chunk_count(const struct block *block)
{
    return (block->shared_bytes + CHUNK_BYTES - 1) / CHUNK_BYTES;
}

/* Turns the accessor to the block that an address operand names, and gives the address there. */
uint32_t shared_operand(struct accessor *who, int operand);

/* The host's address, after checking the bounds and the alignment. */
unsigned char *locate_shared(const struct accessor *who, uint32_t address, unsigned bytes);

/* locate_shared, and check_shared_access. */
unsigned char *access_shared(const struct accessor *who, uint32_t address, unsigned bytes);

/* Aborts on a race with an earlier access. `offset` counts from the start of shared memory. */
void check_shared_access(const struct accessor *who, size_t offset, unsigned bytes);

/* An access that is asynchronous, or comes from another block, must be over before the block's last
 * warp exits. */
void note_visit(const struct accessor *who);
void check_visits_are_over(struct warp *last);

void forget_shared_accesses(struct block *block);

#endif
