/* What should be the same on every host, for cm_compare_hosts. */
#ifndef CM_FACTS_H
#define CM_FACTS_H

#include "src/launch/launch.h"

/* The versions of the libraries behind this back end, by name. The caller has the reference. */
json_t *cm_library_versions(const struct cm_registry *, enum cm_backend);

/* This rank's, from its row, its libraries, and the settings of its environment and NCCL's files.
 */
json_t *cm_own_facts(const struct cm_runner *, const struct cm_inspection *);

#endif
