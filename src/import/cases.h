/* What the importers of the two sources share. */
#ifndef CM_IMPORT_CASES_H
#define CM_IMPORT_CASES_H

#include "src/import/import.h"

/* What all the cases of a test have in common. */
struct cm_draft {
    struct cm_import *import;
    struct cm_log *log;
    const struct cm_log_test *test;
    struct cm_imported_test *made;
    const char *workload; /* NULL if a run died without saying */
    bool isolated;
    int64_t ranks, nodes; /* of one group, or -1 */
    /* By name. Null is not known; one that the workload lacks sets the case apart from ours. */
    json_t *params;
    json_t *metrics;
};

/* Starts the test's launch. End with cm_draft_free. */
struct cm_draft cm_draft_begin(struct cm_import *, struct cm_log *, const struct cm_log_test *);
void cm_draft_free(struct cm_draft *);
/* Adds a case without figures, and takes over the JSON objects that add to the draft's. */
struct cm_summary_row *cm_draft_add(struct cm_draft *, int64_t line, json_t *params,
                                    json_t *metrics, const char *status, const char *reason);
/* Adds the case in which the run died. */
void cm_draft_fail(struct cm_draft *, int64_t line, json_t *params, const char *why);
/* Takes over the text. */
void cm_draft_warn(struct cm_draft *, const char *kind, bool loud, char *text, const char *remedy);
/* For a test that names its own workload, or that can only be of one. */
void cm_note_workload(struct cm_import *, const struct cm_log *, const struct cm_log_test *,
                      const char *workload);

bool cm_import_nccl_test(struct cm_import *, struct cm_log *, const struct cm_log_test *,
                         struct cm_error *);
bool cm_import_osu_test(struct cm_import *, struct cm_log *, const struct cm_log_test *,
                        struct cm_error *);
/* Our workload for the name of one of OSU's programs, or for our own name of it; or NULL. */
const char *cm_osu_workload(const char *name);

#endif
