#include "config.h"

#include "src/division/conf_file.h"

#include "src/support/files.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\v\f"
#define INCLUDE "include"
enum { MOST_INCLUDES = 256, DEEPEST_INCLUDE = 8 };

struct parser {
    const struct cm_conf *conf;
    struct cm_error *error;
    int includes, depth;
    bool located; /* the error names its line */
};

static bool parse_file(struct parser *, const char *name, const char *text);

/* Copies a line and those that it goes on in, less comments, and gives the start of the next. */
static const char *read_line(const char *text, char *line, int *number)
{
    for (bool more = true; more && *text;) {
        size_t length = strcspn(text, "#\n");
        while (length && strchr(BLANKS, text[length - 1]))
            length--;
        more = length && text[length - 1] == '\\';
        line = mempcpy(line, text, length - more);
        text += strcspn(text, "\n");
        text += *text != '\0';
        ++*number;
    }
    *line = '\0';
    return text;
}

/* Ends the value that `*text` starts with, and moves on past it. */
static char *cut_value(char **text, struct cm_error *error)
{
    bool quoted = **text == '"';
    char *value = *text + quoted, *end = value + strcspn(value, quoted ? "\"" : BLANKS);
    if (quoted && !*end)
        cm_error_set(error, "a quote is not closed");
    *text = end + (*end != '\0');
    *end = '\0';
    return value;
}

static bool parse_settings(struct parser *parser, char *text)
{
    char *values[CM_MOST_CONF_KEYS] = {NULL};
    struct cm_error *error = parser->error;
    while (*(text += strspn(text, BLANKS))) {
        char *name = text, *end = text + strcspn(text, "=" BLANKS);
        text = end + strspn(end, BLANKS);
        bool assigns = *text == '=';
        *end = '\0';
        if (!assigns)
            return cm_error_set(error, "'%.60s' is not of the form Key=value", name);
        int key = cm_find_name(name, parser->conf->keys);
        if (key < 0)
            return cm_unknown_name(error, "key", name, parser->conf->keys);
        if (values[key])
            return cm_error_set(error, "%s is given twice", name);
        text += 1 + strspn(text + 1, BLANKS);
        values[key] = cut_value(&text, error);
        if (strchr(values[key], '='))
            cm_error_set(error, "the value of %s has an '=' in it: '%.60s'", name, values[key]);
        if (cm_error_is_set(error))
            return false;
    }
    return parser->conf->take_line(parser->conf->context, values, error);
}

static bool include(struct parser *parser, const char *from, const char *name)
{
    if (++parser->includes > MOST_INCLUDES)
        return cm_error_set(parser->error, "there are more than %d includes", MOST_INCLUDES);
    if (parser->depth == DEEPEST_INCLUDE)
        return cm_error_set(parser->error, "the includes form a loop, or go over %d deep",
                            DEEPEST_INCLUDE);
    char *path = cm_path_beside(from, name);
    char *text = parser->conf->read(path, parser->error);
    parser->depth++;
    bool ok = text && parse_file(parser, path, text);
    parser->depth--;
    free(text);
    free(path);
    return ok;
}

static bool parse_file(struct parser *parser, const char *name, const char *text)
{
    char *buffer = cm_allocate(strlen(text) + 1, 1);
    bool ok = true;
    for (int number = 0; ok && *text;) {
        int first = number + 1;
        text = read_line(text, buffer, &number);
        char *line = cm_trim(buffer);
        size_t word = strcspn(line, BLANKS);
        if (word == strlen(INCLUDE) && strncasecmp(line, INCLUDE, word) == 0 && line[word])
            ok = include(parser, name, cm_trim(line + word));
        else if (*line)
            ok = parse_settings(parser, line);
        if (!ok && !parser->located)
            cm_error_prefix(parser->error, "%s:%d", name, first);
        parser->located = !ok;
    }
    free(buffer);
    return ok;
}

bool cm_conf_parse(const struct cm_conf *conf, const char *name, const char *text,
                   struct cm_error *error)
{
    return parse_file(&(struct parser){conf, error}, name, text);
}
