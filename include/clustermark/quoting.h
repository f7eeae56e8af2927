/*
 * How `check` and `report` are to read a case, so that neither needs to know its workload's name.
 * Call these in `plan`. They add to the row's `metrics`, and so reach any later reader of the file.
 */
#ifndef CLUSTERMARK_QUOTING_H
#define CLUSTERMARK_QUOTING_H

#include <clustermark/workload.h>

/* Without these, a case is quoted by its FLOPs, or else by its bytes, or else by its time. */
void cm_quote_bytes(struct cm_case *);
void cm_quote_time(struct cm_case *);

/*
 * Parameters, ended by NULL, with which the case asks another question unless they have their
 * defaults: a floor must then name them to hold for it. Those that the workload lacks are ignored.
 */
void cm_note_variants(struct cm_case *, const char *const *names);

#endif
