/* A stored case: an observation for each of its GPUs, pairs or groups. */
#include "config.h"

#include "src/verdict/evidence.h"

#include "src/measure/statistics.h"
#include "src/support/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* What is known of one rank. */
struct part {
    const struct cm_summary_row *row;    /* NULL if it sat out */
    double median_s, typical_s, quick_s; /* as stored; its samples' median and first quartile */
    const struct cm_wrong_row *wrong;
    const struct cm_checksum_row *checksum;
    float clock_mhz, capped_share;
    int share; /* as in an observation */
};

struct reader {
    struct cm_evidence *evidence;
    struct cm_file *file;
    struct cm_past_launch *launch;
    struct cm_past_case *c;
    char group[32], path[64];
    const struct cm_summary_row *rows;
    size_t row_count;
    struct part *parts; /* by seat */
    double *ranks;      /* of the datasets' rows */
    size_t rank_count;
};

static const char *path_of(struct reader *reader, const char *name)
{
    snprintf(reader->path, sizeof reader->path, "%s/%s", reader->group, name);
    return reader->path;
}

static struct part *part_of(const struct reader *reader, double rank)
{
    const struct cm_seat *seat =
        rank >= 0 && rank < INT32_MAX ? cm_seat_of(reader->launch, (int64_t)rank) : NULL;
    return seat ? &reader->parts[seat - reader->launch->seats] : NULL;
}

static enum cm_status status_of(const char *name)
{
    int status = name ? cm_find_name(name, cm_status_names) : -1;
    return status < 0 ? CM_FAILED : status;
}

/* An import of a split has one row for all its groups. */
static void read_members(struct reader *reader)
{
    size_t groups, medians;
    reader->ranks = cm_file_get_reals(reader->file, path_of(reader, "rank"), &reader->rank_count);
    double *group = cm_file_get_reals(reader->file, path_of(reader, "group"), &groups);
    double *median_s = cm_file_get_reals(reader->file, path_of(reader, "rank_median_s"), &medians);
    for (size_t i = 0; i < reader->rank_count; i++) {
        struct part *part = part_of(reader, reader->ranks[i]);
        double row = i < groups && !reader->launch->imported ? group[i] : 0;
        if (part && row >= 0 && row < (double)reader->row_count) {
            part->row = &reader->rows[(size_t)row];
            part->median_s = i < medians ? median_s[i] : NAN;
        }
    }
    free(median_s);
    free(group);
}

/* A pipeline's stages differ by design, and so do all ranks where tokens are routed unevenly. */
static void read_shares(struct reader *reader)
{
    size_t count;
    double *stage = cm_file_get_reals(reader->file, path_of(reader, "stage"), &count), last = 0;
    for (size_t i = 0; i < count; i++)
        last = fmax(last, stage[i]);
    for (size_t i = 0; i < reader->rank_count; i++) {
        struct part *part = part_of(reader, reader->ranks[i]);
        if (part && reader->c->imbalanced)
            part->share = 1 + (int)i;
        else if (part && last > 0 && i < count && stage[i] >= 0 && stage[i] < (double)count)
            part->share = 1 + (int)stage[i];
    }
    free(stage);
}

static void take_samples(void *context, size_t row, const double *samples, size_t count)
{
    struct reader *reader = context;
    struct part *part = row < reader->rank_count ? part_of(reader, reader->ranks[row]) : NULL;
    while (count && isnan(samples[count - 1]))
        count--;
    if (part && count) {
        part->typical_s = cm_median(samples, (int64_t)count);
        part->quick_s = cm_quantile(samples, (int64_t)count, 0.25);
    }
}

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

