/* What the parts of a trial share, and its lines. */
#ifndef CM_TRIAL_STATE_H
#define CM_TRIAL_STATE_H

#include "src/measure/measurement.h"
#include "src/trial/trial.h"

/* Of one timed shape, or of them all. What is missing is NaN. */
struct cm_scores {
    double time_s, speedup, peak_fraction, sol_score, energy_j;
    bool below_limit;
};

struct cm_trial {
    const struct cm_trial_request *request;
    int descriptor;
    const struct cm_workload *workload;
    struct cm_placement placement;
    struct cm_runner runner;
    uint64_t cases; /* opened so far */

    bool ended;       /* the last line is written, and nothing more may run */
    json_t *declined; /* the verdict's list */
    enum cm_sameness sameness;
};

/* Each of these writes a line. The first takes over the reference. */
void cm_trial_write(struct cm_trial *, json_t *line);
void cm_trial_announce(struct cm_trial *, enum cm_gate, const struct cm_spec *, bool by_default);

/* What a candidate is rejected for. `wrong` counts only with CM_WRONG, and `spec` may be NULL. */
struct cm_rejection {
    enum cm_status status;
    enum cm_gate gate;
    const struct cm_spec *spec;
    struct cm_error reason;
    struct cm_wrong_row wrong;
};

/* These end the trial. Those with a result always return false. */
void cm_trial_accept(struct cm_trial *, const struct cm_scores *);
bool cm_trial_reject(struct cm_trial *, const struct cm_rejection *);
bool cm_trial_give_up(struct cm_trial *, const char *cause, const char *reason);

/* For the verdict's list. */
void cm_trial_note_declined(struct cm_trial *, const struct cm_spec *, const char *reason);

#endif
