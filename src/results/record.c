#include "config.h"

#include "src/results/record.h"

#include "src/cluster/identity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* `file` is NULL on all ranks but the leader. */
struct part {
    struct cm_file *file;
    const struct cm_team *team;
    char group[32], path[96];
    const struct cm_table *table;
};

static struct part begin(struct cm_store *store, const struct cm_team *team)
{
    return (struct part){team->rank == 0 ? cm_store_begin(store) : NULL, team, CM_LAUNCH_GROUP};
}

static bool commit(struct cm_store *store, struct part *part, int number, struct cm_error *error)
{
    if (part->file)
        cm_store_commit(store, part->file, number, error);
    return cm_team_agree(part->team, error);
}

static const char *path_of(struct part *part, const char *name)
{
    snprintf(part->path, sizeof part->path, "%s/%s", part->group, name);
    return part->path;
}

static void put_json(const struct part *part, const char *name, json_t *value)
{
    char *text = json_dumps(value, 0);
    cm_file_put_text(part->file, part->group, name, text);
    free(text);
    json_decref(value);
}

static void append_rows(void *context, int rank, const void *rows, size_t bytes)
{
    const struct part *part = context;
    if (bytes || rank == 0)
        cm_file_append(part->file, part->path, part->table, rows, bytes / part->table->row_bytes);
}

/* Of rows that own no text. */
static void collect_table(struct part *part, const char *name, const struct cm_table *table,
                          const void *rows, size_t count)
{
    path_of(part, name);
    part->table = table;
    cm_team_collect(part->team, rows, count * table->row_bytes, append_rows, part);
}

static void put_matrix_row(void *file, int rank, const void *values, size_t bytes)
{
    (void)bytes;
    cm_file_put_row(file, rank, values);
}

static void collect_matrix(struct part *part, const char *name, const double *values, size_t count)
{
    if (part->file)
        cm_file_start_matrix(part->file, path_of(part, name), part->team->ranks, count);
    cm_team_collect(part->team, values, count * sizeof *values, put_matrix_row, part->file);
}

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

static void put_launch_attributes(const struct part *part, const struct cm_runner *runner,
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
    put_json(part, "libraries", library_versions(runner->registry, info->backend));
    put_json(part, "peaks", describe_peaks(&runner->peaks));
}

bool cm_record_launch(struct cm_store *store, const struct cm_runner *runner,
                      const struct cm_launch *launch, struct cm_error *error)
{
    const struct cm_metering *metering = runner->metering;
    struct part part = begin(store, runner->team);
    struct cm_rank_row rank = cm_describe_rank(runner->placement, metering->driver);
    struct cm_rows settings = cm_gather_settings(runner->team);
    if (part.file) {
        put_launch_attributes(&part, runner, launch);
        cm_file_append(part.file, path_of(&part, "environment"), &cm_setting_table, settings.data,
                       settings.count);
    }
    cm_rows_free(&settings);
    collect_table(&part, "ranks", &cm_rank_table, &rank, 1);
    collect_table(&part, "meters", &cm_meter_table, metering->rows, metering->count);
    return commit(store, &part, CM_LAUNCH_PART, error);
}

/* The whole problem's shape, where `params` has a rank's. */
static json_t *whole_problem(const struct cm_instance *instance)
{
    json_t *problem = cm_spec_params(instance->spec);
    const char *scaled = instance->c.workload->weak_param;
    if (scaled) {
        json_object_set_new(problem, scaled, json_integer(cm_param(&instance->c, scaled)));
        json_object_del(problem, "scale");
    }
    return problem;
}

