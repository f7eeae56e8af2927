/* What should have been tested and was not. */
#include "config.h"

#include "src/verdict/symptoms.h"

#include <stdlib.h>
#include <string.h>

static void report(struct cm_inquiry *inquiry, struct cm_charge charge)
{
    charge.kind = CM_UNTESTED_FINDING;
    charge.basis = CM_BY_PLAN;
    charge.key = charge.key ? charge.key : charge.text;
    charge.gathers = true;
    cm_accuse(inquiry, &charge);
}

static void report_observation(struct cm_inquiry *inquiry, struct cm_test *test,
                               const struct cm_observation *seen)
{
    const struct cm_past_launch *launch = seen->source->launch;
    const char *what = seen->status == CM_SKIPPED  ? "was skipped"
                       : seen->status == CM_FAILED ? "failed"
                                                   : "has no result";
    const char *where =
        launch->imported ? cm_phrase(inquiry, " (%s:%d)", launch->origin, launch->line) : "";
    test->has_gaps = true;
    report(inquiry,
           (struct cm_charge){.key = cm_phrase(inquiry, "gap %d %s %s", launch->run,
                                               seen->source->family, seen->reason),
                              .text = cm_phrase(inquiry, "%s%s %s%s%s%s",
                                                seen->source->retest_of < 0 ? "" : "a retest of ",
                                                test->label, what, *seen->reason ? ": " : "",
                                                seen->reason, where),
                              .test = test->label,
                              .seats = seen->members ? seen->members : seen->ends,
                              .seat_count = seen->member_count});
}

static void report_subject(struct cm_inquiry *inquiry, const struct cm_subject *subject)
{
    for (int i = 0; i < subject->seen_count && !subject->successor; i++) {
        const struct cm_observation *seen = subject->seen[i];
        bool own = seen->shape == CM_DEVICE_SHAPE;
        /* A GPU's share of a group's failure, or a failure that has been laid on it, is no news. */
        bool known =
            own && (seen->source->in_groups || (seen->status == CM_FAILED && subject->explained));
        if (seen->status != CM_OK && seen->status != CM_WRONG && !known)
            report_observation(inquiry, subject->test, seen);
    }
}

static bool is_current(const struct cm_inquiry *inquiry, const struct cm_seat *seat)
{
    return !cm_presence_in(inquiry, seat->launch, seat->host)->replaced;
}

static int plan_length(const struct cm_past_launch *launch)
{
    return launch->planned_cases + (int)json_array_size(launch->left_out);
}

/* Every level loads a GPU alike but for the soak, whose slices count its length. */
static bool loads_as_much(const struct cm_past_launch *now, const struct cm_past_launch *then)
{
    return (now->check_level > 0 && then->check_level < 3) ||
           (now->check_level >= then->check_level && plan_length(now) >= plan_length(then));
}

/* A node by itself has no test of its way into the fabric. */
static bool tests_as_much(const struct cm_past_launch *now, const struct cm_past_launch *then)
{
    return loads_as_much(now, then) && now->check_level >= then->check_level &&
           (now->nodes > 1 || then->nodes < 2 || then->check_level == 1);
}

/* Whether a later run that is `enough` has been through on that host, with as many ranks. */
static bool has_had(const struct cm_inquiry *inquiry, const struct cm_past_launch *launch, int host,
                    bool (*enough)(const struct cm_past_launch *, const struct cm_past_launch *))
{
    const struct cm_presence *then = cm_presence_in(inquiry, launch, host);
    for (int i = 0; i < inquiry->stays[host].count; i++) {
        const struct cm_presence *now = inquiry->stays[host].items[i];
        if (now->launch->finished && cm_is_later(now->launch, launch) &&
            now->launch->on_gpus >= launch->on_gpus && enough(now->launch, launch) &&
            (!then ||
             now->seats.count + now->absent.count >= then->seats.count + then->absent.count))
            return true;
    }
    return false;
}

static bool is_made_up(const struct cm_inquiry *inquiry, const struct cm_past_launch *launch,
                       int host)
{
    return has_had(inquiry, launch, host, tests_as_much);
}

static void report_owed(struct cm_inquiry *inquiry, const struct cm_past_launch *launch, int host,
                        const char *what)
{
    const char *name = cm_host_of(inquiry->evidence, host);
    report(inquiry,
           (struct cm_charge){
               .text = cm_phrase(inquiry, "%s %s in %s, and has had no check as thorough since",
                                 name, what, launch->origin),
               .test = "inventory",
               .host = name});
}

