/*
 * A reading tells of the power at some time within its meter's lag before it. So while the power
 * moves one way, the truth lies between the last reading so far and the first that is a lag ahead.
 * Summed over the meters, these two curves bound when the total passed any level.
 */
#include "config.h"

#include "src/measure/swing.h"

#include "src/measure/statistics.h"

#include <math.h>

enum { LEAST_READINGS = 3, MOST_EDGES = 16, GRID = 512 };
#define FROM_SHARE 0.1
#define TO_SHARE 0.9
/* Of the high level. A smaller swing is a sensor's noise, and has no ramp. */
#define LEAST_SWING 0.05
/* Bounds so close put their middle within 20% of the truth. */
#define RESOLVED_RATIO 1.5

struct steps {
    const struct cm_metering *metering;
    const struct cm_metered *metered;
    const struct cm_team *team;
    enum cm_scope scope;
    const struct cm_cycle *cycles;
    int64_t count;
};

/* From its first rank's edge, and its last's, until any rank begins the next phase. */
struct phase {
    double edge_s, whole_s, end_s;
};

static struct phase phase_of(const struct steps *steps, int64_t index, bool high)
{
    const struct cm_cycle *cycle = &steps->cycles[index];
    if (high)
        return (struct phase){cycle->first_rise_s, cycle->last_rise_s, cycle->first_fall_s};
    return (struct phase){cycle->first_fall_s, cycle->last_fall_s,
                          index + 1 < steps->count ? cycle[1].first_rise_s : steps->metered->end_s};
}

/* The mean of the readings that saw only the second half of a phase, or as little else as may be.
 */
static double level_of(const struct steps *steps, int meter, bool high)
{
    const struct cm_trace *trace = &steps->metered->traces[meter];
    double sum_w = 0, readings = 0, lag_s = steps->metering->meters[meter]->lag_s;
    for (int64_t index = 0; index < steps->count; index++) {
        struct phase phase = phase_of(steps, index, high);
        double settled_s = fmax(phase.whole_s + lag_s, (phase.edge_s + phase.end_s) / 2);
        int end = cm_trace_count_until(trace, phase.end_s);
        for (int i = cm_trace_count_until(trace, settled_s); i < end; i++) {
            double watts = trace->points[i].reading.power_w;
            sum_w += watts > 0 ? watts : 0;
            readings += watts > 0;
        }
    }
    return readings >= LEAST_READINGS ? sum_w / readings : NAN;
}

static double power_at(const struct cm_trace *trace, int point)
{
    return point >= 0 && point < trace->count ? trace->points[point].reading.power_w : NAN;
}

enum { EARLY, LATE, CURVES };

static void trace_curves(const struct steps *steps, double start_s, double step_s, double *curves)
{
    for (int meter = 0; meter < steps->metered->trace_count; meter++) {
        const struct cm_trace *trace = &steps->metered->traces[meter];
        const struct cm_meter *sensor = steps->metering->meters[meter];
        for (int i = 0; sensor->scope == steps->scope && i < GRID; i++) {
            double time_s = start_s + i * step_s;
            curves[EARLY * GRID + i] +=
                power_at(trace, cm_trace_count_until(trace, time_s + sensor->lag_s));
            curves[LATE * GRID + i] += power_at(trace, cm_trace_count_until(trace, time_s) - 1);
        }
    }
    if (steps->team)
        cm_team_sum(steps->team, curves, CURVES * GRID);
}

/*
 * In steps of the grid: the earliest or the latest that the power may have come so far from one
 * level to the other. A missing reading widens the bound.
 */
static double crossing(const double *curves, int curve, double from_w, double to_w, double share)
{
    for (int i = 0; i < GRID; i++) {
        double come = (curves[curve * GRID + i] - from_w) / (to_w - from_w);
        if (curve == EARLY ? !(come < share) : come >= share)
            return curve == EARLY ? fmax(i - 1, 0) : i;
    }
    return curve == EARLY ? GRID - 1 : INFINITY;
}

