/* The cases of a run, in nccl-tests' order: by type, operator, root, cycle and size. */
#include "config.h"

#include "src/perf/perf.h"

#include "src/plan/request.h"
#include "src/support/lines.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define GIB 1073741824.0

static void set(struct cm_spec *spec, const char *name, int64_t value)
{
    int index = cm_param_index(spec->workload, name);
    if (index >= 0)
        spec->values[index] = value;
}

static void set_name(struct cm_spec *spec, const char *name, const char *choice)
{
    int index = cm_param_index(spec->workload, name);
    if (index >= 0)
        set(spec, name, cm_find_name(choice, cm_param_at(spec->workload, index)->choices));
}

static bool set_traffic(struct cm_perf *perf, struct cm_sweep *sweep, struct cm_error *error)
{
    enum { MATRIX, SCALE, SPREAD, SUMMARY, VARIABLES };
    static const char *const names[VARIABLES][2] = {
        {"NCCL_TESTS_ALLTOALLV_MATRIX_FILE", "matrix"},
        {"NCCL_TESTS_ALLTOALLV_MATRIX_SCALE", "matrix_scale"},
        {"NCCL_TESTS_ALLTOALLV_SPREAD", "spread"},
        {"NCCL_TESTS_ALLTOALLV_PRINT_SUMMARY"},
    };
    char *values[VARIABLES];
    for (int i = 0; i < VARIABLES; i++)
        values[i] = cm_perf_variable(perf, names[i][0]);
    for (int i = 0; i < SUMMARY && !cm_error_is_set(error); i++) {
        if (values[i] && strchr(values[i], ','))
            cm_error_set(error, "it takes one value, which has no comma");
        else if (values[i])
            cm_sweep_set(sweep, names[i][1], values[i], error);
        if (cm_error_is_set(error))
            cm_error_prefix(error, "%s", names[i][0]);
    }
    if (values[MATRIX] && perf->flags.least_bytes != perf->flags.most_bytes)
        cm_error_set(error, "a matrix has one size, so -b and -e must be the same");
    if (values[SUMMARY] && strcmp(values[SUMMARY], "0") != 0 && !cm_error_is_set(error)) {
        cm_error_set(error, "cannot honour %s", names[SUMMARY][0]);
        cm_perf_refuse(perf, cm_perf_run_advice(perf, "For each rank's times", "-o FILE"));
    }
    for (int i = 0; i < VARIABLES; i++)
        free(values[i]);
    return !cm_error_is_set(error);
}

/* What all the cases share. Collective. */
static bool make_pattern(struct cm_perf *perf, struct cm_spec *spec, struct cm_error *error)
{
    const struct cm_perf_flags *flags = &perf->flags;
    struct cm_runner *runner = perf->runner;
    bool isolated = flags->blocking == 3;
    int64_t samples = isolated ? flags->iterations : flags->graph_launches;
    struct cm_sweep sweep = {cm_find_workload(runner->registry, flags->collective->workload),
                             runner->placement->device.info.backend,
                             {samples ? samples : 1, flags->warmup, -1,
                              isolated ? CM_ISOLATED_TIMING : CM_STREAM_TIMING}};
    struct cm_plan one = {0};
    if (!sweep.workload)
        cm_error_set(error, "this program has no workload %s", flags->collective->workload);
    else if ((!flags->collective->uneven || set_traffic(perf, &sweep, error)) &&
             cm_sweep_expand(&sweep, &one, error))
        *spec = one.specs[0];
    cm_sweep_free(&sweep);
    free(one.specs);
    if (!cm_team_agree(runner->team, error) || !spec->workload)
        return false;
    set(spec, "graph", flags->graph_launches > 0);
    set(spec, "register", flags->registration);
    if (perf->group_ranks < runner->team->ranks)
        set(spec, "group", perf->group_ranks);
    return true;
}

/* By nccl-tests' rule, so that a sweep ends where its does. It has none for a small memory. */
static void cap_sizes(struct cm_perf *perf)
{
    struct cm_device *device = &perf->runner->placement->device;
    double memory = -(double)device->ops->available_bytes(device);
    cm_team_max(perf->runner->team, &memory, 1);
    memory = -memory;
    double spare = memory < 8 * GIB ? memory / 4 : (fmin(ceil(memory / (16 * GIB)), 4) + 1) * GIB;
    double cap = floor((memory - spare) / (perf->flags.checks ? 3 : 2));
    perf->capped_bytes = (double)perf->flags.most_bytes > cap ? (int64_t)cap : -1;
}

