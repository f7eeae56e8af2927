/* Slow GPUs, wrong results and odd checksums. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* The subjects of one node in one run. */
static void blame_node(struct cm_inquiry *inquiry, struct cm_subject *first, int count)
{
    struct cm_list seats = {0};
    const struct cm_subject *clearest = NULL;
    for (struct cm_subject *s = first; s < first + count; s++) {
        if (cm_is_open(s) && s->state == CM_SLOW) {
            cm_list_add(&seats, s->seen[0]->ends[0]);
            clearest = cm_clearer(clearest, s);
        }
    }
    bool all = seats.count == count && count > 1;
    if (all) {
        struct cm_charge charge = cm_node_charge(inquiry, &seats);
        charge.text = cm_phrase(inquiry, "%s, on all its %d %s,", charge.text, count,
                                cm_launch_of(first)->on_gpus ? "GPUs" : "ranks");
        charge.subject = clearest;
        cm_accuse(inquiry, &charge)->all_devices = true;
    }
    for (struct cm_subject *s = first; s < first + count; s++) {
        if (!cm_is_open(s))
            continue;
        if (cm_needs_retest(s))
            cm_ask_again(inquiry, s);
        struct cm_charge charge = cm_gpu_charge(inquiry, s->seen[0]->ends);
        charge.subject = s;
        cm_accuse(inquiry, &charge);
    }
    free(seats.items);
}

/* Hardware does not go wrong everywhere at once. */
static void blame_software(struct cm_inquiry *inquiry, struct cm_test *test)
{
    int wrong = 0, results = 0;
    struct cm_subject *end = test->subjects + test->count;
    for (const struct cm_subject *s = test->subjects; s < end; s++) {
        wrong += !s->successor && s->state == CM_CORRUPT;
        results += !s->successor;
    }
    for (struct cm_subject *s = test->subjects; wrong > 1 && wrong == results && s < end; s++) {
        if (s->successor)
            continue;
        s->explained = true;
        cm_accuse(inquiry, &(struct cm_charge){CM_CLUSTER_FINDING, .key = test->label,
                                               .text = "every rank", .subject = s,
                                               .doubt = "the cause may be a library or the driver",
                                               .seats = s->seen[0]->ends, .seat_count = 1,
                                               .exclusion = CM_EXCLUDE_NONE, .gathers = true});
    }
}

/* A GPU on which a case fails, while its peers run it, is not merely untested. */
static void blame_failures(struct cm_inquiry *inquiry, struct cm_test *test)
{
    for (struct cm_subject *s = test->subjects; s < test->subjects + test->count; s++) {
        for (int i = 0; i < s->seen_count && !s->successor; i++) {
            const struct cm_observation *seen = s->seen[i];
            if (seen->status != CM_FAILED || !inquiry->cases[seen->source->number].has_figure)
                continue;
            struct cm_charge charge = cm_gpu_charge(inquiry, seen->ends);
            charge.basis = CM_BY_INVENTORY;
            charge.test = test->label;
            charge.text = cm_phrase(inquiry, "%s could not run %s, as its peers did: %s",
                                    charge.text, test->label, seen->reason);
            cm_accuse(inquiry, &charge);
            s->explained = test->failed = true;
        }
    }
}

static bool is_same_node(const struct cm_subject *a, const struct cm_subject *b)
{
    return cm_launch_of(a)->run == cm_launch_of(b)->run &&
           a->seen[0]->ends[0]->host == b->seen[0]->ends[0]->host;
}

void cm_blame_devices(struct cm_inquiry *inquiry)
{
    for (struct cm_test *test = inquiry->tests; test < inquiry->tests + inquiry->test_count;
         test++) {
        if (test->first->shape != CM_DEVICE_SHAPE)
            continue;
        blame_software(inquiry, test);
        blame_failures(inquiry, test);
        for (int first = 0, end = 0; first < test->count; first = end) {
            while (end < test->count && is_same_node(&test->subjects[first], &test->subjects[end]))
                end++;
            blame_node(inquiry, test->subjects + first, end - first);
        }
    }
}

struct vote {
    const struct cm_observation *seen;
    struct cm_subject *subject;
};

static int compare_pools(const struct vote *a, const struct vote *b)
{
    const char *one = a->seen->source->inputs, *other = b->seen->source->inputs;
    int order = one == other ? 0 : strcmp(one, other);
    return order ? order : strcmp(a->seen->checksum->peers, b->seen->checksum->peers);
}

static int compare_sums(const struct vote *a, const struct vote *b)
{
    return strcmp(a->seen->checksum->checksum, b->seen->checksum->checksum);
}

