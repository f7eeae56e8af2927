#include "config.h"

#include "src/import/log.h"

#include "src/import/lexer.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The room doubles at each power of two. */
static void *with_room(void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : cm_reallocate(items, 2 * count + 1, size);
}

struct cm_log_test *cm_log_add_test(struct cm_log *log, enum cm_log_source source, int64_t line)
{
    struct cm_log_test *test = cm_allocate(1, sizeof *test);
    *test = (struct cm_log_test){source,
                                 line,
                                 .library = "nccl",
                                 .buffers = "cuda",
                                 .nccl_version = -1,
                                 .ranks = {&cm_rank_table},
                                 .environment = {&cm_setting_table},
                                 .job_ranks = -1,
                                 .settings = json_object(),
                                 .rows = cm_allocate(1, sizeof *test->rows)};
    log->tests = with_room(log->tests, log->test_count, sizeof(struct cm_log_test *));
    return log->tests[log->test_count++] = test;
}

struct cm_log_row cm_log_empty_row(int64_t line)
{
    return (struct cm_log_row){
        line,           -1,          -1, -1, -1, CM_BLANK_OP, .time_us = {NAN}, .algbw = {NAN},
        .busbw = {NAN}, .wrong = NAN};
}

void cm_log_add_row(struct cm_log_test *test, const struct cm_log_row *row)
{
    test->rows = with_room(test->rows, test->row_count, sizeof *row);
    test->rows[test->row_count++] = *row;
}

struct cm_rank_row *cm_log_add_rank(struct cm_log_test *test, int64_t rank, int64_t group)
{
    if (rank < 0 || rank >= CM_MOST_LOG_RANKS)
        return NULL;
    test->groups = with_room(test->groups, test->ranks.count, sizeof group);
    test->groups[test->ranks.count] = group;
    test->job_ranks = rank >= test->job_ranks ? rank + 1 : test->job_ranks;
    struct cm_rank_row *row = cm_rows_add(&test->ranks);
    row->rank = rank;
    return row;
}

void cm_log_note_perf(struct cm_log_test *test, bool on_cpus)
{
    cm_copy_text(test->version, sizeof test->version, "clustermark perf");
    if (on_cpus) {
        cm_copy_text(test->library, sizeof test->library, "mpi");
        cm_copy_text(test->buffers, sizeof test->buffers, "cpu");
    }
}

void cm_log_read_command(struct cm_log_test *test, int count, char *const *words)
{
    static const char *const flags[][2] = {
        {"-R", "--local_register"},        {"-a", "--average"},    {"-z", "--blocking"},
        {"-D", "--device_implementation"}, {"-x", "--cta_policy"}, {"-y", "--stream_null"},
    };
    free(test->command);
    test->command = cm_quote_words(count, words);
    for (int i = 1; i < count; i++) {
        for (int j = 0; j < 2 * CM_LENGTH(flags); j++) {
            const char *flag = flags[j / 2][j % 2];
            if (strncmp(words[i], flag, strlen(flag)) != 0)
                continue;
            const char *text = words[i] + strlen(flag);
            int64_t value;
            if (cm_read_count(*text           ? text + (*text == '=')
                              : i + 1 < count ? words[i + 1]
                                              : "",
                              &value))
                cm_log_set(test, flags[j / 2][1] + 2, value);
        }
    }
}

void cm_log_set(struct cm_log_test *test, const char *name, int64_t value)
{
    json_object_set_new(test->settings, name, json_integer(value));
}

int64_t cm_log_setting(const struct cm_log_test *test, const char *name, int64_t otherwise)
{
    const json_t *value = json_object_get(test->settings, name);
    return json_is_integer(value) ? json_integer_value(value) : otherwise;
}

void cm_log_problem(struct cm_log *log, int64_t line, const char *what, const char *text)
{
    char *where = line ? cm_format("%s:%" PRId64, log->name, line) : cm_format("%s", log->name);
    log->problems.table = &cm_warning_table;
    struct cm_warning_row *row = cm_rows_add(&log->problems);
    row->kind = cm_format("unread");
    row->loud = 1;
    row->text = cm_format("%s: %s%s%.160s", where, what, text ? ": " : "", text ? text : "");
    cm_repair_utf8(row->text);
    free(where);
}

void cm_log_read(struct cm_log *log, const char *bytes, size_t length)
{
    log->problems.table = &cm_warning_table;
    char *text = cm_plain_text(bytes, length);
    if (!cm_log_read_json(log, text))
        cm_log_read_text(log, text);
    free(text);
}

void cm_log_free(struct cm_log *log)
{
    for (size_t i = 0; i < log->test_count; i++) {
        struct cm_log_test *test = log->tests[i];
        for (size_t row = 0; row < test->row_count; row++)
            json_decref(test->rows[row].metrics);
        cm_rows_free(&test->ranks);
        cm_rows_free(&test->environment);
        json_decref(test->settings);
        void *blocks[] = {test->rows,    test->groups,     test->command,
                          test->failure, test->last_words, test};
        for (int block = 0; block < CM_LENGTH(blocks); block++)
            free(blocks[block]);
    }
    free(log->tests);
    cm_rows_free(&log->problems);
}
