#include "config.h"

#include "src/cli/table_steps.h"

#include "src/case/instance.h"
#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>

/* A rank that is less far behind its peers is not named. */
#define LEAST_STRAGGLER_RATIO 1.05

enum style { PREFIXED, PERCENT, SHARE_OF_STEP, MEMORY, PLAIN };

static const struct figure {
    enum cm_step_grid grid;
    const char *heading, *metric;
    enum style style;
    const char *unit;
    const char *only_with; /* another metric, without which it says nothing */
} figures[] = {
    {CM_RATES_GRID, "first token", "first_token_s", PREFIXED, "s"},
    {CM_RATES_GRID, "next token", "token_s", PREFIXED, "s"},
    {CM_RATES_GRID, "tokens/s/GPU", "tokens_per_s_per_gpu", PREFIXED, ""},
    {CM_RATES_GRID, "MFU", "mfu", PERCENT},
    {CM_RATES_GRID, "loss", "loss", PLAIN},
    {CM_RATES_GRID, "energy/token", "joules_per_token", PREFIXED, "J"},
    {CM_RATES_GRID, "peak memory", "peak_memory_bytes", MEMORY},
    {CM_RATES_GRID, "imbalance", "imbalance", PLAIN},
    {CM_RATES_GRID, "hidden at batch", "hidden_at_batch", PLAIN},
    {CM_TIMELINE_GRID, "compute", "in_compute_s", SHARE_OF_STEP},
    {CM_TIMELINE_GRID, "exposed", "exposed_s", SHARE_OF_STEP},
    {CM_TIMELINE_GRID, "bubble", "bubble_s", SHARE_OF_STEP, .only_with = "bubble_s"},
    {CM_TIMELINE_GRID, "bubble/ideal", "bubble", PERCENT, .only_with = "bubble_s"},
    {CM_TIMELINE_GRID, "formula", "bubble_formula", PERCENT, .only_with = "bubble_s"},
    {CM_TIMELINE_GRID, "predicted", "bubble_predicted", PERCENT, .only_with = "bubble_s"},
};

static double value_of(const struct figure *figure, const json_t *metrics)
{
    double value = cm_json_number(metrics, figure->metric);
    if (figure->only_with && !(cm_json_number(metrics, figure->only_with) > 0))
        return NAN;
    if (figure->style != SHARE_OF_STEP)
        return value;
    return value / (cm_json_number(metrics, "in_compute_s") + cm_json_number(metrics, "exposed_s") +
                    cm_json_number(metrics, "bubble_s"));
}

static char *text_of(const struct figure *figure, double value)
{
    if (!isfinite(value))
        return cm_format("-");
    switch (figure->style) {
    case PREFIXED:
        return cm_format("%s", cm_si_word(value, figure->unit).text);
    case MEMORY:
        return cm_format("%s", cm_memory_word(value).text);
    case PLAIN:
        return cm_format(value == floor(value) && fabs(value) < 1e9 ? "%.0f" : "%#.4g", value);
    default:
        return cm_format("%.1f%%", 100 * value);
    }
}

bool cm_has_step_cells(enum cm_step_grid which, const struct cm_summary_row *row,
                       const json_t *metrics)
{
    bool any = false;
    for (int i = 0; i < CM_LENGTH(figures); i++)
        any |= figures[i].grid == which && isfinite(value_of(&figures[i], metrics));
    /* A case with no time may have what its plan worked out. A lone rank waits for nothing. */
    return any && isfinite(row->time_s) && (which != CM_TIMELINE_GRID || row->ranks > 1);
}

void cm_add_step_headings(struct cm_grid *grid, enum cm_step_grid which)
{
    for (int i = 0; i < CM_LENGTH(figures); i++)
        if (figures[i].grid == which)
            cm_grid_text(grid, figures[i].heading);
    cm_grid_headings(grid, (const char *[]){"note", NULL});
}

void cm_add_step_cells(struct cm_grid *grid, enum cm_step_grid which, const json_t *metrics)
{
    for (int i = 0; i < CM_LENGTH(figures); i++)
        if (figures[i].grid == which)
            cm_grid_add(grid, text_of(&figures[i], value_of(&figures[i], metrics)));
    double ratio = cm_json_number(metrics, "straggler_ratio");
    cm_grid_add(grid, which == CM_TIMELINE_GRID && ratio >= LEAST_STRAGGLER_RATIO
                          ? cm_format("rank %.0f computes %.0f%% longer than its peers",
                                      cm_json_number(metrics, "straggler_rank"), 100 * (ratio - 1))
                          : cm_format("%s", ""));
}
