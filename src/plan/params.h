/* A workload's parameters, the common ones included, and their values as text. */
#ifndef CM_PARAMS_H
#define CM_PARAMS_H

#include "src/support/text.h"

#include <clustermark/workload.h>

enum { CM_MOST_CASES = 100000, CM_MOST_NAMES = 64 };
/*
 * `impl` is the first parameter, and has this value where the back end has no implementation. Those
 * below it are plug-ins'.
 */
enum { CM_IMPL_PARAM = 0, CM_NO_IMPL = -1 };

/* NULL past the last. */
const struct cm_param *cm_param_at(const struct cm_workload *, int index);
/* In any letter case; -1 if there is none. */
int cm_param_index(const struct cm_workload *, const char *name);
/* NULL for `impl`, whose default is the back end's first. */
const char *cm_param_default(const struct cm_param *, enum cm_backend);
/* What a parameter that is not a number accepts, ended by NULL. */
void cm_param_names(const struct cm_workload *, const struct cm_param *,
                    const char *names[CM_MOST_NAMES]);
/* The number that a CM_REAL's value stands for. */
double cm_real_of(int64_t value);
/* A value as a user would type it; for a file or a model from one, a digest. */
struct cm_word cm_param_word(const struct cm_workload *, const struct cm_param *, int64_t value);

/* Whether this is one of the defaults that nearly every case has, and that tables leave out. */
bool cm_is_quiet_default(const char *workload, const char *name, const char *value);
/* Whether it is also one that keys leave out. */
bool cm_is_unkeyed_default(const char *workload, const char *name, const char *value);

struct cm_values {
    int count;
    int64_t *items;
};

/*
 * Replaces `values`, which the caller frees, with those of a list such as "1,4..64:x4". NULL gives
 * the default implementation.
 */
bool cm_parse_values(const struct cm_workload *, const struct cm_param *, const char *text,
                     enum cm_backend, struct cm_values *, struct cm_error *);

#endif
