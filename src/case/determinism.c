#include "config.h"

#include "src/case/determinism.h"

#include "src/case/checksums.h"

#include <stdlib.h>

struct cm_observer {
    struct cm_device *device;
    uint64_t *word; /* on the device */
    uint64_t first;
    int runs;
    bool differed;
};

static bool has_outputs(const struct cm_instance *instance)
{
    for (int i = 0; i < instance->buffer_count; i++)
        if (instance->buffers[i]->role == CM_OUTPUT && instance->buffers[i]->count > 0)
            return true;
    return false;
}

static void release(void *object)
{
    struct cm_observer *observer = object;
    observer->device->ops->release_memory(observer->device, observer->word);
    free(observer);
}

void cm_determinism_open(struct cm_instance *instance)
{
    struct cm_device *device = instance->device;
    if (cm_checksums_repeat(&instance->c) || !has_outputs(instance) ||
        cm_instance_status(instance) != CM_OK)
        return;
    uint64_t *word = device->ops->allocate(device, sizeof *word);
    if (!word) {
        cm_skip(&instance->c, "does not fit in memory: allocating a checksum failed");
        return;
    }
    instance->observer = cm_allocate(1, sizeof *instance->observer);
    *instance->observer = (struct cm_observer){device, word};
    cm_defer(&instance->c, release, instance->observer);
}

void cm_determinism_observe(struct cm_instance *instance)
{
    struct cm_observer *observer = instance->observer;
    if (!observer || cm_instance_status(instance) != CM_OK)
        return;
    uint64_t checksum = cm_buffers_checksum(instance, observer->word);
    if (cm_instance_status(instance) != CM_OK)
        return;
    if (observer->runs++ == 0)
        observer->first = checksum;
    observer->differed |= checksum != observer->first;
}

enum cm_sameness cm_determinism_found(const struct cm_instance *instance)
{
    const struct cm_observer *observer = instance->observer;
    return observer ? cm_sameness_of(observer->runs, observer->differed)
                    : cm_checksums_sameness(instance);
}

/* A case that ended early may have ranks that saw too few runs. */
void cm_determinism_describe(struct cm_instance *instance)
{
    bool same = instance->sameness == CM_SAME && instance->status == CM_OK;
    json_object_set_new(instance->metrics, "deterministic",
                        same || instance->sameness == CM_DIFFERENT ? json_boolean(same)
                                                                   : json_null());
}
