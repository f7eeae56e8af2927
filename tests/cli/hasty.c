/*
 * The program, with one of an iteration's copies cut short on the last rank, as if the
 * compute had not waited for it. The case's seed is 10 x its number + the tenths that do arrive.
 */
#include "config.h"

#include "src/cli/options.h"

enum { MOST_WORKLOADS = 128, POINTS = 10 };
static struct cm_workload wrapped[MOST_WORKLOADS];
static const struct cm_device_ops *real_ops;
static int64_t seed, transfers;

static size_t arriving(size_t bytes)
{
    return transfers++ == seed / POINTS ? bytes * (seed % POINTS) / POINTS : bytes;
}

static void copy(struct cm_stream *stream, void *to, const void *from, size_t bytes)
{
    real_ops->copy(stream, to, from, arriving(bytes));
}

static void enqueue(struct cm_case *c)
{
    struct cm_device *device = c->stream->device;
    static struct cm_device_ops ops;
    real_ops = device->ops;
    ops = *real_ops;
    ops.copy = c->rank == c->ranks - 1 ? copy : ops.copy;
    seed = cm_param(c, "seed");
    transfers = 0;
    device->ops = &ops;
    cm_registry.workloads[c->workload - wrapped]->enqueue(c);
    device->ops = real_ops;
}

int main(int argc, char **argv)
{
    const struct cm_workload *workloads[MOST_WORKLOADS + 1] = {NULL};
    for (int i = 0; i < MOST_WORKLOADS && cm_registry.workloads[i]; i++) {
        wrapped[i] = *cm_registry.workloads[i];
        wrapped[i].enqueue = enqueue;
        workloads[i] = &wrapped[i];
    }
    return cm_main(&(struct cm_registry){workloads, cm_registry.comms}, argc, argv);
}
