/*
 * A case's device memory. A buffer is a guard band and then its copies, each followed by a guard
 * band. Iterations take the copies in turn, so that what they read has left the caches.
 */
#include "config.h"

#include "src/case/instance.h"

#include "src/device/backend.h"

#include <math.h>
#include <stdlib.h>

enum { WIDE_ALIGNMENT = 256, LINE_BYTES = 64, SMALL_BYTES = 4096 };
/* All ones is NaN, or an integer that no pattern has, so reading past an input shows too. */
enum { POISON = 0xff, WRITTEN_GUARD = 0xa5 };

static struct cm_buffer *declare(struct cm_case *c, struct cm_buffer buffer)
{
    struct cm_instance *instance = (struct cm_instance *)c;
    instance->buffers =
        cm_reallocate(instance->buffers, instance->buffer_count + 1, sizeof(struct cm_buffer *));
    /* Small buffers lie close, or rotating through a cache's worth would take gigabytes. */
    bool small =
        buffer.role != CM_SCRATCH && buffer.count < SMALL_BYTES / cm_dtype_size(buffer.dtype);
    buffer.alignment = small ? LINE_BYTES : WIDE_ALIGNMENT;
    struct cm_buffer *kept = cm_allocate(1, sizeof *kept);
    *kept = buffer;
    return instance->buffers[instance->buffer_count++] = kept;
}

struct cm_buffer *cm_input(struct cm_case *c, const char *name, enum cm_dtype dtype, int64_t count,
                           struct cm_pattern pattern)
{
    return declare(c, (struct cm_buffer){name, CM_INPUT, dtype, count, pattern});
}

struct cm_buffer *cm_prepared(struct cm_case *c, const char *name, enum cm_dtype dtype,
                              int64_t count)
{
    return declare(c, (struct cm_buffer){name, CM_INPUT, dtype, count, .prepared = true});
}

struct cm_buffer *cm_output(struct cm_case *c, const char *name, enum cm_dtype dtype, int64_t count)
{
    return declare(c, (struct cm_buffer){name, CM_OUTPUT, dtype, count});
}

struct cm_buffer *cm_scratch(struct cm_case *c, const char *name, enum cm_dtype dtype,
                             int64_t count)
{
    return declare(c, (struct cm_buffer){name, CM_SCRATCH, dtype, count});
}

void cm_give(struct cm_buffer *buffer, int64_t first, int64_t count, struct cm_pattern pattern)
{
    buffer->given_first = first;
    buffer->given_count = count;
    buffer->pattern = pattern;
}

static size_t data_bytes(const struct cm_buffer *buffer)
{
    return (size_t)buffer->count * cm_dtype_size(buffer->dtype);
}

static size_t guard_before(const struct cm_buffer *buffer)
{
    return buffer->alignment + buffer->margin;
}

static size_t guard_after(const struct cm_buffer *buffer)
{
    return buffer->stride - data_bytes(buffer) - 2 * buffer->margin;
}

size_t cm_buffer_extent(const struct cm_buffer *buffer)
{
    return guard_before(buffer) + buffer->copies * buffer->stride;
}

static bool beside_gpu(const struct cm_case *c, const struct cm_buffer *buffer)
{
    return buffer->place != CM_ON_DEVICE && c->info->backend != CM_CPU;
}

/* A GPU cannot fill or compare pageable memory, so the host does, once the GPU is done with it. */
static struct cm_stream *stream_for(const struct cm_case *c, const struct cm_buffer *buffer)
{
    if (!beside_gpu(c, buffer) || buffer->place == CM_PINNED)
        return c->stream;
    c->stream->device->ops->drain(c->stream);
    return &cm_host_stream;
}

static int guard_byte(const struct cm_buffer *buffer)
{
    return buffer->role == CM_INPUT ? POISON : WRITTEN_GUARD;
}

static void set_copies(struct cm_instance *instance, int64_t copies)
{
    instance->copies = copies;
    instance->memory_bytes = instance->host_bytes = 0;
    for (int i = 0; i < instance->buffer_count; i++) {
        struct cm_buffer *buffer = instance->buffers[i];
        buffer->copies = buffer->role == CM_SCRATCH ? 1 : copies;
        double *bytes =
            beside_gpu(&instance->c, buffer) ? &instance->host_bytes : &instance->memory_bytes;
        *bytes += (double)cm_buffer_extent(buffer);
    }
}

