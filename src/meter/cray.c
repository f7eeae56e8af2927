/*
 * An HPE Cray node's meters: pm_counters, which the blade's controller measures and updates about
 * ten times a second. A file holds a line such as "724 W 7810213855886 us".
 */
#include "config.h"

#include "src/meter/sources.h"

#include "src/meter/counter.h"
#include "src/support/files.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define USUAL_SCAN_HZ 10.0
/* After so many missed updates the files hold old figures, and not a steady power. */
enum { STALE_UPDATES = 5, MOST_TRIES = 3, MOST_ACCELERATORS = 16 };

struct domain {
    struct cm_meter meter;
    char *folder, *power, *energy;
    struct cm_counter counter;
    double startup, freshness, fresh_s;
};

/* An update between the files would pair one scan's power with another's energy. */
static void read_domain(struct cm_meter *meter, struct cm_reading *reading)
{
    struct domain *domain = (struct domain *)meter;
    uint64_t watts = 0, joules = 0;
    bool has_power = false, has_energy = false;
    double startup = NAN, before = -1, freshness = cm_read_number("%s/freshness", domain->folder);
    for (int tries = 0; tries < MOST_TRIES && freshness != before; tries++) {
        before = freshness;
        has_power = cm_read_whole(domain->power, "W", &watts);
        has_energy = cm_read_whole(domain->energy, "J", &joules);
        startup = fmax(cm_read_number("%s/startup", domain->folder), 0);
        freshness = cm_read_number("%s/freshness", domain->folder);
    }
    if (freshness != before)
        return;
    if (freshness != domain->freshness)
        domain->fresh_s = reading->time_s;
    domain->freshness = freshness;
    if (reading->time_s - domain->fresh_s > STALE_UPDATES * meter->update_s)
        return;

    if (has_power)
        reading->power_w = (double)watts;
    if (has_energy) {
        cm_counter_read(&domain->counter, joules, startup != domain->startup, reading);
        domain->startup = startup;
    }
}

static void close_domain(struct cm_meter *meter)
{
    struct domain *domain = (struct domain *)meter;
    free(domain->folder);
    free(domain->power);
    free(domain->energy);
    free(domain);
}

struct opening {
    const char *folder;
    struct cm_meter **meters;
    int count, room;
    struct cm_error *why_none;
};

/* False if the node has no such domain. The whole node's files have no prefix. */
static bool open_domain(struct opening *opening, const char *name, enum cm_scope scope)
{
    const char *folder = opening->folder;
    char *prefix =
        scope == CM_SCOPE_NODE ? cm_format("%s/", folder) : cm_format("%s/%s_", folder, name);
    double scan_hz = cm_read_number("%s/raw_scan_hz", folder);
    double update_s = 1 / (scan_hz >= 0.1 ? scan_hz : USUAL_SCAN_HZ);
    double limit_w = cm_read_number("%spower_cap", prefix); /* 0: none */
    struct domain *domain = cm_allocate(1, sizeof *domain);
    /* Whole joules need a long window however fast the scan is. */
    *domain = (struct domain){
        .meter = {.scope = scope,
                  .lag_s = 2 * update_s,
                  .power_window_s = 5 * update_s,
                  .energy_window_s = fmax(3, 30 * update_s),
                  .power_limit_w = limit_w > 0 ? limit_w : NAN,
                  .update_s = update_s,
                  .delay_s = update_s / 2,
                  .read = read_domain,
                  .close = close_domain},
        .folder = cm_format("%s", folder),
        .power = cm_format("%spower", prefix),
        .energy = cm_format("%senergy", prefix),
        .counter = {1},
        .freshness = NAN,
    };
    snprintf(domain->meter.source, sizeof domain->meter.source, "cray %s", name);
    free(prefix);

    uint64_t joules = 0;
    if (access(domain->energy, F_OK) == 0 && !cm_read_whole(domain->energy, "J", &joules))
        cm_error_set(opening->why_none, "cannot read a number of joules from %s", domain->energy);
    /* A domain that is not fitted has files that say 0. */
    if (joules == 0 || opening->count == opening->room) {
        close_domain(&domain->meter);
        return false;
    }
    opening->meters[opening->count++] = &domain->meter;
    return true;
}

int cm_cray_open(const char *sysfs, struct cm_meter **meters, int room, struct cm_error *why_none)
{
    char *folder = cm_format("%s/cray/pm_counters", sysfs);
    struct opening opening = {folder, meters, 0, room, why_none};
    open_domain(&opening, "node", CM_SCOPE_NODE);
    /* Some nodes also have cpu0, cpu1, ..., which are parts of this one. */
    if (open_domain(&opening, "cpu", CM_SCOPE_CPU))
        open_domain(&opening, "memory", CM_SCOPE_CPU);
    bool numbered = false;
    for (int i = 0; i < MOST_ACCELERATORS; i++) {
        char name[24];
        snprintf(name, sizeof name, "accel%d", i);
        numbered |= open_domain(&opening, name, CM_SCOPE_ACCEL);
    }
    if (!numbered)
        open_domain(&opening, "accel", CM_SCOPE_ACCEL);
    if (opening.count && isnan(cm_read_number("%s/freshness", folder)))
        cm_error_set(why_none, "cannot read %s/freshness", folder);
    free(folder);
    return opening.count;
}
