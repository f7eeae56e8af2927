#include "config.h"

#include "src/cli/options.h"
#include "src/cli/print.h"
#include "src/plan/request.h"
#include "src/support/help.h"

#include <stdio.h>
#include <stdlib.h>

static const struct cm_option options[] = {
    {"format", "table|json", "how to print it (default: table)"},
    {0},
};

enum { INDENT = 15 };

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

/* Null if there are none. */
static json_t *array_of(const char *const *names)
{
    json_t *array = names && *names ? json_array() : json_null();
    for (; names && *names; names++)
        json_array_append_new(array, json_string(*names));
    return array;
}

static json_t *describe_param(const struct cm_workload *workload, const struct cm_param *param)
{
    static const char *const types[] = {"number", "bytes", "choice", "boolean", "choice",
                                        "choice", "real",  "file",   "model"};
    const char *names[CM_MOST_NAMES];
    cm_param_names(workload, param, names);
    bool whole = param->type == CM_NUMBER || param->type == CM_BYTES;
    bool numeric = whole || param->type == CM_REAL;
    bool bounded = numeric && param->max && param->max < INT64_MAX;
    return json_pack(
        "{s:s, s:s, s:{s:o, s:o}, s:o, s:s, s:o, s:o, s:o, s:o}", "name", param->name, "type",
        types[param->type], "default", "cpu", default_of(workload, param, CM_CPU), "cuda",
        default_of(workload, param, CM_CUDA), "choices", array_of(names), "help", param->help,
        "min", numeric ? json_integer(param->max ? param->min : 1) : json_null(), "max",
        bounded ? json_integer(param->max) : json_null(), "words",
        array_of(whole ? param->choices : NULL), "of_model",
        param->of_model ? json_string(param->of_model) : json_null());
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
        cm_print_wrapped(member(entry, "summary"), column, column);
    }
    printf("\n'clustermark list NAME' gives a workload's parameters, or a suite's text.\n");
}

/* Goes on to new lines so as to leave room for the default after them. Gives the column. */
static int print_choices(const json_t *choices, int column)
{
    enum { LAST_START = 62 };
    size_t i;
    const json_t *choice;
    json_array_foreach (choices, i, choice) {
        if (column > LAST_START)
            column = printf("\n%*s", INDENT, "") - 1;
        column += printf("%s", json_string_value(choice)) + 3;
        printf("%s", i + 1 == json_array_size(choices) ? "; " : column > LAST_START ? " |" : " | ");
    }
    return column;
}

static struct cm_word bound_word(const json_t *param, const char *key)
{
    struct cm_word word;
    json_int_t bound = json_integer_value(json_object_get(param, key));
    snprintf(word.text, sizeof word.text, "%" JSON_INTEGER_FORMAT, bound);
    return bound > 1024 ? cm_size_word(bound) : word;
}

/* Starts a line with what the parameter takes. Gives the column. */
static int print_values(const json_t *param)
{
    int column = printf("%*s", INDENT, "");
    if (json_is_null(json_object_get(param, "min")))
        return print_choices(json_object_get(param, "choices"), column);
    const json_t *words = json_object_get(param, "words");
    column +=
        json_is_null(json_object_get(param, "max"))
            ? printf("%s or more", bound_word(param, "min").text)
            : printf("%s to %s", bound_word(param, "min").text, bound_word(param, "max").text);
    return print_choices(words, column + printf("%s", json_is_null(words) ? "; " : " | "));
}

static void print_workload(const json_t *workload)
{
    size_t i;
    const json_t *param;
    cm_print_wrapped(member(workload, "summary"), printf("%s: ", member(workload, "name")), 2);
    json_array_foreach (json_object_get(workload, "params"), i, param) {
        const json_t *defaults = json_object_get(param, "default");
        const char *cpu = member(defaults, "cpu"), *gpu = member(defaults, "cuda");
        cm_print_wrapped(member(param, "help"), printf("\n  %-12s ", member(param, "name")) - 1,
                         INDENT);
        char *text = strcmp(cpu, gpu) == 0 || strcmp(gpu, "-") == 0
                         ? cm_format("default %s%s", cpu[0] == '=' ? "the same as " : "",
                                     cpu + (cpu[0] == '='))
                         : cm_format("default %s on a GPU, %s on a CPU", gpu, cpu);
        cm_print_wrapped(text, print_values(param), INDENT);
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
