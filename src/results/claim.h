/*
 * The sole right to write in a folder of parts, with no file lock. The holder has a room,
 * FOLDER/writer/TOKEN/, and every file is written there and renamed out. A job that takes over from
 * one that seems dead removes its room, so one that was only asleep can publish nothing more.
 */
#ifndef CM_CLAIM_H
#define CM_CLAIM_H

#include "src/support/support.h"

struct cm_claim;

/*
 * Makes the folder if need be. May watch another holder for a few seconds, and gives NULL and the
 * cause if that one is alive. `name` is what a message calls the folder's file.
 */
struct cm_claim *cm_claim_take(const char *folder, const char *name, struct cm_error *);
/* Where to write a file before renaming it. */
const char *cm_claim_draft(const struct cm_claim *);
bool cm_claim_is_held(const struct cm_claim *);
/* Removes the folder too if it is empty. Takes NULL. */
void cm_claim_release(struct cm_claim *);

#endif
