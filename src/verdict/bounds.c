/* Each subject against figures from outside the run: floors, its model's range, a baseline. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include "src/support/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* From this size on, a ring's time is that of its slowest link. */
#define LARGE_BYTES 0x1p28

/* The highest bound that it fails stands, but none replaces that of its peers. */
static void hold(struct cm_subject *subject, struct cm_bound bound)
{
    if (!subject->successor)
        subject->test->bases |= 1u << bound.basis;
    subject->under_bound |= subject->rate < bound.least;
    subject->under_floor |= subject->rate < bound.least && bound.basis == CM_BY_FLOOR;
    if (subject->rate < bound.least && !subject->under_peers &&
        bound.least > subject->bound.least) {
        subject->state = CM_SLOW;
        subject->bound = bound;
    }
}

static bool has_rate(const struct cm_subject *subject)
{
    return subject->state == CM_GOOD || subject->state == CM_SLOW;
}

/* A rank's share of its nearest port, in bytes a second; NaN if that is not known. */
static double port_rate(const struct cm_inquiry *inquiry, const struct cm_seat *seat)
{
    const struct cm_presence *presence = cm_presence_in(inquiry, seat->launch, seat->host);
    double bits_per_s = NAN;
    int sharers = 0;
    if (!presence)
        return NAN;
    for (int i = 0; i < presence->port_count; i++)
        if (strcmp(presence->ports[i].nic, seat->nic) == 0)
            bits_per_s = fmax(bits_per_s, presence->ports[i].bits_per_s);
    for (int i = 0; i < presence->seats.count; i++)
        sharers += ((const struct cm_seat *)presence->seats.items[i])->nic == seat->nic;
    return bits_per_s / 8 / sharers;
}

/* NaN where the floor does not apply after all. Only one switch is sure not to be oversubscribed.
 */
static double least_rate(const struct cm_inquiry *inquiry, const struct cm_floor *wanted,
                         const struct cm_subject *subject)
{
    const struct cm_observation *seen = subject->seen[0];
    if (!isnan(wanted->longest_s))
        return seen->rate * seen->time_s / wanted->longest_s;
    if (isnan(wanted->port_share))
        return wanted->least;
    if (seen->hops != 1 && seen->source->launch->nodes != 2 && !inquiry->criteria->flat_fabric)
        return NAN;
    double one = port_rate(inquiry, seen->ends[0]), other = port_rate(inquiry, seen->ends[1]);
    return wanted->port_share * (1 + seen->source->both_ways) *
           (isnan(one + other) ? NAN : fmin(one, other));
}

/* Gives whether it applied to anything. */
static bool hold_floor(const struct cm_inquiry *inquiry, const struct cm_floor *wanted,
                       struct cm_test *test)
{
    const struct cm_past_case *last = NULL;
    bool matches = false, applied = false;
    for (struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        if (!has_rate(s) || s->seen[0]->share)
            continue;
        if (s->seen[0]->source != last)
            matches = cm_floor_matches(wanted, s->seen[0], s->leading);
        last = s->seen[0]->source;
        double least = matches ? least_rate(inquiry, wanted, s) : NAN;
        if (isnan(least))
            continue;
        hold(s,
             (struct cm_bound){least, least, wanted->of_model ? CM_BY_MODEL : CM_BY_FLOOR, wanted});
        applied |= !s->successor;
    }
    return applied;
}

static void report_unmatched(struct cm_inquiry *inquiry, const char *test, const char *text)
{
    cm_accuse(inquiry,
              &(struct cm_charge){CM_UNTESTED_FINDING, CM_BY_CRITERIA, text, text, .test = test});
}

static void report_floor(struct cm_inquiry *inquiry, const struct cm_floor *wanted)
{
    struct cm_miss nearest = {0};
    for (size_t i = 0; i < inquiry->subject_count; i++) {
        const struct cm_subject *s = &inquiry->subjects[i];
        if (has_rate(s) && !s->successor)
            cm_note_miss(&nearest, wanted, s->seen[0], s->leading);
    }
    char *why = cm_end_miss(&nearest, wanted);
    report_unmatched(
        inquiry, wanted->workload,
        cm_phrase(inquiry, "the floor at %s matches no result: %s", wanted->place, why));
    free(why);
}

