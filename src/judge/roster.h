/* The candidates that the command line names. Only the leader has them. */
#ifndef CM_ROSTER_H
#define CM_ROSTER_H

#include "src/plugin/plugin.h"
#include "src/trial/trial.h"

struct cm_entrant {
    char *name; /* its file's; or its path, where two files have one name */
    char digest[17];
    struct cm_plugin_file file;
    int variants;
    json_t **trials; /* for each variant, its row of /trials; NULL until it is judged */
    int judged;
};

struct cm_roster {
    struct cm_entrant *entrants;
    int count;
};

/* Whether a word of the command line is a key=value, and no candidate. */
bool cm_is_setting(const char *word);

/* Each path is a candidate, or a folder of them. Either way, end with cm_roster_free. */
bool cm_roster_read(struct cm_roster *, char *const *paths, int count, struct cm_error *);
void cm_roster_free(struct cm_roster *);
/*
 * Refuses a roster whose sources are all for the other back end, and bad settings. As in a suite, a
 * setting goes to the operations that have its key, and is an error if none has.
 */
bool cm_check_roster(const struct cm_roster *, const struct cm_trial_request *, struct cm_error *);
/* The request with just those. `operation` may be NULL. The caller frees `settings`. */
struct cm_trial_request cm_request_for(const struct cm_trial_request *, const char *operation);

void cm_write_digest(const struct cm_plugin_file *, char digest[17]);
/* The variant's parameters as a new object, or JSON's null if there are none. */
json_t *cm_tuning_of(const struct cm_entrant *, int variant);
/* Such as "mine.cu[TILE=32]", to free. */
char *cm_variant_name(const struct cm_entrant *, int variant);

#endif
