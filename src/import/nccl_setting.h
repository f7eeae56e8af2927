/* How a test of nccl-tests was set up, in our terms. */
#ifndef CM_NCCL_SETTING_H
#define CM_NCCL_SETTING_H

#include "src/import/cases.h"

/* The ranks in rank 0's group; -1 if the log lists none. */
int64_t cm_listed_group_ranks(const struct cm_log_test *);
/* Puts the groups and the flags into the draft. The collective may be NULL. */
void cm_draft_nccl_setting(struct cm_draft *, const struct cm_nccl_test *);

/*
 * The size that was asked for, of which the row has what was left after rounding down. `before` is
 * that of the line before, or -1.
 */
int64_t cm_asked_size(const struct cm_draft *, const struct cm_nccl_test *,
                      const struct cm_log_row *, int64_t before);
/* The sweep's size after this one, or after -1 its first; -1 if there is none, or it is not known.
 */
int64_t cm_next_size(const struct cm_log_test *, int64_t size);

#endif
