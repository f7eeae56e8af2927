/* The plug-ins that impl=FILE names. Each is read once, and compiled once the plan is whole. */
#ifndef CM_NAMED_PLUGINS_H
#define CM_NAMED_PLUGINS_H

#include "src/cluster/team.h"
#include "src/plan/sweep.h"
#include "src/plugin/plugin.h"

/* Gives its first variant, which is not loaded yet; or NULL and the cause. */
const struct cm_plugin *cm_name_plugin(const char *path, const struct cm_workload *,
                                       struct cm_error *);
/* The file of each that a plan has used, from 0; NULL after the last. */
const struct cm_plugin_file *cm_planned_plugin(int index);
/* A new list of those: `impl`, `path` and, for a source, the `command` that compiles it here. */
json_t *cm_describe_plugins(const struct cm_device_info *);

/*
 * Collective, for ranks that have the same plan. Loads its plug-ins. A source is compiled by one
 * rank for each model of device, which sends the others the library. All ranks get the same error.
 */
bool cm_load_plugins(const struct cm_plan *, const struct cm_device_info *, const struct cm_team *,
                     struct cm_error *);
/*
 * The same in a process that has no MPI. With `elsewhere` the cases will run on other machines, so
 * one that does not compile or load here is only warned of.
 */
bool cm_load_plugins_alone(const struct cm_plan *, const struct cm_device_info *, bool elsewhere,
                           struct cm_error *);

#endif
