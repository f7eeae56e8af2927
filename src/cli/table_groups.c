#include "config.h"

#include "src/cli/table_groups.h"

#include "src/case/instance.h"
#include "src/measure/statistics.h"
#include "src/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_SHOWN = 16, WORST_SHOWN = 10, LONGEST_HOSTS = 24 };

json_t *cm_row_metrics(const struct cm_summary_row *row)
{
    return json_loads(cm_or_empty(row->metrics), 0, NULL);
}

static const char *text_in(const json_t *value)
{
    return cm_or_empty(json_string_value(value));
}

static double metric_of(const struct cm_summary_row *row, const char *name)
{
    json_t *metrics = cm_row_metrics(row);
    double value = cm_json_number(metrics, name);
    json_decref(metrics);
    return value;
}

int64_t cm_job_size(const struct cm_summary_row *row, const char *metric, int64_t own)
{
    double size = metric_of(row, metric);
    return size >= 1 && size < 0x1p62 ? (int64_t)size : own;
}

/* A group that has no time is the worst of all. */
static int worst_first(const void *left, const void *right)
{
    const struct cm_summary_row *a = *(const struct cm_summary_row *const *)left;
    const struct cm_summary_row *b = *(const struct cm_summary_row *const *)right;
    double x = isnan(a->time_s) ? INFINITY : a->time_s, y = isnan(b->time_s) ? INFINITY : b->time_s;
    return x != y ? (x < y) - (x > y) : (a > b) - (a < b);
}

static void choose_shown(struct cm_case_rows *all)
{
    const struct cm_summary_row **order = cm_allocate(all->count, sizeof(struct cm_summary_row *));
    for (size_t i = 0; i < all->count; i++)
        order[i] = &all->rows[i];
    qsort(order, all->count, sizeof(struct cm_summary_row *), worst_first);
    for (size_t i = 0; i < all->count; i++)
        all->shown[order[i] - all->rows] = all->count <= MOST_SHOWN || i < WORST_SHOWN ||
                                           i == all->count / 2 || i == all->count - 1;
    free(order);
}

/* As for pairs, the first quartile. Groups of unlike sizes do not compare. */
static double usual_time(const struct cm_case_rows *all)
{
    double *times_s = cm_allocate(all->count, sizeof *times_s);
    bool alike = !isnan(metric_of(all->rows, "groups"));
    int64_t count = 0;
    for (size_t i = 0; i < all->count; i++) {
        alike &= all->rows[i].ranks == all->rows->ranks;
        if (!isnan(all->rows[i].time_s))
            times_s[count++] = all->rows[i].time_s;
    }
    double usual_s = alike ? cm_quantile(times_s, count, 0.25) : NAN;
    free(times_s);
    return usual_s;
}

struct cm_case_rows cm_case_rows(const struct cm_summary_row *first,
                                 const struct cm_summary_row *end)
{
    struct cm_case_rows all = {first, 1};
    while (first + all.count < end && first[all.count].group > 0 &&
           first[all.count].index == first->index)
        all.count++;
    all.shown = cm_allocate(all.count, sizeof *all.shown);
    all.usual_s = usual_time(&all);
    choose_shown(&all);
    return all;
}

const char *const cm_part_headings[] = {"#", "hops", "pairs", NULL};

void cm_add_part_cells(struct cm_grid *grid, const struct cm_summary_row *row,
                       const json_t *metrics)
{
    double pairs = cm_json_number(metrics, "pairs"), hops = cm_json_number(metrics, "hops");
    bool one_of_several = row->group >= 0 || pairs > 1;
    cm_grid_number(grid, row->group >= 0 && isnan(pairs) ? (double)row->group : NAN, 0, "");
    if (isnan(hops) && pairs > 0 && row->group >= 0)
        cm_grid_text(grid, "?");
    else
        cm_grid_number(grid, hops > 0 || pairs > 0 ? hops : NAN, 0, "");
    cm_grid_number(grid, one_of_several ? pairs : NAN, 0, "");
}

const char *const cm_pair_headings[] = {"worst", "p99", "quiet", "slowdown", NULL};

void cm_add_pair_cells(struct cm_grid *grid, const json_t *metrics)
{
    cm_grid_si(grid,
               cm_json_number(metrics, "pairs") > 1 ? cm_json_number(metrics, "worst_time_s") : NAN,
               "s");
    cm_grid_si(grid, cm_json_number(metrics, "p99_s"), "s");
    cm_grid_si(grid, cm_json_number(metrics, "quiet_time_s"), "s");
    cm_grid_number(grid, cm_json_number(metrics, "slowdown"), 2, "x");
}

/* Not where its interval, if it has one, reaches the usual time. */
static bool is_slow(const struct cm_case_rows *all, const struct cm_summary_row *row)
{
    return all->usual_s / row->time_s < CM_SLOW_SHARE &&
           !(row->time_s * (1 - row->time_ci) <= all->usual_s);
}

