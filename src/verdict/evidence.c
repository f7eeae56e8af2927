#include "config.h"

#include "src/verdict/evidence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Copying a folder of logs gives them times a moment apart, and no repair is so quick. */
#define LEAST_ROUGH_GAP_S 60.0

enum { MOST_NODE_RANKS = 1024 };

void cm_list_add(struct cm_list *list, const void *item)
{
    /* The room doubles at each power of two. */
    if ((list->count & (list->count - 1)) == 0)
        list->items = cm_reallocate(list->items, 2 * (size_t)list->count + 1, sizeof(void *));
    list->items[list->count++] = (void *)item;
}

struct cm_evidence *cm_evidence_new(void)
{
    struct cm_evidence *evidence = cm_allocate(1, sizeof *evidence);
    evidence->texts = json_object();
    evidence->host_numbers = json_object();
    evidence->kept_json = json_array();
    return evidence;
}

void cm_evidence_free(struct cm_evidence *evidence)
{
    if (!evidence)
        return;
    for (int i = 0; i < evidence->launches.count; i++) {
        struct cm_past_launch *launch = evidence->launches.items[i];
        cm_rows_free(&launch->absent);
        cm_rows_free(&launch->warnings);
        cm_rows_free(&launch->first_ports);
        cm_rows_free(&launch->ports);
    }
    for (int i = 0; i < evidence->kept.count; i++)
        free(evidence->kept.items[i]);
    free(evidence->kept.items);
    free(evidence->launches.items);
    free(evidence->cases.items);
    free(evidence->host_names.items);
    free(evidence->observations);
    json_decref(evidence->texts);
    json_decref(evidence->host_numbers);
    json_decref(evidence->kept_json);
    free(evidence);
}

void *cm_evidence_keep(struct cm_evidence *evidence, void *memory)
{
    cm_list_add(&evidence->kept, memory);
    return memory;
}

const char *cm_intern(struct cm_evidence *evidence, const char *text)
{
    text = text ? text : "";
    if (!json_object_get(evidence->texts, text))
        json_object_set_new_nocheck(evidence->texts, text, json_string_nocheck(text));
    return json_string_value(json_object_get(evidence->texts, text));
}

int cm_find_host(const struct cm_evidence *evidence, const char *name)
{
    const json_t *number = json_object_get(evidence->host_numbers, name);
    return number ? (int)json_integer_value(number) : -1;
}

int cm_evidence_host(struct cm_evidence *evidence, const char *name)
{
    if (cm_find_host(evidence, name) < 0) {
        json_object_set_new_nocheck(evidence->host_numbers, name,
                                    json_integer(evidence->host_names.count));
        cm_list_add(&evidence->host_names, cm_intern(evidence, name));
    }
    return cm_find_host(evidence, name);
}

const char *cm_host_of(const struct cm_evidence *evidence, int host)
{
    return evidence->host_names.items[host];
}

static int by_rank(const void *a, const void *b)
{
    const struct cm_seat *one = a, *other = b;
    return (one->rank > other->rank) - (one->rank < other->rank);
}

/* A log gives no local ranks, so they are counted. */
static void count_nodes(const struct cm_evidence *evidence, struct cm_past_launch *launch)
{
    int *ranks = cm_allocate(evidence->host_names.count, sizeof *ranks);
    struct cm_seat *end = launch->seats + launch->seat_count;
    for (struct cm_seat *seat = launch->seats; seat < end; seat++) {
        launch->nodes += ranks[seat->host] == 0;
        if (seat->local_rank < 0)
            seat->local_rank = ranks[seat->host];
        ranks[seat->host]++;
    }
    for (struct cm_seat *seat = launch->seats; seat < end; seat++)
        seat->node_ranks = ranks[seat->host];
    free(ranks);
}

struct cm_past_launch *cm_evidence_add_launch(struct cm_evidence *evidence, int run,
                                              const struct cm_rows *ranks)
{
    const char *none = cm_intern(evidence, "");
    struct cm_past_launch *launch = cm_evidence_keep(evidence, cm_allocate(1, sizeof *launch));
    *launch = (struct cm_past_launch){
        run,
        none,
        NAN,
        .finished = true,
        .last = true,
        .check_level = -1,
        .expect = none,
        .ending = none,
        .ending_hosts = none,
        .seats = cm_evidence_keep(evidence, cm_allocate(ranks->count, sizeof *launch->seats)),
        .seat_count = (int)ranks->count,
        .absent = {&cm_absent_table},
        .warnings = {&cm_warning_table},
        .first_ports = {&cm_port_table},
        .ports = {&cm_port_table},
    };
    for (size_t i = 0; i < ranks->count; i++) {
        const struct cm_rank_row *row = cm_rows_at(ranks, i);
        launch->seats[i] = (struct cm_seat){
            launch,
            cm_evidence_host(evidence, row->host),
            (int)row->rank,
            row->local_rank < MOST_NODE_RANKS ? (int)row->local_rank : -1,
            .model = cm_intern(evidence, row->device),
            .uuid = cm_intern(evidence, row->uuid),
            .pci = cm_intern(evidence, row->pci),
            .nic = cm_intern(evidence, row->nic),
            .switches = cm_intern(evidence, row->switches),
            .power_limit_w = NAN,
            .temperature_c = NAN,
        };
    }
    qsort(launch->seats, ranks->count, sizeof *launch->seats, by_rank);
    count_nodes(evidence, launch);
    cm_list_add(&evidence->launches, launch);
    evidence->runs = run >= evidence->runs ? run + 1 : evidence->runs;
    return launch;
}

