#include "config.h"

#include "src/judge/ledger.h"

#include "src/cli/progress.h"
#include "src/cluster/watch.h"
#include "src/judge/outcome.h"
#include "src/judge/record.h"
#include "src/judge/standing.h"
#include "src/results/row_json.h"

#include <stdlib.h>

/* The entrant that a stored row is of, as it is now; or NULL. */
static struct cm_entrant *owner_of(const struct cm_ledger *ledger, const json_t *numbers,
                                   const struct cm_candidate_row *row)
{
    const json_t *number = row->name ? json_object_get(numbers, row->name) : NULL;
    struct cm_entrant *entrant =
        number ? &ledger->roster.entrants[json_integer_value(number)] : NULL;
    return entrant && row->digest && strcmp(row->digest, entrant->digest) == 0 ? entrant : NULL;
}

/* Gives how many entrants the file's ranking has in their present state. */
static int take_earlier(struct cm_ledger *ledger)
{
    const struct cm_saved *earlier = &ledger->earlier;
    json_t *numbers = json_object();
    int ranked = 0;
    for (int i = 0; i < ledger->roster.count; i++)
        json_object_set_new(numbers, ledger->roster.entrants[i].name, json_integer(i));
    for (size_t i = 0; i < earlier->trials.count; i++) {
        const struct cm_candidate_row *row = cm_rows_at(&earlier->trials, i);
        struct cm_entrant *entrant = owner_of(ledger, numbers, row);
        if (!entrant || row->variant < 0 || row->variant >= entrant->variants ||
            entrant->trials[row->variant])
            continue;
        entrant->trials[row->variant] = cm_row_as_json(&cm_candidate_table, row);
        entrant->judged++;
    }
    for (size_t i = 0; i < earlier->candidates.count; i++)
        ranked += owner_of(ledger, numbers, cm_rows_at(&earlier->candidates, i)) != NULL;
    json_decref(numbers);
    return ranked;
}

static bool list_tasks(struct cm_ledger *ledger, struct cm_error *error)
{
    enum { MOST_TASKS = 1000000 };
    const struct cm_roster *roster = &ledger->roster;
    int64_t count = 0;
    for (int i = 0; i < roster->count; i++)
        count += roster->entrants[i].variants - roster->entrants[i].judged;
    if (count > MOST_TASKS)
        return cm_error_set(error, "the candidates have more than 1,000,000 variants in all");
    ledger->tasks = cm_allocate(count, sizeof *ledger->tasks);
    for (int i = 0; i < roster->count; i++)
        for (int variant = 0; variant < roster->entrants[i].variants; variant++)
            if (!roster->entrants[i].trials[variant])
                ledger->tasks[ledger->task_count++] =
                    (struct cm_task){&roster->entrants[i], variant};
    return true;
}

bool cm_ledger_open(struct cm_ledger *ledger, const struct cm_output *output,
                    struct cm_error *error)
{
    if (!cm_open_output(&ledger->store, output, &ledger->earlier, error))
        return false;
    int ranked = take_earlier(ledger);
    if (!list_tasks(ledger, error))
        return false;
    if (!ledger->earlier.complete)
        return true;
    ledger->up_to_date = ledger->task_count == 0 && ranked == ledger->roster.count;
    if (ledger->up_to_date)
        return true;
    char *path = ledger->store.path;
    cm_store_reopen(&ledger->store, path, &ledger->earlier, error);
    free(path);
    return !cm_error_is_set(error);
}

static json_t *standing(const struct cm_entrant *entrant, int launch)
{
    json_t *row = cm_candidate_row(entrant);
    json_object_set_new(row, "launch", json_integer(launch));
    return row;
}

static struct cm_rows standings(const struct cm_ledger *ledger, int launch)
{
    struct cm_rows rows = {&cm_candidate_table};
    for (int i = 0; i < ledger->roster.count; i++) {
        json_t *row = standing(&ledger->roster.entrants[i], launch);
        cm_rows_add_json(&rows, row);
        json_decref(row);
    }
    return rows;
}

void cm_ledger_record_roster(const void *context, struct cm_part_writer *part)
{
    const struct cm_ledger *ledger = context;
    struct cm_rows rows = standings(ledger, ledger->store.launches);
    cm_file_append(part->file, "/candidates", rows.table, rows.data, rows.count);
    cm_rows_free(&rows);
}

struct cm_rows cm_ledger_ranking(const struct cm_ledger *ledger)
{
    int launches = ledger->up_to_date ? ledger->earlier.launches : ledger->store.launches;
    struct cm_rows rows = standings(ledger, launches - 1);
    cm_rank_candidates(&rows);
    return rows;
}

static json_t *order(void *context, int number)
{
    const struct cm_task *task = &((struct cm_ledger *)context)->tasks[number];
    char *name = cm_variant_name(task->entrant, task->variant);
    json_t *order =
        json_pack("{s:s, s:s, s:s, s:i}", "name", name, "path", task->entrant->file.path, "digest",
                  task->entrant->digest, "variant", task->variant);
    free(name);
    return order;
}

/* What has no verdict is not stored, so that --resume tries it again. */
static bool done(void *context, int number, const json_t *outcome)
{
    struct cm_ledger *ledger = context;
    struct cm_entrant *entrant = ledger->tasks[number].entrant;
    int variant = ledger->tasks[number].variant, launch = ledger->store.launches - 1;
    if (cm_error_is_set(&ledger->error))
        return false;
    char *name = cm_variant_name(entrant, variant);
    json_t *trial = cm_trial_row(entrant, variant, outcome, ledger->store.cases);
    json_object_set_new(trial, "launch", json_integer(launch));
    entrant->trials[variant] = trial;
    ledger->bad_usage |= json_is_true(json_object_get(outcome, "usage"));
    if (!cm_has_status(trial, "not_run")) {
        json_t *candidate =
            ++entrant->judged == entrant->variants ? standing(entrant, launch) : NULL;
        enum cm_watch_state before = cm_watch_state(CM_WORKING);
        cm_record_trial(&ledger->store,
                        &(struct cm_trial_record){name, ledger->label, ledger->device, outcome,
                                                  trial, candidate},
                        &ledger->error);
        cm_watch_state(before);
        json_decref(candidate);
        ledger->verdict_count++;
    }
    cm_progress_judged(++ledger->done_count, ledger->task_count, name, trial);
    free(name);
    return !cm_error_is_set(&ledger->error);
}

static void retired(void *context, int rank, const char *host, const char *reason)
{
    (void)context;
    cm_progress_clear();
    cm_say("rank %d on %s takes no more candidates: %s", rank, host, reason);
}

struct cm_deck cm_ledger_deck(struct cm_ledger *ledger)
{
    return (struct cm_deck){ledger->task_count, ledger, order, done, retired};
}

void cm_ledger_free(struct cm_ledger *ledger)
{
    cm_roster_free(&ledger->roster);
    cm_saved_free(&ledger->earlier);
    cm_store_free(&ledger->store);
    free(ledger->tasks);
}
