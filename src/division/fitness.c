/*
 * Going on without a bad GPU, where the runner isolates faults. A rank that was wrong by itself
 * would spoil the sums of any team, so it sits out what communicates; one whose GPU is lost sits
 * out everything.
 */
#include "config.h"

#include "src/division/divider.h"

#include "src/cluster/watch.h"

#include <math.h>
#include <string.h>

/* Each try drops a rank, and faults that come and go could drop one at a time for ever. */
enum { MOST_TRIES = 4 };

/* CUDA's worst errors stick, so every later call gives them too. */
static bool is_lost(struct cm_runner *job)
{
    struct cm_device *device = &job->placement->device;
    struct cm_error earlier = device->error;
    device->error = (struct cm_error){0};
    cm_timer_wait(&job->timer);
    bool lost = cm_error_is_set(&device->error);
    if (lost && cm_error_is_set(&earlier))
        device->error = earlier;
    return lost;
}

/* Whether no other rank had a hand in what is wrong. Checksummed workloads say which outputs. */
static bool is_own_doing(const struct cm_instance *instance)
{
    if (instance->c.workload->kind == CM_SINGLE_DEVICE)
        return true;
    for (int i = 0; instance->c.checksums && i < instance->buffer_count; i++)
        if (strcmp(instance->buffers[i]->name, instance->wrong.buffer) == 0)
            return !instance->buffers[i]->received;
    return strcmp(instance->wrong.buffer, "checksum") == 0;
}

void cm_fitness_note(struct cm_runner *job, const struct cm_measurement *m)
{
    struct cm_divider *divider = job->divider;
    if (!job->isolates_faults || m->instance.status < CM_FAILED)
        return;
    if (is_lost(job))
        divider->fitness = CM_LOST;
    else if (m->wrong_here && is_own_doing(&m->instance))
        divider->fitness = CM_UNSOUND;
}

/* Closing a communicator waits for all its ranks' GPUs, so one with a lost GPU is left open. */
void cm_fitness_agree(struct cm_runner *job)
{
    struct cm_divider *divider = job->divider;
    double counts[] = {divider->fitness != CM_FIT, divider->fitness == CM_LOST};
    if (job->isolates_faults)
        cm_team_sum(job->team, counts, CM_LENGTH(counts));
    bool newly_lost = counts[1] > divider->lost;
    if (newly_lost)
        job->comm = NULL;
    if (newly_lost || counts[0] > divider->unfit)
        cm_forget_groups(divider, newly_lost);
    divider->unfit = (int)counts[0];
    divider->lost = (int)counts[1];
}

void cm_sit_out(struct cm_runner *job, const struct cm_spec *spec, const struct cm_team *idle,
                struct cm_outcome *outcome)
{
    cm_outcome_plan(outcome, job, spec, job->team->ranks);
    outcome->group = -1;
    cm_watch_safe_phase("a case that it sits out");
    double now_s = cm_now();
    cm_metering_account(job->metering, idle, now_s, now_s, NAN, &outcome->own.metered);
}

/* A try on some of the job's ranks. The readings of an earlier one are kept. */
static void try_on(struct cm_runner *job, const struct cm_team *team, const struct cm_spec *spec,
                   struct cm_measurement *own)
{
    struct cm_rows readings = {&cm_telemetry_table};
    if (own->instance.spec) {
        cm_rows_take(&readings, &own->metered.telemetry);
        cm_measurement_free(own);
    }
    struct cm_runner runner = *job;
    runner.team = team;
    cm_runner_open(&runner);
    cm_measure(&runner, spec, own);
    cm_runner_close(&runner);
    cm_rows_take(&readings, &own->metered.telemetry);
    cm_rows_free(&own->metered.telemetry);
    own->metered.telemetry = readings;
}

/* Makes the measurement's row one of this rank alone. */
static void stand_apart(const struct cm_runner *job, struct cm_measurement *own)
{
    struct cm_instance *instance = &own->instance;
    if (own->at_fault) {
        instance->reason = own->own_reason;
    } else {
        instance->status = CM_SKIPPED;
        instance->reason = (struct cm_error){0};
        cm_error_set(&instance->reason, "other ranks spoiled each of %d tries", MOST_TRIES);
    }
    cm_error_prefix(&instance->reason, "rank %d on %s", job->team->rank, cm_host_name());
    cm_row_free(&cm_summary_table, &own->row);
    cm_row_init(&cm_summary_table, &own->row);
    cm_instance_describe(instance, &own->row);
    own->row.ranks = own->row.nodes = 1;
    own->row.source = cm_format("measured");
}

/* Whether this rank is done: its team was well, or stopped, or it has a fault of its own. */
static bool settle(struct cm_runner *job, const struct cm_team *team, bool last,
                   struct cm_measurement *own, bool *apart)
{
    enum cm_status status = own->instance.status;
    cm_fitness_note(job, own);
    if (status == CM_OK || status == CM_STOPPED || cm_team_first(team, !own->at_fault) < 0)
        return true;
    *apart = own->at_fault || last;
    if (*apart)
        stand_apart(job, own);
    return *apart;
}

static void try_until_settled(struct cm_runner *job, const struct cm_spec *spec,
                              struct cm_outcome *outcome, bool *leads, bool *apart)
{
    bool done = job->divider->fitness == CM_LOST;
    for (int try = 1; cm_team_first(job->team, !done) >= 0; try++) {
        struct cm_team team = cm_team_split(job->team, done);
        if (!done) {
            try_on(job, &team, spec, &outcome->own);
            done = settle(job, &team, try == MOST_TRIES, &outcome->own, apart);
            *leads = team.rank == 0 && !*apart;
        } else if (try == 1) {
            cm_sit_out(job, spec, &team, outcome);
        }
        cm_team_free(&team);
    }
}

void cm_run_singly(struct cm_runner *job, const struct cm_spec *spec, struct cm_outcome *outcome)
{
    struct cm_measurement *own = &outcome->own;
    bool leads = false, apart = false, idle = job->divider->fitness == CM_LOST;
    try_until_settled(job, spec, outcome, &leads, &apart);
    cm_outcome_agree(outcome, job->team, idle ? CM_OK : own->instance.status);

    double rows[] = {leads, apart};
    cm_team_sum(job->team, rows, CM_LENGTH(rows));
    int before = cm_team_count_before(job->team, apart);
    if (apart)
        outcome->group = (int)rows[0] + before;
    if (rows[1] && (leads || apart))
        own->row.group = outcome->group;
    cm_outcome_collect(outcome, job->team, leads ? &own->row : NULL);
    cm_outcome_collect(outcome, job->team, apart ? &own->row : NULL);
}
