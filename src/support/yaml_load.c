/* Loading YAML within the limits that docs/files.md states. */
#include "config.h"

#include "src/support/yaml_tree.h"

#include "src/support/files.h"
#include "src/support/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { DEEPEST = 32, MOST_KEYS = 256, MOST_ANCHORS = 1000, MOST_MEBIBYTES = 2 };

/* In {rate: 1,5} the comma ends the value, and leaves a key of 5 that has none. */
static bool is_cut_number(struct cm_yaml *yaml, const yaml_node_t *mapping, int index)
{
    const yaml_node_t *key = cm_yaml_key(yaml, mapping, index);
    const yaml_node_t *before = cm_yaml_value(yaml, mapping, index - 1);
    const char *value = cm_yaml_text(cm_yaml_value(yaml, mapping, index));
    return isdigit((unsigned char)*cm_yaml_text(key)) && value && !*value && cm_yaml_text(before) &&
           before->end_mark.index + 1 == key->start_mark.index;
}

static bool check_keys(struct cm_yaml *yaml, const yaml_node_t *mapping)
{
    if (cm_yaml_length(mapping) > MOST_KEYS)
        return cm_yaml_refuse(yaml, mapping, "a mapping has more than %d keys", MOST_KEYS);
    for (int i = 0; i < cm_yaml_length(mapping); i++) {
        const yaml_node_t *key = cm_yaml_key(yaml, mapping, i);
        if (!cm_yaml_expect(yaml, key, YAML_SCALAR_NODE, "a key"))
            return false;
        if (i > 0 && is_cut_number(yaml, mapping, i))
            return cm_yaml_refuse(yaml, key,
                                  "'%.40s,%.40s' is cut at its comma; " CM_COMMA_ADVICE
                                  ", a list in [ ], and other text in quotes",
                                  cm_yaml_text(cm_yaml_value(yaml, mapping, i - 1)),
                                  cm_yaml_text(key));
        for (int j = 0; j < i; j++)
            if (strcasecmp(cm_yaml_text(key), cm_yaml_text(cm_yaml_key(yaml, mapping, j))) == 0)
                return cm_yaml_refuse(yaml, key, "'%.60s' is given twice", cm_yaml_text(key));
    }
    return true;
}

static bool tidy_scalar(struct cm_yaml *yaml, yaml_node_t *node)
{
    char *text = (char *)node->data.scalar.value;
    if (strlen(text) != node->data.scalar.length)
        return cm_yaml_refuse(yaml, node, "the text has a NUL in it");
    const char *inside =
        node->data.scalar.style == YAML_PLAIN_SCALAR_STYLE ? cm_unquote(text) : text;
    node->data.scalar.length = strlen(inside);
    memmove(text, inside, node->data.scalar.length + 1);
    return true;
}

/* With each alias written out, since that is what a reader walks through. */
static bool fits(struct cm_yaml *yaml, const yaml_node_t *node, int depth, int64_t *room)
{
    bool scalar = node->type == YAML_SCALAR_NODE;
    *room -= 1 + (scalar ? (int64_t)node->data.scalar.length : 0);
    bool ok = *room >= 0 && depth <= DEEPEST;
    for (int i = 0; ok && !scalar && i < cm_yaml_length(node); i++)
        ok = (node->type != YAML_MAPPING_NODE ||
              fits(yaml, cm_yaml_key(yaml, node, i), depth + 1, room)) &&
             fits(yaml, cm_yaml_value(yaml, node, i), depth + 1, room);
    return ok;
}

static bool check_document(struct cm_yaml *yaml)
{
    yaml_node_t *root = cm_yaml_root(yaml);
    if (!root)
        return cm_error_set(yaml->error, "%s:1: the file is empty", yaml->path);
    int64_t room = MOST_MEBIBYTES << 20;
    if (!fits(yaml, root, 0, &room))
        return cm_error_set(yaml->error,
                            "%s is larger than %d MiB or deeper than %d levels, with its aliases "
                            "written out",
                            yaml->path, MOST_MEBIBYTES, DEEPEST);
    for (yaml_node_t *node = root; node < yaml->document.nodes.top; node++)
        if (node->type == YAML_SCALAR_NODE && !tidy_scalar(yaml, node))
            return false;
    for (const yaml_node_t *node = root; node < yaml->document.nodes.top; node++)
        if (node->type == YAML_MAPPING_NODE && !check_keys(yaml, node))
            return false;
    return cm_yaml_expect(yaml, root, YAML_MAPPING_NODE, "the file");
}

