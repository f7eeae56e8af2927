/* The output of the OSU Micro-Benchmarks, from version 5 on. */
#include "config.h"

#include "src/import/reader.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { OTHER_TYPE = -2 };

static void set_buffers(struct cm_log_test *test, const char *text, size_t length)
{
    snprintf(test->buffers, sizeof test->buffers, "%.*s", (int)length, text);
    for (char *at = test->buffers; *at; at++)
        *at = (char)(isalnum((unsigned char)*at) ? tolower((unsigned char)*at) : '_');
}

/* "OSU MPI-CUDA Allreduce Latency Test v7.4" */
static void read_title(struct cm_log_test *test, const char *text)
{
    text += strlen("# OSU ");
    size_t length = strcspn(text, " ");
    bool nccl = strncmp(text, "NCCL", 4) == 0, mpi = strncmp(text, "MPI", 3) == 0;
    cm_copy_text(test->library, sizeof test->library, nccl ? "nccl" : "mpi");
    if (mpi && text[3] == '-')
        set_buffers(test, text + 4, length - 4);
    else if (!nccl)
        set_buffers(test, "cpu", 3);
    text += nccl || mpi ? length + (text[length] == ' ') : 0;
    const char *version = strrchr(text, ' ');
    bool versioned = version && version[1] == 'v' && isdigit((unsigned char)version[2]);
    snprintf(test->name, sizeof test->name, "%.*s",
             (int)(versioned ? (size_t)(version - text) : strlen(text)), text);
    cm_copy_text(test->version, sizeof test->version, versioned ? version + 2 : "");
    cm_repair_utf8(test->name);
    cm_repair_utf8(test->version);
}

/* "Send Buffer on DEVICE (D) and Receive Buffer on HOST (H)" */
static void read_buffers(struct cm_log_test *test, const char *text)
{
    const char *send = strchr(text, '('), *receive = send ? strchr(send + 1, '(') : NULL;
    if (!receive || (send[1] == 'D' && receive[1] == 'D'))
        return;
    char *both = send[1] == 'H' && receive[1] == 'H'
                     ? cm_format("cpu")
                     : cm_format("%.*s to %.*s", (int)strcspn(send + 1, ")"), send + 1,
                                 (int)strcspn(receive + 1, ")"), receive + 1);
    set_buffers(test, both, strlen(both));
    free(both);
}

static int type_of(const char *text)
{
    static const char *const types[][2] = {
        {"MPI_CHAR", "int8"},   {"MPI_SIGNED_CHAR", "int8"}, {"MPI_INT", "int32"},
        {"MPI_FLOAT", "float"}, {"MPI_DOUBLE", "double"},
    };
    for (int i = 0; i < CM_LENGTH(types); i++)
        if (strcspn(text, ". ") == strlen(types[i][0]) &&
            strncmp(text, types[i][0], strlen(types[i][0])) == 0)
            return cm_find_name(types[i][1], cm_nccl_types);
    return OTHER_TYPE;
}

/* A heading may have blanks in it, and so is known by its start. Its column gets our name for it.
 */