void cm_buffers_plan(struct cm_instance *instance)
{
    struct cm_case *c = &instance->c;
    double rotated = 0;
    for (int i = 0; i < instance->buffer_count; i++) {
        struct cm_buffer *buffer = instance->buffers[i];
        if ((double)buffer->count * cm_dtype_size(buffer->dtype) >= 0x1p63) {
            cm_refuse(c, "the size of %s overflows 64 bits", buffer->name);
            return;
        }
        size_t padded = (data_bytes(buffer) + buffer->alignment - 1) / buffer->alignment;
        buffer->stride = (padded + 1) * buffer->alignment;
        if (buffer->role != CM_SCRATCH)
            rotated += ceil((double)data_bytes(buffer) / LINE_BYTES) * LINE_BYTES;
    }
    if (instance->buffer_count == 0)
        return;
    bool hot = cm_param(c, "cache");
    set_copies(instance,
               hot || !rotated ? 1 : (int64_t)fmax(1, ceil(2.0 * c->info->cache_bytes / rotated)));
}

void cm_buffers_widen(struct cm_instance *instance, int64_t copies, size_t margin)
{
    for (int i = 0; i < instance->buffer_count; i++) {
        instance->buffers[i]->margin = margin;
        instance->buffers[i]->stride += 3 * margin;
    }
    set_copies(instance, copies);
}

static char *first_copy(const struct cm_buffer *buffer)
{
    return buffer->memory + guard_before(buffer);
}

void *cm_at(const struct cm_case *c, const struct cm_buffer *buffer, int64_t index)
{
    const struct cm_instance *instance = (const struct cm_instance *)c;
    int64_t copy = buffer->copies > 1 ? instance->current_copy : 0;
    char *start = first_copy(buffer) + (copy ? copy * buffer->stride + instance->shift : 0);
    return start + index * cm_dtype_size(buffer->dtype);
}

/* Repeats the first `bytes` up to `total`, in doubling copies. */
static void repeat(struct cm_stream *stream, char *data, size_t bytes, size_t total)
{
    for (size_t done = bytes; done < total; done *= 2)
        cm_copy(stream, data + done, data, done < total - done ? done : total - done);
}

static void replicate(struct cm_stream *stream, const struct cm_buffer *buffer)
{
    repeat(stream, first_copy(buffer), buffer->stride, buffer->copies * buffer->stride);
}

/* Tuning computes on scratch that no transfer has filled, and constant values would run faster. */
static void fill_scratch(struct cm_stream *stream, const struct cm_buffer *buffer)
{
    enum { PERIOD = 1032 };
    struct cm_pattern pattern = {CM_UNIFORM, cm_dtype_bits(buffer->dtype), .scale = 1};
    int64_t count = buffer->count < PERIOD ? buffer->count : PERIOD;
    if (count == 0)
        return;
    stream->device->ops->fill(stream, first_copy(buffer), buffer->dtype, count, &pattern);
    repeat(stream, first_copy(buffer), count * cm_dtype_size(buffer->dtype), data_bytes(buffer));
}

static void set_guards(struct cm_stream *stream, const struct cm_buffer *buffer, char *copy)
{
    const struct cm_device_ops *ops = stream->device->ops;
    ops->set(stream, copy - guard_before(buffer), guard_byte(buffer), guard_before(buffer));
    ops->set(stream, copy + data_bytes(buffer), guard_byte(buffer), guard_after(buffer));
}

static void poison(struct cm_stream *stream, const struct cm_buffer *buffer, char *copy)
{
    const struct cm_device_ops *ops = stream->device->ops;
    ops->set(stream, copy, POISON, data_bytes(buffer));
    if (buffer->given_count)
        ops->fill(stream, copy + buffer->given_first * cm_dtype_size(buffer->dtype), buffer->dtype,
                  buffer->given_count, &buffer->pattern);
}

