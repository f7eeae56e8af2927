/* A log's lines: whose each is, and what in it is a launcher's or NCCL's own. */
#include "config.h"

#include "src/import/reader.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const char *const test_failures[] = {": Test NCCL failure", ": Test CUDA failure",
                                            ": Test timeout", NULL};
static const char *const launcher_failures[] = {
    "Test failure ",           "Invalid number of GPUs",
    "MPI_ABORT was invoked",   "exited on signal",
    "non-zero status",         "non-zero exit code",
    "Segmentation fault",      "CANCELLED AT",
    "srun: error: ",           "An error occurred in MPI",
    "BAD TERMINATION",         "Caught signal",
    "Process received signal", NULL};

static const char *find_any(const char *text, const char *const *phrases)
{
    const char *found = NULL;
    for (; !found && *phrases; phrases++)
        found = strstr(text, *phrases);
    return found;
}

const char *cm_after_prefix(struct cm_prefix prefix, const char *text)
{
    const char *at = text;
    char last = '\0';
    for (int i = 0; i < prefix.words && *at; i++) {
        at += 1 + strcspn(at + 1, " ");
        last = at[-1];
        at += *at == ' ';
    }
    if (!prefix.glued) {
        bool alike = isalnum((unsigned char)last) && isalnum((unsigned char)prefix.last) &&
                     !isdigit((unsigned char)last) == !isdigit((unsigned char)prefix.last) &&
                     !isupper((unsigned char)last) == !isupper((unsigned char)prefix.last);
        return alike || last == prefix.last ? at : text;
    }
    const char *end = memrchr(at, prefix.last, strcspn(at, " "));
    return end ? end + 1 + (end[1] == ' ') : text;
}

/* All before the # that opens the comment. */
static struct cm_prefix prefix_before(const char *text, const char *marker)
{
    const char *start = memrchr(text, '#', marker - text + 1);
    struct cm_prefix prefix = {0};
    for (const char *at = text; start && at < start; at++) {
        prefix.words += *at == ' ';
        prefix.glued = *at != ' ';
        if (prefix.glued)
            prefix.last = *at;
    }
    return prefix;
}

/* What tells one writer from another: the prefix, without the time of day. To free. */
static char *label_of(struct cm_prefix prefix, const char *text)
{
    const char *end = cm_after_prefix(prefix, text);
    char *label = cm_allocate(end - text + 1, 1), *to = label;
    for (const char *at = text; at < end; at++) {
        size_t digits = strspn(at, CM_DIGITS);
        bool since_1970 = digits == 10;
        if (since_1970 || (digits == 2 && at[2] == ':' && isdigit((unsigned char)at[3])))
            at += strspn(at, CM_DIGITS ":.,") - 1;
        else if (*at != ' ')
            *to++ = *at;
    }
    return label;
}

static struct cm_reading *owner_of(const struct cm_reader *reader, struct cm_prefix prefix)
{
    char *label = label_of(prefix, reader->text);
    const json_t *index = json_object_get(reader->by_label, label);
    free(label);
    return index ? reader->readings[json_integer_value(index)] : reader->latest;
}

static struct cm_reading *start_test(struct cm_reader *reader, enum cm_log_source source)
{
    size_t index = reader->log->test_count;
    struct cm_reading *reading = cm_allocate(1, sizeof *reading);
    *reading = (struct cm_reading){cm_log_add_test(reader->log, source, reader->line),
                                   .hosts = json_object(), .type = -1};
    reader->readings = cm_reallocate(reader->readings, index + 1, sizeof(struct cm_reading *));
    reader->readings[index] = reader->latest = reader->reading = reading;
    if (reader->echo && source == CM_NCCL_TESTS) {
        struct cm_line_words words;
        cm_split_words(reader->echo, &words);
        reading->test->hint = cm_find_nccl_test(words.at[0])->name;
        cm_log_read_command(reading->test, words.count, words.at);
        free(words.copy);
    }
    free(reader->echo);
    reader->echo = NULL;
    return reading;
}

