#include "config.h"

#include "src/cli/ranking.h"

#include "src/case/instance.h"
#include "src/cli/print.h"
#include "src/judge/outcome.h"
#include "src/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct cm_word cm_speedup_word(double speedup)
{
    struct cm_word word = {"-"};
    if (isfinite(speedup))
        snprintf(word.text, sizeof word.text, speedup < 99.95 ? "%#.3gx" : "%.0fx", speedup);
    return word;
}

static void add_si(struct cm_grid *grid, const json_t *row, const char *name, const char *unit)
{
    cm_grid_si(grid, cm_json_number(row, name), unit);
}

static void add_speedup(struct cm_grid *grid, const json_t *row)
{
    cm_grid_text(grid, cm_speedup_word(cm_json_number(row, "speedup")).text);
}

static int count_with(const json_t *rows, const char *status)
{
    int count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += cm_has_status(json_array_get(rows, i), status);
    return count;
}

static char *note_on(const json_t *row)
{
    const json_t *declined = json_array_get(json_object_get(row, "declined"), 0);
    if (json_is_true(json_object_get(row, "below_limit")))
        return cm_format("FLAGGED: faster than the device's limit allows, so not scored");
    if (count_with(json_object_get(row, "shapes"), "skipped"))
        return cm_format("not scored, since it declines a timed shape");
    char *note = cm_tuning_text(json_object_get(row, "tuning"));
    if (json_is_false(json_object_get(row, "repeatable")))
        cm_append(&note, "; ", "not repeatable");
    if (declined)
        cm_append(&note, "; ", "declines some shapes");
    return note;
}

static bool has_several_operations(const json_t *rows)
{
    const char *first = cm_text_of(json_array_get(rows, 0), "operation");
    for (size_t i = 1; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        if (cm_has_status(row, "ok") && strcmp(cm_text_of(row, "operation"), first) != 0)
            return true;
    }
    return false;
}

static void print_right(const json_t *rows)
{
    static const char *const headings[] = {"place", "candidate", "operation", "speed-up", "time",
                                           "peak",  "SOL score", "energy",    "note",     NULL};
    const json_t *first = json_array_get(rows, 0), *row;
    const json_t *shapes = json_object_get(first, "shapes"), *shape = json_array_get(shapes, 0);
    bool several = has_several_operations(rows);
    size_t i, count = json_array_size(shapes);
    const char *baseline = cm_text_of(shape, "baseline");
    char *title = several ? cm_format("against each operation's default")
                  : count > 1
                      ? cm_format("%s at %zu shapes, against the default",
                                  cm_text_of(first, "operation"), count)
                      : cm_format("%s %s, against %s", cm_text_of(first, "operation"),
                                  cm_text_of(shape, "shape"), *baseline ? baseline : "no default");
    putchar('\n');
    cm_wrap(stdout, "", "    ", "%s", title);
    free(title);
    struct cm_grid grid = {0};
    cm_grid_headings(&grid, headings);
    json_array_foreach (rows, i, row) {
        if (!cm_has_status(row, "ok"))
            continue;
        cm_grid_number(&grid, cm_json_number(row, "place"), 0, "");
        cm_grid_text(&grid, cm_text_of(row, "name"));
        cm_grid_text(&grid, several ? cm_text_of(row, "operation") : "");
        add_speedup(&grid, row);
        add_si(&grid, row, "time_s", "s");
        cm_grid_number(&grid, 100 * cm_json_number(row, "peak_fraction"), 0, "%");
        cm_grid_number(&grid, cm_json_number(row, "sol_score"), 2, "");
        add_si(&grid, row, "energy_j", "J");
        cm_grid_add(&grid, note_on(row));
    }
    cm_grid_print(&grid, 3);
}

static void print_tuning(const json_t *row)
{
    static const char *const headings[] = {"shape",  "fastest",      "speed-up", "time",
                                           "energy", "least energy", NULL};
    const json_t *variants = json_object_get(row, "variants"), *best;
    putchar('\n');
    cm_wrap(stdout, "", "    ", "%s: the best of %zu variants (%d ok, %d wrong, %d failed)",
            cm_text_of(row, "name"), json_array_size(variants), count_with(variants, "ok"),
            count_with(variants, "wrong"), count_with(variants, "failed"));
    struct cm_grid grid = {0};
    size_t i;
    cm_grid_headings(&grid, headings);
    json_array_foreach (json_object_get(row, "best"), i, best) {
        cm_grid_text(&grid, cm_text_of(best, "shape"));
        cm_grid_add(&grid, cm_tuning_text(json_object_get(best, "time_tuning")));
        add_speedup(&grid, best);
        add_si(&grid, best, "time_s", "s");
        add_si(&grid, best, "energy_j", "J");
        cm_grid_add(&grid, cm_tuning_text(json_object_get(best, "energy_tuning")));
    }
    cm_grid_print(&grid, 2);
}

static void print_rest(const json_t *rows)
{
    static const char *const headings[] = {"candidate", "status", "gate", "shape", "reason", NULL};
    struct cm_grid grid = {0};
    const json_t *row;
    size_t i;
    cm_grid_headings(&grid, headings);
    json_array_foreach (rows, i, row) {
        if (cm_has_status(row, "ok"))
            continue;
        char *tuning = cm_tuning_text(json_object_get(row, "tuning"));
        cm_grid_add(&grid, cm_format(*tuning ? "%s[%s]" : "%s%s", cm_text_of(row, "name"), tuning));
        free(tuning);
        cm_grid_text(&grid, cm_has_status(row, "wrong") ? "WRONG" : cm_text_of(row, "status"));
        for (const char *const *name = headings + 2; *name; name++)
            cm_grid_text(&grid, cm_text_of(row, *name));
    }
    putchar('\n');
    cm_grid_print(&grid, 4);
}

static char *tally(const struct cm_rows *rows)
{
    int counts[CM_WRONG + 1] = {0};
    for (size_t i = 0; i < rows->count; i++) {
        const struct cm_candidate_row *row = cm_rows_at(rows, i);
        int status = cm_find_name(cm_or_empty(row->status), cm_status_names);
        counts[status < 0 ? CM_STOPPED : status]++;
    }
    char *rest = counts[CM_STOPPED] ? cm_format(", %d not judged", counts[CM_STOPPED]) : NULL;
    char *text =
        cm_format("%d ok, %d wrong, %d failed%s; fast_0 %.3g, fast_0.5 %.3g, fast_1 %.3g, "
                  "fast_2 %.3g",
                  counts[CM_OK], counts[CM_WRONG], counts[CM_FAILED], cm_or_empty(rest),
                  cm_fast_p(rows, 0), cm_fast_p(rows, 0.5), cm_fast_p(rows, 1), cm_fast_p(rows, 2));
    free(rest);
    return text;
}

void cm_print_ranking(const struct cm_rows *ranked)
{
    json_t *rows = json_array(), *row;
    size_t i;
    for (i = 0; i < ranked->count; i++)
        json_array_append_new(rows, cm_row_as_json(ranked->table, cm_rows_at(ranked, i)));
    int right = count_with(rows, "ok");
    if (right)
        print_right(rows);
    json_array_foreach (rows, i, row)
        if (json_array_size(json_object_get(row, "best")))
            print_tuning(row);
    if ((size_t)right < ranked->count)
        print_rest(rows);
    char *text = tally(ranked);
    putchar('\n');
    cm_wrap(stdout, "", "    ", "%s", text);
    free(text);
    json_decref(rows);
}

void cm_say_tally(const struct cm_rows *rows)
{
    char *text = tally(rows);
    cm_say("%s", text);
    free(text);
}
