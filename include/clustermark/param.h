/* A workload's parameter table, which drives parsing, sweeps, `list` and the results file. */
#ifndef CLUSTERMARK_PARAM_H
#define CLUSTERMARK_PARAM_H

#include <clustermark/device.h>

enum cm_param_type {
    CM_NUMBER,  /* takes K, M and G, and ranges; choices[i], if there are any, is -1 - i */
    CM_BYTES,   /* a number, shown with its suffix */
    CM_CHOICE,  /* the index into `choices` */
    CM_BOOLEAN, /* true or false */
    CM_SWITCH,  /* on or off */
    CM_IMPL,    /* the index into the workload's implementations */
    CM_REAL,    /* from `min` to `max`; read it with cm_param_real */
    CM_FILE,    /* a text file's path, or none; read it with cm_param_file */
    CM_MODEL,   /* a preset, a config.json, or none; see model.h */
};

struct cm_param {
    const char *name;
    enum cm_param_type type;
    /*
     * Defaults as a user would type them, so they may be lists. "=NAME" takes the value of an
     * earlier parameter. Where `cuda` is NULL, `cpu` serves both.
     */
    const char *cpu, *cuda;
    const char *help;
    const char *const *choices; /* ended by NULL */
    unsigned excluded;          /* bit i set: choices[i] is not offered */
    int64_t min, max;           /* both 0: from 1 up */
    /* Others mean something else by its name: a setting for a whole suite goes to them instead. */
    bool namesake;
    /* In a case with a `model`, this field of it is the default; model.h lists them. */
    const char *of_model;
};

/* With the two that every workload has, `impl` and `seed`. */
enum { CM_MAX_PARAMS = 32 };

/* Declares that `scale=weak` makes the workload's `weak_param` count for each rank. */
#define CM_SCALE_PARAM(help_text)                                                                  \
    {                                                                                              \
        "scale", CM_CHOICE, "strong", .help = (help_text), .choices = cm_scale_names               \
    }
extern const char *const cm_scale_names[];

#endif
