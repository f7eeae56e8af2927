#include "config.h"

#include "src/case/instance.h"

#include "src/cluster/watch.h"
#include "src/device/backend.h"

#include "src/plan/model_shapes.h"
#include "src/plan/named_files.h"

#include <clustermark/comm.h>

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* Well under any tolerance that a rank's time is held to. */
#define MOST_EVEN_IMBALANCE 1.02

const char *const cm_status_names[] = {"ok", "skipped", "not_run", "failed", "wrong", NULL};

struct cm_deferred {
    void (*release)(void *);
    void *object;
    struct cm_deferred *earlier;
};

static struct cm_instance *instance_of(struct cm_case *c)
{
    return (struct cm_instance *)c;
}

static void conclude(struct cm_case *c, enum cm_status status, const char *format,
                     va_list arguments)
{
    struct cm_instance *instance = instance_of(c);
    if (instance->status == CM_OK) {
        instance->status = status;
        vsnprintf(instance->reason.text, sizeof instance->reason.text, format, arguments);
    }
}

void cm_skip(struct cm_case *c, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    conclude(c, CM_SKIPPED, format, arguments);
    va_end(arguments);
}

void cm_fail(struct cm_case *c, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    conclude(c, CM_FAILED, format, arguments);
    va_end(arguments);
}

void cm_refuse(struct cm_case *c, const char *format, ...)
{
    struct cm_instance *instance = instance_of(c);
    if (!instance->refused)
        instance->status = CM_OK; /* Bad input outranks a reason to skip. */
    instance->refused = true;
    va_list arguments;
    va_start(arguments, format);
    conclude(c, CM_SKIPPED, format, arguments);
    va_end(arguments);
}

/* A device that has failed gives no data to judge, so that is never a wrong result. */
enum cm_status cm_instance_status(struct cm_instance *instance)
{
    if (instance->device && cm_error_is_set(&instance->device->error)) {
        instance->status = CM_FAILED;
        instance->reason = instance->device->error;
    }
    return instance->status;
}

