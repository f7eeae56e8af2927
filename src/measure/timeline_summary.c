/* From the ranks' timelines to the case's metrics, and the tasks that are kept. */
#include "config.h"

#include "src/measure/timeline.h"

#include "src/measure/statistics.h"

#include <math.h>
#include <stdlib.h>

/* Of a whole job: 13 MB. */
enum { MOST_TASK_ROWS = 1 << 17 };

struct member {
    int rank, world_rank, stage;
    int pipeline; /* the leader's: its place among the ranks of its stage */
    double spent_s[CM_OCCUPATIONS], tasks;
    struct cm_task_times task_times;
};

double cm_task_s(const struct cm_case *c, const char *name)
{
    const struct cm_task_times *times = ((const struct cm_instance *)c)->task_times;
    for (int place = 0; times && place < CM_TASK_NAMES; place++)
        if (strcmp(times->names[place], name) == 0)
            return times->time_s[place];
    return NAN;
}

static void keep_longest_tasks(struct cm_instance *instance, const struct member *members,
                               int ranks)
{
    struct cm_task_times *longest = instance->task_times = cm_allocate(1, sizeof *longest);
    for (const struct member *member = members; member < members + ranks; member++) {
        const struct cm_task_times *times = &member->task_times;
        for (int own = 0; own < CM_TASK_NAMES && times->names[own][0]; own++) {
            int place = cm_task_place(longest, times->names[own]);
            if (place >= 0)
                longest->time_s[place] = fmax(longest->time_s[place], times->time_s[own]);
        }
    }
}

static void add_means(struct cm_case *c, const struct member *members, int ranks)
{
    double mean_s[CM_OCCUPATIONS] = {0};
    for (const struct member *member = members; member < members + ranks; member++)
        for (int occupation = 0; occupation < CM_OCCUPATIONS; occupation++)
            mean_s[occupation] += member->spent_s[occupation] / ranks;
    cm_metric(c, "in_compute_s", mean_s[CM_COMPUTING]);
    cm_metric(c, "exposed_s", mean_s[CM_EXPOSED]);
    cm_metric(c, "bubble_s", mean_s[CM_BUBBLE]);
    /* The formula's ideal time is that of a stage's tasks, with the transfers that they wait for.
     */
    cm_metric(c, "bubble", mean_s[CM_BUBBLE] / (mean_s[CM_COMPUTING] + mean_s[CM_EXPOSED]));
}

static int by_stage(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return a->stage != b->stage ? a->stage - b->stage : a->rank - b->rank;
}

static const struct member *slowest_of(const struct member *members, int count)
{
    const struct member *slowest = members;
    for (int i = 1; i < count; i++)
        if (members[i].spent_s[CM_COMPUTING] > slowest->spent_s[CM_COMPUTING])
            slowest = &members[i];
    return slowest;
}

/* Its compute time over the median of the others'. NaN if there are none. */
static double over_peers(const struct member *members, int count, const struct member *own)
{
    double *others_s = cm_allocate(count, sizeof *others_s);
    int others = 0;
    for (const struct member *member = members; member < members + count; member++)
        if (member != own)
            others_s[others++] = member->spent_s[CM_COMPUTING];
    double ratio = own->spent_s[CM_COMPUTING] / cm_median(others_s, others);
    free(others_s);
    return ratio;
}

/* Sorts the members by stage and numbers their pipelines. NULL if no rank has a peer. */
static const struct member *find_straggler(struct member *members, int ranks, double *worst)
{
    const struct member *straggler = NULL;
    qsort(members, ranks, sizeof *members, by_stage);
    *worst = NAN;
    for (struct member *first = members; first < members + ranks;) {
        int count = 0;
        for (; first + count < members + ranks && first[count].stage == first->stage; count++)
            first[count].pipeline = count;
        const struct member *slowest = slowest_of(first, count);
        double ratio = over_peers(first, count, slowest);
        if (isfinite(ratio) && !(ratio <= *worst)) {
            *worst = ratio;
            straggler = slowest;
        }
        first += count;
    }
    return straggler;
}

enum { SUSPECTS = 2 };

struct ration {
    const struct member *members, *suspects[SUSPECTS];
    int ranks;
    int64_t pipeline_stride, stage_stride;
};

/* Gives how many tasks the chosen ranks have. */
static double choose_ranks(const struct ration *ration, size_t *kept)
{
    const struct member *last = ration->members + ration->ranks - 1;
    double total = 0;
    for (const struct member *member = ration->members; member <= last; member++) {
        bool pipeline = member->pipeline % ration->pipeline_stride == 0;
        bool stage = member->stage % ration->stage_stride == 0 || member->stage == last->stage;
        for (int i = 0; i < SUSPECTS; i++) {
            pipeline |= member->pipeline == ration->suspects[i]->pipeline;
            stage |= member->stage == ration->suspects[i]->stage;
        }
        kept[member->rank] = pipeline && stage ? (size_t)member->tasks : 0;
        total += (double)kept[member->rank];
    }
    return total;
}

/* Where not all fit, pipelines are left out, then stages, and at last each rank's later tasks. */
static void ration_tasks(const struct member *members, int ranks, const struct member *straggler,
                         double room, size_t *kept)
{
    const struct member *slowest = slowest_of(members, ranks);
    struct ration ration = {members, {slowest, straggler ? straggler : slowest}, ranks, 1, 1};
    double total;
    while ((total = choose_ranks(&ration, kept)) > room && ration.stage_stride < ranks)
        *(ration.pipeline_stride < ranks ? &ration.pipeline_stride : &ration.stage_stride) *= 2;
    for (int rank = 0; rank < ranks && total > room; rank++)
        kept[rank] = (size_t)((double)kept[rank] * room / total);
}

void cm_summarise_timeline(const struct cm_team *team, struct cm_instance *instance,
                           struct cm_timeline *timeline, int world_rank, int world_ranks)
{
    struct cm_case *c = &instance->c;
    struct member own = {team->rank, world_rank, c->stage, .tasks = (double)timeline->tasks.count,
                         .task_times = timeline->task_times};
    for (int occupation = 0; occupation < CM_OCCUPATIONS; occupation++)
        own.spent_s[occupation] = cm_median(timeline->spent_s[occupation], timeline->count);
    struct member *members = cm_team_gather(team, &own, sizeof own);
    size_t *kept = cm_allocate(team->ranks, sizeof *kept);
    if (members) {
        double ratio;
        keep_longest_tasks(instance, members, team->ranks);
        add_means(c, members, team->ranks);
        cm_metric(c, "traced_s", timeline->slowest_s);
        const struct member *straggler = find_straggler(members, team->ranks, &ratio);
        if (!cm_is_imbalanced(instance->metrics)) {
            cm_metric(c, "straggler_rank", straggler ? (double)straggler->world_rank : NAN);
            cm_metric(c, "straggler_ratio", ratio);
        }
        ration_tasks(members, team->ranks, straggler,
                     (double)MOST_TASK_ROWS * team->ranks / world_ranks, kept);
    }
    cm_team_broadcast(team, kept, team->ranks * sizeof *kept, 0);
    timeline->kept_tasks = kept[team->rank];
    free(kept);
    free(members);
}
