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

static bool continues_block(const struct cm_summary_row *row)
{
    return !cm_starts_imported_test(row) &&
           strcmp(cm_or_empty(row->workload), cm_or_empty(row[-1].workload)) == 0;
}

/* All that tells one case of a workload from another. */
static json_t *settings_of(const struct cm_summary_row *row)
{
    json_t *settings = json_pack("{s:s}", "impl", row->impl && *row->impl ? row->impl : "none");
    json_t *params = json_loads(cm_or_empty(row->params), 0, NULL);
    json_object_update(settings, params);
    json_decref(params);
    json_object_set_new(settings, "timing", json_string(cm_or_empty(row->timing)));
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

/* Prints the settings that all the rows share, and gives the names of the others. */
static json_t *print_heading(const struct cm_summary_row *rows, size_t count)
{
    json_t *shared = settings_of(rows), *differing = json_object(), *value;
    const char *name, *workload = cm_or_empty(rows->workload);
    for (size_t i = 1; i < count; i++) {
        json_t *settings = settings_of(&rows[i]);
        json_object_foreach (shared, name, value)
            if (!json_equal(value, json_object_get(settings, name)))
                json_object_set_new(differing, name, json_null());
        json_decref(settings);
    }
    json_t *varying = json_array();
    char *line = cm_format("%s ", workload);
    json_object_foreach (shared, name, value) {
        char *text = setting_text(name, value);
        bool quiet = cm_is_quiet_default(workload, name, text) ||
                     strcmp(name, "comm") == 0 /* `impl` says */ ||
                     (strcmp(name, "timing") == 0 && strcmp(text, "stream") == 0);
        if (json_object_get(differing, name))
            json_array_append_new(varying, json_string(name));
        else if (!quiet)
            cm_append(&line, " ", "%s=%s", name, text);
        free(text);
    }
    putchar('\n');
    cm_wrap(stdout, "", "    ", "%s", line);
    free(line);
    json_decref(shared);
    json_decref(differing);
    return varying;
}

/* With its interval, since a transfer that is short beside the compute leaves it mostly noise. */
static void add_overlap(struct cm_grid *grid, const json_t *metrics)
{
    double overlap = cm_json_number(metrics, "overlap"),
           interval = cm_json_number(metrics, "overlap_ci");
    cm_grid_add(grid, isnan(overlap) ? cm_format("-")
                      : interval < 1 ? cm_format("%.0f+-%.0f%%", 100 * overlap, 100 * interval)
                                     : cm_format("unclear"));
}

static const char *const measured_headings[] = {
    "time",   "+-",    "cycles", "FLOP/s", "bytes/s",   "busbw",   "peak", "error",
    "hidden", "power", "energy", "FLOP/J", "throttled", "slowest", NULL};

static void add_measurements(struct cm_grid *grid, const struct cm_summary_row *row,
                             const json_t *metrics)
{
    /* A product's bytes per second say little, and the line is long. */
    bool compute_bound = row->flops > 16 * row->bytes;
    double error = isfinite(row->time_s) ? cm_json_number(metrics, "relative_error") : NAN;
    cm_grid_si(grid, row->time_s, "s");
    cm_grid_number(grid, 100 * row->time_ci, 1, "%");
    cm_grid_number(grid, cm_json_number(metrics, "cycles"), 0, "");
    cm_grid_si(grid, row->flops_per_s, "");
    cm_grid_si(grid, compute_bound ? NAN : row->bytes_per_s, "B/s");
    cm_grid_si(grid, row->busbw_bytes_per_s, "B/s");
    cm_grid_number(grid, 100 * row->peak_fraction, 0, "%");
    cm_grid_add(grid, isfinite(error) ? cm_format("%.1e", error) : cm_format("-"));
    add_overlap(grid, metrics);
    cm_grid_si(grid, row->power_w, "W");
    cm_grid_si(grid, row->energy_j, "J");
    cm_grid_si(grid, row->flops_per_j, "");
    cm_grid_number(grid, row->throttled_fraction > 0 ? 100 * row->throttled_fraction : NAN, 0, "%");
    cm_grid_number(grid, row->slowest_rank < 0 || row->ranks < 2 ? NAN : (double)row->slowest_rank,
                   0, "");
}

static const char *const planned_headings[] = {"parameters", "FLOPs", "bytes", "memory", NULL};

static void add_work(struct cm_grid *grid, const struct cm_summary_row *row, const json_t *metrics)
{
    cm_grid_si(grid, cm_json_number(metrics, "parameters"), "");
    cm_grid_si(grid, row->flops > 0 ? row->flops : NAN, "");
    cm_grid_text(grid, cm_memory_word(row->bytes).text);
    cm_grid_text(grid, cm_memory_word(row->memory_bytes).text);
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

/* To free. */
static char *note_on(const struct cm_case_rows *all, const struct cm_summary_row *row,
                     const json_t *metrics, bool dry_run)
{
    const char *status = cm_or_empty(row->status);
    if (strcmp(status, "ok") != 0 && !(dry_run && strcmp(status, "not_run") == 0))
        return cm_format("%s: %s", strcmp(status, "wrong") ? status : "WRONG",
                         cm_or_empty(row->reason));
    if (cm_is_imported(row))
        return cm_format("%s", "");
    /* A reader would take any row of `peak` for the most that the device can do. */
    if (strcmp(cm_or_empty(row->workload), "peak") == 0 &&
        !json_is_true(json_object_get(metrics, "sets_limit")))
        return cm_format("not the device's limit");
    return cm_group_note(all, row, metrics);
}

/* The cases of one workload: a grid, and below it those of a model's step. */
struct block {
    const json_t *varying; /* the names of the settings that have columns */
    bool dry_run;
    struct cm_grid grid, steps[CM_STEP_GRIDS];
};

static void add_setting_headings(struct cm_grid *grid, const json_t *varying)
{
    json_t *name;
    size_t column;
    json_array_foreach (varying, column, name)
        cm_grid_text(grid, json_string_value(name));
}

static struct block new_block(const json_t *varying, bool dry_run)
{
    struct block block = {varying, dry_run};
    add_setting_headings(&block.grid, varying);
    if (dry_run) {
        cm_grid_headings(&block.grid, planned_headings);
    } else {
        cm_grid_headings(&block.grid, cm_part_headings);
        cm_grid_headings(&block.grid, measured_headings);
        cm_grid_headings(&block.grid, cm_pair_headings);
    }
    cm_grid_headings(&block.grid, (const char *[]){"note", NULL});
    for (int which = 0; which < CM_STEP_GRIDS; which++) {
        add_setting_headings(&block.steps[which], varying);
        cm_add_step_headings(&block.steps[which], which);
    }
    return block;
}

static void add_line(struct block *block, const struct cm_case_rows *all,
                     const struct cm_summary_row *row)
{
    json_t *metrics = cm_row_metrics(row);
    add_settings(&block->grid, row, block->varying);
    if (block->dry_run) {
        add_work(&block->grid, row, metrics);
    } else {
        cm_add_part_cells(&block->grid, row, metrics);
        add_measurements(&block->grid, row, metrics);
        cm_add_pair_cells(&block->grid, metrics);
    }
    cm_grid_add(&block->grid, note_on(all, row, metrics, block->dry_run));
    for (int which = 0; which < CM_STEP_GRIDS; which++) {
        if (cm_has_step_cells(which, row, metrics)) {
            add_settings(&block->steps[which], row, block->varying);
            cm_add_step_cells(&block->steps[which], which, metrics);
        }
    }
    json_decref(metrics);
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
        cm_append(&words, " ", "%s=%s", key, value);
        free(value);
    }
    json_decref(settings);
    return words;
}

static bool is_gemm(const struct cm_summary_row *row)
{
    return strcmp(cm_or_empty(row->workload), "gemm") == 0;
}

static bool have_one_type(const struct cm_summary_row *row, const struct cm_summary_row *other)
{
    json_t *settings = settings_of(row), *others = settings_of(other);
    bool same = json_equal(json_object_get(settings, "dtype"), json_object_get(others, "dtype"));
    json_decref(settings);
    json_decref(others);
    return same;
}

/* A GEMM's lines are long, and these follow from its FLOP/s and FLOP/J, so they can give way. */
static void print_grids(struct block *block, const struct cm_summary_row *rows)
{
    static const char *const redundant[] = {"energy", "time", "power"};
    int left = (int)json_array_size(block->varying);
    for (int i = 0; is_gemm(rows) && i < CM_LENGTH(redundant); i++)
        cm_grid_make_room(&block->grid, redundant[i]);
    cm_grid_print(&block->grid, left);
    for (struct cm_grid *grid = block->steps; grid < block->steps + CM_STEP_GRIDS; grid++) {
        fputs(grid->count > grid->columns ? "\n" : "", stdout);
        cm_grid_print(grid, left);
    }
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
    struct block block = new_block(varying, false);
    for (int type = 0; type < types; type++)
        add_line(&block, best[type], best[type]->rows);
    printf("\n  the fastest of each type\n");
    print_grids(&block, each->rows);
}

static void print_block(const struct cm_summary_row *rows, size_t count, bool dry_run)
{
    json_t *varying = print_heading(rows, count);
    struct block block = new_block(varying, dry_run);
    size_t cases = 0;
    struct cm_case_rows *each = cm_allocate(count, sizeof *each);
    for (size_t first = 0; first < count; first += each[cases++].count) {
        each[cases] = cm_case_rows(rows + first, rows + count);
        for (size_t i = 0; i < each[cases].count; i++)
            if (each[cases].shown[i])
                add_line(&block, &each[cases], rows + first + i);
    }
    print_grids(&block, rows);
    if (is_gemm(rows) && !dry_run && json_array_size(varying) > 0)
        print_fastest(each, cases, varying);
    for (size_t i = 0; i < cases; i++) {
        char *words = name_in_block(each[i].rows, varying);
        json_t *metrics = cm_row_metrics(each[i].rows);
        cm_print_case_notes(&each[i], metrics, words);
        cm_print_swing(metrics, words);
        json_decref(metrics);
        free(words);
        free(each[i].shown);
    }
    free(each);
    json_decref(varying);
}

/* An imported log may not tell the ranks, the nodes or the device. */
static void print_setting(const struct cm_summary_row *row, bool dry_run)
{
    int64_t ranks = cm_job_size(row, "job_ranks", row->ranks);
    int64_t nodes = cm_job_size(row, "job_nodes", row->nodes);
    json_t *metrics = cm_is_imported(row) ? cm_row_metrics(row) : NULL;
    const char *hosts = json_string_value(json_object_get(metrics, "hosts"));
    char *line = cm_format("%s", cm_or_empty(row->label));
    if (ranks < 0)
        cm_append(&line, ", ", "an unknown number of ranks");
    else
        cm_append(&line, ", ", "%" PRId64 " rank%s", ranks, cm_plural(ranks));
    if (nodes >= 0)
        cm_append(&line, " ", "on %" PRId64 " node%s", nodes, cm_plural(nodes));
    if (*cm_or_empty(hosts))
        cm_append(&line, ", ", "%s", hosts);
    if (*cm_or_empty(row->device))
        cm_append(&line, ": ", "%s", row->device);
    if (*cm_or_empty(row->backend))
        cm_append(&line, " ", "(%s)", row->backend);
    cm_wrap(stdout, "", "    ", "%s%s", line, dry_run ? "; the work and memory are a rank's" : "");
    json_decref(metrics);
    free(line);
}

void cm_print_table(const struct cm_rows *all, bool dry_run)
{
    const struct cm_summary_row *rows = all->data;
    for (size_t first = 0, end; first < all->count; first = end) {
        for (end = first + 1; end < all->count && continues_block(&rows[end]);)
            end++;
        bool imported = cm_is_imported(&rows[first]);
        fputs(first && imported ? "\n" : "", stdout);
        if (first == 0 || imported)
            print_setting(&rows[first], dry_run);
        if (imported)
            cm_print_import_notes(&rows[first], end - first);
        print_block(&rows[first], end - first, dry_run);
    }
}