int64_t cm_product(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

int64_t cm_param(const struct cm_case *c, const char *name)
{
    const struct cm_workload *workload = c->workload;
    const int64_t *values = ((const struct cm_instance *)c)->spec->values;
    int index = cm_param_index(workload, name);
    if (index < 0)
        cm_abort("%s has no parameter '%s'", workload->name, name);
    bool weak = workload->weak_param && strcmp(name, workload->weak_param) == 0 &&
                values[cm_param_index(workload, "scale")];
    return weak ? cm_product(values[index], c->ranks) : values[index];
}

double cm_param_real(const struct cm_case *c, const char *name)
{
    return cm_real_of(cm_param(c, name));
}

const struct cm_text_file *cm_param_file(const struct cm_case *c, const char *name)
{
    return cm_named_file(cm_param(c, name));
}

struct cm_pattern cm_pattern(const struct cm_case *c, enum cm_pattern_kind kind,
                             enum cm_dtype dtype, int tensor)
{
    uint64_t key = cm_hash(cm_hash(0, cm_param(c, "seed")), tensor);
    bool cut = c->values == CM_SHORT_VALUES && (kind == CM_UNIFORM || kind == CM_MIRRORED);
    return (struct cm_pattern){kind, cut ? 3 : cm_dtype_bits(dtype), key, .scale = 1};
}

bool cm_is_imbalanced(const json_t *metrics)
{
    return cm_json_number(metrics, "imbalance") > MOST_EVEN_IMBALANCE;
}

void cm_metric(struct cm_case *c, const char *name, double value)
{
    cm_json_set_number(instance_of(c)->metrics, name, value);
}

void cm_defer(struct cm_case *c, void (*release)(void *), void *object)
{
    struct cm_deferred *deferred = cm_allocate(1, sizeof *deferred);
    *deferred = (struct cm_deferred){release, object, instance_of(c)->deferred};
    instance_of(c)->deferred = deferred;
}

void *cm_host_alloc(struct cm_case *c, size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (memory)
        cm_defer(c, free, memory);
    else
        cm_fail(c, "out of host memory (%zu x %zu bytes)", count, size);
    return memory;
}

static void release_stream(void *object)
{
    struct cm_stream *stream = object;
    stream->device->ops->destroy_stream(stream);
    free(stream);
}

struct cm_stream *cm_new_stream(struct cm_case *c, bool urgent)
{
    struct cm_stream *stream = cm_allocate(1, sizeof *stream);
    stream->device = instance_of(c)->device;
    stream->device->ops->create_stream(stream, urgent);
    cm_defer(c, release_stream, stream);
    return stream;
}

static void release_event(void *object)
{
    struct cm_event *event = object;
    event->device->ops->destroy_event(event);
    free(event);
}

struct cm_event *cm_new_event(struct cm_case *c)
{
    struct cm_event *event = cm_allocate(1, sizeof *event);
    event->device = instance_of(c)->device;
    event->device->ops->create_event(event, false);
    cm_defer(c, release_event, event);
    return event;
}

static void release_comm(void *object)
{
    struct cm_comm *comm = object;
    comm->impl->destroy(comm);
}

struct cm_comm *cm_split(struct cm_case *c, int colour, int members)
{
    struct cm_instance *instance = instance_of(c);
    if (members == 1)
        return NULL;
    if (members == c->ranks)
        return c->comm;
    struct cm_comm *comm = c->comm->impl->split(c->comm, colour, c->rank);
    if (!comm)
        return NULL;
    cm_defer(c, release_comm, comm);
    instance->splits =
        cm_reallocate(instance->splits, instance->split_count + 1, sizeof(struct cm_comm *));
    return instance->splits[instance->split_count++] = comm;
}

void cm_tune(struct cm_case *c, struct cm_tunable *tunable)
{
    struct cm_instance *instance = instance_of(c);
    instance->tunables =
        cm_reallocate(instance->tunables, instance->tunable_count + 1, sizeof(struct cm_tunable *));
    instance->tunables[instance->tunable_count++] = tunable;
}

void cm_wrong_because(struct cm_case *c, const char *tensor, int64_t index, double expected,
                      double actual, const char *format, ...)
{
    struct cm_instance *instance = instance_of(c);
    if (instance->status != CM_OK)
        return;
    instance->wrong = (struct cm_wrong_row){.index = index, .expected = expected, .actual = actual};
    cm_copy_text(instance->wrong.buffer, sizeof instance->wrong.buffer, tensor);
    va_list arguments;
    va_start(arguments, format);
    conclude(c, CM_WRONG, format, arguments);
    va_end(arguments);
}

void cm_wrong(struct cm_case *c, const struct cm_buffer *buffer, int64_t index, double expected,
              double actual)
{
    bool outside = index < 0 || index >= buffer->count;
    int digits = buffer->dtype == CM_FP64 || cm_dtype_is_integer(buffer->dtype) ? 17 : 9;
    cm_wrong_because(c, buffer->name, index, expected, actual,
                     "%s[%" PRId64 "]%s is %.*g, expected %.*g", buffer->name, index,
                     outside ? ", in the guard band," : "", digits, isnan(actual) ? NAN : actual,
                     digits, expected);
}

void cm_note_progress(bool waiting)
{
    cm_watch_state(waiting ? CM_AGREEING : CM_WORKING);
}

void cm_error_norms(struct cm_case *c, double largest, double limit)
{
    struct cm_instance *instance = instance_of(c);
    /* The pair that comes nearest to failing is kept. */
    double share = limit > 0 ? largest / limit : largest;
    if (isnan(instance->error_limit) || isnan(share) || share > instance->error_share) {
        instance->error_share = share;
        instance->largest_error = largest;
        instance->error_limit = limit;
    }
}

static void begin(struct cm_instance *instance, const struct cm_spec *spec,
                  const struct cm_device_info *info, int rank, int ranks)
{
    const struct cm_workload *workload = spec->workload;
    *instance = (struct cm_instance){
        .c = {workload, cm_spec_impl(spec), info, rank, ranks,
              cm_allocate(1, workload->state_bytes), .work = {NAN, NAN}},
        .spec = spec,
        .metrics = json_object(),
        .largest_error = NAN,
        .error_limit = NAN,
        .memory_bytes = NAN,
    };
}

static void plan(struct cm_instance *instance)
{
    struct cm_case *c = &instance->c;
    const struct cm_spec *spec = instance->spec;
    const struct cm_workload *workload = c->workload;
    const struct cm_device_info *info = c->info;
    cm_spec_describe_model(spec, instance->metrics);
    if (spec->ruled_out) {
        cm_skip(c, "%s", spec->ruled_out);
        return;
    }
    if (!c->impl) {
        cm_skip(c, "this build has no implementation for the %s back end%s",
                cm_backend_names[info->backend],
                info->backend == CM_CUDA ? "; see configure's summary" : "");
        return;
    }
    if (c->impl->backend != info->backend)
        cm_skip(c, "%s needs the %s back end", c->impl->name, cm_backend_names[c->impl->backend]);
    if (workload->kind == CM_COLLECTIVE && c->ranks == 1)
        cm_skip(c, "a collective needs at least 2 ranks");
    if (workload->kind == CM_COLLECTIVE && info->backend == CM_CPU)
        c->allocator = &cm_plain_pages;
    workload->plan(c);
    if (c->work.tokens > 0 && info->backend == CM_CPU && !c->allocator)
        c->allocator = &cm_snug_pages;
    cm_buffers_plan(instance);
    /* A plan that gave up before it counted its work has declared only some of its buffers. */
    if (instance->status != CM_OK && isnan(c->work.flops) && isnan(c->work.bytes))
        instance->memory_bytes = NAN;
    if (c->work.sets_limit) {
        json_object_set_new(instance->metrics, "sets_limit", json_true());
        cm_metric(c, "units", info->units);
    }
}

void cm_instance_plan(struct cm_instance *instance, const struct cm_spec *spec,
                      const struct cm_device_info *info, int rank, int ranks)
{
    begin(instance, spec, info, rank, ranks);
    plan(instance);
}

void cm_instance_plan_trial(struct cm_instance *instance, const struct cm_spec *spec,
                            const struct cm_device_info *info, enum cm_values_kind values)
{
    begin(instance, spec, info, 0, 1);
    instance->c.on_trial = true;
    instance->c.values = values;
    plan(instance);
}

void cm_instance_free(struct cm_instance *instance)
{
    while (instance->deferred) {
        struct cm_deferred *deferred = instance->deferred;
        instance->deferred = deferred->earlier;
        deferred->release(deferred->object);
        free(deferred);
    }
    cm_buffers_free(instance);
    json_decref(instance->metrics);
    free(instance->task_times);
    free(instance->tunables);
    free(instance->splits);
    free(instance->c.state);
}

void cm_instance_describe(const struct cm_instance *instance, struct cm_summary_row *row)
{
    const struct cm_case *c = &instance->c;
    json_t *params = cm_spec_params(instance->spec);
    row->workload = cm_format("%s", c->workload->name);
    row->impl = c->impl ? cm_format("%s", c->impl->name) : NULL;
    row->params = json_dumps(params, 0);
    row->ranks = c->ranks;
    row->backend = cm_format("%s", cm_backend_names[c->info->backend]);
    row->device = cm_format("%s", c->info->name);
    row->timing = cm_format("%s", cm_timing_names[instance->spec->sampling.timing]);
    row->status = cm_format("%s", cm_status_names[instance->status]);
    row->reason = cm_format("%s", instance->reason.text);
    row->metrics = json_dumps(instance->metrics, 0);
    row->flops = c->work.flops;
    row->bytes = c->work.bytes;
    row->memory_bytes = instance->memory_bytes;
    json_decref(params);
}
