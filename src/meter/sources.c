#include "config.h"

#include "src/meter/sources.h"

#include "src/support/support.h"

/* Counters measured at the supply come first, and a processor's own estimate last. */
static cm_meter_source *const sources[] = {cm_cray_open, cm_grace_open, cm_powercap_open};

int cm_node_meters_open(const char *sysfs, struct cm_meter **meters, int room,
                        struct cm_error *why_no_cpu)
{
    struct cm_error first_error = {0};
    unsigned taken = 0;
    int count = 0;
    for (int source = 0; source < CM_LENGTH(sources); source++) {
        struct cm_error error = {0};
        unsigned before = taken;
        int end = count + sources[source](sysfs, meters + count, room - count, &error);
        if (end == room)
            cm_error_set(&error, "the node has too many meters");
        /* Some of a node's sockets would pass for all of them. */
        for (int i = count; i < end; i++) {
            if (cm_error_is_set(&error) || before & 1U << meters[i]->scope) {
                meters[i]->close(meters[i]);
            } else {
                taken |= 1U << meters[i]->scope;
                meters[count++] = meters[i];
            }
        }
        if (!cm_error_is_set(&first_error))
            first_error = error;
    }
    if (!(taken & 1U << CM_SCOPE_CPU))
        cm_error_set(
            why_no_cpu, "%s",
            cm_error_is_set(&first_error)
                ? first_error.text
                : "the kernel has no RAPL counters, and no Cray or Grace meter of the CPUs");
    return count;
}
