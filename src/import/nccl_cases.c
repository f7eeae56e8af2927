/* A test of nccl-tests as our cases: two for each line, and one more if the run died. */
#include "config.h"

#include "src/import/fit.h"
#include "src/import/nccl_setting.h"
#include "src/support/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool refuse(const struct cm_log *log, const struct cm_log_test *test,
                   const struct cm_fit *fits, int count, struct cm_error *error)
{
    char names[256] = "";
    for (int i = 0; i < count; i++)
        snprintf(names + strlen(names), sizeof names - strlen(names), "%s%s",
                 !i              ? ""
                 : i + 1 < count ? ", "
                                 : " or ",
                 fits[i].collective->workload);
    return cm_error_set(error,
                        "%s:%" PRId64 ": the log does not name the collective, and its table %s%s; "
                        "say which it is with --workload",
                        log->name, test->line, count ? "may be of " : "fits none", names);
}

/* The log's own word counts first, then the user's, and then what the table shows. */
static bool identify(struct cm_import *import, const struct cm_log *log,
                     const struct cm_log_test *test, struct cm_fit *chosen, struct cm_error *error)
{
    int64_t ranks = cm_listed_group_ranks(test);
    ranks = ranks < 0 ? import->options.ranks : ranks;
    const char *workload = import->options.workload;
    const struct cm_nccl_test *named = cm_find_nccl_test(test->name);
    const struct cm_nccl_test *others[] = {test->hint ? cm_find_nccl_test(test->hint) : NULL,
                                           workload ? cm_find_nccl_test(workload) : NULL};
    struct cm_fit fits[CM_MOST_FITS];
    int count = named ? 0 : cm_best_fits(test, ranks, fits);
    for (int i = 0; !named && i < 2; i++)
        if (others[i] && (!count || cm_fit_test(test, others[i], ranks).misfits <= fits[0].misfits))
            named = others[i];
    if (!named && count != 1 && test->row_count > (size_t)(test->row_count && test->rows[0].died))
        return refuse(log, test, fits, count, error);
    *chosen = named        ? cm_fit_test(test, named, ranks)
              : count == 1 ? fits[0]
                           : (struct cm_fit){NULL, ranks};
    if (chosen->collective)
        cm_note_workload(import, log, test, chosen->collective->workload);
    return true;
}

/* Before 2022 the column is the largest error, and some error is allowed. */
static bool exceeds_limit(const struct cm_draft *draft, const struct cm_nccl_test *collective,
                          const struct cm_log_row *row)
{
    if (!draft->test->old.is)
        return row->wrong > 0;
    const char *type = cm_nccl_types[row->type];
    double limit = !strcmp(type, "half") || !strcmp(type, "bfloat16") ? 1e-2
                   : !strcmp(type, "float")                           ? 1e-5
                   : !strcmp(type, "double")                          ? 1e-12
                                                                      : 0;
    bool passed = draft->test->finished && !draft->test->failed_checks;
    return !(collective->never_placed && row->in_place) &&
           row->wrong > (passed ? 1e300 : limit * fmax((double)draft->ranks - 1, 1));
}

/*
 * In bytes a second. A long time has few digits, and so has a low rate, so the one with more is
 * taken; but nothing that the log's own rate rules out.
 */
static double best_rate(struct cm_figure printed, struct cm_figure by_time)
{
    if (!(by_time.slack < printed.slack) || isnan(by_time.value))
        return 1e9 * printed.value;
    return 1e9 *
           fmin(fmax(by_time.value, printed.value - printed.slack), printed.value + printed.slack);
}

static void set_figures(const struct cm_draft *draft, const struct cm_nccl_test *collective,
                        const struct cm_log_row *from, bool fits, struct cm_summary_row *row)
{
    double factor = cm_bus_factor(collective->bus, draft->ranks);
    double size = (double)from->size;
    row->flops = 0;
    row->bytes = collective->bus_is_alg ? size * factor : size;
    row->time_s = from->time_us.value / 1e6;
    row->bytes_per_s = 1e9 * from->algbw.value;
    row->busbw_bytes_per_s = 1e9 * from->busbw.value;
    if (draft->test->cpu_time) {
        row->time_s = row->bytes / row->bytes_per_s;
    } else if (fits) {
        row->busbw_bytes_per_s = best_rate(from->busbw, cm_rate_by_time(from, size * factor));
        struct cm_figure algbw = from->algbw, by_time = cm_rate_by_time(from, row->bytes);
        /* An algbw as all_gather and reduce_scatter once had it is brought up to date. */
        if (draft->test->old.narrow && collective->shares && factor > 0 &&
            algbw.value == from->busbw.value)
            algbw = (struct cm_figure){algbw.value / factor, algbw.slack / factor};
        row->bytes_per_s = best_rate(algbw, by_time);
    }
    row->time_mean_s = row->time_s;
    bool checked = !isnan(from->wrong) && !(collective->never_placed && from->in_place);
    row->verified = cm_format("%s", checked ? "full" : "none");
}

