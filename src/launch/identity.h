/* What the results file records of the ranks and their settings. */
#ifndef CM_IDENTITY_H
#define CM_IDENTITY_H

#include "src/cluster/placement.h"
#include "src/results/format.h"

#include <jansson.h>

/* `driver` is the GPU driver's version, or empty. With NULL for `switches`, Slurm's are taken. */
struct cm_rank_row cm_describe_rank(const struct cm_placement *, const char *driver,
                                    const char *switches);

/* Whether any of a shell's patterns, ended by NULL, takes the name. */
bool cm_setting_matches(const char *name, const char *const *patterns);
/* Whether an environment variable bears on performance, and does not look like a secret. */
bool cm_setting_is_recorded(const char *name);

/* This process's, by name. The caller has the reference. */
json_t *cm_own_settings(void);

/* Collective. Gives the leader all ranks', as rows of `cm_setting_table`. */
struct cm_rows cm_gather_settings(const struct cm_team *);

#endif
