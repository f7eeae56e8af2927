#include "config.h"

#include "src/device/peaks.h"

#include "src/support/text.h"
#include "src/support/yaml_tree.h"

#include <fnmatch.h>
#include <math.h>

struct cm_peaks cm_peaks_reported(const struct cm_device_info *info)
{
    struct cm_peaks peaks = {.bytes_per_s = info->memory_bytes_per_s};
    for (int dtype = 0; dtype < CM_DTYPE_COUNT; dtype++)
        peaks.flops_per_s[dtype] = NAN;
    return peaks;
}

/* Leaves `value` alone where the key is absent. */
static bool read_number(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key,
                        double unit, double *value)
{
    const yaml_node_t *node = cm_yaml_scalar(yaml, mapping, key);
    if (!node)
        return !cm_error_is_set(yaml->error);
    if (!cm_parse_positive(cm_yaml_text(node), value, yaml->error)) {
        cm_error_prefix(yaml->error, "%s", key);
        return cm_yaml_locate(yaml, node);
    }
    *value *= unit;
    return true;
}

static const char *required_text(struct cm_yaml *yaml, const yaml_node_t *entry, const char *key)
{
    const yaml_node_t *node = cm_yaml_scalar(yaml, entry, key);
    if (!node)
        cm_yaml_refuse(yaml, entry, "a device needs a '%s'", key);
    return node ? cm_yaml_text(node) : NULL;
}

static bool read_rates(struct cm_yaml *yaml, const yaml_node_t *rates, struct cm_peaks *peaks)
{
    if (!cm_yaml_expect(yaml, rates, YAML_MAPPING_NODE, "tflops") ||
        !cm_yaml_known_keys(yaml, rates, cm_dtype_names))
        return false;
    for (int dtype = 0; dtype < CM_DTYPE_COUNT; dtype++)
        if (!read_number(yaml, rates, cm_dtype_names[dtype], 1e12, &peaks->flops_per_s[dtype]))
            return false;
    return true;
}

static bool read_entry(struct cm_yaml *yaml, const yaml_node_t *entry,
                       const struct cm_device_info *info, struct cm_peaks *peaks, bool *matches)
{
    static const char *const keys[] = {"name",   "units", "tflops", "memory_gb_per_s",
                                       "source", NULL};
    if (!cm_yaml_expect(yaml, entry, YAML_MAPPING_NODE, "a device") ||
        !cm_yaml_known_keys(yaml, entry, keys))
        return false;
    const char *name = required_text(yaml, entry, "name");
    const char *source = name ? required_text(yaml, entry, "source") : NULL;
    const yaml_node_t *rates = cm_yaml_find(yaml, entry, "tflops");
    double units = info->units, bytes_per_s = NAN;
    *peaks = cm_peaks_reported(info);
    if (!source || !read_number(yaml, entry, "units", 1, &units) ||
        !read_number(yaml, entry, "memory_gb_per_s", 1e9, &bytes_per_s) ||
        (rates && !read_rates(yaml, rates, peaks)))
        return false;

    if (isnan(peaks->bytes_per_s))
        peaks->bytes_per_s = bytes_per_s;
    cm_copy_text(peaks->source, sizeof peaks->source, source);
    *matches = units == info->units && fnmatch(name, info->name, FNM_CASEFOLD) == 0;
    return true;
}

static bool read_table(struct cm_yaml *yaml, const struct cm_device_info *info,
                       struct cm_peaks *peaks)
{
    static const char *const keys[] = {"devices", NULL};
    if (!cm_yaml_known_keys(yaml, cm_yaml_root(yaml), keys))
        return false;
    const yaml_node_t *devices = cm_yaml_required_list(yaml, "devices");
    if (!devices)
        return false;
    bool found = false;
    for (int i = 0; i < cm_yaml_length(devices); i++) {
        struct cm_peaks entry;
        bool matches = false;
        if (!read_entry(yaml, cm_yaml_value(yaml, devices, i), info, &entry, &matches))
            return false;
        if (matches && !found)
            *peaks = entry;
        found |= matches;
    }
    return true;
}

bool cm_peaks_look_up(const char *path, const struct cm_device_info *info, struct cm_peaks *peaks,
                      struct cm_error *error)
{
    struct cm_yaml yaml;
    if (!cm_yaml_read(&yaml, path, error))
        return false;
    bool ok = read_table(&yaml, info, peaks);
    cm_yaml_close(&yaml);
    return ok;
}

double cm_peaks_limit_s(const struct cm_peaks *peaks, const struct cm_work *work)
{
    bool linked = work->link_bytes_per_s != 0;
    double memory_s = work->bytes / (linked ? work->link_bytes_per_s : peaks->bytes_per_s);
    double arithmetic_s = work->flops / peaks->flops_per_s[work->dtype];
    if (cm_is_memory_bound(work->flops, work->bytes) || (linked && isnan(memory_s)))
        return memory_s;
    return isnan(arithmetic_s) ? NAN : fmax(arithmetic_s, memory_s);
}
