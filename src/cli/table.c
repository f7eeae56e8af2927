/* The table for people: a block for each workload, with what all its cases share in the heading. */
#include "config.h"

#include "src/cli/print.h"

#include "src/case/instance.h"
#include "src/cli/energy.h"
#include "src/cli/table_groups.h"
#include "src/cli/table_imports.h"
#include "src/cli/table_steps.h"
#include "src/plan/params.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

static const char *text_of(const char *text)
{
    return text ? text : "";
}

/* Each file's cases are numbered from 0, and so are a case's groups. */
static bool starts_file(const struct cm_summary_row *row)
{
    return row->index == 0 && row->group <= 0;
}

static bool continues_block(const struct cm_summary_row *row)
{
    return !starts_file(row) && !cm_starts_imported_test(row) &&
           strcmp(text_of(row->workload), text_of(row[-1].workload)) == 0;
}

/* All that tells one case of a workload from another. */
static json_t *settings_of(const struct cm_summary_row *row)
{
    json_t *settings = json_pack("{s:s}", "impl", row->impl && *row->impl ? row->impl : "none");
    json_t *params = json_loads(text_of(row->params), 0, NULL);
    json_object_update(settings, params);
    json_decref(params);
    json_object_set_new(settings, "timing", json_string(text_of(row->timing)));
    return settings;
}

static char *setting_text(const char *name, const json_t *value)
{
    if (json_is_string(value))
        return cm_format("%s", json_string_value(value));
    if (json_is_integer(value) && strstr(name, "size"))
        return cm_format("%s", cm_size_word(json_integer_value(value)).text);
    if (json_is_null(value))
        return cm_format("unknown");
    return value ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) : cm_format("-");
}

/* Prints the settings that all the rows share, and gives the others. */
static json_t *print_heading(const struct cm_summary_row *rows, size_t count)
{
    json_t *shared = settings_of(rows), *varying = json_object(), *value;
    const char *name;
    for (size_t i = 1; i < count; i++) {
        json_t *settings = settings_of(&rows[i]);
        json_object_foreach (shared, name, value)
            if (!json_equal(value, json_object_get(settings, name)))
                json_object_set_new(varying, name, json_null());
        json_decref(settings);
    }
    json_t *ordered = json_array();
    char *line = cm_format("%s ", text_of(rows->workload));
    json_object_foreach (shared, name, value) {
        char *text = setting_text(name, value), *longer = cm_format("%s %s=%s", line, name, text);
        bool quiet = cm_is_quiet_default(text_of(rows->workload), name, text) ||
                     strcmp(name, "comm") == 0 /* `impl` says */ ||
                     (strcmp(name, "timing") == 0 && strcmp(text, "stream") == 0);
        if (json_object_get(varying, name))
            json_array_append_new(ordered, json_string(name));
        bool shown = !quiet && !json_object_get(varying, name);
        free(shown ? line : longer);
        line = shown ? longer : line;
        free(text);
    }
    printf("\n%s\n", cm_trim(cm_printable(line)));
    free(line);
    json_decref(shared);
    json_decref(varying);
    return ordered;
}

static void add_word(struct cm_grid *grid, struct cm_word word)
{
    cm_grid_add(grid, cm_format("%s", word.text));
}

static void add_percent(struct cm_grid *grid, double fraction, int decimals)
{
    cm_grid_add(grid, isfinite(fraction) ? cm_format("%.*f%%", decimals, 100 * fraction)
                                         : cm_format("-"));
}

/* With its interval, since a transfer that is short beside the compute leaves it mostly noise. */
static void add_overlap(struct cm_grid *grid, const struct cm_summary_row *row)
{
    json_t *metrics = json_loads(text_of(row->metrics), 0, NULL);
    double overlap = cm_json_number(metrics, "overlap"),
           interval = cm_json_number(metrics, "overlap_ci");
    cm_grid_add(grid, isnan(overlap) ? cm_format("-")
                      : interval < 1 ? cm_format("%.0f+-%.0f%%", 100 * overlap, 100 * interval)
                                     : cm_format("unclear"));
    json_decref(metrics);
}

