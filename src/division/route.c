/* Paths of switches: from Slurm's address, to words for people, and to hop counts. */
#include "config.h"

#include "src/division/topology.h"

#include <clustermark/pattern.h>

#include <stdlib.h>
#include <string.h>

static int count_dots(const char *text)
{
    int dots = 0;
    for (; *text; text++)
        dots += *text == '.';
    return dots;
}

static int dots_before_node(const char *address, const char *node)
{
    size_t all = strlen(address), own = strlen(node);
    bool ends_in_it =
        all > own && address[all - own - 1] == '.' && strcmp(address + all - own, node) == 0;
    return count_dots(address) - (ends_in_it ? count_dots(node) : 0);
}

/*
 * The address is the switches and then the node, joined by dots; the pattern has a word for each.
 * Switches may have dots of their own. If they cannot all have as many, the levels cannot be told
 * apart, and count as one switch: nodes under it are then one hop apart, and others are unknown.
 */
char *cm_address_path(const char *address, const char *pattern, const char *node)
{
    int parts = address ? dots_before_node(address, node) : 0;
    int levels = pattern ? count_dots(pattern) : parts;
    if (parts == 0 || levels == 0 || strpbrk(address, " \t\r\n#"))
        return cm_format("%s", "");
    int parts_in_name = parts % levels || levels > CM_MOST_LEVELS ? parts : parts / levels;
    bool block = pattern && strcmp(pattern, "block.node") == 0;
    char *path = cm_allocate(strlen(address) + 3, 1), *end = stpcpy(path, block ? "# " : "");
    for (int dots = 0; dots < parts; address++) {
        if (*address != '.' || ++dots % parts_in_name)
            *end++ = *address;
        else if (end > path && end[-1] != ' ') /* A level may have no switch above this node. */
            *end++ = ' ';
    }
    return path;
}

char *cm_path_switches(const char *path)
{
    char *text = cm_allocate(strlen(path) + 1, 1), *end = text;
    for (const char *blank; (blank = strchr(path, ' ')); path = blank + 1) {
        if (*path == '#')
            continue;
        if (end > text)
            *end++ = '.';
        end = mempcpy(end, path, blank - path);
    }
    return text;
}

struct cm_route cm_path_route(const char *path)
{
    struct cm_route route = {0};
    for (uint64_t hash = 0; *path && route.depth < CM_MOST_LEVELS; path++) {
        hash = cm_hash(hash, (unsigned char)*path);
        if (*path == ' ')
            route.switches[route.depth++] = hash;
    }
    return route;
}

int cm_route_hops(const struct cm_route *a, const struct cm_route *b)
{
    int shared = 0;
    while (shared < a->depth && shared < b->depth && a->switches[shared] == b->switches[shared])
        shared++;
    return shared ? a->depth + b->depth - 2 * shared + 1 : CM_UNKNOWN_HOPS;
}
