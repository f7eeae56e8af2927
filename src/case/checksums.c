#include "config.h"

#include "src/case/checksums.h"

#include "src/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A round of sampling seldom has more iterations than there are slots. */
enum { SLOTS = 4096, MOST_VALUES = 8 };
enum { OWN = CM_OWN_OUTPUTS, RECEIVED = CM_RECEIVED_OUTPUTS, ORIGINS };

struct value {
    uint64_t checksum;
    int64_t count, first;
};

/* The first few checksums that differ, in the order that they came. */
struct tally {
    int64_t iterations;
    int distinct;
    struct value values[MOST_VALUES];
};

struct cm_checksums {
    struct cm_device *device;
    uint64_t *slots; /* on the device, zeroed: a sum for each origin of each iteration */
    int used;
    uint64_t sums[SLOTS][ORIGINS];
    bool taken[SLOTS][ORIGINS];
    struct tally tallies[ORIGINS];
};

static void release(void *object)
{
    struct cm_checksums *checksums = object;
    checksums->device->ops->release_memory(checksums->device, checksums->slots);
    free(checksums);
}

void cm_checksums_open(struct cm_instance *instance)
{
    struct cm_case *c = &instance->c;
    struct cm_device *device = instance->device;
    if (c->checksums == CM_NO_CHECKSUMS || cm_instance_status(instance) != CM_OK)
        return;
    size_t bytes = sizeof instance->checksums->sums;
    uint64_t *slots = device->ops->allocate(device, bytes);
    if (!slots) {
        cm_skip(c, "does not fit in memory: allocating the checksums failed");
        return;
    }
    instance->checksums = cm_allocate(1, sizeof *instance->checksums);
    instance->checksums->device = device;
    instance->checksums->slots = slots;
    cm_defer(c, release, instance->checksums);
    /* A kernel's first launch loads it, which must not happen behind a collective. */
    device->ops->checksum(c->stream, slots, 0, 0, slots);
    device->ops->set(c->stream, slots, 0, bytes);
    device->ops->drain(c->stream);
}

void cm_checksums_take(struct cm_instance *instance)
{
    struct cm_checksums *checksums = instance->checksums;
    if (!checksums)
        return;
    if (checksums->used == SLOTS)
        cm_checksums_collect(instance);
    int slot = checksums->used++;
    for (int origin = 0; origin < ORIGINS; origin++) {
        bool written = instance->c.part != (origin == OWN ? CM_TRANSFERS_ONLY : CM_COMPUTE_ONLY);
        uint64_t *word = checksums->slots + slot * ORIGINS + origin;
        checksums->taken[slot][origin] =
            written && cm_buffers_add_checksum(instance, origin, word, NULL);
    }
}

static void count(struct tally *tally, uint64_t checksum)
{
    int i = 0;
    while (i < tally->distinct && tally->values[i].checksum != checksum)
        i++;
    if (i < tally->distinct)
        tally->values[i].count++;
    else if (i < MOST_VALUES)
        tally->values[tally->distinct++] = (struct value){checksum, 1, tally->iterations};
    tally->iterations++;
}

void cm_checksums_collect(struct cm_instance *instance)
{
    struct cm_checksums *checksums = instance->checksums;
    if (!checksums || checksums->used == 0)
        return;
    const struct cm_device_ops *ops = checksums->device->ops;
    size_t bytes = checksums->used * sizeof *checksums->sums;
    ops->download(instance->c.stream, checksums->sums, checksums->slots, bytes);
    ops->set(instance->c.stream, checksums->slots, 0, bytes);
    /* A device that has failed gives no data to judge. */
    for (int slot = 0; slot < checksums->used && !cm_error_is_set(&checksums->device->error);
         slot++)
        for (int origin = 0; origin < ORIGINS; origin++)
            if (checksums->taken[slot][origin])
                count(&checksums->tallies[origin], checksums->sums[slot][origin]);
    checksums->used = 0;
}

static const struct value *commonest(const struct tally *tally)
{
    const struct value *best = tally->values;
    for (int i = 1; i < tally->distinct; i++)
        if (tally->values[i].count > best->count)
            best = &tally->values[i];
    return best;
}

static int64_t mismatches(const struct tally *tally)
{
    return tally->iterations - commonest(tally)->count;
}

