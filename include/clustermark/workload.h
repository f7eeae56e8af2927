/*
 * A workload, and the case through which it reaches the runner. A case is a workload with a value
 * for every parameter. It owns all that is made through it, so workloads have no clean-up paths.
 */
#ifndef CLUSTERMARK_WORKLOAD_H
#define CLUSTERMARK_WORKLOAD_H

#include <clustermark/division.h>
#include <clustermark/param.h>

/* The first member of every operation's own implementation struct. */
struct cm_impl {
    const char *name;
    enum cm_backend backend;
    /* Optional: the loaded library behind it, for the results file. */
    const char *library;
    void (*version)(char *text, size_t size);
    /* It gives the same bits every time, and on every device of a model, for one tuned choice. */
    bool repeatable;
};

/* One iteration on one device, as a mean over ranks where their shares differ. */
struct cm_work {
    double flops;
    double bytes;        /* to and from memory; in a collective, nccl-tests' size */
    enum cm_dtype dtype; /* selects the peak rate */
    double bus_factor;   /* collectives only: bus bandwidth over algorithm bandwidth */
    int operations; /* if above 1, an `enqueue` does so many iterations, and its time is divided */
    double link_bytes_per_s; /* unless 0, the limit on `bytes` in place of memory's; may be NaN */
    bool sets_limit; /* its rate is the device's limit: of `flops`, unless memory bounds it */
    double tokens;   /* of a model's step, over all its ranks; `flops` are then the model's own */
};

enum cm_part { CM_WHOLE, CM_COMPUTE_ONLY, CM_TRANSFERS_ONLY };

/* Only for a workload whose outputs, but for those received, are the same on every rank. */
enum cm_checksum_rule {
    CM_NO_CHECKSUMS,
    CM_SOME_CHECKSUMS, /* outside the samples */
    CM_ALL_CHECKSUMS,  /* after every iteration, within its time */
};

/* What a candidate's trial asks of the inputs. A workload that has no such values keeps its usual.
 */
enum cm_values_kind {
    CM_USUAL_VALUES,
    CM_LARGE_VALUES,
    CM_TINY_VALUES,
    CM_CANCELLING_VALUES,
    CM_SHORT_VALUES, /* of three bits, which no narrower type rounds; cm_pattern sees to these */
    CM_ADDED_VALUES, /* the usual, and a second call adds to the first one's output */
};

/* Device memory from elsewhere than the device's own allocator. NULL means that it is full. */
struct cm_allocator {
    void *(*allocate)(size_t bytes);
    void (*release)(void *memory);
};

struct cm_case {
    const struct cm_workload *workload;
    const struct cm_impl *impl;
    const struct cm_device_info *info;
    int rank, ranks;
    void *state;         /* the workload's `state_bytes`, zeroed */
    struct cm_work work; /* set by `plan` */

    /* In a candidate's trial. */
    bool on_trial; /* a verifier that samples covers all of a small output */
    enum cm_values_kind values;
    double slack; /* the verifier also allows for roundings of this relative size */

    /* `plan` may set these too. */
    const struct cm_allocator *allocator; /* of the buffers */
    bool changes_inputs; /* in place, so it is checked on an iteration of its own after timing */
    bool graph;          /* CUDA only: each sample's iterations are launched as one graph */
    enum cm_checksum_rule checksums;
    bool unrepeatable;     /* this case of a `repeatable` implementation is not */
    bool host_clock;       /* timed on the host, since an iteration waits there */
    double gap_s;          /* the device idles so long, untimed, before each iteration */
    double period_s, duty; /* all ranks work for this share of each period, in step, and rest */
    bool traced;           /* a few more iterations are run, in which cm_mark counts */
    int stage, stages;     /* of a pipeline, in which only ranks of one stage do the same work */
    bool has_parts; /* on a single device: it overlaps copies, and can do either part alone */
    /* For work that times itself. Blocks, and gives the seconds of the last `enqueue`. */
    double (*own_time_s)(struct cm_case *);

    /* From `setup` on. */
    struct cm_stream *stream; /* an iteration starts and ends on this stream */
    struct cm_comm *comm;     /* NULL on one rank, and in a single-device workload */
    enum cm_part part;        /* what `enqueue` is to do; always the whole unless it overlaps */

    double part_s[CM_TRANSFERS_ONLY + 1]; /* in `describe`, if it overlaps: on the slowest rank */
};

enum cm_workload_kind {
    CM_SINGLE_DEVICE, /* every rank does the same work alone */
    CM_COLLECTIVE,    /* communication only, so it needs two ranks; its impls are communicators */
    CM_OVERLAPPED,    /* compute beside transfers; `enqueue` can do either alone */
};