static void hold_floors(struct cm_inquiry *inquiry)
{
    for (int i = 0; i < inquiry->criteria->floors.count; i++) {
        const struct cm_floor *wanted = inquiry->criteria->floors.items[i];
        bool applied = false;
        for (int t = 0; t < inquiry->test_count; t++)
            if (strcasecmp(wanted->workload, inquiry->tests[t].first->source->workload) == 0)
                applied |= hold_floor(inquiry, wanted, &inquiry->tests[t]);
        if (!applied && !wanted->of_model)
            report_floor(inquiry, wanted);
    }
}

static bool is_same_test(const struct cm_observation *a, const struct cm_observation *b)
{
    return a->shape == b->shape && a->ranks == b->ranks && a->nodes == b->nodes &&
           strcmp(a->source->name, b->source->name) == 0 &&
           (!a->ends[0] || !b->ends[0] || strcmp(a->ends[0]->model, b->ends[0]->model) == 0);
}

/* Alike in two runs for the same hardware with the same work; to free. */
static char *identity_of(const struct cm_inquiry *inquiry, const struct cm_subject *subject)
{
    const struct cm_seat *const *ends = subject->seen[0]->ends;
    if (!ends[0])
        return cm_format("%s", "");
    const char *hosts[] = {cm_host_of(inquiry->evidence, ends[0]->host),
                           cm_host_of(inquiry->evidence, ends[1]->host)};
    int a = strcmp(hosts[0], hosts[1]) > 0, b = !a;
    return cm_format("%s %d %s %s %d %s %d", hosts[a], ends[a]->local_rank, ends[a]->uuid, hosts[b],
                     ends[b]->local_rank, ends[b]->uuid, subject->seen[0]->share);
}

/* What the baseline lacks is held against its peers there, with their tolerance too. */
static void hold_earlier(struct cm_inquiry *inquiry, struct cm_test *test,
                         const struct cm_inquiry *past, const struct cm_test *earlier)
{
    json_t *own = json_object(), *usual = json_object();
    for (const struct cm_subject *s = earlier->subjects; s < earlier->subjects + earlier->count;
         s++) {
        if (s->state != CM_GOOD || s->successor)
            continue;
        char *identity = identity_of(past, s);
        json_object_set_new_nocheck(own, identity, json_real(s->level));
        json_object_set_new(usual, cm_size_word(s->kin).text, json_real(s->usual));
        free(identity);
    }
    double peers = cm_peer_tolerance(inquiry, test), given = inquiry->criteria->baseline_tolerance;
    double tolerance = !isnan(given)                           ? given
                       : !test->first->source->launch->on_gpus ? peers
                       : test->field == CM_GPU_FIELD           ? 0.05
                                                               : 0.10;
    for (struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        char *identity = identity_of(inquiry, s);
        const json_t *same = json_object_get(own, identity);
        double then =
            json_number_value(same ? same : json_object_get(usual, cm_size_word(s->kin).text));
        free(identity);
        if (then > 0 && has_rate(s) && s->leading)
            hold(s, (struct cm_bound){then * (1 - (same ? tolerance : fmax(tolerance, peers))),
                                      then, CM_BY_BASELINE});
    }
    json_decref(own);
    json_decref(usual);
}

static void hold_baseline(struct cm_inquiry *inquiry)
{
    struct cm_inquiry past;
    cm_inquiry_open(&past, inquiry->criteria->baseline, inquiry->criteria);
    cm_hold_against_peers(&past);
    bool applied = false;
    for (struct cm_test *test = inquiry->tests; test < inquiry->tests + inquiry->test_count;
         test++) {
        for (int i = 0; i < past.test_count && !(test->bases >> CM_BY_BASELINE & 1); i++)
            if (is_same_test(test->first, past.tests[i].first))
                hold_earlier(inquiry, test, &past, &past.tests[i]);
        if (test->bases >> CM_BY_BASELINE & 1)
            applied = true;
        else
            cm_add_clause(&test->notes, "the baseline lacks it");
    }
    if (!applied)
        report_unmatched(inquiry, "baseline",
                         cm_phrase(inquiry, "the baseline %s has no result of any of these tests",
                                   inquiry->criteria->baseline_name));
    cm_inquiry_close(&past);
}

