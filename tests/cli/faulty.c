/*
 * The program, with faults planted round the real workloads on the last rank. The case's seed picks
 * them, as 10 x fault + output, so that one launch can try them all.
 */
#include "config.h"

#include "src/case/checksums.h"
#include "src/cli/options.h"

#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

/* In the order of FAULTS in cases.py. The late ones start after the first verification. */
enum fault {
    NONE,
    WRONG_ELEMENT,
    NAN_ELEMENT,
    UNWRITTEN,
    LATE_UNWRITTEN,
    LATE_SMALL_ERROR,
    PAST_THE_END,
    BEFORE_THE_START,
    DEVICE_ERROR,
    SKIP,
    SLOW,
    KILL,
    GATE,          /* waits while the current folder has a file of that name */
    SIGNAL,        /* SIGUSR1, if FAULTY_SIGNAL is set */
    SUSPENDED,     /* SIGCONT, in as many set-ups as FAULTY_SUSPENSIONS says */
    LOW_BIT,       /* the last bit of an element, which a tolerance lets through */
    EARLY_LOW_BIT, /* the same, until the first verification */
    ONE_LOW_BIT,   /* the same, in one later iteration that is checksummed but not verified */
    UNREPEATABLE,  /* EARLY_LOW_BIT, in a case that does not claim to repeat */
};

enum { MOST_WORKLOADS = 64 };
static struct cm_workload wrapped[MOST_WORKLOADS];
static int set_ups, verifications, flips;

static const struct cm_workload *real(const struct cm_case *c)
{
    return cm_registry.workloads[c->workload - wrapped];
}

static enum fault fault_of(const struct cm_case *c)
{
    enum fault fault = c->rank == c->ranks - 1 ? cm_param(c, "seed") / 10 : NONE;
    bool late = fault == LATE_UNWRITTEN || fault == LATE_SMALL_ERROR;
    return late && verifications == 0 ? NONE : fault;
}

/* NULL if the workload has no such output. */
static const struct cm_buffer *target_of(const struct cm_case *c)
{
    const struct cm_instance *instance = (const struct cm_instance *)c;
    for (int i = 0, wanted = (int)(cm_param(c, "seed") % 10); i < instance->buffer_count; i++)
        if (instance->buffers[i]->role == CM_OUTPUT && wanted-- == 0)
            return instance->buffers[i];
    return NULL;
}

/* Anywhere in a first output. Only the sampled rows of a later one are compared, as its last is. */
static int64_t index_in(const struct cm_case *c, const struct cm_buffer *buffer)
{
    return cm_param(c, "seed") % 10 ? buffer->count - 1 : buffer->count * 61 / 100;
}

static void plan(struct cm_case *c)
{
    verifications = flips = 0;
    real(c)->plan(c);
    c->unrepeatable |= fault_of(c) == UNREPEATABLE;
    if (c->rank == c->ranks - 1 && !target_of(c))
        cm_skip(c, "no such output");
}

static void put_bytes(struct cm_case *c, const struct cm_buffer *buffer, int64_t index,
                      const void *bytes)
{
    for (int i = 0; i < cm_dtype_size(buffer->dtype); i++)
        c->stream->device->ops->set(c->stream, (char *)cm_at(c, buffer, index) + i,
                                    ((const unsigned char *)bytes)[i], 1);
}

static void put_value(struct cm_case *c, const struct cm_buffer *buffer, int64_t index,
                      double value)
{
    void *bytes = cm_host_alloc(c, 1, sizeof value);
    cm_store(buffer->dtype, bytes, 0, value);
    put_bytes(c, buffer, index, bytes);
}

/* Moves an element towards zero and beyond, by a share of the size of it and its neighbours. */
static void shift(struct cm_case *c, const struct cm_buffer *buffer, int64_t index, double share)
{
    enum { NEIGHBOURS = 32 };
    int64_t first = index < NEIGHBOURS ? 0 : index - NEIGHBOURS, count = index - first + 1;
    double values[NEIGHBOURS + 1], squares = 0;
    cm_read(c, buffer, first, count, values);
    for (int64_t i = 0; i < count; i++)
        squares += values[i] * values[i];
    double value = values[count - 1], size = fmax(sqrt(squares / (double)count), fabs(value));
    put_value(c, buffer, index, value - copysign(share * size, value));
}

static void flip_low_bit(struct cm_case *c, const struct cm_buffer *buffer, int64_t index)
{
    unsigned char bytes[8];
    c->stream->device->ops->download(c->stream, bytes, cm_at(c, buffer, index),
                                     cm_dtype_size(buffer->dtype));
    bytes[0] ^= 1;
    put_bytes(c, buffer, index, bytes);
    flips++;
}

static bool low_bit_is_due(const struct cm_case *c, enum fault fault)
{
    bool repeats_at_the_end = c->checksums == CM_SOME_CHECKSUMS && cm_must_repeat(c);
    if (fault == ONE_LOW_BIT)
        return flips == 0 && verifications == (repeats_at_the_end ? 2 : 1);
    return fault == LOW_BIT ||
           ((fault == EARLY_LOW_BIT || fault == UNREPEATABLE) && verifications == 0);
}

/* A few times what the verifier says that it allows, or the last bit where it allows nothing. */
static void plant_small_error(struct cm_case *c, const struct cm_buffer *buffer, int64_t index)
{
    double limit = ((const struct cm_instance *)c)->error_limit;
    if (limit > 0)
        shift(c, buffer, index, 4 * limit);
    else
        flip_low_bit(c, buffer, index);
}

