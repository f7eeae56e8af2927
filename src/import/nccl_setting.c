#include "config.h"

#include "src/import/nccl_setting.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct cm_rank_row *rank_at(const struct cm_log_test *test, size_t index)
{
    return cm_rows_at(&test->ranks, index);
}

static bool is_split(const struct cm_log_test *test)
{
    for (size_t i = 1; i < test->ranks.count; i++)
        if (test->groups[i] != test->groups[0])
            return true;
    return false;
}

int64_t cm_listed_group_ranks(const struct cm_log_test *test)
{
    int64_t ranks = 0;
    for (size_t i = 0; i < test->ranks.count; i++)
        ranks += test->groups[i] == test->groups[0];
    return is_split(test) ? ranks : test->job_ranks;
}

/* Counts a name, and gives how often it came before. Takes it over. */
static json_int_t tally(json_t *counts, char *name)
{
    json_int_t before = json_integer_value(json_object_get(counts, name));
    json_object_set_new(counts, name, json_integer(before + 1));
    free(name);
    return before;
}

/* Two ways to divide the ranks are the same if each has as many parts as both together. */
static void describe_groups(struct cm_draft *draft)
{
    enum { NODE, RAIL, RUN, WAYS };
    const struct cm_log_test *test = draft->test;
    json_t *groups = json_object(), *own_hosts = json_object(), *parts[WAYS], *both[WAYS];
    for (int way = 0; way < WAYS; way++) {
        parts[way] = json_object();
        both[way] = json_object();
    }
    for (size_t i = 0; i < test->ranks.count; i++) {
        const struct cm_rank_row *rank = rank_at(test, i);
        long long group = test->groups[i], run = rank->rank / draft->ranks;
        json_int_t local = tally(parts[NODE], cm_format("%s", rank->host));
        tally(both[NODE], cm_format("%lld %s", group, rank->host));
        tally(parts[RAIL], cm_format("%lld", local));
        tally(both[RAIL], cm_format("%lld %lld", group, local));
        tally(parts[RUN], cm_format("%lld", run));
        tally(both[RUN], cm_format("%lld %lld", group, run));
        tally(groups, cm_format("%lld", group));
        if (group == test->groups[0])
            tally(own_hosts, cm_format("%s", rank->host));
    }
    size_t count = json_object_size(groups);
    json_t *name = json_string("other");
    for (int way = WAYS - 1; way >= 0; way--) {
        if (json_object_size(parts[way]) == count && json_object_size(both[way]) == count) {
            json_decref(name);
            name = way == RUN ? json_integer(draft->ranks) : json_string(way ? "rail" : "node");
        }
        json_decref(parts[way]);
        json_decref(both[way]);
    }
    json_object_set_new(draft->params, "group", name);
    json_object_set_new(draft->metrics, "groups", json_integer((json_int_t)count));
    json_object_set_new(draft->metrics, "job_ranks", json_integer(test->job_ranks));
    if (draft->nodes >= 0)
        json_object_set_new(draft->metrics, "job_nodes", json_integer(draft->nodes));
    draft->nodes = (int64_t)json_object_size(own_hosts);
    json_decref(groups);
    json_decref(own_hosts);
}

static const char *variable(const struct cm_log_test *test, const char *name)
{
    const struct cm_setting_row *rows = test->environment.data;
    for (size_t i = 0; i < test->environment.count; i++)
        if (strcmp(rows[i].name, name) == 0)
            return rows[i].value;
    return NULL;
}

/* A matrix shows as a count of 0. */
static void describe_traffic(struct cm_draft *draft)
{
    const struct cm_log_test *test = draft->test;
    const char *spread = variable(test, "NCCL_TESTS_ALLTOALLV_SPREAD");
    if (test->row_count && test->rows[0].size > 0 && test->rows[0].count == 0)
        json_object_set_new(draft->params, "matrix", json_null());
    else if (spread)
        json_object_set_new(draft->params, "spread",
                            json_real(fmin(fmax(strtod(spread, NULL), 0), 1)));
}

void cm_draft_nccl_setting(struct cm_draft *draft, const struct cm_nccl_test *collective)
{
    /* These change what is measured, and we have no parameter for them. */
    static const struct {
        const char *name;
        int64_t usual;
    } apart[] = {
        {"aggregated_iterations", 1}, {"unalign", 0},     {"average", 1},
        {"device_implementation", 0}, {"cta_policy", -1}, {"stream_null", 0},
    };
    const struct cm_log_test *test = draft->test;
    json_t *params = draft->params;
    if (is_split(test))
        describe_groups(draft);
    if (collective && collective->uneven)
        describe_traffic(draft);
    for (int i = 0; i < CM_LENGTH(apart); i++)
        if (cm_log_setting(test, apart[i].name, apart[i].usual) != apart[i].usual)
            json_object_set(params, apart[i].name, json_object_get(test->settings, apart[i].name));

    int64_t blocking = cm_log_setting(test, "blocking", 0);
    int64_t registration = cm_log_setting(test, "local_register", 0);
    draft->isolated = blocking == 3;
    if (blocking && !draft->isolated)
        json_object_set_new(params, "blocking", json_integer(blocking));
    if (cm_log_setting(test, "graph", 0))
        json_object_set_new(params, "graph", json_true());
    if (registration)
        json_object_set_new(params, "register",
                            json_string(registration == 2 ? "symmetric" : "local"));
    if (cm_log_setting(test, "iterations", -1) >= 0)
        json_object_set(draft->metrics, "iterations",
                        json_object_get(test->settings, "iterations"));
}

int64_t cm_next_size(const struct cm_log_test *test, int64_t size)
{
    int64_t factor = cm_log_setting(test, "step_factor", 1), next;
    int64_t step = cm_log_setting(test, "step_bytes", 0);
    if (size < 0)
        return cm_log_setting(test, "minimum_bytes", -1);
    bool overflows = factor > 1 ? __builtin_mul_overflow(size, factor, &next)
                                : __builtin_add_overflow(size, step, &next);
    return overflows || next <= size || next > cm_log_setting(test, "maximum_bytes", -1) ? -1
                                                                                         : next;
}

int64_t cm_asked_size(const struct cm_draft *draft, const struct cm_nccl_test *collective,
                      const struct cm_log_row *row, int64_t before)
{
    const struct cm_log_test *test = draft->test;
    int element = cm_nccl_type_bytes[row->type];
    /* Shares have been rounded to 1 element, to 4, and to 16 bytes. */
    double lost =
        !collective->shares ? element : fmax(16, 4 * element) * fmax((double)draft->ranks, 1);
    double least = collective->uneven && row->count && draft->ranks > 0
                       ? (double)row->count * element * (double)draft->ranks
                       : (double)row->size;
    int64_t size = cm_next_size(test, before), first = cm_next_size(test, -1);
    if (size >= 0 && (double)size >= least && (double)size < least + lost)
        return size;
    /* The sweep has started again, or lines are missing. */
    int64_t step = cm_log_setting(test, "step_bytes", 0);
    size = first;
    if (first >= 0 && step > 0 && cm_log_setting(test, "step_factor", 1) <= 1 && first < row->size)
        size = first + (row->size - first) / step * step;
    for (int tries = 0; size >= 0 && (double)size < least && tries < 128; tries++)
        size = cm_next_size(test, size);
    return size >= 0 && (double)size >= least && (double)size < least + lost ? size : row->size;
}
