/* The CPUs' meters: Linux's RAPL counters, which AMD's processors have under the same name. */
#include "config.h"

#include "src/meter/sources.h"

#include "src/meter/counter.h"
#include "src/support/files.h"
#include "src/support/text.h"

#include <errno.h>
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A reading that took longer was interrupted, and its time would give a false power. */
#define LONGEST_READ_S 1e-3
enum { MOST_TRIES = 3 };

struct zone {
    struct cm_meter meter;
    char *path;
    struct cm_counter counter;
    double last_s;
};

static void read_zone(struct cm_meter *meter, struct cm_reading *reading)
{
    struct zone *zone = (struct zone *)meter;
    double called_s = cm_now(), began_s = called_s, before_j = zone->counter.total_j;
    uint64_t count;
    for (int tries = 1;; tries++, began_s = cm_now()) {
        if (!cm_read_whole(zone->path, NULL, &count))
            return;
        if (tries == MOST_TRIES || cm_now() - began_s <= LONGEST_READ_S)
            break;
    }
    reading->time_s += began_s - called_s;
    /* The counter wraps in minutes at the soonest, so never twice between readings. */
    cm_counter_read(&zone->counter, count, false, reading);
    reading->power_w = (reading->energy_j - before_j) / (reading->time_s - zone->last_s);
    zone->last_s = reading->time_s;
}

static void close_zone(struct cm_meter *meter)
{
    free(((struct zone *)meter)->path);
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
    if (isnan(cm_read_number("%s/energy_uj", folder))) {
        cm_error_set(why_not, "cannot read %s/energy_uj: %s", folder,
                     errno ? strerror(errno) : "it holds no number");
        return NULL;
    }
    double limit_w = 1e-6 * cm_read_number("%s/constraint_0_power_limit_uw", folder);
    double range_uj = cm_read_number("%s/max_energy_range_uj", folder);
    struct zone *zone = cm_allocate(1, sizeof *zone);
    /* Its power is the mean since the reading before. */
    *zone = (struct zone){
        .meter = {.scope = scope,
                  .lag_s = 0.06,
                  .power_window_s = 0.09,
                  .energy_window_s = 0.19,
                  .power_limit_w = limit_w > 0 ? limit_w : NAN,
                  .update_s = 0.001,
                  .delay_s = 0.025,
                  .read = read_zone,
                  .close = close_zone},
        .path = cm_format("%s/energy_uj", folder),
        .counter = {1e-6, range_uj > 0 && range_uj < 0x1p63 ? (uint64_t)range_uj : 0},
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
    return count;
}