static void put_case_attributes(const struct part *part, const struct cm_measurement *m)
{
    const struct cm_summary_row *row = &m->row;
    char *key = cm_spec_key(m->instance.spec, part->team->ranks);
    const char *const texts[][2] = {
        {"key", key},
        {"workload", row->workload},
        {"impl", row->impl},
        {"status", row->status},
        {"reason", row->reason},
        {"params", row->params},
        {"metrics", row->metrics},
        {"timing", row->timing},
        {"clock", "device"},
    };
    const struct {
        const char *name;
        double value;
    } reals[] = {
        {"flops", row->flops},
        {"bytes", row->bytes},
        {"memory_bytes", row->memory_bytes},
        {"largest_error", m->instance.largest_error},
        {"error_limit", m->instance.error_limit},
        {"verification_s", m->verification_s},
    };
    for (int i = 0; i < CM_LENGTH(texts); i++)
        cm_file_put_text(part->file, part->group, texts[i][0], texts[i][1]);
    for (int i = 0; i < CM_LENGTH(reals); i++)
        cm_file_put_real(part->file, part->group, reals[i].name, reals[i].value);
    cm_file_put_integer(part->file, part->group, "launch", 0);
    cm_file_put_integer(part->file, part->group, "attempt", 1);
    cm_file_put_integer(part->file, part->group, "retest_of", -1);
    cm_file_put_integer(part->file, part->group, "iterations_per_sample",
                        m->samples.count ? m->samples.batch : -1);
    cm_file_put_integer(part->file, part->group, "buffer_copies", m->instance.copies);
    put_json(part, "problem", whole_problem(&m->instance));
    free(key);
}

static void put_members(struct part *part, const struct cm_measurement *m)
{
    int ranks = part->team->ranks;
    int64_t *numbers = cm_allocate(ranks, sizeof *numbers);
    cm_file_put_integers(part->file, path_of(part, "group"), numbers, ranks);
    for (int rank = 0; rank < ranks; rank++)
        numbers[rank] = m->world_ranks[rank];
    cm_file_put_integers(part->file, path_of(part, "rank"), numbers, ranks);
    free(numbers);
    if (m->rank_median_s)
        cm_file_put_reals(part->file, path_of(part, "rank_median_s"), m->rank_median_s, ranks);
}

static void collect_samples(struct part *part, const struct cm_runner *runner,
                            const struct cm_measurement *m)
{
    static const char *const phases[CM_PARTS] = {
        [CM_WHOLE] = "phases/together",
        [CM_COMPUTE_ONLY] = "phases/compute",
        [CM_TRANSFERS_ONLY] = "phases/communication",
    };
    const struct cm_samples *samples = &m->samples;
    double *start_s = cm_allocate(samples->count, sizeof *start_s);
    for (int64_t i = 0; i < samples->count; i++)
        start_s[i] = samples->start_s[i] + runner->placement->clock_offset_s;
    collect_matrix(part, "time_s", samples->time_s, samples->count);
    collect_matrix(part, "start_s", start_s, samples->count);
    free(start_s);
    for (int i = 0; i < CM_PARTS && m->parts.count; i++)
        collect_matrix(part, phases[i], m->parts.time_s[i], m->parts.count);
    collect_table(part, "energy", &cm_energy_table, m->metered.energy, runner->metering->count);
}

bool cm_record_case(struct cm_store *store, const struct cm_runner *runner,
                    const struct cm_measurement *m, struct cm_error *error)
{
    struct part part = begin(store, runner->team);
    const struct cm_rows *telemetry = &m->metered.telemetry;
    collect_table(&part, "telemetry", &cm_telemetry_table, telemetry->data, telemetry->count);
    if (part.file) {
        snprintf(part.group, sizeof part.group, CM_CASE_GROUP, store->cases);
        cm_file_append(part.file, "/summary", &cm_summary_table, &m->row, 1);
        put_case_attributes(&part, m);
        put_members(&part, m);
    }
    if (m->instance.status == CM_OK)
        collect_samples(&part, runner, m);
    if (m->instance.status == CM_WRONG) {
        struct cm_wrong_row wrong = m->instance.wrong;
        wrong.rank = runner->placement->world.rank;
        cm_copy_text(wrong.host, sizeof wrong.host, cm_host_name());
        collect_table(&part, "wrong", &cm_wrong_table, &wrong, m->wrong_here);
    }
    return commit(store, &part, store->cases, error);
}
