/* A test of OSU's as our cases. */
#include "config.h"

#include "src/import/cases.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct osu_test {
    const char *title, *program, *workload;
    bool per_peer;  /* its size is what one rank sends to one other, where ours is the sum */
    int directions; /* of a pair's traffic; 0 in a collective */
};

static const struct osu_test osu_tests[] = {
    {"Allreduce Latency Test", "osu_allreduce", "all_reduce"},
    {"Allgather Latency Test", "osu_allgather", "all_gather", true},
    {"All-to-All Personalized Exchange Latency Test", "osu_alltoall", "all_to_all", true},
    {"All-to-Allv Personalized Exchange Latency Test", "osu_alltoallv", "all_to_allv", true},
    {"Reduce_scatter Latency Test", "osu_reduce_scatter", "reduce_scatter"},
    {"Reduce_scatter_block Latency Test", "osu_reduce_scatter_block", "reduce_scatter"},
    {"Broadcast Latency Test", "osu_bcast", "broadcast"},
    {"Reduce Latency Test", "osu_reduce", "reduce"},
    {"Gather Latency Test", "osu_gather", "gather", true},
    {"Scatter Latency Test", "osu_scatter", "scatter", true},
    {"Barrier Latency Test", "osu_barrier", "barrier"},
    {"Latency Test", "osu_latency", "latency", .directions = 1},
    {"Bandwidth Test", "osu_bw", "bandwidth", .directions = 1},
    {"Bi-Directional Bandwidth Test", "osu_bibw", "bidirectional", .directions = 2},
};

static const struct osu_test *find_test(const char *name)
{
    for (int i = 0; name && i < CM_LENGTH(osu_tests); i++)
        if (!strcasecmp(name, osu_tests[i].title) || !strcasecmp(name, osu_tests[i].program) ||
            !strcasecmp(name, osu_tests[i].workload))
            return &osu_tests[i];
    return NULL;
}

const char *cm_osu_workload(const char *name)
{
    const struct osu_test *found = find_test(name);
    return found ? found->workload : NULL;
}

static bool has_size(const struct osu_test *kind)
{
    return strcmp(kind->workload, "barrier") != 0;
}

/* `size` is -1 if it is not known. Before version 7.1 no type was printed, and none chosen. */
static json_t *params_of(const struct osu_test *kind, int type, int64_t size)
{
    const struct cm_nccl_test *collective = cm_find_nccl_test(kind->workload);
    json_t *params = json_object();
    if (has_size(kind))
        json_object_set_new(params, "size", size < 0 ? json_null() : json_integer(size));
    if (collective)
        json_object_set_new(params, "dtype",
                            json_string(type >= 0        ? cm_nccl_types_ours[type]
                                        : collective->op ? "int8"
                                                         : "fp32"));
    if (strcmp(kind->workload, "broadcast") == 0) /* MPI's has one buffer. */
        json_object_set_new(params, "in_place", json_true());
    if (collective && collective->uneven)
        json_object_set_new(params, "traffic", json_string("uniform"));
    return params;
}

static void set_figures(const struct cm_draft *draft, const struct osu_test *kind,
                        const struct cm_log_row *from, double bytes, struct cm_summary_row *row)
{
    const struct cm_nccl_test *collective = cm_find_nccl_test(kind->workload);
    double factor =
        collective ? cm_bus_factor(collective->bus, draft->ranks) : 1.0 / fmax(kind->directions, 1);
    row->flops = 0;
    row->bytes = bytes;
    if (isnan(from->time_us.value)) {
        row->bytes_per_s = 1e9 * from->algbw.value;
        row->time_s = row->bytes_per_s > 0 ? bytes / row->bytes_per_s : NAN;
    } else {
        row->time_s = from->time_us.value / 1e6;
        row->bytes_per_s = row->time_s > 0 ? bytes / row->time_s : NAN;
    }
    row->time_mean_s = row->time_s;
    row->busbw_bytes_per_s = row->bytes_per_s * factor;
    row->verified = cm_format("%s", isnan(from->wrong) ? "none" : "full");
}

static void add_row(struct cm_draft *draft, const struct osu_test *kind,
                    const struct cm_log_row *from)
{
    int64_t size = from->size;
    bool timed = !isnan(from->time_us.value), rated = !isnan(from->algbw.value);
    if (has_size(kind) != (size >= 0) || timed == rated ||
        rated != (kind->directions && strcmp(kind->workload, "latency") != 0) ||
        (kind->per_peer && draft->ranks > 0 && __builtin_mul_overflow(size, draft->ranks, &size))) {
        cm_log_problem(draft->log, from->line, "this row is not one of the workload",
                       kind->workload);
        return;
    }
    bool whole = has_size(kind) && (!kind->per_peer || draft->ranks > 0);
    json_t *metrics = json_object();
    if (has_size(kind))
        json_object_set_new(metrics, "message_bytes", json_integer(from->size));
    json_object_update(metrics, from->metrics);
    bool wrong = from->wrong > 0;
    struct cm_summary_row *row =
        cm_draft_add(draft, from->line, params_of(kind, from->type, size), metrics,
                     wrong ? "wrong" : "ok", wrong ? "OSU's validation failed" : "");
    if (!wrong)
        set_figures(draft, kind, from, whole ? (double)size * fmax(kind->directions, 1) : NAN, row);
}

static void add_rows(struct cm_draft *draft, const struct osu_test *kind)
{
    const struct cm_log_test *test = draft->test;
    const struct cm_log_row *last = test->row_count ? &test->rows[test->row_count - 1] : NULL;
    for (size_t i = 0; i < test->row_count; i++)
        add_row(draft, kind, &test->rows[i]);
    /* It has no footer, so only the launcher tells of a death. A failed check ends it too. */
    if (!draft->made->cases || (test->last_words && last && !(last->wrong > 0)))
        cm_draft_fail(draft, last ? last->line : test->line,
                      params_of(kind, last ? last->type : -1, -1),
                      test->last_words ? test->last_words : "it has no row that could be read");
}

bool cm_import_osu_test(struct cm_import *import, struct cm_log *log,
                        const struct cm_log_test *test, struct cm_error *error)
{
    const struct osu_test *kind = find_test(*test->name ? test->name : import->options.workload);
    if (!kind && !*test->name)
        return cm_error_set(error,
                            "%s:%" PRId64 ": this table of OSU's has no title; say what it is of "
                            "with --workload",
                            log->name, test->line);
    if (!kind) {
        cm_log_problem(log, test->line, "we have no workload for this test of OSU's", test->name);
        return true;
    }
    cm_note_workload(import, log, test, kind->workload);
    struct cm_draft draft = cm_draft_begin(import, log, test);
    draft.workload = kind->workload;
    draft.isolated = !kind->directions;
    draft.ranks = draft.made->job_ranks = kind->directions ? 2 : import->options.ranks;
    json_object_set_new(draft.params, "cache", json_string("hot"));
    if (draft.ranks < 0 && kind->per_peer)
        json_object_set_new(draft.params, "size_of", json_string("share"));
    if (draft.ranks < 0)
        cm_draft_warn(
            &draft, "ranks", false,
            cm_format("OSU does not say how many ranks ran%s",
                      kind->per_peer ? ", so the size is of one rank's share" : ""),
            "give --ranks, for the rates and so that its cases match those of other runs");
    add_rows(&draft, kind);
    cm_draft_free(&draft);
    return true;
}
