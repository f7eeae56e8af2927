/*
 * Listening to NCCL's log. NCCL is told to write it to a pipe, from which a thread passes on what
 * the user asked for, to where they asked for it. If they asked for nothing, NCCL's warnings go to
 * standard error. NCCL keeps the pipe for good, so all this lasts as long as the process.
 */
#ifndef CM_NCCL_LOG_H
#define CM_NCCL_LOG_H

#include "src/launch/nccl_route.h"

#include <jansson.h>

/* Once, before NCCL's first call. It changes NCCL_DEBUG* in the environment. */
void cm_nccl_log_start(json_t *config_files, int nccl_version, int rank);
/* Once the first communicator is made. */
void cm_nccl_log_started(void);

/* All that the log has said until now. */
struct cm_nccl_route cm_nccl_log_route(void);

#endif
