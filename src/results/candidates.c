#include "config.h"

#include "src/results/candidates.h"

#include "src/results/columns.h"
#include "src/support/text.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROW struct cm_candidate_row
static const struct cm_column columns[] = {
    TEXT(name),
    TEXT(status),
    INTEGER(place),
    TEXT(operation),
    JSON(tuning),
    REAL(speedup),
    REAL(time_s),
    REAL(peak_fraction),
    REAL(sol_score),
    REAL(energy_j),
    BOOLEAN(below_limit),
    BOOLEAN(repeatable),
    TEXT(gate),
    TEXT(shape),
    TEXT(reason),
    JSON(wrong),
    TEXT(compiler_message),
    TEXT(output),
    JSON(shapes),
    JSON(declined),
    JSON(best),
    JSON(variants),
    TEXT(path),
    TEXT(digest),
    INTEGER(variant),
    INTEGER(launch),
    INTEGER(rank),
    TEXT(host),
    REAL(compile_s),
    REAL(run_s),
    {0},
};
const struct cm_table cm_candidate_table = {sizeof(ROW), columns};
#undef ROW

static const char *text_of(const char *text)
{
    return text ? text : "";
}

static bool is_scored(const struct cm_candidate_row *row)
{
    return strcmp(text_of(row->status), "ok") == 0 && isfinite(row->speedup);
}

static int from_the_best(const void *left, const void *right)
{
    static const char *const statuses[] = {"ok", "wrong", "failed", "not_run", NULL};
    const struct cm_candidate_row *a = left, *b = right;
    if (is_scored(a) != is_scored(b))
        return is_scored(b) - is_scored(a);
    if (is_scored(a) && a->speedup != b->speedup)
        return a->speedup > b->speedup ? -1 : 1;
    int order =
        cm_find_name(text_of(a->status), statuses) - cm_find_name(text_of(b->status), statuses);
    return order ? order : strcmp(text_of(a->name), text_of(b->name));
}

/* Parts are read launches first, so a later row may be of an earlier launch. */
static void keep_latest(struct cm_rows *rows)
{
    struct cm_candidate_row *all = rows->data;
    json_t *places = json_object();
    size_t kept = 0;
    for (size_t i = 0; i < rows->count; i++) {
        json_t *place = json_object_get(places, text_of(all[i].name));
        struct cm_candidate_row *rival = place ? &all[json_integer_value(place)] : NULL;
        if (!rival) {
            json_object_set_new(places, text_of(all[i].name), json_integer((json_int_t)kept));
            all[kept++] = all[i];
        } else if (rival->launch > all[i].launch) {
            cm_row_free(rows->table, &all[i]);
        } else {
            cm_row_free(rows->table, rival);
            *rival = all[i];
        }
    }
    rows->count = kept;
    json_decref(places);
}

void cm_rank_candidates(struct cm_rows *rows)
{
    struct cm_candidate_row *all = rows->data;
    keep_latest(rows);
    if (rows->count)
        qsort(all, rows->count, sizeof *all, from_the_best);
    for (size_t i = 0; i < rows->count; i++)
        all[i].place = is_scored(&all[i]) ? (int64_t)i + 1 : -1;
}

double cm_fast_p(const struct cm_rows *rows, double p)
{
    const struct cm_candidate_row *all = rows->data;
    double count = 0;
    for (size_t i = 0; i < rows->count; i++)
        count += is_scored(&all[i]) && all[i].speedup > p;
    return count / (double)rows->count;
}

static bool is_superseded(const struct cm_summary_row *row, const json_t *digests)
{
    json_t *metrics = json_loads(text_of(row->metrics), 0, NULL);
    const char *name = json_string_value(json_object_get(metrics, "candidate"));
    const json_t *latest = name ? json_object_get(digests, name) : NULL;
    bool superseded = latest && !json_equal(latest, json_object_get(metrics, "digest"));
    json_decref(metrics);
    return superseded;
}

void cm_drop_superseded(struct cm_rows *summary, const struct cm_rows *candidates)
{
    if (candidates->count == 0)
        return;
    json_t *digests = json_object();
    for (size_t i = 0; i < candidates->count; i++) {
        const struct cm_candidate_row *row = cm_rows_at(candidates, i);
        json_object_set_new(digests, text_of(row->name), json_string(text_of(row->digest)));
    }
    struct cm_summary_row *all = summary->data;
    size_t kept = 0;
    for (size_t i = 0; i < summary->count; i++) {
        if (is_superseded(&all[i], digests))
            cm_row_free(summary->table, &all[i]);
        else
            all[kept++] = all[i];
    }
    summary->count = kept;
    json_decref(digests);
}
