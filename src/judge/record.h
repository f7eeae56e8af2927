/* The leader's: writing what the judge finds. Rows are JSON objects here. */
#ifndef CM_JUDGE_RECORD_H
#define CM_JUDGE_RECORD_H

#include "src/results/store.h"

#include <clustermark/device.h>

#include <jansson.h>

struct cm_trial_record {
    const char *impl, *label;
    const struct cm_device_info *device;
    const json_t *outcome, *trial;
    const json_t *candidate; /* NULL unless this was its last variant */
};

/* As the store's next cases: one for each timed shape, or one for the rejection. */
bool cm_record_trial(struct cm_store *, const struct cm_trial_record *, struct cm_error *);

#endif