/* Any may be unknown: the row, the collective, and the size. */
static json_t *params_of(const struct cm_draft *draft, const struct cm_nccl_test *collective,
                         const struct cm_log_row *row, int64_t size)
{
    json_t *params = json_object();
    json_object_set_new(params, "size", size < 0 ? json_null() : json_integer(size));
    json_object_set_new(params, "dtype",
                        row ? json_string(cm_nccl_types_ours[row->type]) : json_null());
    if (collective && !collective->op)
        json_object_set_new(params, "op",
                            row && row->op >= 0 ? json_string(cm_nccl_ops_ours[row->op])
                                                : json_null());
    if (collective && collective->rooted)
        json_object_set_new(params, "root",
                            row && row->root >= 0 ? json_integer(row->root) : json_null());
    if (row && row->in_place && !draft->test->repeats_columns)
        json_object_set_new(params, "in_place", json_true());
    return params;
}

/* `all_wrong` where the footer counts failed checks and no row shows one. */
static void add_row(struct cm_draft *draft, const struct cm_nccl_test *collective,
                    const struct cm_log_row *from, int64_t size, bool fits, bool all_wrong)
{
    const struct cm_log_test *test = draft->test;
    json_t *metrics = json_pack("{s:I, s:I}", "size_bytes", (json_int_t)from->size, "count",
                                (json_int_t)from->count);
    json_object_update(metrics, from->metrics);
    if (test->cpu_time)
        json_object_set_new(metrics, "enqueue_s", json_real(from->time_us.value / 1e6));
    struct cm_error reason = {0};
    const char *status = "wrong";
    if (exceeds_limit(draft, collective, from)) {
        cm_error_set(&reason,
                     test->old.is ? "nccl-tests found an error of %g"
                                  : "nccl-tests found wrong elements: %g",
                     from->wrong);
    } else if (all_wrong) {
        cm_error_set(&reason, "nccl-tests counted failed checks, and the log does not say where");
    } else if (!from->size && from->time_us.value == 0) {
        status = "skipped";
        cm_error_set(&reason, "the size rounds down to nothing");
    } else if (test->cpu_time && (from->algbw.value < 10 * from->algbw.slack || !from->size)) {
        status = "skipped";
        cm_error_set(&reason, "with -C the time is of enqueueing, and the rate has too few digits");
    } else {
        status = "ok";
    }
    struct cm_summary_row *row = cm_draft_add(
        draft, from->line, params_of(draft, collective, from, size), metrics, status, reason.text);
    if (!cm_error_is_set(&reason))
        set_figures(draft, collective, from, fits, row);
}

/* Gives the size that was asked for in the last row, or -1. */
static int64_t add_rows(struct cm_draft *draft, const struct cm_nccl_test *collective)
{
    const struct cm_log_test *test = draft->test;
    const struct cm_log_row *end = test->rows + test->row_count, *first_misfit = NULL;
    bool all_wrong = test->failed_checks > 0;
    for (const struct cm_log_row *row = test->rows; row < end; row++)
        all_wrong &= !exceeds_limit(draft, collective, row);
    int64_t size = -1, misfits = 0;
    for (const struct cm_log_row *row = test->rows; row < end; row++) {
        if (row == test->rows || row->line != row[-1].line)
            size = cm_asked_size(draft, collective, row, size);
        bool fits = cm_row_fits(test, row, collective, draft->ranks);
        if (row->died)
            continue;
        if (!fits && row->rejoined) {
            cm_log_problem(draft->log, row->line,
                           "other output breaks this row, and its pieces do not agree", NULL);
            continue;
        }
        add_row(draft, collective, row, size, fits, all_wrong);
        first_misfit = fits || first_misfit ? first_misfit : row;
        misfits += !fits;
    }
    if (first_misfit)
        cm_draft_warn(draft, "misfit", true,
                      cm_format("in %" PRId64 " of its cases, the first on line %" PRId64
                                ", the columns do not agree as those of %s do on its ranks; they "
                                "are imported as printed",
                                misfits, first_misfit->line, collective->workload),
                      "look whether the log was edited, or mixes the output of several runs");
    return size;
}

