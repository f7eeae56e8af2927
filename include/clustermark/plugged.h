/*
 * How a workload reaches a plug-in. `arguments` is its operation's struct from plugin.h, which the
 * operation's plugin.c fills in. Such a case's `impl` is no member of the workload's list, and must
 * not be cast to the operation's own implementation struct.
 */
#ifndef CLUSTERMARK_PLUGGED_H
#define CLUSTERMARK_PLUGGED_H

#include <clustermark/plugin.h>
#include <clustermark/workload.h>

/* Whether the case's implementation is a plug-in. */
bool cm_is_plugged(const struct cm_case *);

/* plugin.h's name for a type. */
int32_t cm_plugged_type(enum cm_dtype);

/*
 * In `plan`. Skips the case if the plug-in declines the problem. Either way it gives the case's one
 * workspace for the plug-in, which it declares or enlarges, and which every run gets.
 */
struct cm_buffer *cm_plugged_plan(struct cm_case *, const void *arguments);
/* The size of the plug-in's own layout for constant inputs, or 0. */
int64_t cm_plugged_packed_bytes(struct cm_case *, const void *arguments);

/*
 * In `setup`: readies the plug-in for one problem, and the case owns the result. NULL if the case
 * has been skipped or has failed.
 */
struct cm_plugged *cm_plugged_prepare(struct cm_case *, const void *arguments, size_t bytes);
/* Has the plug-in fill `packed`, on the host. False if the case has failed. */
bool cm_plugged_pack(struct cm_case *, const void *arguments, void *packed);
/* Enqueues one run. A failure becomes the device's error. */
void cm_plugged_run(const struct cm_plugged *, struct cm_stream *, const void *arguments);

#endif
