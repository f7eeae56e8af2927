/*
 * Writing a run as it goes. Each call is collective; only the leader has a store and writes. When
 * a write fails, all ranks get the error.
 */
#ifndef CM_RECORD_H
#define CM_RECORD_H

#include "src/launch/launch.h"
#include "src/measure/measurement.h"
#include "src/results/store.h"

struct cm_launch {
    const char *command, *label, *suite_text;
    int planned_cases;
    const char *plan_digest;
    const struct cm_inspection *inspection;
};

bool cm_record_launch(struct cm_store *, const struct cm_runner *, const struct cm_launch *,
                      struct cm_error *);
/* As the store's next case, whose number the row must have. */
bool cm_record_case(struct cm_store *, const struct cm_runner *, const struct cm_measurement *,
                    struct cm_error *);

#endif
