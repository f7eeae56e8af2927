#include "config.h"

#include "src/case/draws.h"

#include "src/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* The margin holds the rows that a whole tile adds to a small matrix, and 128 moves. */
enum { MARGIN_BYTES = 32 << 10, MOVE_BYTES = 256 };
enum { SLOTS_BYTES = 256 << 20, SLAB_BYTES = 256 << 10, TAIL_BYTES = 4 << 10 };

static size_t bytes_of(const struct cm_buffer *buffer)
{
    return (size_t)buffer->count * cm_dtype_size(buffer->dtype);
}

static char *copy_at(struct cm_instance *instance, const struct cm_buffer *buffer, int64_t copy)
{
    int64_t in_use = instance->current_copy;
    instance->current_copy = copy;
    char *start = cm_at(&instance->c, buffer, 0);
    instance->current_copy = in_use;
    return start;
}

static bool has_cheap_input(const struct cm_instance *instance)
{
    for (int i = 0; i < instance->buffer_count; i++)
        if (cm_is_cheap_input(instance->buffers[i]))
            return true;
    return false;
}

/* Copy 0 holds only one draw of the prepared inputs. */
static int count_slots(const struct cm_instance *instance, int most)
{
    double bytes = 1;
    for (int i = 0; i < instance->buffer_count; i++)
        bytes += instance->buffers[i]->role == CM_SCRATCH ? 0 : bytes_of(instance->buffers[i]);
    return has_cheap_input(instance) ? (int)fmax(1, fmin(most, SLOTS_BYTES / bytes)) : 1;
}

static void release(void *object)
{
    struct cm_draws *draws = object;
    struct cm_device *device = draws->instance->device;
    if (draws->word)
        device->ops->release_memory(device, draws->word);
    if (draws->ballast)
        device->ops->release_memory(device, draws->ballast);
    free(draws->keys);
}

/* What `setup` and `follow` may read. The second leaves some prepared inputs as they are. */
static void renew_originals(struct cm_instance *instance, bool prepared_too)
{
    instance->current_copy = 0;
    for (int i = 0; i < instance->buffer_count; i++) {
        const struct cm_buffer *buffer = instance->buffers[i];
        if (buffer->feeds || buffer->role == CM_SCRATCH || (buffer->prepared && prepared_too))
            cm_buffer_renew(&instance->c, buffer);
    }
}

bool cm_draws_open(struct cm_draws *draws, struct cm_instance *instance, int most_slots,
                   uint64_t salt)
{
    struct cm_case *c = &instance->c;
    struct cm_device *device = instance->device;
    *draws = (struct cm_draws){instance, count_slots(instance, most_slots), salt};
    draws->keys =
        cm_allocate((size_t)(draws->slots + 1) * instance->buffer_count, sizeof(uint64_t));
    cm_defer(c, release, draws);
    cm_buffers_widen(instance, draws->slots + 1, MARGIN_BYTES);

    /* Asking a host what it has free takes as long as a small case. */
    bool large = instance->memory_bytes > SLOTS_BYTES;
    double available = large ? (double)device->ops->available_bytes(device) : INFINITY;
    if (instance->memory_bytes > available)
        cm_skip(c, "does not fit in memory: a rank needs %s and has %s",
                cm_memory_word(instance->memory_bytes).text, cm_memory_word(available).text);
    else if (!(draws->word = device->ops->allocate(device, 2 * sizeof *draws->word)))
        cm_skip(c, "does not fit in memory: allocating a checksum failed");
    if (cm_instance_status(instance) != CM_OK || !cm_buffers_allocate(instance))
        return false;
    renew_originals(instance, true);
    if (c->workload->setup)
        c->workload->setup(c);
    device->ops->drain(c->stream);
    return cm_instance_status(instance) == CM_OK;
}

void cm_draws_renew(struct cm_draws *draws, int which)
{
    struct cm_instance *instance = draws->instance;
    bool all = which == CM_ALL_INPUTS || !has_cheap_input(instance);
    uint64_t change = draws->salt = cm_hash(draws->salt, 0) | 1;
    for (int i = 0; i < instance->buffer_count; i++) {
        struct cm_buffer *buffer = instance->buffers[i];
        if (all || i == which || (which == CM_CHEAP_INPUTS && cm_is_cheap_input(buffer)))
            buffer->pattern.key ^= change;
    }
    if (all) {
        renew_originals(instance, false);
        instance->c.workload->follow(&instance->c, change);
    }
}

