#include "config.h"

#include "src/import/cases.h"

#include "src/plan/sweep.h"
#include "src/support/hostlist.h"
#include "src/support/json.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void describe_hosts(struct cm_draft *draft)
{
    const struct cm_log_test *test = draft->test;
    struct cm_words hosts = {0};
    json_t *seen = json_object();
    for (size_t i = 0; i < test->ranks.count && hosts.count < CM_MOST_HOSTS; i++) {
        const char *host = ((const struct cm_rank_row *)cm_rows_at(&test->ranks, i))->host;
        if (*host && !json_object_get(seen, host))
            cm_words_add(&hosts, "%s", host);
        json_object_set_new(seen, host, json_null());
    }
    if (hosts.count && (int64_t)test->ranks.count == test->job_ranks)
        draft->nodes = hosts.count;
    char *list = cm_hosts_format(&hosts);
    if (*list)
        json_object_set_new(draft->metrics, "hosts", json_string(list));
    free(list);
    json_decref(seen);
    cm_words_free(&hosts);
}

struct cm_draft cm_draft_begin(struct cm_import *import, struct cm_log *log,
                               const struct cm_log_test *test)
{
    import->tests = cm_reallocate(import->tests, import->test_count + 1, sizeof *import->tests);
    struct cm_imported_test *made = &import->tests[import->test_count];
    *made = (struct cm_imported_test){log, test, import->rows.count, .job_ranks = test->job_ranks,
                                      .warnings = {&cm_warning_table}};
    struct cm_draft draft = {
        import, log, test, made, .ranks = test->job_ranks, .nodes = -1, .params = json_object()};
    draft.metrics = json_pack("{s:o, s:I}", "log", cm_json_text(log->name), "test",
                              (json_int_t)import->test_count++);
    describe_hosts(&draft);
    json_object_set_new(draft.params, "comm", json_string(test->library));
    if (strcmp(test->buffers, "cpu") != 0 && strcmp(test->buffers, "cuda") != 0)
        json_object_set_new(draft.params, "buffers", json_string(test->buffers));
    return draft;
}

void cm_draft_free(struct cm_draft *draft)
{
    json_decref(draft->params);
    json_decref(draft->metrics);
}

static char *word_of(const json_t *value)
{
    return json_is_string(value) ? cm_format("%s", json_string_value(value))
           : json_is_null(value) ? cm_format("unknown")
                                 : json_dumps(value, JSON_ENCODE_ANY);
}

/* Sets a word of a key, in its place if it has one. Takes over the key. */
static char *with_word(char *key, const char *name, const json_t *value)
{
    char *start = cm_format(" %s=", name), *word = word_of(value), *at = strstr(key, start);
    const char *rest = at ? at + 1 + strcspn(at + 1, " ") : "";
    char *changed = cm_format("%.*s%s%s%s", (int)(at ? (size_t)(at - key) : strlen(key)), key,
                              start, word, rest);
    free(start);
    free(word);
    free(key);
    return changed;
}

/*
 * Gives the key, and makes `params` whole. The workload is given the log's own library, since the
 * key must not depend on which ones this build has.
 */
static char *name_case(const struct cm_draft *draft, json_t **params)
{
    static const struct cm_impl mpi = {"mpi", CM_CPU}, nccl = {"nccl", CM_CUDA};
    static const struct cm_impl *const impls[] = {&mpi, &nccl, NULL};
    const struct cm_workload *const *found = draft->import->options.registry->workloads;
    while (*found && (!draft->workload || strcmp((*found)->name, draft->workload) != 0))
        found++;
    struct cm_workload workload = {draft->workload ? draft->workload : "unknown",
                                   .params = *found ? (*found)->params : (struct cm_param[]){{0}},
                                   .impls = impls};
    struct cm_sweep sweep = {&workload,
                             strcmp(draft->test->buffers, "cpu") ? CM_CUDA : CM_CPU,
                             {.timing = draft->isolated ? CM_ISOLATED_TIMING : CM_STREAM_TIMING}};
    json_t *apart = json_object(), *value;
    const char *name;
    json_object_foreach (*params, name, value) {
        char *word = word_of(value);
        struct cm_values tried = {0};
        int index = cm_param_index(&workload, name);
        const struct cm_param *param = index < 0 ? NULL : cm_param_at(&workload, index);
        if (param && param->type != CM_FILE &&
            cm_parse_values(&workload, param, word, sweep.backend, &tried, &(struct cm_error){0}) &&
            tried.count == 1) {
            sweep.values[index] = tried;
        } else {
            json_object_set(apart, name, value);
            free(tried.items);
        }
        free(word);
    }
    struct cm_plan plan = {0};
    struct cm_error error = {0};
    if (!cm_sweep_expand(&sweep, &plan, &error))
        cm_abort("%s", error.text);
    json_decref(*params);
    *params = cm_spec_params(plan.specs);
    json_object_update(*params, apart);
    char *key = cm_spec_key(plan.specs, (int)draft->made->job_ranks);
    json_object_foreach (apart, name, value)
        key = with_word(key, name, value);
    json_decref(apart);
    cm_sweep_free(&sweep);
    free(plan.specs);
    return draft->made->job_ranks < 0 ? with_word(key, "ranks", json_null()) : key;
}

