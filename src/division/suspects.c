/*
 * Where the slow pairs point. A rank is suspect if it is slow with each of two or more partners,
 * and a node if all its ranks are. A slow pair that has neither as an end is a suspect link.
 */
#include "config.h"

#include "src/division/pairs.h"

#include "src/measure/statistics.h"
#include "src/support/hostlist.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_LISTED = 16 };
enum kind { NODE, RANK, LINK };
static const char *const kind_names[] = {"node", "rank", "link"};
/* Pairs within a node and pairs between nodes have no hardware in common, so are judged apart. */
enum { BETWEEN, WITHIN, SIDES };

struct suspect {
    enum kind kind;
    int side, ranks[2];
    char hosts[2][64];
    double pairs, share; /* its slow pairs, and the best one's rate over the usual */
};

/* The leader's. */
struct list {
    struct suspect worst[MOST_LISTED + 1];
    int listed;
    int64_t count;
    struct cm_words hosts;
};

static int side_of(const struct cm_pair_row *row)
{
    return row->hops == 0 ? WITHIN : BETWEEN;
}

static double share_of(const struct cm_pair_row *row, const double *usual_s)
{
    return usual_s[cm_hop_class(row->hops)] / row->time_s;
}

/* Noise makes some of a healthy pair's samples slow, but not even its best. */
static bool is_slow(const struct cm_pair_row *row, const double *usual_s)
{
    return share_of(row, usual_s) < CM_SLOW_SHARE &&
           row->time_min_s > usual_s[cm_hop_class(row->hops)];
}

/* Adds this rank, or its node if this is that node's first. Gives whether the rank is suspect. */
static bool judge_end(const struct cm_pairs *pairs, const double *usual_s, int side,
                      struct suspect *found, size_t *count)
{
    const struct cm_end *own = &pairs->job->divider->end;
    const struct cm_team *node = &pairs->job->placement->node;
    const struct cm_pair_row *met = pairs->met.data, *first = NULL;
    struct suspect end = {RANK, side, {own->rank, -1}};
    bool all_slow = true, several = false;
    cm_copy_text(end.hosts[0], sizeof end.hosts[0], own->host);
    for (size_t i = 0; i < pairs->met.count; i++) {
        if (!cm_pair_counts(pairs, &met[i]) || side_of(&met[i]) != side)
            continue;
        first = first ? first : &met[i];
        several |= met[i].source != first->source || met[i].destination != first->destination;
        all_slow &= is_slow(&met[i], usual_s);
        end.share = fmax(end.share, share_of(&met[i], usual_s));
        end.pairs++;
    }
    bool suspect = all_slow && several;
    double sums[] = {suspect, side == WITHIN ? end.pairs / 2 : end.pairs}, share = end.share;
    cm_team_sum(node, sums, CM_LENGTH(sums));
    cm_team_max(node, &share, 1);
    if (sums[0] == node->ranks) {
        end.kind = NODE;
        end.pairs = sums[1];
        end.share = share;
    }
    if (suspect && (end.kind == RANK || node->rank == 0))
        found[(*count)++] = end;
    return suspect;
}

/* `blamed` has, for each rank, a bit for each side on which it is suspect. */
static void judge_links(const struct cm_pairs *pairs, const double *usual_s,
                        const unsigned char *blamed, struct suspect *found, size_t *count)
{
    const struct cm_pair_row *met = pairs->met.data;
    for (size_t i = 0; i < pairs->met.count; i++) {
        const struct cm_pair_row *row = &met[i];
        if (row->source != pairs->job->team->rank || !cm_pair_counts(pairs, row) ||
            !is_slow(row, usual_s) ||
            (blamed[row->source] | blamed[row->destination]) >> side_of(row) & 1)
            continue;
        /* A pair that met in several rounds is one link. */
        struct suspect *link = found;
        while (link < found + *count && link->ranks[1] != row->destination)
            link++;
        if (link == found + *count)
            found[(*count)++] =
                (struct suspect){LINK, side_of(row), {(int)row->source, (int)row->destination}};
        cm_copy_text(link->hosts[0], sizeof link->hosts[0], row->source_host);
        cm_copy_text(link->hosts[1], sizeof link->hosts[1], row->destination_host);
        link->share = fmax(link->share, share_of(row, usual_s));
        link->pairs++;
    }
}

static bool goes_before(const struct suspect *a, const struct suspect *b)
{
    return a->kind != b->kind ? a->kind < b->kind : a->share < b->share;
}

static void add_to_list(void *context, int rank, const void *data, size_t bytes)
{
    (void)rank;
    struct list *list = context;
    const struct suspect *found = data;
    for (size_t i = 0; i < bytes / sizeof *found; i++) {
        int at = list->listed;
        for (; at > 0 && goes_before(&found[i], &list->worst[at - 1]); at--)
            list->worst[at] = list->worst[at - 1];
        list->worst[at] = found[i];
        list->listed += list->listed < MOST_LISTED;
        list->count++;
        if (found[i].kind != LINK)
            cm_words_add(&list->hosts, "%s", found[i].hosts[0]);
    }
}

static json_t *describe(struct suspect *suspect)
{
    json_t *hosts = json_array(), *ranks = json_array();
    for (int i = 0; i < (suspect->kind == LINK ? 2 : 1); i++) {
        cm_repair_utf8(suspect->hosts[i]);
        json_array_append_new(hosts, json_string(suspect->hosts[i]));
        if (suspect->kind != NODE)
            json_array_append_new(ranks, json_integer(suspect->ranks[i]));
    }
    return json_pack("{s:s, s:o, s:o, s:b, s:i, s:f}", "kind", kind_names[suspect->kind], "hosts",
                     hosts, "ranks", ranks, "within_node", suspect->side == WITHIN, "pairs",
                     (int)suspect->pairs, "share", suspect->share);
}

static json_t *metrics_of(struct list *list)
{
    json_t *worst = json_array();
    for (int i = 0; i < list->listed; i++)
        json_array_append_new(worst, describe(&list->worst[i]));
    char *hosts = cm_hosts_format(&list->hosts);
    cm_repair_utf8(hosts);
    json_t *metrics = json_pack("{s:o, s:I, s:s}", "slow", worst, "slow_count",
                                (json_int_t)list->count, "slow_hosts", hosts);
    free(hosts);
    return metrics;
}

json_t *cm_find_suspects(const struct cm_pairs *pairs, const double *usual_s)
{
    const struct cm_team *world = pairs->job->team;
    struct suspect *found = cm_allocate(SIDES + pairs->met.count, sizeof *found);
    size_t count = 0;
    unsigned char own = 0;
    for (int side = 0; side < SIDES; side++)
        own |= judge_end(pairs, usual_s, side, found, &count) << side;
    unsigned char *blamed = cm_team_gather(world, &own, 1);
    blamed = blamed ? blamed : cm_allocate(world->ranks, 1);
    cm_team_broadcast(world, blamed, world->ranks, 0);
    judge_links(pairs, usual_s, blamed, found, &count);

    struct list list = {0};
    cm_team_collect(world, found, count * sizeof *found, add_to_list, &list);
    json_t *metrics = world->rank == 0 ? metrics_of(&list) : NULL;
    cm_words_free(&list.hosts);
    free(blamed);
    free(found);
    return metrics;
}
