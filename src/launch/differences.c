/*
 * A host's value of a fact is the set of its ranks' values, so that a script that gives each rank
 * its own card makes no difference between hosts. Of the hosts that are alike, only the first
 * tells the leader what it has.
 */
#include "config.h"

#include "src/launch/differences.h"

#include "src/cluster/roll.h"
#include "src/launch/warnings.h"
#include "src/support/hostlist.h"
#include "src/support/json.h"
#include "src/support/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_VALUES_NAMED = 3, LONGEST_VALUE = 120 };
#define NO_VALUE "unset"

/* A fact is {"kind": ..., "remedy": ..., "per_rank": ..., "values": {VALUE: true, ...}}. */
void cm_add_fact(json_t *facts, struct cm_fact fact)
{
    if (!fact.value || !fact.value[0])
        return;
    char *value = cm_format("%s", fact.value);
    cm_repair_utf8(value);
    json_object_set_new(facts, fact.name,
                        json_pack("{s:s, s:s, s:b, s:{s:b}}", "kind", fact.kind, "remedy",
                                  fact.remedy, "per_rank", fact.per_rank, "values", value, 1));
    free(value);
}

static json_t *values_of(const json_t *fact)
{
    return json_object_get(fact, "values");
}

/* Adds a rank's facts to its host's. What some ranks have and others lack has both values. */
static void add_rank(void *context, int rank, const void *text, size_t bytes)
{
    json_t *host = context, *own = json_loadb(text, bytes, 0, NULL), *fact;
    const char *name;
    json_object_foreach (host, name, fact)
        if (!json_object_get(own, name))
            json_object_set_new(values_of(fact), NO_VALUE, json_true());
    json_object_foreach (own, name, fact) {
        json_t *known = json_object_get(host, name);
        if (known)
            json_object_update(values_of(known), values_of(fact));
        else
            json_object_set(host, name, fact);
        if (!known && rank > 0)
            json_object_set_new(values_of(fact), NO_VALUE, json_true());
    }
    json_decref(own);
}