static void read_account(struct reader *reader)
{
    struct cm_rows rows = cm_table_in(reader->file, reader->group, "account", &cm_account_table);
    for (size_t i = 0; i < rows.count; i++) {
        const struct cm_account_row *row = cm_rows_at(&rows, i);
        struct cm_seat *seat = cm_seat_of(reader->launch, row->rank);
        if (!seat || strcmp(row->level, "rank") != 0 || strcmp(row->scope, "gpu") != 0)
            continue;
        struct part *part = part_of(reader, seat->rank);
        part->clock_mhz = (float)row->clock_mhz;
        part->capped_share =
            row->observed_s > 0 ? (float)(row->power_cap_s / row->observed_s) : NAN;
        seat->observed_s += or_zero(row->observed_s);
        seat->thermal_s += or_zero(fmax(row->sw_thermal_s, row->hw_thermal_s));
        seat->slowdown_s += or_zero(fmax(row->hw_slowdown_s, row->power_brake_s));
        seat->temperature_c = fmax(seat->temperature_c, row->temperature_c);
    }
    cm_rows_free(&rows);
}

/* Gives whether any rank is named as wrong. */
static bool read_faults(struct reader *reader)
{
    struct cm_rows wrong = cm_table_in(reader->file, reader->group, "wrong", &cm_wrong_table);
    struct cm_rows sums = cm_table_in(reader->file, reader->group, "checksums", &cm_checksum_table);
    const struct cm_wrong_row *wrongs = cm_evidence_keep(reader->evidence, wrong.data);
    const struct cm_checksum_row *checksums = cm_evidence_keep(reader->evidence, sums.data);
    struct part *part;
    for (size_t i = 0; i < wrong.count; i++)
        if ((part = part_of(reader, (double)wrongs[i].rank)))
            part->wrong = &wrongs[i];
    for (size_t i = 0; i < sums.count; i++)
        if ((part = part_of(reader, (double)checksums[i].rank)) && checksums[i].repeatable == 1)
            part->checksum = &checksums[i];
    return wrong.count;
}

/* A time or a rate that makes no sense is no result. */
static void set_figure(struct cm_observation *seen, double work, const char *unit, double time_s)
{
    seen->unit = work > 0 ? unit : "/s";
    if (seen->status != CM_OK)
        return;
    seen->time_s = time_s;
    seen->best_rate = seen->rate = (work > 0 ? work : 1) / time_s;
    if (!(seen->rate > 0 && isfinite(seen->rate))) {
        seen->status = CM_FAILED;
        seen->reason = "the file holds no time for it";
    }
}

static void set_status(struct reader *reader, struct cm_observation *seen,
                       const struct cm_summary_row *row)
{
    seen->status = status_of(row->status);
    seen->reason = cm_intern(reader->evidence, row->reason);
}

static struct cm_observation *observe_device(struct reader *reader, int index, double time_s)
{
    const struct cm_seat *seat = &reader->launch->seats[index];
    const struct part *part = &reader->parts[index];
    const struct cm_summary_row *row = part->row;
    struct cm_observation *seen =
        cm_observe(reader->evidence, reader->c, CM_DEVICE_SHAPE, seat, seat);
    set_status(reader, seen, row);
    bool computes = cm_counts_flops(reader->c, CM_DEVICE_SHAPE, row->flops, row->bytes, false);
    /* The row's work is a mean, which is no one's where the shares differ. */
    double work = part->share ? 0 : computes ? row->flops : row->bytes;
    set_figure(seen, work, computes ? "FLOP/s" : "B/s", time_s);
    seen->share = part->share;
    if (part->quick_s > 0)
        seen->best_rate *= part->typical_s / part->quick_s;
    seen->checksum = part->checksum;
    seen->clock_mhz = part->clock_mhz;
    seen->capped_share = part->capped_share;
    return seen;
}

/* `run` gives up a case for all ranks when one is wrong, which leaves the others untested. */
static void read_devices(struct reader *reader, bool names_wrong)
{
    cm_file_visit_matrix(reader->file, path_of(reader, "time_s"), take_samples, reader);
    for (int i = 0; i < reader->launch->seat_count; i++) {
        const struct part *part = &reader->parts[i];
        if (!part->row)
            continue;
        struct cm_observation *seen = observe_device(reader, i, part->median_s);
        if (seen->status == CM_WRONG && names_wrong && !part->wrong && reader->row_count == 1) {
            seen->status = CM_STOPPED;
            seen->reason = "another rank's result was wrong";
        }
    }
}