struct cm_workload {
    const char *name, *summary;
    enum cm_workload_kind kind;
    const struct cm_param *params;      /* ended by an empty row */
    const char *weak_param;             /* see CM_SCALE_PARAM */
    const struct cm_impl *const *impls; /* ended by NULL; a back end's first is its default */
    const struct cm_division *division; /* optional */
    bool sampled;                       /* the reference covers only part of the output */
    size_t state_bytes;

    /*
     * Validates, sets `work` and declares the buffers, without touching a device or another rank.
     * A dry run calls it for rank 0, or for the `root`, so give that rank the largest share. In a
     * pipeline it also plans the last rank.
     */
    void (*plan)(struct cm_case *);
    /*
     * Optional. Every rank's buffers exist and its inputs are filled: plans kernels, makes streams
     * and events. All ranks call it or none does, so it may communicate.
     */
    void (*setup)(struct cm_case *);
    /* One iteration: no allocation, and no wait for the device. */
    void (*enqueue)(struct cm_case *);
    /* Checks this rank's outputs of the last iteration, without communicating. */
    void (*verify)(struct cm_case *);
    /* Optional, and collective: more checks, once every rank has passed `verify`. */
    void (*audit)(struct cm_case *);
    /* Optional, and collective: checks the state that the timed loop left, before any `reset`. */
    void (*inspect)(struct cm_case *);
    /* Only for a workload that changes its own inputs: enqueues putting them back. */
    void (*reset)(struct cm_case *);
    /*
     * Only for a workload that plug-ins can supply. The keys of its buffers' patterns have changed,
     * and the verifier is to follow. Unless `change` is 0, it also goes by exclusive or into the
     * keys that the workload keeps itself, and the prepared inputs are filled anew.
     */
    void (*follow)(struct cm_case *, uint64_t change);
    /* Optional: adds the metrics that follow from the row's `time_s`. Only the leader calls it. */
    void (*describe)(struct cm_case *, double time_s);
};

/* All that a program can run. Both lists are ended by NULL. */
struct cm_registry {
    const struct cm_workload *const *workloads;
    const struct cm_impl *const *comms; /* of struct cm_comm_impl */
};
extern const struct cm_registry cm_registry;

/* ---- In plan ---- */

/* A parameter's value for the whole problem, so with weak scaling applied. */
int64_t cm_param(const struct cm_case *, const char *name);
double cm_param_real(const struct cm_case *, const char *name);

struct cm_text_file {
    const char *path, *text;
};
/* NULL for none. */
const struct cm_text_file *cm_param_file(const struct cm_case *, const char *name);

/* These values are wrong on any machine: the run is refused before it starts. */
void cm_refuse(struct cm_case *, const char *format, ...) CM_PRINTF(2);
/* This device or rank count cannot run the case. */
void cm_skip(struct cm_case *, const char *format, ...) CM_PRINTF(2);

/* Saturates at INT64_MAX, which no buffer may have as its count. */
int64_t cm_product(int64_t a, int64_t b);

/* A pattern with the type's precision, keyed by the case's seed and the tensor's number. */
struct cm_pattern cm_pattern(const struct cm_case *, enum cm_pattern_kind, enum cm_dtype,
                             int tensor);

/* A device's kernels can reach the host's pinned memory; only copies can reach pageable. */
enum cm_location { CM_ON_DEVICE, CM_PINNED, CM_PAGEABLE };

struct cm_buffer {
    const char *name;
    enum { CM_INPUT, CM_OUTPUT, CM_SCRATCH } role;
    enum cm_dtype dtype;
    int64_t count;
    struct cm_pattern pattern; /* of an input */
    int alignment;             /* bytes: 256, or 64 for a small buffer */

    bool prepared;                    /* an input that `setup` fills */
    int64_t given_first, given_count; /* of an output: elements that start as `pattern` */

    /* `plan` may set these. */
    enum cm_location place;
    bool persists; /* an output that iterations update: `reset` fills it, and it has no poison */
    bool received; /* an output that other ranks have a hand in */
    bool feeds;    /* an input from which a prepared one is worked out */

    /* The runner's: copies that it rotates through, with guard bands between them. */
    char *memory;
    size_t stride, margin;
    int64_t copies;
};

/* The runner fills inputs and poisons outputs. Scratch is 256-byte aligned and never rotated. */
struct cm_buffer *cm_input(struct cm_case *, const char *name, enum cm_dtype, int64_t count,
                           struct cm_pattern);
