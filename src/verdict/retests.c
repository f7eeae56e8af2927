/* What the blaming has asked for, as cases that a live check can run. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include <stdlib.h>

static struct cm_case_notes *notes_of(const struct cm_inquiry *inquiry,
                                      const struct cm_subject *subject)
{
    return &inquiry->cases[inquiry->cases[subject->seen[0]->source->number].original->number];
}

void cm_ask_again(struct cm_inquiry *inquiry, const struct cm_subject *subject)
{
    const struct cm_observation *seen = subject->seen[0];
    struct cm_case_notes *notes = notes_of(inquiry, subject);
    notes->wanted = true;
    if (notes->original->in_groups)
        return;
    cm_list_add(&notes->suspects, seen->ends[0]);
    if (notes->original->in_pairs)
        cm_list_add(&notes->suspects, seen->ends[1]);
}

void cm_ask_pair(struct cm_inquiry *inquiry, const struct cm_subject *subject,
                 const struct cm_seat *one, const struct cm_seat *other)
{
    notes_of(inquiry, subject)->wanted = true;
    cm_list_add(&notes_of(inquiry, subject)->partners, one);
    cm_list_add(&notes_of(inquiry, subject)->partners, other);
}

/* A resumed run may have other ranks there, or other nodes. -1 if it is not there. */
static int rank_now(const struct cm_past_launch *now, const struct cm_seat *then)
{
    for (int i = 0; then->launch != now && i < now->seat_count; i++)
        if (now->seats[i].host == then->host && now->seats[i].local_rank == then->local_rank)
            return i;
    return then->launch == now ? (int)(then - now->seats) : -1;
}

static int by_round(const void *left, const void *right)
{
    const struct cm_retest_pair *a = left, *b = right;
    return a->round != b->round ? a->round - b->round : a->source - b->source;
}

/* Each pair goes into the first round that has room for both its ends. */
static void plan_pairs(const struct cm_past_launch *now, const struct cm_case_notes *notes,
                       struct cm_retest *retest)
{
    /* By seat and round: one more than the partner's seat. */
    int(*partners)[CM_RETEST_ROUNDS] = cm_allocate(now->seat_count, sizeof *partners);
    int count = notes->suspects.count + notes->partners.count;
    retest->pairs = cm_allocate(count / 2, sizeof *retest->pairs);
    for (int i = 0; i < count; i += 2) {
        void *const *ends = i < notes->suspects.count
                                ? notes->suspects.items + i
                                : notes->partners.items + (i - notes->suspects.count);
        int a = rank_now(now, ends[0]), b = rank_now(now, ends[1]), round = -1;
        bool there = a < 0 || b < 0;
        for (int r = CM_RETEST_ROUNDS - 1; r >= 0 && !there; r--) {
            there = partners[a][r] == b + 1;
            round = partners[a][r] || partners[b][r] ? round : r;
        }
        if (there || round < 0)
            continue;
        partners[a][round] = b + 1;
        partners[b][round] = a + 1;
        retest->pairs[retest->count++] = (struct cm_retest_pair){
            round, now->seats[a < b ? a : b].rank, now->seats[a < b ? b : a].rank};
    }
    qsort(retest->pairs, retest->count, sizeof *retest->pairs, by_round);
    free(partners);
}

static bool has_suspect(const struct cm_past_launch *now, const struct cm_case_notes *notes)
{
    for (int i = 0; i < notes->suspects.count; i++)
        if (rank_now(now, notes->suspects.items[i]) >= 0)
            return true;
    return false;
}

int cm_retests_so_far(const struct cm_inquiry *inquiry, const struct cm_subject *subject)
{
    return inquiry->cases[notes_of(inquiry, subject)->first].retests;
}

/* Slices that share an allowance take it in turn. */
static bool may_retest(const struct cm_inquiry *inquiry, const struct cm_case_notes *notes)
{
    for (const struct cm_case_notes *other = inquiry->cases; other < notes; other++)
        if (other->wanted && other->first == notes->first)
            return false;
    return inquiry->cases[notes->first].retests < CM_MOST_RETESTS;
}

void cm_plan_retests(struct cm_inquiry *inquiry, struct cm_judgement *judgement)
{
    const struct cm_evidence *evidence = inquiry->evidence;
    if (evidence->runs != 1 || !evidence->launches.count)
        return;
    const struct cm_past_launch *now = evidence->launches.items[evidence->launches.count - 1];
    judgement->retests = cm_allocate(evidence->cases.count, sizeof *judgement->retests);
    for (int i = 0; i < evidence->cases.count; i++) {
        const struct cm_case_notes *notes = &inquiry->cases[i];
        const struct cm_past_case *c = notes->original;
        if (!notes->wanted || !may_retest(inquiry, notes))
            continue;
        struct cm_retest retest = {c->index};
        if (c->in_pairs)
            plan_pairs(now, notes, &retest);
        if (c->in_pairs ? retest.count > 0 : c->in_groups || has_suspect(now, notes))
            judgement->retests[judgement->retest_count++] = retest;
        else
            free(retest.pairs);
    }
}
