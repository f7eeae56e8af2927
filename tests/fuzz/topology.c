/*
 * The input is a topology.conf, and what follows a NUL is any file that it includes. The two are
 * also tried as SLURM_TOPOLOGY_ADDR and its pattern.
 */
#include "config.h"

#include "src/division/topology.h"
#include "src/support/text.h"

#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char *included;

static char *read_included(const char *path, struct cm_error *error)
{
    if (included)
        return cm_format("%s", included);
    cm_error_set(error, "cannot read %s", path);
    return NULL;
}

/* Takes over the path. It is one line of whole names, and no deeper than a route. */
static struct cm_route check_path(char *path)
{
    struct cm_route route = cm_path_route(path ? path : "");
    int names = 0;
    for (const char *letter = path; letter && *letter; letter++)
        names += *letter == ' ';
    if (path &&
        (names != route.depth || strchr(path, '\n') || (*path && path[strlen(path) - 1] != ' ')))
        abort();
    free(cm_path_switches(path ? path : ""));
    free(path);
    return route;
}

static void check_hops(const struct cm_topology *topology)
{
    struct cm_route a = check_path(cm_topology_path(topology, "n1"));
    struct cm_route b = check_path(cm_topology_path(topology, "n2"));
    int hops = cm_route_hops(&a, &b);
    if (hops != cm_route_hops(&b, &a) || hops == 0 || hops > CM_MOST_HOPS ||
        (a.depth && cm_route_hops(&a, &a) != 1))
        abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = memcpy(cm_allocate(size + 1, 1), data, size);
    included = strlen(text) < size ? text + strlen(text) + 1 : NULL;
    cm_tidy_text(text);
    struct cm_error error = {0};
    struct cm_topology *topology = cm_topology_parse("etc/t.conf", text, read_included, &error);
    if (!topology != cm_error_is_set(&error))
        abort();
    if (topology)
        check_hops(topology);
    cm_topology_free(topology);
    check_path(cm_address_path(text, included, "n1.x"));
    free(text);
    return 0;
}
