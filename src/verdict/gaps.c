/* What should have been tested and was not. */
#include "config.h"

#include "src/verdict/inquiry.h"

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
    const struct cm_presence *presence = inquiry->present[seat->host];
    return presence && !cm_is_later(presence->launch, seat->launch);
}

/* Whether a later run, at least as thorough, has been through on that host. */
static bool is_made_up(const struct cm_inquiry *inquiry, const struct cm_past_launch *launch,
                       int host)
{
    const struct cm_past_launch *now =
        inquiry->present[host] ? inquiry->present[host]->launch : NULL;
    return now && now->finished && cm_is_later(now, launch) &&
           now->check_level >= launch->check_level &&
           (now->check_level > 0 || now->planned_cases >= launch->planned_cases);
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
        const struct cm_presence *now = inquiry->present[host];
        if (now && !now->absent.count && cm_is_later(now->launch, launch) &&
            !is_made_up(inquiry, launch, host))
            report(inquiry,
                   (struct cm_charge){
                       .text = cm_phrase(
                           inquiry, "%s lacked a GPU in %s, and has had no check as thorough since",
                           row->host, launch->origin),
                       .test = "inventory",
                       .host = row->host});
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
                         const struct cm_hosts *expected, const struct cm_past_launch *launch,
                         struct cm_hosts *missing)
{
    for (int i = 0; i < expected->count; i++) {
        int host = find_expected(inquiry, short_names, expected->names[i]);
        const struct cm_presence *presence = host < 0 ? NULL : inquiry->present[host];
        if (host < 0 || (launch && (!presence || cm_is_later(launch, presence->launch))))
            cm_hosts_add(missing, expected->names[i]);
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
    struct cm_hosts missing = {0};
    find_missing(inquiry, short_names, &inquiry->criteria->expect, NULL, &missing);
    for (int i = 0; i < evidence->launches.count; i++) {
        const struct cm_past_launch *launch = evidence->launches.items[i];
        struct cm_hosts expected = {0};
        cm_hosts_parse(&expected, launch->expect, &(struct cm_error){0});
        find_missing(inquiry, short_names, &expected, launch, &missing);
        cm_hosts_free(&expected);
    }
    char *list = cm_hosts_format(&missing);
    if (missing.count)
        cm_accuse(inquiry, &(struct cm_charge){
                               CM_UNTESTED_FINDING, CM_BY_INVENTORY, "missing",
                               cm_phrase(inquiry, "expected, and not there: %s", list),
                               .test = "inventory", .hosts = cm_phrase(inquiry, "%s", list)});
    free(list);
    cm_hosts_free(&missing);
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
        report_returned(inquiry, launch);
        report_warnings(inquiry, launch);
    }
    for (size_t i = 0; i < inquiry->subject_count; i++)
        report_subject(inquiry, &inquiry->subjects[i]);
    for (int i = 0; i < evidence->cases.count; i++)
        report_idle(inquiry, evidence->cases.items[i]);
    if (!inquiry->subject_count && !inquiry->culprits.count)
        report(inquiry, (struct cm_charge){.text = "nothing was measured", .test = "the run"});
}
