/* Where several runs tested one thing, the latest counts. */
#include "config.h"

#include "src/verdict/inquiry.h"

#include <clustermark/pattern.h>

#include <math.h>
#include <stdlib.h>
#include <string.h>

struct entry {
    const char *name;
    uint64_t hosts; /* a digest of them, and of the shape */
    struct cm_subject *subject;
};

static int compare_buckets(const struct entry *a, const struct entry *b)
{
    int order = a->name == b->name ? 0 : strcmp(a->name, b->name);
    return order ? order : (a->hosts > b->hosts) - (a->hosts < b->hosts);
}

static int latest_first(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    double one = fmax(cm_launch_of(a->subject)->time_s, 0);
    double other = fmax(cm_launch_of(b->subject)->time_s, 0);
    int order = compare_buckets(a, b);
    order = order ? order : (one < other) - (one > other);
    return order ? order : (a->subject < b->subject) - (a->subject > b->subject);
}

/* A GPU that was replaced keeps its address; after a new board, only its place in the node. */
static bool is_same_slot(const struct cm_seat *now, const struct cm_seat *then)
{
    return (*now->pci && now->pci == then->pci) ||
           (now->local_rank == then->local_rank && now->node_ranks >= then->node_ranks);
}

/* They are on the same hosts. */
static bool covers(const struct cm_observation *now, const struct cm_observation *then)
{
    if (!then->member_count || now->member_count < then->member_count)
        return false;
    if (now->members || now->shape == CM_GROUP_SHAPE)
        return now->ends[0]->local_rank == then->ends[0]->local_rank ||
               now->member_count == now->nodes * now->ends[0]->node_ranks;
    return is_same_slot(now->ends[0], then->ends[0]) && is_same_slot(now->ends[1], then->ends[1]);
}

/* A log that died does not say all that it would have run, so any whole later one replaces it. */
static void match_bucket(struct entry *first, struct entry *end, bool of_deaths)
{
    for (struct entry *old = first; old < end; old++) {
        struct cm_subject *then = old->subject;
        if (of_deaths && (then->state != CM_UNTESTED || !cm_launch_of(then)->imported))
            continue;
        for (const struct entry *new = first; new < old && !then->successor; new ++) {
            const struct cm_subject *now = new->subject;
            if (now->state != CM_UNTESTED && !(of_deaths && *cm_launch_of(now)->ending) &&
                cm_is_later(cm_launch_of(now), cm_launch_of(then)) &&
                covers(now->seen[0], then->seen[0]))
                then->successor = cm_launch_of(now);
        }
    }
}

void cm_find_successors(struct cm_inquiry *inquiry)
{
    size_t count = inquiry->evidence->runs > 1 ? inquiry->subject_count : 0;
    struct entry *entries = cm_allocate(count, sizeof *entries);
    size_t *met = cm_allocate(inquiry->evidence->host_names.count, sizeof *met);
    for (size_t i = 0; i < count; i++) {
        const struct cm_observation *seen = inquiry->subjects[i].seen[0];
        entries[i] = (struct entry){NULL, seen->shape, &inquiry->subjects[i]};
        for (int member = 0; member < seen->member_count; member++) {
            int host = cm_member(seen, member)->host;
            entries[i].hosts += met[host] == i + 1 ? 0 : cm_hash(1, host);
            met[host] = i + 1;
        }
    }
    for (int of_deaths = 0; of_deaths < 2; of_deaths++) {
        for (size_t i = 0; i < count; i++) {
            const struct cm_past_case *c = entries[i].subject->seen[0]->source;
            entries[i].name = of_deaths ? c->workload : c->name;
        }
        qsort(entries, count, sizeof *entries, latest_first);
        for (size_t first = 0, end = 0; first < count; first = end) {
            while (end < count && compare_buckets(&entries[first], &entries[end]) == 0)
                end++;
            match_bucket(entries + first, entries + end, of_deaths);
        }
    }
    free(met);
    free(entries);
}