static void report_idle(struct cm_inquiry *inquiry, const struct cm_past_case *c)
{
    for (int i = 0; i < c->idle_count; i++)
        if (!is_made_up(inquiry, c->launch, c->idle[i]->host) &&
            !inquiry->accused[c->idle[i]->host].count)
            report(inquiry,
                   (struct cm_charge){.text = cm_phrase(inquiry, "ranks sat out %s", c->workload),
                                      .test = c->workload,
                                      .seats = &c->idle[i],
                                      .seat_count = 1});
}

/* A GPU that was absent and is back has still to take the tests that it missed. */
static void report_returned(struct cm_inquiry *inquiry, const struct cm_past_launch *launch)
{
    for (size_t i = 0; i < launch->absent.count; i++) {
        const struct cm_absent_row *row = cm_rows_at(&launch->absent, i);
        int host = cm_find_host(inquiry->evidence, row->host);
        if (cm_presence_in(inquiry, launch, host)->replaced &&
            !inquiry->present[host]->absent.count && !is_made_up(inquiry, launch, host))
            report_owed(inquiry, launch, host, "lacked a GPU");
    }
}

/* Any later run shows that the other faults of health are gone, but this one only under load. */
static void report_cooled(struct cm_inquiry *inquiry, const struct cm_past_launch *launch)
{
    if (launch->imported || inquiry->criteria->allowed >> CM_THROTTLE_FAULT & 1)
        return;
    for (const struct cm_seat *s = launch->seats; s < launch->seats + launch->seat_count; s++)
        if (cm_is_throttled(s) && !is_current(inquiry, s) && !inquiry->accused[s->host].count &&
            !has_had(inquiry, launch, s->host, loads_as_much))
            report_owed(inquiry, launch, s->host, "had a throttled GPU");
}

/* A check that is resumed or requeued on other nodes gives each of them only a part of its plan. */
static void report_moved(struct cm_inquiry *inquiry, const struct cm_past_launch *launch,
                         const struct cm_past_launch *before)
{
    const struct cm_list *launches = &inquiry->evidence->launches;
    if (launch->check_level < 0 ||
        launch->done_cases == (before && before->run == launch->run ? before->done_cases : 0))
        return;
    const char *text = cm_phrase(
        inquiry, "the check in %s was resumed on other nodes, so these had only a part of it",
        launch->origin);
    for (int i = 0; i < launches->count; i++) {
        const struct cm_past_launch *other = launches->items[i];
        for (int j = 0; other != launch && other->run == launch->run && j < other->seat_count;
             j++) {
            const struct cm_seat *seat = &other->seats[j];
            if (!cm_presence_in(inquiry, launch, seat->host) &&
                !is_made_up(inquiry, other, seat->host))
                report(inquiry,
                       (struct cm_charge){
                           .text = text, .test = "the run", .seats = &seat, .seat_count = 1});
        }
    }
}

static void report_unfinished(struct cm_inquiry *inquiry, const struct cm_past_launch *launch)
{
    struct cm_list seats = {0};
    for (int i = 0; i < launch->seat_count; i++)
        if (!is_made_up(inquiry, launch, launch->seats[i].host))
            cm_list_add(&seats, &launch->seats[i]);
    const char *extent = launch->planned_cases < 0
                             ? "ended at its start"
                             : cm_phrase(inquiry, "has not finished, and has %d of its %d cases",
                                         launch->done_cases, launch->planned_cases);
    bool blames = *launch->ending_hosts;
    if (seats.count || !launch->seat_count)
        report(inquiry, (struct cm_charge){
                            .text = cm_phrase(inquiry, "the run in %s %s%s%s", launch->origin,
                                              extent, *launch->ending ? ": " : "", launch->ending),
                            .test = "the run",
                            .hosts = launch->ending_hosts,
                            .seats = (const struct cm_seat *const *)seats.items,
                            .seat_count = blames ? 0 : seats.count});
    free(seats.items);
}

