/*
 * Where bad pairs point. The largest thing that only bad pairs cross is blamed: a switch, a node,
 * one rank's way out, and else the pair's own link.
 */
#include "config.h"

#include "src/verdict/fabric.h"

#include <stdlib.h>
#include <string.h>

/* Rates nearer than this are not told apart. */
#define GAP 1.12
enum { PARTNERS = 2, CONTROLS = 5 };

static struct cm_terminal *terminal_of(const struct cm_fabric *fabric,
                                       const struct cm_subject *pair, int end)
{
    const struct cm_seat *seat = pair->seen[0]->ends[end];
    return &fabric->terminals[(size_t)seat->host * fabric->stride + seat->local_rank];
}

static struct cm_terminal *other_end(const struct cm_fabric *fabric, const struct cm_subject *pair,
                                     const struct cm_terminal *own)
{
    return terminal_of(fabric, pair, terminal_of(fabric, pair, 0) == own);
}

/* One that passed and is hardly faster may have the same fault: on a slower path, or barely. */
bool cm_is_alibi(const struct cm_subject *pair, double slow_level, double slow_usual)
{
    bool alike = pair->level < GAP * slow_level && GAP * pair->level < slow_usual;
    return pair->state == CM_GOOD && !pair->successor && !alike;
}

static bool has_alibi(const struct cm_terminal *end, const struct cm_subject *bad)
{
    for (int i = 0; end->good && i < end->pairs.count; i++)
        if (cm_is_alibi(end->pairs.items[i], bad->level, bad->usual))
            return true;
    return false;
}

/* What came before a fault, or before its repair, says nothing of the present. */
static void drop_history(struct cm_inquiry *inquiry, const struct cm_terminal *end)
{
    struct cm_subject **pairs = (struct cm_subject **)end->pairs.items;
    for (int first = 0, last = 0; first < end->pairs.count; first = last) {
        const struct cm_past_launch *then = cm_launch_of(pairs[first]), *repair = NULL;
        bool all_bad = true;
        for (; last < end->pairs.count && cm_launch_of(pairs[last])->run == then->run; last++)
            all_bad &= cm_is_bad(pairs[last]);
        for (int i = 0; all_bad && last - first >= PARTNERS && i < end->pairs.count; i++) {
            if (pairs[i]->state == CM_GOOD && cm_is_later(cm_launch_of(pairs[i]), then))
                repair = cm_launch_of(pairs[i]);
            else if (pairs[i]->state == CM_GOOD && cm_is_later(then, cm_launch_of(pairs[i])))
                pairs[i]->successor = then;
        }
        for (int i = first; repair && i < last; i++) {
            pairs[i]->successor = repair;
            cm_note_repair(inquiry, pairs[i], end->seat);
        }
    }
}

static struct cm_fabric open_fabric(struct cm_inquiry *inquiry, struct cm_test *test)
{
    struct cm_fabric fabric = {inquiry, test, inquiry->evidence->host_names.count, 1};
    struct cm_subject *last = test->subjects + test->count;
    for (const struct cm_subject *s = test->subjects; s < last; s++)
        for (int end = 0; end < 2; end++)
            if (s->seen[0]->ends[end]->local_rank >= fabric.stride)
                fabric.stride = s->seen[0]->ends[end]->local_rank + 1;
    fabric.terminals = cm_allocate((size_t)fabric.hosts * fabric.stride, sizeof *fabric.terminals);
    for (const struct cm_subject *s = test->subjects; s < last; s++) {
        for (int end = 0; end < 2 && s->state != CM_UNTESTED; end++) {
            struct cm_terminal *terminal = terminal_of(&fabric, s, end);
            if (!terminal->seat || !s->successor)
                terminal->seat = s->seen[0]->ends[end];
            terminal->good += s->state == CM_GOOD;
            cm_list_add(&terminal->pairs, s);
        }
    }
    for (int i = 0; inquiry->evidence->runs > 1 && i < fabric.hosts * fabric.stride; i++)
        drop_history(inquiry, &fabric.terminals[i]);
    return fabric;
}

void cm_sample_again(struct cm_fabric *fabric, const struct cm_subject *pair)
{
    struct cm_terminal *one = terminal_of(fabric, pair, 0), *other = terminal_of(fabric, pair, 1);
    if (one->asked >= PARTNERS || other->asked >= PARTNERS)
        return;
    one->asked++;
    other->asked++;
    if (cm_needs_retest(pair)) {
        cm_ask_again(fabric->inquiry, pair);
        fabric->asked = pair;
    }
}

