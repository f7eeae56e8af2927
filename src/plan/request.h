/* From what the user asked for, a workload or a suite, to a list of cases. */
#ifndef CM_REQUEST_H
#define CM_REQUEST_H

#include "src/plan/sweep.h"
#include "src/support/files.h"

struct cm_request {
    const struct cm_registry *registry;
    enum cm_backend backend;
    const char *name;
    char *suite_path, *suite_text; /* NULL where `name` is a workload's */
    /* These override a suite. Each setting is "key=value". */
    char **settings;
    int setting_count;
    struct cm_sampling sampling;
};

/* NULL if there is none. */
const struct cm_workload *cm_find_workload(const struct cm_registry *, const char *name);
/* Theirs and then `more`; both lists end with NULL. The caller frees the list, but no name. */
const char **cm_workload_names(const struct cm_registry *, char *const *more);

/* The names of the installed suites, sorted and ended by NULL; free with cm_free_names. */
char **cm_installed_suites(void);

/* Unless the name is a workload's, finds and reads the suite. The caller frees its path and text.
 */
bool cm_request_load(struct cm_request *, struct cm_error *);
/*
 * An installed suite gains cases at its end. A run or study that began before then goes on with the
 * text that it stored. Takes over `stored`, which may be NULL or another suite's.
 */
void cm_request_keep_edition(struct cm_request *, char *stored);
/* The loaded suite's description, to free; NULL if it has none. */
char *cm_request_description(const struct cm_request *);
/* Reads only the files that parameters name. The caller frees `plan->specs`. */
bool cm_request_plan(const struct cm_request *, struct cm_plan *, struct cm_error *);

#endif