static void add_error(struct cm_grid *grid, const struct cm_summary_row *row)
{
    json_t *metrics = json_loads(text_of(row->metrics), 0, NULL);
    double error = cm_json_number(metrics, "relative_error");
    bool shown = isfinite(error) && isfinite(row->time_s);
    cm_grid_add(grid, shown ? cm_format("%.1e", error) : cm_format("-"));
    json_decref(metrics);
}

static void add_cycles(struct cm_grid *grid, const struct cm_summary_row *row)
{
    json_t *metrics = json_loads(text_of(row->metrics), 0, NULL);
    double cycles = cm_json_number(metrics, "cycles");
    cm_grid_add(grid, isfinite(cycles) ? cm_format("%.0f", cycles) : cm_format("-"));
    json_decref(metrics);
}

/* A reader would take any row of `peak` for the most that the device can do. */
static bool is_short_of_limit(const struct cm_summary_row *row)
{
    json_t *metrics = json_loads(text_of(row->metrics), 0, NULL);
    bool sets_limit = json_is_true(json_object_get(metrics, "sets_limit"));
    json_decref(metrics);
    return strcmp(text_of(row->workload), "peak") == 0 && !sets_limit;
}

static const char *const measured_headings[] = {
    "time",   "+-",    "cycles", "FLOP/s", "bytes/s",   "busbw",   "peak", "error",
    "hidden", "power", "energy", "FLOP/J", "throttled", "slowest", NULL};

static void add_measurements(struct cm_grid *grid, const struct cm_summary_row *row)
{
    /* A product's bytes per second say little, and the line is long. */
    bool compute_bound = row->flops > 16 * row->bytes;
    add_word(grid, cm_si_word(row->time_s, "s"));
    add_percent(grid, row->time_ci, 1);
    add_cycles(grid, row);
    add_word(grid, cm_si_word(row->flops_per_s, ""));
    add_word(grid, cm_si_word(compute_bound ? NAN : row->bytes_per_s, "B/s"));
    add_word(grid, cm_si_word(row->busbw_bytes_per_s, "B/s"));
    add_percent(grid, row->peak_fraction, 0);
    add_error(grid, row);
    add_overlap(grid, row);
    add_word(grid, cm_si_word(row->power_w, "W"));
    add_word(grid, cm_si_word(row->energy_j, "J"));
    add_word(grid, cm_si_word(row->flops_per_j, ""));
    add_percent(grid, row->throttled_fraction > 0 ? row->throttled_fraction : NAN, 0);
    cm_grid_add(grid, row->slowest_rank < 0 || row->ranks < 2
                          ? cm_format("-")
                          : cm_format("%" PRId64, row->slowest_rank));
}

static const char *const planned_headings[] = {"parameters", "FLOPs", "bytes", "memory", NULL};

static void add_work(struct cm_grid *grid, const struct cm_summary_row *row)
{
    json_t *metrics = json_loads(text_of(row->metrics), 0, NULL);
    add_word(grid, cm_si_word(cm_json_number(metrics, "parameters"), ""));
    json_decref(metrics);
    add_word(grid, cm_si_word(row->flops > 0 ? row->flops : NAN, ""));
    add_word(grid, cm_memory_word(row->bytes));
    add_word(grid, cm_memory_word(row->memory_bytes));
}

static void add_headings(struct cm_grid *grid, const char *const *headings)
{
    for (; *headings; headings++)
        cm_grid_add(grid, cm_format("%s", *headings));
}

static void add_settings(struct cm_grid *grid, const struct cm_summary_row *row,
                         const json_t *varying)
{
    json_t *settings = settings_of(row), *name;
    size_t column;
    json_array_foreach (varying, column, name)
        cm_grid_add(grid, setting_text(json_string_value(name),
                                       json_object_get(settings, json_string_value(name))));
    json_decref(settings);
}