static void dawdle(const void *unused)
{
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
}

static void pass_gate(void)
{
    if (access("gate", F_OK) == 0)
        fputs("at the gate\n", stderr);
    while (access("gate", F_OK) == 0)
        usleep(10000);
}

static void enqueue(struct cm_case *c)
{
    const struct cm_buffer *buffer = target_of(c);
    if (!buffer) { /* on a rank other than the last */
        real(c)->enqueue(c);
        return;
    }
    int64_t index = index_in(c, buffer);
    enum fault fault = fault_of(c);
    unsigned char before[8];
    if (fault == UNWRITTEN || fault == LATE_UNWRITTEN)
        c->stream->device->ops->download(c->stream, before, cm_at(c, buffer, index),
                                         cm_dtype_size(buffer->dtype));
    if (fault == SLOW && c->part != CM_TRANSFERS_ONLY)
        cm_cpu_launch(c->stream, dawdle, "", 0);
    if (fault == KILL)
        raise(SIGKILL);
    if (fault == SIGNAL && getenv("FAULTY_SIGNAL"))
        raise(SIGUSR1);
    const char *suspensions = getenv("FAULTY_SUSPENSIONS");
    if (fault == SUSPENDED && suspensions && set_ups <= strtol(suspensions, NULL, 10))
        raise(SIGCONT);
    if (fault == GATE)
        pass_gate();
    real(c)->enqueue(c);

    /* A quiet NaN in each type, but not the poison. */
    static const uint64_t nans[] = {0x7ff8000000000000, 0x7fc00000, 0x7fc00000, 0x7e00, 0x7fc0};
    if (fault == WRONG_ELEMENT)
        shift(c, buffer, index, 0.75);
    else if (fault == NAN_ELEMENT)
        put_bytes(c, buffer, index, &nans[buffer->dtype]);
    else if (fault == UNWRITTEN || fault == LATE_UNWRITTEN)
        put_bytes(c, buffer, index, before);
    else if (fault == LATE_SMALL_ERROR)
        plant_small_error(c, buffer, index);
    else if (low_bit_is_due(c, fault))
        flip_low_bit(c, buffer, index);
    else if (fault == PAST_THE_END || fault == BEFORE_THE_START)
        put_value(c, buffer, fault == PAST_THE_END ? buffer->count : -1, 1);
    else if (fault == DEVICE_ERROR && verifications > 0)
        cm_error_set(&c->stream->device->error, "a planted device error");
}

static void setup(struct cm_case *c)
{
    set_ups++;
    if (c->rank == c->ranks - 1)
        fprintf(stderr, "planted %s[%lld]\n", target_of(c)->name,
                (long long)index_in(c, target_of(c)));
    if (fault_of(c) == SKIP)
        cm_skip(c, "a planted skip");
    if (real(c)->setup)
        real(c)->setup(c);
}

static void verify(struct cm_case *c)
{
    real(c)->verify(c);
    verifications++;
}

/* Moves its input to its output and clears it, so it is right only after a reset. */
struct mover {
    struct cm_buffer *from, *to;
};

static void plan_mover(struct cm_case *c)
{
    struct mover *s = c->state;
    s->from = cm_input(c, "from", CM_FP32, 1000, cm_pattern(c, CM_UNIFORM, CM_FP32, 0));
    s->to = cm_output(c, "to", CM_FP32, 1000);
    c->work = (struct cm_work){0, 12000, CM_FP32};
}

static void enqueue_mover(struct cm_case *c)
{
    const struct mover *s = c->state;
    cm_copy(c->stream, cm_at(c, s->to, 0), cm_at(c, s->from, 0), 4000);
    c->stream->device->ops->set(c->stream, cm_at(c, s->from, 0), 0, 4000);
}

static void reset_mover(struct cm_case *c)
{
    const struct mover *s = c->state;
    if (cm_param(c, "seed") == 1)
        c->stream->device->ops->fill(c->stream, cm_at(c, s->from, 0), CM_FP32, 1000,
                                     &s->from->pattern);
}

static void verify_mover(struct cm_case *c)
{
    const struct mover *s = c->state;
    cm_expect(c, s->to, &(struct cm_expectation){1, {s->from->pattern}});
}

int main(int argc, char **argv)
{
    static const struct cm_impl copy = {"copy", CM_CPU}, *const impls[] = {&copy, NULL};
    static const struct cm_param no_params[] = {{0}};
    static const struct cm_workload mover = {
        .name = "mover",
        .summary = "changes its input",
        .params = no_params,
        .impls = impls,
        .state_bytes = sizeof(struct mover),
        .plan = plan_mover,
        .enqueue = enqueue_mover,
        .verify = verify_mover,
        .reset = reset_mover,
    };
    const struct cm_workload *workloads[MOST_WORKLOADS + 2] = {&mover};
    for (int i = 0; i < MOST_WORKLOADS && cm_registry.workloads[i]; i++) {
        wrapped[i] = *cm_registry.workloads[i];
        wrapped[i].plan = plan;
        wrapped[i].setup = setup;
        wrapped[i].enqueue = enqueue;
        wrapped[i].verify = verify;
        workloads[i + 1] = &wrapped[i];
    }
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
