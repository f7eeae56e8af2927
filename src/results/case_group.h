/* The attributes that every case's group has, whether it was measured, judged or imported. */
#ifndef CM_CASE_GROUP_H
#define CM_CASE_GROUP_H

#include "src/results/format.h"
#include "src/results/hdf5_file.h"

struct cm_case_origin {
    const char *key;
    int launch, attempt;
    int retest_of; /* or -1 */
};

void cm_put_case_attributes(struct cm_file *, const char *group, const struct cm_summary_row *,
                            struct cm_case_origin);

#endif
