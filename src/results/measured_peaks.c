#include "config.h"

#include "src/results/measured_peaks.h"

#include "src/device/backend.h"
#include "src/results/saved.h"
#include "src/support/files.h"
#include "src/support/text.h"

#include <jansson.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#define ADVICE "`clustermark run peaks` measures them"

/* Only a plain file is looked into, since a table may come through a pipe. */
static bool holds_results(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return cm_saved_exists(path);
    return S_ISREG(status.st_mode) ? cm_is_hdf5(path) : cm_parts_hold_run(path);
}

/* Those of the device for which the row sets a limit; 0 if it sets none. */
static int limited_units(const struct cm_summary_row *row)
{
    json_t *metrics = json_loads(row->metrics ? row->metrics : "", 0, NULL);
    bool sets = json_is_true(json_object_get(metrics, "sets_limit")) && row->device;
    int units = sets ? (int)json_integer_value(json_object_get(metrics, "units")) : 0;
    json_decref(metrics);
    return units;
}

static void raise_to(struct cm_peaks *peaks, const struct cm_summary_row *row)
{
    json_t *params = json_loads(row->params ? row->params : "", 0, NULL);
    const char *name = json_string_value(json_object_get(params, "dtype"));
    int dtype = name ? cm_find_name(name, cm_dtype_names) : -1;
    if (cm_is_memory_bound(row->flops, row->bytes))
        peaks->bytes_per_s = fmax(peaks->bytes_per_s, row->bytes_per_s);
    else if (dtype >= 0)
        peaks->flops_per_s[dtype] = fmax(peaks->flops_per_s[dtype], row->flops_per_s);
    json_decref(params);
}

/* With no `info`, it only looks for a limit of any device. */
static void take_measured(const char *path, const struct cm_rows *rows,
                          const struct cm_device_info *info, struct cm_peaks *peaks,
                          struct cm_error *error)
{
    const struct cm_summary_row *other = NULL;
    struct cm_peaks best = cm_peaks_reported(&(struct cm_device_info){.memory_bytes_per_s = NAN});
    for (size_t i = 0; i < rows->count; i++) {
        const struct cm_summary_row *row = cm_rows_at(rows, i);
        int units = limited_units(row);
        if (units && info && units == info->units && strcmp(row->device, info->name) == 0) {
            raise_to(&best, row);
            best.measured = true;
        } else if (units) {
            other = row;
        }
    }
    if (info && best.measured) {
        if (!isnan(info->memory_bytes_per_s))
            best.bytes_per_s = info->memory_bytes_per_s;
        snprintf(best.source, sizeof best.source, "measured, in %s", path);
        *peaks = best;
    } else if (!other) {
        cm_error_set(error, "%s has no measured limits; " ADVICE, path);
    } else if (info) {
        cm_error_set(error, "%s has the limits of %s with %d %s, not of %s with %d; " ADVICE, path,
                     other->device, limited_units(other),
                     other->backend && strcmp(other->backend, cm_backend_names[CM_CPU]) == 0
                         ? "threads"
                         : "multiprocessors",
                     info->name, info->units);
    }
}

void cm_peaks_load(const char *path, const struct cm_device_info *info, struct cm_peaks *peaks,
                   struct cm_error *error)
{
    if (holds_results(path)) {
        struct cm_saved saved;
        if (cm_saved_read(path, &saved, error))
            take_measured(path, &saved.rows, info, peaks, error);
        cm_saved_free(&saved);
        return;
    }
    struct cm_device_info any = cm_absent_gpu();
    cm_peaks_look_up(path, info ? info : &any, peaks, error);
}

void cm_peaks_check(const char *path, struct cm_error *error)
{
    struct cm_peaks ignored;
    cm_peaks_load(path, NULL, &ignored, error);
}
