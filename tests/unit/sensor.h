/* A sensor like NVML's, reading a known power, and polled as the sampler does on a busy machine. */
#ifndef CM_UNIT_SENSOR_H
#define CM_UNIT_SENSOR_H

#include "src/meter/counter.h"
#include "src/meter/trace.h"

#include <clustermark/reduction.h>

#include <math.h>

/* Straight lines through these times and watts, from 0 s, again and again. */
struct wave {
    int count;
    double knots[8][2];
};

static inline double wave_joules(const struct wave *wave, double time_s)
{
    double period_s = wave->knots[wave->count - 1][0], periods = floor(time_s / period_s),
           joules = 0;
    for (int i = 1; i < wave->count; i++) {
        const double *from = wave->knots[i - 1], *to = wave->knots[i];
        double span_s = to[0] - from[0];
        double part_s = fmin(fmax(time_s - periods * period_s - from[0], 0), span_s);
        joules += periods * span_s * (from[1] + to[1]) / 2;
        joules += part_s * (from[1] + (to[1] - from[1]) * part_s / span_s / 2);
    }
    return joules;
}

static const struct cm_meter instant_meter = {
    .lag_s = 0.2, .power_window_s = 0.5, .energy_window_s = 3, .update_s = 0.1, .delay_s = 0.0625};
static const struct cm_meter averaging_meter = {
    .lag_s = 1.1, .power_window_s = 0.5, .energy_window_s = 3, .update_s = 0.1, .delay_s = 0.55};

static inline double uniform(uint64_t seed, uint64_t index)
{
    return (double)(cm_hash(cm_hash(0, seed), index) >> 11) * 0x1p-53;
}

/* The seed gives the sensor's phase, and makes each poll up to 10 ms late. */
static inline struct cm_trace poll_wave(const struct wave *wave, const struct cm_meter *meter,
                                        double start_s, double end_s, uint64_t seed)
{
    struct cm_trace trace = {0};
    struct cm_counter counter = {1e-3};
    double phase_s = meter->update_s * uniform(seed, 0), time_s = start_s;
    double average_s = 2 * meter->delay_s - meter->update_s;
    for (uint64_t poll = 1; time_s < end_s; poll++) {
        double update_s = floor((time_s - phase_s) / meter->update_s) * meter->update_s + phase_s;
        double joules = wave_joules(wave, update_s);
        struct cm_reading reading = {time_s, (joules - wave_joules(wave, update_s - average_s)) /
                                                 average_s};
        cm_counter_read(&counter, (uint64_t)(1e3 * joules), false, &reading);
        cm_trace_add(&trace, &reading);
        time_s += 0.05 + 0.01 * uniform(seed, poll);
    }
    return trace;
}

#endif
