#include "config.h"

#include "src/results/record.h"

#include "src/results/part_writer.h"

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

static void put_case_attributes(const struct cm_part_writer *part, const struct cm_store *store,
                                const struct cm_measurement *m)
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
        {"clock", m->instance.host_clock ? "host" : "device"},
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
    cm_file_put_integer(part->file, part->group, "launch", store->launches - 1);
    cm_file_put_integer(part->file, part->group, "attempt", store->attempts + 1);
    cm_file_put_integer(part->file, part->group, "retest_of", -1);
    cm_file_put_integer(part->file, part->group, "iterations_per_sample",
                        m->samples.count ? m->samples.batch : -1);
    cm_file_put_integer(part->file, part->group, "buffer_copies", m->instance.copies);
    cm_part_put_json(part, "problem", whole_problem(&m->instance));
    free(key);
}

static void put_members(struct cm_part_writer *part, const struct cm_measurement *m)
{
    int ranks = part->team->ranks;
    int64_t *numbers = cm_allocate(ranks, sizeof *numbers);
    cm_file_put_integers(part->file, cm_part_path(part, "group"), numbers, ranks);
    for (int rank = 0; rank < ranks; rank++)
        numbers[rank] = m->world_ranks[rank];
    cm_file_put_integers(part->file, cm_part_path(part, "rank"), numbers, ranks);
    free(numbers);
    if (m->rank_median_s)
        cm_file_put_reals(part->file, cm_part_path(part, "rank_median_s"), m->rank_median_s, ranks);
}

static void collect_samples(struct cm_part_writer *part, const struct cm_runner *runner,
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
    cm_part_collect_matrix(part, "time_s", samples->time_s, samples->count);
    cm_part_collect_matrix(part, "start_s", start_s, samples->count);
    free(start_s);
    for (int i = 0; i < CM_PARTS && m->parts.count; i++)
        cm_part_collect_matrix(part, phases[i], m->parts.time_s[i], m->parts.count);
    cm_part_collect_table(part, "energy", &cm_energy_table, m->metered.energy,
                          runner->metering->count);
}

bool cm_record_case(struct cm_store *store, const struct cm_runner *runner,
                    const struct cm_measurement *m, struct cm_error *error)
{
    struct cm_part_writer part = cm_part_begin(store, runner->team);
    const struct cm_rows *telemetry = &m->metered.telemetry;
    cm_part_collect_table(&part, "telemetry", &cm_telemetry_table, telemetry->data,
                          telemetry->count);
    if (part.file) {
        snprintf(part.group, sizeof part.group, CM_CASE_GROUP, store->cases);
        cm_file_append(part.file, "/summary", &cm_summary_table, &m->row, 1);
        put_case_attributes(&part, store, m);
        put_members(&part, m);
    }
    if (m->instance.status == CM_OK)
        collect_samples(&part, runner, m);
    if (m->instance.status == CM_WRONG) {
        struct cm_wrong_row wrong = m->instance.wrong;
        wrong.rank = runner->placement->world.rank;
        cm_copy_text(wrong.host, sizeof wrong.host, cm_host_name());
        cm_part_collect_table(&part, "wrong", &cm_wrong_table, &wrong, m->wrong_here);
    }
    return cm_part_commit(store, &part, CM_CASE_PART, error);
}