static void add_line(struct cm_grid *grid, const struct cm_case_rows *all,
                     const struct cm_summary_row *row, const json_t *varying, bool dry_run)
{
    add_settings(grid, row, varying);
    if (dry_run) {
        add_work(grid, row);
    } else {
        cm_add_part_cells(grid, row);
        add_measurements(grid, row);
        cm_add_pair_cells(grid, row);
    }
    const char *status = text_of(row->status);
    bool plain = strcmp(status, "ok") == 0 || (dry_run && strcmp(status, "not_run") == 0);
    cm_grid_add(grid, plain && cm_is_imported(row)      ? cm_format("%s", "")
                      : plain && is_short_of_limit(row) ? cm_format("not the device's limit")
                      : plain                           ? cm_group_note(all, row)
                              : cm_format("%s: %s", strcmp(status, "wrong") ? status : "WRONG",
                                          text_of(row->reason)));
}

/* Such as "size=1M window=8", to free. */
static char *name_in_block(const struct cm_summary_row *row, const json_t *varying)
{
    json_t *settings = settings_of(row), *name;
    char *words = cm_format("%s", "");
    size_t column;
    json_array_foreach (varying, column, name) {
        const char *key = json_string_value(name);
        char *value = setting_text(key, json_object_get(settings, key));
        char *longer = cm_format("%s%s%s=%s", words, column ? " " : "", key, value);
        free(value);
        free(words);
        words = longer;
    }
    json_decref(settings);
    return words;
}

static bool is_gemm(const struct cm_summary_row *row)
{
    return strcmp(text_of(row->workload), "gemm") == 0;
}

static bool have_one_type(const struct cm_summary_row *row, const struct cm_summary_row *other)
{
    json_t *settings = settings_of(row), *others = settings_of(other);
    bool same = json_equal(json_object_get(settings, "dtype"), json_object_get(others, "dtype"));
    json_decref(settings);
    json_decref(others);
    return same;
}

static void add_setting_headings(struct cm_grid *grid, const json_t *varying)
{
    json_t *name;
    size_t column;
    json_array_foreach (varying, column, name)
        cm_grid_add(grid, cm_format("%s", json_string_value(name)));
}

static void add_grid_headings(struct cm_grid *grid, const json_t *varying, bool dry_run)
{
    add_setting_headings(grid, varying);
    if (dry_run) {
        add_headings(grid, planned_headings);
    } else {
        add_headings(grid, cm_part_headings);
        add_headings(grid, measured_headings);
        add_headings(grid, cm_pair_headings);
    }
    cm_grid_add(grid, cm_format("note"));
    cm_grid_add(grid, NULL);
}

/* A GEMM's lines are long, and these follow from its FLOP/s and FLOP/J, so they can give way. */
static void print_grid(struct cm_grid *grid, const struct cm_summary_row *rows,
                       const json_t *varying)
{
    static const char *const redundant[] = {"energy", "time", "power"};
    for (int i = 0; is_gemm(rows) && i < CM_LENGTH(redundant); i++)
        cm_grid_make_room(grid, redundant[i]);
    cm_grid_print(grid, (int)json_array_size(varying));
}

/* After a search: once more, the line of each type's fastest case. */
static void print_fastest(const struct cm_case_rows *each, size_t cases, const json_t *varying)
{
    enum { LEAST_TRIES = 5 };
    const struct cm_case_rows *best[CM_DTYPE_COUNT];
    int tries[CM_DTYPE_COUNT] = {0}, types = 0;
    bool searched = false;
    for (size_t i = 0; i < cases; i++) {
        if (!isfinite(each[i].rows->flops_per_s))
            continue;
        int type = 0;
        while (type < types && !have_one_type(each[i].rows, best[type]->rows))
            type++;
        if (type == CM_DTYPE_COUNT)
            return;
        if (type == types || each[i].rows->flops_per_s > best[type]->rows->flops_per_s)
            best[type] = &each[i];
        types += type == types;
        searched |= ++tries[type] >= LEAST_TRIES;
    }
    if (!searched)
        return;
    struct cm_grid grid = {0};
    add_grid_headings(&grid, varying, false);
    for (int type = 0; type < types; type++)
        add_line(&grid, best[type], best[type]->rows, varying, false);
    printf("\n  the fastest of each type\n");
    print_grid(&grid, each->rows, varying);
}