char *cm_group_note(const struct cm_case_rows *all, const struct cm_summary_row *row,
                    const json_t *metrics)
{
    const char *hosts = text_in(json_object_get(metrics, "hosts"));
    if (cm_json_number(metrics, "job_nodes") == 1)
        hosts = "";
    double share = all->usual_s / row->time_s;
    char *note;
    if (is_slow(all, row))
        note = cm_format("%s%sSLOW (%.0f%%)", hosts, *hosts ? " " : "", 100 * share);
    else if (strlen(hosts) > LONGEST_HOSTS)
        note = cm_format("%.*s...", LONGEST_HOSTS - 3, hosts);
    else
        note = cm_format("%s", hosts);
    cm_repair_utf8(note);
    return note;
}

/* Takes over the text. */
static void print_note(const char *name, char *text)
{
    cm_wrap(stdout, "  ", "      ", "%s%s%s", name, *name ? ": " : "", text);
    free(text);
}

static void print_suspect(const char *name, const json_t *suspect)
{
    const json_t *hosts = json_object_get(suspect, "hosts");
    const json_t *ranks = json_object_get(suspect, "ranks");
    const char *kind = text_in(json_object_get(suspect, "kind"));
    const char *host = text_in(json_array_get(hosts, 0));
    const char *where =
        json_is_true(json_object_get(suspect, "within_node")) ? "in the node" : "with other nodes";
    double rank = json_number_value(json_array_get(ranks, 0));
    double pairs = cm_json_number(suspect, "pairs"),
           percent = 100 * cm_json_number(suspect, "share");
    if (strcmp(kind, "link") == 0)
        print_note(
            name,
            cm_format("SLOW link from rank %.0f on %s to rank %.0f on %s: %.0f%% of the usual rate",
                      rank, host, json_number_value(json_array_get(ranks, 1)),
                      text_in(json_array_get(hosts, 1)), percent));
    else if (strcmp(kind, "rank") == 0)
        print_note(
            name,
            cm_format(
                "SLOW rank %.0f on %s: all its %.0f pairs %s, at best %.0f%% of the usual rate",
                rank, host, pairs, where, percent));
    else
        print_note(
            name, cm_format("SLOW node %s: all its %.0f pairs %s, at best %.0f%% of the usual rate",
                            host, pairs, where, percent));
}

static void print_suspects(const char *name, const json_t *metrics)
{
    const json_t *suspects = json_object_get(metrics, "slow"), *suspect;
    const char *hosts = text_in(json_object_get(metrics, "slow_hosts"));
    double more = cm_json_number(metrics, "slow_count") - (double)json_array_size(suspects);
    size_t i;
    json_array_foreach (suspects, i, suspect)
        print_suspect(name, suspect);
    if (more > 0)
        print_note(name, cm_format("and %.0f more, in the file's table of pairs%s%s", more,
                                   *hosts ? "; the slow nodes and ranks are on " : "", hosts));
}

/* A scan says what it covered, and that it found nothing if so. */
static void print_coverage(const struct cm_case_rows *all, const char *name, const json_t *metrics)
{
    double pairs = 0, rounds = cm_json_number(metrics, "rounds");
    bool clean = cm_json_number(metrics, "slow_count") == 0;
    for (size_t i = 0; i < all->count; i++) {
        pairs += metric_of(&all->rows[i], "pairs");
        clean &= !isnan(all->rows[i].time_s);
    }
    char *verdict = cm_format("; none is under %.0f%% of the usual rate", 100 * CM_SLOW_SHARE);
    if (pairs > 1)
        print_note(name, cm_format("%s %.0f pairs in %.0f round%s%s",
                                   json_is_true(json_object_get(metrics, "sampled")) ? "a sample of"
                                                                                     : "all",
                                   pairs, rounds, rounds == 1 ? "" : "s",
                                   clean && pairs > (double)all->count ? verdict : ""));
    free(verdict);
}

static void print_hidden(const struct cm_case_rows *all, const char *name)
{
    size_t hidden = 0, bad = 0;
    for (size_t i = 0; i < all->count; i++) {
        hidden += !all->shown[i];
        bad += !all->shown[i] && (isnan(all->rows[i].time_s) || is_slow(all, &all->rows[i]));
    }
    char *warning = cm_format(" (%zu more are slow or not ok)", bad);
    if (hidden)
        print_note(
            name,
            cm_format("the %d worst of %zu groups%s, the median and the best; --format csv has all",
                      WORST_SHOWN, all->count, bad ? warning : ""));
    free(warning);
}

void cm_print_case_notes(const struct cm_case_rows *all, const json_t *metrics, const char *name)
{
    double least = cm_json_number(metrics, "least_total_bytes_per_s");
    struct cm_word total = cm_si_word(cm_json_number(metrics, "total_bytes_per_s"), "B/s");
    print_hidden(all, name);
    if (json_object_get(metrics, "sampled"))
        print_coverage(all, name, metrics);
    if (!isnan(least) && cm_json_number(metrics, "rounds") > 1)
        print_note(name, cm_format("all pairs together: %s, and %s in the worst of %.0f pairings",
                                   total.text, cm_si_word(least, "B/s").text,
                                   cm_json_number(metrics, "rounds")));
    else if (!isnan(least))
        print_note(name, cm_format("all pairs together: %s", total.text));
    print_suspects(name, metrics);
}
