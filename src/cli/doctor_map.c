/* Which GPU, CPUs and card each rank has. */
#include "config.h"

#include "src/cli/doctor.h"

#include "src/cli/print.h"
#include "src/cluster/roll.h"
#include "src/support/hostlist.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MOST_RANKS = 32, MOST_LAYOUTS = 4, MOST_LOCAL_RANKS = 16, UUID_SHOWN = 12 };

/* The rows of one host, by local rank. */
struct host {
    const struct cm_rank_row **rows;
    int ranks;
};

/* Hosts that place their ranks alike. */
struct layout {
    const struct host *hosts;
    int count;
};

static char *number_cell(int64_t number)
{
    return number < 0 ? cm_format("-") : cm_format("%" PRId64, number);
}

static char *text_cell(const char *text)
{
    return cm_format("%s", text[0] ? text : "-");
}

#define PLACE_HEADINGS "GPU's NUMA", "CPUs", "NUMA", "NIC"

static void add_place(struct cm_grid *grid, const struct cm_rank_row *row)
{
    cm_grid_add(grid, number_cell(row->gpu_numa_node));
    cm_grid_add(grid, cm_format("%s%s", row->cpus, row->self_bound == 1 ? "*" : ""));
    cm_grid_add(grid, number_cell(row->numa_node));
    cm_grid_add(grid, text_cell(row->nic));
}

static void print_each(const struct cm_rows *rows)
{
    struct cm_grid grid = {0};
    cm_grid_headings(
        &grid, (const char *[]){"rank", "host", "GPU", "PCI", PLACE_HEADINGS, "switch", NULL});
    for (size_t i = 0; i < rows->count; i++) {
        const struct cm_rank_row *row = cm_rows_at(rows, i);
        cm_grid_add(&grid, number_cell(row->rank));
        cm_grid_add(&grid, text_cell(row->host));
        cm_grid_add(&grid, cm_format("%.*s", UUID_SHOWN, row->uuid));
        cm_grid_add(&grid, text_cell(row->pci));
        add_place(&grid, row);
        cm_grid_add(&grid, text_cell(row->switches));
    }
    cm_grid_print(&grid, grid.columns);
}

static int compare_numbers(int64_t a, int64_t b)
{
    return (a > b) - (a < b);
}

static int compare_rows(const void *left, const void *right)
{
    const struct cm_rank_row *a = *(void *const *)left, *b = *(void *const *)right;
    int order = strcmp(a->host, b->host);
    return order ? order : compare_numbers(a->rank, b->rank);
}

static int compare_places(const struct cm_rank_row *a, const struct cm_rank_row *b)
{
    int orders[] = {strcmp(a->device, b->device),
                    strcmp(a->cpus, b->cpus),
                    strcmp(a->nic, b->nic),
                    compare_numbers(a->gpu_numa_node, b->gpu_numa_node),
                    compare_numbers(a->numa_node, b->numa_node),
                    compare_numbers(a->self_bound, b->self_bound)};
    for (int i = 0; i < CM_LENGTH(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static int compare_hosts(const void *left, const void *right)
{
    const struct host *a = left, *b = right;
    int order = a->ranks - b->ranks;
    for (int i = 0; i < a->ranks && !order; i++)
        order = compare_places(a->rows[i], b->rows[i]);
    return order;
}

/* The commonest first. */
static int compare_layouts(const void *left, const void *right)
{
    const struct layout *a = left, *b = right;
    return a->count != b->count ? b->count - a->count : compare_hosts(a->hosts, b->hosts);
}

static void print_hosts(const char *before, const struct layout *layouts, int count)
{
    struct cm_words names = {0};
    for (const struct layout *layout = layouts; layout < layouts + count; layout++)
        for (int i = 0; i < layout->count; i++)
            cm_words_add(&names, "%s", layout->hosts[i].rows[0]->host);
    char *list = cm_hosts_format(&names);
    cm_wrap(stdout, "  ", "  ", "%s%d host%s: %s", before, names.count, cm_plural(names.count),
            cm_host_word(list).text);
    cm_words_free(&names);
    free(list);
}

static void print_layout(const struct layout *layout)
{
    const struct host *host = layout->hosts;
    print_hosts("", layout, 1);
    struct cm_grid grid = {0};
    cm_grid_headings(&grid, (const char *[]){"local rank", PLACE_HEADINGS, "device", NULL});
    for (int i = 0; i < host->ranks && i < MOST_LOCAL_RANKS; i++) {
        cm_grid_add(&grid, number_cell(host->rows[i]->local_rank));
        add_place(&grid, host->rows[i]);
        cm_grid_add(&grid, text_cell(host->rows[i]->device));
    }
    cm_grid_print(&grid, grid.columns);
    if (host->ranks > MOST_LOCAL_RANKS)
        printf("  and %d more\n", host->ranks - MOST_LOCAL_RANKS);
    putchar('\n');
}

/* Sorts the rows, which the hosts point into. Gives how many hosts there are. */
static int find_hosts(const struct cm_rank_row **rows, int ranks, struct host *hosts)
{
    int count = 0;
    qsort(rows, ranks, sizeof(void *), compare_rows);
    for (int i = 0; i < ranks; i++) {
        if (i == 0 || strcmp(rows[i]->host, rows[i - 1]->host) != 0)
            hosts[count++] = (struct host){rows + i};
        hosts[count - 1].ranks++;
    }
    return count;
}

static void print_layouts(const struct cm_rows *table)
{
    int ranks = (int)table->count, count = 0;
    const struct cm_rank_row **rows = cm_allocate(ranks, sizeof(void *));
    for (int i = 0; i < ranks; i++)
        rows[i] = cm_rows_at(table, i);
    struct host *hosts = cm_allocate(ranks, sizeof *hosts);
    int host_count = find_hosts(rows, ranks, hosts);
    qsort(hosts, host_count, sizeof *hosts, compare_hosts);

    struct layout *layouts = cm_allocate(host_count, sizeof *layouts);
    for (int i = 0; i < host_count; i++) {
        if (i == 0 || compare_hosts(&hosts[i], &hosts[i - 1]) != 0)
            layouts[count++] = (struct layout){hosts + i};
        layouts[count - 1].count++;
    }
    qsort(layouts, count, sizeof *layouts, compare_layouts);
    for (int i = 0; i < count && i < MOST_LAYOUTS; i++)
        print_layout(&layouts[i]);
    if (count > MOST_LAYOUTS)
        print_hosts("Placed otherwise are ", layouts + MOST_LAYOUTS, count - MOST_LAYOUTS);
    puts("  --all lists every rank, with its GPU's UUID and its switch.");
    free(layouts);
    free(hosts);
    free(rows);
}

void cm_print_rank_map(const struct cm_rows *rows, bool every_rank)
{
    if (every_rank || rows->count <= MOST_RANKS)
        print_each(rows);
    else
        print_layouts(rows);
    for (size_t i = 0; i < rows->count; i++) {
        if (((const struct cm_rank_row *)cm_rows_at(rows, i))->self_bound == 1) {
            puts("  * The rank was unbound, and bound itself near its GPU.");
            break;
        }
    }
}
