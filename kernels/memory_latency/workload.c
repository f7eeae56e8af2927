/*
 * The chain is one cycle through all its links, in a random order that the host can work out at any
 * step. Each launch goes on from where the last ended, so a chain that is longer than a cache
 * never meets its own loads there.
 */
#include "config.h"

#include "kernels/memory_latency/chase.h"

#include "kernels/counts.h"
#include "kernels/probe.h"

#include <inttypes.h>
#include <math.h>

enum { SHUFFLES = 4, LEAST_LINKS = 3, LINE_BYTES = 64, SLAB_BYTES = 4 << 20, MOST_LOADS = 4 << 20 };
/* A GPU's timer may tick only once in a microsecond. */
enum { LEAST_LOADS = 4096 };

struct cycle {
    int64_t links;
    int bits; /* of a link's number */
    uint64_t key;
};

struct state {
    const struct cm_chase_impl *impl;
    struct cycle cycle;
    int64_t stride, step; /* `step` is the place in the cycle at which the next launch starts */
    int lead_in, loads;
    struct cm_buffer *chain, *end, *reading;
    double nanoseconds, cycles; /* of all the launches */
    int64_t strayed_to, due_at; /* of the last launch that ended wrong; equal if none has */
};

static const struct cm_impl *const impls[] = {
    &cm_chase_cpu.impl,
#ifdef HAVE_CUDA
    &cm_chase_cuda.impl,
#endif
    NULL,
};

static const struct cm_param params[] = {
    {"size", CM_BYTES, "16K..1G:x4", .help = "bytes that the chain spans"},
    {"stride", CM_BYTES, "64", "128", "bytes from one link to the next in memory: a cache line",
     .min = 8, .max = SLAB_BYTES},
    {"loads", CM_NUMBER, "64K", "32K", "timed in one launch", .min = LEAST_LOADS,
     .max = MOST_LOADS},
    CM_ALWAYS_HOT_PARAM,
    {0},
};

/*
 * The link at a step, or backwards the step of a link: a Feistel network, whose rounds each undo
 * themselves, applied until the number is in range.
 */
static int64_t shuffle(const struct cycle *cycle, int64_t number, bool backwards)
{
    uint64_t x = (uint64_t)number, low = (UINT64_C(1) << cycle->bits / 2) - 1;
    uint64_t high = ((UINT64_C(1) << cycle->bits) - 1) ^ low;
    do {
        for (int i = 0; i < SHUFFLES; i++) {
            int round = backwards ? SHUFFLES - 1 - i : i;
            uint64_t changed = round % 2 ? high : low;
            x ^= cm_hash(cycle->key + round, x & ~changed) & changed;
        }
    } while (x >= (uint64_t)cycle->links);
    return (int64_t)x;
}

static int64_t offset_at(const struct state *s, int64_t step)
{
    return shuffle(&s->cycle, step % s->cycle.links, false) * s->stride;
}

static double own_time_s(struct cm_case *c)
{
    struct state *s = c->state;
    struct cm_chase_reading reading = {0};
    c->stream->device->ops->download(c->stream, &reading, cm_at(c, s->reading, 0), sizeof reading);
    if (reading.end != offset_at(s, s->step)) {
        s->strayed_to = reading.end;
        s->due_at = offset_at(s, s->step);
    }
    s->nanoseconds += (double)reading.nanoseconds;
    s->cycles += (double)reading.cycles;
    return 1e-9 * (double)reading.nanoseconds;
}

