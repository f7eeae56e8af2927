#include "config.h"

#include "src/trial/trial.h"

#include "src/plan/request.h"
#include "src/trial/scores.h"
#include "src/trial/timed_shape.h"

#include <omp.h>
#include <stdlib.h>

static bool open_device(struct cm_trial *trial)
{
    const struct cm_trial_request *request = trial->request;
    const struct cm_backend_ops *backend = cm_backend_ops(request->backend);
    struct cm_device *device = &trial->placement.device;
    trial->placement = (struct cm_placement){cm_lone_team, cm_lone_team, request->share};
    omp_set_num_threads(request->share.threads);
    if (backend->describe(&request->share, &device->info, &device->error))
        backend->open(&request->share, device);
    if (cm_error_is_set(&device->error))
        return cm_trial_give_up(trial, "device", device->error.text);
    trial->runner = (struct cm_runner){request->registry, &trial->placement, &cm_lone_team,
                                       .peaks = request->peaks};
    cm_runner_open(&trial->runner);
    return true;
}

/* A meter that also covers other ranks has no energy for this one's calls. */
static void open_meters(struct cm_trial *trial, struct cm_metering *metering)
{
    const struct cm_trial_request *request = trial->request;
    cm_metering_start(metering, &trial->placement);
    metering->gpu_balance = request->gpu_shared;
    metering->node_balance = request->share.node_ranks > 1;
    bool shared = request->backend == CM_CUDA ? metering->gpu_balance : metering->node_balance;
    trial->runner.metering = metering;
    trial->runner.resolve_energy = metering->energy_seconds > 0 && !shared;
}

/* Values that no implementation could take are the user's fault. */
static bool is_sound(struct cm_trial *trial, const struct cm_plan *plan)
{
    for (int i = 0; i < plan->count && !trial->ended; i++) {
        struct cm_instance instance;
        cm_instance_plan(&instance, &plan->specs[i], &trial->placement.device.info, 0, 1);
        if (instance.refused)
            cm_trial_give_up(trial, "usage", instance.reason.text);
        cm_instance_free(&instance);
    }
    return !trial->ended;
}

static bool takes_a_shape(struct cm_trial *trial, const struct cm_plan *plan,
                          const struct cm_admission *admissions)
{
    for (int i = 0; i < plan->count; i++)
        if (!cm_error_is_set(&admissions[i].declined))
            return true;
    struct cm_rejection rejection = {CM_FAILED, CM_GATE_SMOKE, plan->specs, admissions->declined};
    cm_error_prefix(&rejection.reason, "it runs none of the timed shapes");
    return cm_trial_reject(trial, &rejection);
}

static void try_and_time(struct cm_trial *trial, const struct cm_plan *plan)
{
    struct cm_admission *admissions = cm_allocate(plan->count, sizeof *admissions);
    struct cm_scores *scores = cm_allocate(plan->count, sizeof *scores);
    struct cm_metering metering;
    bool ok = cm_pass_gates(trial, plan, admissions) && takes_a_shape(trial, plan, admissions);
    if (ok && trial->request->energy)
        open_meters(trial, &metering);
    for (int i = 0; ok && i < plan->count; i++)
        ok = cm_time_shape(trial, &plan->specs[i], &admissions[i], &scores[i]);
    if (ok) {
        struct cm_scores overall = cm_overall_scores(scores, plan->count);
        cm_trial_accept(trial, &overall);
    }
    if (trial->runner.metering)
        cm_metering_stop(&metering);
    trial->runner.metering = NULL;
    free(admissions);
    free(scores);
}

void cm_trial_run_impl(const struct cm_trial_request *request, const struct cm_workload *workload,
                       int64_t impl, int descriptor)
{
    /* The stream's thread outlives this call, and has the device's address. */
    static struct cm_trial trial;
    struct cm_plan plan = {0};
    struct cm_error error = {0};
    trial = (struct cm_trial){request, descriptor, workload, .declined = json_array()};
    cm_trial_announce(&trial, CM_GATE_LOAD, NULL, true);
    if (!cm_trial_plan(request, workload, &plan, &error)) {
        cm_trial_give_up(&trial, "usage", error.text);
    } else if (open_device(&trial) && is_sound(&trial, &plan)) {
        for (int i = 0; i < plan.count; i++)
            plan.specs[i].values[CM_IMPL_PARAM] = impl;
        try_and_time(&trial, &plan);
    }
    free(plan.specs);
    json_decref(trial.declined);
}

void cm_trial_run(const struct cm_trial_request *request, int descriptor)
{
    struct cm_trial trial = {request, descriptor, .declined = json_array()};
    struct cm_rejection rejection = {CM_FAILED, CM_GATE_LOAD};
    cm_trial_announce(&trial, CM_GATE_LOAD, NULL, false);
    const struct cm_plugin *plugin =
        cm_plugin_load(request->file, request->variant, request->library, &rejection.reason);
    trial.workload = plugin ? cm_find_workload(request->registry, plugin->operation) : NULL;
    if (plugin && plugin->impl.backend != request->backend)
        cm_error_set(&rejection.reason, "it is for the %s back end, and the judge is on %s",
                     cm_backend_names[plugin->impl.backend], cm_backend_names[request->backend]);
    if (plugin && !cm_error_is_set(&rejection.reason))
        cm_trial_run_impl(request, trial.workload, plugin->value, descriptor);
    else
        cm_trial_reject(&trial, &rejection);
    json_decref(trial.declined);
}
