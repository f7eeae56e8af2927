/*
 * What the audits of the operations share. Each works out, before the launch, what some views of
 * the outputs should hold after it, so it does not matter which outputs are inputs too.
 */
#ifndef CM_AUDITOR_H
#define CM_AUDITOR_H

#include "kernels/counts.h"
#include "kernels/step/audit.h"
#include "kernels/step/view.h"

#include <math.h>

/* What one rounding in fp32 may err by, relative to the number. */
#define CM_FP32_UNIT 0x1p-24

/* A result, and what the arithmetic may err by before the result is rounded to its type. */
struct cm_expected {
    double value, slack;
};

enum { CM_AUDIT_ROOMS = 48, CM_AUDIT_OUTPUTS = 4, CM_AUDIT_SERIES = 4096, CM_SHAPE_NUMBERS = 6 };

struct cm_audit {
    struct cm_case *c;
    uint64_t key;
    char place[128];
    bool over; /* something was wrong, and only the first thing is reported */
    int64_t launches, turns[CM_AUDIT_SERIES];
    double largest_share; /* of its slack, that any error took */

    /* Of the launch under way. */
    char operation[128];
    struct cm_audit_turn turn;
    int output_count, room_count;
    struct cm_audited_output {
        struct cm_view view;
        struct cm_expected *bounds;
    } outputs[CM_AUDIT_OUTPUTS];
    struct cm_audit_room {
        void *memory;
        size_t bytes;
    } rooms[CM_AUDIT_ROOMS];
};

/*
 * Starts a launch's audit, and sets `turn`, which counts the launches with the same `shape`. False
 * if there is nothing to do.
 */
bool cm_audit_begin(struct cm_audit *, const int64_t shape[CM_SHAPE_NUMBERS], const char *format,
                    ...) CM_PRINTF(3);
/* Zeroed host memory, until the launch is concluded. */
void *cm_audit_room(struct cm_audit *, int64_t count, size_t size);
/* Blocks. A view's values, in such memory. */
double *cm_audit_read(struct cm_audit *, struct cm_view);
/* Declares a view of an output. The caller fills in the bounds, which start as zeros. */
struct cm_expected *cm_audit_expect(struct cm_audit *, struct cm_view);
/* For an operand that no right launch can have been given, or an operation with no reference. */
void cm_audit_give_up(struct cm_audit *, const char *why);

#endif
