/* A verdict as a table, as JSON and as CSV. */
#include "config.h"

#include "src/cli/findings.h"

#include "src/support/hostlist.h"
#include "src/support/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_PRINTED = 60, MOST_RANKS = 1 << 20 };

/* The numbers of its notes, to free. `notes` gives each its number. */
static char *refer_to_notes(const char *list, json_t *notes)
{
    char *numbers = cm_format("%s", "");
    while (list && *list) {
        const char *end = strstr(list, "; ");
        char *note = cm_format("%.*s", (int)(end ? (size_t)(end - list) : strlen(list)), list);
        if (!json_object_get(notes, note))
            json_object_set_new(notes, note, json_integer((json_int_t)json_object_size(notes) + 1));
        cm_append(&numbers, ",", "%d", (int)json_integer_value(json_object_get(notes, note)));
        free(note);
        list = end ? end + 2 : NULL;
    }
    return numbers;
}

/* With the numbers of its notes, of which the first says what it was held against. To free. */
static char *label_of(const struct cm_judged_row *row, json_t *notes)
{
    const char *bases = cm_or_empty(row->bases), *note = cm_or_empty(row->note);
    char *all = cm_format("%s%s%s%s", *bases ? "held against: " : "", bases,
                          *bases && *note ? "; " : "", note);
    char *numbers = refer_to_notes(all, notes);
    char *label = cm_format(*numbers ? "%s [%s]" : "%s%s", cm_or_empty(row->test), numbers);
    free(numbers);
    free(all);
    return label;
}

bool cm_is_left_out(const struct cm_judged_row *row)
{
    return strcmp(cm_or_empty(row->outcome), "left_out") == 0;
}

/* As in a finding's text, a rate of iterations is given as the time of one. */
static void add_figure(struct cm_grid *grid, double value, const char *unit)
{
    bool inverse = strcmp(unit, "/s") == 0;
    cm_grid_si(grid, inverse ? 1 / value : value, inverse ? "s" : unit);
}

/* People take `passed` to say that its speed is right, and is so now. */
static const char *outcome_of(const struct cm_judged_row *row)
{
    static const char *const of_speed[] = {"floor", "peers", "baseline", "model"};
    if (strcmp(cm_or_empty(row->outcome), "passed") != 0)
        return row->outcome;
    if (strstr(cm_or_empty(row->note), CM_STALE_NOTE))
        return "stale";
    for (int i = 0; i < CM_LENGTH(of_speed); i++)
        if (strstr(cm_or_empty(row->bases), of_speed[i]))
            return row->outcome;
    return "unjudged";
}

static void print_tests(const struct cm_rows *tests)
{
    static const char *const headings[] = {"outcome", "of", "median", "worst", "test", NULL};
    const struct cm_judged_row *rows = tests->data;
    json_t *notes = json_object(), *number;
    struct cm_grid grid = {.wraps = true};
    cm_grid_headings(&grid, headings);
    for (size_t i = 0; i < tests->count; i++) {
        const struct cm_judged_row *row = &rows[i];
        if (cm_is_left_out(row))
            continue;
        cm_grid_text(&grid, outcome_of(row));
        cm_grid_number(&grid, (double)row->subjects, 0, "");
        add_figure(&grid, row->median, cm_or_empty(row->unit));
        add_figure(&grid, row->worst, cm_or_empty(row->unit));
        cm_grid_add(&grid, label_of(row, notes));
    }
    bool any = grid.count > grid.columns;
    cm_grid_print(&grid, 1);
    if (any)
        puts("  of: how many devices, pairs or groups the median and the worst are taken over");
    const char *note;
    json_object_foreach (notes, note, number)
        cm_wrap(stdout, "  ", "      ", "[%d] %s", (int)json_integer_value(number), note);
    json_decref(notes);
    for (size_t i = 0; i < tests->count; i++)
        if (cm_is_left_out(&rows[i]))
            cm_wrap(stdout, "  ", "      ", "left out, since %s: %s", cm_or_empty(rows[i].note),
                    cm_or_empty(rows[i].test));
}

static void print_finding(const struct cm_finding_row *row)
{
    const char *ranks = cm_or_empty(row->ranks), *uuid = cm_or_empty(row->uuid);
    const char *pci = cm_or_empty(row->pci);
    bool few = *ranks && strlen(ranks) <= 16;
    putchar('\n');
    cm_wrap(stdout, "", "    ", "%s  %s%s%s%s%s%s%s", cm_or_empty(row->kind),
            cm_or_empty(row->hosts),
            !few                   ? ""
            : strpbrk(ranks, ",-") ? "  ranks "
                                   : "  rank ",
            few ? ranks : "", *uuid ? "  " : "", uuid, *pci ? "  " : "", pci);
    cm_wrap(stdout, "    ", "    ", "%s", cm_or_empty(row->text));
    if (*cm_or_empty(row->evidence))
        cm_wrap(stdout, "    ", "    ", "Evidence: %s", row->evidence);
}

