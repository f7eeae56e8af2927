/* What tensor copies need of mbarriers. */
#ifndef EMULATOR_PTX_MBARRIER_H
#define EMULATOR_PTX_MBARRIER_H

#include "tests/emulator/ptx/access.h"

struct mbarrier {
    struct mbarrier *next; /* in its block */
    uint32_t address;
    uint32_t expected, pending; /* arrivals */
    int64_t pending_bytes;
    bool parity;         /* of the present phase */
    bool unobserved;     /* no wait has seen the last phase end */
    struct moment phase; /* that of the copies which complete in the present phase */
    struct knowledge arrivals, completed;
};

/* The one at this address of the accessor's block. Aborts if there is none. */
struct mbarrier *find_mbarrier(const struct accessor *who, uint32_t address);

/* Counts the bytes of a copy as having arrived. */
void complete_bytes(const struct accessor *who, struct mbarrier *barrier, uint32_t bytes);

void free_mbarriers(struct block *block);

#endif