struct cm_reading *cm_reader_enter(struct cm_reader *reader, enum cm_log_source source,
                                   enum cm_stage stage, const char *marker, bool repeats)
{
    struct cm_prefix prefix = prefix_before(reader->text, marker);
    struct cm_reading *reading = reader->reading = owner_of(reader, prefix);
    if (!reading || reading->test->source != source || reading->stage > stage ||
        (reading->stage == stage && !repeats)) {
        reading = start_test(reader, source);
        char *label = label_of(prefix, reader->text);
        json_object_set_new(reader->by_label, label,
                            json_integer((json_int_t)reader->log->test_count - 1));
        free(label);
    }
    reading->stage = stage;
    if (*marker == '#' || memchr(reader->text, '#', marker - reader->text))
        reading->prefix = prefix;
    return reading;
}

/* The end of the host's name in NCCL's "HOST:PID:TID [GPU] ... NCCL INFO", or NULL. */
static const char *find_debug(const char *text)
{
    static const char *const levels[] = {" NCCL INFO", " NCCL WARN", " NCCL TRACE", " NCCL CALL",
                                         NULL};
    const char *level = find_any(text, levels), *found = NULL;
    for (const char *at = text; level && at < level; at++) {
        size_t process = *at == ':' ? strspn(at + 1, CM_DIGITS) : 0;
        size_t thread = process && at[process + 1] == ':' ? strspn(at + process + 2, CM_DIGITS) : 0;
        const char *after = at + process + thread + 2;
        if (thread && (after == level || (after[0] == ' ' && after[1] == '[')))
            found = at;
    }
    return found ? found : level;
}

/* How much of a word is a row's last field, where a host's name follows with no blank. */
static size_t field_length(const struct cm_reading *reading, const char *word, size_t length)
{
    static const char *const others[] = {"none", "N/A", "-1", NULL};
    const char *const *lists[] = {cm_nccl_types, cm_nccl_ops, others};
    char copy[160];
    if (length >= sizeof copy)
        return 0;
    cm_copy_text(copy, length + 1, word);
    for (size_t i = 0; reading && i < length; i++)
        if (json_object_get(reading->hosts, copy + i))
            return i;
    for (int i = 0; i < CM_LENGTH(lists); i++)
        for (const char *const *name = lists[i]; *name; name++)
            if (strncmp(copy, *name, strlen(*name)) == 0)
                return strlen(*name);
    size_t digits = strspn(copy, CM_DIGITS);
    bool exponent = digits && copy[digits] == 'e' && strspn(copy + digits + 1, "+-") == 1;
    return exponent ? digits + 2 + strspn(copy + digits + 2, CM_DIGITS) : digits;
}

/* The length of what is before a message that starts with a host's name, or a time and that. */
static size_t length_before(const struct cm_reading *reading, const char *text,
                            const char *host_end)
{
    const char *blank = memrchr(text, ' ', host_end - text), *word = blank ? blank + 1 : text;
    const char *stamp = blank && blank[-1] == ']' ? memrchr(text, '[', blank - text) : NULL;
    if (stamp && isdigit((unsigned char)stamp[1]))
        return stamp - text;
    return word - text + field_length(reading, word, host_end - word);
}

static void note_failure(struct cm_reader *reader, const char *message)
{
    struct cm_reading *reading = reader->reading;
    if (!reading || reading->test->source != CM_NCCL_TESTS || reading->test->finished)
        reading = start_test(reader, CM_NCCL_TESTS);
    if (!reading->test->failure)
        reading->test->failure = cm_format("%.300s", message + (*message == ' '));
}

/* A script that echoes its commands names the collective, which older logs do not. */
static void note_echo(struct cm_reader *reader, const char *text)
{
    for (const char *at = text; (at = strstr(at, "_perf")); at++) {
        const char *start = at;
        while (start > text && (isalpha((unsigned char)start[-1]) || start[-1] == '_'))
            start--;
        char *word = cm_format("%.*s", (int)strcspn(start, " "), start);
        const char *flags = start + strlen(word);
        if (cm_find_nccl_test(word) && strncmp(flags, " -", 2) == 0) {
            free(reader->echo);
            reader->echo = cm_format("%.*s", (int)strcspn(start, "|>;&"), start);
        }
        free(word);
        at = flags - 1;
    }
}

static bool looks_like_data(const struct cm_reading *reading, const char *text)
{
    bool in_table = reading && reading->stage == CM_TABLE_LINES;
    struct cm_line_words words;
    cm_split_words(in_table ? cm_after_prefix(reading->prefix, text) : text, &words);
    int numbers = 0, fractions = 0;
    for (int i = 0; i < words.count; i++) {
        numbers += cm_is_numeric(words.at[i]);
        fractions += cm_is_numeric(words.at[i]) && strpbrk(words.at[i], ".,");
    }
    bool leads = words.count && strpbrk(words.at[0], CM_DIGITS "-");
    bool mostly = 2 * numbers >= words.count;
    free(words.copy);
    if (in_table)
        return mostly && numbers && (leads || numbers >= 3);
    return mostly &&
           (fractions >= 3 || (leads && fractions && numbers == words.count && numbers > 1));
}

