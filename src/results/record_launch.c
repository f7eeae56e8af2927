#include "config.h"

#include "src/results/record.h"

#include "src/cluster/identity.h"
#include "src/results/part_writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static void add_version(json_t *versions, const char *name, void (*version)(char *, size_t))
{
    char text[256] = "";
    version(text, sizeof text);
    cm_repair_utf8(text);
    json_object_set_new(versions, name, json_string(cm_trim(text)));
}

static void add_versions(json_t *versions, const struct cm_impl *const *impls,
                         enum cm_backend backend)
{
    for (; *impls; impls++)
        if ((*impls)->library && (*impls)->backend == backend)
            add_version(versions, (*impls)->library, (*impls)->version);
}

static json_t *library_versions(const struct cm_registry *registry, enum cm_backend backend)
{
    json_t *versions = json_object();
    add_version(versions, "mpi", cm_mpi_version);
    add_version(versions, "hdf5", cm_hdf5_version);
    if (cm_backend_ops(backend)->version)
        add_version(versions, cm_backend_names[backend], cm_backend_ops(backend)->version);
    add_versions(versions, registry->comms, backend);
    for (const struct cm_workload *const *workload = registry->workloads; *workload; workload++)
        add_versions(versions, (*workload)->impls, backend);
    return versions;
}

static json_t *describe_peaks(const struct cm_peaks *peaks)
{
    json_t *rates = json_object(),
           *all = json_pack("{s:s, s:o}", "source", peaks->source, "flops_per_s", rates);
    for (int dtype = 0; dtype < CM_DTYPE_COUNT; dtype++)
        cm_json_set_number(rates, cm_dtype_names[dtype], peaks->flops_per_s[dtype]);
    cm_json_set_number(all, "bytes_per_s", peaks->bytes_per_s);
    return all;
}

static void put_launch_attributes(const struct cm_part_writer *part, const struct cm_runner *runner,
                                  const struct cm_launch *launch)
{
    const struct cm_device_info *info = &runner->placement->device.info;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double origin_s = (double)now.tv_sec + 1e-9 * (double)now.tv_nsec - cm_now() -
                      runner->placement->clock_offset_s;
    char when[32];
    struct tm calendar;
    strftime(when, sizeof when, "%Y-%m-%dT%H:%M:%SZ",
             gmtime_r(&(time_t){(time_t)origin_s}, &calendar));

    const char *const texts[][2] = {
        {"command", launch->command},
        {"label", launch->label},
        {"suite", launch->suite_text},
        {"time", when},
        {"backend", cm_backend_names[info->backend]},
        {"version", PACKAGE_VERSION},
        {"build", CM_BUILD},
        {"slurm_job", getenv("SLURM_JOB_ID")},
        {"no_meter_reason", runner->metering->lack.text},
        {"bandwidth_peak_source", !isnan(info->memory_bytes_per_s)    ? "device"
                                  : !isnan(runner->peaks.bytes_per_s) ? "table"
                                                                      : ""},
    };
    for (int i = 0; i < CM_LENGTH(texts); i++)
        cm_file_put_text(part->file, part->group, texts[i][0], texts[i][1]);
    cm_file_put_real(part->file, part->group, "clock_origin_unix_s", origin_s);
    cm_file_put_integer(part->file, part->group, "planned_cases", launch->planned_cases);
    cm_file_put_integer(part->file, part->group, "planned_ranks", runner->team->ranks);
    cm_file_put_text(part->file, part->group, "plan_digest", launch->plan_digest);
    cm_file_put_integer(part->file, part->group, "slurm_restart", cm_slurm_restarts());
    cm_part_put_json(part, "libraries", library_versions(runner->registry, info->backend));
    cm_part_put_json(part, "peaks", describe_peaks(&runner->peaks));
}

bool cm_record_launch(struct cm_store *store, const struct cm_runner *runner,
                      const struct cm_launch *launch, struct cm_error *error)
{
    const struct cm_metering *metering = runner->metering;
    struct cm_part_writer part = cm_part_begin(store, runner->team);
    if (part.file)
        snprintf(part.group, sizeof part.group, CM_LAUNCH_GROUP, store->launches);
    struct cm_rank_row rank = cm_describe_rank(runner->placement, metering->driver);
    struct cm_rows settings = cm_gather_settings(runner->team);
    if (part.file) {
        put_launch_attributes(&part, runner, launch);
        cm_file_append(part.file, cm_part_path(&part, "environment"), &cm_setting_table,
                       settings.data, settings.count);
        cm_file_append(part.file, cm_part_path(&part, "warnings"), &cm_warning_table,
                       launch->inspection->warnings.data, launch->inspection->warnings.count);
    }
    cm_rows_free(&settings);
    cm_part_collect_table(&part, "ranks", &cm_rank_table, &rank, 1);
    cm_part_collect_table(&part, "meters", &cm_meter_table, metering->rows, metering->count);
    return cm_part_commit(store, &part, CM_LAUNCH_PART, error);
}
