#include "collectives/pipeline/forecast.h"

#include <math.h>

struct clock {
    double compute;        /* when its tasks so far end */
    double latest, before; /* when its last two handovers do */
    struct cm_tick now;
    struct cm_tick handed; /* of the latest */
    bool pending;          /* this tick's handover */
};

static bool needs_latest(const struct clock *clock)
{
    struct cm_turn turn = clock->now.turn, user = clock->handed.user;
    return clock->handed.from != CM_NONE && turn.backward == user.backward &&
           turn.microbatch == user.microbatch && turn.chunk == user.chunk;
}

static void meet(struct clock *clocks, int stages, struct cm_chain chain)
{
    double end = 0;
    for (int i = 0; i < chain.length; i++) {
        const struct clock *clock = &clocks[(chain.first + i) % stages];
        end = fmax(end, fmax(clock->compute, clock->latest));
    }
    for (int i = 0; i < chain.length; i++) {
        struct clock *clock = &clocks[(chain.first + i) % stages];
        clock->before = clock->latest;
        clock->latest = end;
        clock->handed = clock->now;
        clock->pending = false;
    }
}

double cm_forecast_bubble(struct cm_case *c, const struct cm_pipeline_shape *shape, bool overlap,
                          cm_cost_function *cost, const void *context)
{
    struct clock *clocks = cm_host_alloc(c, shape->stages, sizeof *clocks);
    if (!clocks)
        return NAN;
    double busy = 0, end = 0;
    for (int64_t tick = 0, ticks = cm_tick_count(shape); tick < ticks; tick++) {
        for (int stage = 0; stage < shape->stages; stage++) {
            struct clock *clock = &clocks[stage];
            clock->now = cm_tick_at(shape, stage, tick);
            clock->pending = clock->now.to != CM_NONE || clock->now.from != CM_NONE;
            if (!clock->now.works)
                continue;
            double ready = overlap && !needs_latest(clock) ? clock->before : clock->latest;
            double time = cost(context, stage, clock->now.turn);
            clock->compute = fmax(clock->compute, ready) + time;
            end = fmax(end, clock->compute);
            busy += time;
        }
        for (int stage = 0; stage < shape->stages; stage++)
            if (clocks[stage].pending)
                meet(clocks, shape->stages, cm_chain_at(shape, stage, tick));
    }
    return (end * shape->stages - busy) / busy;
}
