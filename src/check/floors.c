/*
 * A floor that can match nothing shows at the start, and not after an hour's soak. The plan becomes
 * evidence without figures, so that the judge's own matching decides.
 */
#include "config.h"

#include "src/check/check.h"

#include "src/verdict/evidence.h"

/* A count that is not known before the job is -1. */
struct team {
    enum cm_shape shape;
    int ranks, nodes;
};

static int64_t value_or(const struct cm_spec *spec, const char *name, int64_t otherwise)
{
    int index = cm_param_index(spec->workload, name);
    return index < 0 ? otherwise : spec->values[index];
}

/* Where consecutive ranks lie is the launcher's choice. */
static struct team group_of(int64_t group, const struct cm_hardware *hardware)
{
    bool even = hardware->ranks % hardware->nodes == 0;
    if (group == CM_NODE_GROUP)
        return (struct team){CM_GROUP_SHAPE, even ? hardware->ranks / hardware->nodes : -1, 1};
    if (group == CM_RAIL_GROUP)
        return (struct team){CM_GROUP_SHAPE, even ? hardware->nodes : -1,
                             even ? hardware->nodes : -1};
    if (group > 0)
        return (struct team){CM_GROUP_SHAPE, (int)group, hardware->nodes == 1 ? 1 : -1};
    return (struct team){CM_GROUP_SHAPE, hardware->ranks, hardware->nodes};
}

/* Those that will have a figure: at most two kinds, of which the first is planned. */
static int find_teams(const struct cm_spec *spec, const struct cm_hardware *hardware,
                      struct team *teams)
{
    const struct cm_division *division = spec->workload->division;
    int count = 0;
    if (division && division->kind != CM_GROUPS) {
        int64_t links = division->kind == CM_SCAN ? value_or(spec, "links", -1) : CM_ALL_LINKS;
        if (links != CM_RAIL_LINKS && hardware->ranks > hardware->nodes)
            teams[count++] = (struct team){CM_PAIR_SHAPE, 2, 1};
        if (links != CM_NODE_LINKS && hardware->nodes > 1)
            teams[count++] = (struct team){CM_PAIR_SHAPE, 2, 2};
        return count;
    }
    if (spec->workload->kind != CM_SINGLE_DEVICE)
        teams[count++] =
            group_of(division ? value_or(spec, "group", CM_WORLD_GROUP) : CM_WORLD_GROUP, hardware);
    if (spec->workload->kind != CM_COLLECTIVE)
        teams[count++] = (struct team){CM_DEVICE_SHAPE, 1, 1};
    return count;
}

/* NULL if the plan does not tell. */
static const char *unit_of(const struct cm_instance *instance, const struct cm_past_case *c,
                           enum cm_shape shape)
{
    const struct cm_work *work = &instance->c.work;
    bool has_bus = instance->c.workload->kind == CM_COLLECTIVE && work->bus_factor > 0;
    if (instance->status != CM_OK)
        return NULL;
    if (shape != CM_PAIR_SHAPE && cm_counts_flops(c, shape, work->flops, work->bytes, has_bus))
        return "FLOP/s";
    return work->bytes > 0 ? "B/s" : "/s";
}

static void foresee(struct cm_evidence *evidence, const struct cm_past_launch *launch,
                    const struct cm_spec *spec, const struct cm_hardware *hardware)
{
    struct team teams[2];
    int count = find_teams(spec, hardware, teams);
    if (!count)
        return;
    struct cm_instance instance;
    cm_instance_plan(&instance, spec, &hardware->device, 0,
                     teams->ranks > 1 ? teams->ranks : hardware->ranks);
    const struct cm_impl *impl = cm_spec_impl(spec);
    json_t *params = cm_spec_params(spec);
    json_object_set_new(params, "impl", json_string(impl ? impl->name : ""));
    json_object_set_new(params, "timing", json_string(cm_timing_names[spec->sampling.timing]));
    const struct cm_past_case *c =
        cm_evidence_add_case(evidence, launch, 0, spec->workload->name, params, instance.metrics);
    for (const struct team *team = teams; team < teams + count; team++) {
        struct cm_observation *seen = cm_observe(evidence, c, team->shape, NULL, NULL);
        seen->ranks = team->ranks;
        seen->nodes = team->nodes;
        seen->unit = unit_of(&instance, c, team->shape);
    }
    cm_instance_free(&instance);
}

void cm_check_try_floors(const struct cm_criteria *criteria, const struct cm_plan *plan,
                         const struct cm_hardware *hardware)
{
    if (!cm_criteria_have_floors(criteria))
        return;
    struct cm_evidence *evidence = cm_evidence_new();
    const struct cm_past_launch *launch =
        cm_evidence_add_launch(evidence, 0, &(struct cm_rows){&cm_rank_table});
    for (int i = 0; i < plan->count; i++)
        foresee(evidence, launch, &plan->specs[i], hardware);
    cm_criteria_warn_unplanned(criteria, evidence);
    cm_evidence_free(evidence);
}
