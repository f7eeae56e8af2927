#include "config.h"

#include "src/judge/record.h"

#include "src/case/instance.h"
#include "src/judge/outcome.h"
#include "src/results/case_group.h"
#include "src/results/row_json.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

struct writer {
    struct cm_file *file;
    const struct cm_store *store;
    const struct cm_trial_record *record;
    int64_t rank;
    char group[32], path[64];
};

static const char *path_of(struct writer *writer, const char *name)
{
    snprintf(writer->path, sizeof writer->path, "%s/%s", writer->group, name);
    return writer->path;
}

static void put_row(struct cm_file *file, const char *path, const struct cm_table *table,
                    const json_t *object)
{
    struct cm_rows rows = {table};
    cm_file_append(file, path, table, cm_rows_add_json(&rows, object), 1);
    cm_rows_free(&rows);
}

static void put_samples(struct writer *writer, const char *name, const json_t *samples,
                        double offset)
{
    size_t count = json_array_size(samples);
    double *values = cm_allocate(count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = json_number_value(json_array_get(samples, i)) + offset;
    if (count) {
        cm_file_start_matrix(writer->file, path_of(writer, name), 1, count);
        cm_file_put_row(writer->file, 0, values);
    }
    free(values);
}

/* With the candidate's name and no digest, so that `compare` matches an edited one. To free. */
static char *key_of(const struct cm_summary_row *row, const json_t *line)
{
    const char *impl = strstr(cm_text_of(line, "key"), " impl=");
    const char *rest = impl ? strchr(impl + 1, ' ') : NULL;
    return cm_format("%s impl=%s%s", row->workload, row->impl, rest ? rest : "");
}

static void put_attributes(struct writer *writer, const struct cm_summary_row *row,
                           const json_t *line)
{
    static const char *const numbers[] = {"largest_error", "error_limit", "verification_s"};
    struct cm_file *file = writer->file;
    const char *group = writer->group;
    char *key = key_of(row, line);
    cm_put_case_attributes(file, group, row,
                           (struct cm_case_origin){key, writer->store->launches - 1, 1, -1});
    cm_file_put_text(file, group, "problem", row->params);
    cm_file_put_text(file, group, "clock", "device");
    for (int i = 0; i < CM_LENGTH(numbers); i++)
        cm_file_put_real(file, group, numbers[i], cm_json_number(line, numbers[i]));
    cm_file_put_integer(file, group, "single_device", 1);
    cm_file_put_integer(file, group, "iterations_per_sample",
                        (int64_t)fmax(cm_json_number(line, "batch"), -1));
    free(key);
}

/* The trial knows only its own process. */
static json_t *whole_row(const struct writer *writer, const json_t *line, int number)
{
    const struct cm_trial_record *record = writer->record;
    json_t *row = json_deep_copy(json_object_get(line, "row"));
    json_t *metrics = json_pack("{s:s, s:s}", "candidate", cm_text_of(record->trial, "name"),
                                "digest", cm_text_of(record->trial, "digest"));
    json_object_update_missing(metrics, json_object_get(row, "metrics"));
    json_object_set_new(row, "metrics", metrics);
    json_object_set_new(row, "case", json_integer(number));
    json_object_set_new(row, "ranks", json_integer(1));
    json_object_set_new(row, "nodes", json_integer(1));
    cm_set_text(row, "impl", record->impl);
    cm_set_text(row, "label", record->label);
    cm_set_text(row, "source", "measured");
    if (cm_has_status(row, "ok"))
        json_object_set_new(row, "slowest_rank", json_integer(writer->rank));
    return row;
}

static void put_case(struct writer *writer, const json_t *line, int number)
{
    struct cm_rows rows = {&cm_summary_table};
    json_t *object = whole_row(writer, line, number);
    const struct cm_summary_row *row = cm_rows_add_json(&rows, object);
    snprintf(writer->group, sizeof writer->group, CM_CASE_GROUP, number);
    cm_file_append(writer->file, "/summary", &cm_summary_table, row, 1);
    put_attributes(writer, row, line);
    cm_file_put_integers(writer->file, path_of(writer, "rank"), &writer->rank, 1);
    cm_file_put_integers(writer->file, path_of(writer, "group"), &(int64_t){0}, 1);
    if (cm_has_status(object, "ok")) {
        put_samples(writer, "time_s", json_object_get(line, "time_s"), 0);
        put_samples(writer, "start_s", json_object_get(line, "start_s"),
                    cm_json_number(writer->record->outcome, "clock_offset_s"));
        put_samples(writer, "baseline_time_s", json_object_get(line, "baseline_samples_s"), 0);
        cm_file_put_reals(writer->file, path_of(writer, "rank_median_s"), &row->time_s, 1);
    }
    json_decref(object);
    cm_rows_free(&rows);
}

/* In the form of a trial's "shape" line. */
static json_t *rejection(const struct cm_trial_record *record)
{
    const char *operation = cm_text_of(record->trial, "operation");
    char *reason = cm_why_rejected(record->trial);
    operation = *operation ? operation : "unknown";
    json_t *row =
        json_pack("{s:s, s:{}, s:s, s:s, s:s, s:s}", "workload", operation, "params", "backend",
                  cm_backend_names[record->device->backend], "timing", "stream", "status",
                  cm_text_of(record->trial, "status"), "reason", reason);
    cm_set_text(row, "device", record->device->name);
    free(reason);
    return json_pack("{s:o}", "row", row);
}

bool cm_record_trial(struct cm_store *store, const struct cm_trial_record *record,
                     struct cm_error *error)
{
    struct writer writer = {cm_store_begin(store), store, record,
                            json_integer_value(json_object_get(record->outcome, "rank"))};
    json_t *timed = json_object_get(record->outcome, "timed"), *line;
    json_t *lines =
        json_array_size(timed) ? json_incref(timed) : json_pack("[o]", rejection(record));
    size_t i;
    json_array_foreach (lines, i, line)
        put_case(&writer, line, store->cases + (int)i);
    put_row(writer.file, "/trials", &cm_candidate_table, record->trial);
    if (record->candidate)
        put_row(writer.file, "/candidates", &cm_candidate_table, record->candidate);
    bool ok = cm_store_commit_cases(store, writer.file, (int)json_array_size(lines), error);
    json_decref(lines);
    return ok;
}
