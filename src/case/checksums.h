/*
 * Checksums of a case's outputs on one rank, which see the flipped bits that a tolerance lets
 * through. Where the case has none, or before they are opened, each call does nothing.
 */
#ifndef CM_CHECKSUMS_H
#define CM_CHECKSUMS_H

#include "src/case/instance.h"

static inline bool cm_must_repeat(const struct cm_case *c)
{
    return c->impl->repeatable && !c->unrepeatable;
}

/* Whether its rule has three iterations or more checksummed. */
static inline bool cm_checksums_repeat(const struct cm_case *c)
{
    return c->checksums == CM_ALL_CHECKSUMS ||
           (c->checksums == CM_SOME_CHECKSUMS && cm_must_repeat(c));
}

/* After tuning, since each candidate has bits of its own. Blocks. The case owns them. */
void cm_checksums_open(struct cm_instance *);
/* Enqueues the checksum of what the iteration just enqueued will have written. */
void cm_checksums_take(struct cm_instance *);
/* Blocks. Counts those that have been taken. */
void cm_checksums_collect(struct cm_instance *);
/* The same, and marks the case wrong if iterations that must agree did not. */
void cm_checksums_judge(struct cm_instance *);
/* Of those that have been counted. */
enum cm_sameness cm_checksums_sameness(const struct cm_instance *);
/* All but the rank and host. False if there is nothing to tell. */
bool cm_checksums_describe(const struct cm_instance *, struct cm_checksum_row *);

#endif
