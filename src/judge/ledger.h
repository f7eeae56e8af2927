/* The leader's account of a judging: what is to do, what came of it, and the file that keeps it. */
#ifndef CM_LEDGER_H
#define CM_LEDGER_H

#include "src/judge/dealing.h"
#include "src/judge/roster.h"
#include "src/results/part_writer.h"
#include "src/results/resume.h"

/* Start with the first three members. */
struct cm_ledger {
    struct cm_roster roster;
    const char *label;
    const struct cm_device_info *device;

    struct cm_store store;
    struct cm_saved earlier;
    bool up_to_date; /* the file is complete, and has just these verdicts already */
    struct cm_task {
        struct cm_entrant *entrant;
        int variant;
    } * tasks;
    int task_count, done_count, verdict_count;
    bool bad_usage;
    struct cm_error error; /* in writing */
};

/* Opens the file, takes from it the verdicts on files that have not changed, and lists the rest. */
bool cm_ledger_open(struct cm_ledger *, const struct cm_output *, struct cm_error *);
/* For cm_launch's `add`. */
void cm_ledger_record_roster(const void *ledger, struct cm_part_writer *);
struct cm_deck cm_ledger_deck(struct cm_ledger *);
/* Of cm_candidate_table, ranked. The caller frees them. */
struct cm_rows cm_ledger_ranking(const struct cm_ledger *);
void cm_ledger_free(struct cm_ledger *);

#endif