static struct cm_ramp ramp_of(const struct steps *steps, bool up, double from_w, double to_w)
{
    double longest_s[MOST_EDGES] = {0}, shortest_s[MOST_EDGES] = {0};
    int edges = steps->count < MOST_EDGES ? (int)steps->count : MOST_EDGES;
    for (int edge = 0; edge < edges; edge++) {
        struct phase phase = phase_of(steps, edge * steps->count / edges, up);
        double curves[CURVES * GRID] = {0}, step_s = (phase.end_s - phase.edge_s) / (GRID - 1);
        trace_curves(steps, phase.edge_s, step_s, curves);
        double longest = crossing(curves, LATE, from_w, to_w, TO_SHARE) -
                         crossing(curves, EARLY, from_w, to_w, FROM_SHARE);
        double shortest = crossing(curves, EARLY, from_w, to_w, TO_SHARE) -
                          crossing(curves, LATE, from_w, to_w, FROM_SHARE);
        /* Already there: the phase before never settled, so this edge shows nothing. */
        bool seen = step_s > 0 && longest > 0 && crossing(curves, LATE, from_w, to_w, TO_SHARE) > 0;
        longest_s[edge] = seen ? longest * step_s : INFINITY;
        shortest_s[edge] = seen ? fmax(shortest, 0) * step_s : 0;
    }
    double least_s = cm_quantile(shortest_s, edges, 0.5);
    /* The quantile rounds down, which for a bound from above is the wrong way. */
    for (int edge = 0; edge < edges; edge++)
        longest_s[edge] = -longest_s[edge];
    double most_s = -cm_quantile(longest_s, edges, 0.5);
    double rise_w = (TO_SHARE - FROM_SHARE) * fabs(to_w - from_w);
    return (struct cm_ramp){most_s <= RESOLVED_RATIO * least_s ? 2 * rise_w / (most_s + least_s)
                                                               : NAN,
                            isfinite(most_s) ? rise_w / most_s : NAN};
}

static bool has_edges(const struct cm_swing *swing)
{
    return swing->high_w - swing->low_w > LEAST_SWING * swing->high_w;
}

struct cm_swing cm_find_swing(const struct cm_metering *metering, const struct cm_metered *metered,
                              const struct cm_team *team, enum cm_scope scope,
                              const struct cm_cycle *cycles, int64_t count)
{
    struct steps steps = {metering, metered, team, scope, cycles, count};
    double levels[2] = {0}, lag_s = 0;
    for (int i = 0; i < metered->trace_count; i++) {
        if (metering->meters[i]->scope == scope) {
            levels[0] += level_of(&steps, i, false);
            levels[1] += level_of(&steps, i, true);
            lag_s = fmax(lag_s, metering->meters[i]->lag_s);
        }
    }
    if (team) {
        cm_team_sum(team, levels, CM_LENGTH(levels));
        cm_team_max(team, &lag_s, 1);
    }
    struct cm_swing swing = {levels[0], levels[1], {NAN, NAN}, {NAN, NAN}, lag_s};
    if (has_edges(&swing)) {
        swing.up = ramp_of(&steps, true, swing.low_w, swing.high_w);
        swing.down = ramp_of(&steps, false, swing.high_w, swing.low_w);
    }
    return swing;
}

struct cm_error cm_swing_lack(const struct cm_swing *swing)
{
    struct cm_error lack = {0};
    bool low = !isnan(swing->low_w), high = !isnan(swing->high_w);
    if (!low || !high)
        cm_error_set(&lack,
                     "a reading reaches back %.2g s, and too few saw all ranks %s for so long: "
                     "lengthen the period",
                     swing->lag_s,
                     low    ? "loaded"
                     : high ? "at rest"
                            : "loaded, or at rest,");
    else if (!has_edges(swing))
        cm_error_set(&lack, "the power did not rise by %.0f%% under load", 100 * LEAST_SWING);
    else if (isnan(swing->up.at_least_w_per_s + swing->down.at_least_w_per_s))
        cm_error_set(&lack,
                     "the readings do not span a ramp within its phase: lengthen the period");
    else if (isnan(swing->up.w_per_s + swing->down.w_per_s))
        cm_error_set(&lack, "a reading reaches back %.2g s, too far to time so short a ramp",
                     swing->lag_s);
    return lack;
}
