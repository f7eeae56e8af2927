/*
 * The program, with faults planted on chosen ranks of the whole job, whatever team they are in. The
 * case's seed picks them, as 1000 x fault + a bit for each rank. For the CPU back end.
 */
#include "config.h"

#include "src/case/instance.h"
#include "src/cli/options.h"
#include "src/cluster/team.h"

#include <math.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

/* In the order of LAME_FAULTS in cases.py. With the first three the device's clock is faked.
 */
enum fault {
    SLOW_RANKS, /* a team's iteration takes 4 ms if it has one of them, and otherwise 1 ms */
    SLOW_LINK,  /* the same, if it has no others */
    WRONG,
    LATE,   /* they really dawdle, in set-up and in each iteration */
    SIGNAL, /* they get one once timing has begun */
    LOST,   /* their device fails for good; the others' clock is faked */
};

enum { MOST_WORKLOADS = 64 };
static struct cm_workload wrapped[MOST_WORKLOADS];
static struct cm_device_ops faked;
static const struct cm_device_ops *honest;
static double iteration_s;
static int iterations, verifications;

static const struct cm_workload *real(const struct cm_case *c)
{
    return cm_registry.workloads[c->workload - wrapped];
}

static enum fault fault_of(const struct cm_case *c)
{
    return cm_param(c, "seed") / 1000;
}

static bool is_lame(const struct cm_case *c)
{
    return cm_param(c, "seed") % 1000 >> cm_launcher_rank() & 1;
}

/* Right where a sample is one iteration. */
static double elapsed(struct cm_event *from, struct cm_event *to)
{
    (void)from;
    (void)to;
    return iteration_s;
}

static void restore_clock(void *device)
{
    ((struct cm_device *)device)->ops = honest;
}

static void fake_clock(struct cm_case *c)
{
    int lame = is_lame(c);
    if (c->comm)
        MPI_Allreduce(MPI_IN_PLACE, &lame, 1, MPI_INT, fault_of(c) == SLOW_LINK ? MPI_MIN : MPI_MAX,
                      MPI_Comm_f2c(c->comm->mpi_handle));
    iteration_s = lame ? 4e-3 : 1e-3;
    honest = c->stream->device->ops;
    faked = *honest;
    faked.elapsed = elapsed;
    c->stream->device->ops = &faked;
    cm_defer(c, restore_clock, c->stream->device);
}

static double wait_in_vain(struct cm_event *event, double timeout_s)
{
    if (isnan(honest->host_wait(event, timeout_s)))
        return NAN;
    cm_error_set(&event->device->error, "a planted loss of the device");
    return -1;
}

static void lose_device(struct cm_device *device)
{
    honest = device->ops;
    faked = *honest;
    faked.host_wait = wait_in_vain;
    device->ops = &faked;
}

static void dawdle(const void *unused)
{
    (void)unused;
    nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
}

static void tell(const struct cm_case *c, const char *event)
{
    if (fault_of(c) == LATE)
        fprintf(stderr, "rank %d %s %.9f %d\n", cm_launcher_rank(), event, cm_now(), iterations);
}

static void setup(struct cm_case *c)
{
    iterations = verifications = 0;
    if (real(c)->setup)
        real(c)->setup(c);
    if (fault_of(c) == LOST && is_lame(c))
        lose_device(c->stream->device);
    else if (fault_of(c) <= WRONG || fault_of(c) == LOST)
        fake_clock(c);
    if (fault_of(c) == LATE && is_lame(c))
        dawdle(NULL);
    tell(c, "ready");
}

static void enqueue(struct cm_case *c)
{
    const struct cm_instance *instance = (const struct cm_instance *)c;
    bool lame = is_lame(c);
    if (lame && fault_of(c) == LATE)
        cm_cpu_launch(c->stream, dawdle, "", 0);
    if (lame && fault_of(c) == SIGNAL && iterations == 5)
        raise(SIGUSR1);
    real(c)->enqueue(c);
    iterations++;
    for (int i = 0; lame && fault_of(c) == WRONG && i < instance->buffer_count; i++)
        if (instance->buffers[i]->role == CM_OUTPUT)
            c->stream->device->ops->set(c->stream, cm_at(c, instance->buffers[i], 0), 0,
                                        cm_dtype_size(instance->buffers[i]->dtype));
}

static void verify(struct cm_case *c)
{
    if (verifications++)
        tell(c, "done");
    real(c)->verify(c);
}

int main(int argc, char **argv)
{
    const struct cm_workload *workloads[MOST_WORKLOADS + 1] = {NULL};
    for (int i = 0; i < MOST_WORKLOADS && cm_registry.workloads[i]; i++) {
        wrapped[i] = *cm_registry.workloads[i];
        wrapped[i].setup = setup;
        wrapped[i].enqueue = enqueue;
        wrapped[i].verify = verify;
        workloads[i] = &wrapped[i];
    }
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
