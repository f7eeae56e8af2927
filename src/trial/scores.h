/* From a candidate's samples to its scores. docs/gates.md defines them. */
#ifndef CM_TRIAL_SCORES_H
#define CM_TRIAL_SCORES_H

#include "src/trial/state.h"

/* No call can take less; NaN if that is not known. */
double cm_floor_s(const struct cm_peaks *, const struct cm_work *, bool hot);
/* All but the energy. `baseline_s` and `limit_s` may be NaN. */
struct cm_scores cm_score(double time_s, double baseline_s, double limit_s, double floor_s);
struct cm_scores cm_overall_scores(const struct cm_scores *, int count);

#endif