static bool is_part_of(const struct cm_observation *part, const struct cm_observation *whole)
{
    static const char *const alike[] = {"size", "dtype", "impl", "timing"};
    bool same = part->shape == CM_GROUP_SHAPE && part->source->launch == whole->source->launch &&
                part->source->workload == whole->source->workload && part->ranks < whole->ranks;
    for (int i = 0; same && i < CM_LENGTH(alike); i++)
        same = json_equal(json_object_get(part->source->params, alike[i]),
                          json_object_get(whole->source->params, alike[i]));
    return same;
}

/* A collective over all ranks has no peers, but has the links of its nodes and of a rail. */
static void hold_against_parts(const struct cm_inquiry *inquiry, struct cm_subject *whole)
{
    static const char *const rings[] = {"all_reduce", "all_gather", "reduce_scatter", NULL};
    const struct cm_observation *seen = whole->seen[0];
    const struct cm_past_launch *launch = cm_launch_of(whole);
    if (whole->state != CM_GOOD || !whole->leading || !launch->on_gpus || launch->imported ||
        seen->member_count != launch->seat_count || seen->source->size < LARGE_BYTES ||
        cm_find_name(seen->source->workload, rings) < 0)
        return;
    double rates[2] = {0}; /* in a node, and along a rail */
    for (const struct cm_test *t = inquiry->tests; t < inquiry->tests + inquiry->test_count; t++)
        for (int i = 0; t->field == CM_COLLECTIVE_FIELD && i < t->count; i++)
            if (is_part_of(t->subjects[i].seen[0], seen))
                rates[t->first->nodes > 1] = fmax(rates[t->first->nodes > 1], t->subjects[i].usual);
    double slower = fmin(rates[0], rates[1]);
    if (slower > 0)
        hold(whole, (struct cm_bound){slower / 2, slower, CM_BY_PEERS});
}

static int by_margin(const void *left, const void *right)
{
    const struct cm_subject *a = *(void *const *)left, *b = *(void *const *)right;
    double one = a->rate / a->bound.reference, other = b->rate / b->bound.reference;
    return one != other ? (one > other) - (one < other) : (a > b) - (a < b);
}

/* Where most of those that are like their peers fail a bound, no one of them is the cause. */
static void blame_cluster(struct cm_inquiry *inquiry, struct cm_test *test)
{
    struct cm_list under = {0}, seats = {0};
    int usual = 0;
    for (struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        bool counts = has_rate(s) && !s->successor && !s->under_peers;
        usual += counts;
        if (counts && s->state == CM_SLOW)
            cm_list_add(&under, s);
    }
    /* A lone collective over several nodes may have a culprit, which is looked for later. */
    bool lone = usual == 1 && test->field == CM_COLLECTIVE_FIELD && test->first->nodes > 1;
    if (under.count && 2 * under.count > usual && !lone) {
        qsort(under.items, under.count, sizeof(void *), by_margin);
        const struct cm_subject *middle = under.items[under.count / 2];
        const char *key = cm_phrase(inquiry, "cluster %s", test->first->source->family);
        bool ask = !cm_retests_so_far(inquiry, middle) &&
                   !cm_tally(inquiry->culprit_numbers, 0, "%s", key);
        for (int i = 0; i < under.count; i++) {
            struct cm_subject *s = under.items[i];
            s->explained = true;
            for (int member = 0; member < s->seen[0]->member_count; member++)
                cm_list_add(&seats, cm_member(s->seen[0], member));
            if (ask)
                cm_ask_again(inquiry, s);
        }
        const char *who = cm_phrase(inquiry, "the cluster, with %d of %d results under the limit,",
                                    under.count, usual);
        cm_accuse(inquiry, &(struct cm_charge){
                               CM_CLUSTER_FINDING, .text = who, .subject = middle, .key = key,
                               .seats = (const struct cm_seat *const *)seats.items,
                               .seat_count = seats.count, .exclusion = CM_EXCLUDE_NONE});
    }
    free(under.items);
    free(seats.items);
}

void cm_hold_against_bounds(struct cm_inquiry *inquiry)
{
    hold_floors(inquiry);
    if (inquiry->criteria->baseline)
        hold_baseline(inquiry);
    for (struct cm_test *test = inquiry->tests; test < inquiry->tests + inquiry->test_count;
         test++) {
        for (int i = 0; test->field == CM_COLLECTIVE_FIELD && i < test->count; i++)
            hold_against_parts(inquiry, &test->subjects[i]);
        blame_cluster(inquiry, test);
    }
}
