/* From the tests of logs to our own rows, keyed as if we had measured them. */
#ifndef CM_IMPORT_H
#define CM_IMPORT_H

#include "src/import/log.h"
#include "src/results/store.h"

#include <clustermark/workload.h>

/* What the user has said of the logs. */
struct cm_import_options {
    const struct cm_registry *registry;
    const char *workload; /* for tests that the log does not name; or NULL */
    int64_t ranks;        /* for tests whose log does not say; or -1 */
    const char *label;
};

/* A test, which becomes a launch. */
struct cm_imported_test {
    const struct cm_log *log;
    const struct cm_log_test *test;
    size_t first_case, cases;
    int64_t job_ranks;
    char *ending; /* why it failed, or NULL */
    struct cm_rows warnings;
};

/* Start with the options. The logs must outlast it. */
struct cm_import {
    struct cm_import_options options;
    struct cm_imported_test *tests;
    size_t test_count;
    struct cm_rows rows;
    json_t *keys; /* for each row */
    /* Whether the options' workload was that of any test; and of one that it was not, why. */
    bool workload_used;
    struct cm_error workload_misfit;
};

/* Adds a log's tests, and to its problems what cannot be imported. False if the user must choose.
 */
bool cm_import_log(struct cm_import *, struct cm_log *, struct cm_error *);
/* Writes all that was added, with the problems of all the logs. */
bool cm_import_write(const struct cm_import *, const struct cm_log *logs, int log_count,
                     struct cm_store *, struct cm_error *);
void cm_import_free(struct cm_import *);

/* Our name for a workload that logs may be of, given by ours or theirs; or NULL and the choices. */
const char *cm_import_workload(const char *name, struct cm_error *);

#endif
