/*
 * What came of one variant of a candidate, as a JSON object. It has the columns of /trials that a
 * rank can know, with the status `not_run` where there can be no verdict, and may have:
 *
 * timed           the trial's "shape" lines
 * clock_offset_s  what puts their times on the common clock
 * usage           true: the settings do not suit the candidate
 * no_compiler     true: `reason` is this rank's own, and another may do better
 * unfit           why this rank can judge no more. With no status, another is to take the variant
 */
#ifndef CM_OUTCOME_H
#define CM_OUTCOME_H

#include "src/support/json.h"
#include "src/support/support.h"

/* The judge's own, before the trial's. */
#define CM_COMPILE_GATE "compile"

/* Each gives a new outcome. */
json_t *cm_failure(const char *gate, const char *reason);
json_t *cm_no_verdict(const char *reason);
json_t *cm_unfit_rank(const char *reason);

bool cm_has_status(const json_t *, const char *status);
/* What is not UTF-8 in it is replaced. */
void cm_set_text(json_t *object, const char *name, const char *text);
/* Copies the members with these names, up to a NULL, that `from` has. */
void cm_copy_members(json_t *to, const json_t *from, const char *const *names);
/* Such as "shapes at m=3 n=5: REASON", to free. */
char *cm_why_rejected(const json_t *);
/* Such as "TILE=32,STAGES=2", to free; empty for NULL. */
char *cm_tuning_text(const json_t *tuning);

#endif