static void plan(struct cm_case *c)
{
    struct state *s = c->state;
    int64_t size = cm_param(c, "size");
    s->impl = (const struct cm_chase_impl *)c->impl;
    s->stride = cm_param(c, "stride");
    s->loads = (int)cm_param(c, "loads");
    if (s->stride % sizeof(uint64_t)) {
        cm_refuse(c, "stride must be a multiple of 8, not %" PRId64, s->stride);
        return;
    }
    if (size / s->stride < LEAST_LINKS) {
        cm_skip(c, "%" PRId64 " bytes hold fewer than %d links, %" PRId64 " apart", size,
                LEAST_LINKS, s->stride);
        return;
    }
    int64_t links = size / s->stride;
    s->cycle = (struct cycle){links, 64 - __builtin_clzll(links - 1),
                              cm_pattern(c, CM_INTEGER, CM_UINT64, 0).key};
    s->lead_in = size <= s->impl->private_cache_bytes ? (int)links : 0;
    /* A chase that ended where it began would pass without a load. */
    s->loads += s->loads % links == 0;

    s->chain = cm_prepared(c, "chain", CM_UINT64, links * s->stride / sizeof(uint64_t));
    s->end = cm_output(c, "end", CM_FP64, 1);
    s->reading =
        cm_scratch(c, "reading", CM_INT64, sizeof(struct cm_chase_reading) / sizeof(int64_t));
    c->work = (struct cm_work){NAN, NAN, CM_FP64, .operations = s->loads};
    c->own_time_s = own_time_s;
}

static bool write_chain(struct cm_case *c)
{
    const struct state *s = c->state;
    int64_t words = s->stride / (int64_t)sizeof(uint64_t), links = s->cycle.links;
    int64_t slab_links = cm_smaller(SLAB_BYTES / s->stride, links);
    uint64_t *slab = cm_host_alloc(c, slab_links, s->stride);
    uint64_t base = (uintptr_t)cm_at(c, s->chain, 0);
    for (int64_t first = 0; slab && first < links; first += slab_links) {
        int64_t count = cm_smaller(links - first, slab_links);
        for (int64_t i = 0; i < count; i++)
            slab[i * words] = base + offset_at(s, shuffle(&s->cycle, first + i, true) + 1);
        cm_write(c, s->chain, first * words, count * words, slab);
    }
    return slab;
}

static void chase(struct cm_case *c, int lead_in, int loads)
{
    struct state *s = c->state;
    const char *base = cm_at(c, s->chain, 0);
    struct cm_chase x = {base,  base + offset_at(s, s->step), lead_in,
                         loads, cm_at(c, s->reading, 0),      cm_at(c, s->end, 0)};
    s->impl->launch(c->stream, &x);
    s->step = (s->step + lead_in + loads) % s->cycle.links;
}

/* The last part of a lap leaves the caches as the chase would have, and not as the writing did. */
static void setup(struct cm_case *c)
{
    struct state *s = c->state;
    if (!write_chain(c))
        return;
    int64_t settling = cm_smaller(2 * c->info->cache_bytes / LINE_BYTES, s->cycle.links);
    s->step = s->cycle.links - settling;
    chase(c, (int)settling, 0);
}

static void enqueue(struct cm_case *c)
{
    const struct state *s = c->state;
    chase(c, s->lead_in, s->loads);
}

static void reset(struct cm_case *c)
{
    ((struct state *)c->state)->step = 0;
}

/* Exact. A load too many, too few or of a wrong address ends the chase elsewhere. */
static void verify(struct cm_case *c)
{
    const struct state *s = c->state;
    double end, expected = (double)offset_at(s, s->lead_in + s->loads) + 1;
    cm_read(c, s->end, 0, 1, &end);
    if (end != expected)
        cm_wrong(c, s->end, 0, expected, end);
    if (s->strayed_to != s->due_at)
        cm_wrong(c, s->end, 0, (double)s->due_at + 1, (double)s->strayed_to + 1);
    cm_error_norms(c, fabs(end - expected) / expected, 0);
}

static void describe(struct cm_case *c, double time_s)
{
    const struct state *s = c->state;
    cm_metric(c, "cycles", s->cycles > 0 ? 1e9 * time_s * s->cycles / s->nanoseconds : NAN);
}

const struct cm_workload cm_memory_latency_workload = {
    .name = "memory_latency",
    .summary = "the time of one load, from each cache and from memory",
    .kind = CM_SINGLE_DEVICE,
    .params = params,
    .impls = impls,
    .state_bytes = sizeof(struct state),
    .plan = plan,
    .setup = setup,
    .enqueue = enqueue,
    .verify = verify,
    .reset = reset,
    .describe = describe,
};
