#include "config.h"

#include "src/division/conf_file.h"

#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t\r\v\f"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* in lines pasted from a page */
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
        size_t length = strcspn(text, "#\r\n");
        while (length && strchr(BLANKS, text[length - 1]))
            length--;
        more = length && text[length - 1] == '\\';
        line = mempcpy(line, text, length - more);
        text += strcspn(text, "\r\n");
        text += strncmp(text, "\r\n", 2) == 0 ? 2 : *text != '\0';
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

/* A relative name is taken from the folder of the file that has it. */
static bool include(struct parser *parser, const char *from, const char *name)
{
    if (++parser->includes > MOST_INCLUDES)
        return cm_error_set(parser->error, "there are more than %d includes", MOST_INCLUDES);
    if (parser->depth == DEEPEST_INCLUDE)
        return cm_error_set(parser->error, "the includes form a loop, or go over %d deep",
                            DEEPEST_INCLUDE);
    const char *slash = *name == '/' ? NULL : strrchr(from, '/');
    char *path = cm_format("%.*s%s", slash ? (int)(slash - from + 1) : 0, from, name);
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
    if (strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
        text += strlen(BYTE_ORDER_MARK);
    char *buffer = cm_allocate(strlen(text) + 1, 1);
    bool ok = true;
    for (int number = 0; ok && *text;) {
        int first = number + 1;
        text = read_line(text, buffer, &number);
        for (char *space = buffer; (space = strstr(space, NO_BREAK_SPACE));)
            memset(space, ' ', strlen(NO_BREAK_SPACE));
        char *line = cm_trim(buffer);
        size_t word = strcspn(line, BLANKS);
        if (word == strlen(INCLUDE) && strncasecmp(line, INCLUDE, word) == 0 && line[word])
            ok = include(parser, name, cm_trim(line + word));
        else if (*line)
            ok = parse_settings(parser, line);
        if (!ok && !parser->located)
            cm_error_prefix(parser->error, "%s, line %d", name, first);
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
