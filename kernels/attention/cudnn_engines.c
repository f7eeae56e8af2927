/* As in NVIDIA's front end: what heuristic A proposes and that builds, or else the fallbacks. */
#include "kernels/attention/cudnn_graph.h"

#include <inttypes.h>
#include <stdio.h>

enum { MOST_CONFIGURATIONS = 32, MOST_KNOBS = 64, MOST_NOTES = 32 };

static int propose(struct cm_cudnn_scope *scope, struct cm_cudnn_target target,
                   cudnnBackendDescriptor_t graph, cudnnBackendHeurMode_t mode,
                   cudnnBackendDescriptor_t *configurations)
{
    cudnnBackendDescriptor_t heuristic =
        CM_CUDNN_MAKE(scope, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
                      CM_CUDNN_LINK(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph),
                      {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode},
                      CM_CUDNN_LINK(CUDNN_ATTR_ENGINEHEUR_DEVICEPROP, target.described));
    return cm_cudnn_get_descriptors(scope, heuristic, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                                    CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, MOST_CONFIGURATIONS,
                                    configurations);
}

/* GPUs are compared by their bits, so an engine that may not repeat them is no use. */
static void require_repeatable(struct cm_cudnn_scope *scope, cudnnBackendDescriptor_t engine)
{
    cudnnBackendNumericalNote_t notes[MOST_NOTES];
    int count = cm_cudnn_get(scope, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
                             CUDNN_TYPE_NUMERICAL_NOTE, MOST_NOTES, notes);
    for (int i = 0; i < count; i++)
        if (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)
            cm_error_set(&scope->error, "its engine is not deterministic");
}

/* The engine's number, and each knob's number and value. */
static void describe(struct cm_cudnn_scope *scope, cudnnBackendDescriptor_t configuration,
                     cudnnBackendDescriptor_t engine, char *text, size_t size)
{
    cudnnBackendDescriptor_t knobs[MOST_KNOBS];
    int64_t value = -1;
    cm_cudnn_get(scope, engine, CUDNN_ATTR_ENGINE_GLOBAL_INDEX, CUDNN_TYPE_INT64, 1, &value);
    size_t used = snprintf(text, size, "engine=%" PRId64, value);
    int count = cm_cudnn_get_descriptors(scope, configuration, CUDNN_ATTR_ENGINECFG_KNOB_CHOICES,
                                         CUDNN_BACKEND_KNOB_CHOICE_DESCRIPTOR, MOST_KNOBS, knobs);
    for (int i = 0; i < count && used < size; i++) {
        int type = -1;
        cm_cudnn_get(scope, knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_TYPE, CUDNN_TYPE_KNOB_TYPE, 1,
                     &type);
        cm_cudnn_get(scope, knobs[i], CUDNN_ATTR_KNOB_CHOICE_KNOB_VALUE, CUDNN_TYPE_INT64, 1,
                     &value);
        used += snprintf(text + used, size - used, " knob%d=%" PRId64, type, value);
    }
}

static void inspect(struct cm_cudnn_scope *scope, cudnnBackendDescriptor_t configuration,
                    struct cm_cudnn_candidate *candidate)
{
    int kept = scope->count;
    cudnnBackendDescriptor_t engine;
    cm_cudnn_get_descriptors(scope, configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
                             CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1, &engine);
    require_repeatable(scope, engine);
    describe(scope, configuration, engine, candidate->description, sizeof candidate->description);
    cm_cudnn_release(scope, kept);
}

/* Heuristics also propose what does not build, which is no error. */
static bool build(struct cm_cudnn_scope *scope, struct cm_cudnn_target target,
                  cudnnBackendDescriptor_t configuration, struct cm_cudnn_candidate *candidate,
                  struct cm_error *why_not)
{
    int kept = scope->count;
    int64_t bytes = 0;
    candidate->plan =
        CM_CUDNN_MAKE(scope, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                      CM_CUDNN_LINK(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration),
                      {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, target.handle != NULL,
                       &target.handle},
                      CM_CUDNN_LINK(CUDNN_ATTR_EXECUTION_PLAN_DEVICEPROP, target.described));
    cm_cudnn_get(scope, candidate->plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, CUDNN_TYPE_INT64,
                 1, &bytes);
    if (bytes > CM_CUDNN_WORKSPACE_BYTES)
        cm_error_set(&scope->error, "its engine wants %" PRId64 " bytes of workspace", bytes);
    inspect(scope, configuration, candidate);
    if (!cm_error_is_set(&scope->error))
        return true;
    cm_error_set(why_not, "%s", scope->error.text);
    scope->error = (struct cm_error){0};
    cm_cudnn_release(scope, kept);
    return false;
}

int cm_cudnn_candidates(struct cm_cudnn_scope *scope, struct cm_cudnn_target target,
                        cudnnBackendDescriptor_t graph, struct cm_cudnn_candidate *candidates,
                        int most, struct cm_error *why_none)
{
    static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    int found = 0;
    for (int mode = 0; mode < 2 && found == 0; mode++) {
        cudnnBackendDescriptor_t configurations[MOST_CONFIGURATIONS];
        int count = propose(scope, target, graph, modes[mode], configurations);
        for (int i = 0; i < count && found < most; i++)
            found += build(scope, target, configurations[i], &candidates[found], why_none);
    }
    if (found == 0)
        cm_error_set(why_none, "its heuristics propose none; CUDNN_LOGLEVEL_DBG=2 and "
                               "CUDNN_LOGDEST_DBG=stderr show why");
    return found;
}
