/* Only the leader reads files. It finds each node's path, and sorts the nodes by it. */
#include "config.h"

#include "src/division/layout.h"

#include "src/support/files.h"
#include "src/support/hostlist.h"
#include "src/support/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct node {
    int first_rank;
    char *host;
    char *listed, *address; /* its path by the file, or NULL; and by SLURM_TOPOLOGY_ADDR */
    const char *path;
};

/* The leader's. */
struct survey {
    char *file;
    struct cm_topology *topology;
    struct node *nodes;
    int count;
};

/* Slurm keeps it beside slurm.conf, and ignores it where there is a topology.yaml. */
static char *find_file(void)
{
    static const char *const usual[] = {"/etc/slurm/", "/etc/slurm-llnl/", "/run/slurm/conf/"};
    const char *conf = getenv("SLURM_CONF");
    for (int i = 0; i < (conf ? 1 : CM_LENGTH(usual)); i++) {
        const char *near = conf ? conf : usual[i];
        char *path = cm_path_beside(near, "topology.conf");
        char *newer = cm_path_beside(near, "topology.yaml");
        bool found = access(path, F_OK) == 0 && access(newer, F_OK) != 0;
        free(newer);
        if (found)
            return path;
        free(path);
    }
    return NULL;
}

/* A site's own file was not asked for, so a fault in it does not stop the run. */
static void load_file(struct survey *survey, const char *named, struct cm_error *error)
{
    struct cm_error problem = {0};
    survey->file = named ? cm_format("%s", named) : find_file();
    char *text = survey->file ? cm_read_text(survey->file, &problem) : NULL;
    if (text)
        survey->topology = cm_topology_parse(survey->file, text, cm_read_text, &problem);
    free(text);
    cm_repair_utf8(problem.text);
    if (cm_error_is_set(&problem) && named)
        cm_error_set(error, "--topology: %s", problem.text);
    else if (cm_error_is_set(&problem))
        cm_say("warning: the switches are not taken from Slurm's file: %s", problem.text);
}

/* A node's first rank sends its host name, Slurm's name for it and its address, a line each. */
static char *introduce(void)
{
    const char *name = getenv("SLURMD_NODENAME");
    name = name ? name : "";
    char *address =
        cm_address_path(getenv("SLURM_TOPOLOGY_ADDR"), getenv("SLURM_TOPOLOGY_ADDR_PATTERN"), name);
    char *text = cm_format("%s\n%.*s\n%s", cm_host_name(), (int)strcspn(name, "\n"), name, address);
    free(address);
    return text;
}

static void add_node(void *context, int rank, const void *data, size_t bytes)
{
    struct survey *survey = context;
    if (bytes == 0)
        return;
    char *lines = cm_format("%s", (const char *)data), *rest = lines;
    char *host = strsep(&rest, "\n"), *slurms_name = strsep(&rest, "\n");
    char *short_name = cm_format("%.*s", (int)strcspn(host, "."), host);
    const char *names[] = {host, short_name, slurms_name};
    struct node *node = &survey->nodes[survey->count++];
    *node = (struct node){rank, cm_format("%s", host), NULL, cm_format("%s", rest)};
    for (int i = 0; survey->topology && !node->listed && i < CM_LENGTH(names); i++)
        node->listed = cm_topology_path(survey->topology, names[i]);
    free(short_name);
    free(lines);
}

/* The file serves if it has any of the nodes. The two sources' names need not agree. */
static void choose_paths(struct survey *survey, bool named, struct cm_error *error)
{
    struct cm_words missing = {0};
    for (int i = 0; i < survey->count; i++)
        if (!survey->nodes[i].listed)
            cm_words_add(&missing, "%s", survey->nodes[i].host);
    bool serves = missing.count < survey->count;
    for (struct node *node = survey->nodes; node < survey->nodes + survey->count; node++)
        node->path = !serves ? node->address : node->listed ? node->listed : "";
    char *list = cm_hosts_format(&missing);
    if (named && !serves)
        cm_error_set(error, "--topology: %s has none of this job's nodes (%.200s)", survey->file,
                     list);
    else if (serves && missing.count)
        cm_say("warning: %s does not have %.200s, so the hops to there are not known", survey->file,
               list);
    free(list);
    cm_words_free(&missing);
}

static int by_path(const void *left, const void *right)
{
    const struct node *a = left, *b = right;
    int order = strcmp(a->path, b->path);
    return order ? order : a->first_rank - b->first_rank;
}

