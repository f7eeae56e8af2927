/* The rows of nccl-tests' table. It prints each in pieces, and other output gets between them. */
#include "config.h"

#include "src/import/reader.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum outcome { WHOLE, UNFINISHED, UNREADABLE };

static bool starts_with_type(const char *text)
{
    size_t length = strcspn(text, " ");
    for (const char *const *type = cm_nccl_types; *type; type++)
        if (strlen(*type) == length && strncmp(text, *type, length) == 0)
            return true;
    return false;
}

const char *cm_find_nccl_row(const char *text)
{
    for (const char *at = text; *at; at++) {
        if (at > text && at[-1] != ' ' && at[-1] != ':' && at[-1] != ']')
            continue;
        size_t size = strspn(at, CM_DIGITS);
        size_t count = size && at[size] == ' ' ? strspn(at + size + 1, CM_DIGITS) : 0;
        if (count && at[size + 1 + count] == ' ' && starts_with_type(at + size + count + 2))
            return at;
    }
    return NULL;
}

/* The columns that name the case. Gives how many words they take, or 0. */
static int read_case(const struct cm_reading *reading, const struct cm_line_words *words,
                     struct cm_log_row *row)
{
    int next = 3;
    if (words->count < next || !cm_read_count(words->at[0], &row->size) ||
        !cm_read_count(words->at[1], &row->count))
        return 0;
    row->type = cm_find_name(words->at[2], cm_nccl_types);
    if (next < words->count && islower((unsigned char)*words->at[next])) {
        const char *op = words->at[next++];
        row->op = strcmp(op, "none") == 0 ? CM_NO_OP : cm_find_name(op, cm_nccl_ops);
        if (row->op == CM_BLANK_OP)
            return 0;
    }
    if (reading->has_root && next < words->count) {
        const char *root = words->at[next++];
        if (strcmp(root, "-1") != 0 && !(cm_read_count(root, &row->root) && row->root < INT32_MAX))
            return 0;
    }
    return next;
}

static bool read_cell(const char *heading, const char *word, struct cm_log_row *row)
{
    static const struct {
        const char *heading, *metric;
        double divisor;
    } others[] = {
        {"i_min", "iteration_min_s", 1e6},
        {"i_max", "iteration_max_s", 1e6},
        {"i_p99", "iteration_p99_s", 1e6},
        {"i_cv%", "iteration_cv", 100},
    };
    if (strcmp(heading, "#wrong") == 0 || strcmp(heading, "error") == 0) {
        char *end;
        double wrong = strtod(word, &end);
        row->wrong = *end ? NAN : isnan(wrong) ? INFINITY : fabs(wrong);
        return !*end || strcmp(word, "N/A") == 0;
    }
    struct cm_figure figure;
    if (!cm_read_figure(word, &figure))
        return false;
    if (strcmp(heading, "time") == 0 || strcmp(heading, "cputime") == 0)
        row->time_us = figure;
    else if (strcmp(heading, "algbw") == 0)
        row->algbw = figure;
    else if (strcmp(heading, "busbw") == 0)
        row->busbw = figure;
    for (int i = 0; i < CM_LENGTH(others); i++) {
        if (strcmp(heading, others[i].heading) != 0)
            continue;
        row->metrics = row->metrics ? row->metrics : json_object();
        json_object_set_new(row->metrics, others[i].metric,
                            json_real(figure.value / others[i].divisor));
    }
    return true;
}

static bool is_timestamp(char *const *words, int count)
{
    return count == 2 && strchr(words[0], '-') && strchr(words[1], ':');
}

/* The halves that it has no figures for are marked as having died. */
static enum outcome parse(const struct cm_reading *reading, const char *text, int64_t line,
                          struct cm_log_row halves[2])
{
    struct cm_line_words words;
    cm_split_words(text, &words);
    halves[0] = cm_log_empty_row(line);
    int next = read_case(reading, &words, &halves[0]);
    halves[1] = halves[0];
    halves[1].in_place = true;
    bool readable = next && reading->column_count;
    for (int half = 0; half < 2; half++) {
        halves[half].died = words.count - next < reading->column_count;
        for (int i = 0; readable && i < reading->column_count && next < words.count; i++)
            readable = read_cell(reading->columns[i], words.at[next++], &halves[half]);
    }
    readable &= next == words.count || is_timestamp(words.at + next, words.count - next);
    free(words.copy);
    return !readable ? UNREADABLE : halves[1].died ? UNFINISHED : WHOLE;
}

/* Adds the pending row if it is whole, or if the run `died` in it. False if it stays pending. */
static bool settle(struct cm_reader *reader, struct cm_reading *reading, bool last, bool died)
{
    struct cm_log_row halves[2];
    enum outcome outcome = parse(reading, reading->pending, reading->pending_line, halves);
    int kept = outcome == WHOLE ? 2 : outcome == UNFINISHED && died ? 2 - halves[0].died : 0;
    for (int half = 0; half < 2; half++) {
        halves[half].rejoined = reading->pending_line != reader->line;
        if (half < kept)
            cm_log_add_row(reading->test, &halves[half]);
        else
            json_decref(halves[half].metrics);
    }
    if (outcome == UNFINISHED && !last)
        return false;
    if (!kept)
        cm_log_problem(reader->log, reading->pending_line,
                       !reading->column_count  ? "cannot read this table's layout"
                       : outcome == UNFINISHED ? "this row is cut short"
                                               : "cannot read this row",
                       reading->pending);
    free(reading->pending);
    reading->pending = NULL;
    return true;
}

void cm_end_nccl_row(struct cm_reader *reader, struct cm_reading *reading, bool died)
{
    if (reading->pending)
        settle(reader, reading, true, died);
}

/* An excerpt, or what grep left of a log: it can only be in today's plain layout. */
static struct cm_reading *start_headless(struct cm_reader *reader, const char *row)
{
    static const char *const columns[] = {"time", "algbw", "busbw", "#wrong"};
    struct cm_reading *reading = cm_reader_enter(reader, CM_NCCL_TESTS, CM_TABLE_LINES, row, false);
    reading->has_root = true;
    for (; reading->column_count < CM_LENGTH(columns); reading->column_count++)
        cm_copy_text(reading->columns[reading->column_count], sizeof *reading->columns,
                     columns[reading->column_count]);
    return reading;
}

/* Each piece ends a half, so starts with a time or a timestamp, and is all numbers. */
static bool continues(const struct cm_reading *reading, const char *text)
{
    struct cm_line_words words;
    cm_split_words(text, &words);
    int numbers = 0;
    while (numbers < words.count && cm_is_numeric(words.at[numbers]))
        numbers++;
    bool fits = numbers >= 4 && reading->column_count &&
                (numbers == words.count || is_timestamp(words.at + numbers, words.count - numbers));
    free(words.copy);
    return fits;
}

bool cm_read_nccl_row(struct cm_reader *reader, const char *text)
{
    struct cm_reading *reading = reader->reading;
    const char *row = cm_find_nccl_row(text);
    if (row) {
        if (!reading || reading->test->source != CM_NCCL_TESTS || reading->stage != CM_TABLE_LINES)
            reading = start_headless(reader, reader->text);
        cm_end_nccl_row(reader, reading, false);
        reading->pending = cm_format("%s", row);
        reading->pending_line = reader->line;
    } else {
        if (!reading || !reading->pending)
            return false;
        const char *piece = cm_after_prefix(reading->prefix, text);
        if (!continues(reading, piece))
            return false;
        char *longer = cm_format("%s %s", reading->pending, piece);
        free(reading->pending);
        reading->pending = longer;
    }
    settle(reader, reading, false, false);
    return true;
}