/* Lines of a log that were not read may hide anything, and shared GPUs' figures mean nothing. */
static void report_warnings(struct cm_inquiry *inquiry, const struct cm_past_launch *launch)
{
    bool current = launch->imported;
    for (int i = 0; i < launch->seat_count && !current; i++)
        current = is_current(inquiry, &launch->seats[i]);
    for (size_t i = 0; current && i < launch->warnings.count; i++) {
        const struct cm_warning_row *row = cm_rows_at(&launch->warnings, i);
        bool unread = row->kind && strcmp(row->kind, "unread") == 0;
        if (row->text && (unread || (row->kind && strcmp(row->kind, "shared_gpu") == 0)))
            report(inquiry,
                   (struct cm_charge){.key = cm_phrase(inquiry, "%s %.*s", row->kind,
                                                       (int)strcspn(row->text, ":"), row->text),
                                      .text = row->text,
                                      .test = unread ? "the import" : "the run",
                                      .hosts = row->hosts});
    }
}

/* Slurm and nccl-tests know a host by its name up to the first dot. */
static int find_expected(const struct cm_inquiry *inquiry, json_t *short_names, const char *name)
{
    int host = cm_find_host(inquiry->evidence, name), length = (int)strcspn(name, ".");
    if (host >= 0)
        return host;
    host = cm_tally(short_names, 0, "%.*s", length, name) - 1;
    return host >= 0 && (!name[length] || !strchr(cm_host_of(inquiry->evidence, host), '.')) ? host
                                                                                             : -1;
}

/* With a launch, they are those that it expected, and an earlier run does not stand in for it. */
static void find_missing(struct cm_inquiry *inquiry, json_t *short_names,
                         const struct cm_words *expected, const struct cm_past_launch *launch,
                         struct cm_words *missing)
{
    for (int i = 0; i < expected->count; i++) {
        int host = find_expected(inquiry, short_names, expected->items[i]);
        const struct cm_presence *presence = host < 0 ? NULL : inquiry->present[host];
        if (host < 0 || (launch && (!presence || cm_is_later(launch, presence->launch))))
            cm_words_add(missing, "%s", expected->items[i]);
        else if (launch && cm_is_later(presence->launch, launch) &&
                 !cm_presence_in(inquiry, launch, host) && !is_made_up(inquiry, launch, host))
            report_owed(inquiry, launch, host, "was missing");
    }
}

static void report_missing(struct cm_inquiry *inquiry)
{
    const struct cm_evidence *evidence = inquiry->evidence;
    json_t *short_names = json_object();
    for (int host = 0; host < evidence->host_names.count; host++) {
        const char *name = cm_host_of(evidence, host);
        int length = (int)strcspn(name, ".");
        if (!cm_tally(short_names, 0, "%.*s", length, name))
            cm_tally(short_names, host + 1, "%.*s", length, name);
    }
    struct cm_words missing = {0};
    find_missing(inquiry, short_names, &inquiry->criteria->expect, NULL, &missing);
    for (int i = 0; i < evidence->launches.count; i++) {
        const struct cm_past_launch *launch = evidence->launches.items[i];
        struct cm_words expected = {0};
        cm_hosts_parse(&expected, launch->expect, &(struct cm_error){0});
        find_missing(inquiry, short_names, &expected, launch, &missing);
        cm_words_free(&expected);
    }
    char *list = cm_hosts_format(&missing);
    if (missing.count)
        cm_accuse(inquiry, &(struct cm_charge){
                               CM_UNTESTED_FINDING, CM_BY_INVENTORY, "missing",
                               cm_phrase(inquiry, "expected, and not there: %s", list),
                               .test = "inventory", .hosts = cm_phrase(inquiry, "%s", list)});
    free(list);
    cm_words_free(&missing);
    json_decref(short_names);
}

void cm_report_gaps(struct cm_inquiry *inquiry)
{
    const struct cm_evidence *evidence = inquiry->evidence;
    report_missing(inquiry);
    for (int i = 0; i < evidence->launches.count; i++) {
        const struct cm_past_launch *launch = evidence->launches.items[i];
        if (launch->last && !launch->finished)
            report_unfinished(inquiry, launch);
        report_moved(inquiry, launch, i ? evidence->launches.items[i - 1] : NULL);
        report_returned(inquiry, launch);
        report_cooled(inquiry, launch);
        report_warnings(inquiry, launch);
    }
    for (size_t i = 0; i < inquiry->subject_count; i++)
        report_subject(inquiry, &inquiry->subjects[i]);
    for (int i = 0; i < evidence->cases.count; i++)
        report_idle(inquiry, evidence->cases.items[i]);
    if (!inquiry->subject_count && !inquiry->culprits.count)
        report(inquiry, (struct cm_charge){.text = "nothing was measured", .test = "the run"});
}
