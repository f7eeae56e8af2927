/* What `run` was asked for, shared by the dry run and the real one. */
#ifndef CM_RUN_H
#define CM_RUN_H

#include "src/cli/print.h"
#include "src/plan/request.h"

struct cm_run {
    struct cm_request request;
    struct cm_plan plan;
    int backend, dry_run_ranks;
    enum cm_output_format format;
    const char *output, *peaks;
    char *label, *command;
    bool force, energy, share_device;
};

/* Makes the plan from a loaded request, and refuses it if any case is bad input. */
bool cm_run_plan(struct cm_run *, const struct cm_device_info *, int ranks, struct cm_error *);

/*
 * Starts MPI and runs the cases, unless `error`, from the command line, is set on some rank.
 * Gives this rank's exit status: the leader alone carries it.
 */
int cm_run_job(struct cm_run *, struct cm_error *error);

#endif
