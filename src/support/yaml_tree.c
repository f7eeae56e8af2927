#include "config.h"

#include "src/support/yaml_tree.h"

#include "src/support/text.h"

#include <stdarg.h>
#include <strings.h>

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

bool cm_yaml_refuse(struct cm_yaml *yaml, const yaml_node_t *node, const char *format, ...)
{
    char text[sizeof yaml->error->text];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return cm_error_set(yaml->error, "%s:%d: %s", yaml->path, cm_yaml_line(node), text);
}

bool cm_yaml_expect(struct cm_yaml *yaml, const yaml_node_t *node, yaml_node_type_t type,
                    const char *what)
{
    return node->type == type || cm_yaml_refuse(yaml, node, "%s must be %s", what,
                                                type == YAML_MAPPING_NODE ? "a mapping (key: value)"
                                                : type == YAML_SEQUENCE_NODE ? "a list"
                                                                             : "a single value");
}

yaml_node_t *cm_yaml_scalar(struct cm_yaml *yaml, const yaml_node_t *mapping, const char *key)
{
    yaml_node_t *node = cm_yaml_find(yaml, mapping, key);
    return node && cm_yaml_expect(yaml, node, YAML_SCALAR_NODE, key) ? node : NULL;
}

yaml_node_t *cm_yaml_required_list(struct cm_yaml *yaml, const char *key)
{
    yaml_node_t *node = cm_yaml_find(yaml, cm_yaml_root(yaml), key);
    if (!node)
        cm_yaml_refuse(yaml, cm_yaml_root(yaml), "there is no list of '%s'", key);
    return node && cm_yaml_expect(yaml, node, YAML_SEQUENCE_NODE, key) ? node : NULL;
}

int cm_yaml_count(const yaml_node_t *node)
{
    return !node ? 0 : node->type == YAML_SEQUENCE_NODE ? cm_yaml_length(node) : 1;
}

const yaml_node_t *cm_yaml_item(struct cm_yaml *yaml, const yaml_node_t *node, int index,
                                const char *what)
{
    const yaml_node_t *item =
        node->type == YAML_SEQUENCE_NODE ? cm_yaml_value(yaml, node, index) : node;
    return cm_yaml_expect(yaml, item, YAML_SCALAR_NODE, what) ? item : NULL;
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
