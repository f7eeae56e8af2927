/* Slurm's host lists, such as "r[0-3]n[001-016,020],login". */
#ifndef CM_HOSTLIST_H
#define CM_HOSTLIST_H

#include "src/support/words.h"

/* The fuzzers lower it, or they would spend their time on the longest lists. */
#ifndef CM_MOST_HOSTS
#define CM_MOST_HOSTS (1 << 20)
#endif

/* Adds a list's names, in order. After an error some may have been added. */
bool cm_hosts_parse(struct cm_words *, const char *list, struct cm_error *);
/* The names as a short list, sorted and each once, to free. Reorders them. */
char *cm_hosts_format(struct cm_words *);

#endif
