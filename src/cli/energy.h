/* Printing what the meters gave, beyond a case's row. */
#ifndef CM_CLI_ENERGY_H
#define CM_CLI_ENERGY_H

#include "src/cli/print.h"

/* The levels of an account, and then "all". Ended by NULL. */
extern const char *const cm_account_levels[];

/* Prints the files' accounts at one of those levels. False, with nothing printed, for bad input. */
bool cm_print_accounts(char *const *paths, int count, int level, enum cm_output_format,
                       struct cm_error *);

/* Lines below the table, if the metrics are of a load in steps. `name` may be empty. */
void cm_print_swing(const json_t *metrics, const char *name);

#endif