/* Bad with two or more partners that passed with others, and good with next to none. */
static bool is_at_fault(const struct cm_fabric *fabric, const struct cm_terminal *end)
{
    const struct cm_terminal *partner = NULL;
    double level = 0, usual = 0;
    int bad = 0, alibis = 0;
    bool several = false;
    for (int i = 0; i < end->pairs.count; i++) {
        const struct cm_subject *pair = end->pairs.items[i];
        const struct cm_terminal *other = other_end(fabric, pair, end);
        if (!cm_is_open(pair) || !has_alibi(other, pair))
            continue;
        several |= partner && partner != other;
        partner = other;
        level += pair->level;
        usual += pair->usual;
        bad++;
    }
    for (int i = 0; several && i < end->pairs.count; i++)
        alibis += cm_is_alibi(end->pairs.items[i], level / bad, usual / bad);
    return several && cm_outweighs(bad, alibis);
}

/* Explains its bad pairs, and gives the clearest of them and `clearest`. */
static const struct cm_subject *take_pairs(struct cm_fabric *fabric, struct cm_terminal *end,
                                           const struct cm_subject *clearest)
{
    for (int i = 0; i < end->pairs.count; i++) {
        struct cm_subject *pair = end->pairs.items[i];
        if (!cm_is_bad(pair) || pair->successor)
            continue;
        bool shared = other_end(fabric, pair, end)->blamed;
        if (!shared && !pair->explained)
            cm_sample_again(fabric, pair);
        if (!shared || !clearest)
            clearest = cm_clearer(clearest, pair);
        pair->explained = true;
    }
    return clearest;
}

/* No rank of a node has a partner in it that passed, where all its pairs are bad. */
static bool is_bad_within(const struct cm_fabric *fabric, const struct cm_terminal *ends)
{
    int bad = 0, good = 0;
    for (const struct cm_terminal *end = ends; end < ends + fabric->stride; end++) {
        for (int i = 0; i < end->pairs.count; i++) {
            const struct cm_subject *pair = end->pairs.items[i];
            bad += cm_is_open(pair);
            good += pair->state == CM_GOOD && !pair->successor;
        }
    }
    return fabric->test->first->nodes == 1 && bad > 2 && cm_outweighs(bad, good);
}

/* GPUs that are only partly joined by NVLink have, each, the same number of slower pairs. */
static void excuse_wiring(const struct cm_fabric *fabric, const struct cm_terminal *ends)
{
    int each = -1;
    for (const struct cm_terminal *end = ends; end < ends + fabric->stride; end++) {
        int slow = 0;
        for (int i = 0; i < end->pairs.count; i++) {
            const struct cm_subject *pair = end->pairs.items[i];
            slow += cm_is_open(pair) && pair->under_peers;
        }
        if (end->seat && (slow < 2 || !end->good || (each >= 0 && slow != each)))
            return;
        each = end->seat ? slow : each;
    }
    for (const struct cm_terminal *end = ends; end < ends + fabric->stride; end++) {
        for (int i = 0; i < end->pairs.count; i++) {
            struct cm_subject *pair = end->pairs.items[i];
            if (pair->under_peers && !pair->under_bound)
                pair->state = CM_GOOD;
        }
    }
    if (each > 0)
        cm_add_clause(&fabric->test->notes,
                      "each GPU of a node has %d slower pairs, which is taken for its wiring",
                      each);
}

static void blame_host(struct cm_fabric *fabric, struct cm_terminal *ends)
{
    struct cm_inquiry *inquiry = fabric->inquiry;
    struct cm_terminal *last = ends + fabric->stride;
    struct cm_list seats = {0};
    bool within = fabric->test->first->nodes == 1, all = true, inside = is_bad_within(fabric, ends);
    for (const struct cm_terminal *end = ends; end < last; end++) {
        all &= !end->seat || end->blamed || inside;
        if (end->seat)
            cm_list_add(&seats, end->seat);
    }
    const struct cm_subject *clearest = NULL;
    for (struct cm_terminal *end = ends; end < last; end++) {
        if (!end->seat || !(end->blamed || inside))
            continue;
        clearest = take_pairs(fabric, end, all ? clearest : NULL);
        if (all || !clearest)
            continue;
        struct cm_charge charge = (within ? cm_gpu_charge : cm_port_charge)(inquiry, &end->seat);
        charge.text = cm_phrase(inquiry, "%s, with all its partners,", charge.text);
        charge.subject = clearest;
        cm_accuse(inquiry, &charge);
    }
    if (all && clearest) {
        struct cm_charge charge = cm_node_charge(inquiry, &seats);
        charge.text = cm_phrase(inquiry, "%s, in all its pairs,", charge.text);
        charge.subject = clearest;
        cm_accuse(inquiry, &charge);
    }
    free(seats.items);
}

static bool have_met(const struct cm_fabric *fabric, const struct cm_terminal *one,
                     const struct cm_terminal *other)
{
    for (int i = 0; i < one->pairs.count; i++)
        if (other_end(fabric, one->pairs.items[i], one) == other)
            return true;
    return false;
}

