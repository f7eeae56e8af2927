#include "src/meter/trace.h"

#include <math.h>
#include <stdlib.h>

/* A window's end may move in by a few readings, to one at which the counter had just moved. */
enum { MOST_POINTS = 2048, END_CHOICES = 6 };

#define TIME(column) offsetof(struct cm_account_row, column)
/* NVML's bits. None stands for any reading. */
static const struct {
    size_t offset;
    int64_t bits;
} reasons[CM_REASON_TIMES] = {
    {TIME(observed_s), 0},       {TIME(throttled_s), 0xec},         {TIME(power_cap_s), 0x4},
    {TIME(sw_thermal_s), 0x20},  {TIME(hw_thermal_s), 0x40},        {TIME(hw_slowdown_s), 0x8},
    {TIME(power_brake_s), 0x80}, {TIME(application_clocks_s), 0x2}, {TIME(sync_boost_s), 0x10},
};

/* Each of two readings speaks for half of the time between them. */
static struct cm_trace_point follow(const struct cm_trace_point *last,
                                    const struct cm_reading *reading)
{
    const struct cm_reading *before = &last->reading;
    struct cm_trace_point point = *last;
    double half_s = (reading->time_s - before->time_s) / 2;
    double step_j = half_s * (reading->power_w + before->power_w);
    point.reading = *reading;
    if (isnan(step_j))
        point.gaps++;
    else
        point.integral_j += step_j;
    point.stale_s = 2 * half_s + (reading->energy_j > before->energy_j ? 0 : last->stale_s);

    bool known = reading->throttle_reasons >= 0 && before->throttle_reasons >= 0;
    for (int i = 0; known && i < CM_REASON_TIMES; i++) {
        int64_t bits = reasons[i].bits;
        int ends = !!(reading->throttle_reasons & bits) + !!(before->throttle_reasons & bits);
        point.reason_s[i] += half_s * (bits ? ends : 2);
    }
    return point;
}

/* Gives the peak of the last point, which no point that is kept comes after. */
static double thin(struct cm_trace *trace)
{
    struct cm_trace_point *points = trace->points;
    trace->count /= 2;
    trace->thinnings++;
    for (int i = 1; i < trace->count; i++) {
        double peak_w = fmax(points[2 * i - 1].peak_w, points[2 * i].peak_w);
        points[i] = points[2 * i];
        points[i].peak_w = peak_w;
    }
    return points[MOST_POINTS - 1].peak_w;
}

void cm_trace_add(struct cm_trace *trace, const struct cm_reading *reading)
{
    struct cm_trace_point point = {*reading, .stale_s = INFINITY, .peak_w = NAN};
    if (trace->seen)
        point = follow(&trace->last, reading);
    point.peak_w = fmax(reading->power_w, trace->last_kept ? NAN : point.peak_w);

    if (!trace->points)
        trace->points = cm_allocate(MOST_POINTS, sizeof *trace->points);
    if (trace->count == MOST_POINTS)
        point.peak_w = fmax(point.peak_w, thin(trace));
    trace->last = point;
    trace->last_kept = trace->seen++ % (INT64_C(1) << trace->thinnings) == 0;
    if (trace->last_kept)
        trace->points[trace->count++] = point;
}

void cm_trace_free(struct cm_trace *trace)
{
    free(trace->points);
    *trace = (struct cm_trace){0};
}

static double time_of(const struct cm_trace *trace, int point)
{
    return trace->points[point].reading.time_s;
}