/* Where ranks compute and communicate at once, the compute alone is each GPU's own. */
static void read_compute(struct reader *reader)
{
    cm_file_visit_matrix(reader->file, path_of(reader, "phases/compute"), take_samples, reader);
    read_shares(reader);
    bool own_product = strcmp(reader->c->workload, "soak") == 0;
    for (int i = 0; i < reader->launch->seat_count; i++) {
        const struct part *part = &reader->parts[i];
        bool wrong = part->wrong && (strcmp(part->wrong->buffer, "checksum") == 0 ||
                                     (own_product && strcmp(part->wrong->buffer, "C") == 0));
        if (!part->row || !(part->typical_s > 0 || part->checksum || wrong))
            continue;
        struct cm_observation *seen = observe_device(reader, i, part->typical_s);
        if (seen->status != CM_OK && !wrong)
            seen->status = CM_STOPPED; /* Its group's observation says why. */
    }
}

/* The first rank on another host than the first's, if they are all on two. */
static const struct cm_seat *second_of_two(const struct cm_list *members)
{
    const struct cm_seat *const *seats = (const struct cm_seat *const *)members->items;
    const struct cm_seat *second = NULL;
    for (int i = 1; i < members->count; i++) {
        if (seats[i]->host == seats[0]->host)
            continue;
        if (second && seats[i]->host != second->host)
            return NULL;
        second = second ? second : seats[i];
    }
    return second;
}

/* A collective on two nodes, outside `check`, is how people test the link between them. */
static void observe_group(struct reader *reader, const struct cm_summary_row *row,
                          struct cm_list *members)
{
    const struct cm_seat *first = members->count ? members->items[0] : NULL, *second = NULL;
    if (reader->launch->check_level < 0 && reader->row_count == 1 && row->nodes != 1)
        second = second_of_two(members);
    struct cm_observation *seen =
        cm_observe(reader->evidence, reader->c, second ? CM_PAIR_SHAPE : CM_GROUP_SHAPE, first,
                   second ? second : first);
    cm_set_members(reader->evidence, seen, members);
    set_status(reader, seen, row);
    seen->ranks = (int)row->ranks;
    seen->nodes = (int)row->nodes;
    bool computes = cm_counts_flops(reader->c, CM_GROUP_SHAPE, row->flops_per_s, row->bytes_per_s,
                                    row->busbw_bytes_per_s > 0);
    double rate = computes                     ? row->flops_per_s
                  : row->busbw_bytes_per_s > 0 ? row->busbw_bytes_per_s
                                               : row->bytes_per_s;
    set_figure(seen, rate * row->time_s, computes ? "FLOP/s" : "B/s", row->time_s);
}

static void read_groups(struct reader *reader)
{
    struct cm_list *members = cm_allocate(reader->row_count, sizeof *members);
    for (int i = 0; i < reader->launch->seat_count; i++) {
        const struct cm_summary_row *row = reader->parts[i].row;
        if (row || !reader->rank_count)
            cm_list_add(&members[row ? row - reader->rows : 0], &reader->launch->seats[i]);
    }
    for (size_t i = 0; i < reader->row_count; i++) {
        const struct cm_summary_row *row = &reader->rows[i];
        /* nccl-tests prints rows of no size at the start of a sweep. */
        bool empty = reader->launch->imported && row->reason && strstr(row->reason, "to nothing");
        if (!empty)
            observe_group(reader, row, &members[i]);
        free(members[i].items);
    }
    free(members);
    reader->c->in_groups = true;
}

/* The reason of the first row of that status, which names a rank of its own. */
static const char *reason_for(struct reader *reader, enum cm_status status)
{
    for (size_t i = 0; status != CM_OK && i < reader->row_count; i++)
        if (status_of(reader->rows[i].status) == status)
            return cm_intern(reader->evidence, reader->rows[i].reason);
    return "";
}

