/* The rows of /judged: each test, what it was held against, and what was left out. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include "src/measure/statistics.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The tests of one label and model, such as the slices of a soak. */
struct outcome {
    const struct cm_test *test;
    double *rates;
    int count, cleared, replaced, stale;
    unsigned bases;
    bool failed, has_gaps, leading, sampled, unverified;
    bool bettered;                        /* a retest beat a figure that is shown */
    const struct cm_observation *example; /* one that has a figure */
    char *notes;
};

static const char *model_of(const struct cm_test *test)
{
    return test->first->ends[0] ? test->first->ends[0]->model : "";
}

static void add_notes(struct outcome *outcome, const char *notes)
{
    while (notes && *notes) {
        const char *end = strstr(notes, "; ");
        char *note = cm_format("%.*s", (int)(end ? (size_t)(end - notes) : strlen(notes)), notes);
        if (!outcome->notes || !strstr(outcome->notes, note))
            cm_add_clause(&outcome->notes, "%s", note);
        free(note);
        notes = end ? end + 2 : NULL;
    }
}

static void add_test(struct outcome *outcome, const struct cm_test *test)
{
    outcome->rates = cm_reallocate(outcome->rates, outcome->count + test->count, sizeof(double));
    outcome->bases |= test->bases;
    outcome->failed |= test->failed;
    outcome->has_gaps |= test->has_gaps;
    add_notes(outcome, test->notes);
    for (const struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        const struct cm_observation *seen = s->seen[0];
        outcome->replaced += s->successor != NULL;
        if (s->successor)
            continue;
        outcome->failed |= cm_is_bad(s);
        outcome->leading |= s->leading && s->tries;
        outcome->cleared += s->cleared;
        outcome->sampled |= seen->source->sampled;
        outcome->unverified |= seen->source->unverified;
        if (seen->status == CM_OK) {
            outcome->rates[outcome->count++] = s->cleared ? s->rate : seen->rate;
            outcome->bettered |= !s->cleared && s->rate > seen->rate;
            outcome->stale += s->stale;
            outcome->example = seen;
        }
    }
}

static void add_limits(const struct cm_inquiry *inquiry, struct outcome *outcome)
{
    const struct cm_test *test = outcome->test;
    unsigned outside = 1u << CM_BY_FLOOR | 1u << CM_BY_BASELINE | 1u << CM_BY_MODEL;
    if (outcome->count && !(outcome->bases & (outside | 1u << CM_BY_PEERS)))
        cm_add_clause(&outcome->notes, "it has no peers, so its speed was not judged");
    if (outcome->count && !(outcome->bases & outside))
        cm_add_clause(
            &outcome->notes, "%s",
            !inquiry->criteria->model_ranges
                ? "the models' ranges are set aside"
                : "no range is known for this model and case, so slowness everywhere would pass");
    if (outcome->sampled && test->first->nodes > 1)
        cm_add_clause(&outcome->notes, "a sampled scan can miss a fault of one pair");
    if (outcome->unverified)
        cm_add_clause(&outcome->notes, "its results were not verified");
    if (outcome->cleared)
        cm_add_clause(&outcome->notes, "cleared by a retest: %d", outcome->cleared);
    if (outcome->bettered && outcome->bases & outside)
        cm_add_clause(&outcome->notes,
                      "these are first tries, and a limit is held against the best");
    if (outcome->stale && outcome->stale == outcome->count)
        cm_add_clause(&outcome->notes, CM_STALE_NOTE);
    else if (outcome->stale)
        cm_add_clause(&outcome->notes, "results from before a repair: %d", outcome->stale);
    if (outcome->replaced)
        cm_add_clause(&outcome->notes, "results replaced by a later run: %d", outcome->replaced);
}

static void write_outcome(const struct cm_inquiry *inquiry, struct outcome *outcome,
                          bool with_model, struct cm_judged_row *row)
{
    const struct cm_test *test = outcome->test;
    row->test = with_model ? cm_format("%s (%s)", test->label, model_of(test))
                           : cm_format("%s", test->label);
    row->outcome = cm_format("%s", outcome->failed     ? "failed"
                                   : outcome->has_gaps ? "untested"
                                                       : "passed");
    row->subjects = outcome->count;
    if (outcome->count) {
        const struct cm_observation *seen = outcome->example;
        bool by_time = cm_is_timed(seen);
        double work = seen->rate * seen->time_s;
        row->median = cm_median(outcome->rates, outcome->count);
        row->worst = cm_quantile(outcome->rates, outcome->count, 0);
        row->median = by_time ? work / row->median : row->median;
        row->worst = by_time ? work / row->worst : row->worst;
        row->unit = cm_format("%s", by_time ? "s" : seen->unit);
    }
    for (int basis = 0; cm_basis_names[basis]; basis++) {
        if (outcome->bases >> basis & 1) {
            char *longer = cm_format("%s%s%s", row->bases ? row->bases : "", row->bases ? "," : "",
                                     cm_basis_names[basis]);
            free(row->bases);
            row->bases = longer;
        }
    }
    add_limits(inquiry, outcome);
    row->note = outcome->notes;
    outcome->notes = NULL;
}

static void list_left_out(const struct cm_inquiry *inquiry, struct cm_rows *rows)
{
    json_t *said = json_object(), *entry;
    for (int i = 0; i < inquiry->presences.count; i++) {
        const struct cm_presence *presence = inquiry->presences.items[i];
        size_t index;
        json_array_foreach (presence->launch->left_out, index, entry) {
            const char *test = json_string_value(json_object_get(entry, "test"));
            const char *reason = json_string_value(json_object_get(entry, "reason"));
            if (!test || !reason || cm_tally(said, 1, "%s: %s", test, reason) > 1)
                continue;
            struct cm_judged_row *row = cm_rows_add(rows);
            row->test = cm_format("%s", test);
            row->outcome = cm_format("left_out");
            row->subjects = 0;
            row->note = cm_format("%s", reason);
        }
    }
    json_decref(said);
}

void cm_list_outcomes(struct cm_inquiry *inquiry, struct cm_rows *rows)
{
    struct outcome *outcomes = cm_allocate(inquiry->test_count, sizeof *outcomes);
    json_t *numbers = json_object(), *models = json_object();
    int count = 0;
    for (const struct cm_test *t = inquiry->tests; t < inquiry->tests + inquiry->test_count; t++) {
        const char *name =
            cm_phrase(inquiry, "%s %s %s", t->first->source->name, t->label, model_of(t));
        if (!cm_tally(numbers, 0, "%s", name)) {
            outcomes[count++].test = t;
            cm_tally(numbers, count, "%s", name);
            cm_tally(models, 1, "%s %s", t->first->source->name, t->label);
        }
        add_test(&outcomes[cm_tally(numbers, 0, "%s", name) - 1], t);
    }
    for (struct outcome *o = outcomes; o < outcomes + count; o++) {
        bool mixed = cm_tally(models, 0, "%s %s", o->test->first->source->name, o->test->label) > 1;
        if (o->leading || o->failed || o->has_gaps || o->bases >> CM_BY_FLOOR & 1)
            write_outcome(inquiry, o, mixed, cm_rows_add(rows));
        free(o->notes);
        free(o->rates);
    }
    list_left_out(inquiry, rows);
    json_decref(numbers);
    json_decref(models);
    free(outcomes);
}
