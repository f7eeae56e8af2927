#include "src/trial/scores.h"

#include <math.h>

/* A measured limit is only what some kernel reached, and others can pass `stream` by far. */
#define MOST_OF_MEASURED_FLOPS 1.05
#define MOST_OF_MEASURED_BYTES 1.5

double cm_floor_s(const struct cm_peaks *peaks, const struct cm_work *work, bool hot)
{
    double arithmetic_s = work->flops / peaks->flops_per_s[work->dtype];
    double memory_s = hot ? NAN : work->bytes / peaks->bytes_per_s;
    return peaks->measured
               ? fmax(arithmetic_s / MOST_OF_MEASURED_FLOPS, memory_s / MOST_OF_MEASURED_BYTES)
               : fmax(arithmetic_s, memory_s);
}

static double sol_score(double time_s, double baseline_s, double limit_s)
{
    if (isnan(baseline_s) || isnan(limit_s))
        return NAN;
    if (time_s <= limit_s)
        return 1;
    return baseline_s <= limit_s ? 0 : 1 / (1 + (time_s - limit_s) / (baseline_s - limit_s));
}

struct cm_scores cm_score(double time_s, double baseline_s, double limit_s, double floor_s)
{
    if (time_s < floor_s || time_s <= 0)
        return (struct cm_scores){NAN, NAN, NAN, NAN, NAN, .below_limit = true};
    return (struct cm_scores){time_s, baseline_s / time_s, limit_s / time_s,
                              sol_score(time_s, baseline_s, limit_s), NAN};
}

/* NaN passes through, so leaving a shape out never improves a score. */
struct cm_scores cm_overall_scores(const struct cm_scores *shapes, int count)
{
    struct cm_scores all = {.speedup = 1, .peak_fraction = 1};
    for (const struct cm_scores *shape = shapes; shape < shapes + count; shape++) {
        all.time_s += shape->time_s;
        all.speedup *= pow(shape->speedup, 1.0 / count);
        all.peak_fraction *= pow(shape->peak_fraction, 1.0 / count);
        all.sol_score += shape->sol_score / count;
        all.energy_j += shape->energy_j;
        all.below_limit |= shape->below_limit;
    }
    return all;
}