/* An input that no pattern gives. `setup` fills it, and the runner then makes its other copies. */
struct cm_buffer *cm_prepared(struct cm_case *, const char *name, enum cm_dtype, int64_t count);
struct cm_buffer *cm_output(struct cm_case *, const char *name, enum cm_dtype, int64_t count);
struct cm_buffer *cm_scratch(struct cm_case *, const char *name, enum cm_dtype, int64_t count);
/* For work in place: the runner fills these elements of an output instead of poisoning them. */
void cm_give(struct cm_buffer *, int64_t first, int64_t count, struct cm_pattern);
/* All that the runner allocates for a buffer, from `memory` on. */
size_t cm_buffer_extent(const struct cm_buffer *);

/* Adds a number to the row's `metrics`. Rank 0's value is kept. */
void cm_metric(struct cm_case *, const char *name, double value);

/* ---- From setup on ---- */

/* The device address of an element. Inputs and outputs move from one iteration to the next. */
void *cm_at(const struct cm_case *, const struct cm_buffer *, int64_t index);

/* Blocks. Copies elements, in the buffer's own type, from the host. */
void cm_write(struct cm_case *, const struct cm_buffer *, int64_t first, int64_t count,
              const void *elements);

/* Zeroed host memory, or NULL and the case has failed. `plan` may call this one too. */
void *cm_host_alloc(struct cm_case *, size_t count, size_t size);
struct cm_stream *cm_new_stream(struct cm_case *, bool urgent);
struct cm_event *cm_new_event(struct cm_case *);
/*
 * Collective. Ranks of one colour get a communicator, in the order of their ranks. Each colour must
 * have `members` ranks, or be negative. NULL for a negative colour, and where `members` is 1.
 */
struct cm_comm *cm_split(struct cm_case *, int colour, int members);
/* Calls `release(object)` when the case ends, in reverse order, with the device idle. */
void cm_defer(struct cm_case *, void (*release)(void *), void *object);
void cm_fail(struct cm_case *, const char *format, ...) CM_PRINTF(2);

/*
 * A choice that is made by trial. After `setup` the runner times each candidate, and all ranks with
 * the same device model and `name` get one rank's pick. Every rank must declare the same number.
 */
struct cm_tunable {
    char name[96]; /* includes whatever the candidates depend on */
    int candidates;
    int choice; /* read it at every launch */
    void (*describe)(const struct cm_tunable *, int candidate, char *text, size_t size);
};
void cm_tune(struct cm_case *, struct cm_tunable *);

/* ---- In enqueue, of a `traced` case. They do nothing in the other iterations. ---- */

enum cm_occupation {
    CM_COMPUTING,
    CM_EXPOSED, /* in a transfer, or waiting for one */
    CM_BUBBLE,  /* waiting for another stage of a pipeline to be ready */
};
bool cm_tracing(const struct cm_case *);
/* What the case's stream does from here on. An iteration starts with CM_COMPUTING. */
void cm_mark(struct cm_case *, enum cm_occupation);
/*
 * Starts a task and ends the one before; NULL only ends it. A number that does not apply is -1. A
 * case may use 16 names, of up to 23 bytes.
 */
void cm_mark_task(struct cm_case *, const char *name, int microbatch, int chunk);

/*
 * In `describe`: the seconds of an iteration that tasks of this name take, with the waits inside
 * them, on the slowest rank. NaN if there were none.
 */
double cm_task_s(const struct cm_case *, const char *name);

/* ---- In verify ---- */

/* Blocks. Copies elements to the host, as float64. */
void cm_read(struct cm_case *, const struct cm_buffer *, int64_t first, int64_t count,
             double *values);
/* Blocks. Requires every element to equal the expectation exactly. */
void cm_expect(struct cm_case *, const struct cm_buffer *, const struct cm_expectation *);
/* The same for some elements, of which the first is the expectation's first. */
void cm_expect_part(struct cm_case *, const struct cm_buffer *, int64_t first, int64_t count,
                    const struct cm_expectation *);
/* Marks the case wrong. The first element reported is kept. */
void cm_wrong(struct cm_case *, const struct cm_buffer *, int64_t index, double expected,
              double actual);
/* The same for an element of a tensor that is no buffer, with a reason in the caller's words. */
void cm_wrong_because(struct cm_case *, const char *tensor, int64_t index, double expected,
                      double actual, const char *format, ...) CM_PRINTF(6);
/* The largest error seen and the largest allowed, both relative to the output's scale. */
void cm_error_norms(struct cm_case *, double largest, double limit);

/*
 * In `audit`: tells the watchdog of progress, and whether the rank now waits for others. They may
 * have far more to check, so that wait is a hang only once none of them gets on either.
 */
void cm_note_progress(bool waiting);

#endif
