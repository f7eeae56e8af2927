/* The file that nccl-tests' -J writes, in its versions 1 to 3. */
#include "config.h"

#include "src/import/lexer.h"

#include "src/launch/identity.h"
#include "src/support/json.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_DEPTH = 32 };
/* It prints six decimals. */
#define SLACK 5e-7

static int64_t count_at(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    bool fits = json_is_integer(value) && json_integer_value(value) >= 0 &&
                json_integer_value(value) < INT64_C(1000000000000000000);
    return fits ? json_integer_value(value) : -1;
}

static struct cm_figure figure_at(const json_t *object, const char *key)
{
    double number = cm_json_number(object, key);
    return (struct cm_figure){number == 0 || (number > 1e-30 && number < 1e30) ? number : NAN,
                              SLACK};
}

static void copy_member(char *to, size_t size, const json_t *object, const char *key)
{
    cm_copy_text(to, size, cm_text_of(object, key));
    cm_repair_utf8(to);
}

static void read_arguments(struct cm_log_test *test, const json_t *arguments)
{
    int count = 0;
    char **words = cm_allocate(json_array_size(arguments), sizeof *words);
    for (; json_is_string(json_array_get(arguments, count)); count++)
        words[count] = (char *)json_string_value(json_array_get(arguments, count));
    if (count) {
        const char *slash = strrchr(words[0], '/');
        cm_copy_text(test->name, sizeof test->name, slash ? slash + 1 : words[0]);
        cm_repair_utf8(test->name);
        cm_log_read_command(test, count, words);
    }
    free(words);
}

/* It lists the whole environment, secrets included. */
static void read_environment(struct cm_log_test *test, const json_t *entries)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const char *entry = json_string_value(json_array_get(entries, i));
        const char *equals = entry ? strchr(entry, '=') : NULL;
        char *name = equals ? cm_format("%.*s", (int)(equals - entry), entry) : NULL;
        if (name && cm_setting_is_recorded(name))
            *(struct cm_setting_row *)cm_rows_add(&test->environment) =
                (struct cm_setting_row){name, cm_format("%s", equals + 1), 1};
        else
            free(name);
    }
}

/* It has one for each process, and names only that one's first GPU. */
static void read_devices(struct cm_log_test *test, const json_t *devices)
{
    double each = fmax(1, (double)cm_log_setting(test, "nthreads", 1)) *
                  fmax(1, (double)cm_log_setting(test, "ngpus", 1));
    for (size_t i = 0; i < json_array_size(devices) && each <= 128; i++) {
        const json_t *device = json_array_get(devices, i);
        int64_t first = count_at(device, "rank"), group = count_at(device, "group");
        for (int gpu = 0; first >= 0 && gpu < each; gpu++) {
            struct cm_rank_row *rank = cm_log_add_rank(test, first + gpu, group < 0 ? 0 : group);
            if (!rank)
                break;
            copy_member(rank->host, sizeof rank->host, device, "hostname");
            copy_member(rank->device, sizeof rank->device, device, "device_info");
            copy_member(rank->pci, sizeof rank->pci, device, gpu ? "" : "device_hex");
        }
    }
}

static void read_config(struct cm_log_test *test, json_t *config)
{
    const char *name;
    json_t *value;
    json_object_foreach (config, name, value)
        if (count_at(config, name) >= 0)
            json_object_set(test->settings, name, value);
    /* Only the arguments tell which kind. */
    if (strcmp(cm_text_of(config, "blocking_collectives"), "true") != 0)
        json_object_del(test->settings, "blocking");
    else if (!cm_log_setting(test, "blocking", 0))
        cm_log_set(test, "blocking", 1);
    read_devices(test, json_object_get(config, "devices"));
}

static json_t *read_iterations(const json_t *summary)
{
    static const char *const names[][2] = {
        {"min_us", "iteration_min_s"}, {"max_us", "iteration_max_s"}, {"p50_us", "iteration_p50_s"},
        {"p95_us", "iteration_p95_s"}, {"p99_us", "iteration_p99_s"}, {"cv_pct", "iteration_cv"},
    };
    json_t *metrics = json_is_object(summary) ? json_object() : NULL;
    for (int i = 0; metrics && i < CM_LENGTH(names); i++) {
        double value = figure_at(summary, names[i][0]).value;
        if (!isnan(value))
            json_object_set_new(metrics, names[i][1],
                                json_real(value / (strstr(names[i][0], "pct") ? 100 : 1e6)));
    }
    return metrics;
}

static bool read_case(const json_t *result, struct cm_log_row *row)
{
    const char *op = cm_text_of(result, "redop"), *root = cm_text_of(result, "root");
    row->size = count_at(result, "size");
    row->count = count_at(result, "count");
    row->type = cm_find_name(cm_text_of(result, "type"), cm_nccl_types);
    row->op = strcmp(op, "none") == 0 ? CM_NO_OP : cm_find_name(op, cm_nccl_ops);
    if (!cm_read_count(root + strspn(root, " "), &row->root))
        row->root = count_at(result, "root");
    return row->size >= 0 && row->count >= 0 && row->type >= 0 && row->root < INT32_MAX &&
           (row->op != CM_BLANK_OP || !*op);
}

