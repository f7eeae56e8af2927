/* Finds two warps that touch a byte of shared memory, one of them to write it, with no barrier
 * between them. Which of the two ran first makes no difference. */
#include "tests/emulator/ptx/access.h"

/* Besides these, an accessor is the number of a warp plus one. */
enum { NOBODY = 0, SEVERAL = 0xff, WIDEST_ACCESS = 16 };

static const unsigned conflicting_kinds[ACCESS_KINDS] = {
    [ACCESS_READ] = 1 << ACCESS_WRITE | 1 << ACCESS_STRONG_WRITE,
    [ACCESS_WRITE] = (1 << ACCESS_KINDS) - 1,
    [ACCESS_STRONG_READ] = 1 << ACCESS_WRITE,
    [ACCESS_STRONG_WRITE] = 1 << ACCESS_READ | 1 << ACCESS_WRITE,
};

static _Noreturn void report_race(struct warp *warp, const struct instruction *in, unsigned lane,
                                  enum access earlier, size_t offset)
{
    const unsigned char *accessors = warp->block->accessors[earlier];
    while (accessors[offset] == NOBODY || accessors[offset] == warp->index + 1)
        offset++;
    char other[16] = "other warps";
    if (accessors[offset] != SEVERAL)
        snprintf(other, sizeof other, "warp %d", accessors[offset] - 1);
    bool was_read = earlier == ACCESS_READ || earlier == ACCESS_STRONG_READ;
    warp_abort(warp, in, lane, "shared-memory race: %s %s byte %zu since the last barrier", other,
               was_read ? "read" : "wrote", offset);
}

static inline __attribute__((always_inline)) void check_bytes(struct warp *warp,
                                                              const struct instruction *in,
                                                              unsigned lane, enum access access,
                                                              size_t offset, unsigned bytes)
{
    struct block *block = warp->block;
    unsigned char self = (unsigned char)(warp->index + 1);
    for (unsigned kinds = conflicting_kinds[access] & block->accessed_kinds; kinds;
         kinds &= kinds - 1) {
        enum access earlier = __builtin_ctz(kinds);
        const unsigned char *accessors = block->accessors[earlier] + offset;
        unsigned char others = 0;
        for (unsigned i = 0; i < bytes; i++)
            others |= accessors[i] == self ? NOBODY : accessors[i];
        if (others)
            report_race(warp, in, lane, earlier, offset);
    }
    unsigned char *own = block->accessors[access] + offset;
    for (unsigned i = 0; i < bytes; i++)
        own[i] = ((own[i] == NOBODY) | (own[i] == self)) ? self : SEVERAL;
    block->accessed_kinds |= 1U << access;
}

void check_shared_access(struct warp *warp, const struct instruction *in, unsigned lane,
                         enum access access, size_t offset, unsigned bytes)
{
    /* With a constant size the loops become a few vector instructions. */
    if (bytes == WIDEST_ACCESS)
        check_bytes(warp, in, lane, access, offset, WIDEST_ACCESS);
    else
        check_bytes(warp, in, lane, access, offset, bytes);
}

void forget_shared_accesses(struct block *block)
{
    for (int kind = 0; kind < ACCESS_KINDS; kind++)
        if (block->accessed_kinds >> kind & 1)
            memset(block->accessors[kind], NOBODY, block->shared_bytes);
    block->accessed_kinds = 0;
}
