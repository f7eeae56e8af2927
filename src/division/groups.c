/* group=node|rail|N: each group has a runner, a communicator and a row of its own. */
#include "config.h"

#include "src/division/divider.h"

#include "src/cluster/watch.h"
#include "src/support/hostlist.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>

struct cm_group {
    int64_t value; /* of the parameter */
    int number, count;
    struct cm_team team;
    struct cm_runner runner;
    bool idle;       /* the ranks that are not fit, which have no runner */
    json_t *metrics; /* its leader's */
};

bool cm_can_group(int64_t group, int ranks, int nodes, struct cm_error *why)
{
    if (group == CM_NODE_GROUP && nodes == ranks)
        return cm_error_set(why, "group=node needs 2 ranks on a node, and each node has 1");
    if (group == CM_RAIL_GROUP && nodes == 1)
        return cm_error_set(why, "group=rail needs 2 nodes, and the job has 1");
    if (group == 1)
        return cm_error_set(why, "a group needs at least 2 ranks");
    if (group > ranks)
        return cm_error_set(why, "group=%" PRId64 " needs more ranks than the job's %d", group,
                            ranks);
    return group < 0 || ranks % group == 0 ||
           cm_error_set(why,
                        "%d ranks do not divide into groups of %" PRId64 ": %" PRId64
                        " would be left over",
                        ranks, group, ranks % group);
}

static void add_host(void *hosts, int rank, const void *name, size_t bytes)
{
    (void)rank;
    (void)bytes;
    cm_words_add(hosts, "%s", (const char *)name);
}

/* What tells a user which group a row is of. */
static void describe(struct cm_group *group, const struct cm_runner *job)
{
    const struct cm_end *own = &job->divider->end;
    struct cm_end first = *own;
    cm_team_broadcast(&group->team, &first, sizeof first, 0);
    int hops = cm_hops(&first, own);
    double most[] = {hops, hops == CM_UNKNOWN_HOPS};
    cm_team_max(&group->team, most, CM_LENGTH(most));

    struct cm_words hosts = {0};
    cm_team_collect(&group->team, own->host, sizeof own->host, add_host, &hosts);
    char *list = cm_hosts_format(&hosts);
    cm_repair_utf8(list);
    group->metrics = json_pack("{s:i, s:s, s:o, s:i, s:i}", "groups", group->count, "hosts", list,
                               "hops", cm_hops_json(most[1] ? CM_UNKNOWN_HOPS : (int)most[0]),
                               "job_ranks", job->team->ranks, "job_nodes", job->nodes);
    free(list);
    cm_words_free(&hosts);
}

/* Nodes with unlike rank counts are measured, since a node that has lost a GPU is one such. */
static void warn_if_uneven(const struct cm_group *group, const struct cm_team *world)
{
    double size[] = {group->team.ranks, -group->team.ranks};
    if (group->idle)
        size[0] = size[1] = -INFINITY;
    cm_team_max(world, size, CM_LENGTH(size));
    if (world->rank == 0 && size[0] > -size[1] && group->value < 0)
        cm_say("warning: the nodes have unlike numbers of ranks, so group=%s gives groups of %.0f "
               "to %.0f ranks, whose figures do not compare",
               cm_group_names[-1 - group->value], -size[1], size[0]);
}

static int colour_of(const struct cm_runner *job, int64_t value)
{
    const struct cm_end *own = &job->divider->end;
    return job->divider->fitness != CM_FIT ? INT_MAX
           : value == CM_WORLD_GROUP       ? 0
           : value == CM_NODE_GROUP        ? own->node
           : value == CM_RAIL_GROUP        ? own->local_rank
           : job->colour                   ? *job->colour
                                           : (int)(job->team->rank / value);
}

/* Groups are numbered in the order of their first ranks, so a rail's is its local rank. */
static struct cm_group *make_group(const struct cm_runner *job, int64_t value)
{
    const struct cm_team *world = job->team;
    struct cm_group *group = cm_allocate(1, sizeof *group);
    group->value = value;
    group->idle = job->divider->fitness != CM_FIT;
    group->team = cm_team_split(world, colour_of(job, value));
    group->runner = *job;
    group->runner.team = &group->team;
    if (!group->idle)
        cm_runner_open(&group->runner);

    bool leads = group->team.rank == 0 && !group->idle;
    group->number = cm_team_count_before(world, leads);
    cm_team_broadcast(&group->team, &group->number, sizeof group->number, 0);
    double count = leads;
    cm_team_sum(world, &count, 1);
    group->count = (int)count;
    describe(group, job);
    warn_if_uneven(group, world);
    return group;
}

static void free_group(struct cm_group *group)
{
    if (!group)
        return;
    if (!group->idle)
        cm_runner_close(&group->runner);
    cm_team_free(&group->team);
    json_decref(group->metrics);
    free(group);
}

void cm_forget_groups(struct cm_divider *divider, bool abandon)
{
    for (int i = 0; i < CM_KEPT_GROUPS; i++) {
        if (abandon && divider->groups[i])
            divider->groups[i]->runner.comm = NULL;
        free_group(divider->groups[i]);
        divider->groups[i] = NULL;
    }
}

static struct cm_group *find_group(const struct cm_runner *job, int64_t value)
{
    struct cm_group **kept = job->divider->groups;
    int at = 0;
    while (at < CM_KEPT_GROUPS - 1 && kept[at] && kept[at]->value != value)
        at++;
    struct cm_group *group = kept[at];
    if (!group || group->value != value) {
        free_group(group);
        cm_watch_phase("the forming of the groups");
        group = make_group(job, value);
    }
    memmove(kept + 1, kept, at * sizeof(struct cm_group *));
    return kept[0] = group;
}

static void measure(struct cm_runner *job, struct cm_group *group, struct cm_company *company,
                    const struct cm_spec *spec, struct cm_outcome *outcome)
{
    struct cm_runner *runner = &group->runner;
    runner->batch = job->batch;
    runner->unchecked = job->unchecked;
    runner->observe = job->observe;
    runner->observer = job->observer;
    runner->timer.company = company;
    cm_measure(runner, spec, &outcome->own);
    runner->timer.company = NULL;
    cm_fitness_note(job, &outcome->own);
    outcome->group = group->number;
}

void cm_run_groups(struct cm_runner *job, const struct cm_spec *spec, int64_t value,
                   struct cm_outcome *outcome)
{
    struct cm_group *group = find_group(job, value);
    struct cm_company company = {job->team};
    if (group->idle) {
        cm_sit_out(job, spec, &group->team, outcome);
        cm_company_finish(&company);
    } else {
        measure(job, group, &company, spec, outcome);
    }
    cm_outcome_agree(outcome, job->team, group->idle ? CM_OK : outcome->own.instance.status);
    bool leads = group->team.rank == 0 && !group->idle;
    if (leads) {
        outcome->own.row.group = group->number;
        cm_add_metrics(&outcome->own.row, json_incref(group->metrics));
    }
    cm_outcome_collect(outcome, job->team, leads ? &outcome->own.row : NULL);
}
