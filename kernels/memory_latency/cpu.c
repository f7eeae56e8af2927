#include "config.h"

#include "kernels/memory_latency/chase.h"

#include "kernels/probe.h"

static const char *follow(const char *at, int loads)
{
#pragma GCC unroll 8
    for (int i = 0; i < loads; i++)
        at = *(const char *const volatile *)at;
    return at;
}

static void chase(const void *arguments)
{
    const struct cm_chase *x = arguments;
    const char *at = follow(x->start, x->lead_in);
    int64_t began = cm_host_nanoseconds();
    at = follow(at, x->loads);
    *x->reading = (struct cm_chase_reading){cm_host_nanoseconds() - began, 0, at - x->base};
    *x->end = (double)(at - x->base + 1);
}

static void launch(struct cm_stream *stream, const struct cm_chase *x)
{
    cm_cpu_launch(stream, chase, x, sizeof *x);
}

/* The stream's thread may wake on another core. */
const struct cm_chase_impl cm_chase_cpu = {{"scalar", CM_CPU, .repeatable = true}, 4 << 20, launch};