/* Partners that passed, on a path as long as the bad pair's if there are any. */
static void try_partners(struct cm_fabric *fabric, const struct cm_subject *pair, int which,
                         bool doubted)
{
    const struct cm_terminal *end = terminal_of(fabric, pair, which);
    const struct cm_terminal *former = terminal_of(fabric, pair, !which);
    bool within = fabric->test->first->nodes == 1;
    bool near = end->seat->switches == former->seat->switches;
    int count = within ? fabric->stride : fabric->hosts, wanted = doubted ? PARTNERS : 1;
    for (int step = 0, start = fabric->turn; step < 2 * count && wanted; step++) {
        int index = (start + step) % count;
        const struct cm_terminal *other =
            &fabric->terminals[within ? end->seat->host * fabric->stride + index
                                      : index * fabric->stride + end->seat->local_rank];
        if (other == end || other == former || !other->good || other->blamed ||
            ((other->seat->switches == end->seat->switches) == near) != (step < count) ||
            (doubted && have_met(fabric, end, other)))
            continue;
        cm_ask_pair(fabric->inquiry, pair, end->seat, other->seat);
        fabric->asked = pair;
        fabric->turn = index + 1;
        wanted--;
    }
}

static void blame_link(struct cm_fabric *fabric, struct cm_subject *pair)
{
    struct cm_inquiry *inquiry = fabric->inquiry;
    const struct cm_observation *seen = pair->seen[0];
    const struct cm_seat *const *ends = seen->ends;
    const char *hosts[2];
    bool doubted[2];
    for (int i = 0; i < 2; i++) {
        hosts[i] = cm_host_of(inquiry->evidence, ends[i]->host);
        doubted[i] = !has_alibi(terminal_of(fabric, pair, i), pair);
        if (cm_needs_retest(pair) && (pair->tries == 1 || doubted[i]))
            try_partners(fabric, pair, i, doubted[i]);
    }
    if (cm_needs_retest(pair)) {
        cm_ask_again(inquiry, pair);
        fabric->asked = pair;
    }
    struct cm_charge charge = {CM_LINK_FINDING, .subject = pair, .seats = ends, .seat_count = 2,
                               .gathers = true};
    int first = strcmp(hosts[0], hosts[1]) > 0;
    if (ends[0]->host == ends[1]->host) {
        charge.text = cm_phrase(inquiry, "the link between local ranks %d and %d of %s",
                                ends[0]->local_rank, ends[1]->local_rank, hosts[0]);
    } else {
        charge.text = cm_phrase(inquiry, "the link between %s and %s", hosts[first], hosts[!first]);
        charge.exclusion = doubted[0] || doubted[1] ? CM_EXCLUDE_ALL : CM_EXCLUDE_ONE;
    }
    charge.key = charge.text;
    if (doubted[0] || doubted[1])
        charge.doubt = cm_phrase(inquiry,
                                 "%s passed with another partner, so the evidence cannot tell the "
                                 "link from %s",
                                 doubted[0] && doubted[1] ? "neither end" : "only one end",
                                 doubted[0] && doubted[1] ? "its ends" : "the other");
    cm_accuse(inquiry, &charge);
}

/* Healthy pairs beside the suspects show what the retest's own conditions do to a figure. */
static void add_controls(const struct cm_fabric *fabric)
{
    const struct cm_test *test = fabric->test;
    int step = test->count / (2 * CONTROLS) + 1, added = 0;
    for (int i = 0; i < test->count && added < CONTROLS; i++) {
        const struct cm_subject *s = &test->subjects[i];
        if (s->state != CM_GOOD || s->cleared || s->seen[0]->source->retest_of >= 0)
            continue;
        cm_ask_again(fabric->inquiry, s);
        added++;
        i += step - 1;
    }
}

void cm_blame_pairs(struct cm_inquiry *inquiry, struct cm_test *test)
{
    struct cm_subject *last = test->subjects + test->count;
    bool any = false;
    for (const struct cm_subject *s = test->subjects; s < last; s++)
        any |= cm_is_bad(s);
    if (!any)
        return;
    struct cm_fabric fabric = open_fabric(inquiry, test);
    int count = fabric.hosts * fabric.stride;
    for (int host = 0; test->first->nodes == 1 && host < fabric.hosts; host++)
        excuse_wiring(&fabric, &fabric.terminals[host * fabric.stride]);
    for (struct cm_subject *s = test->subjects; s < last; s++)
        if (cm_is_open(s))
            cm_explain(inquiry, s);
    if (test->first->nodes != 1)
        cm_blame_switches(&fabric);
    for (int i = 0; i < count; i++)
        fabric.terminals[i].blamed |= is_at_fault(&fabric, &fabric.terminals[i]);
    for (int host = 0; host < fabric.hosts; host++)
        blame_host(&fabric, &fabric.terminals[host * fabric.stride]);
    for (struct cm_subject *s = test->subjects; s < last; s++)
        if (cm_is_open(s))
            blame_link(&fabric, s);
    if (fabric.asked)
        add_controls(&fabric);
    for (int i = 0; i < count; i++)
        free(fabric.terminals[i].pairs.items);
    free(fabric.terminals);
}
