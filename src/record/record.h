/*
 * Writing a run as it goes. Each call is collective; only the leader has a store and writes. When
 * a write fails, all ranks get the error.
 */
#ifndef CM_RECORD_H
#define CM_RECORD_H

#include "src/health/health.h"
#include "src/launch/launch.h"
#include "src/measure/measurement.h"
#include "src/results/part_writer.h"

struct cm_launch {
    const char *command, *label, *suite_text;
    int planned_cases;
    const char *plan_digest;
    const struct cm_inspection *inspection;
    /* Optional: the leader writes more to the launch's group. */
    void (*add)(const void *context, struct cm_part_writer *);
    const void *context;
};

/* Before the launch is recorded: tells every rank where to leave word if it has to end the job. */
void cm_share_ending_file(const struct cm_store *, const struct cm_team *);
bool cm_record_launch(struct cm_store *, const struct cm_runner *, const struct cm_launch *,
                      struct cm_error *);
/* As the store's next case, whose number the row must have. */
bool cm_record_case(struct cm_store *, const struct cm_runner *, const struct cm_measurement *,
                    struct cm_error *);

/* How a case's ranks were divided. */
struct cm_divided {
    const struct cm_summary_row *rows; /* the leader's */
    size_t row_count;
    int group;  /* this rank's, or -1 */
    bool apart; /* false if it was all one team after all */
    const struct cm_rows
        *pairs;           /* this rank's share of them; NULL on all ranks if there are none */
    const int *retest_of; /* the case that it measures again, or NULL */
};
/* The same, where the measurement is of this rank's own team, which may have taken no samples. */
bool cm_record_divided_case(struct cm_store *, const struct cm_runner *,
                            const struct cm_measurement *, const struct cm_divided *,
                            struct cm_error *);
/* A step of both kinds of part. */
void cm_record_inventory(struct cm_part_writer *, const struct cm_inventory *);
/* Not collective. The row that speaks for a case: of the worst status, and then the slowest. */
const struct cm_summary_row *cm_worst_row(const struct cm_summary_row *, size_t count);

#endif
