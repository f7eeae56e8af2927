/* A verdict as it is stored: /findings, /judged, and the root's attributes. */
#ifndef CM_RESULTS_FINDINGS_H
#define CM_RESULTS_FINDINGS_H

#include "src/results/format.h"
#include "src/results/hdf5_file.h"

struct cm_findings {
    char *verdict, *exclude;
    int64_t hosts, devices;
    struct cm_rows rows, tests; /* of cm_finding_table and cm_judged_table */
};

void cm_findings_put(struct cm_file *, const struct cm_findings *);
/* False if there is no verdict. Either way, end with cm_findings_free. */
bool cm_findings_get(struct cm_file *, struct cm_findings *);
/* The same from a folder of parts, if it is the verdict on just so many launches and cases. */
bool cm_findings_in_parts(const char *folder, int launches, int cases, struct cm_findings *);
void cm_findings_free(struct cm_findings *);

#endif
