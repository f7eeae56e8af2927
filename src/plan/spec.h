/* One case of a plan: a workload, a value for each parameter, and how to sample it. */
#ifndef CM_SPEC_H
#define CM_SPEC_H

#include "src/plan/params.h"

#include <jansson.h>

enum cm_timing_mode { CM_STREAM_TIMING, CM_ISOLATED_TIMING };
extern const char *const cm_timing_names[];

/* What is not given is -1. */
struct cm_sampling {
    int64_t samples, warmup;
    double seconds;
    int timing;
    int batch; /* iterations in a sample, where a front end fixes them; else 0 */
};
#define CM_NO_SAMPLING ((struct cm_sampling){-1, -1, -1, -1})

/* The names of its members, as options and as keys of a suite; ended by NULL. */
extern const char *const cm_sampling_names[];
bool cm_sampling_set(struct cm_sampling *, const char *name, const char *text, struct cm_error *);
/* What `over` gives replaces what `sampling` has. Samples and seconds count as one setting. */
void cm_sampling_override(struct cm_sampling *, const struct cm_sampling *over);

struct cm_spec {
    const struct cm_workload *workload;
    struct cm_sampling sampling; /* its timing is always given */
    int64_t values[CM_MAX_PARAMS];
    uint64_t given;        /* bit i: the command line or the suite gave the i-th its value */
    const char *ruled_out; /* why it is to be skipped without being planned; or NULL */
};

static inline bool cm_spec_was_given(const struct cm_spec *spec, int index)
{
    return spec->given >> index & 1;
}

/* The reason is copied, and kept for as long as the program runs. */
void cm_spec_rule_out(struct cm_spec *, const char *reason);

/* NULL where the back end has none. */
const struct cm_impl *cm_spec_impl(const struct cm_spec *);
/* The number of its model (see models.h), or 0. */
int64_t cm_spec_model(const struct cm_spec *);
/* Every parameter but `impl`, as a new JSON object. */
json_t *cm_spec_params(const struct cm_spec *);
/* "gemm impl=blas dtype=fp32 ...", to free. Unless `whole`, leaves out common defaults. */
char *cm_spec_text(const struct cm_spec *, bool whole);
/* What identifies the case between runs, to free. */
char *cm_spec_key(const struct cm_spec *, int ranks);

#endif