bool cm_is_gap(const struct cm_finding_row *row)
{
    return strcmp(cm_or_empty(row->kind), "untested") == 0;
}

char *cm_conclusion_of(const struct cm_findings *findings)
{
    size_t gaps = 0;
    for (size_t i = 0; i < findings->rows.count; i++)
        gaps += cm_is_gap(cm_rows_at(&findings->rows, i));
    size_t faults = findings->rows.count - gaps;
    return cm_printable(cm_format(
        "%s: %zu fault%s and %zu untested, on %" PRId64 " node%s with %" PRId64 " device%s",
        findings->verdict, faults, cm_plural((int64_t)faults), gaps, findings->hosts,
        cm_plural(findings->hosts), findings->devices, cm_plural(findings->devices)));
}

void cm_print_findings(const struct cm_findings *findings)
{
    print_tests(&findings->tests);
    for (size_t i = 0; i < findings->rows.count && i < MOST_PRINTED; i++)
        print_finding(cm_rows_at(&findings->rows, i));
    if (findings->rows.count > MOST_PRINTED)
        printf("\nand %zu more, which check's --format json and csv give\n",
               findings->rows.count - MOST_PRINTED);
    char *conclusion = cm_conclusion_of(findings);
    char *exclude = cm_printable(cm_format("%s", cm_or_empty(findings->exclude)));
    printf("\n%s\n", conclusion);
    if (*exclude)
        printf("--exclude=%s\n", exclude);
    free(exclude);
    free(conclusion);
}

void cm_say_verdict(const struct cm_findings *findings, const char *path)
{
    char *conclusion = cm_conclusion_of(findings);
    cm_say("%s%s%s", path ? path : "", path ? ": " : "", conclusion);
    free(conclusion);
}

/* A name that no host list can hold is kept whole. */
static json_t *hosts_as_json(const char *list)
{
    struct cm_words hosts = {0};
    json_t *names = json_array();
    if (!cm_hosts_parse(&hosts, list, &(struct cm_error){0})) {
        cm_words_free(&hosts);
        cm_words_add(&hosts, "%s", list);
    }
    for (int i = 0; i < hosts.count; i++)
        json_array_append_new(names, json_string(hosts.items[i]));
    cm_words_free(&hosts);
    return names;
}

static json_t *ranks_as_json(const char *ranges)
{
    json_t *ranks = json_array();
    for (char *end; *ranges; ranges = end + (*end != '\0')) {
        long first = strtol(ranges, &end, 10),
             last = *end == '-' ? strtol(end + 1, &end, 10) : first;
        for (long rank = first; rank <= last && json_array_size(ranks) < MOST_RANKS; rank++)
            json_array_append_new(ranks, json_integer(rank));
    }
    return ranks;
}

static json_t *as_json(const struct cm_findings *findings)
{
    json_t *rows = json_array(), *tests = json_array();
    for (size_t i = 0; i < findings->rows.count; i++) {
        const struct cm_finding_row *row = cm_rows_at(&findings->rows, i);
        json_t *object = cm_row_as_json(&cm_finding_table, row);
        json_object_set_new(object, "hosts", hosts_as_json(cm_or_empty(row->hosts)));
        json_object_set_new(object, "ranks", ranks_as_json(cm_or_empty(row->ranks)));
        json_object_set_new(object, "certain", json_boolean(row->certain == 1));
        json_array_append_new(rows, object);
    }
    for (size_t i = 0; i < findings->tests.count; i++)
        json_array_append_new(tests,
                              cm_row_as_json(&cm_judged_table, cm_rows_at(&findings->tests, i)));
    return json_pack("{s:s, s:s, s:I, s:I, s:o, s:o}", "verdict", findings->verdict, "exclude",
                     findings->exclude, "nodes", (json_int_t)findings->hosts, "devices",
                     (json_int_t)findings->devices, "findings", rows, "tests", tests);
}

void cm_print_judgement(const struct cm_judgement *judgement, enum cm_output_format format)
{
    struct cm_findings findings = cm_judgement_view(judgement);
    if (format == CM_TABLE_FORMAT) {
        cm_print_findings(&findings);
    } else if (format == CM_JSON_FORMAT) {
        cm_print_json(as_json(&findings));
    } else {
        /* The data go last: Open MPI 5's mpirun moves half a line of them into a later message. */
        cm_say_verdict(&findings, NULL);
        cm_print_rows(&findings.rows, format, false);
    }
}
