/* A Grace superchip's meters: ACPI power meters under hwmon, with a mean power and no counter. */
#include "config.h"

#include "src/meter/sources.h"

#include "src/support/files.h"

#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The firmware offers 50 ms and 1 s. */
#define LONGEST_INTERVAL_S 1.0
/* ACPI's error value, 2^32 - 1 mW, is far above this. */
#define MOST_WATTS 1e5
/* A sensor now and then answers 0. The figure before stands in for so long. */
#define LONGEST_HOLD_S 0.25

/* The CPU and SysIO rails lie within the socket's figure, which early firmware calls TH500. */
static const struct {
    const char *label;
    enum cm_scope scope;
} kinds[] = {
    {"Module Power Socket ", CM_SCOPE_MODULE},
    {"Grace Power Socket ", CM_SCOPE_CPU},
    {"TH500 Power Socket ", CM_SCOPE_CPU},
};

struct sensor {
    struct cm_meter meter;
    char *folder;
    double last_w, last_s;
};

static double watts_in(const char *folder, const char *name)
{
    double watts = 1e-6 * cm_read_number("%s/%s", folder, name);
    return watts > 0 && watts < MOST_WATTS ? watts : NAN;
}

static void read_sensor(struct cm_meter *meter, struct cm_reading *reading)
{
    struct sensor *sensor = (struct sensor *)meter;
    double watts = watts_in(sensor->folder, "power1_average");
    if (!isnan(watts)) {
        sensor->last_w = watts;
        sensor->last_s = reading->time_s;
    }
    if (reading->time_s - sensor->last_s <= LONGEST_HOLD_S)
        reading->power_w = sensor->last_w;
}

static void close_sensor(struct cm_meter *meter)
{
    free(((struct sensor *)meter)->folder);
    free(meter);
}

/* The driver keeps a mean for as long again as its interval. */
static struct cm_meter *make_sensor(const char *folder, const char *label, enum cm_scope scope)
{
    double interval_s = 1e-3 * cm_read_number("%s/power1_average_interval", folder);
    interval_s = interval_s > 0 ? interval_s : LONGEST_INTERVAL_S;
    struct sensor *sensor = cm_allocate(1, sizeof *sensor);
    *sensor = (struct sensor){
        .meter = {.scope = scope,
                  .lag_s = 2 * interval_s + 0.05,
                  .power_window_s = fmax(0.5, interval_s),
                  .energy_window_s = fmax(3, 10 * interval_s),
                  .power_limit_w = watts_in(folder, "power1_cap"),
                  .update_s = interval_s,
                  .delay_s = interval_s,
                  .read = read_sensor,
                  .close = close_sensor},
        .folder = cm_format("%s", folder),
        .last_s = NAN,
    };
    snprintf(sensor->meter.source, sizeof sensor->meter.source, "hwmon %s", label);
    return &sensor->meter;
}

static struct cm_meter *open_sensor(const char *folder, struct cm_error *why_not)
{
    char label[48];
    if (!cm_read_line(label, sizeof label, "%s/power1_oem_info", folder))
        return NULL;
    for (int i = 0; i < CM_LENGTH(kinds); i++) {
        if (strncmp(label, kinds[i].label, strlen(kinds[i].label)) != 0)
            continue;
        if (!isnan(cm_read_number("%s/power1_average", folder)))
            return make_sensor(folder, label, kinds[i].scope);
        cm_error_set(why_not, "cannot read a number from %s/power1_average", folder);
    }
    return NULL;
}

int cm_grace_open(const char *sysfs, struct cm_meter **meters, int room, struct cm_error *why_none)
{
    char *pattern = cm_format("%s/class/hwmon/hwmon*", sysfs);
    glob_t chips;
    int count = 0;
    if (glob(pattern, 0, NULL, &chips) == 0) {
        for (size_t i = 0; i < chips.gl_pathc && count < room; i++) {
            /* Older kernels keep the files with the ACPI device. */
            char *device = cm_format("%s/device", chips.gl_pathv[i]);
            struct cm_meter *meter = open_sensor(chips.gl_pathv[i], why_none);
            if ((meters[count] = meter ? meter : open_sensor(device, why_none)))
                count++;
            free(device);
        }
        globfree(&chips);
    }
    free(pattern);
    return count;
}