void cm_buffer_renew(struct cm_case *c, const struct cm_buffer *buffer)
{
    struct cm_stream *stream = stream_for(c, buffer);
    char *copy = cm_at(c, buffer, 0);
    set_guards(stream, buffer, copy);
    if (buffer->role == CM_INPUT && !buffer->prepared)
        stream->device->ops->fill(stream, copy, buffer->dtype, buffer->count, &buffer->pattern);
    else
        poison(stream, buffer, copy);
}

static void initialise(struct cm_stream *stream, const struct cm_buffer *buffer)
{
    const struct cm_device_ops *ops = stream->device->ops;
    set_guards(stream, buffer, first_copy(buffer));
    if (buffer->prepared)
        ops->set(stream, first_copy(buffer), POISON, data_bytes(buffer));
    else if (buffer->role == CM_INPUT)
        ops->fill(stream, first_copy(buffer), buffer->dtype, buffer->count, &buffer->pattern);
    else if (buffer->role == CM_SCRATCH)
        fill_scratch(stream, buffer);
    else
        ops->set(stream, first_copy(buffer), 0, data_bytes(buffer));
    replicate(stream, buffer);
}

/* NULL where the memory is the device's to give. */
static const struct cm_allocator *allocator_of(const struct cm_instance *instance,
                                               const struct cm_buffer *buffer)
{
    return buffer->place == CM_PAGEABLE ? &cm_plain_pages : instance->c.allocator;
}

static void *allocate(const struct cm_instance *instance, const struct cm_buffer *buffer)
{
    struct cm_device *device = instance->device;
    const struct cm_allocator *allocator = allocator_of(instance, buffer);
    size_t bytes = cm_buffer_extent(buffer);
    if (allocator)
        return allocator->allocate(bytes);
    return buffer->place == CM_PINNED ? device->ops->allocate_pinned(device, bytes)
                                      : device->ops->allocate(device, bytes);
}

static void release(const struct cm_instance *instance, const struct cm_buffer *buffer)
{
    struct cm_device *device = instance->device;
    const struct cm_allocator *allocator = allocator_of(instance, buffer);
    if (allocator)
        allocator->release(buffer->memory);
    else if (buffer->place == CM_PINNED)
        device->ops->release_pinned(device, buffer->memory);
    else
        device->ops->release_memory(device, buffer->memory);
}

bool cm_buffers_allocate(struct cm_instance *instance)
{
    for (int i = 0; i < instance->buffer_count; i++) {
        struct cm_buffer *buffer = instance->buffers[i];
        buffer->memory = allocate(instance, buffer);
        if (!buffer->memory) {
            cm_skip(&instance->c, "does not fit in memory: allocating %s for %s failed",
                    cm_memory_word((double)cm_buffer_extent(buffer)).text, buffer->name);
            return false;
        }
    }
    return true;
}

void cm_buffers_create(struct cm_instance *instance)
{
    if (!cm_buffers_allocate(instance))
        return;
    for (int i = 0; i < instance->buffer_count; i++)
        initialise(stream_for(&instance->c, instance->buffers[i]), instance->buffers[i]);
}

void cm_write(struct cm_case *c, const struct cm_buffer *buffer, int64_t first, int64_t count,
              const void *elements)
{
    struct cm_stream *stream = stream_for(c, buffer);
    cm_copy(stream, cm_at(c, buffer, first), elements, count * cm_dtype_size(buffer->dtype));
    c->stream->device->ops->drain(c->stream);
}

void cm_buffers_spread(struct cm_instance *instance)
{
    for (int i = 0; i < instance->buffer_count; i++)
        if (instance->buffers[i]->prepared)
            replicate(stream_for(&instance->c, instance->buffers[i]), instance->buffers[i]);
}

void cm_buffers_poison(struct cm_instance *instance)
{
    for (int i = 0; i < instance->buffer_count; i++) {
        const struct cm_buffer *buffer = instance->buffers[i];
        if (buffer->role == CM_INPUT || buffer->persists)
            continue;
        struct cm_stream *stream = stream_for(&instance->c, buffer);
        poison(stream, buffer, first_copy(buffer));
        replicate(stream, buffer);
    }
}

