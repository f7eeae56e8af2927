/* From a level's suite to the cases that this hardware is to run. */
#include "config.h"

#include "src/check/check.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A kill loses one slice. Only a soak of over 16 hours has longer ones. */
#define SLICE_S 60.0
enum { FEWEST_SLICES = 4, MOST_SLICES = 1000 };
/* In a long slice. Samples of one iteration would fill gigabytes on thousands of GPUs. */
enum { SOAK_BATCH = 20 };

static bool has_value(const struct cm_spec *spec, const char *name, int64_t value)
{
    int index = cm_param_index(spec->workload, name);
    return index >= 0 && spec->values[index] == value;
}

/* Why the hardware has nothing for the case to test, or NULL. Any other skip is no pass. */
static const char *why_left_out(const struct cm_spec *spec, const struct cm_hardware *hardware)
{
    bool gpu = hardware->device.backend == CM_CUDA;
    if (!gpu && strcmp(spec->workload->name, "host_copy") == 0)
        return "there is no GPU to copy to";
    if (spec->workload->kind != CM_COLLECTIVE)
        return NULL;
    if (hardware->nodes == 1 &&
        (has_value(spec, "group", CM_RAIL_GROUP) || has_value(spec, "links", CM_RAIL_LINKS)))
        return "there is no second node";
    if (hardware->nodes == hardware->ranks &&
        (has_value(spec, "group", CM_NODE_GROUP) || has_value(spec, "links", CM_NODE_LINKS)))
        return gpu ? "no node has a second GPU in use" : "no node has a second rank";
    return hardware->ranks == 1 ? "there is no second rank" : NULL;
}

static bool is_soak(const struct cm_spec *spec)
{
    return strcmp(spec->workload->name, "soak") == 0;
}

static void add_spec(struct cm_plan *plan, const struct cm_spec *spec)
{
    if (plan->count == plan->room) {
        plan->room = 2 * plan->room + 16;
        plan->specs = cm_reallocate(plan->specs, plan->room, sizeof *plan->specs);
    }
    plan->specs[plan->count++] = *spec;
}

/* Each slice has a seed, and so inputs and a key, of its own. */
static void add_slices(struct cm_plan *plan, struct cm_spec soak, double seconds)
{
    double slices = fmax(ceil(seconds / SLICE_S), fmin(FEWEST_SLICES, ceil(seconds)));
    slices = fmin(slices, MOST_SLICES);
    soak.sampling.samples = -1;
    soak.sampling.seconds = seconds / slices;
    soak.sampling.batch = soak.sampling.seconds >= SLICE_S / 2 ? SOAK_BATCH : 0;
    int64_t *seed = &soak.values[cm_param_index(soak.workload, "seed")];
    for (int i = 0; i < slices; i++, *seed = *seed < INT64_MAX ? *seed + 1 : 0)
        add_spec(plan, &soak);
}

/* Gives the soak's length by the suite alone, or -1 if it has no soak. */
static bool find_soak(struct cm_run *run, const struct cm_hardware *hardware, double *seconds,
                      struct cm_error *error)
{
    struct cm_request request = run->request;
    struct cm_plan plan = {0};
    request.backend = hardware->device.backend;
    request.sampling = CM_NO_SAMPLING;
    bool ok = cm_request_plan(&request, &plan, error);
    *seconds = -1;
    for (int i = 0; ok && i < plan.count; i++)
        if (is_soak(&plan.specs[i]))
            *seconds =
                plan.specs[i].sampling.seconds > 0 ? plan.specs[i].sampling.seconds : SLICE_S;
    free(plan.specs);
    return ok;
}

static void leave_out(json_t *left_out, const struct cm_spec *spec, const char *reason)
{
    char *name = cm_spec_text(spec, false);
    cm_repair_utf8(name);
    json_array_append_new(left_out, json_pack("{s:s, s:s}", "test", name, "reason", reason));
    free(name);
}

bool cm_check_plan(struct cm_run *run, const struct cm_hardware *hardware, json_t *left_out,
                   struct cm_error *error)
{
    double soak_s, *asked_s = &run->request.sampling.seconds;
    if (!find_soak(run, hardware, &soak_s, error))
        return false;
    if (soak_s > 0 && *asked_s > 0) {
        soak_s = *asked_s;
        *asked_s = -1;
    }
    if (!cm_run_plan(run, &hardware->device, hardware->ranks, error))
        return false;

    struct cm_plan plan = {0};
    for (const struct cm_spec *spec = run->plan.specs;
         spec < run->plan.specs + run->plan.count && plan.count <= CM_MOST_CASES; spec++) {
        const char *reason = why_left_out(spec, hardware);
        if (reason)
            leave_out(left_out, spec, reason);
        else if (is_soak(spec))
            add_slices(&plan, *spec, soak_s);
        else
            add_spec(&plan, spec);
    }
    free(run->plan.specs);
    run->plan = plan;
    if (plan.count > CM_MOST_CASES)
        return cm_error_set(error, "the soak's slices make more than the limit of 100,000 cases");
    const struct cm_check *check = run->context;
    if (check->criteria && plan.count > 0)
        cm_check_try_floors(check->criteria, &plan, hardware);
    return plan.count > 0 ||
           cm_error_set(error, "no test of %s applies to this hardware", run->request.name);
}