static void read_headings(struct cm_reading *reading, const char *text)
{
    static const char *const headings[][2] = {
        {"Avg Latency(us)", "time"},       {"Avg Latency (us)", "time"},
        {"Latency (us)", "time"},          {"Latency(us)", "time"},
        {"Bandwidth (MB/s)", "rate"},      {"Bi-Bandwidth (MB/s)", "rate"},
        {"Min Latency(us)", "rank_min_s"}, {"Max Latency(us)", "rank_max_s"},
        {"Iterations", "iterations"},      {"Validation", "check"},
    };
    reading->has_size = strncmp(text, "Size ", 5) == 0;
    text += reading->has_size ? 5 : 0;
    for (reading->column_count = 0; *text; text += *text == ' ') {
        char column[sizeof *reading->columns] = "";
        size_t digits = *text == 'P' ? strspn(text + 1, CM_DIGITS) : 0;
        if (digits && digits < 4 && strncmp(text + 1 + digits, " Tail ", 6) == 0) {
            const char *unit = text + 1 + digits + 6;
            snprintf(column, sizeof column, "p%.*s_%s", (int)digits, text + 1,
                     *unit == 'B' ? "bytes_per_s" : "time_s");
            text = unit + strcspn(unit, " ");
        }
        for (int i = 0; i < CM_LENGTH(headings) && !*column; i++) {
            if (strncasecmp(text, headings[i][0], strlen(headings[i][0])) == 0) {
                cm_copy_text(column, sizeof column, headings[i][1]);
                text += strlen(headings[i][0]);
            }
        }
        if (!*column || reading->column_count == CM_MOST_COLUMNS) {
            reading->column_count = 0;
            return;
        }
        memcpy(reading->columns[reading->column_count++], column, sizeof column);
    }
}

bool cm_read_osu_comment(struct cm_reader *reader)
{
    const char *text = reader->text, *at = strstr(text, "# OSU ");
    if (at && strstr(at, " Test")) {
        read_title(cm_reader_enter(reader, CM_OSU, CM_NAME_LINE, at, false)->test, at);
        return true;
    }
    struct cm_reading *reading = reader->reading;
    bool open = reading && reading->test->source == CM_OSU;
    if (open && (at = strstr(text, "# Send Buffer on "))) {
        read_buffers(reading->test, at);
    } else if (open && (at = strstr(text, "# Datatype: "))) {
        reading->type = type_of(at + strlen("# Datatype: "));
    } else if ((at = strstr(text, "# Size ")) || (at = strstr(text, "# Avg Latency"))) {
        reading = cm_reader_enter(reader, CM_OSU, CM_TABLE_LINES, at, true);
        if (!open)
            read_title(reading->test, "# OSU MPI");
        read_headings(reading, at + 2);
    }
    return at;
}

static bool read_cell(const char *column, const char *word, struct cm_log_row *row)
{
    struct cm_figure figure;
    if (strcmp(column, "check") == 0) {
        row->wrong = strcmp(word, "Fail") == 0;
        return row->wrong || strcmp(word, "Pass") == 0;
    }
    /* Without its two decimals it was cut short, or is not what we take it for. */
    bool whole = strcmp(column, "iterations") == 0;
    if (!cm_read_figure(word, &figure) || (!whole && figure.slack > 0.0051))
        return false;
    if (strcmp(column, "time") == 0) {
        row->time_us = figure;
    } else if (strcmp(column, "rate") == 0) {
        row->algbw = (struct cm_figure){figure.value / 1e3, figure.slack / 1e3};
    } else {
        row->metrics = row->metrics ? row->metrics : json_object();
        json_object_set_new(row->metrics, column,
                            whole ? json_integer((json_int_t)fmin(figure.value, 1e18))
                            : strstr(column, "per") ? json_real(figure.value * 1e6)
                                                    : json_real(figure.value / 1e6));
    }
    return true;
}

bool cm_read_osu_row(struct cm_reader *reader, const char *text)
{
    struct cm_reading *reading = reader->reading;
    if (!reading || reading->test->source != CM_OSU || !reading->column_count ||
        reading->type == OTHER_TYPE)
        return false;
    struct cm_line_words words;
    cm_split_words(cm_after_prefix(reading->prefix, text), &words);
    struct cm_log_row row = cm_log_empty_row(reader->line);
    row.type = reading->type;
    bool ok = words.count == reading->has_size + reading->column_count &&
              (!reading->has_size || cm_read_count(words.at[0], &row.size));
    for (int i = 0; ok && i < reading->column_count; i++)
        ok = read_cell(reading->columns[i], words.at[reading->has_size + i], &row);
    if (ok)
        cm_log_add_row(reading->test, &row);
    else
        json_decref(row.metrics);
    free(words.copy);
    return ok;
}
