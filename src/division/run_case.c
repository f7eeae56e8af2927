#include "config.h"

#include "src/division/run_case.h"

#include "src/case/largest.h"
#include "src/cluster/watch.h"
#include "src/division/divider.h"

#include <stdlib.h>

const struct cm_division cm_by_group = {CM_GROUPS};

bool cm_divider_open(struct cm_runner *runner, struct cm_error *error)
{
    struct cm_divider *divider = runner->divider = cm_allocate(1, sizeof *divider);
    cm_watch_phase("the finding of the switches");
    bool ok = cm_layout_find(&divider->layout, runner->placement, runner->topology_path, error);
    divider->end = cm_layout_end(&divider->layout, runner->placement);
    runner->switches = *divider->layout.switches ? divider->layout.switches : NULL;
    return ok;
}

void cm_divider_close(struct cm_runner *runner)
{
    cm_forget_groups(runner->divider, false);
    cm_layout_free(&runner->divider->layout);
    free(runner->divider);
}

int64_t cm_spec_value(const struct cm_spec *spec, const char *name)
{
    return spec->values[cm_param_index(spec->workload, name)];
}

static bool in_groups(const struct cm_spec *spec)
{
    const struct cm_division *division = spec->workload->division;
    return division && division->kind == CM_GROUPS &&
           cm_spec_value(spec, "group") != CM_WORLD_GROUP;
}

static bool in_pairs(const struct cm_spec *spec)
{
    return spec->workload->division && spec->workload->division->kind != CM_GROUPS;
}

static bool can_divide(const struct cm_spec *spec, int ranks, int nodes, struct cm_error *why)
{
    if (in_groups(spec))
        return cm_can_group(cm_spec_value(spec, "group"), ranks, nodes, why);
    return !in_pairs(spec) || cm_can_pair(spec->workload->division, ranks, why);
}

static void skip(struct cm_instance *instance, const struct cm_error *why)
{
    instance->status = CM_SKIPPED;
    instance->reason = *why;
}

static void run_whole(struct cm_runner *runner, const struct cm_spec *spec,
                      struct cm_outcome *outcome)
{
    cm_measure(runner, spec, &outcome->own);
    cm_fitness_note(runner, &outcome->own);
    outcome->status = outcome->own.instance.status;
    if (runner->team->rank == 0) {
        *(struct cm_summary_row *)cm_rows_add(&outcome->rows) = outcome->own.row;
        cm_row_init(&cm_summary_table, &outcome->own.row);
    }
}

static bool is_single(const struct cm_spec *spec)
{
    return spec->workload->kind == CM_SINGLE_DEVICE;
}

static bool has_ranks(const struct cm_runner *runner, const struct cm_spec *spec,
                      struct cm_error *why)
{
    const struct cm_divider *divider = runner->divider;
    return (is_single(spec) ? divider->lost : divider->unfit) < runner->team->ranks ||
           cm_error_set(why, "no rank is left that has not been wrong or lost its GPU");
}

static void run(struct cm_runner *runner, const struct cm_planned_case *planned,
                struct cm_outcome *outcome)
{
    const struct cm_spec *spec = planned->spec;
    struct cm_error why = {0};
    if (!can_divide(spec, runner->team->ranks, runner->nodes, &why) ||
        !has_ranks(runner, spec, &why)) {
        cm_outcome_plan(outcome, runner, spec, runner->team->ranks);
        skip(&outcome->own.instance, &why);
        cm_outcome_skip(outcome, runner);
    } else if (in_groups(spec)) {
        cm_run_groups(runner, spec, cm_spec_value(spec, "group"), outcome);
    } else if (in_pairs(spec)) {
        cm_run_pairs(runner, planned, outcome);
    } else if (runner->isolates_faults && is_single(spec)) {
        cm_run_singly(runner, spec, outcome);
    } else if (runner->divider->unfit) {
        cm_run_groups(runner, spec, CM_WORLD_GROUP, outcome);
    } else {
        run_whole(runner, spec, outcome);
    }
}

enum cm_status cm_run_case(struct cm_runner *runner, const struct cm_planned_case *planned,
                           struct cm_store *store, struct cm_rows *rows, struct cm_error *error)
{
    struct cm_outcome outcome = {.rows = {&cm_summary_table}, .pairs = {&cm_pair_table}};
    int64_t batch = runner->batch;
    if (planned->spec->sampling.batch)
        runner->batch = planned->spec->sampling.batch;
    run(runner, planned, &outcome);
    runner->batch = batch;
    struct cm_summary_row *made = outcome.rows.data;
    for (size_t i = 0; i < outcome.rows.count; i++) {
        made[i].index = planned->index;
        made[i].label = cm_format("%s", planned->label);
    }
    if (store && outcome.status != CM_STOPPED) {
        bool paired = in_pairs(planned->spec);
        cm_watch_recording();
        cm_record_divided_case(store, runner, &outcome.own,
                               &(struct cm_divided){made, outcome.rows.count, outcome.group,
                                                    paired || in_groups(planned->spec),
                                                    paired ? &outcome.pairs : NULL,
                                                    planned->retest_of},
                               error);
    }
    if (outcome.status != CM_STOPPED)
        cm_rows_take(rows, &outcome.rows);
    cm_rows_free(&outcome.rows);
    cm_rows_free(&outcome.pairs);
    cm_measurement_free(&outcome.own);
    cm_fitness_agree(runner);
    return outcome.status;
}

/* The one with the most memory: the root, where there is one. */
static int busiest_rank(const struct cm_spec *spec, int ranks)
{
    int64_t root = cm_param_index(spec->workload, "root") < 0 ? 0 : cm_spec_value(spec, "root");
    return root >= 0 && root < ranks ? (int)root : ranks - 1;
}

/* The nodes are not known, so groups by node or rail are planned as if on all the ranks. */
void cm_describe_case(const struct cm_planned_case *planned, const struct cm_device_info *info,
                      int ranks, struct cm_rows *rows)
{
    const struct cm_spec *spec = planned->spec;
    struct cm_error why = {0};
    bool divides = can_divide(spec, ranks, 0, &why);
    int size = divides && in_groups(spec) ? (int)cm_spec_value(spec, "group") : 0;
    struct cm_instance instance;
    int members = size > 0 ? size : in_pairs(spec) ? 2 : ranks;
    cm_instance_plan_largest(&instance, spec, info, busiest_rank(spec, members), members);
    if (!divides)
        skip(&instance, &why);
    else if (instance.status == CM_OK)
        instance.status = CM_STOPPED;

    struct cm_summary_row *row = cm_rows_add(rows);
    cm_instance_describe(&instance, row);
    row->index = planned->index;
    row->label = cm_format("%s", planned->label);
    row->ranks = size > 0 ? size : ranks;
    if (size > 0)
        cm_add_metrics(row, json_pack("{s:i, s:i}", "groups", ranks / size, "job_ranks", ranks));
    cm_instance_free(&instance);
}

int cm_case_rounds(const struct cm_spec *spec, int nodes, int ranks_per_node, int *members,
                   struct cm_error *why)
{
    int64_t group = in_groups(spec) ? cm_spec_value(spec, "group") : CM_WORLD_GROUP;
    *members = in_pairs(spec)           ? 2
               : group == CM_NODE_GROUP ? ranks_per_node
               : group == CM_RAIL_GROUP ? nodes
               : group > 0              ? (int)group
                                        : nodes * ranks_per_node;
    if (!can_divide(spec, nodes * ranks_per_node, nodes, why))
        return 0;
    return in_pairs(spec) ? cm_pair_rounds(spec, nodes, ranks_per_node, why) : 1;
}
