/* The job's meters. Ranks share them, so each is read by one rank and counts once. */
#ifndef CM_METERING_H
#define CM_METERING_H

#include "src/cluster/placement.h"
#include "src/meter/sampler.h"

enum { CM_MOST_METERS = 48 };
extern const char *const cm_scope_names[CM_SCOPES];

/* This rank's part. */
struct cm_metering {
    const struct cm_placement *placement;
    struct cm_meter *meters[CM_MOST_METERS];
    struct cm_meter_row rows[CM_MOST_METERS];
    int count;
    bool reads_gpu;        /* no lower rank has the same GPU */
    struct cm_error lack;  /* why there is no meter for the back end's devices */
    char driver[32];       /* the GPU driver's version, or empty */
    double energy_seconds; /* a case this long gives an energy on every rank; 0 with no meters */
    double lag_s;          /* the longest of any rank's meters */
    double rest_s;         /* the shortest rest that gives a power on every rank */
    /*
     * This rank's mark, less those of the ranks that its GPU's meter, or its node's, covers if it
     * is their reader. Over a team these add up to 0 only if no meter also covers a rank outside.
     */
    double gpu_balance, node_balance;
    struct cm_sampler *sampler;
};

/* Collective. */
void cm_metering_start(struct cm_metering *, const struct cm_placement *);
void cm_metering_stop(struct cm_metering *);

/* Collective, with the devices idle: all ranks sleep, and `rows` get their idle power. */
void cm_metering_measure_idle(struct cm_metering *);

/* That of the back end's devices. */
enum cm_scope cm_device_scope(const struct cm_metering *);

/* What a case's meters gave on this rank. Zeroed, it has nothing. Times are on the common clock. */
struct cm_metered {
    struct cm_energy_row energy[CM_MOST_METERS];
    struct cm_rows telemetry; /* since the case before */
    struct cm_trace *traces;  /* the same, for each meter */
    int trace_count;
    double start_s, end_s;
    double phase_s; /* the caller's, where the load comes and goes: the shorter of load and rest */
    /* Over the whole team. NaN unless every meter that they need gave its part. */
    struct cm_account_row totals[CM_SCOPES];
};

/* Collective. So many `iterations` ran between the two times, which are cm_now()'s. */
void cm_metering_account(struct cm_metering *, const struct cm_team *, double start_s, double end_s,
                         double iterations, struct cm_metered *);
/* Not collective. Gives the team's row, which has its work already, the team's figures. */
void cm_metered_describe(const struct cm_metering *, const struct cm_metered *,
                         struct cm_summary_row *);
void cm_metered_free(struct cm_metered *);

#endif
