/* Measuring the suspects again. Only the leader knows who they are, and tells the others. */
#include "config.h"

#include "src/check/check.h"

#include "src/division/run_case.h"

#include <stdlib.h>

/* Whom this rank meets in each round, to free. */
static int *find_partners(const struct cm_team *world, const struct cm_retest *retest, int *rounds)
{
    struct cm_retest_pair *pairs = cm_allocate(retest->count, sizeof *pairs);
    if (world->rank == 0)
        memcpy(pairs, retest->pairs, retest->count * sizeof *pairs);
    cm_team_broadcast(world, pairs, retest->count * sizeof *pairs, 0);
    *rounds = pairs[retest->count - 1].round + 1;
    int *partners = cm_allocate(*rounds, sizeof *partners);
    for (int round = 0; round < *rounds; round++)
        partners[round] = -1;
    for (const struct cm_retest_pair *pair = pairs; pair < pairs + retest->count; pair++) {
        if (pair->source == world->rank)
            partners[pair->round] = pair->destination;
        if (pair->destination == world->rank)
            partners[pair->round] = pair->source;
    }
    free(pairs);
    return partners;
}

static void announce(const struct cm_run *run, const struct cm_retest *retest, int rounds)
{
    char *name = cm_spec_text(&run->plan.specs[retest->case_index], false);
    if (rounds)
        cm_say("measuring again: %s, %d pair%s in %d round%s", name, retest->count,
               retest->count == 1 ? "" : "s", rounds, rounds == 1 ? "" : "s");
    else
        cm_say("measuring again: %s", name);
    free(name);
}

/*
 * All ranks repeat a single-device case. That takes no longer than the suspects would alone, and
 * gives them the same heat and the same shared links as at first.
 */
static bool run_retest(struct cm_course *course, const struct cm_retest *retest,
                       struct cm_error *error)
{
    const struct cm_run *run = course->run;
    const struct cm_team *world = course->runner->team;
    int rounds = 0, index = course->next;
    int *partners = retest->count ? find_partners(world, retest, &rounds) : NULL;
    struct cm_planned_case planned = {&run->plan.specs[retest->case_index],
                                      index,
                                      run->label,
                                      &retest->case_index,
                                      partners,
                                      rounds};
    if (world->rank == 0)
        announce(run, retest, rounds);
    /* A case that was suspended is begun again. */
    while (course->next == index && !cm_course_is_stopped(course))
        cm_course_run(course, &planned, error);
    free(partners);
    return !course->stopped && !cm_error_is_set(error);
}

bool cm_check_retest(struct cm_course *course, const struct cm_judgement *judgement,
                     struct cm_error *error)
{
    const struct cm_team *world = course->runner->team;
    int count = judgement->retest_count;
    cm_team_broadcast(world, &count, sizeof count, 0);
    bool ok = true;
    for (int i = 0; ok && i < count; i++) {
        struct cm_retest retest = world->rank == 0 ? judgement->retests[i] : (struct cm_retest){0};
        cm_team_broadcast(world, &retest, sizeof retest, 0);
        ok = run_retest(course, &retest, error);
    }
    return ok;
}
