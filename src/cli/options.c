#include "config.h"

#include "src/cli/options.h"

#include "src/support/help.h"

#include <stdio.h>
#include <stdlib.h>

static int find_option(const struct cm_verb *verb, const char *word, struct cm_error *error)
{
    char spelled[CM_MOST_OPTIONS][32], given[64];
    const char *names[CM_MOST_OPTIONS + 1] = {NULL};
    snprintf(given, sizeof given, "%.*s", (int)strcspn(word, "="), word);
    for (int i = 0; verb->options[i].name; i++) {
        snprintf(spelled[i], sizeof spelled[i], "--%s", verb->options[i].name);
        names[i] = spelled[i];
        if (strcmp(given, spelled[i]) == 0 || (given[1] == verb->options[i].letter && !given[2]))
            return i;
    }
    cm_unknown_name(error, "option", given, names);
    return -1;
}

bool cm_parse_arguments(const struct cm_verb *verb, int argc, char **argv,
                        struct cm_arguments *arguments, struct cm_error *error)
{
    *arguments = (struct cm_arguments){verb, .words = cm_allocate(argc, sizeof(char *))};
    bool only_words = false;
    for (int i = 2; i < argc; i++) {
        if (only_words || argv[i][0] != '-' || !argv[i][1]) {
            arguments->words[arguments->word_count++] = argv[i];
            arguments->words_before_dashes += !only_words;
            continue;
        }
        only_words = strcmp(argv[i], "--") == 0;
        int index = only_words ? -1 : find_option(verb, argv[i], error);
        if (index < 0)
            continue;
        const struct cm_option *option = &verb->options[index];
        const char *attached = strchr(argv[i], '=');
        if (option->value && arguments->values[index])
            cm_error_set(error, "--%s is given twice", option->name);
        if (!option->value && attached)
            cm_error_set(error, "--%s takes no value", option->name);
        else if (!option->value)
            arguments->values[index] = "";
        else if (attached)
            arguments->values[index] = attached + 1;
        else if (i + 1 < argc && strncmp(argv[i + 1], "--", 2) != 0)
            arguments->values[index] = argv[++i];
        else
            cm_error_set(error, "%s needs a value: %s", argv[i], option->value);
    }
    return !cm_error_is_set(error);
}

const char *cm_option(const struct cm_arguments *arguments, const char *name)
{
    for (int i = 0; arguments->verb->options[i].name; i++)
        if (strcmp(arguments->verb->options[i].name, name) == 0)
            return arguments->values[i];
    cm_abort("%s has no option --%s", arguments->verb->name, name);
}

int cm_option_choice(const struct cm_arguments *arguments, const char *name,
                     const char *const *names, struct cm_error *error)
{
    const char *value = cm_option(arguments, name);
    int index = value ? cm_find_name(value, names) : 0;
    if (index < 0)
        cm_unknown_name(error, name, value, names);
    return index;
}

void cm_print_help(const struct cm_verb *verb)
{
    printf("usage: clustermark %s %s\n\n%s\n\n", verb->name, verb->arguments, verb->summary);
    for (const struct cm_option *option = verb->options; option->name; option++)
        cm_print_option(option->letter, option->name, option->value, option->help);
}
