#include "config.h"

#include "src/case/largest.h"

#include <math.h>

void cm_instance_plan_largest(struct cm_instance *instance, const struct cm_spec *spec,
                              const struct cm_device_info *info, int rank, int ranks)
{
    cm_instance_plan(instance, spec, info, rank, ranks);
    if (instance->c.stages <= 1 || instance->status != CM_OK)
        return;
    struct cm_instance last;
    cm_instance_plan(&last, spec, info, ranks - 1, ranks);
    instance->memory_bytes = fmax(instance->memory_bytes, last.memory_bytes);
    instance->host_bytes = fmax(instance->host_bytes, last.host_bytes);
    instance->status = last.status;
    instance->reason = last.reason;
    instance->refused = last.refused;
    cm_instance_free(&last);
}