/* `first_ranks` has each rank's node's. Gives the nodes' paths, a line each. */
static char *arrange(struct survey *survey, const int *first_ranks, struct cm_nodes *nodes)
{
    char *paths;
    size_t size;
    FILE *out = open_memstream(&paths, &size);
    if (!out)
        cm_abort("out of host memory");
    qsort(survey->nodes, survey->count, sizeof *survey->nodes, by_path);
    /* By a node's first rank: how many ranks it has, and then where its next one goes. */
    int *next = cm_allocate(nodes->ranks, sizeof *next);
    for (int rank = 0; rank < nodes->ranks; rank++)
        next[first_ranks[rank]]++;
    for (int i = 0; i < survey->count; i++) {
        nodes->first[i + 1] = nodes->first[i] + next[survey->nodes[i].first_rank];
        next[survey->nodes[i].first_rank] = nodes->first[i];
        fprintf(out, "%s\n", survey->nodes[i].path);
    }
    for (int rank = 0; rank < nodes->ranks; rank++)
        nodes->members[next[first_ranks[rank]]++] = rank;
    free(next);
    fclose(out);
    return paths;
}

static void free_survey(struct survey *survey)
{
    for (int i = 0; survey->nodes && i < survey->count; i++) {
        free(survey->nodes[i].host);
        free(survey->nodes[i].listed);
        free(survey->nodes[i].address);
    }
    free(survey->nodes);
    free(survey->file);
    cm_topology_free(survey->topology);
}

/* The leader gives all ranks its nodes, and each its path. */
static void share(struct cm_layout *layout, const struct cm_team *world, int first_rank,
                  char *paths)
{
    struct cm_nodes *nodes = &layout->nodes;
    cm_team_broadcast(world, nodes->first, (nodes->count + 1) * sizeof(int), 0);
    cm_team_broadcast(world, nodes->members, nodes->ranks * sizeof(int), 0);
    cm_team_broadcast_text(world, &paths);
    char *rest = paths, *path = strsep(&rest, "\n");
    for (; nodes->members[nodes->first[layout->node]] != first_rank; layout->node++)
        path = strsep(&rest, "\n");
    layout->route = cm_path_route(path);
    layout->switches = cm_path_switches(path);
    free(paths);
}

/* Only where some node has lost a GPU, and so has a gap in its local ranks. */
static void find_rails(struct cm_nodes *nodes, const struct cm_placement *placement)
{
    const struct cm_team *world = &placement->world;
    if (cm_team_first(world, placement->local_rank != placement->node.rank) < 0)
        return;
    int *by_rank = cm_team_gather(world, &placement->local_rank, sizeof(int));
    nodes->rails = cm_allocate(nodes->ranks, sizeof(int));
    for (int i = 0; by_rank && i < nodes->ranks; i++)
        nodes->rails[i] = by_rank[nodes->members[i]];
    cm_team_broadcast(world, nodes->rails, nodes->ranks * sizeof(int), 0);
    free(by_rank);
}

bool cm_layout_find(struct cm_layout *layout, const struct cm_placement *placement,
                    const char *path, struct cm_error *error)
{
    const struct cm_team *world = &placement->world;
    int first_rank = world->rank;
    double count = placement->node.rank == 0;
    cm_team_broadcast(&placement->node, &first_rank, sizeof first_rank, 0);
    cm_team_sum(world, &count, 1);
    *layout =
        (struct cm_layout){{world->ranks, (int)count, cm_allocate((size_t)count + 1, sizeof(int)),
                            cm_allocate(world->ranks, sizeof(int))}};

    struct survey survey = {0};
    if (world->rank == 0) {
        survey.nodes = cm_allocate(layout->nodes.count, sizeof *survey.nodes);
        load_file(&survey, path, error);
    }
    char *own = introduce(), *paths = NULL;
    cm_team_collect(world, own, placement->node.rank == 0 ? strlen(own) + 1 : 0, add_node, &survey);
    int *first_ranks = cm_team_gather(world, &first_rank, sizeof first_rank);
    if (survey.nodes) {
        choose_paths(&survey, path, error);
        paths = arrange(&survey, first_ranks, &layout->nodes);
    }
    share(layout, world, first_rank, paths);
    find_rails(&layout->nodes, placement);
    free(first_ranks);
    free(own);
    free_survey(&survey);
    return cm_team_agree(world, error);
}

void cm_layout_free(struct cm_layout *layout)
{
    free(layout->nodes.first);
    free(layout->nodes.members);
    free(layout->nodes.rails);
    free(layout->switches);
}

struct cm_end cm_layout_end(const struct cm_layout *layout, const struct cm_placement *placement)
{
    struct cm_end end = {placement->world.rank, layout->node, placement->local_rank,
                         .route = layout->route};
    cm_copy_text(end.host, sizeof end.host, cm_host_name());
    return end;
}

int cm_hops(const struct cm_end *a, const struct cm_end *b)
{
    return a->node == b->node ? 0 : cm_route_hops(&a->route, &b->route);
}
