/* Running Slurm's commands, with no shell between. */
#ifndef CM_COMMAND_H
#define CM_COMMAND_H

#include "src/support/words.h"

/*
 * Gives what the command printed, to free. If it fails: NULL, and its own complaint as the cause.
 * `words` is ended by NULL.
 */
char *cm_ask(const char *const *words, struct cm_error *);
/* Unsets each variable whose name starts so. */
void cm_unset_all(const char *start);

#endif
