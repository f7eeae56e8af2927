/*
 * Whether a switch explains bad pairs. Each may be at fault for all that crosses it, for its
 * uplinks alone, for what turns round in it, or on one rail; and a rail may be, everywhere.
 */
#include "config.h"

#include "src/verdict/fabric.h"

#include <clustermark/pattern.h>

#include <stdlib.h>
#include <string.h>

enum { DEEPEST = 12 };
/* After these come the rails. */
enum way { THROUGH, UPLINKS, ACROSS, RAILS };

struct tally {
    int bad, alibis, unclear;
    double level, usual; /* sums over the bad */
    uint64_t digest;     /* of which they are */
    int common[2];       /* the hosts that are in all of them, or -1 */
};

struct box {
    char *name; /* with those above it; the first has none, and is above all */
    int hosts;
    uint64_t digest; /* of which they are */
};

struct path {
    int depth, boxes[DEEPEST];
};

struct network {
    struct cm_fabric *fabric;
    struct cm_list boxes;
    struct path *paths; /* by host */
    int ways;
    struct tally *tallies; /* by box, then by way */
};

static void add_box(struct network *network, json_t *numbers, int host, const char *name,
                    int length)
{
    int number = cm_tally(numbers, 0, "%.*s", length, name);
    if (!number || !network->boxes.items) {
        struct box *made = cm_allocate(1, sizeof *made);
        made->name = cm_format("%.*s", length, name);
        cm_list_add(&network->boxes, made);
        number = cm_tally(numbers, network->boxes.count, "%s", made->name);
    }
    struct box *box = network->boxes.items[number - 1];
    box->hosts++;
    box->digest += cm_hash(1, host);
    network->paths[host].boxes[network->paths[host].depth++] = number - 1;
}

static void find_paths(struct network *network)
{
    const struct cm_fabric *fabric = network->fabric;
    json_t *numbers = json_object();
    for (int i = 0; i < fabric->hosts * fabric->stride; i++) {
        const struct cm_seat *seat = fabric->terminals[i].seat;
        if (!seat || network->paths[seat->host].depth)
            continue;
        add_box(network, numbers, seat->host, "", 0);
        for (int at = 0; seat->switches[at] && network->paths[seat->host].depth < DEEPEST; at++)
            if (seat->switches[at + 1] == '.' || !seat->switches[at + 1])
                add_box(network, numbers, seat->host, seat->switches, at + 1);
    }
    json_decref(numbers);
}

/* The tallies that a pair counts in. Gives their number. */
static int tallies_of(const struct network *network, const struct cm_subject *pair, int *found)
{
    const struct cm_seat *const *ends = pair->seen[0]->ends;
    const struct path *paths[] = {&network->paths[ends[0]->host], &network->paths[ends[1]->host]};
    bool on_rail = ends[0]->local_rank == ends[1]->local_rank && network->fabric->stride > 1;
    int rail = RAILS + ends[0]->local_rank, shared = 1, count = 0;
    while (shared < paths[0]->depth && shared < paths[1]->depth &&
           paths[0]->boxes[shared] == paths[1]->boxes[shared])
        shared++;
    if (on_rail)
        found[count++] = rail;
    for (int end = 0; end < 2; end++) {
        for (int level = end || shared == 1 ? shared : shared - 1; level < paths[end]->depth;
             level++) {
            int first = paths[end]->boxes[level] * network->ways;
            found[count++] = first + THROUGH;
            if (level >= shared || shared < paths[0]->depth)
                found[count++] = first + (level >= shared ? UPLINKS : ACROSS);
            if (on_rail)
                found[count++] = first + rail;
        }
    }
    return count;
}

static void count_bad(struct tally *tally, const struct cm_subject *pair, int index)
{
    const struct cm_seat *const *ends = pair->seen[0]->ends;
    for (int i = 0; i < 2; i++) {
        bool stays = tally->common[i] == ends[0]->host || tally->common[i] == ends[1]->host;
        tally->common[i] = !tally->bad ? ends[i]->host : stays ? tally->common[i] : -1;
    }
    tally->bad++;
    tally->level += pair->level;
    tally->usual += pair->usual;
    tally->digest += cm_hash(2, index);
}

static void count_pairs(const struct network *network)
{
    const struct cm_test *test = network->fabric->test;
    memset(network->tallies, 0,
           (size_t)network->boxes.count * network->ways * sizeof(struct tally));
    for (int good = 0; good < 2; good++) {
        for (int i = 0; i < test->count; i++) {
            const struct cm_subject *pair = &test->subjects[i];
            if (good ? pair->state != CM_GOOD || pair->successor : !cm_is_open(pair))
                continue;
            int found[6 * DEEPEST + 1];
            for (int j = tallies_of(network, pair, found); j-- > 0;) {
                struct tally *t = &network->tallies[found[j]];
                if (!good)
                    count_bad(t, pair, i);
                else if (t->bad && cm_is_alibi(pair, t->level / t->bad, t->usual / t->bad))
                    t->alibis++;
                else
                    t->unclear++;
            }
        }
    }
}

/*
 * A host that is in all the bad pairs explains them better. But where a switch has two, and all
 * that leaves it is as slow, their one pair is all that can show it.
 */