/* Only where there are mismatches. */
static const struct value *first_mismatch(const struct tally *tally)
{
    return &tally->values[commonest(tally) == tally->values];
}

static void blame(struct cm_instance *instance, const struct tally *tally, const char *name,
                  const char *subject)
{
    if (instance->status != CM_OK || mismatches(tally) == 0)
        return;
    int64_t first = first_mismatch(tally)->first;
    instance->status = CM_WRONG;
    instance->wrong = (struct cm_wrong_row){.index = first, .expected = NAN, .actual = NAN};
    cm_copy_text(instance->wrong.buffer, sizeof instance->wrong.buffer, name);
    cm_error_set(&instance->reason,
                 "%s differed from the rest in %" PRId64 " of %" PRId64
                 " iterations, first in number %" PRId64,
                 subject, mismatches(tally), tally->iterations, first);
}

void cm_checksums_judge(struct cm_instance *instance)
{
    if (!instance->checksums)
        return;
    cm_checksums_collect(instance);
    const struct tally *tallies = instance->checksums->tallies;
    if (cm_must_repeat(&instance->c))
        blame(instance, &tallies[OWN], "checksum", "the checksum of its outputs");
    blame(instance, &tallies[RECEIVED], "received", "the checksum of what it received");
}

enum cm_sameness cm_checksums_sameness(const struct cm_instance *instance)
{
    enum cm_sameness sameness = CM_UNSEEN;
    for (int origin = 0; instance->checksums && origin < ORIGINS; origin++) {
        const struct tally *tally = &instance->checksums->tallies[origin];
        enum cm_sameness own = cm_sameness_of(tally->iterations, tally->distinct > 1);
        sameness = own > sameness ? own : sameness;
    }
    return sameness;
}

static void put_hex(char *text, size_t size, uint64_t number)
{
    snprintf(text, size, "%016" PRIx64, number);
}

/* All that may change a bit of the outputs, given the case's parameters. */
static void describe_peers(const struct cm_instance *instance, struct cm_checksum_row *row)
{
    const struct cm_impl *impl = instance->c.impl;
    const struct cm_device_info *info = instance->c.info;
    char version[128] = "", choice[128] = "";
    if (impl->version)
        impl->version(version, sizeof version);
    char *algorithm = cm_format("%s", impl->name);
    for (int i = 0; i < instance->tunable_count; i++) {
        const struct cm_tunable *tunable = instance->tunables[i];
        tunable->describe(tunable, tunable->choice, choice, sizeof choice);
        char *longer = cm_format("%s: %s", algorithm, choice);
        free(algorithm);
        algorithm = longer;
    }
    cm_copy_text(row->device, sizeof row->device, info->name);
    cm_copy_text(row->algorithm, sizeof row->algorithm, algorithm);
    if (info->backend == CM_CPU) {
        row->threads = info->units;
        cm_copy_text(row->isa, sizeof row->isa, cm_isa_names[info->isa]);
    }

    char *all = cm_format("%s\n%d\n%s\n%s\n%s\n%s\n%s", info->name, info->units, row->isa,
                          info->driver, version, algorithm, PACKAGE_VERSION);
    if (cm_must_repeat(&instance->c))
        put_hex(row->peers, sizeof row->peers, cm_hash_text(0, all));
    free(all);
    free(algorithm);
}

bool cm_checksums_describe(const struct cm_instance *instance, struct cm_checksum_row *row)
{
    cm_row_init(&cm_checksum_table, row);
    if (!instance->checksums || instance->checksums->tallies[OWN].iterations == 0)
        return false;
    const struct tally *own = &instance->checksums->tallies[OWN];
    const struct tally *received = &instance->checksums->tallies[RECEIVED];
    put_hex(row->checksum, sizeof row->checksum, commonest(own)->checksum);
    row->repeatable = cm_must_repeat(&instance->c);
    row->iterations = own->iterations;
    row->mismatches = mismatches(own);
    if (row->mismatches) {
        row->first_mismatch = first_mismatch(own)->first;
        put_hex(row->first_checksum, sizeof row->first_checksum, first_mismatch(own)->checksum);
    }
    if (received->iterations)
        row->received_mismatches = mismatches(received);
    describe_peers(instance, row);
    return true;
}
