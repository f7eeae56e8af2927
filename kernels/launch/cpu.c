#include "kernels/launch/launch.h"

static void count_launch(const void *arguments)
{
    const struct cm_tick *tick = arguments;
    ++*tick->count;
    *tick->last = tick->number;
}

static void launch(struct cm_stream *stream, const struct cm_tick *tick)
{
    cm_cpu_launch(stream, count_launch, tick, sizeof *tick);
}

const struct cm_launch_impl cm_launch_thread = {{"thread", CM_CPU, .repeatable = true}, launch};
