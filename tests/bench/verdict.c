/* The table of docs/verdict.md: how often the judge is right about synthetic clusters. */
#include "tests/unit/clusters.h"

#include <stdio.h>
#include <stdlib.h>

static void print_cell(struct cluster shape, enum fault fault, int seeds)
{
    shape.fault = fault;
    if (!can_have_fault(&shape)) {
        fputs(" - |", stdout);
        return;
    }
    int right = count_right(&shape, seeds);
    printf(" %d |", fault == HEALTHY ? seeds - right : right);
    fflush(stdout);
}

/* Each argument is a deviation in percent. */
int main(int argc, char **argv)
{
    static const struct {
        struct cluster shape;
        int seeds;
    } rows[] = {
        {{1, 8, 1}, 1000}, {{4, 2, 2}, 1000},  {{4, 8, 2}, 1000},
        {{16, 8, 4}, 500}, {{64, 8, 16}, 200}, {{512, 8, 32}, 100},
    };

    puts("| Deviation | GPUs | Nodes, leaves | Clusters | False alarms | GPU | Cable | Switch | "
         "Pair, "
         "level 2 | Pair, level 3 |\n|---|---|---|---|---|---|---|---|---|---|");
    for (int argument = 1; argument < argc; argument++) {
        for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
            struct cluster shape = rows[i].shape;
            int gpus = shape.nodes * shape.node_gpus, seeds = rows[i].seeds;
            shape.deviation = strtod(argv[argument], NULL) / 100;
            printf("| %.1f%% | %d | %d, %d | %d |", 100 * shape.deviation, gpus, shape.nodes,
                   shape.nodes / shape.leaf_nodes, seeds);
            const enum fault faults[] = {HEALTHY, SLOW_GPU, SLOW_CABLE, SLOW_LEAF, SLOW_PAIR};
            for (size_t j = 0; j < sizeof faults / sizeof *faults; j++)
                print_cell(shape, faults[j], seeds);
            /* A full scan of the largest has a million pairs. */
            int fewer = gpus > 512 ? 3 : gpus > 128 ? 100 : seeds;
            shape.fault = SLOW_PAIR;
            shape.full_scan = true;
            printf(" %d of %d |\n", count_right(&shape, fewer), fewer);
        }
    }
    return 0;
}