void cm_draws_move(struct cm_draws *draws)
{
    draws->instance->shift = (draws->instance->shift + MOVE_BYTES) % MARGIN_BYTES;
}

void cm_draws_deal(struct cm_draws *draws, int slot)
{
    struct cm_instance *instance = draws->instance;
    struct cm_case *c = &instance->c;
    instance->current_copy = slot;
    for (int i = 0; i < instance->buffer_count; i++) {
        const struct cm_buffer *buffer = instance->buffers[i];
        draws->keys[slot * instance->buffer_count + i] = buffer->pattern.key;
        if (slot == 0 && !cm_is_cheap_input(buffer))
            continue;
        if (buffer->role != CM_SCRATCH || slot == 1)
            cm_buffer_renew(c, buffer);
        if (buffer->prepared)
            cm_copy(c->stream, cm_at(c, buffer, 0), copy_at(instance, buffer, 0), bytes_of(buffer));
    }
}

static void push_out(struct cm_draws *draws)
{
    struct cm_device *device = draws->instance->device;
    size_t bytes = 2 * (size_t)device->info.cache_bytes;
    if (!draws->ballast)
        draws->ballast = device->ops->allocate(device, bytes);
    if (draws->ballast)
        device->ops->set(draws->instance->c.stream, draws->ballast, 0, bytes);
    else
        cm_skip(&draws->instance->c, "does not fit in memory: allocating twice the cache failed");
}

void cm_draws_chill(struct cm_draws *draws, int count)
{
    struct cm_instance *instance = draws->instance;
    const struct cm_device_ops *ops = instance->device->ops;
    if (!ops->evict) {
        push_out(draws);
        return;
    }
    for (int i = 0; i < instance->buffer_count; i++) {
        const struct cm_buffer *buffer = instance->buffers[i];
        for (int slot = 1; slot <= count && buffer->role != CM_SCRATCH; slot++)
            ops->evict(instance->c.stream, copy_at(instance, buffer, slot), bytes_of(buffer));
    }
}

void cm_draws_recall(struct cm_draws *draws, int slot)
{
    struct cm_instance *instance = draws->instance;
    instance->current_copy = slot;
    for (int i = 0; i < instance->buffer_count; i++)
        instance->buffers[i]->pattern.key = draws->keys[slot * instance->buffer_count + i];
    instance->c.workload->follow(&instance->c, 0);
}

static bool is_poison_in_a_slot(struct cm_draws *draws, const struct cm_buffer *buffer,
                                int64_t index, int count)
{
    struct cm_stream *stream = draws->instance->c.stream;
    size_t size = cm_dtype_size(buffer->dtype);
    char *elements = cm_allocate(count, size);
    bool found = false;
    stream->device->ops->download_rows(stream, elements,
                                       copy_at(draws->instance, buffer, 1) + index * size, size,
                                       buffer->stride, count);
    for (int slot = 0; slot < count; slot++)
        found |= memcmp(elements + slot * size, &(int64_t){-1}, size) == 0;
    free(elements);
    return found;
}

bool cm_draws_look_unwritten(struct cm_draws *draws, int count)
{
    for (int i = 0; i < draws->instance->buffer_count; i++) {
        const struct cm_buffer *buffer = draws->instance->buffers[i];
        if (buffer->role == CM_OUTPUT &&
            (is_poison_in_a_slot(draws, buffer, 0, count) ||
             is_poison_in_a_slot(draws, buffer, buffer->count - 1, count)))
            return true;
    }
    return false;
}

