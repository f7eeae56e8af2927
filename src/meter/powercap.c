/* The CPUs' meters: Linux's RAPL counters, which AMD's processors have under the same name. */
#include "config.h"

#include "src/meter/sources.h"

#include "src/support/files.h"
#include "src/support/text.h"

#include <errno.h>
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct zone {
    struct cm_meter meter;
    char *counter;
    double range_uj, last_uj, last_s, total_j;
};

static void read_zone(struct cm_meter *meter, struct cm_reading *reading)
{
    struct zone *zone = (struct zone *)meter;
    double now_uj = cm_read_number("%s", zone->counter);
    if (isnan(now_uj))
        return;
    /* The counter wraps in minutes at the soonest, so never twice between readings. */
    double step_j = 1e-6 * (now_uj - zone->last_uj + (now_uj < zone->last_uj ? zone->range_uj : 0));
    zone->total_j += step_j;
    reading->energy_j = zone->total_j;
    reading->power_w = step_j / (reading->time_s - zone->last_s);
    zone->last_uj = now_uj;
    zone->last_s = reading->time_s;
}

static void close_zone(struct cm_meter *meter)
{
    free(((struct zone *)meter)->counter);
    free(meter);
}

/* Cores and uncore lie within their package. Memory does not, wherever sysfs lists it. */
static bool find_scope(const char *name, enum cm_scope *scope)
{
    *scope = strcmp(name, "psys") == 0 ? CM_SCOPE_NODE : CM_SCOPE_CPU;
    return *scope == CM_SCOPE_NODE || strncmp(name, "package", 7) == 0 || strcmp(name, "dram") == 0;
}

static struct cm_meter *open_zone(const char *folder, struct cm_error *why_not)
{
    char name[24];
    enum cm_scope scope;
    if (!cm_read_line(name, sizeof name, "%s/name", folder) || !find_scope(name, &scope))
        return NULL;
    errno = 0;
    double now_uj = cm_read_number("%s/energy_uj", folder);
    if (isnan(now_uj)) {
        cm_error_set(why_not, "cannot read %s/energy_uj: %s", folder,
                     errno ? strerror(errno) : "it holds no number");
        return NULL;
    }
    struct zone *zone = cm_allocate(1, sizeof *zone);
    *zone = (struct zone){
        .meter = {"", scope, .lag_s = 0.06, .power_window_s = 0.09, .energy_window_s = 0.19,
                  1e-6 * cm_read_number("%s/constraint_0_power_limit_uw", folder), read_zone,
                  close_zone},
        .counter = cm_format("%s/energy_uj", folder),
        .range_uj = cm_read_number("%s/max_energy_range_uj", folder),
        .last_uj = now_uj,
        .last_s = NAN,
    };
    snprintf(zone->meter.source, sizeof zone->meter.source, "powercap %.24s %s",
             strrchr(folder, '/') + 1, name);
    return &zone->meter;
}

int cm_powercap_open(const char *sysfs, struct cm_meter **meters, int room,
                     struct cm_error *why_none)
{
    /* intel-rapl-mmio, which this leaves out, repeats a package. */
    char *pattern = cm_format("%s/class/powercap/intel-rapl:*", sysfs);
    glob_t zones;
    int count = 0;
    if (glob(pattern, 0, NULL, &zones) == 0) {
        for (size_t i = 0; i < zones.gl_pathc && count < room; i++)
            if ((meters[count] = open_zone(zones.gl_pathv[i], why_none)))
                count++;
        globfree(&zones);
    }
    free(pattern);
    /* Some of a node's packages would pass for all of them. */
    while (cm_error_is_set(why_none) && count > 0)
        close_zone(meters[--count]);
    if (count == 0)
        cm_error_set(why_none, "the kernel has no RAPL counters");
    return count;
}
