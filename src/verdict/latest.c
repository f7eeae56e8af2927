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

/* What took an hour's soak to show is not disproved in a minute. */
static bool is_shorter(const struct cm_inquiry *inquiry, const struct cm_past_case *now,
                       const struct cm_past_case *then)
{
    return strcmp(then->workload, "soak") == 0 &&
           inquiry->cases[inquiry->cases[now->number].original->number].turn <
               inquiry->cases[inquiry->cases[then->number].original->number].turn;
}

/* A log that died does not say all that it would have run, so any whole later one replaces it. */
static void match_bucket(const struct cm_inquiry *inquiry, struct entry *first, struct entry *end,
                         bool of_deaths)
{
    for (struct entry *old = first; old < end; old++) {
        struct cm_subject *then = old->subject;
        if (of_deaths && (then->state != CM_UNTESTED || !cm_launch_of(then)->imported))
            continue;
        for (const struct entry *new = first; new < old && !then->successor; new ++) {
            const struct cm_subject *now = new->subject;
            if (cm_launch_of(now) == cm_launch_of(then) && !cm_launch_of(then)->imported)
                break;
            if (now->state == CM_UNTESTED || (of_deaths && *cm_launch_of(now)->ending) ||
                !cm_is_later(cm_launch_of(now), cm_launch_of(then)) ||
                !covers(now->seen[0], then->seen[0]))
                continue;
            then->outlasts = is_shorter(inquiry, now->seen[0]->source, then->seen[0]->source);
            then->successor = then->outlasts ? NULL : cm_launch_of(now);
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
            match_bucket(inquiry, entries + first, entries + end, of_deaths);
        }
    }
    free(met);
    free(entries);
}

static void add_repair(struct cm_inquiry *inquiry, int host, struct cm_repair repair)
{
    struct cm_repair *made = cm_allocate(1, sizeof *made);
    *made = repair;
    cm_list_add(&inquiry->repairs[host], made);
    cm_list_add(&inquiry->kept, made);
}

void cm_note_repair(struct cm_inquiry *inquiry, const struct cm_subject *bad,
                    const struct cm_seat *end)
{
    add_repair(inquiry, end->host,
               (struct cm_repair){cm_launch_of(bad), bad->successor,
                                  bad->seen[0]->members ? -1 : end->local_rank,
                                  bad->state == CM_CORRUPT});
}

/* A slow collective over several nodes says nothing of any one of them. */
void cm_find_repairs(struct cm_inquiry *inquiry)
{
    for (size_t i = 0; i < inquiry->subject_count; i++) {
        const struct cm_subject *s = &inquiry->subjects[i];
        const struct cm_observation *seen = s->seen[0];
        if (s->successor && cm_is_bad(s) && (seen->shape != CM_GROUP_SHAPE || seen->nodes == 1))
            for (int end = 0; end < 2; end++)
                cm_note_repair(inquiry, s, seen->ends[end]);
    }
}

/* The launch's presence on a host, which is the last in that host's list. */
static struct cm_presence *presence_on(struct cm_inquiry *inquiry,
                                       const struct cm_past_launch *launch, int host)
{
    struct cm_list *list = &inquiry->stays[host];
    struct cm_presence *last = list->count ? list->items[list->count - 1] : NULL;
    if (last && last->launch == launch)
        return last;
    last = cm_allocate(1, sizeof *last);
    *last = (struct cm_presence){launch, host};
    cm_list_add(list, last);
    cm_list_add(&inquiry->kept, last);
    return last;
}

static void add_presences(struct cm_inquiry *inquiry, const struct cm_past_launch *launch)
{
    for (const struct cm_seat *s = launch->seats; s < launch->seats + launch->seat_count; s++)
        cm_list_add(&presence_on(inquiry, launch, s->host)->seats, s);
    for (size_t i = 0; i < launch->absent.count; i++) {
        const struct cm_absent_row *row = cm_rows_at(&launch->absent, i);
        int host = cm_find_host(inquiry->evidence, row->host);
        cm_list_add(&presence_on(inquiry, launch, host)->absent, row);
    }
    for (size_t i = 0; i < launch->ports.count; i++) {
        const struct cm_port_row *row = cm_rows_at(&launch->ports, i);
        int host = cm_find_host(inquiry->evidence, row->host);
        if (host < 0)
            continue;
        struct cm_presence *presence = presence_on(inquiry, launch, host);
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

static void find_replacement(struct cm_inquiry *inquiry, struct cm_presence *then)
{
    const struct cm_list *stays = &inquiry->stays[then->host];
    for (int i = 0; i < stays->count && !then->replaced; i++) {
        const struct cm_presence *now = stays->items[i];
        then->replaced = replaces(now, then);
        if (then->replaced && then->absent.count)
            add_repair(inquiry, then->host, (struct cm_repair){then->launch, now->launch, -1});
    }
}

void cm_find_presences(struct cm_inquiry *inquiry)
{
    const struct cm_evidence *evidence = inquiry->evidence;
    for (int i = 0; i < evidence->launches.count; i++) {
        const struct cm_past_launch *launch = evidence->launches.items[i];
        if (!launch->imported)
            add_presences(inquiry, launch);
    }
    for (int host = 0; host < evidence->host_names.count; host++) {
        for (int i = 0; i < inquiry->stays[host].count; i++) {
            struct cm_presence *then = inquiry->stays[host].items[i];
            const struct cm_presence **last = &inquiry->present[host];
            find_replacement(inquiry, then);
            if (!then->replaced) {
                cm_list_add(&inquiry->presences, then);
                *last = *last && cm_is_later((*last)->launch, then->launch) ? *last : then;
            }
            cm_list_add(&inquiry->kept, then->seats.items);
            cm_list_add(&inquiry->kept, then->absent.items);
        }
    }
}

const struct cm_presence *cm_presence_in(const struct cm_inquiry *inquiry,
                                         const struct cm_past_launch *launch, int host)
{
    for (int i = 0; i < inquiry->stays[host].count; i++) {
        const struct cm_presence *presence = inquiry->stays[host].items[i];
        if (presence->launch == launch)
            return presence;
    }
    return NULL;
}
