/* What topology.conf says. Where a node or switch has several parents, the first counts. */
#include "config.h"

#include "src/division/topology.h"

#include "src/division/conf_file.h"
#include "src/support/hostlist.h"
#include "src/support/text.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { SWITCH_NAME, BLOCK_NAME, NODES, SWITCHES, BLOCK_SIZES, LINK_SPEED, KEYS };
static const char *const keys[] = {"SwitchName", "BlockName", "Nodes", "Switches",
                                   "BlockSizes", "LinkSpeed", NULL};

struct cm_topology {
    /* By name: the switch or block above a node, that above a switch, and each one's number. */
    json_t *above_node, *above_switch, *numbers;
    bool has_switches, has_blocks;
    int listed;
    /* Of each level above the blocks, how many blocks it joins. */
    int64_t spans[CM_MOST_LEVELS - 2];
    int levels;
};

static bool adopt(struct cm_topology *topology, json_t *above, const char *list, json_t *parent,
                  struct cm_error *error)
{
    struct cm_words children = {0};
    bool ok = !list || cm_hosts_parse(&children, list, error);
    topology->listed += children.count;
    if (topology->listed > CM_MOST_HOSTS)
        ok = cm_error_set(error, "the file lists more than %d names", CM_MOST_HOSTS);
    for (int i = 0; ok && i < children.count; i++)
        if (!json_object_get(above, children.items[i]))
            json_object_set_nocheck(above, children.items[i], parent);
    cm_words_free(&children);
    return ok;
}

static bool define(struct cm_topology *topology, const char *name, char *const *values,
                   struct cm_error *error)
{
    if (!*name || name[strcspn(name, " \t\r\n,[]#")])
        return cm_error_set(error, "'%.60s' is not one name", name);
    if (json_object_get(topology->numbers, name))
        return cm_error_set(error, "%.60s is defined twice", name);
    if (values[SWITCH_NAME] && !values[NODES] && !values[SWITCHES])
        return cm_error_set(error, "switch %.60s has neither Nodes= nor Switches=", name);
    json_t *parent = json_string_nocheck(name);
    json_object_set_new_nocheck(topology->numbers, name,
                                json_integer((json_int_t)json_object_size(topology->numbers)));
    bool ok = adopt(topology, topology->above_node, values[NODES], parent, error) &&
              adopt(topology, topology->above_switch, values[SWITCHES], parent, error);
    json_decref(parent);
    return ok;
}

/* The first size is a block's own, and each other is that of a run of consecutive blocks. */
static bool set_block_sizes(struct cm_topology *topology, char *list, struct cm_error *error)
{
    int64_t base = 0, before = 0, size;
    topology->levels = 0;
    for (; list; before = size) {
        if (!cm_parse_integer(strsep(&list, ","), &size, error))
            return cm_error_prefix(error, "BlockSizes");
        if (size <= before || (before && size % before))
            return cm_error_set(error, "each of BlockSizes must be a multiple of the one before");
        if (topology->levels == CM_LENGTH(topology->spans))
            return cm_error_set(error, "BlockSizes has more than %d sizes", topology->levels + 1);
        if (base)
            topology->spans[topology->levels++] = size / base;
        else
            base = size;
    }
    return true;
}

static bool take_line(void *context, char *const *values, struct cm_error *error)
{
    struct cm_topology *topology = context;
    const char *name = values[SWITCH_NAME] ? values[SWITCH_NAME] : values[BLOCK_NAME];
    topology->has_switches |= values[SWITCH_NAME] || values[SWITCHES];
    topology->has_blocks |= values[BLOCK_NAME] || values[BLOCK_SIZES];
    if (topology->has_switches && topology->has_blocks)
        return cm_error_set(error, "a file has switches or blocks, not both");
    if (!name && (values[NODES] || values[SWITCHES] || values[LINK_SPEED]))
        return cm_error_set(error, "SwitchName= or BlockName= is missing");
    return (!name || define(topology, name, values, error)) &&
           (!values[BLOCK_SIZES] || set_block_sizes(topology, values[BLOCK_SIZES], error));
}

static const char *parent_of(const json_t *above, const char *name)
{
    return json_string_value(json_object_get(above, name));
}

static bool check_tree(const struct cm_topology *topology, struct cm_error *error)
{
    const char *child;
    json_t *parent;
    json_object_foreach (topology->above_switch, child, parent) {
        if (!json_object_get(topology->numbers, child))
            return cm_error_set(error, "switch %.60s lists %.60s, which no SwitchName= defines",
                                json_string_value(parent), child);
        int depth = 0;
        for (const char *at = child; at; at = parent_of(topology->above_switch, at))
            if (++depth > CM_MOST_LEVELS)
                return cm_error_set(error,
                                    "the switches above %.60s form a loop, or more than %d levels",
                                    child, CM_MOST_LEVELS);
    }
    return true;
}

struct cm_topology *cm_topology_parse(const char *name, const char *text, cm_topology_reader *read,
                                      struct cm_error *error)
{
    struct cm_topology *topology = cm_allocate(1, sizeof *topology);
    *topology = (struct cm_topology){json_object(), json_object(), json_object()};
    if (cm_conf_parse(&(struct cm_conf){keys, take_line, topology, read}, name, text, error) &&
        (check_tree(topology, error) || cm_error_prefix(error, "%s", name)))
        return topology;
    cm_topology_free(topology);
    return NULL;
}

static void replace(char **text, char *with)
{
    free(*text);
    *text = with;
}

char *cm_topology_path(const struct cm_topology *topology, const char *node)
{
    const char *at = parent_of(topology->above_node, node);
    if (!at)
        return NULL;
    json_int_t number = json_integer_value(json_object_get(topology->numbers, at));
    char *path = cm_format("%s", "");
    for (; at; at = parent_of(topology->above_switch, at))
        replace(&path, cm_format("%s %s", at, path));
    for (int level = 0; level < topology->levels; level++)
        replace(&path, cm_format("#%lld %s", (long long)(number / topology->spans[level]), path));
    if (topology->has_blocks)
        replace(&path, cm_format("# %s", path));
    return path;
}

void cm_topology_free(struct cm_topology *topology)
{
    if (!topology)
        return;
    json_decref(topology->above_node);
    json_decref(topology->above_switch);
    json_decref(topology->numbers);
    free(topology);
}
