#include "src/meter/trace.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_POINTS = 2048 };

void cm_trace_add(struct cm_trace *trace, const struct cm_reading *reading)
{
    struct cm_trace_point point = {*reading, trace->last.integral_j, trace->last.gaps};
    const struct cm_reading *before = &trace->last.reading;
    double step_j = (reading->time_s - before->time_s) * (reading->power_w + before->power_w) / 2;
    if (trace->seen == 0 || isnan(step_j))
        point.gaps++;
    else
        point.integral_j += step_j;
    trace->last = point;

    if (!trace->points)
        trace->points = cm_allocate(MOST_POINTS, sizeof *trace->points);
    if (trace->count == MOST_POINTS) {
        trace->count /= 2;
        trace->thinnings++;
        for (int i = 1; i < trace->count; i++)
            trace->points[i] = trace->points[2 * i];
    }
    if (trace->seen++ % (INT64_C(1) << trace->thinnings) == 0)
        trace->points[trace->count++] = point;
}

void cm_trace_free(struct cm_trace *trace)
{
    free(trace->points);
    *trace = (struct cm_trace){0};
}

/* A sensor that says zero is not measuring. */
static double positive(double value)
{
    return value > 0 ? value : NAN;
}

struct cm_energy_row cm_trace_energy(const struct cm_trace *trace, const struct cm_meter *meter,
                                     double start_s, double end_s, double iterations)
{
    struct cm_energy_row row;
    cm_row_init(&cm_energy_table, &row);
    const struct cm_trace_point *first = NULL, *last = NULL;
    for (int i = 0; i < trace->count && trace->points[i].reading.time_s <= end_s; i++) {
        last = &trace->points[i];
        if (!first && last->reading.time_s >= start_s + meter->lag_s)
            first = last;
    }
    if (!first || last->reading.time_s - first->reading.time_s < meter->power_window_s)
        return row;

    row.start_s = first->reading.time_s;
    row.window_s = last->reading.time_s - row.start_s;
    row.iterations = iterations * row.window_s / (end_s - start_s);
    double integral_j =
        first->gaps == last->gaps ? positive(last->integral_j - first->integral_j) : NAN;
    if (row.window_s >= meter->energy_window_s) {
        row.counter_j = positive(last->reading.energy_j - first->reading.energy_j);
        row.integral_j = integral_j;
    }
    row.power_w = (isnan(row.counter_j) ? integral_j : row.counter_j) / row.window_s;
    return row;
}

double cm_joules_per_iteration(const struct cm_energy_row *row)
{
    return (isnan(row->counter_j) ? row->integral_j : row->counter_j) / row->iterations;
}