static void check_guard(struct cm_case *c, const struct cm_buffer *buffer, int64_t first,
                        size_t bytes)
{
    double intact = 0;
    char *found = cm_allocate(bytes, 1);
    size_t size = cm_dtype_size(buffer->dtype);
    memset(&intact, guard_byte(buffer), sizeof intact);
    struct cm_stream *stream = stream_for(c, buffer);
    stream->device->ops->download(stream, found, cm_at(c, buffer, first), bytes);
    bool whole = (uint8_t)found[0] == guard_byte(buffer) && !memcmp(found, found + 1, bytes - 1);
    for (size_t i = 0; !whole && i < bytes / size; i++) {
        if (memcmp(found + i * size, (char *)&intact, size) != 0) {
            cm_wrong(c, buffer, first + (int64_t)i, cm_load(buffer->dtype, &intact, 0),
                     cm_load(buffer->dtype, found, (int64_t)i));
            break;
        }
    }
    free(found);
}

void cm_buffers_check_guards(struct cm_instance *instance)
{
    for (int i = 0; i < instance->buffer_count; i++) {
        const struct cm_buffer *buffer = instance->buffers[i];
        check_guard(&instance->c, buffer, buffer->count, guard_after(buffer));
        check_guard(&instance->c, buffer,
                    -(int64_t)guard_before(buffer) / cm_dtype_size(buffer->dtype),
                    guard_before(buffer));
    }
}

bool cm_buffers_add_checksum(struct cm_instance *instance, enum cm_outputs which, uint64_t *word,
                             uint64_t *on_host)
{
    const struct cm_case *c = &instance->c;
    uint64_t place = 0;
    bool any = false;
    for (int i = 0; i < instance->buffer_count; i++) {
        const struct cm_buffer *buffer = instance->buffers[i];
        if (buffer->role != CM_OUTPUT ||
            which == (buffer->received ? CM_OWN_OUTPUTS : CM_RECEIVED_OUTPUTS))
            continue;
        struct cm_stream *stream = stream_for(c, buffer);
        stream->device->ops->checksum(stream, cm_at(c, buffer, 0), data_bytes(buffer), place,
                                      stream == c->stream ? word : on_host);
        place += (data_bytes(buffer) + 7) / 8;
        any = true;
    }
    return any;
}

uint64_t cm_buffers_checksum(struct cm_instance *instance, uint64_t *word)
{
    uint64_t on_host = 0, on_device = 0;
    instance->device->ops->set(instance->c.stream, word, 0, sizeof *word);
    cm_buffers_add_checksum(instance, CM_ALL_OUTPUTS, word, &on_host);
    instance->device->ops->download(instance->c.stream, &on_device, word, sizeof *word);
    return on_device + on_host;
}

/* The elements land at the start of `values`, and are widened from the last one down. */
void cm_read(struct cm_case *c, const struct cm_buffer *buffer, int64_t first, int64_t count,
             double *values)
{
    struct cm_stream *stream = stream_for(c, buffer);
    stream->device->ops->download(stream, values, cm_at(c, buffer, first),
                                  count * cm_dtype_size(buffer->dtype));
    for (int64_t i = count - 1; i >= 0; i--)
        values[i] = cm_load(buffer->dtype, values, i);
}

void cm_expect_part(struct cm_case *c, const struct cm_buffer *buffer, int64_t first, int64_t count,
                    const struct cm_expectation *expectation)
{
    struct cm_stream *stream = stream_for(c, buffer);
    int64_t index = stream->device->ops->compare(stream, cm_at(c, buffer, first), buffer->dtype,
                                                 count, expectation);
    double expected = 0, actual = 0;
    if (index < count) {
        expected = cm_expected_value(expectation, index);
        cm_read(c, buffer, first + index, 1, &actual);
        cm_wrong(c, buffer, first + index, expected, actual);
    }
    cm_error_norms(c, index < count ? fabs((actual - expected) / expected) : 0, 0);
}

void cm_expect(struct cm_case *c, const struct cm_buffer *buffer,
               const struct cm_expectation *expectation)
{
    cm_expect_part(c, buffer, 0, buffer->count, expectation);
}

void cm_buffers_free(struct cm_instance *instance)
{
    for (int i = 0; i < instance->buffer_count; i++) {
        if (instance->buffers[i]->memory)
            release(instance, instance->buffers[i]);
        free(instance->buffers[i]);
    }
    free(instance->buffers);
}