/* Takes over `own`, which may be NULL. */
static json_t *joined(const json_t *shared, json_t *own)
{
    json_t *all = json_deep_copy(shared);
    json_object_update(all, own);
    json_decref(own);
    return all;
}

struct cm_summary_row *cm_draft_add(struct cm_draft *draft, int64_t line, json_t *params,
                                    json_t *metrics, const char *status, const char *reason)
{
    struct cm_import *import = draft->import;
    const struct cm_log_test *test = draft->test;
    params = joined(draft->params, params);
    metrics = joined(draft->metrics, metrics);
    json_object_set_new(metrics, "line", json_integer(line));
    char *key = name_case(draft, &params);
    json_array_append_new(import->keys, json_string(key));
    free(key);

    bool on_host = strcmp(test->buffers, "cpu") == 0, by_mpi = strcmp(test->library, "mpi") == 0;
    bool on_cuda = strcmp(test->buffers, "cuda") == 0;
    const struct cm_rank_row *first = test->ranks.count ? test->ranks.data : NULL;
    struct cm_summary_row *row = cm_rows_add(&import->rows);
    row->index = (int64_t)import->rows.count - 1;
    row->workload = cm_format("%s", draft->workload ? draft->workload : "unknown");
    row->impl = cm_format("%s%s", test->library, by_mpi && on_cuda ? "_cuda" : "");
    row->params = json_dumps(params, 0);
    row->ranks = draft->ranks;
    row->nodes = draft->nodes;
    row->label = cm_format("%s", import->options.label);
    row->backend = cm_format("%s", on_host || on_cuda ? test->buffers : "");
    row->device = cm_format("%s", first ? first->device : "");
    row->timing = cm_format("%s", draft->isolated ? "isolated" : "stream");
    row->status = cm_format("%s", status);
    row->reason = cm_format("%s", reason);
    row->source = cm_format("%s", test->source == CM_OSU ? "osu" : "nccl-tests");
    row->metrics = json_dumps(metrics, 0);
    cm_repair_utf8(row->reason);
    json_decref(params);
    json_decref(metrics);
    draft->made->cases++;
    return row;
}

void cm_draft_fail(struct cm_draft *draft, int64_t line, json_t *params, const char *why)
{
    draft->made->ending =
        cm_format("%s", cm_draft_add(draft, line, params, NULL, "failed", why)->reason);
}

void cm_draft_warn(struct cm_draft *draft, const char *kind, bool loud, char *text,
                   const char *remedy)
{
    const char *hosts = json_string_value(json_object_get(draft->metrics, "hosts"));
    struct cm_warning_row *row = cm_rows_add(&draft->made->warnings);
    *row = (struct cm_warning_row){
        cm_format("%s", kind), loud, cm_format("%s", hosts ? hosts : ""),
        cm_format("%s:%" PRId64 ": %s", draft->log->name, draft->test->line, text),
        cm_format("%s", remedy)};
    cm_repair_utf8(row->text);
    free(text);
}

void cm_note_workload(struct cm_import *import, const struct cm_log *log,
                      const struct cm_log_test *test, const char *workload)
{
    const char *asked = import->options.workload;
    if (asked && strcmp(asked, workload) == 0)
        import->workload_used = true;
    else if (asked)
        cm_error_set(&import->workload_misfit, "%s:%" PRId64 ": this test is of %s, not of %s",
                     log->name, test->line, workload, asked);
}

bool cm_import_log(struct cm_import *import, struct cm_log *log, struct cm_error *error)
{
    import->rows.table = &cm_summary_table;
    import->keys = import->keys ? import->keys : json_array();
    for (size_t i = 0; i < log->test_count; i++) {
        const struct cm_log_test *test = log->tests[i];
        if (!(test->source == CM_OSU ? cm_import_osu_test : cm_import_nccl_test)(import, log, test,
                                                                                 error))
            return false;
    }
    if (!log->test_count)
        cm_log_problem(log, 0, "it has no output of nccl-tests or OSU", NULL);
    return true;
}

const char *cm_import_workload(const char *name, struct cm_error *error)
{
    const char *names[32] = {"barrier", "latency", "bandwidth", "bidirectional"};
    const struct cm_nccl_test *theirs = cm_find_nccl_test(name);
    const char *ours = theirs ? theirs->workload : cm_osu_workload(name);
    for (int i = 0; cm_nccl_tests[i].name; i++)
        names[4 + i] = cm_nccl_tests[i].workload;
    if (!ours)
        cm_unknown_name(error, "workload", name, names);
    return ours;
}

void cm_import_free(struct cm_import *import)
{
    for (size_t i = 0; i < import->test_count; i++) {
        free(import->tests[i].ending);
        cm_rows_free(&import->tests[i].warnings);
    }
    free(import->tests);
    cm_rows_free(&import->rows);
    json_decref(import->keys);
}
