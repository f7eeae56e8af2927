/* The steps of a judging, in their order. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>

const char *const cm_result_names[] = {"PASS", "FAIL", "INCOMPLETE", NULL};

/* What is slow in slice after slice of a soak has been measured again already. */
static void count_repeats(struct cm_inquiry *inquiry)
{
    json_t *counts = json_object();
    for (int add = 1; add >= 0; add--) {
        for (size_t i = 0; i < inquiry->subject_count; i++) {
            struct cm_subject *s = &inquiry->subjects[i];
            const struct cm_observation *seen = s->seen[0];
            if (s->state == CM_SLOW && seen->shape != CM_PAIR_SHAPE && seen->ends[0])
                s->repeats =
                    cm_tally(counts, add, "%d %d %d %d %s", cm_launch_of(s)->run, seen->shape,
                             seen->ends[0]->host, seen->ends[0]->local_rank, seen->source->name);
        }
    }
    json_decref(counts);
}

/* Smaller things go first, since a bad GPU slows its pairs, and a bad pair its collectives. */
static void find_culprits(struct cm_inquiry *inquiry)
{
    cm_blame_inventory(inquiry);
    cm_blame_devices(inquiry);
    cm_blame_checksums(inquiry);
    cm_blame_health(inquiry);
    for (int between = 0; between < 2; between++)
        for (struct cm_test *t = inquiry->tests; t < inquiry->tests + inquiry->test_count; t++)
            if (t->first->shape == CM_PAIR_SHAPE && (t->first->nodes != 1) == between)
                cm_blame_pairs(inquiry, t);
    cm_blame_groups(inquiry);
    cm_report_gaps(inquiry);
    cm_merge_culprits(inquiry);
}

/* A host has as many devices as it ever had ranks. */
static int count_devices(const struct cm_evidence *evidence)
{
    int *most = cm_allocate(evidence->host_names.count, sizeof *most), count = 0;
    for (int i = 0; i < evidence->launches.count; i++) {
        const struct cm_past_launch *launch = evidence->launches.items[i];
        for (const struct cm_seat *s = launch->seats; s < launch->seats + launch->seat_count; s++) {
            count += s->node_ranks > most[s->host] ? s->node_ranks - most[s->host] : 0;
            most[s->host] = s->node_ranks > most[s->host] ? s->node_ranks : most[s->host];
        }
    }
    free(most);
    return count;
}

/* Any byte may be in a file's names, and JSON and XML take only UTF-8. */
static void repair_texts(const struct cm_rows *rows)
{
    for (size_t i = 0; i < rows->count; i++) {
        for (const struct cm_column *column = rows->table->columns; column->name; column++) {
            char **text = cm_cell(cm_rows_at(rows, i), column);
            if (cm_column_owns_text(column) && *text)
                cm_repair_utf8(*text);
        }
    }
}

void cm_judge(const struct cm_evidence *evidence, const struct cm_criteria *criteria,
              struct cm_judgement *judgement)
{
    struct cm_inquiry inquiry;
    cm_inquiry_open(&inquiry, evidence, criteria);
    cm_hold_against_peers(&inquiry);
    cm_hold_against_bounds(&inquiry);
    count_repeats(&inquiry);
    cm_find_repairs(&inquiry);
    find_culprits(&inquiry);

    *judgement = (struct cm_judgement){CM_PASS,
                                       {&cm_finding_table},
                                       cm_hosts_to_exclude(&inquiry),
                                       {&cm_judged_table},
                                       evidence->host_names.count,
                                       count_devices(evidence)};
    cm_write_findings(&inquiry, &judgement->findings);
    cm_list_outcomes(&inquiry, &judgement->tests);
    cm_plan_retests(&inquiry, judgement);
    cm_inquiry_close(&inquiry);
    repair_texts(&judgement->findings);
    repair_texts(&judgement->tests);
    cm_repair_utf8(judgement->exclude);
    const struct cm_finding_row *gravest = judgement->findings.data;
    if (judgement->findings.count)
        judgement->result = strcmp(gravest->kind, "untested") == 0 ? CM_INCOMPLETE : CM_FAIL;
}

void cm_judgement_free(struct cm_judgement *judgement)
{
    cm_rows_free(&judgement->findings);
    cm_rows_free(&judgement->tests);
    free(judgement->exclude);
    for (int i = 0; i < judgement->retest_count; i++)
        free(judgement->retests[i].pairs);
    free(judgement->retests);
    *judgement = (struct cm_judgement){0};
}

enum cm_exit cm_judgement_status(const struct cm_judgement *judgement)
{
    return judgement->result == CM_PASS   ? CM_EXIT_OK
           : judgement->result == CM_FAIL ? CM_EXIT_WRONG
                                          : CM_EXIT_INCOMPLETE;
}

struct cm_findings cm_judgement_view(const struct cm_judgement *judgement)
{
    return (struct cm_findings){(char *)cm_result_names[judgement->result],
                                judgement->exclude,
                                judgement->hosts,
                                judgement->devices,
                                judgement->findings,
                                judgement->tests};
}

bool cm_judgement_store(const struct cm_judgement *judgement, struct cm_store *store,
                        struct cm_error *error)
{
    struct cm_file *file = cm_store_begin(store);
    struct cm_findings findings = cm_judgement_view(judgement);
    cm_findings_put(file, &findings);
    return cm_store_commit_findings(store, file, error);
}
