/* The events behind cm_mark and cm_mark_task, for one iteration at a time, on one rank. */
#ifndef CM_MARKS_H
#define CM_MARKS_H

#include "src/case/instance.h"

enum { CM_OCCUPATIONS = CM_BUBBLE + 1 };

/* From here until cm_marks_close, the case is tracing. */
void cm_marks_open(struct cm_instance *);
/* The device must be idle. */
void cm_marks_close(struct cm_instance *);

/* Round an iteration's `enqueue`. They do nothing unless the case is tracing. */
void cm_marks_begin(struct cm_instance *);
void cm_marks_end(struct cm_instance *);

/* Whether the last iteration had to make events, which will have slowed it. */
bool cm_marks_grew(const struct cm_instance *);
/* Once it is done: its seconds in each occupation, and a row for each task, timed from `start_s`.
 */
void cm_marks_read(const struct cm_instance *, double start_s, double spent_s[CM_OCCUPATIONS],
                   struct cm_rows *tasks);

#endif
