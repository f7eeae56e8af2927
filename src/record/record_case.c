#include "config.h"

#include "src/record/record.h"

#include "src/case/checksums.h"
#include "src/measure/statistics.h"
#include "src/meter/account.h"
#include "src/results/case_group.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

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

/* What all ranks must know of each other's parts: the most of each. */
enum { SAMPLES, BATCH, WRONG, LARGEST_ERROR, METERED, TRACED, STAGES, FACTS };

static void put_case_attributes(const struct cm_part_writer *part, const struct cm_store *store,
                                const struct cm_measurement *m, const struct cm_summary_row *row,
                                const int *retest_of, const double *most)
{
    char *key = cm_spec_key(m->instance.spec, part->team->ranks);
    cm_put_case_attributes(part->file, part->group, row,
                           (struct cm_case_origin){key, store->launches - 1, store->attempts + 1,
                                                   retest_of ? *retest_of : -1});
    cm_file_put_text(part->file, part->group, "clock",
                     m->instance.c.host_clock ? "host" : "device");
    cm_file_put_real(part->file, part->group, "largest_error",
                     most[LARGEST_ERROR] < 0 ? NAN : most[LARGEST_ERROR]);
    cm_file_put_real(part->file, part->group, "error_limit", m->instance.error_limit);
    cm_file_put_real(part->file, part->group, "verification_s", m->verification_s);
    cm_file_put_integer(part->file, part->group, "iterations_per_sample", (int64_t)most[BATCH]);
    cm_file_put_integer(part->file, part->group, "single_device",
                        m->instance.c.workload->kind == CM_SINGLE_DEVICE);
    cm_file_put_integer(part->file, part->group, "buffer_copies", m->instance.copies);
    cm_part_put_json(part, "problem", whole_problem(&m->instance));
    free(key);
}

struct member {
    int64_t rank, group, stage, batch;
    double median_s;
};

static void put_column(struct cm_part_writer *part, const char *name, const struct member *members,
                       size_t offset)
{
    int64_t *numbers = cm_allocate(part->team->ranks, sizeof *numbers);
    for (int rank = 0; rank < part->team->ranks; rank++)
        memcpy(&numbers[rank], (const char *)&members[rank] + offset, sizeof *numbers);
    cm_file_put_integers(part->file, cm_part_path(part, name), numbers, part->team->ranks);
    free(numbers);
}

static void collect_members(struct cm_part_writer *part, const struct member *own,
                            const double *most, bool apart)
{
    struct member *members = cm_team_gather(part->team, own, sizeof *own);
    if (!members)
        return;
    int ranks = part->team->ranks;
    bool sampled = most[SAMPLES];
    put_column(part, "group", members, offsetof(struct member, group));
    put_column(part, "rank", members, offsetof(struct member, rank));
    if (sampled && (most[TRACED] || most[STAGES] > 1))
        put_column(part, "stage", members, offsetof(struct member, stage));
    if (sampled && apart)
        put_column(part, "rank_iterations", members, offsetof(struct member, batch));
    double *medians_s = cm_allocate(ranks, sizeof *medians_s);
    for (int rank = 0; rank < ranks; rank++)
        medians_s[rank] = members[rank].median_s;
    if (sampled)
        cm_file_put_reals(part->file, cm_part_path(part, "rank_median_s"), medians_s, ranks);
    free(medians_s);
    free(members);
}

/* Teams stop by themselves, so rows that are short of the longest end in NaN. */
static void collect_padded(struct cm_part_writer *part, const char *name, const double *values,
                           int64_t count, int64_t longest, double offset)
{
    double *row = cm_allocate(longest, sizeof *row);
    for (int64_t i = 0; i < longest; i++)
        row[i] = i < count ? values[i] + offset : NAN;
    cm_part_collect_matrix(part, name, row, longest);
    free(row);
}