static bool read_half(struct cm_log_test *test, const json_t *half, struct cm_log_row *row)
{
    const json_t *wrong = json_object_get(half, "nwrong");
    test->cpu_time |= json_object_get(half, "cpu_time") != NULL;
    row->time_us = figure_at(half, test->cpu_time ? "cpu_time" : "time");
    row->algbw = figure_at(half, "alg_bw");
    row->busbw = figure_at(half, "bus_bw");
    row->wrong = json_is_number(wrong) ? fabs(json_number_value(wrong)) : NAN;
    return !isnan(row->time_us.value + row->algbw.value + row->busbw.value) &&
           (json_is_number(wrong) || json_is_null(wrong));
}

/* Only the last result of a run that did not finish may lack a part. */
static void read_result(struct cm_log *log, struct cm_log_test *test, const json_t *result,
                        int64_t number, bool last)
{
    static const char *const keys[][2] = {{"out_of_place", "out_of_place_per_iter"},
                                          {"in_place", "in_place_per_iter"}};
    bool may_die = last && !test->finished;
    for (int half = 0; half < 2; half++) {
        struct cm_log_row row = cm_log_empty_row(number);
        const json_t *figures = json_object_get(result, keys[half][0]);
        row.in_place = half;
        bool named = read_case(result, &row);
        if (named && !half && json_is_null(figures) && !may_die)
            continue;
        row.died = !read_half(test, figures, &row);
        if (!named && may_die && !figures)
            return;
        if (!named || (row.died && !may_die)) {
            char *text = json_dumps(result, JSON_ENCODE_ANY | JSON_COMPACT);
            char *what = cm_format("cannot read result %" PRId64, number);
            cm_log_problem(log, 0, what, text);
            free(what);
            free(text);
            return;
        }
        row.metrics = read_iterations(json_object_get(result, keys[half][1]));
        cm_log_add_row(test, &row);
        if (row.died)
            return;
    }
}

/* What `perf` adds of its own. */
static void read_ours(struct cm_log_test *test, const json_t *ours)
{
    cm_log_note_perf(test, strcmp(cm_text_of(ours, "backend"), "cpu") == 0);
    test->repeats_columns = json_is_true(json_object_get(ours, "in_place_repeats"));
}

static void read_document(struct cm_log *log, json_t *document)
{
    struct cm_log_test *test = cm_log_add_test(log, CM_NCCL_TESTS, 1);
    const json_t *results = json_object_get(document, "results");
    const json_t *checks = json_object_get(document, "out_of_bounds");
    const json_t *average = json_object_get(document, "average_bus_bandwidth");
    average = average ? average : json_object_get(document, "average_bus_bandwidith");
    test->announced = true;
    test->failed_checks = count_at(checks, "count");
    test->finished = test->failed_checks >= 0;
    test->too_slow = strcmp(cm_text_of(average, "okay"), "false") == 0;
    test->nccl_version = count_at(document, "nccl_version");
    copy_member(test->started, sizeof test->started, document, "start_time");
    read_arguments(test, json_object_get(document, "args"));
    read_environment(test, json_object_get(document, "env"));
    read_config(test, json_object_get(document, "config"));
    if (json_object_get(document, "clustermark"))
        read_ours(test, json_object_get(document, "clustermark"));
    const char *error = json_string_value(json_array_get(json_object_get(document, "errors"), 0));
    test->last_words = error && *error ? cm_format("%.300s", error) : NULL;
    for (size_t i = 0; i < json_array_size(results); i++)
        read_result(log, test, json_array_get(results, i), (int64_t)i + 1,
                    i + 1 == json_array_size(results));
}

/* A killed run's file just stops. This drops what follows the last comma, and closes what is open.
 */
static json_t *load_cut(const char *text)
{
    char open[MOST_DEPTH + 1] = "", closing[MOST_DEPTH + 1] = "";
    int depth = MOST_DEPTH;
    size_t kept = 0;
    bool quoted = false;
    for (const char *at = text; *at; at++) {
        if (quoted && *at == '\\' && at[1]) {
            at++;
        } else if (*at == '"' || quoted) {
            quoted ^= *at == '"';
        } else if (*at == '{' || *at == '[') {
            if (depth == 0)
                return NULL;
            open[--depth] = *at == '{' ? '}' : ']';
        } else if (*at == '}' || *at == ']' || *at == ',') {
            depth += *at != ',';
            if (depth >= MOST_DEPTH)
                return NULL;
            kept = at - text + (*at != ',');
            cm_copy_text(closing, sizeof closing, open + depth);
        }
    }
    char *whole = cm_format("%.*s%s", (int)kept, text, closing);
    json_t *document = json_loads(whole, 0, NULL);
    free(whole);
    return document;
}

static bool is_document(const json_t *document)
{
    return json_object_get(document, "version") &&
           (json_object_get(document, "args") || json_object_get(document, "results"));
}

bool cm_log_read_json(struct cm_log *log, const char *text)
{
    for (text += strspn(text, " \n"); *text; text += strspn(text, " \n")) {
        json_error_t error = {0};
        json_t *document = *text == '{' ? json_loads(text, JSON_DISABLE_EOF_CHECK, &error) : NULL;
        bool whole = document;
        document = document || *text != '{' ? document : load_cut(text);
        bool known = is_document(document);
        if (known)
            read_document(log, document);
        json_decref(document);
        if (!known && !log->test_count && (*text != '{' || whole || !strstr(text, "\"results\"")))
            return false;
        if (!known)
            cm_log_problem(log, 0, "cannot read this JSON", *error.text ? error.text : text);
        if (!known || !whole)
            break;
        text += error.position;
    }
    return true;
}
