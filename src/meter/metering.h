/* The job's meters. Ranks share them, so each is read by one rank and counts once. */
#ifndef CM_METERING_H
#define CM_METERING_H

#include "src/cluster/placement.h"
#include "src/meter/sampler.h"

enum { CM_MOST_METERS = 48 };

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
    struct cm_sampler *sampler;
};

/* Collective. */
void cm_metering_start(struct cm_metering *, const struct cm_placement *);
void cm_metering_stop(struct cm_metering *);

/* What a case's meters gave on this rank. */
struct cm_metered {
    struct cm_energy_row energy[CM_MOST_METERS];
    struct cm_rows telemetry; /* since the case before; the caller frees it */
    /* Over the whole team. NaN unless every meter that they need gave its part. */
    double power_w, energy_j, node_energy_j;
};

/* Collective. So many `iterations` ran between the two times, which are cm_now()'s. */
void cm_metering_account(struct cm_metering *, const struct cm_team *, double start_s, double end_s,
                         double iterations, struct cm_metered *);

#endif