static void take_pair(void *context, const void *data)
{
    struct reader *reader = context;
    const struct cm_pair_row *row = data;
    const struct cm_seat *one = cm_seat_of(reader->launch, row->source);
    const struct cm_seat *other = cm_seat_of(reader->launch, row->destination);
    /* The first round of `congestion` is its own baseline. */
    if (!one || !other || one == other || (reader->c->unlike && row->round == 0))
        return;
    struct cm_observation *seen =
        cm_observe(reader->evidence, reader->c, CM_PAIR_SHAPE, one, other);
    seen->status = status_of(row->status);
    seen->reason = reason_for(reader, seen->status);
    seen->hops = (int)row->hops;
    set_figure(seen, row->bytes_per_s * row->time_s, "B/s", row->time_s);
    if (row->time_min_s > 0 && row->time_min_s < row->time_s)
        seen->best_rate *= row->time_s / row->time_min_s;
    reader->c->in_pairs = true;
}

static void add_case(struct reader *reader, int index)
{
    const struct cm_summary_row *row = reader->rows;
    json_t *params = row->params ? json_loads(row->params, 0, NULL) : NULL;
    json_t *metrics = row->metrics ? json_loads(row->metrics, 0, NULL) : NULL;
    params = params ? params : json_object();
    json_object_set_new(params, "impl", json_string(row->impl));
    json_object_set_new(params, "timing", json_string(row->timing));
    char *key = cm_file_get_text(reader->file, reader->group, "key");
    const char *name = key ? key : row->workload ? row->workload : "unknown";
    reader->c =
        cm_evidence_add_case(reader->evidence, reader->launch, index, name, params, metrics);
    reader->c->retest_of = (int)cm_file_get_integer(reader->file, reader->group, "retest_of");
    reader->c->unverified = row->verified && strcmp(row->verified, "none") == 0;
    reader->launch->done_cases += reader->c->retest_of < 0;
    json_decref(metrics);
    free(key);
}

/* A retest is meant for a few, and a round of pairs may leave one over. */
static void note_idle(const struct reader *reader)
{
    struct cm_list idle = {0};
    for (int i = 0; reader->rank_count && i < reader->launch->seat_count; i++)
        if (!reader->parts[i].row && !reader->c->in_pairs && reader->c->retest_of < 0)
            cm_list_add(&idle, &reader->launch->seats[i]);
    reader->c->idle = cm_evidence_keep(reader->evidence, idle.items);
    reader->c->idle_count = idle.count;
}

/* An older file does not give a workload's kind, but those that communicate have these parameters.
 */
static bool is_single_device(const struct reader *reader)
{
    const json_t *params = reader->c->params;
    int64_t single = cm_file_get_integer(reader->file, reader->group, "single_device");
    bool communicates = single >= 0
                            ? !single
                            : json_object_get(params, "comm") || json_object_get(params, "group") ||
                                  json_object_get(params, "overlap");
    return !reader->launch->imported && reader->rank_count &&
           (!communicates || (reader->launch->seat_count == 1 && reader->rows->flops > 0));
}

void cm_read_past_case(struct cm_evidence *evidence, struct cm_file *file, int index,
                       struct cm_past_launch *launch, const struct cm_summary_row *rows,
                       size_t row_count)
{
    struct reader reader = {evidence, file, launch, .rows = rows, .row_count = row_count};
    snprintf(reader.group, sizeof reader.group, CM_CASE_GROUP, index);
    reader.parts = cm_allocate(launch->seat_count, sizeof *reader.parts);
    for (int i = 0; i < launch->seat_count; i++)
        reader.parts[i].clock_mhz = reader.parts[i].capped_share = NAN;
    add_case(&reader, index);
    read_members(&reader);
    bool names_wrong = false;
    if (!launch->imported) {
        read_account(&reader);
        names_wrong = read_faults(&reader);
        cm_read_past_health(evidence, file, reader.group, launch);
        cm_file_visit_rows(file, path_of(&reader, "pairs"), &cm_pair_table, take_pair, &reader);
    }
    if (!reader.c->in_pairs && is_single_device(&reader)) {
        read_devices(&reader, names_wrong);
    } else if (!reader.c->in_pairs) {
        read_compute(&reader);
        read_groups(&reader);
    }
    note_idle(&reader);
    free(reader.ranks);
    free(reader.parts);
}
