/* What `doctor` finds, and its printers. Only the leader has it. */
#ifndef CM_DOCTOR_H
#define CM_DOCTOR_H

#include "src/health/health.h"
#include "src/launch/launch.h"
#include "src/launch/test_message.h"

struct cm_diagnosis {
    int ranks, nodes;    /* `nodes` is 0 if the launch was refused before the hosts were seen */
    const char *backend; /* or NULL */
    struct cm_rows rank_rows, meters;
    struct cm_inventory inventory;
    struct cm_error no_meter, unlocated;
    struct cm_inspection inspection; /* its warnings are all the problems */
    struct cm_test_message message;
    int status;
};

/* For people, in two parts, so that the first is there even if the network hangs. */
void cm_print_hosts(const struct cm_diagnosis *, bool every_rank);
/* The problems from `first` on are the network's. */
void cm_print_network(const struct cm_diagnosis *, size_t first);
void cm_print_diagnosis_json(const struct cm_diagnosis *);

/* Rows of cm_rank_table. Unless `every_rank`, a large job's hosts that are alike share one table.
 */
void cm_print_rank_map(const struct cm_rows *, bool every_rank);

#endif
