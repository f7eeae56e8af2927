/* The lines round nccl-tests' table, from version 2.0.0 on. */
#include "config.h"

#include "src/import/reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The number after a label, or -1. */
static int64_t number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    at = at ? at + strlen(label) : "";
    return isdigit((unsigned char)*at) ? strtoll(at, NULL, 10) : -1;
}

/* The word after a label, or nothing. */
static void word_after(const char *text, const char *label, char *word, size_t size)
{
    const char *at = strstr(text, label);
    at = at ? at + strlen(label) : "";
    size_t length = strcspn(at, " ");
    cm_copy_text(word, length < size ? length + 1 : size, at);
    cm_repair_utf8(word);
}

/* Keeps the number after a label, if there is one. */
static void take_setting(struct cm_log_test *test, const char *name, const char *text,
                         const char *label)
{
    int64_t value = number_after(text, label);
    if (value >= 0)
        cm_log_set(test, name, value);
}

static void read_version(struct cm_reader *reader, const char *text)
{
    struct cm_log_test *test = reader->reading->test;
    word_after(text, "nccl-tests version ", test->version, sizeof test->version);
    test->nccl_version = number_after(text, "nccl-library=");
}

/* Our own, from `perf`. */
static void read_own_version(struct cm_reader *reader, const char *text)
{
    struct cm_log_test *test = reader->reading->test;
    cm_log_note_perf(test, strstr(text, "backend=cpu"));
    test->nccl_version = number_after(text, "nccl-library=");
    take_setting(test, "local_register", text, "local_register=");
    take_setting(test, "average", text, "average=");
}

static void read_name(struct cm_reader *reader, const char *text)
{
    struct cm_log_test *test = reader->reading->test;
    word_after(text, ": ", test->name, sizeof test->name);
    test->announced = true;
}

static void read_settings(struct cm_reader *reader, const char *text)
{
    const char *const labels[][2] = {
        {"nThread ", "nthreads"},
        {"nGpus ", "ngpus"},
        {"minBytes ", "minimum_bytes"},
        {"maxBytes ", "maximum_bytes"},
        {"step: ", strstr(text, "(factor)") ? "step_factor" : "step_bytes"},
        {"agg iters: ", "aggregated_iterations"},
        {"validation: ", "validation"},
        {"graph: ", "graph"},
        {"unalign: ", "unalign"},
        {"warmup iters: ", "warmup_iters"},
    };
    struct cm_log_test *test = reader->reading->test;
    for (int i = 0; i < CM_LENGTH(labels); i++)
        take_setting(test, labels[i][1], text, labels[i][0]);
    const char *warmup = strstr(text, "warmup iters: ");
    if (warmup)
        take_setting(test, "iterations", warmup + strlen("warmup iters"), " iters: ");
    test->announced = true;
}

static void read_blocking(struct cm_reader *reader, const char *text)
{
    int mode = strstr(text, "outer") ? 3 : strstr(text, "no barrier") ? 2 : 1;
    cm_log_set(reader->reading->test, "blocking", mode);
}

static void read_repeats(struct cm_reader *reader, const char *text)
{
    (void)text;
    reader->reading->test->repeats_columns = true;
}

static void read_cap(struct cm_reader *reader, const char *text)
{
    struct cm_log_test *test = reader->reading->test;
    int64_t cap = number_after(text, "Bytes to ");
    if (cap < 0)
        return;
    cm_log_set(test, "maximum_bytes", cap);
    if (cm_log_setting(test, "minimum_bytes", 0) > cap)
        cm_log_set(test, "minimum_bytes", cap);
}

static void read_rank(struct cm_reader *reader, const char *text)
{
    struct cm_reading *reading = reader->reading;
    int64_t group = number_after(text, " Group ");
    struct cm_rank_row *rank =
        cm_log_add_rank(reading->test, number_after(text, "Rank "), group < 0 ? 0 : group);
    if (!rank) {
        cm_log_problem(reader->log, reader->line, "cannot read this rank's number", text);
        return;
    }
    word_after(text, " on ", rank->host, sizeof rank->host);
    json_object_set_new(reading->hosts, rank->host, json_null());
    const char *address = strstr(text, " ["), *name = address ? strchr(address, ']') : NULL;
    if (!name)
        return;
    word_after(address, " [", rank->pci, sizeof rank->pci);
    rank->pci[strcspn(rank->pci, "]")] = '\0';
    cm_copy_text(rank->device, sizeof rank->device, name + 1 + (name[1] == ' '));
    cm_repair_utf8(rank->device);
}