int cm_trace_count_until(const struct cm_trace *trace, double time_s)
{
    int low = 0, high = trace->count;
    while (low < high) {
        int middle = (low + high) / 2;
        if (time_of(trace, middle) <= time_s)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The points from `first` to `last`, both included. */
struct window {
    int first, last;
};

static struct window points_within(const struct cm_trace *trace, double start_s, double end_s)
{
    return (struct window){cm_trace_count_until(trace, nextafter(start_s, -INFINITY)),
                           cm_trace_count_until(trace, end_s) - 1};
}

/* A counter that moves in steps is behind at both ends. This picks ends where that matters least.
 */
static struct window sharpen(const struct cm_trace *trace, const struct cm_meter *meter,
                             struct window widest)
{
    struct window best = widest;
    double least = INFINITY;
    for (int first = widest.first; first < widest.first + END_CHOICES; first++) {
        for (int last = widest.last; last > widest.last - END_CHOICES && last > first; last--) {
            double window_s = time_of(trace, last) - time_of(trace, first);
            double doubt = (fmin(trace->points[first].stale_s, meter->update_s) +
                            fmin(trace->points[last].stale_s, meter->update_s)) /
                           window_s;
            if (window_s >= meter->energy_window_s && doubt < least) {
                least = doubt;
                best = (struct window){first, last};
            }
        }
    }
    return best;
}

/* Between two times that have points on both sides. */
static double integrate(const struct cm_trace *trace, double start_s, double end_s)
{
    int first = cm_trace_count_until(trace, start_s) - 1;
    int last = cm_trace_count_until(trace, nextafter(end_s, -INFINITY));
    last = last < trace->count ? last : trace->count - 1;
    const struct cm_trace_point *a = &trace->points[first], *b = &trace->points[last];
    if (a->gaps != b->gaps)
        return NAN;
    double head =
        (start_s - time_of(trace, first)) / (time_of(trace, first + 1) - time_of(trace, first));
    double tail =
        (time_of(trace, last) - end_s) / (time_of(trace, last) - time_of(trace, last - 1));
    return b->integral_j - a->integral_j - head * (a[1].integral_j - a->integral_j) -
           tail * (b->integral_j - b[-1].integral_j);
}

/* A sensor that says zero is not measuring. */
static double positive(double value)
{
    return value > 0 ? value : NAN;
}

/* The power is integrated later than the counter is read, by its delay, so both see one window. */
struct cm_energy_row cm_trace_energy(const struct cm_trace *trace, const struct cm_meter *meter,
                                     double start_s, double end_s, double iterations)
{
    struct cm_energy_row row;
    cm_row_init(&cm_energy_table, &row);
    int seen = cm_trace_count_until(trace, end_s);
    if (seen == 0)
        return row;
    struct window window = points_within(trace, start_s + meter->lag_s - meter->delay_s,
                                         time_of(trace, seen - 1) - meter->delay_s);
    if (window.last <= window.first ||
        time_of(trace, window.last) - time_of(trace, window.first) < meter->power_window_s)
        return row;

    window = sharpen(trace, meter, window);
    const struct cm_reading *first = &trace->points[window.first].reading;
    const struct cm_reading *last = &trace->points[window.last].reading;
    row.start_s = first->time_s;
    row.window_s = last->time_s - row.start_s;
    row.iterations = iterations * row.window_s / (end_s - start_s);
    double integral_j =
        positive(integrate(trace, first->time_s + meter->delay_s, last->time_s + meter->delay_s));
    if (row.window_s >= meter->energy_window_s) {
        row.counter_j = positive(last->energy_j - first->energy_j);
        row.integral_j = integral_j;
    }
    row.power_w = (isnan(row.counter_j) ? integral_j : row.counter_j) / row.window_s;
    return row;
}

double cm_joules_per_iteration(const struct cm_energy_row *row)
{
    return (isnan(row->counter_j) ? row->integral_j : row->counter_j) / row->iterations;
}

double cm_trace_peak(const struct cm_trace *trace, double start_s, double end_s)
{
    int first = cm_trace_count_until(trace, start_s), end = cm_trace_count_until(trace, end_s);
    double peak_w = first == end && end > 0 ? trace->points[end - 1].reading.power_w : NAN;
    for (int i = first; i < end; i++)
        peak_w = fmax(peak_w, trace->points[i].peak_w);
    return peak_w;
}

void cm_trace_conditions(const struct cm_trace *trace, double start_s, double end_s,
                         struct cm_account_row *row)
{
    struct window window = points_within(trace, start_s, end_s);
    double clock_mhz = 0, memory_clock_mhz = 0, clocked = 0;
    for (int i = window.first; i <= window.last; i++) {
        const struct cm_reading *reading = &trace->points[i].reading;
        row->temperature_c = fmax(row->temperature_c, reading->temperature_c);
        if (!isnan(reading->clock_mhz)) {
            clock_mhz += reading->clock_mhz;
            memory_clock_mhz += reading->memory_clock_mhz;
            clocked++;
        }
    }
    row->clock_mhz = clocked ? clock_mhz / clocked : NAN;
    row->memory_clock_mhz = clocked ? memory_clock_mhz / clocked : NAN;
    if (window.last <= window.first)
        return;
    const double *before = trace->points[window.first].reason_s;
    const double *after = trace->points[window.last].reason_s;
    for (int i = 0; i < CM_REASON_TIMES && after[0] > before[0]; i++)
        *(double *)((char *)row + reasons[i].offset) = after[i] - before[i];
}
