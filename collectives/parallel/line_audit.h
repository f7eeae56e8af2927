/*
 * Checks each move of a line against what the other ranks in fact gave it. A kind of move that the
 * models do not make has no check, and fails the case.
 */
#ifndef CM_LINE_AUDIT_H
#define CM_LINE_AUDIT_H

#include "collectives/parallel/line.h"

/* In `plan`: declares what it needs. The case owns it. NULL if the case has failed. */
struct cm_line_audit *cm_line_audit_plan(struct cm_case *);
/* Optional. The report of a wrong move then says where the operations' audit was last placed. */
struct cm_audit;
void cm_line_audit_follow(struct cm_line_audit *, const struct cm_audit *);

/*
 * Just before and after a move on the case's stream. They block. The first gives the move to make
 * in its place, which may carry more. With NULL they do nothing, and that is the move itself.
 */
const struct cm_move *cm_line_audit_begin(struct cm_line_audit *, const struct cm_move *);
void cm_line_audit_conclude(struct cm_line_audit *, const struct cm_move *);

/*
 * Collective over `comm`, and blocks. Marks the case wrong unless these elements have the same bits
 * on all its ranks. Does nothing without a communicator.
 */
void cm_line_audit_replicas(struct cm_line_audit *, struct cm_comm *, const struct cm_buffer *,
                            int64_t first, int64_t count);

#endif