static void collect_phases(struct cm_part_writer *part, const struct cm_part_samples *parts,
                           double clock_offset_s)
{
    static const char *const names[CM_PARTS][2] = {
        [CM_WHOLE] = {"phases/together", "phase_start_s/together"},
        [CM_COMPUTE_ONLY] = {"phases/compute", "phase_start_s/compute"},
        [CM_TRANSFERS_ONLY] = {"phases/communication", "phase_start_s/communication"},
    };
    double most[] = {parts->count, (double)parts->batch};
    cm_team_max(part->team, most, CM_LENGTH(most));
    int64_t longest = (int64_t)most[0];
    for (int i = 0; i < CM_PARTS && longest; i++) {
        collect_padded(part, names[i][0], parts->time_s[i], parts->count, longest, 0);
        collect_padded(part, names[i][1], parts->start_s[i], parts->count, longest, clock_offset_s);
    }
    if (part->file && longest)
        cm_file_put_integer(part->file, part->group, "phase_iterations", (int64_t)most[1]);
}

static void collect_tasks(struct cm_part_writer *part, const struct cm_placement *placement,
                          const struct cm_timeline *timeline)
{
    struct cm_task_row *rows = cm_allocate(timeline->kept_tasks, sizeof *rows);
    for (size_t i = 0; i < timeline->kept_tasks; i++) {
        memcpy(&rows[i], cm_rows_at(&timeline->tasks, i), sizeof *rows);
        rows[i].rank = placement->world.rank;
        rows[i].iteration = timeline->shown;
        rows[i].start_s += placement->clock_offset_s;
    }
    cm_part_collect_any(part, "tasks", &cm_task_table, rows, timeline->kept_tasks);
    free(rows);
    double marked = timeline->count ? (double)timeline->tasks.count : 0;
    cm_team_sum(part->team, &marked, 1);
    if (part->file)
        cm_file_put_integer(part->file, part->group, "task_count", (int64_t)marked);
}

static void collect_timeline(struct cm_part_writer *part, const struct cm_placement *placement,
                             const struct cm_timeline *timeline, int64_t longest)
{
    static const char *const names[CM_OCCUPATIONS] = {
        [CM_COMPUTING] = "phases/in_compute",
        [CM_EXPOSED] = "phases/exposed",
        [CM_BUBBLE] = "phases/bubble",
    };
    for (int i = 0; i < CM_OCCUPATIONS; i++)
        collect_padded(part, names[i], timeline->spent_s[i], timeline->count, longest, 0);
    collect_padded(part, "phases/traced", timeline->time_s, timeline->count, longest, 0);
    collect_padded(part, "phase_start_s/traced", timeline->start_s, timeline->count, longest,
                   placement->clock_offset_s);
    collect_tasks(part, placement, timeline);
}

static void collect_samples(struct cm_part_writer *part, const struct cm_runner *runner,
                            const struct cm_measurement *m, int64_t longest)
{
    const struct cm_samples *samples = &m->samples;
    collect_padded(part, "time_s", samples->time_s, samples->count, longest, 0);
    collect_padded(part, "start_s", samples->start_s, samples->count, longest,
                   runner->placement->clock_offset_s);
    if (cm_overlaps(&m->instance.c))
        collect_phases(part, &m->parts, runner->placement->clock_offset_s);
}

static void collect_energy(struct cm_part_writer *part, const struct cm_runner *runner,
                           const struct cm_measurement *m)
{
    cm_part_collect_table(part, "energy", &cm_energy_table, m->metered.energy,
                          m->metered.trace_count);
    if (runner->metering->energy_seconds == 0)
        return;
    struct cm_rows account = {&cm_account_table};
    cm_account_rows(runner->metering, &m->metered, part->team, m->instance.c.work.flops, &account);
    cm_part_collect_table(part, "account", &cm_account_table, account.data, account.count);
    cm_rows_free(&account);
}

static void collect_checksums(struct cm_part_writer *part, const struct cm_runner *runner,
                              const struct cm_instance *instance)
{
    struct cm_checksum_row row;
    bool has_row = cm_checksums_describe(instance, &row);
    row.rank = runner->placement->world.rank;
    cm_copy_text(row.host, sizeof row.host, cm_host_name());
    cm_part_collect_any(part, "checksums", &cm_checksum_table, &row, has_row);
}