static void print_steps(const struct cm_case_rows *each, size_t cases, const json_t *varying,
                        enum cm_step_grid which)
{
    struct cm_grid grid = {0};
    for (const struct cm_case_rows *own = each; own < each + cases; own++) {
        for (size_t i = 0; i < own->count; i++) {
            if (!own->shown[i] || !cm_has_step_cells(which, &own->rows[i]))
                continue;
            if (grid.count == 0) {
                add_setting_headings(&grid, varying);
                cm_add_step_headings(&grid, which);
                cm_grid_add(&grid, NULL);
            }
            add_settings(&grid, &own->rows[i], varying);
            cm_add_step_cells(&grid, which, &own->rows[i]);
        }
    }
    if (grid.count) {
        putchar('\n');
        cm_grid_print(&grid, (int)json_array_size(varying));
    }
}

static void print_block(const struct cm_summary_row *rows, size_t count, bool dry_run)
{
    json_t *varying = print_heading(rows, count);
    struct cm_grid grid = {0};
    size_t cases = 0;
    add_grid_headings(&grid, varying, dry_run);

    struct cm_case_rows *each = cm_allocate(count, sizeof *each);
    for (size_t first = 0; first < count; first += each[cases++].count) {
        each[cases] = cm_case_rows(rows + first, rows + count);
        for (size_t i = 0; i < each[cases].count; i++)
            if (each[cases].shown[i])
                add_line(&grid, &each[cases], rows + first + i, varying, dry_run);
    }
    print_grid(&grid, rows, varying);
    if (is_gemm(rows) && !dry_run && json_array_size(varying) > 0)
        print_fastest(each, cases, varying);
    for (int which = 0; which < CM_STEP_GRIDS; which++)
        print_steps(each, cases, varying, which);
    for (size_t i = 0; i < cases; i++) {
        char *words = name_in_block(each[i].rows, varying);
        cm_print_case_notes(&each[i], words);
        cm_print_swing(each[i].rows, words);
        free(words);
        free(each[i].shown);
    }
    free(each);
    json_decref(varying);
}

static void print_setting(const struct cm_summary_row *row, bool first)
{
    int64_t ranks = cm_job_size(row, "job_ranks", row->ranks);
    int64_t count = cm_job_size(row, "job_nodes", row->nodes);
    char *nodes = count < 0 ? cm_format("%s", "")
                            : cm_format(" on %" PRId64 " node%s", count, count == 1 ? "" : "s");
    char *line = cm_format("%s%s%" PRId64 " rank%s%s: %s (%s)", text_of(row->label),
                           *text_of(row->label) ? ", " : "", ranks, ranks == 1 ? "" : "s", nodes,
                           text_of(row->device), text_of(row->backend));
    printf("%s%s\n", first ? "" : "\n", cm_printable(line));
    free(nodes);
    free(line);
}

void cm_print_table(const struct cm_rows *all, bool dry_run)
{
    const struct cm_summary_row *rows = all->data;
    for (size_t first = 0, end; first < all->count; first = end) {
        for (end = first + 1; end < all->count && continues_block(&rows[end]);)
            end++;
        if (cm_is_imported(&rows[first])) {
            printf("%s", first ? "\n" : "");
            cm_print_imported_setting(&rows[first], end - first);
        } else if (starts_file(&rows[first])) {
            print_setting(&rows[first], first == 0);
        }
        print_block(&rows[first], end - first, dry_run);
    }
}
