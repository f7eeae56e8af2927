#include "config.h"

#include "src/cli/energy.h"

#include "src/meter/metering.h"
#include "src/support/text.h"

#include <math.h>
#include <stdio.h>

static const json_t *member(const json_t *metrics, const char *prefix, const char *name)
{
    char key[64];
    snprintf(key, sizeof key, "%s%s", prefix, name);
    return json_object_get(metrics, key);
}

static struct cm_word word(const json_t *value, const char *unit)
{
    return cm_si_word(json_is_number(value) ? json_number_value(value) : NAN, unit);
}

static char *ramp_text(const json_t *ramp, const json_t *bound)
{
    bool bounded = !json_is_number(ramp) && json_is_number(bound);
    return cm_format("%s%s", bounded ? ">= " : "", word(bounded ? bound : ramp, "W/s").text);
}

static void add_line(struct cm_grid *grid, const json_t *metrics, const char *prefix,
                     const char *name)
{
    static const char *const levels[] = {"low_w", "high_w", "swing_w"};
    if (!member(metrics, prefix, "swing_w"))
        return;
    cm_grid_text(grid, name);
    for (int i = 0; i < CM_LENGTH(levels); i++)
        cm_grid_text(grid, word(member(metrics, prefix, levels[i]), "W").text);
    cm_grid_add(grid, ramp_text(member(metrics, prefix, "ramp_up_w_per_s"),
                                member(metrics, prefix, "ramp_up_at_least_w_per_s")));
    cm_grid_add(grid, ramp_text(member(metrics, prefix, "ramp_down_w_per_s"),
                                member(metrics, prefix, "ramp_down_at_least_w_per_s")));
    cm_grid_text(grid, json_string_value(member(metrics, prefix, "unresolved")));
}

void cm_print_swing(const json_t *metrics, const char *name)
{
    if (!json_object_get(metrics, "swing_w"))
        return;
    putchar('\n');
    cm_wrap(stdout, "  ", "      ",
            "%s%sedges within %s of the clock; ranks rise %s and fall %s apart", name,
            *name ? ": " : "", word(json_object_get(metrics, "step_error_s"), "s").text,
            word(json_object_get(metrics, "rise_skew_s"), "s").text,
            word(json_object_get(metrics, "fall_skew_s"), "s").text);
    struct cm_grid grid = {0};
    cm_grid_headings(&grid, (const char *[]){"job's", "low", "high", "swing", "ramp up",
                                             "ramp down", "note", NULL});
    add_line(&grid, metrics, "", "devices");
    for (int scope = 0; scope < CM_SCOPES; scope++) {
        char prefix[16];
        snprintf(prefix, sizeof prefix, "%s_", cm_scope_names[scope]);
        add_line(&grid, metrics, prefix, cm_scope_names[scope]);
    }
    cm_grid_print(&grid, 1);
}