static int compare_voters(const struct vote *a, const struct vote *b)
{
    const struct cm_seat *one = a->seen->ends[0], *other = b->seen->ends[0];
    return one->host != other->host ? one->host - other->host : one->local_rank - other->local_rank;
}

static int by_vote(const void *left, const void *right)
{
    const struct vote *a = left, *b = right;
    int order = compare_pools(a, b);
    order = order ? order : compare_sums(a, b);
    order = order ? order : compare_voters(a, b);
    return order ? order : (a->seen > b->seen) - (a->seen < b->seen);
}

static struct cm_charge odd_sum(struct cm_inquiry *inquiry, const struct vote *vote)
{
    struct cm_charge charge = cm_gpu_charge(inquiry, vote->seen->ends);
    charge.basis = CM_BY_CHECKSUM;
    charge.test = vote->subject->test->label;
    vote->subject->test->failed = true;
    return charge;
}

static void report_tie(struct cm_inquiry *inquiry, const struct vote *votes, int count, int voters)
{
    for (const struct vote *vote = votes; vote < votes + count; vote++) {
        struct cm_charge charge = odd_sum(inquiry, vote);
        charge.kind = voters > 2 ? CM_CLUSTER_FINDING : CM_GPU_FINDING;
        charge.exclusion = voters > 2 ? CM_EXCLUDE_NONE : CM_EXCLUDE_ALL;
        charge.key = cm_phrase(inquiry, "checksums %d %d", votes->seen->ends[0]->host, voters);
        charge.text = cm_phrase(inquiry, "%d GPUs gave different checksums for the same %s", voters,
                                charge.test);
        charge.doubt = "no checksum has a majority, so the evidence cannot tell which GPU is wrong";
        charge.gathers = true;
        cm_accuse(inquiry, &charge);
    }
}

/* Those that must agree, in the order of their checksums. A GPU has one vote for each that it gave.
 */
static void count_votes(struct cm_inquiry *inquiry, const struct vote *votes, int count)
{
    const struct vote *winner = votes;
    int voters = 0, most = 0;
    for (int i = 0, backers = 0; i < count; i++) {
        bool same = i && compare_sums(&votes[i - 1], &votes[i]) == 0;
        bool fresh = !same || compare_voters(&votes[i - 1], &votes[i]);
        backers = (same ? backers : 0) + fresh;
        voters += fresh;
        winner = backers > most ? &votes[i] : winner;
        most = backers > most ? backers : most;
    }
    if (most < voters && 2 * most <= voters) {
        report_tie(inquiry, votes, count, voters);
        return;
    }
    for (const struct vote *vote = votes; vote < votes + count; vote++) {
        vote->subject->test->bases |= (unsigned)(voters > 1) << CM_BY_CHECKSUM;
        if (compare_sums(vote, winner) == 0)
            continue;
        struct cm_charge charge = odd_sum(inquiry, vote);
        charge.text = cm_phrase(inquiry, "%s gave the checksum %s in %s, where %d peers gave %s",
                                charge.text, vote->seen->checksum->checksum, charge.test, most,
                                winner->seen->checksum->checksum);
        cm_accuse(inquiry, &charge);
    }
}

/* A GPU that disagrees with itself needs no peer. */
static void blame_changes(struct cm_inquiry *inquiry, const struct vote *vote)
{
    const struct cm_checksum_row *row = vote->seen->checksum;
    struct cm_charge charge = odd_sum(inquiry, vote);
    charge.text = cm_phrase(inquiry,
                            "%s gave other bits for the same inputs in %" PRId64 " of %" PRId64
                            " iterations of %s",
                            charge.text, row->mismatches, row->iterations, charge.test);
    cm_accuse(inquiry, &charge);
}

void cm_blame_checksums(struct cm_inquiry *inquiry)
{
    struct vote *votes = cm_allocate(inquiry->evidence->observation_count, sizeof *votes);
    int count = 0;
    for (struct cm_subject *s = inquiry->subjects; s < inquiry->subjects + inquiry->subject_count;
         s++) {
        for (int i = 0; i < s->seen_count && !s->successor; i++) {
            const struct cm_checksum_row *row = s->seen[i]->checksum;
            votes[count] = (struct vote){s->seen[i], s};
            if (row && row->mismatches > 0)
                blame_changes(inquiry, &votes[count]);
            else if (row && *row->peers && s->state != CM_CORRUPT)
                count++;
        }
    }
    qsort(votes, count, sizeof *votes, by_vote);
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_pools(&votes[first], &votes[end]) == 0)
            end++;
        count_votes(inquiry, votes + first, end - first);
    }
    free(votes);
}