static bool report_problem(struct cm_yaml *yaml, const yaml_parser_t *parser, const char *text)
{
    /* The reader, which refuses bytes, gives an offset in place of a line. */
    bool of_bytes = parser->error == YAML_READER_ERROR;
    const char *start = text;
    size_t line = 1;
    for (const char *end; (end = strchr(start, '\n')); start = end + 1, line++)
        if (of_bytes ? end >= text + parser->problem_offset : line > parser->problem_mark.line)
            break;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (of_bytes)
        cm_error_set(yaml->error, "this is not UTF-8 text (%s)", problem);
    else if (memchr(start, '\t', strspn(start, " \t-")) && parser->error == YAML_SCANNER_ERROR)
        cm_error_set(yaml->error, "broken YAML: a tab indents this line; write spaces");
    else if (strncmp(start, "```", 3) == 0)
        cm_error_set(yaml->error, "broken YAML: remove the ``` of Markdown");
    else if (parser->context)
        cm_error_set(yaml->error, "broken YAML: %s (%s, from line %zu)", problem, parser->context,
                     parser->context_mark.line + 1);
    else
        cm_error_set(yaml->error, "broken YAML: %s", problem);
    return cm_error_prefix(yaml->error, "%s:%zu", yaml->path,
                           of_bytes ? line : parser->problem_mark.line + 1);
}

static void start_parser(yaml_parser_t *parser, const char *text)
{
    if (!yaml_parser_initialize(parser))
        cm_abort("out of host memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
}

static bool has_anchor(const yaml_event_t *event)
{
    return (event->type == YAML_SCALAR_EVENT && event->data.scalar.anchor) ||
           (event->type == YAML_SEQUENCE_START_EVENT && event->data.sequence_start.anchor) ||
           (event->type == YAML_MAPPING_START_EVENT && event->data.mapping_start.anchor);
}

/* The loader ignores a second document, and takes quadratic time over nesting and anchors. */
static bool check_shape(struct cm_yaml *yaml, const char *text)
{
    yaml_parser_t parser;
    start_parser(&parser, text);
    bool ok = true;
    int depth = 0, documents = 0, anchors = 0;
    for (yaml_event_type_t type = YAML_NO_EVENT; ok && type != YAML_STREAM_END_EVENT;) {
        yaml_event_t event;
        if (!yaml_parser_parse(&parser, &event)) {
            ok = report_problem(yaml, &parser, text);
            break;
        }
        type = event.type;
        depth += type == YAML_MAPPING_START_EVENT || type == YAML_SEQUENCE_START_EVENT;
        depth -= type == YAML_MAPPING_END_EVENT || type == YAML_SEQUENCE_END_EVENT;
        documents += type == YAML_DOCUMENT_START_EVENT;
        anchors += has_anchor(&event);
        if (documents > 1)
            ok = cm_error_set(yaml->error, "the file holds a second YAML document");
        else if (depth > DEEPEST)
            ok = cm_error_set(yaml->error, "nested too deeply: more than %d levels", DEEPEST);
        else if (anchors > MOST_ANCHORS)
            ok = cm_error_set(yaml->error, "there are more than %d anchors", MOST_ANCHORS);
        if (!ok)
            cm_error_prefix(yaml->error, "%s:%zu", yaml->path, event.start_mark.line + 1);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return ok;
}

/* libyaml refuses a tab even on a line that is otherwise empty, or before a comment. To free. */
static char *without_idle_tabs(const char *text)
{
    char *copy = cm_format("%s", text);
    for (char *line = copy; *line; line += *line == '\n') {
        size_t indent = strspn(line, " \t");
        if (strchr("#\n", line[indent]))
            memset(line, ' ', indent);
        line += strcspn(line, "\n");
    }
    return copy;
}

static bool load(struct cm_yaml *yaml, const char *text)
{
    yaml_parser_t parser;
    start_parser(&parser, text);
    bool ok = yaml_parser_load(&parser, &yaml->document) || report_problem(yaml, &parser, text);
    yaml_parser_delete(&parser);
    if (ok && !check_document(yaml)) {
        cm_yaml_close(yaml);
        return false;
    }
    return ok;
}

bool cm_yaml_open(struct cm_yaml *yaml, const char *path, const char *text, struct cm_error *error)
{
    *yaml = (struct cm_yaml){.path = path, .error = error};
    char *plain = without_idle_tabs(text);
    bool ok = check_shape(yaml, plain) && load(yaml, plain);
    free(plain);
    return ok;
}

bool cm_yaml_read(struct cm_yaml *yaml, const char *path, struct cm_error *error)
{
    char *text = cm_read_text(path, error);
    bool ok = text && cm_yaml_open(yaml, path, text, error);
    free(text);
    return ok;
}

void cm_yaml_close(struct cm_yaml *yaml)
{
    yaml_document_delete(&yaml->document);
}