static void add_ending(struct cm_draft *draft, const struct cm_nccl_test *collective, int64_t size)
{
    const struct cm_log_test *test = draft->test;
    const struct cm_log_row *last = test->row_count ? &test->rows[test->row_count - 1] : NULL;
    int64_t line = last ? last->line : test->line;
    bool died = last && last->died;
    if (test->failure || died || (!test->finished && (test->announced || test->last_words))) {
        struct cm_log_row next = last ? *last : cm_log_empty_row(line);
        next.in_place &= died;
        size = died             ? (collective ? size : last->size)
               : test->finished ? -1
                                : cm_next_size(test, size);
        cm_draft_fail(draft, line, params_of(draft, collective, last ? &next : NULL, size),
                      test->failure      ? test->failure
                      : test->last_words ? test->last_words
                                         : "the log ends before the test does");
    } else if (!draft->made->cases) {
        cm_draft_add(draft, line, params_of(draft, collective, NULL, -1), NULL, "skipped",
                     "its table has no row that could be read");
    }
}

/* Whether a size comes again, or a smaller one, before the sweep has ended. */
static bool goes_back(const struct cm_log_test *test)
{
    int64_t last = cm_log_setting(test, "maximum_bytes", -1);
    bool multiplies = cm_log_setting(test, "step_factor", 1) > 1;
    for (size_t i = 1; i < test->row_count; i++) {
        const struct cm_log_row *row = &test->rows[i], *before = row - 1;
        /* Rounding can make sizes alike where they are small, or grow by little. */
        bool back = row->size < before->size || (row->size == before->size && multiplies);
        int64_t next = cm_next_size(test, before->size);
        if (row->line != before->line && row->size && back && next >= 0 && next < last)
            return true;
    }
    return false;
}

/*
 * Tests that write to one file at once leave all their rows under the latest header, with its
 * hosts. The test before then seems to have died without a word, and this one has too much.
 */
static bool is_mixed(const struct cm_log *log, const struct cm_log_test *test)
{
    size_t index = 0;
    while (log->tests[index] != test)
        index++;
    const struct cm_log_test *before = index ? log->tests[index - 1] : NULL;
    const struct cm_log_test *after = index + 1 < log->test_count ? log->tests[index + 1] : NULL;
    if (!before || before->source != CM_NCCL_TESTS || before->finished || before->failure)
        return false;
    bool headless_next = after && after->finished && cm_log_setting(after, "minimum_bytes", -1) < 0;
    return test->second_footer || goes_back(test) || headless_next;
}

bool cm_import_nccl_test(struct cm_import *import, struct cm_log *log,
                         const struct cm_log_test *test, struct cm_error *error)
{
    struct cm_fit fit = {0};
    if (is_mixed(log, test)) {
        cm_log_problem(log, test->line,
                       "this test ran at once with the one before it, which may not have failed; "
                       "no prefix tells their rows apart, so they are left out",
                       NULL);
        return true;
    }
    if (!identify(import, log, test, &fit, error))
        return false;
    struct cm_draft draft = cm_draft_begin(import, log, test);
    int64_t listed = cm_listed_group_ranks(test);
    draft.workload = fit.collective ? fit.collective->workload : NULL;
    draft.ranks = fit.ranks;
    if (fit.ranks != listed) {
        draft.made->job_ranks = fit.ranks;
        draft.nodes = -1;
    }
    if (fit.ranks != listed && listed > 0)
        cm_draft_warn(&draft, "ranks", false,
                      cm_format("it lists %" PRId64 " ranks, and its table is of %" PRId64, listed,
                                fit.ranks),
                      "");
    else if (fit.ranks < 0 && test->row_count)
        cm_draft_warn(&draft, "ranks", false, cm_format("it does not say how many ranks ran"),
                      "give --ranks, so that its cases match those of other runs");
    if (test->too_slow)
        cm_draft_warn(&draft, "min_bw", false,
                      cm_format("its mean bus bandwidth was below NCCL_TESTS_MIN_BW"), "");
    cm_draft_nccl_setting(&draft, fit.collective);
    add_ending(&draft, fit.collective, fit.collective ? add_rows(&draft, fit.collective) : -1);
    cm_draft_free(&draft);
    return true;
}
