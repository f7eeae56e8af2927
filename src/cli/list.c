#include "config.h"

#include "src/cli/options.h"
#include "src/cli/print.h"
#include "src/plan/request.h"

#include <stdio.h>
#include <stdlib.h>

static const struct cm_option options[] = {
    {"format", "table|json", "how to print it"},
    {0},
};

enum { LINE_WIDTH = 100, INDENT = 15 };

static const char *const formats[] = {"table", "json", NULL};

static json_t *default_of(const struct cm_workload *workload, const struct cm_param *param,
                          enum cm_backend backend)
{
    if (param->type != CM_IMPL)
        return json_string(cm_param_default(param, backend));
    for (const struct cm_impl *const *impl = workload->impls; *impl; impl++)
        if ((*impl)->backend == backend)
            return json_string((*impl)->name);
    return json_null();
}

static json_t *describe_param(const struct cm_workload *workload, const struct cm_param *param)
{
    static const char *const types[] = {"number", "bytes", "choice", "boolean", "choice",
                                        "choice", "real",  "file",   "model"};
    const char *names[CM_MOST_NAMES];
    cm_param_names(workload, param, names);
    json_t *choices = names[0] ? json_array() : json_null();
    for (int i = 0; names[i]; i++)
        json_array_append_new(choices, json_string(names[i]));
    return json_pack("{s:s, s:s, s:{s:o, s:o}, s:o, s:s}", "name", param->name, "type",
                     types[param->type], "default", "cpu", default_of(workload, param, CM_CPU),
                     "cuda", default_of(workload, param, CM_CUDA), "choices", choices, "help",
                     param->help);
}

static json_t *describe_workload(const struct cm_workload *workload)
{
    static const char *const kinds[] = {"single_device", "collective", "overlapped"};
    json_t *params = json_array(), *impls = json_array();
    for (int i = 0; cm_param_at(workload, i); i++)
        json_array_append_new(params, describe_param(workload, cm_param_at(workload, i)));
    for (const struct cm_impl *const *impl = workload->impls; *impl; impl++)
        json_array_append_new(impls, json_pack("{s:s, s:s}", "name", (*impl)->name, "backend",
                                               cm_backend_names[(*impl)->backend]));
    return json_pack("{s:s, s:s, s:s, s:s, s:o, s:o}", "name", workload->name, "type", "workload",
                     "summary", workload->summary, "kind", kinds[workload->kind], "impls", impls,
                     "params", params);
}

/* NULL and an error if there is no workload or suite of that name. */
static json_t *describe(const struct cm_registry *registry, const char *name,
                        struct cm_error *error)
{
    const struct cm_workload *workload = cm_find_workload(registry, name);
    if (workload)
        return describe_workload(workload);
    struct cm_request request = {registry, .name = name};
    json_t *suite = NULL;
    if (cm_request_load(&request, error)) {
        char *summary = cm_request_description(&request), *shown = cm_format("%s", name);
        cm_repair_utf8(shown);
        cm_repair_utf8(request.suite_path);
        cm_repair_utf8(request.suite_text);
        suite = json_pack("{s:s, s:s, s:s, s:s, s:s}", "name", shown, "type", "suite", "summary",
                          summary ? summary : "", "path", request.suite_path, "text",
                          request.suite_text);
        free(summary);
        free(shown);
    }
    free(request.suite_path);
    free(request.suite_text);
    return suite;
}

static json_t *describe_all(const struct cm_registry *registry, struct cm_error *error)
{
    json_t *all = json_array();
    for (const struct cm_workload *const *workload = registry->workloads; *workload; workload++)
        json_array_append_new(all, describe_workload(*workload));
    char **suites = cm_installed_suites();
    for (char **suite = suites; *suite; suite++)
        json_array_append_new(all, describe(registry, *suite, error));
    cm_free_names(suites);
    return all;
}

static const char *member(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "-";
}

/* Ends a line that has reached `column`, and goes on at `indent` where it would be too long. */
static void print_wrapped(const char *text, int column, int indent)
{
    for (const char *word = text; *word;) {
        int length = (int)strcspn(word + 1, " ") + 1;
        if (column + length > LINE_WIDTH && *word == ' ') {
            column = printf("\n%*s", indent, "") - 1;
            word++;
        } else {
            column += printf("%.*s", length, word);
            word += length;
        }
    }
    putchar('\n');
}

static void print_all(const json_t *all)
{
    size_t i;
    const json_t *entry;
    const char *type = "";
    json_array_foreach (all, i, entry) {
        if (strcmp(type, member(entry, "type")) != 0)
            printf("%s%ss\n", i ? "\n" : "", member(entry, "type"));
        type = member(entry, "type");
        int column = printf("  %-17s ", member(entry, "name"));
        print_wrapped(member(entry, "summary"), column, column);
    }
    printf("\n'clustermark list NAME' gives a workload's parameters, or a suite's text.\n");
}

/* Goes on to new lines so as to leave room for the default after them. Gives the column. */
static int print_choices(const json_t *choices)
{
    enum { LAST_START = 62 };
    size_t i;
    const json_t *choice;
    int column = INDENT;
    json_array_foreach (choices, i, choice) {
        if (column > LAST_START)
            column = printf("\n%*s", INDENT, "") - 1;
        column += printf("%s", json_string_value(choice)) + 3;
        printf("%s", i + 1 == json_array_size(choices) ? "; " : column > LAST_START ? " |" : " | ");
    }
    return column;
}

static void print_workload(const json_t *workload)
{
    size_t i;
    const json_t *param;
    print_wrapped(member(workload, "summary"), printf("%s: ", member(workload, "name")), 2);
    json_array_foreach (json_object_get(workload, "params"), i, param) {
        const json_t *defaults = json_object_get(param, "default");
        const char *cpu = member(defaults, "cpu"), *gpu = member(defaults, "cuda");
        print_wrapped(member(param, "help"), printf("\n  %-12s ", member(param, "name")) - 1,
                      INDENT);
        printf("%*s", INDENT, "");
        char *text = strcmp(cpu, gpu) == 0 || strcmp(gpu, "-") == 0
                         ? cm_format("default %s%s", cpu[0] == '=' ? "the same as " : "",
                                     cpu + (cpu[0] == '='))
                         : cm_format("default %s on a GPU, %s on a CPU", gpu, cpu);
        print_wrapped(text, print_choices(json_object_get(param, "choices")), INDENT);
        free(text);
    }
}

static int list(const struct cm_registry *registry, int argc, char **argv)
{
    struct cm_error error = {0};
    struct cm_arguments arguments;
    json_t *found = NULL;
    cm_parse_arguments(&cm_list_verb, argc, argv, &arguments, &error);
    bool as_json = cm_option_choice(&arguments, "format", formats, &error) == 1;
    if (arguments.word_count > 1)
        cm_error_set(&error, "list takes one name");
    if (!cm_error_is_set(&error))
        found = arguments.word_count ? describe(registry, arguments.words[0], &error)
                                     : describe_all(registry, &error);

    if (cm_error_is_set(&error))
        cm_say("%s", error.text);
    else if (as_json)
        cm_print_json(json_incref(found));
    else if (json_is_array(found))
        print_all(found);
    else if (json_object_get(found, "text"))
        fputs(member(found, "text"), stdout);
    else
        print_workload(found);
    json_decref(found);
    free(arguments.words);
    return cm_error_is_set(&error) ? CM_EXIT_USAGE : CM_EXIT_OK;
}

const struct cm_verb cm_list_verb = {
    "list", "[NAME] [options]", "Lists the workloads and suites, or describes one.", options, list};