/* What came last, or went badly, may have left errors that no later reading would see. */
static void collect_health(struct cm_part_writer *part, const struct cm_store *store,
                           const struct cm_runner *runner, enum cm_status status)
{
    bool last = part->file && store->cases + 1 >= runner->health->planned_cases;
    struct cm_inventory changes;
    if (cm_health_update(runner->health, runner->team, last || status >= CM_FAILED, &changes))
        cm_record_inventory(part, &changes);
    cm_inventory_free(&changes);
}

const struct cm_summary_row *cm_worst_row(const struct cm_summary_row *rows, size_t count)
{
    const struct cm_summary_row *worst = rows;
    for (const struct cm_summary_row *row = rows + 1; row < rows + count; row++) {
        int order = cm_find_name(row->status, cm_status_names) -
                    cm_find_name(worst->status, cm_status_names);
        if (order > 0 || (order == 0 && row->time_s > worst->time_s))
            worst = row;
    }
    return worst;
}

bool cm_record_divided_case(struct cm_store *store, const struct cm_runner *runner,
                            const struct cm_measurement *m, const struct cm_divided *divided,
                            struct cm_error *error)
{
    const struct cm_samples *samples = &m->samples;
    const struct cm_rows *telemetry = &m->metered.telemetry;
    int operations = m->instance.c.work.operations > 1 ? m->instance.c.work.operations : 1;
    struct member own = {runner->placement->world.rank, divided->group,
                         samples->count ? m->instance.c.stage : -1,
                         samples->count ? samples->batch * operations : -1,
                         cm_median(samples->time_s, samples->count)};
    double most[FACTS] = {(double)samples->count,
                          (double)own.batch,
                          m->wrong_here,
                          fmax(m->instance.largest_error, -1),
                          m->metered.trace_count && m->metered.end_s > m->metered.start_s,
                          m->timeline.count,
                          m->instance.c.stages};
    cm_team_max(runner->team, most, FACTS);
    /* An error that is NaN is larger than any. */
    if (isnan(m->instance.largest_error) && !isnan(m->instance.error_limit))
        most[LARGEST_ERROR] = NAN;

    struct cm_part_writer part = cm_part_begin(store, runner->team);
    cm_part_collect_table(&part, "telemetry", &cm_telemetry_table, telemetry->data,
                          telemetry->count);
    if (part.file) {
        snprintf(part.group, sizeof part.group, CM_CASE_GROUP, store->cases);
        cm_file_append(part.file, "/summary", &cm_summary_table, divided->rows, divided->row_count);
        put_case_attributes(&part, store, m, cm_worst_row(divided->rows, divided->row_count),
                            divided->retest_of, most);
    }
    collect_members(&part, &own, most, divided->apart);
    if (most[SAMPLES])
        collect_samples(&part, runner, m, (int64_t)most[SAMPLES]);
    if (most[TRACED])
        collect_timeline(&part, runner->placement, &m->timeline, (int64_t)most[TRACED]);
    if (most[SAMPLES] || most[METERED])
        collect_energy(&part, runner, m);
    if (divided->pairs)
        cm_part_collect_table(&part, "pairs", &cm_pair_table, divided->pairs->data,
                              divided->pairs->count);
    collect_checksums(&part, runner, &m->instance);
    if (runner->health)
        collect_health(&part, store, runner, m->instance.status);
    if (most[WRONG]) {
        struct cm_wrong_row wrong = m->instance.wrong;
        wrong.rank = runner->placement->world.rank;
        cm_copy_text(wrong.host, sizeof wrong.host, cm_host_name());
        cm_part_collect_table(&part, "wrong", &cm_wrong_table, &wrong, m->wrong_here);
    }
    return cm_part_commit(store, &part, CM_CASE_PART, error);
}

bool cm_record_case(struct cm_store *store, const struct cm_runner *runner,
                    const struct cm_measurement *m, struct cm_error *error)
{
    return cm_record_divided_case(store, runner, m, &(struct cm_divided){&m->row, 1}, error);
}
