/* No preprocessor runs here, so a declaration counts even under #if 0. */
#include "config.h"

#include "src/plugin/source.h"

#include <ctype.h>
#include <stdlib.h>

#define BLANKS " \t\r\n\f\v"
#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz_0123456789"
enum { LONGEST_WORD = 40, MOST_VALUES = 1000 };

/* Its last character. One that is not closed, such as the ' in 1'000, ends with its line. */
static char *end_of_literal(char *start)
{
    char *at = start;
    while (at[1] && at[1] != '\n' && *++at != *start)
        at += *at == '\\' && at[1];
    return at;
}

void cm_blank_comments(char *text)
{
    if (strncmp(text, "\xef\xbb\xbf", 3) == 0)
        memset(text, ' ', 3);
    for (char *at = text; *at; at++) {
        if (*at == '"' || *at == '\'') {
            at = end_of_literal(at);
        } else if (*at == '/' && (at[1] == '/' || at[1] == '*')) {
            char *close = at[1] == '*' ? strstr(at + 2, "*/") : NULL;
            char *end = close ? close + 2 : at + strcspn(at, at[1] == '/' ? "\n" : "");
            for (; at < end; at++)
                *at = *at == '\n' ? '\n' : ' ';
            at--;
        }
    }
}

static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end ? end + 1 : NULL;
}

/* What follows the word and the blanks round it, if the text starts so; else NULL. */
static const char *after(const char *text, const char *word)
{
    if (!text)
        return NULL;
    text += strspn(text, " \t");
    size_t length = strlen(word);
    return strncmp(text, word, length) == 0 ? text + length + strspn(text + length, " \t") : NULL;
}

void cm_read_includes(const char *text, struct cm_words *names)
{
    for (const char *line = text; line; line = next_line(line)) {
        const char *name = after(after(after(line, "#"), "include"), "\"");
        if (name)
            cm_words_add(names, "%.*s", (int)strcspn(name, "\"\n"), name);
    }
}

/* A macro's arguments, from after its "(". */
static bool read_words(const char *at, struct cm_words *words, struct cm_error *error)
{
    for (;; at++) {
        at += strspn(at, BLANKS);
        size_t length = strspn(at, NAME_LETTERS ".+-");
        cm_words_add(words, "%.*s", (int)length, at);
        if (length > LONGEST_WORD)
            return cm_error_set(error, "%.*s... is longer than %d letters", LONGEST_WORD, at,
                                LONGEST_WORD);
        at += length + strspn(at + length, BLANKS);
        if (length == 0 || (*at != ',' && *at != ')'))
            return cm_error_set(error, "expected single names or numbers, with commas between");
        if (*at == ')')
            return true;
    }
}

static bool add_parameter(struct cm_plugin_file *file, const struct cm_words *words,
                          struct cm_error *error)
{
    const char *name = words->items[0];
    int values = words->count - 1;
    if (isdigit((unsigned char)*name) || name[strspn(name, NAME_LETTERS)])
        return cm_error_set(error, "'%s' is not a macro's name", name);
    if (values == 0 || values > MOST_VALUES)
        return cm_error_set(error, "%s has %s values", name, values ? "more than 1,000" : "no");
    for (int i = 0; i < file->parameter_count; i++)
        if (strcmp(file->parameters[i].name, name) == 0)
            return cm_error_set(error, "%s is declared twice", name);
    if (file->parameter_count == CM_MOST_PLUGIN_PARAMETERS)
        return cm_error_set(error, "there are more than %d parameters", CM_MOST_PLUGIN_PARAMETERS);
    if (values > CM_MOST_PLUGIN_VARIANTS / file->variants)
        return cm_error_set(error, "the values have more than 100,000 combinations");
    for (int i = 1; i <= values; i++)
        for (int j = 1; j < i; j++)
            if (strcmp(words->items[i], words->items[j]) == 0)
                return cm_error_set(error, "%s has the value %s twice", name, words->items[i]);

    struct cm_plugin_parameter *parameter = &file->parameters[file->parameter_count++];
    parameter->name = cm_format("%s", name);
    for (int i = 1; i <= values; i++)
        cm_words_add(&parameter->values, "%s", words->items[i]);
    file->variants *= values;
    return true;
}

static bool read_parameter(const char *at, struct cm_plugin_file *file, struct cm_error *error)
{
    struct cm_words words = {0};
    bool ok = read_words(at, &words, error) && add_parameter(file, &words, error);
    cm_words_free(&words);
    return ok;
}

/* The compiler or the loader will say what is wrong with any other. */
static const char *operation_at(const char *at)
{
    at += strspn(at, BLANKS);
    size_t length = strspn(at, NAME_LETTERS);
    for (const char *const *name = cm_plugin_operations; *name; name++)
        if (strlen(*name) == length && strncmp(*name, at, length) == 0)
            return *name;
    return NULL;
}

bool cm_read_declarations(const char *text, struct cm_plugin_file *file, struct cm_error *error)
{
    int number = 1;
    for (const char *line = text; line; line = next_line(line), number++) {
        const char *plugin = after(after(line, "CLUSTERMARK_PLUGIN"), "(");
        const char *tune = after(after(line, "CLUSTERMARK_TUNE"), "(");
        if (plugin && !file->operation)
            file->operation = operation_at(plugin);
        if (tune && !read_parameter(tune, file, error))
            return cm_error_prefix(error, "%s:%d: CLUSTERMARK_TUNE", file->path, number);
    }
    return true;
}