/* Collective, since ranks' devices may differ. Plans at a size that no rounding empties. */
static bool can_run(struct cm_perf *perf, struct cm_spec spec, bool in_place, struct cm_error *why,
                    bool *bad_input)
{
    struct cm_instance instance;
    set(&spec, "in_place", in_place);
    set(&spec, "size", (int64_t)perf->group_ranks * perf->group_ranks * 1024);
    cm_instance_plan(&instance, &spec, &perf->runner->placement->device.info, 0, perf->group_ranks);
    *why = instance.status == CM_OK ? (struct cm_error){0} : instance.reason;
    *bad_input |= instance.refused;
    cm_instance_free(&instance);
    return cm_team_agree(perf->runner->team, why);
}

static bool add_sizes(const struct cm_perf *perf, struct cm_spec spec, struct cm_plan *plan,
                      struct cm_error *error)
{
    const struct cm_perf_flags *flags = &perf->flags;
    int64_t last = perf->capped_bytes < 0 ? flags->most_bytes : perf->capped_bytes;
    int64_t size = flags->least_bytes < last ? flags->least_bytes : last;
    for (bool more = true; more;) {
        if (plan->count + 2 > CM_MOST_CASES)
            return cm_error_set(error, "the table would have more than 50,000 rows; without -f the "
                                       "size grows by -i, which is 1M unless it is given");
        if (plan->count + 2 > plan->room)
            plan->specs = cm_reallocate(plan->specs, plan->room = 2 * plan->count + 2, sizeof spec);
        set(&spec, "size", size);
        for (int half = 0; half < 2; half++) {
            set(&spec, "in_place", half && !perf->repeats_columns);
            plan->specs[plan->count++] = spec;
        }
        bool multiplies = flags->step_factor > 1;
        more = size < last &&
               (multiplies ? size <= last / flags->step_factor : size <= last - flags->step_bytes);
        size = !more ? size : multiplies ? size * flags->step_factor : size + flags->step_bytes;
    }
    return true;
}

struct series {
    struct cm_spec spec;
    struct cm_error first_reason; /* why one was left out */
    bool bad_input;
};

static bool add_series(struct cm_perf *perf, struct series *series, int type, int op,
                       struct cm_plan *plan, struct cm_error *error)
{
    const struct cm_perf_flags *flags = &perf->flags;
    struct cm_spec spec = series->spec;
    struct cm_error why;
    bool all_roots = flags->collective->rooted && flags->root == CM_PERF_ALL;
    int64_t root = flags->root < 0 ? 0 : flags->root;
    set_name(&spec, "dtype", cm_nccl_types_ours[type]);
    set_name(&spec, "op", cm_nccl_ops_ours[op]);
    set(&spec, "root", root);
    if (!can_run(perf, spec, false, &why, &series->bad_input)) {
        cm_append(&perf->left_out, "", "# Left out: %s%s%s: %s\n", cm_nccl_types[type],
                  flags->collective->op ? "" : " ", flags->collective->op ? "" : cm_nccl_ops[op],
                  why.text);
        cm_error_set(&series->first_reason, "%s", why.text);
        return true;
    }
    perf->repeats_columns =
        flags->collective->never_placed && !can_run(perf, spec, true, &why, &series->bad_input);
    for (int64_t end = all_roots ? perf->group_ranks : root + 1; root < end; root++) {
        set(&spec, "root", root);
        for (int64_t cycle = 0; cycle < flags->cycles; cycle++)
            if (!add_sizes(perf, spec, plan, error))
                return false;
    }
    return true;
}

bool cm_perf_plan(struct cm_perf *perf, struct cm_plan *plan, struct cm_error *error)
{
    const struct cm_perf_flags *flags = &perf->flags;
    struct series series = {0};
    if (flags->collective->rooted && flags->root >= perf->group_ranks)
        return cm_error_set(error, "-r %" PRId64 " is not one of the %d ranks", flags->root,
                            perf->group_ranks);
    if (!make_pattern(perf, &series.spec, error))
        return false;
    cap_sizes(perf);
    for (int type = 0; cm_nccl_types[type]; type++) {
        for (int op = 0; cm_nccl_ops[op]; op++) {
            bool wanted = flags->collective->op ? op == 0 : flags->op == op || flags->op < 0;
            if (wanted && (flags->type == type || flags->type == CM_PERF_ALL) &&
                !add_series(perf, &series, type, op, plan, error))
                return false;
        }
    }
    if (!plan->count && !series.bad_input)
        perf->status = CM_PERF_NOT_IMPLEMENTED;
    return plan->count || cm_error_set(error, "%s", series.first_reason.text);
}