static bool is_time(const char *heading)
{
    return strcmp(heading, "time") == 0 || strcmp(heading, "cputime") == 0;
}

/* The columns are those of the first half, which the second repeats. */
static void read_headings(struct cm_reader *reader, const char *text)
{
    struct cm_reading *reading = reader->reading;
    struct cm_log_test *test = reading->test;
    struct cm_line_words words;
    cm_split_words(text, &words);
    reading->has_root = strstr(text, " root ");
    test->old.is = strstr(text, " error");
    test->old.has_op = strstr(text, " redop ");
    test->old.narrow = strstr(reader->raw, "count    type");
    test->cpu_time = strstr(text, " cputime ");
    int count = 0;
    for (int i = 0; i < words.count; i++) {
        reading->halves += is_time(words.at[i]);
        if (reading->halves == 1 && count < CM_MOST_COLUMNS &&
            strcmp(words.at[i], "timestamp") != 0)
            cm_copy_text(reading->columns[count++], sizeof *reading->columns, words.at[i]);
    }
    reading->column_count = reading->halves == 2 ? count : 0;
    free(words.copy);
}

static void read_checks(struct cm_reader *reader, const char *text)
{
    struct cm_log_test *test = reader->reading->test;
    cm_end_nccl_row(reader, reader->reading, false);
    test->failed_checks = number_after(text, ": ");
    test->finished = test->failed_checks >= 0;
}

static void read_average(struct cm_reader *reader, const char *text)
{
    reader->reading->test->too_slow = strstr(text, "FAILED");
}

/* `needs` is more that the line must have. Those of no stage belong to any test that is open. */
static const struct {
    const char *marker, *needs;
    enum cm_stage stage;
    bool repeats;
    void (*read)(struct cm_reader *, const char *text);
} comments[] = {
    {"clustermark version ", "backend=", CM_VERSION_LINE, false, read_own_version},
    {"nccl-tests version ", "nccl-headers", CM_VERSION_LINE, false, read_version},
    {"Collective test starting: ", "", CM_NAME_LINE, false, read_name},
    {"nThread ", "minBytes", CM_SETTINGS_LINE, false, read_settings},
    {"Blocking Enabled", "", CM_UNSTARTED, true, read_blocking},
    {CM_REPEATED_COLUMNS, "", CM_UNSTARTED, true, read_repeats},
    {"Reducing maxBytes to ", "", CM_UNSTARTED, true, read_cap},
    {"Using devices", "", CM_DEVICE_LINES, false, NULL},
    {"Rank ", " device ", CM_DEVICE_LINES, true, read_rank},
    {"size count type", "algbw", CM_TABLE_LINES, false, read_headings},
    /* The layout of 2017 has milliseconds. This leaves its table without columns. */
    {"bytes N type", "algbw", CM_TABLE_LINES, false, NULL},
    {"Out of bounds values", "", CM_FOOTER_LINES, false, read_checks},
    {"Avg bus bandwidth", "", CM_UNSTARTED, true, read_average},
    {"Collective test concluded: ", "", CM_UNSTARTED, true, read_name},
};

bool cm_read_nccl_comment(struct cm_reader *reader)
{
    for (int i = 0; i < CM_LENGTH(comments); i++) {
        const char *at = strstr(reader->text, comments[i].marker);
        if (!at || !strstr(at, comments[i].needs))
            continue;
        bool of_devices = comments[i].stage == CM_DEVICE_LINES;
        if (of_devices && (at - reader->text < 2 || at[-2] != '#'))
            return false;
        const struct cm_reading *open = reader->reading;
        bool has_test = open && open->test->source == CM_NCCL_TESTS;
        if (comments[i].stage == CM_FOOTER_LINES && (!has_test || open->stage == CM_FOOTER_LINES)) {
            if (has_test)
                open->test->second_footer = true;
            return true;
        }
        if (comments[i].stage != CM_UNSTARTED)
            cm_reader_enter(reader, CM_NCCL_TESTS, comments[i].stage, at, comments[i].repeats);
        if (comments[i].read && (has_test || comments[i].stage != CM_UNSTARTED))
            comments[i].read(reader, at);
        return true;
    }
    return false;
}
