/*
 * The trial of one compiled candidate: its gates, its timing and its scores (docs/gates.md). It is
 * for a process of its own, which has not started MPI, since the candidate may crash or hang it.
 *
 * It writes lines of JSON, each an object whose "event" is one of these. What is missing is null.
 *
 * "gate"     Before each call or sample, and before its check.
 *            gate, shape ("m=37 n=53 k=71"), by_default (the next step's length is not up
 *            to the candidate: it is the default implementation's, a reference's or the meters')
 * "shape"    A timed shape is done. It counts only if the verdict is ok.
 *            shape, key (cm_spec_key's), row (cm_summary_table's columns; its status is ok or
 *            skipped), time_s and start_s (the samples; the latter by cm_now()), batch,
 *            largest_error, error_limit, verification_s, baseline_samples_s. The row's metrics
 *            have baseline, baseline_time_s, speedup, limit_s, sol_score, below_limit and
 *            deterministic
 * "verdict"  The last line. status (ok, wrong or failed), operation, gate, shape, reason, wrong
 *            ({buffer, index, expected, actual}; a value that is not finite is "nan", "inf" or
 *            "-inf"), declined ([{shape, reason}]), repeatable, below_limit, and over all the timed
 *            shapes time_s, speedup, peak_fraction, sol_score and energy_j
 * "error"    The last line, where there can be no verdict. reason, and cause: "usage" (the settings
 *            do not suit the operation) or "device" (it, or the default implementation, failed)
 */
#ifndef CM_TRIAL_H
#define CM_TRIAL_H

#include "src/device/backend.h"
#include "src/device/peaks.h"
#include "src/plan/sweep.h"
#include "src/plugin/plugin.h"

/* Their names are in users' scripts. */
enum cm_gate {
    CM_GATE_LOAD,
    CM_GATE_SMOKE,
    CM_GATE_FRESH,
    CM_GATE_STREAM,
    CM_GATE_SHAPES,
    CM_GATE_NUMERICS,
    CM_GATE_PRECISION,
    CM_GATE_INPUTS,
    CM_GATE_BOUNDS,
    CM_GATE_TIMING,
};
extern const char *const cm_gate_names[];

struct cm_trial_request {
    const struct cm_registry *registry;
    const struct cm_plugin_file *file;
    int variant;
    const char *library; /* the file's own path, or that of what was compiled of it */

    enum cm_backend backend;
    struct cm_share share;
    bool gpu_shared; /* with other ranks, so that its energy is not the candidate's */
    struct cm_peaks peaks;

    char **settings; /* each is "key=value" */
    int setting_count;
    struct cm_sampling sampling;
    bool energy; /* run each timed shape again, for as long as the meters need */
};

/*
 * The shapes that a candidate for this operation is timed at. Uses no device, and of the request
 * only its back end, settings and sampling. The caller frees `plan->specs`.
 */
bool cm_trial_plan(const struct cm_trial_request *, const struct cm_workload *, struct cm_plan *,
                   struct cm_error *);

/*
 * Opens the device, and blocks until the last line is written. A rejected candidate's work may
 * still be running then, so its memory is not freed: leave by _exit.
 */
void cm_trial_run(const struct cm_trial_request *, int descriptor);
/* The same for what is loaded already, by its value of `impl`, which may be a built-in one's. */
void cm_trial_run_impl(const struct cm_trial_request *, const struct cm_workload *, int64_t impl,
                       int descriptor);

#endif
