/* Slow and wrong collectives: of a node, of a rail, or of all. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include <stdlib.h>

/* Whether one of its ranks had a fault then that could explain it, and has been tested since. */
static bool predates_repair(const struct cm_inquiry *inquiry, const struct cm_subject *subject)
{
    const struct cm_observation *seen = subject->seen[0];
    for (int i = 0; seen->nodes != 1 && i < seen->member_count; i++) {
        const struct cm_seat *seat = cm_member(seen, i);
        for (int j = 0; j < inquiry->repairs[seat->host].count; j++) {
            const struct cm_repair *repair = inquiry->repairs[seat->host].items[j];
            if ((repair->local_rank < 0 || repair->local_rank == seat->local_rank) &&
                (repair->of_wrong || subject->state != CM_CORRUPT) &&
                cm_is_later(repair->by, seat->launch) && !cm_is_later(repair->found, seat->launch))
                return true;
        }
    }
    return false;
}

/* A repair may be why it was slow, but does not show that a promised figure is now met. */
static void set_aside(struct cm_inquiry *inquiry, struct cm_subject *subject)
{
    struct cm_test *test = subject->test;
    subject->successor = cm_launch_of(subject);
    cm_add_clause(&test->notes, "a bad result from before a repair is set aside");
    if (!subject->under_floor)
        return;
    const char *text = cm_phrase(
        inquiry, "%s was under its floor before a repair, and has not run on those nodes since",
        test->label);
    test->has_gaps = true;
    cm_accuse(inquiry,
              &(struct cm_charge){CM_UNTESTED_FINDING, CM_BY_CRITERIA, text, text,
                                  .test = test->label, .seats = subject->seen[0]->members,
                                  .seat_count = subject->seen[0]->member_count, .gathers = true});
}

/* A sampled scan may have missed the pair that slows a rail, so its ring's pairs are tried. */
static void scan_ring(struct cm_inquiry *inquiry, const struct cm_observation *ring)
{
    for (const struct cm_test *t = inquiry->tests; t < inquiry->tests + inquiry->test_count; t++) {
        if (!t->first->source->sampled || t->first->nodes != 2)
            continue;
        for (int i = 0; i < ring->member_count; i++)
            cm_ask_pair(inquiry, t->subjects, cm_member(ring, i),
                        cm_member(ring, (i + 1) % ring->member_count));
        return;
    }
}

static void blame_group(struct cm_inquiry *inquiry, struct cm_subject *subject)
{
    const struct cm_observation *seen = subject->seen[0];
    struct cm_list seats = {0};
    bool one_host = seen->member_count, one_rail = seen->member_count > 1;
    for (int i = 0; i < seen->member_count; i++) {
        cm_list_add(&seats, cm_member(seen, i));
        one_host &= cm_member(seen, i)->host == seen->ends[0]->host;
        one_rail &= cm_member(seen, i)->local_rank == seen->ends[0]->local_rank;
    }
    struct cm_charge charge = {
        CM_CLUSTER_FINDING,
        .text = seen->member_count ? "a group of nodes" : cm_launch_of(subject)->origin,
        .doubt = "no GPU, node or link explains it, so the evidence cannot tell which is at fault",
        .seats = (const struct cm_seat *const *)seats.items,
        .seat_count = seats.count,
        .exclusion = CM_EXCLUDE_NONE,
    };
    if (one_host)
        charge = cm_node_charge(inquiry, &seats);
    else if (seen->member_count && seen->member_count == cm_launch_of(subject)->seat_count)
        charge.text = "the cluster";
    else if (one_rail)
        charge.text = cm_phrase(inquiry, "rail %d", seen->ends[0]->local_rank);
    if (!one_host)
        charge.key = cm_phrase(inquiry, "group %d %d %d", cm_launch_of(subject)->run,
                               seen->member_count, seen->ends[0] ? seen->ends[0]->rank : -1);
    charge.subject = subject;
    cm_accuse(inquiry, &charge);
    if (cm_needs_retest(subject))
        cm_ask_again(inquiry, subject);
    if (cm_needs_retest(subject) && subject->tries == 1 && one_rail)
        scan_ring(inquiry, seen);
    free(seats.items);
}

/* It was not found bad, but says nothing of the nodes as they are now. */
static void mark_stale(struct cm_inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->subject_count; i++) {
        struct cm_subject *s = &inquiry->subjects[i];
        s->stale = s->seen[0]->shape == CM_GROUP_SHAPE && s->state == CM_GOOD &&
                   predates_repair(inquiry, s);
    }
}

/* Nodes go first, since one may explain a larger group. */
void cm_blame_groups(struct cm_inquiry *inquiry)
{
    struct cm_subject *end = inquiry->subjects + inquiry->subject_count;
    mark_stale(inquiry);
    for (int wide = 0; wide < 2; wide++) {
        for (struct cm_subject *s = inquiry->subjects; s < end; s++) {
            const struct cm_observation *seen = s->seen[0];
            if (seen->shape != CM_GROUP_SHAPE || (seen->nodes != 1) != wide || !cm_is_open(s))
                continue;
            if (predates_repair(inquiry, s))
                set_aside(inquiry, s);
            else if (!cm_explain(inquiry, s))
                blame_group(inquiry, s);
        }
    }
}