/* The ends go first: work that is still running has most likely not reached them. */
void cm_draws_snapshot(struct cm_instance *instance)
{
    for (int ends = 1; ends >= 0; ends--) {
        for (int i = 0; i < instance->buffer_count; i++) {
            const struct cm_buffer *buffer = instance->buffers[i];
            size_t all = bytes_of(buffer), body = all > TAIL_BYTES ? all - TAIL_BYTES : 0;
            size_t first = ends ? body : 0, bytes = ends ? all - body : body;
            if (buffer->role == CM_OUTPUT && bytes)
                cm_copy(instance->c.stream, copy_at(instance, buffer, 0) + first,
                        (char *)cm_at(&instance->c, buffer, 0) + first, bytes);
        }
    }
}

static bool checksums_agree(struct cm_draws *draws, const char *one, const char *other,
                            size_t bytes)
{
    struct cm_stream *stream = draws->instance->c.stream;
    const struct cm_device_ops *ops = stream->device->ops;
    uint64_t sums[2] = {0};
    ops->set(stream, draws->word, 0, sizeof sums);
    ops->checksum(stream, one, bytes, 0, draws->word);
    ops->checksum(stream, other, bytes, 0, draws->word + 1);
    ops->download(stream, sums, draws->word, sizeof sums);
    return sums[0] == sums[1];
}

struct difference {
    int64_t index; /* -1 if there is none */
    double original, in_use;
};

/* Bit for bit, between the copy in use and copy 0. */
static struct difference first_difference(struct cm_draws *draws, const struct cm_buffer *buffer)
{
    struct cm_stream *stream = draws->instance->c.stream;
    const char *original = copy_at(draws->instance, buffer, 0);
    const char *in_use = cm_at(&draws->instance->c, buffer, 0);
    size_t bytes = bytes_of(buffer), size = cm_dtype_size(buffer->dtype);
    struct difference found = {-1};
    if (bytes > SLAB_BYTES && checksums_agree(draws, original, in_use, bytes))
        return found;
    size_t room = bytes < SLAB_BYTES ? bytes : SLAB_BYTES;
    char *was = cm_allocate(2, room), *is = was + room;
    for (size_t first = 0; first < bytes && found.index < 0; first += room) {
        size_t length = bytes - first < room ? bytes - first : room, at = 0;
        stream->device->ops->download(stream, was, original + first, length);
        stream->device->ops->download(stream, is, in_use + first, length);
        if (memcmp(was, is, length) == 0)
            continue;
        while (was[at] == is[at])
            at++;
        found = (struct difference){(int64_t)((first + at) / size),
                                    cm_load(buffer->dtype, was, (int64_t)(at / size)),
                                    cm_load(buffer->dtype, is, (int64_t)(at / size))};
    }
    free(was);
    return found;
}

static double without_sign_if_nan(double value)
{
    return isnan(value) ? NAN : value;
}

void cm_draws_check_snapshot(struct cm_draws *draws)
{
    struct cm_instance *instance = draws->instance;
    for (int i = 0; i < instance->buffer_count; i++) {
        const struct cm_buffer *buffer = instance->buffers[i];
        if (buffer->role != CM_OUTPUT)
            continue;
        struct difference d = first_difference(draws, buffer);
        if (d.index >= 0)
            cm_wrong_because(&instance->c, buffer->name, d.index, d.in_use, d.original,
                             "%s[%" PRId64
                             "] was %.9g when the call was done, and became %.9g later",
                             buffer->name, d.index, without_sign_if_nan(d.original),
                             without_sign_if_nan(d.in_use));
    }
}

void cm_draws_check_inputs(struct cm_draws *draws)
{
    struct cm_instance *instance = draws->instance;
    for (int i = 0; i < instance->buffer_count; i++) {
        const struct cm_buffer *buffer = instance->buffers[i];
        if (buffer->role != CM_INPUT)
            continue;
        if (cm_is_cheap_input(buffer))
            instance->device->ops->fill(instance->c.stream, copy_at(instance, buffer, 0),
                                        buffer->dtype, buffer->count, &buffer->pattern);
        struct difference d = first_difference(draws, buffer);
        if (d.index >= 0)
            cm_wrong_because(&instance->c, buffer->name, d.index, d.original, d.in_use,
                             "the input %s[%" PRId64 "] was changed from %.9g to %.9g",
                             buffer->name, d.index, without_sign_if_nan(d.original),
                             without_sign_if_nan(d.in_use));
    }
}
