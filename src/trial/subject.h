/* One implementation at one shape: calling it, and finding which gate a call fails, if any. */
#ifndef CM_TRIAL_SUBJECT_H
#define CM_TRIAL_SUBJECT_H

#include "src/case/draws.h"
#include "src/trial/state.h"

/* The caller sets the members above the gap. It must not move while it is open. */
struct cm_subject {
    struct cm_trial *trial;
    const struct cm_spec *spec;
    enum cm_values_kind values;
    int most_slots;  /* 0 for one */
    bool by_default; /* it is not the candidate, so its faults give no verdict */
    bool roomy;      /* the shape has no edges to get wrong, so small errors mean few bits */

    struct cm_measurement measurement; /* which has the instance */
    struct cm_draws draws;
    bool is_open;
    int last_slot;     /* that was called */
    enum cm_gate gate; /* the one that it is in */
    const char *when;  /* how this call differs from the first, for a rejection; or NULL */
};

/*
 * Enters the gate and sets the case up. CM_SKIPPED means declined, and the instance has the reason.
 * After any other status but CM_OK the trial has ended.
 */
enum cm_status cm_subject_open(struct cm_subject *, enum cm_gate);
/* For a shape that the candidate has accepted, and so may not decline. False if the trial has
 * ended. */
bool cm_subject_reopen(struct cm_subject *, enum cm_gate);
/* Does nothing once the trial has ended. */
void cm_subject_close(struct cm_subject *);

void cm_subject_enter(struct cm_subject *, enum cm_gate, const char *when);

/* The rest block. If they are false, the trial has ended. */

/*
 * Calls it on the first `round.batch` slots, which have been dealt, as one sample. Then waits for
 * the whole device, and requires that the last call's outputs did not change meanwhile.
 */
bool cm_subject_call(struct cm_subject *, struct cm_round, double *time_s, double *start_s);
/* Checks all that the call on a slot did. */
bool cm_subject_check(struct cm_subject *, int slot);
/* Deals slot 1, and calls it once the stream is idle. */
bool cm_subject_call_once(struct cm_subject *);
/* New inputs (see cm_draws_renew) at new addresses, one call, and its check. */
bool cm_subject_try(struct cm_subject *, int inputs);

#endif
