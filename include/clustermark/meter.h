/* A source of power readings. The sampler calls it from its own thread. */
#ifndef CLUSTERMARK_METER_H
#define CLUSTERMARK_METER_H

#include <clustermark/device.h>

/* Meters of one scope never overlap, so they add up. Those of different scopes may, and do not. */
enum cm_scope {
    CM_SCOPE_GPU,
    CM_SCOPE_CPU,    /* with its memory */
    CM_SCOPE_ACCEL,  /* an accelerator, as its node's controller sees it */
    CM_SCOPE_MODULE, /* a superchip: its CPU, GPUs, memory and regulators */
    CM_SCOPE_NODE,
    CM_SCOPES
};

/* What a meter cannot tell is NaN, or -1 for the reasons. */
struct cm_reading {
    double time_s;
    double power_w;
    double energy_j; /* a counter from any origin, which never wraps */
    double temperature_c, memory_temperature_c;
    double clock_mhz, memory_clock_mhz;
    int64_t throttle_reasons; /* NVML's bits */
};

struct cm_meter {
    char source[64];
    enum cm_scope scope;
    double lag_s;           /* how long a reading may reflect the load before a change */
    double power_window_s;  /* the shortest window that gives a mean power */
    double energy_window_s; /* the shortest that gives an energy */
    double power_limit_w;   /* or NaN */
    double update_s;        /* how often its figures move */
    double delay_s;         /* how far its power trails the truth, on average */
    /* Fills what it can of a reading that is all missing but for its time, which it may refine. */
    void (*read)(struct cm_meter *, struct cm_reading *);
    void (*close)(struct cm_meter *);
};

#endif
