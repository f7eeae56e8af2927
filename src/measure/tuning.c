/* Choosing among a kernel's candidates by trial. */
#include "src/measure/sampling.h"

#include "src/cluster/watch.h"
#include "src/measure/statistics.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define TRIAL_S 0.005
/* Iterations longer than this are tried once. */
#define LONG_ITERATION_S 0.1
enum { PASSES = 3, LONGEST_TRIAL = 50 };

struct pick {
    char subject[256], description[128];
    int choice;
};

static double trial(struct cm_timer *timer, struct cm_instance *instance, int64_t batch)
{
    double time_s = INFINITY;
    if (!cm_stop_signal())
        cm_timer_run(timer, instance, (struct cm_round){1, batch, batch > 1}, &time_s, NULL);
    return time_s;
}

/* Candidates take turns, since a GPU slows as it heats. Their first runs load them, and do not
 * count. */
static int fastest(struct cm_timer *timer, struct cm_instance *instance, struct cm_tunable *tunable)
{
    double(*times_s)[PASSES] = cm_allocate(tunable->candidates, sizeof *times_s);
    double least_s = INFINITY;
    for (tunable->choice = 0; tunable->choice < tunable->candidates; tunable->choice++)
        least_s = fmin(least_s, trial(timer, instance, 1));
    int passes = least_s > LONG_ITERATION_S ? 1 : PASSES, best = 0;
    int64_t batch = (int64_t)fmin(ceil(TRIAL_S / least_s), LONGEST_TRIAL);
    for (int pass = 0; pass < passes; pass++)
        for (tunable->choice = 0; tunable->choice < tunable->candidates; tunable->choice++)
            times_s[tunable->choice][pass] = trial(timer, instance, batch);
    for (int candidate = 1; candidate < tunable->candidates; candidate++)
        if (cm_median(times_s[candidate], passes) < cm_median(times_s[best], passes))
            best = candidate;
    free(times_s);
    return best;
}

static void adopt(struct cm_case *c, struct cm_tunable *tunable, const struct pick *pick, int from)
{
    char description[sizeof pick->description] = "";
    if (pick->choice < tunable->candidates)
        tunable->describe(tunable, pick->choice, description, sizeof description);
    if (strcmp(description, pick->description) == 0)
        tunable->choice = pick->choice;
    else
        cm_fail(c, "%s does not offer rank %d's choice (%s); do the libraries differ?",
                tunable->name, from, pick->description);
}

/* All ranks try, so that the trial has the load that the measurement will; the lowest decides. */
static void tune(struct cm_timer *timer, struct cm_instance *instance, struct cm_tunable *tunable)
{
    const struct cm_device_info *info = instance->c.info;
    struct pick own = {.choice = tunable->candidates > 1 ? fastest(timer, instance, tunable) : 0};
    tunable->choice = own.choice;
    tunable->describe(tunable, own.choice, own.description, sizeof own.description);
    snprintf(own.subject, sizeof own.subject, "%s/%d/%s", info->name, info->units, tunable->name);

    bool settled = false;
    for (int first; (first = cm_team_first(timer->team, !settled)) >= 0;) {
        struct pick pick = own;
        cm_team_broadcast(timer->team, &pick, sizeof pick, first);
        if (!settled && strcmp(pick.subject, own.subject) == 0) {
            adopt(&instance->c, tunable, &pick, first);
            settled = true;
        }
    }
}

void cm_tune_case(struct cm_timer *timer, struct cm_instance *instance)
{
    if (instance->tunable_count == 0)
        return;
    json_t *choices = json_object();
    for (int i = 0; i < instance->tunable_count; i++) {
        struct cm_tunable *tunable = instance->tunables[i];
        char description[128];
        tune(timer, instance, tunable);
        tunable->describe(tunable, tunable->choice, description, sizeof description);
        json_object_set_new(choices, tunable->name, json_string(description));
    }
    json_object_set_new(instance->metrics, "tuned", choices);
}
