/* How far and how fast the power moved while the ranks stepped between rest and load. */
#ifndef CM_SWING_H
#define CM_SWING_H

#include "src/meter/metering.h"

/* When the first and the last rank began and ended their load, on the common clock. */
struct cm_cycle {
    double first_rise_s, last_rise_s, first_fall_s, last_fall_s;
};

/* From 10% to 90% of the swing, in W/s, and positive both ways. */
struct cm_ramp {
    double w_per_s;          /* NaN unless the meters resolve it */
    double at_least_w_per_s; /* NaN if they give no bound either */
};

/* Of all the team's meters of a scope together. What they cannot tell is NaN. */
struct cm_swing {
    double low_w, high_w;
    struct cm_ramp up, down;
    double lag_s; /* the slowest meter's */
};

/* Collective over the team, which is NULL for this rank alone. All give the same cycles. */
struct cm_swing cm_find_swing(const struct cm_metering *, const struct cm_metered *,
                              const struct cm_team *, enum cm_scope, const struct cm_cycle *,
                              int64_t cycles);

/* Why some of its figures are NaN; unset if none is. */
struct cm_error cm_swing_lack(const struct cm_swing *);

#endif
