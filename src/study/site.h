/* A site's settings for a study, from a profile and from sbatch's options. */
#ifndef CM_SITE_H
#define CM_SITE_H

#include "src/support/words.h"

#include <jansson.h>

enum { CM_NOT_GIVEN = -1, CM_MOST_RANKS_PER_NODE = 4096, CM_MOST_MINUTES = 365 * 24 * 60 };

struct cm_site {
    /* Options of sbatch that are passed on, by long name: a text, or true for a flag. */
    json_t *options, *report_options;

    /* From the options that a study must understand. */
    int gpus_per_node, ranks_per_node, cpus_per_rank, minutes; /* or CM_NOT_GIVEN */
    char gpu_type[64];                                         /* empty, or with its colon */
    bool gpus_as_gres; /* --gres works with every selection plug-in, --gpus-per-node with one */
    int requeues;
    bool never_requeue;

    json_t *environment;
    struct cm_words modules, setup, mounts;
    struct cm_words launcher; /* srun or mpirun, and its options; empty for plain srun */
    char *container, *program;
};

struct cm_site cm_site_new(void);
void cm_site_free(struct cm_site *);

/* Adds sbatch's options, for the points or for the report. Later ones replace earlier ones. */
bool cm_site_add_options(struct cm_site *, char *const *words, int count, bool for_report,
                         struct cm_error *);
/* One option of the points, by its long name. A flag's value is NULL. */
bool cm_site_set(struct cm_site *, const char *name, const char *value, struct cm_error *);
/* The value of an option that is passed on, or NULL. */
const char *cm_site_option(const struct cm_site *, const char *name);
/* The report's own options, and those of the points that suit a job with no GPU. A new object. */
json_t *cm_site_report_options(const struct cm_site *);
bool cm_site_uses_srun(const struct cm_site *);
/* Unsets the variables through which sbatch would override the scripts. */
void cm_site_clear_environment(const struct cm_site *);

/* Slurm's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S. */
bool cm_parse_minutes(const char *text, int *minutes, struct cm_error *);

bool cm_read_profile(struct cm_site *, const char *path, struct cm_error *);

#endif
