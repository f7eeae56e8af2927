#include "config.h"

#include "src/record/record.h"

#include "src/cluster/ending.h"
#include "src/plan/named_plugins.h"
#include "src/results/part_writer.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static json_t *describe_peaks(const struct cm_peaks *peaks)
{
    json_t *rates = json_object(),
           *all = json_pack("{s:s, s:b, s:o}", "source", peaks->source, "measured", peaks->measured,
                            "flops_per_s", rates);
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
        {"bandwidth_peak_source", !isnan(info->memory_bytes_per_s)   ? "device"
                                  : isnan(runner->peaks.bytes_per_s) ? ""
                                  : runner->peaks.measured           ? "measured"
                                                                     : "table"},
    };
    for (int i = 0; i < CM_LENGTH(texts); i++)
        cm_file_put_text(part->file, part->group, texts[i][0], texts[i][1]);
    cm_file_put_real(part->file, part->group, "clock_origin_unix_s", origin_s);
    cm_file_put_integer(part->file, part->group, "planned_cases", launch->planned_cases);
    cm_file_put_integer(part->file, part->group, "planned_ranks", runner->placement->tasks);
    cm_file_put_text(part->file, part->group, "plan_digest", launch->plan_digest);
    cm_file_put_integer(part->file, part->group, "slurm_restart", cm_slurm_restarts());
    cm_part_put_json(part, "libraries", json_incref(launch->inspection->libraries));
    if (cm_planned_plugin(0))
        cm_part_put_json(part, "plugins", cm_describe_plugins(info));
    cm_part_put_json(part, "peaks", describe_peaks(&runner->peaks));
}

void cm_share_ending_file(const struct cm_store *store, const struct cm_team *world)
{
    char *folder = store->claim ? realpath(store->parts, NULL) : NULL;
    char *ending = folder ? cm_parts_ending_file(folder, store->launches) : NULL;
    cm_team_broadcast_text(world, &ending);
    cm_ending_set_file(ending);
    free(ending);
    free(folder);
}

void cm_record_inventory(struct cm_part_writer *part, const struct cm_inventory *own)
{
    cm_part_collect_any(part, "health", &cm_health_table, own->gpus.data, own->gpus.count);
    cm_part_collect_any(part, "ports", &cm_port_table, own->ports.data, own->ports.count);
}

bool cm_record_launch(struct cm_store *store, const struct cm_runner *runner,
                      const struct cm_launch *launch, struct cm_error *error)
{
    const struct cm_metering *metering = runner->metering;
    struct cm_part_writer part = cm_part_begin(store, runner->team);
    if (part.file)
        snprintf(part.group, sizeof part.group, CM_LAUNCH_GROUP, store->launches);
    const struct cm_inspection *inspection = launch->inspection;
    if (part.file) {
        put_launch_attributes(&part, runner, launch);
        cm_file_append(part.file, cm_part_path(&part, "environment"), &cm_setting_table,
                       inspection->settings.data, inspection->settings.count);
        cm_file_append(part.file, cm_part_path(&part, "warnings"), &cm_warning_table,
                       inspection->warnings.data, inspection->warnings.count);
        cm_part_put_json(&part, "network", json_incref(inspection->network));
        if (launch->add)
            launch->add(launch->context, &part);
    }
    cm_part_collect_table(&part, "ranks", &cm_rank_table, &inspection->rank, 1);
    cm_part_collect_table(&part, "meters", &cm_meter_table, metering->rows, metering->count);
    if (runner->health) {
        runner->health->planned_cases = launch->planned_cases;
        cm_record_inventory(&part, &runner->health->latest);
    }
    return cm_part_commit(store, &part, CM_LAUNCH_PART, error);
}