static void note_repair(struct cm_inquiry *inquiry, int host, const struct cm_past_launch *by)
{
    if (!inquiry->mended[host] || cm_is_later(by, inquiry->mended[host]))
        inquiry->mended[host] = by;
}

/* A slow collective over several nodes says nothing of any one of them. */
void cm_find_repairs(struct cm_inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->subject_count; i++) {
        const struct cm_subject *s = &inquiry->subjects[i];
        const struct cm_observation *seen = s->seen[0];
        if (s->successor && cm_is_bad(s) && (seen->shape != CM_GROUP_SHAPE || seen->nodes == 1))
            for (int end = 0; end < 2; end++)
                note_repair(inquiry, seen->ends[end]->host, s->successor);
    }
}

/* The launch's presence on a host, which is the last in that host's list. */
static struct cm_presence *presence_on(struct cm_inquiry *inquiry, struct cm_list *by_host,
                                       const struct cm_past_launch *launch, int host)
{
    struct cm_list *list = &by_host[host];
    struct cm_presence *last = list->count ? list->items[list->count - 1] : NULL;
    if (last && last->launch == launch)
        return last;
    last = cm_allocate(1, sizeof *last);
    *last = (struct cm_presence){launch, host};
    cm_list_add(list, last);
    cm_list_add(&inquiry->kept, last);
    return last;
}

static void add_presences(struct cm_inquiry *inquiry, struct cm_list *by_host,
                          const struct cm_past_launch *launch)
{
    for (const struct cm_seat *s = launch->seats; s < launch->seats + launch->seat_count; s++)
        cm_list_add(&presence_on(inquiry, by_host, launch, s->host)->seats, s);
    for (size_t i = 0; i < launch->absent.count; i++) {
        const struct cm_absent_row *row = cm_rows_at(&launch->absent, i);
        int host = cm_find_host(inquiry->evidence, row->host);
        cm_list_add(&presence_on(inquiry, by_host, launch, host)->absent, row);
    }
    for (size_t i = 0; i < launch->ports.count; i++) {
        const struct cm_port_row *row = cm_rows_at(&launch->ports, i);
        int host = cm_find_host(inquiry->evidence, row->host);
        if (host < 0)
            continue;
        struct cm_presence *presence = presence_on(inquiry, by_host, launch, host);
        if (!presence->port_count++) {
            presence->ports = row;
            presence->first_ports = cm_rows_at(&launch->first_ports, i);
        }
        presence->active_ports += strcmp(row->state, "active") == 0;
    }
}

static bool replaces(const struct cm_presence *now, const struct cm_presence *then)
{
    bool on_gpus = now->launch->on_gpus || now->absent.count;
    return cm_is_later(now->launch, then->launch) &&
           (on_gpus || !(then->launch->on_gpus || then->absent.count)) &&
           now->seats.count + now->absent.count >= then->seats.count + then->absent.count;
}

void cm_find_presences(struct cm_inquiry *inquiry)
{
    const struct cm_evidence *evidence = inquiry->evidence;
    struct cm_list *by_host = cm_allocate(evidence->host_names.count, sizeof *by_host);
    for (int i = 0; i < evidence->launches.count; i++) {
        const struct cm_past_launch *launch = evidence->launches.items[i];
        if (!launch->imported)
            add_presences(inquiry, by_host, launch);
    }
    for (struct cm_list *list = by_host; list < by_host + evidence->host_names.count; list++) {
        for (int i = 0; i < list->count; i++) {
            const struct cm_presence *then = list->items[i];
            int later = 0;
            while (later < list->count && !replaces(list->items[later], then))
                later++;
            if (later == list->count) {
                cm_list_add(&inquiry->presences, then);
                inquiry->present[then->host] = then;
            } else if (then->absent.count) {
                note_repair(inquiry, then->host,
                            ((struct cm_presence *)list->items[later])->launch);
            }
            cm_list_add(&inquiry->kept, then->seats.items);
            cm_list_add(&inquiry->kept, then->absent.items);
        }
        free(list->items);
    }
    free(by_host);
}
