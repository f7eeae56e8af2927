/* YAML as a tree of libyaml nodes, with errors that name the file and line. */
#ifndef CM_YAML_TREE_H
#define CM_YAML_TREE_H

#include "src/support/support.h"

#include <yaml.h>

struct cm_yaml {
    const char *path;
    yaml_document_t document;
    struct cm_error *error;
};

/* Reads one document whose root is a mapping, with no repeated keys. Close it if this is true. */
bool cm_yaml_read(struct cm_yaml *, const char *path, struct cm_error *);
/* The same of text that cm_read_text gave. */
bool cm_yaml_open(struct cm_yaml *, const char *path, const char *text, struct cm_error *);
void cm_yaml_close(struct cm_yaml *);

yaml_node_t *cm_yaml_root(struct cm_yaml *);
/* The number of a mapping's pairs or a sequence's items. */
int cm_yaml_length(const yaml_node_t *);
/* Of a mapping. Keys are always text. */
yaml_node_t *cm_yaml_key(struct cm_yaml *, const yaml_node_t *mapping, int index);
/* Of a mapping or a sequence. */
yaml_node_t *cm_yaml_value(struct cm_yaml *, const yaml_node_t *, int index);
/* The value under a key in any letter case, or NULL. */
yaml_node_t *cm_yaml_find(struct cm_yaml *, const yaml_node_t *mapping, const char *key);
/* A scalar's text, or NULL for another kind of node. */
const char *cm_yaml_text(const yaml_node_t *);
int cm_yaml_line(const yaml_node_t *);

/* Puts the node's file and line before the error that has been set. Always returns false. */
bool cm_yaml_locate(struct cm_yaml *, const yaml_node_t *);
/* Sets the error, with them. Always returns false. */
bool cm_yaml_refuse(struct cm_yaml *, const yaml_node_t *, const char *format, ...) CM_PRINTF(3);
/* Requires a kind of node; `what` names it in the error. */
bool cm_yaml_expect(struct cm_yaml *, const yaml_node_t *, yaml_node_type_t, const char *what);
/* Requires each of a mapping's keys to be one of `names`, which is ended by NULL. */
bool cm_yaml_known_keys(struct cm_yaml *, const yaml_node_t *mapping, const char *const *names);

/* The single value under a key. NULL if it is absent; or, with the error set, of another kind. */
yaml_node_t *cm_yaml_scalar(struct cm_yaml *, const yaml_node_t *mapping, const char *key);
/* The list under a key of the root, or NULL and the error. */
yaml_node_t *cm_yaml_required_list(struct cm_yaml *, const char *key);
/* Where a single value may stand for a list of one: the count, which is 0 for NULL; and an item. */
int cm_yaml_count(const yaml_node_t *);
/* NULL and the error unless it is a single value. */
const yaml_node_t *cm_yaml_item(struct cm_yaml *, const yaml_node_t *, int index, const char *what);

#endif
