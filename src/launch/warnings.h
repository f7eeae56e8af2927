/* Collecting the launch's warnings, as rows of cm_warning_table. */
#ifndef CM_WARNINGS_H
#define CM_WARNINGS_H

#include "src/cluster/team.h"
#include "src/results/format.h"

/* The text is a clause that follows "on HOSTS: ", and the remedy a sentence. Neither has a stop. */
struct cm_warning {
    const char *kind;
    bool loud;
    const char *text, *remedy;
};

void cm_add_warning(struct cm_rows *, const char *hosts, struct cm_warning);

/*
 * Collective. The ranks that have the problem give a text. If any does, the leader gets a row with
 * their hosts, and the lowest one's text and remedy.
 */
void cm_warn(const struct cm_team *, struct cm_rows *, struct cm_warning);

/* Prints the rows from `first` on, on standard error. */
void cm_say_warnings(const struct cm_rows *, size_t first);

/* Ends a refusal before its last sentence, and gives that; NULL if it has only one. */
char *cm_cut_remedy(char *refusal);

#endif
