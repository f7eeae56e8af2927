#include "config.h"

#include "src/division/schedule.h"

#include "src/support/support.h"

#include <clustermark/pattern.h>

#include <stdlib.h>

/* With rounds=auto, a tournament longer than the first is cut down to the second. */
enum { LONGEST_AUTO = 32, SAMPLED_ROUNDS = 8 };
/* Every fifth pair is a probe. Five divides no usual count of GPUs, so the rails take turns. */
enum { PROBE_STRIDE = 5 };

static int ranks_of(const struct cm_nodes *nodes, int node)
{
    return nodes->first[node + 1] - nodes->first[node];
}

static int rank_at(const struct cm_nodes *nodes, int node, int local_rank)
{
    bool there =
        node != CM_NO_PARTNER && local_rank != CM_NO_PARTNER && local_rank < ranks_of(nodes, node);
    return there ? nodes->members[nodes->first[node] + local_rank] : CM_NO_PARTNER;
}

/* The rank of `other` that is on the same rail as this one of `node`. */
static int rail_mate(const struct cm_nodes *nodes, int node, int local_rank, int other)
{
    if (!nodes->rails || other == CM_NO_PARTNER)
        return rank_at(nodes, other, local_rank);
    for (int i = nodes->first[other]; i < nodes->first[other + 1]; i++)
        if (nodes->rails[i] == nodes->rails[nodes->first[node] + local_rank])
            return nodes->members[i];
    return CM_NO_PARTNER;
}

/* The numbers below `count` in a random order, to free. */
static int *shuffled(int count, uint64_t key)
{
    int *order = cm_allocate(count, sizeof *order);
    for (int i = 0; i < count; i++) {
        int j = (int)(cm_hash(key, i) % (uint64_t)(i + 1));
        order[i] = order[j];
        order[j] = i;
    }
    return order;
}

static int place_of(const int *order, int value)
{
    int place = 0;
    while (order[place] != value)
        place++;
    return place;
}

/* n - 1, or n where one of an odd number sits out each round. */
static int tournament_length(int players)
{
    return players < 2 ? 0 : players - 1 + players % 2;
}

/* Seats that add up to the round meet. The one left over meets the last seat, if there is one. */
static int opposite_seat(int players, int round, int seat)
{
    int length = tournament_length(players);
    if (seat == length)
        return (int)((int64_t)round * ((length + 1) / 2) % length);
    int opposite = (round - seat + length) % length;
    return opposite != seat ? opposite : length < players ? length : CM_NO_PARTNER;
}

/*
 * Neighbours (0 and 1, 2 and 3, ...) are seated to meet in the first round, and the couples at
 * random. So even a few rounds have both the shortest paths and a fair sample of the others.
 */
static int opponent(int players, int round, int player, uint64_t seed)
{
    int length = tournament_length(players), couples = players / 2;
    if (length == 0 || round >= length)
        return CM_NO_PARTNER;
    int *order = shuffled(couples, cm_hash(seed, players));
    int *seated = cm_allocate(players, sizeof *seated);
    seated[0] = players - 1;
    for (int i = 0; i < couples; i++) {
        seated[i + players % 2] = 2 * order[i];
        seated[players - 1 - i] = 2 * order[i] + 1;
    }
    int seat = opposite_seat(players, round, place_of(seated, player));
    int found = seat == CM_NO_PARTNER ? seat : seated[seat];
    free(seated);
    free(order);
    return found;
}

/* The length of the whole tournament within nodes, or of that between them. */
static int whole_length(const struct cm_schedule *schedule, enum cm_links links)
{
    const struct cm_nodes *nodes = schedule->nodes;
    int most = 0;
    for (int node = 0; node < nodes->count; node++)
        most = ranks_of(nodes, node) > most ? ranks_of(nodes, node) : most;
    if (schedule->links != CM_ALL_LINKS && schedule->links != links)
        return 0;
    return tournament_length(links == CM_NODE_LINKS ? most : nodes->count);
}

static int played_length(const struct cm_schedule *schedule, enum cm_links links)
{
    int whole = whole_length(schedule, links);
    if (schedule->rounds == CM_AUTO_ROUNDS)
        return whole <= LONGEST_AUTO ? whole : SAMPLED_ROUNDS;
    return schedule->rounds == CM_ALL_ROUNDS || whole < schedule->rounds ? whole : schedule->rounds;
}

static int scan_partner(const struct cm_schedule *schedule, int round, int node, int local_rank)
{
    const struct cm_nodes *nodes = schedule->nodes;
    int within = played_length(schedule, CM_NODE_LINKS);
    if (round < within)
        return rank_at(nodes, node,
                       opponent(ranks_of(nodes, node), round, local_rank, schedule->seed));
    return rail_mate(nodes, node, local_rank,
                     opponent(nodes->count, round - within, node, schedule->seed));
}

/* A bisection pairs nodes; or ranks, where there is one node. */
static int bisected(const struct cm_nodes *nodes)
{
    return nodes->count > 1 ? nodes->count : nodes->ranks;
}

/* Nodes under one switch are consecutive, so those half the list apart are furthest. */
static int across(const struct cm_schedule *schedule, int round, int own)
{
    int count = bisected(schedule->nodes), half = count / 2, shift = count - half;
    if (schedule->pairing == CM_WORST_PAIRING)
        return own < half ? own + shift : own >= shift ? own - shift : CM_NO_PARTNER;
    int *order = shuffled(count, cm_hash(schedule->seed, round));
    int place = place_of(order, own) ^ 1, found = place < count ? order[place] : CM_NO_PARTNER;
    free(order);
    return found;
}

int cm_schedule_rounds(const struct cm_schedule *schedule)
{
    if (schedule->nodes->ranks < 2)
        return 0;
    switch (schedule->kind) {
    case CM_SCAN:
        return played_length(schedule, CM_NODE_LINKS) + played_length(schedule, CM_RAIL_LINKS);
    case CM_BISECTION:
        return schedule->pairing == CM_WORST_PAIRING || bisected(schedule->nodes) == 2
                   ? 1
                   : schedule->rounds;
    case CM_PROBES:
        return 2;
    default:
        return 1;
    }
}

bool cm_schedule_is_sampled(const struct cm_schedule *schedule)
{
    return cm_schedule_rounds(schedule) <
           whole_length(schedule, CM_NODE_LINKS) + whole_length(schedule, CM_RAIL_LINKS);
}

int cm_schedule_partner(const struct cm_schedule *schedule, int round, int node, int local_rank)
{
    const struct cm_nodes *nodes = schedule->nodes;
    if (schedule->kind == CM_SCAN)
        return scan_partner(schedule, round, node, local_rank);
    if (schedule->kind == CM_BISECTION)
        return nodes->count > 1 ? rail_mate(nodes, node, local_rank, across(schedule, round, node))
                                : rank_at(nodes, node, across(schedule, round, local_rank));
    int rank = rank_at(nodes, node, local_rank), half = nodes->ranks / 2;
    if (rank >= 2 * half || (schedule->kind == CM_PROBES && rank % half % PROBE_STRIDE))
        return CM_NO_PARTNER;
    return rank < half ? rank + half : rank - half;
}
