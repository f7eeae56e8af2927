#include "config.h"

#include "kernels/host_copy/host_copy.h"

#include <inttypes.h>
#include <math.h>

enum direction { TO_DEVICE, TO_HOST, BOTH };
enum memory { PINNED, PAGEABLE, GATHER };

/* Up to here, a row's turn times the step fits in 63 bits. */
#define MOST_BYTES (INT64_C(1) << 40)

struct leg {
    struct cm_buffer *from, *to;
};

struct state {
    enum memory memory;
    struct cm_row_gather rows;
    int leg_count;
    struct leg legs[2];
    struct cm_stream *side; /* the second leg's */
    struct cm_event *forked, *joined;
};

static const struct cm_impl *const impls[] = {
    &cm_host_copy_memcpy.impl,
#ifdef HAVE_CUDA
    &cm_host_copy_cuda.impl,
#endif
    NULL,
};

static const char *const direction_names[] = {"to_device", "to_host", "both", NULL};
static const char *const memory_names[] = {"pinned", "pageable", "gather", NULL};

static const struct cm_param params[] = {
    {"direction", CM_CHOICE, "to_device,to_host,both", .help = "both: the two at once",
     .choices = direction_names},
    {"memory", CM_CHOICE, "pinned",
     .help = "the host's; gather: a kernel moves pinned rows in scattered order",
     .choices = memory_names},
    {"size", CM_BYTES, "64M", "256M", "bytes in each direction, rounded down to a multiple of 4",
     .min = 1, .max = MOST_BYTES},
    {0},
};

/* Near the golden section, so that rows taken close in time lie far apart. */
static int64_t scattering_step(int64_t rows)
{
    for (int64_t step = (int64_t)(0.618 * (double)rows);; step++) {
        int64_t a = rows, b = step;
        while (b) {
            int64_t rest = a % b;
            a = b;
            b = rest;
        }
        if (a == 1)
            return step;
    }
}

static void declare_leg(struct cm_case *c, enum direction direction, int64_t count)
{
    struct state *s = c->state;
    bool inward = direction == TO_DEVICE;
    struct leg *leg = &s->legs[s->leg_count++];
    leg->from = cm_input(c, inward ? "host_source" : "device_source", CM_FP32, count,
                         cm_pattern(c, CM_UNIFORM, CM_FP32, direction));
    leg->to = cm_output(c, inward ? "device_copy" : "host_copy", CM_FP32, count);
    (inward ? leg->from : leg->to)->place = s->memory == PAGEABLE ? CM_PAGEABLE : CM_PINNED;
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    enum direction direction = cm_param(c, "direction");
    int64_t count = cm_param(c, "size") / 4, bytes = 4 * count;
    if (count == 0) {
        cm_skip(c, "size %" PRId64 " rounds down to nothing; the least is 4", cm_param(c, "size"));
        return;
    }
    s->memory = cm_param(c, "memory");
    s->rows = (struct cm_row_gather){.bytes = bytes, .rows = (bytes - 1) / CM_ROW_BYTES + 1};
    s->rows.step = scattering_step(s->rows.rows);
    if (direction != TO_HOST)
        declare_leg(c, TO_DEVICE, count);
    if (direction != TO_DEVICE)
        declare_leg(c, TO_HOST, count);
    if (s->memory != PAGEABLE)
        c->checksums = CM_SOME_CHECKSUMS;

    double link_bytes_per_s = c->info->link_bytes_per_s > 0 ? c->info->link_bytes_per_s : NAN;
    c->work = (struct cm_work){0, (double)bytes * s->leg_count, CM_FP32,
                               .link_bytes_per_s = link_bytes_per_s * s->leg_count};
    cm_metric(c, "link_bytes_per_s", link_bytes_per_s);
}

static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    if (s->leg_count == 1)
        return;
    s->side = cm_new_stream(c, false);
    s->forked = cm_new_event(c);
    s->joined = cm_new_event(c);
}

static void move(const struct cm_case *c, struct cm_stream *stream, const struct leg *leg)
{
    const struct state *s = c->state;
    struct cm_row_gather rows = s->rows;
    rows.to = cm_at(c, leg->to, 0);
    rows.from = cm_at(c, leg->from, 0);
    if (s->memory == GATHER)
        ((const struct cm_host_copy_impl *)c->impl)->gather(stream, &rows);
    else
        cm_copy(stream, rows.to, rows.from, rows.bytes);
}

static void enqueue(struct cm_case *c)
{
    const struct state *s = c->state;
    if (s->side) {
        cm_record(c->stream, s->forked);
        cm_stream_wait(s->side, s->forked);
    }
    move(c, c->stream, &s->legs[0]);
    if (s->side) {
        move(c, s->side, &s->legs[1]);
        cm_record(s->side, s->joined);
        cm_stream_wait(c->stream, s->joined);
    }
}

/* Exact, so any wrong bit is seen. */
static void verify(struct cm_case *c)
{
    const struct state *s = c->state;
    for (const struct leg *leg = s->legs; leg < s->legs + s->leg_count; leg++)
        cm_expect(c, leg->to, &(struct cm_expectation){1, {leg->from->pattern}});
}

const struct cm_workload cm_host_copy_workload = {
    .name = "host_copy",
    .summary = "bandwidth between a device and its host's memory",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
};