/* Debug output and failures are written in mid-row, and other ranks' may end in mid-line. */
static void read_rest(struct cm_reader *reader, const char *text)
{
    while (text) {
        const char *failure = find_any(text, test_failures), *debug = find_debug(text);
        const char *aside = failure && (!debug || failure < debug) ? failure : debug;
        size_t length = aside ? length_before(reader->reading, text, aside) : strlen(text);
        char *own = cm_format("%.*s", (int)(length - (length && text[length - 1] == ' ')), text);
        if (!cm_read_nccl_row(reader, own) && !aside && !cm_read_osu_row(reader, own) &&
            looks_like_data(reader->reading, own))
            cm_log_problem(reader->log, reader->line, "cannot read this line", own);
        free(own);
        if (aside && aside == failure)
            note_failure(reader, text + length);
        text = aside ? cm_find_nccl_row(aside + 1) : NULL;
    }
}

static void read_piece(struct cm_reader *reader, const char *raw)
{
    char *text = cm_squeeze(raw);
    reader->raw = raw;
    reader->text = text;
    struct cm_reading *reading = reader->reading =
        reader->latest ? owner_of(reader, reader->latest->prefix) : NULL;
    if (*text && !cm_read_osu_comment(reader) && !cm_read_nccl_comment(reader)) {
        if (reading && !reading->test->last_words && find_any(text, launcher_failures))
            reading->test->last_words = cm_format("%.300s", text);
        note_echo(reader, text);
        read_rest(reader, text);
    } else if (cm_find_nccl_row(text)) {
        cm_log_problem(reader->log, reader->line, "this comment has a row within it", text);
    }
    free(text);
}

/* A comment follows a row at once where alltoallv prints its summary, or the next test starts. */
static void read_line(struct cm_reader *reader, char *raw)
{
    char *comment = strstr(raw, "# ");
    if (comment && comment > raw) {
        *comment = '\0';
        char *before = cm_squeeze(raw);
        bool apart = cm_find_nccl_row(before);
        free(before);
        if (apart)
            read_piece(reader, raw);
        *comment = '#';
        raw = apart ? comment : raw;
    }
    read_piece(reader, raw);
}

/* The first of Open MPI's tags, "[1,0]<stdout>:", and its length. */
static char *find_tag(char *text, size_t *length)
{
    for (char *at = text; (at = strstr(at, "]<std")); at++) {
        char *start = at;
        while (start > text && *start != '[' && *start != ' ' && at - start < 128)
            start--;
        if (*start == '[' &&
            (strncmp(at + 5, "out>:", 5) == 0 || strncmp(at + 5, "err>:", 5) == 0)) {
            *length = at + 10 - start;
            return start;
        }
    }
    return NULL;
}

/* Open MPI tags each piece that it forwards, and a piece need not be a whole line. */
static void read_tagged_line(struct cm_reader *reader, char *line)
{
    size_t length, next_length;
    char *tag = find_tag(line, &length), *next;
    for (char *from = tag ? tag + length : NULL; from && (next = find_tag(from, &next_length));) {
        if (next_length == length && memcmp(tag, next, length) == 0) {
            memmove(next, next + length, strlen(next + length) + 1);
            from = next;
            continue;
        }
        *next = '\0';
        read_line(reader, line);
        *next = '[';
        line = tag = next;
        length = next_length;
        from = tag + length;
    }
    read_line(reader, line);
}

void cm_log_read_text(struct cm_log *log, char *text)
{
    struct cm_reader reader = {log, .by_label = json_object()};
    while (text) {
        char *line = strsep(&text, "\n");
        reader.line++;
        read_tagged_line(&reader, line);
    }
    for (size_t i = 0; reader.readings && i < log->test_count; i++) {
        cm_end_nccl_row(&reader, reader.readings[i], true);
        json_decref(reader.readings[i]->hosts);
        free(reader.readings[i]);
    }
    free(reader.readings);
    free(reader.echo);
    json_decref(reader.by_label);
}
