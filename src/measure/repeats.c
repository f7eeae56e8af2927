#include "config.h"

#include "src/measure/repeats.h"

#include "src/case/checksums.h"
#include "src/cluster/watch.h"

#include <math.h>
#include <stdlib.h>

/* With the last that was timed, the fewest make three in a row. */
enum { TIMED_FOR_EACH = 32, FEWEST = 2, MOST = 64 };

double cm_run_afresh(struct cm_runner *runner, struct cm_instance *instance)
{
    double time_s;
    cm_watch_phase("the checked iteration");
    cm_buffers_poison(instance);
    if (instance->c.workload->reset) {
        int64_t copy = instance->current_copy;
        instance->current_copy = (copy + 1) % instance->copies;
        instance->c.workload->reset(&instance->c);
        instance->current_copy = copy;
    }
    cm_timer_run(&runner->timer, instance, (struct cm_round){1, 1}, &time_s, NULL);
    return time_s;
}

void cm_repeat_iterations(struct cm_runner *runner, struct cm_measurement *measurement)
{
    struct cm_instance *instance = &measurement->instance;
    if (instance->c.checksums != CM_SOME_CHECKSUMS || !instance->checksums ||
        !cm_must_repeat(&instance->c))
        return;
    double timed = measurement->samples.iterations, ignored_s;
    int count = (int)fmin(fmax(timed / TIMED_FOR_EACH, fmin(FEWEST, timed)), MOST);
    /* Putting the inputs back costs as much as several iterations. */
    count = cm_changes_inputs(&instance->c) && count > FEWEST ? FEWEST : count;
    for (int i = 0; i < count && cm_instance_status(instance) == CM_OK && !cm_stop_signal(); i++) {
        cm_watch_phase("the repeated iterations");
        if (cm_changes_inputs(&instance->c))
            cm_run_afresh(runner, instance);
        else
            cm_timer_run(&runner->timer, instance, (struct cm_round){1, 1}, &ignored_s, NULL);
        cm_checksums_take(instance);
    }
}

struct claim {
    char peers[sizeof(struct cm_checksum_row){0}.peers];
    char checksum[sizeof(struct cm_checksum_row){0}.checksum];
    int rank;
};

static int compare_claims(const void *left, const void *right)
{
    const struct claim *a = left, *b = right;
    int order = strcmp(a->peers, b->peers);
    return order ? order : a->rank - b->rank;
}

void cm_compare_checksums(const struct cm_runner *runner, struct cm_measurement *measurement)
{
    struct cm_instance *instance = &measurement->instance;
    /* The status is the team's, and every rank's plan asks for the same checksums. */
    if (instance->status != CM_OK || instance->c.checksums == CM_NO_CHECKSUMS)
        return;
    struct cm_checksum_row row;
    struct claim own = {.rank = runner->placement->world.rank};
    if (cm_checksums_describe(instance, &row)) {
        memcpy(own.peers, row.peers, sizeof own.peers);
        memcpy(own.checksum, row.checksum, sizeof own.checksum);
    }
    struct claim *claims = cm_team_gather(runner->team, &own, sizeof own);
    if (!claims)
        return;
    qsort(claims, runner->team->ranks, sizeof *claims, compare_claims);
    for (const struct claim *b = claims + 1; b < claims + runner->team->ranks; b++) {
        const struct claim *a = b - 1;
        if (!a->peers[0] || strcmp(a->peers, b->peers) != 0 || !strcmp(a->checksum, b->checksum))
            continue;
        cm_say("WARNING: in %s, ranks %d and %d ran the same algorithm on the same inputs and got "
               "different bits, so a device is corrupting data. `clustermark check --from FILE` "
               "names the odd one",
               instance->c.workload->name, a->rank, b->rank);
        json_object_set_new(instance->metrics, "checksums_differ", json_true());
        break;
    }
    free(claims);
}
