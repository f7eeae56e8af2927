/*
 * A case in which every call has inputs of its own, at addresses of its own. Calls use the copies
 * from 1 up, the slots. No call sees copy 0, which holds what a slot is compared with.
 */
#ifndef CM_DRAWS_H
#define CM_DRAWS_H

#include "src/case/instance.h"

struct cm_draws {
    struct cm_instance *instance;
    int slots;
    uint64_t salt;
    uint64_t *keys; /* [copy][buffer], as they were dealt */
    uint64_t *word; /* on the device */
    void *ballast;  /* on a device that cannot evict: twice its cache, once it is needed */
};

/* Whether the device can fill it anew for each call. The others take the host a long time. */
static inline bool cm_is_cheap_input(const struct cm_buffer *buffer)
{
    return buffer->role == CM_INPUT ? !buffer->prepared && !buffer->feeds : buffer->given_count > 0;
}

/*
 * For a planned case that has its device and stream, and which then owns all this. Allocates at
 * most so many slots, and runs `setup`. Another salt gives other inputs. False unless the case is
 * ok.
 */
bool cm_draws_open(struct cm_draws *, struct cm_instance *, int most_slots, uint64_t salt);

/* Draws new inputs for the next deal: one cheap buffer's, by its number, or these. May block. */
enum { CM_CHEAP_INPUTS = -1, CM_ALL_INPUTS = -2 };
void cm_draws_renew(struct cm_draws *, int which);
/* Moves the slots, which must then be dealt again. */
void cm_draws_move(struct cm_draws *);
/* Enqueues filling a slot: the inputs last drawn, NaN in outputs and scratch, and guard bands. */
void cm_draws_deal(struct cm_draws *, int slot);
/* Enqueues taking the first so many slots out of the caches. */
void cm_draws_chill(struct cm_draws *, int count);
/* Makes a slot the one in use, and has the verifier expect its inputs. */
void cm_draws_recall(struct cm_draws *, int slot);

/* Blocks. Whether an output's first or last element is still NaN in any of the first so many slots.
 */
bool cm_draws_look_unwritten(struct cm_draws *, int count);

/* Enqueues copying the outputs in use to copy 0. */
void cm_draws_snapshot(struct cm_instance *);
/* These block, and mark the case wrong at the first element in use that has changed. */
void cm_draws_check_snapshot(struct cm_draws *);
void cm_draws_check_inputs(struct cm_draws *);

#endif
