/* `show --account`: the stored rows, each with the case that it is of. */
#include "config.h"

#include "src/cli/energy.h"

#include "src/plan/params.h"
#include "src/results/columns.h"
#include "src/results/saved.h"
#include "src/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *const cm_account_levels[] = {"job", "node", "rank", "all", NULL};
enum { ALL_LEVELS = 3, MOST_COLUMNS = 48 };

struct line {
    int64_t index;
    char *workload, *impl, *params, *label;
    struct cm_account_row account;
    bool starts_case;
};

#define ROW struct line
static const struct cm_column case_columns[] = {
    NAMED("case", index, CM_INTEGER_COLUMN), TEXT(workload), TEXT(impl), JSON(params), TEXT(label),
};
#undef ROW

static struct cm_table line_table(struct cm_column columns[MOST_COLUMNS])
{
    memcpy(columns, case_columns, sizeof case_columns);
    struct cm_column *next = columns + CM_LENGTH(case_columns);
    for (const struct cm_column *column = cm_account_table.columns; column->name; column++) {
        *next = *column;
        next++->offset += offsetof(struct line, account);
    }
    *next = (struct cm_column){0};
    return (struct cm_table){sizeof(struct line), columns};
}

struct reading {
    struct cm_rows lines;
    int level;
};

static char *copy_of(const char *text)
{
    return cm_format("%s", cm_or_empty(text));
}

/* The file has each node's rows before its ranks'. Here the levels come one after another. */
static void add_case(struct reading *reading, const struct cm_summary_row *row,
                     const struct cm_rows *account)
{
    size_t first = reading->lines.count;
    for (int level = 0; level < ALL_LEVELS; level++) {
        bool wanted = reading->level == level || reading->level == ALL_LEVELS;
        for (size_t i = 0; wanted && i < account->count; i++) {
            const struct cm_account_row *stored = cm_rows_at(account, i);
            bool starts = reading->lines.count == first;
            if (strcmp(stored->level, cm_account_levels[level]) == 0)
                *(struct line *)cm_rows_add(&reading->lines) = (struct line){row->index,
                                                                             copy_of(row->workload),
                                                                             copy_of(row->impl),
                                                                             copy_of(row->params),
                                                                             copy_of(row->label),
                                                                             *stored,
                                                                             starts};
        }
    }
}

static bool read_part(void *reading, struct cm_file *file, const struct cm_contents *contents)
{
    (void)contents;
    struct cm_rows summary = {&cm_summary_table};
    if (cm_file_has(file, "/summary"))
        cm_file_get_rows(file, "/summary", &summary);
    const struct cm_summary_row *rows = summary.data;
    for (size_t i = 0; i < summary.count; i++) {
        char path[48];
        snprintf(path, sizeof path, CM_CASE_GROUP "/account", (int)rows[i].index);
        if ((i > 0 && rows[i].index == rows[i - 1].index) || !cm_file_has(file, path))
            continue;
        struct cm_rows account = {&cm_account_table};
        cm_file_get_rows(file, path, &account);
        add_case(reading, &rows[i], &account);
        cm_rows_free(&account);
    }
    cm_rows_free(&summary);
    return true;
}

static void print_heading(const struct line *line, bool first)
{
    json_t *params = json_loads(line->params, 0, NULL), *value;
    char *text = cm_format("%s%scase %" PRId64 ": %s", line->label, *line->label ? ", " : "",
                           line->index, line->workload);
    const char *name;
    json_object_foreach (params, name, value) {
        char *word = json_is_string(value)
                         ? copy_of(json_string_value(value))
                         : json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
        if (!cm_is_quiet_default(line->workload, name, word))
            cm_append(&text, " ", "%s=%s", name, word);
        free(word);
    }
    fputs(first ? "" : "\n", stdout);
    cm_wrap(stdout, "", "    ", "%s", text);
    free(text);
    json_decref(params);
}

/* Such as "power cap 98%, HW thermal 3%". */
static char *throttle_note(const struct cm_account_row *row)
{
    const struct {
        const char *name;
        double time_s;
    } reasons[] = {
        {"power cap", row->power_cap_s},     {"SW thermal", row->sw_thermal_s},
        {"HW thermal", row->hw_thermal_s},   {"HW slowdown", row->hw_slowdown_s},
        {"power brake", row->power_brake_s}, {"application clocks", row->application_clocks_s},
        {"sync boost", row->sync_boost_s},
    };
    char *note = copy_of("");
    for (int i = 0; i < CM_LENGTH(reasons); i++)
        if (reasons[i].time_s > 0)
            cm_append(&note, ", ", "%s %.3g%%", reasons[i].name,
                      100 * reasons[i].time_s / row->observed_s);
    return note;
}

static const char *const headings[] = {"of",     "scope",  "power", "idle",      "peak", "limit",
                                       "energy", "FLOP/J", "clock", "throttled", NULL};

static void add_line(struct cm_grid *grid, const struct cm_account_row *row)
{
    cm_grid_add(grid, row->rank >= 0 ? cm_format("%s rank %" PRId64, row->host, row->rank)
                                     : copy_of(*row->host ? row->host : row->level));
    cm_grid_text(grid, row->scope);
    cm_grid_si(grid, row->power_w, "W");
    cm_grid_si(grid, row->idle_power_w, "W");
    cm_grid_si(grid, row->peak_power_w, "W");
    cm_grid_si(grid, row->power_limit_w, "W");
    cm_grid_si(grid, row->energy_j, "J");
    cm_grid_si(grid, row->flops_per_j, "");
    cm_grid_si(grid, 1e6 * row->clock_mhz, "Hz");
    cm_grid_add(grid, throttle_note(row));
}

static void print_table(const struct line *lines, size_t count)
{
    for (size_t i = 0; i < count;) {
        struct cm_grid grid = {0};
        const struct line *first = &lines[i];
        print_heading(first, i == 0);
        cm_grid_headings(&grid, headings);
        do
            add_line(&grid, &lines[i++].account);
        while (i < count && !lines[i].starts_case);
        cm_grid_print(&grid, 2);
        if (isnan(first->account.energy_j) && !isnan(first->account.power_w) &&
            strcmp(first->workload, "power_step") != 0)
            puts("  no energy: too short for the meters (see --energy), or idle for over a fifth "
                 "of the time");
    }
}

bool cm_print_accounts(char *const *paths, int count, int level, enum cm_output_format format,
                       struct cm_error *error)
{
    struct cm_column columns[MOST_COLUMNS];
    struct cm_table table = line_table(columns);
    struct reading reading = {{&table}, level};
    for (int i = 0; i < count && !cm_error_is_set(error); i++) {
        size_t before = reading.lines.count;
        if (cm_saved_walk(paths[i], read_part, &reading, error) && reading.lines.count == before)
            cm_say("%s has no energy account: its run had no meter, or no case that was ok",
                   paths[i]);
    }
    if (!cm_error_is_set(error) && format == CM_TABLE_FORMAT)
        print_table(reading.lines.data, reading.lines.count);
    else if (!cm_error_is_set(error))
        cm_print_rows(&reading.lines, format, false);
    cm_rows_free(&reading.lines);
    return !cm_error_is_set(error);
}
