/*
 * Running a function in a child process, under limits, and ending all that it started. The caller
 * has no other children and no MPI, and has called cm_prepare_for_children.
 */
#ifndef CM_CHILD_H
#define CM_CHILD_H

#include "src/judge/family.h"

#include <clustermark/error.h>

#include <signal.h>

/* The caller's socket: it gets an empty line each second, and closing it cancels a run. */
enum { CM_KEEPER_SOCKET = 3 };
/* The child's descriptor for lines to its parent. It has no others but the standard three. */
enum { CM_REPORT_DESCRIPTOR = 3 };

struct cm_child_order {
    int (*function)(void *context); /* gives the exit status */
    /* Optional, in the parent. Gives the seconds until the next line is due; 0 changes nothing. */
    double (*heard)(void *context, const char *line);
    void *context;
    double seconds; /* until the first line is due, or the end */
    int64_t memory_bytes;
};

enum cm_child_end {
    CM_CHILD_EXITED,
    CM_CHILD_CRASHED,
    CM_CHILD_TOO_SLOW,
    CM_CHILD_TOO_LARGE,
    CM_CHILD_CANCELLED,
    CM_CHILD_NOT_STARTED,
};

struct cm_child {
    enum cm_child_end end;
    int code;     /* the exit status, the signal, or errno */
    char *output; /* what it printed, less the middle if that was much; valid UTF-8, to free */
    double seconds, limit_s; /* that it ran; and that its last step was allowed */
};

/* Those that the caller must have had blocked from its start, in all its threads. */
sigset_t cm_keeper_signals(void);
void cm_prepare_for_children(void);
/* Blocks. */
struct cm_child cm_run_child(struct cm_family *, struct cm_child_order);
/* Such as "crashed with SIGSEGV". `time_option` is what would allow more time. */
struct cm_error cm_how_it_ended(const struct cm_child *, int64_t memory_bytes,
                                const char *time_option);

/* Each of this process's descriptors from `first` on. The caller frees them. */
int *cm_open_descriptors(int first, int *count);

#endif