struct cm_seat *cm_seat_of(const struct cm_past_launch *launch, int64_t rank)
{
    if (rank >= 0 && rank < launch->seat_count && launch->seats[rank].rank == rank)
        return &launch->seats[rank];
    return bsearch(&(struct cm_seat){.rank = (int)rank}, launch->seats, launch->seat_count,
                   sizeof *launch->seats, by_rank);
}

/* The key without the words that start as one of `starts` does. */
static const char *without(struct cm_evidence *evidence, const char *key, const char *const *starts)
{
    char *kept = cm_allocate(strlen(key) + 1, 1), *end = kept;
    while (*key) {
        size_t length = 1 + strcspn(key + 1, " ");
        const char *const *start = starts;
        while (*start && strncmp(key, *start, strlen(*start)) != 0)
            start++;
        if (!*start)
            end = mempcpy(end, key, length);
        key += length;
    }
    const char *text = cm_intern(evidence, kept);
    free(kept);
    return text;
}

struct cm_past_case *cm_evidence_add_case(struct cm_evidence *evidence,
                                          const struct cm_past_launch *launch, int index,
                                          const char *key, json_t *params, const json_t *metrics)
{
    struct cm_past_case *c = cm_evidence_keep(evidence, cm_allocate(1, sizeof *c));
    char *workload = cm_format("%.*s", (int)strcspn(key, " "), key);
    *c = (struct cm_past_case){
        launch, index, -1, evidence->cases.count, cm_intern(evidence, workload), .params = params};
    free(workload);
    json_array_append_new(evidence->kept_json, params);
    json_array_append_new(evidence->kept_json, c->variant = json_array());
    c->inputs = without(evidence, key, (const char *[]){" ranks=", NULL});
    c->name = without(evidence, c->inputs, (const char *[]){" seed=", " rounds=", NULL});
    c->family = without(evidence, c->name, (const char *[]){" size=", " in_place=", NULL});
    c->size = json_number_value(json_object_get(params, "size"));
    c->unlike = strcmp(c->workload, "congestion") == 0;
    cm_set_traits(c, metrics);
    cm_list_add(&evidence->cases, c);
    return c;
}

struct cm_observation *cm_observe(struct cm_evidence *evidence, const struct cm_past_case *source,
                                  enum cm_shape shape, const struct cm_seat *one,
                                  const struct cm_seat *other)
{
    if (evidence->observation_count == evidence->room) {
        evidence->room = 2 * evidence->room + 64;
        evidence->observations =
            cm_reallocate(evidence->observations, evidence->room, sizeof *evidence->observations);
    }
    int count = !one ? 0 : one == other ? 1 : 2;
    bool apart = count == 2 && one->host != other->host;
    bool swap =
        count == 2 && (apart ? one->host > other->host : one->local_rank > other->local_rank);
    struct cm_observation *made = &evidence->observations[evidence->observation_count++];
    *made = (struct cm_observation){
        source,
        shape,
        CM_OK,
        "",
        {swap ? other : one, swap ? one : other},
        .member_count = count,
        .ranks = count,
        .nodes = 1 + apart,
        .hops = -1,
        .unit = "B/s",
        .rate = NAN,
        .time_s = NAN,
        .best_rate = NAN,
        .clock_mhz = NAN,
        .capped_share = NAN,
    };
    return made;
}

void cm_set_members(struct cm_evidence *evidence, struct cm_observation *group,
                    struct cm_list *seats)
{
    group->members = cm_evidence_keep(evidence, seats->items);
    group->member_count = seats->count;
    *seats = (struct cm_list){0};
}

const struct cm_seat *cm_member(const struct cm_observation *observation, int index)
{
    return observation->members ? observation->members[index] : observation->ends[index];
}

bool cm_is_timed(const struct cm_observation *seen)
{
    return seen->source->by_time ||
           (seen->shape == CM_GROUP_SHAPE && strcmp(seen->unit, "/s") == 0);
}

bool cm_is_later(const struct cm_past_launch *a, const struct cm_past_launch *b)
{
    if (a->run == b->run)
        return false;
    bool same_time = a->time_s == b->time_s || (isnan(a->time_s) && isnan(b->time_s));
    if (a->imported && b->imported && same_time && strcmp(a->origin, b->origin) == 0)
        return a->line > b->line;
    return a->time_s > b->time_s + (a->roughly_timed || b->roughly_timed ? LEAST_ROUGH_GAP_S : 0);
}
