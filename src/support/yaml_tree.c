#include "config.h"

#include "src/support/yaml_tree.h"

#include "src/support/text.h"

#include <string.h>
#include <strings.h>

enum { DEEPEST = 32, MOST_KEYS = 256 };

yaml_node_t *cm_yaml_root(struct cm_yaml *yaml)
{
    return yaml_document_get_root_node(&yaml->document);
}

int cm_yaml_length(const yaml_node_t *node)
{
    if (node->type == YAML_MAPPING_NODE)
        return (int)(node->data.mapping.pairs.top - node->data.mapping.pairs.start);
    return (int)(node->data.sequence.items.top - node->data.sequence.items.start);
}

yaml_node_t *cm_yaml_key(struct cm_yaml *yaml, const yaml_node_t *mapping, int index)
{
    return yaml_document_get_node(&yaml->document, mapping->data.mapping.pairs.start[index].key);
}

yaml_node_t *cm_yaml_value(struct cm_yaml *yaml, const yaml_node_t *node, int index)
{
    return yaml_document_get_node(&yaml->document, node->type == YAML_MAPPING_NODE
                                                       ? node->data.mapping.pairs.start[index].value
                                                       : node->data.sequence.items.start[index]);
}

yaml_node_t *cm_yaml_find(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key)
{
    for (int i = 0; i < cm_yaml_length(mapping); i++)
        if (strcasecmp(cm_yaml_text(cm_yaml_key(yaml, mapping, i)), key) == 0)
            return cm_yaml_value(yaml, mapping, i);
    return NULL;
}

const char *cm_yaml_text(const yaml_node_t *node)
{
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

int cm_yaml_line(const yaml_node_t *node)
{
    return (int)node->start_mark.line + 1;
}

bool cm_yaml_locate(struct cm_yaml *yaml, const yaml_node_t *node)
{
    return cm_error_prefix(yaml->error, "%s:%d", yaml->path, cm_yaml_line(node));
}

bool cm_yaml_expect(struct cm_yaml *yaml, const yaml_node_t *node, yaml_node_type_t type,
                    const char *what)
{
    if (node->type == type)
        return true;
    cm_error_set(yaml->error, "%s must be %s", what,
                 type == YAML_MAPPING_NODE    ? "a mapping (key: value)"
                 : type == YAML_SEQUENCE_NODE ? "a list"
                                              : "a single value");
    return cm_yaml_locate(yaml, node);
}

bool cm_yaml_known_keys(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *const *names)
{
    for (int i = 0; i < cm_yaml_length(mapping); i++) {
        const yaml_node_t *key = cm_yaml_key(yaml, mapping, i);
        if (cm_find_name(cm_yaml_text(key), names) < 0) {
            cm_unknown_name(yaml->error, "key", cm_yaml_text(key), names);
            return cm_yaml_locate(yaml, key);
        }
    }
    return true;
}

static bool check_keys(struct cm_yaml *yaml, const yaml_node_t *mapping)
{
    if (cm_yaml_length(mapping) > MOST_KEYS) {
        cm_error_set(yaml->error, "a mapping has more than %d keys", MOST_KEYS);
        return cm_yaml_locate(yaml, mapping);
    }
    for (int i = 0; i < cm_yaml_length(mapping); i++) {
        const yaml_node_t *key = cm_yaml_key(yaml, mapping, i);
        if (!cm_yaml_expect(yaml, key, YAML_SCALAR_NODE, "a key"))
            return false;
        for (int j = 0; j < i; j++) {
            if (strcasecmp(cm_yaml_text(key), cm_yaml_text(cm_yaml_key(yaml, mapping, j))) == 0) {
                cm_error_set(yaml->error, "'%.60s' is given twice", cm_yaml_text(key));
                return cm_yaml_locate(yaml, key);
            }
        }
    }
    return true;
}

static bool check_document(struct cm_yaml *yaml)
{
    const yaml_node_t *root = cm_yaml_root(yaml);
    if (!root)
        return cm_error_set(yaml->error, "%s:1: the file is empty", yaml->path);
    for (const yaml_node_t *node = root; node < yaml->document.nodes.top; node++)
        if (node->type == YAML_MAPPING_NODE && !check_keys(yaml, node))
            return false;
    return cm_yaml_expect(yaml, root, YAML_MAPPING_NODE, "the file");
}

static bool report_problem(struct cm_yaml *yaml, const yaml_parser_t *parser, const char *text)
{
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR) {
        line = 1;
        for (size_t i = 0; i < parser->problem_offset && text[i]; i++)
            line += text[i] == '\n';
    }
    const char *problem = parser->problem ? parser->problem : "out of memory";
    if (!parser->context)
        return cm_error_set(yaml->error, "%s:%zu: broken YAML: %s", yaml->path, line, problem);
    return cm_error_set(yaml->error, "%s:%zu: broken YAML: %s (%s, from line %zu)", yaml->path,
                        line, problem, parser->context, parser->context_mark.line + 1);
}

static void start_parser(yaml_parser_t *parser, const char *text)
{
    if (!yaml_parser_initialize(parser))
        cm_abort("out of host memory");
    yaml_parser_set_input_string(parser, (const unsigned char *)text, strlen(text));
}

/* The loader ignores a second document, and takes quadratic time over deep nesting. */
static bool check_shape(struct cm_yaml *yaml, const char *text)
{
    yaml_parser_t parser;
    start_parser(&parser, text);
    bool ok = true;
    int depth = 0, documents = 0;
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
        if (depth > DEEPEST || documents > 1)
            ok = cm_error_set(yaml->error, "%s:%zu: %s", yaml->path, event.start_mark.line + 1,
                              documents > 1 ? "the file holds a second YAML document"
                                            : "nested too deeply");
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&parser);
    return ok;
}

bool cm_yaml_open(struct cm_yaml *yaml, const char *path, const char *text, struct cm_error *error)
{
    *yaml = (struct cm_yaml){.path = path, .error = error};
    if (!check_shape(yaml, text))
        return false;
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

void cm_yaml_close(struct cm_yaml *yaml)
{
    yaml_document_delete(&yaml->document);
}
