/* The runner's side of a case on one rank: its outcome, and all that it owns. */
#ifndef CM_INSTANCE_H
#define CM_INSTANCE_H

#include "src/plan/spec.h"
#include "src/results/format.h"
#include "src/support/json.h"

/* Where ranks differ, the later one is the case's. A case that a signal stopped is not recorded. */
enum cm_status { CM_OK, CM_SKIPPED, CM_STOPPED, CM_FAILED, CM_WRONG };
extern const char *const cm_status_names[];

/* Of the outputs of runs on the same inputs. Where ranks differ, the later one is the case's. */
enum cm_sameness { CM_UNSEEN, CM_SAME, CM_DIFFERENT };

static inline enum cm_sameness cm_sameness_of(int64_t runs, bool differed)
{
    return differed ? CM_DIFFERENT : runs >= 3 ? CM_SAME : CM_UNSEEN;
}

struct cm_instance {
    struct cm_case c; /* first, so that the case leads back here */
    const struct cm_spec *spec;
    enum cm_status status;
    struct cm_error reason;
    bool refused; /* skipped, for values that are bad input */
    json_t *metrics;
    struct cm_wrong_row wrong;
    double largest_error, error_limit, error_share;

    struct cm_buffer **buffers;
    int buffer_count;
    struct cm_buffer *plugin_workspace; /* one of them, if the implementation is a plug-in */
    int64_t copies, current_copy;
    size_t shift; /* of all copies but the first: less than the buffers' margin */
    double memory_bytes, host_bytes; /* the second is what a GPU's case has on its host */
    struct cm_checksums *checksums;
    struct cm_observer *observer;
    enum cm_sameness sameness; /* the leader's, over its team, once the case is summarised */

    struct cm_marks *marks;           /* only while it is tracing */
    struct cm_task_times *task_times; /* the leader's, for cm_task_s */

    struct cm_tunable **tunables;
    int tunable_count;
    struct cm_comm **splits;
    int split_count;
    struct cm_deferred *deferred;
    struct cm_device *device;
};

/* Plans a candidate's case, on one rank. As cm_instance_plan. */
void cm_instance_plan_trial(struct cm_instance *, const struct cm_spec *,
                            const struct cm_device_info *, enum cm_values_kind);
/* Plans a case. Uses no device, and must be followed by cm_instance_free. */
void cm_instance_plan(struct cm_instance *, const struct cm_spec *, const struct cm_device_info *,
                      int rank, int ranks);
/* The device must be idle. */
void cm_instance_free(struct cm_instance *);

/* The status, once an error of the device has been taken into it. */
enum cm_status cm_instance_status(struct cm_instance *);
/* Starts a null row with what is known from the plan and the outcome. */
void cm_instance_describe(const struct cm_instance *, struct cm_summary_row *);
/* Whether a case's metrics say that its routing gives each rank another amount of work. */
bool cm_is_imbalanced(const json_t *metrics);

/* ---- Buffers ---- */

/* Settles how many copies to rotate through, and the memory that they take. */
void cm_buffers_plan(struct cm_instance *);
/* Then, instead: so many copies, with guard bands wider by `margin` and as much room to shift. */
void cm_buffers_widen(struct cm_instance *, int64_t copies, size_t margin);
/* Allocates them, or skips the case if they do not fit. */
bool cm_buffers_allocate(struct cm_instance *);
/* Enqueues what the copy in use starts with: guard bands, and its pattern or NaN. */
void cm_buffer_renew(struct cm_case *, const struct cm_buffer *);
/* Allocates and fills them, on `c.stream`; or skips the case if they do not fit. */
void cm_buffers_create(struct cm_instance *);
/* After `setup`: enqueues copying what it has prepared to the other copies. */
void cm_buffers_spread(struct cm_instance *);
/* Enqueues setting every output and scratch element to NaN, or to what it is given. */
void cm_buffers_poison(struct cm_instance *);
/* Blocks. Marks the case wrong if the bytes round a buffer in use have changed. */
void cm_buffers_check_guards(struct cm_instance *);
/* What this rank computed alone is told from what other ranks had a hand in. */
enum cm_outputs { CM_OWN_OUTPUTS, CM_RECEIVED_OUTPUTS, CM_ALL_OUTPUTS };
/*
 * Enqueues adding the checksum of those in use to the device's `word`; that of pageable ones beside
 * a GPU goes to `on_host` at once. False if there are none.
 */
bool cm_buffers_add_checksum(struct cm_instance *, enum cm_outputs, uint64_t *word,
                             uint64_t *on_host);
/* Blocks. The checksum of all the outputs in use. It may change the device's `word`. */
uint64_t cm_buffers_checksum(struct cm_instance *, uint64_t *word);
void cm_buffers_free(struct cm_instance *);

#endif