static bool is_suspect(const struct network *network, int index)
{
    const struct tally *tally = &network->tallies[index];
    const struct box *box = network->boxes.items[index / network->ways];
    bool lone = tally->common[0] >= 0 && tally->common[1] >= 0 && box->hosts == 2 &&
                tally->unclear &&
                box->digest == cm_hash(1, tally->common[0]) + cm_hash(1, tally->common[1]);
    return cm_outweighs(tally->bad, tally->alibis) && box->hosts > 1 &&
           (lone || (tally->common[0] < 0 && tally->common[1] < 0));
}

/* The one that explains the most; of equals, the lowest. -1 if none does. */
static int best_suspect(const struct network *network)
{
    int best = -1;
    for (int i = 0; i < network->boxes.count * network->ways; i++) {
        if (!network->tallies[i].bad || !is_suspect(network, i))
            continue;
        int more = best < 0 ? 1 : network->tallies[i].bad - network->tallies[best].bad;
        if (more > 0 || (more == 0 && i / network->ways > best / network->ways))
            best = i;
    }
    return best;
}

static const char *doubt_of(const struct network *network, int index)
{
    struct cm_inquiry *inquiry = network->fabric->inquiry;
    const struct tally *tally = &network->tallies[index];
    const struct box *box = network->boxes.items[index / network->ways];
    if (index < network->ways)
        return "the evidence cannot tell its switches from a fault that every node has on this "
               "rail";
    for (int i = network->ways; i < network->boxes.count * network->ways; i++) {
        const struct box *other = network->boxes.items[i / network->ways];
        if (network->tallies[i].digest == tally->digest && other->digest != box->digest &&
            is_suspect(network, i))
            return cm_phrase(inquiry, "the same pairs cross %s, so the evidence cannot tell which",
                             other->name);
    }
    return tally->unclear <= tally->bad ? NULL
                                        : "the pairs that leave it have no faster peers, so the "
                                          "evidence cannot tell it from "
                                          "its nodes' own links in an oversubscribed fabric";
}

static void find_seats(const struct network *network, int box, int rail, struct cm_list *seats)
{
    const struct cm_fabric *fabric = network->fabric;
    for (int i = 0; i < fabric->hosts * fabric->stride; i++) {
        const struct cm_seat *seat = fabric->terminals[i].seat;
        const struct path *path = &network->paths[i / fabric->stride];
        for (int level = 0; seat && level < path->depth; level++)
            if (path->boxes[level] == box && (rail < 0 || seat->local_rank == rail))
                cm_list_add(seats, seat);
    }
}

static void blame(const struct network *network, int index)
{
    struct cm_fabric *fabric = network->fabric;
    struct cm_inquiry *inquiry = fabric->inquiry;
    const struct box *box = network->boxes.items[index / network->ways];
    int way = index % network->ways;
    struct cm_charge charge = {CM_SWITCH_FINDING, .doubt = doubt_of(network, index),
                               .switches = cm_phrase(inquiry, "%s", box->name)};
    for (int i = 0; i < fabric->test->count; i++) {
        struct cm_subject *pair = &fabric->test->subjects[i];
        int found[6 * DEEPEST + 1];
        for (int j = cm_is_open(pair) ? tallies_of(network, pair, found) : 0; j-- > 0;) {
            if (found[j] == index) {
                charge.subject = cm_clearer(charge.subject, pair);
                cm_sample_again(fabric, pair);
                pair->explained = true;
            }
        }
    }
    const char *rail = way >= RAILS ? cm_phrase(inquiry, "rail %d", way - RAILS) : "";
    charge.key = *box->name
                     ? cm_phrase(inquiry, "%s%sswitch %s", rail, *rail ? " of " : "", box->name)
                     : rail;
    charge.text = cm_phrase(inquiry, "%s, in %d pairs %s,", charge.key, network->tallies[index].bad,
                            way == UPLINKS ? "that leave it" : "that cross it");
    struct cm_list seats = {0};
    find_seats(network, index / network->ways, way - RAILS, &seats);
    charge.seats = (const struct cm_seat *const *)seats.items;
    charge.seat_count = seats.count;
    charge.exclusion = box->hosts < fabric->test->hosts ? CM_EXCLUDE_ALL : CM_EXCLUDE_NONE;
    cm_accuse(inquiry, &charge);
    free(seats.items);
}

void cm_blame_switches(struct cm_fabric *fabric)
{
    struct network network = {fabric, .paths = cm_allocate(fabric->hosts, sizeof(struct path)),
                              .ways = RAILS + fabric->stride};
    find_paths(&network);
    network.tallies = cm_allocate((size_t)network.boxes.count * network.ways, sizeof(struct tally));
    for (;;) {
        count_pairs(&network);
        int best = best_suspect(&network);
        if (best < 0)
            break;
        blame(&network, best);
    }
    for (int i = 0; i < network.boxes.count; i++) {
        free(((struct box *)network.boxes.items[i])->name);
        free(network.boxes.items[i]);
    }
    free(network.boxes.items);
    free(network.tallies);
    free(network.paths);
}