static int compare_texts(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* "A", or "A and B" where the host's ranks differ. The caller frees it. */
static char *spell(const json_t *fact)
{
    json_t *values = values_of(fact), *ignored;
    const char **sorted = cm_allocate(json_object_size(values), sizeof *sorted), *value;
    size_t count = 0;
    json_object_foreach (values, value, ignored)
        sorted[count++] = value;
    qsort(sorted, count, sizeof *sorted, compare_texts);
    char *text = cm_format("%s", count ? sorted[0] : NO_VALUE);
    for (size_t i = 1; i < count; i++) {
        char *longer = cm_format("%s and %s", text, sorted[i]);
        free(text);
        text = longer;
    }
    free(sorted);
    return text;
}

struct host {
    char name[CM_HOST_BYTES];
    uint64_t digest; /* of its facts */
    int next;        /* a later host that is like it, or 0 */
};

/* The leader's. */
struct tally {
    json_t *own;   /* its host's facts */
    json_t *facts; /* one of each name that any host has */
    json_t *hosts; /* name -> value, spelt out -> the numbers of the hosts unlike the leader's */
    const struct host *all;
    int count;
};

static void add_hosts(void *context, int first, const void *text, size_t bytes)
{
    struct tally *tally = context;
    json_t *changed = bytes ? json_loadb(text, bytes, 0, NULL) : NULL, *fact;
    const char *name;
    json_object_foreach (changed, name, fact) {
        char *value = spell(fact);
        json_t *numbers =
            cm_json_member(cm_json_member(tally->hosts, name, json_object), value, json_array);
        for (int host = first; host > 0; host = tally->all[host].next)
            json_array_append_new(numbers, json_integer(host));
        if (!json_object_get(tally->facts, name))
            json_object_set(tally->facts, name, fact);
        free(value);
    }
    json_decref(changed);
}

/* Adds the leader's value, with the hosts that kept silent. It is first, and so wins a tie. */
static json_t *with_leaders_value(const struct tally *tally, const char *name)
{
    json_t *others = json_object_get(tally->hosts, name), *all = json_object(), *hosts, *host;
    bool *spoke = cm_allocate(tally->count, sizeof *spoke);
    const char *value;
    size_t i;
    json_object_foreach (others, value, hosts)
        json_array_foreach (hosts, i, host)
            spoke[json_integer_value(host)] = true;
    char *own = spell(json_object_get(tally->own, name));
    json_t *silent = cm_json_member(all, own, json_array);
    for (int number = 0; number < tally->count; number++)
        if (!spoke[number])
            json_array_append_new(silent, json_integer(number));
    json_object_update_missing(all, others);
    free(own);
    free(spoke);
    return all;
}

static char *list_hosts(const struct tally *tally, const json_t *numbers)
{
    struct cm_words hosts = {0};
    for (size_t i = 0; i < json_array_size(numbers); i++)
        cm_words_add(&hosts, "%s", tally->all[json_integer_value(json_array_get(numbers, i))].name);
    char *list = cm_hosts_format(&hosts);
    cm_words_free(&hosts);
    return list;
}

static void print_value(FILE *out, const char *value)
{
    fprintf(out, "%.*s%s", LONGEST_VALUE, value, strlen(value) > LONGEST_VALUE ? "..." : "");
}

/* "B, and A on the other 9 hosts", or "B on x, C on y, and A on ...". Gathers the odd hosts. */
static void print_values(FILE *out, const struct tally *tally, json_t *by_value, const char *usual,
                         json_t *odd)
{
    const char *value;
    json_t *hosts;
    size_t values = json_object_size(by_value) - 1, named = 0;
    json_object_foreach (by_value, value, hosts) {
        if (value == usual)
            continue;
        json_array_extend(odd, hosts);
        if (named++ >= MOST_VALUES_NAMED)
            continue;
        char *list = list_hosts(tally, hosts);
        print_value(out, value);
        fprintf(out, "%s%s, ", values > 1 ? " on " : "", values > 1 ? cm_host_word(list).text : "");
        free(list);
    }
    if (values > MOST_VALUES_NAMED)
        fprintf(out, "has %zu more value%s, ", values - MOST_VALUES_NAMED,
                values - MOST_VALUES_NAMED == 1 ? "" : "s");
    hosts = json_object_get(by_value, usual);
    char *list = list_hosts(tally, hosts);
    fputs("but ", out);
    print_value(out, usual);
    if (json_array_size(hosts) == 1)
        fprintf(out, " on %s", list);
    else
        fprintf(out, " on the other %zu hosts", json_array_size(hosts));
    free(list);
}

static const char *commonest(json_t *by_value)
{
    const char *value, *usual = NULL;
    json_t *hosts;
    size_t most = 0;
    json_object_foreach (by_value, value, hosts) {
        if (json_array_size(hosts) > most) {
            most = json_array_size(hosts);
            usual = value;
        }
    }
    return usual;
}

static void judge(const struct tally *tally, const char *name, const json_t *fact,
                  struct cm_rows *warnings)
{
    bool mixed =
        json_object_size(values_of(fact)) > 1 && json_is_false(json_object_get(fact, "per_rank"));
    if (!mixed && !json_object_get(tally->hosts, name))
        return;
    json_t *by_value = with_leaders_value(tally, name), *odd = json_array();
    const char *usual = commonest(by_value);
    char *text = NULL;
    size_t length;
    FILE *out = open_memstream(&text, &length);
    if (!out)
        cm_abort("out of host memory");
    if (json_object_size(by_value) > 1) {
        fprintf(out, "%s is ", name);
        print_values(out, tally, by_value, usual, odd);
    } else {
        fprintf(out, "%s differs between the ranks of a host: ", name);
        print_value(out, usual);
        json_array_extend(odd, json_object_get(by_value, usual));
    }
    fclose(out);
    char *hosts = list_hosts(tally, odd);
    cm_add_warning(warnings, hosts,
                   (struct cm_warning){json_string_value(json_object_get(fact, "kind")), false,
                                       text, json_string_value(json_object_get(fact, "remedy"))});
    free(hosts);
    free(text);
    json_decref(odd);
    json_decref(by_value);
}

/* Chains the hosts that are alike, and marks the first of each chain. */
static void find_spokesmen(struct host *all, int count, bool *speaks)
{
    json_t *latest = json_object();
    for (int host = 0; host < count; host++) {
        char key[24];
        snprintf(key, sizeof key, "%" PRIx64, all[host].digest);
        const json_t *before = json_object_get(latest, key);
        speaks[host] = !before;
        if (before)
            all[json_integer_value(before)].next = host;
        json_object_set_new(latest, key, json_integer(host));
    }
    json_decref(latest);
}

/* Collective over the first rank of each host. */
static void compare(const struct cm_team *hosts, json_t *own, struct cm_rows *warnings)
{
    char *text = json_dumps(own, JSON_COMPACT);
    cm_team_broadcast_text(hosts, &text);
    json_t *leaders = json_loads(text, 0, NULL), *changed = cm_json_changes(leaders, own), *fact;
    free(text);
    text = json_dumps(changed, JSON_COMPACT | JSON_SORT_KEYS);

    struct host self = {.digest = cm_hash_text(0, text)};
    cm_copy_text(self.name, sizeof self.name, cm_host_name());
    struct host *all = cm_team_gather(hosts, &self, sizeof self);
    bool *speaks = cm_allocate(hosts->ranks, sizeof *speaks);
    if (all)
        find_spokesmen(all, hosts->ranks, speaks);
    cm_team_broadcast(hosts, speaks, hosts->ranks * sizeof *speaks, 0);

    struct tally tally = {own, json_copy(own), json_object(), all, hosts->ranks};
    cm_team_collect(hosts, text, speaks[hosts->rank] ? strlen(text) : 0, add_hosts, &tally);
    const char *name;
    if (all)
        json_object_foreach (tally.facts, name, fact)
            judge(&tally, name, fact, warnings);
    json_decref(tally.facts);
    json_decref(tally.hosts);
    json_decref(leaders);
    json_decref(changed);
    free(speaks);
    free(all);
    free(text);
}

void cm_compare_hosts(const struct cm_placement *placement, const json_t *facts,
                      struct cm_rows *warnings)
{
    const struct cm_team *node = &placement->node;
    char *text = json_dumps(facts, JSON_COMPACT);
    json_t *host = json_object();
    cm_team_collect(node, text, strlen(text), add_rank, host);
    struct cm_team hosts = cm_team_split(&placement->world, node->rank != 0);
    if (node->rank == 0)
        compare(&hosts, host, warnings);
    cm_team_free(&hosts);
    json_decref(host);
    free(text);
}
