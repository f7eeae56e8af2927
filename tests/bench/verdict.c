/* The table of docs/verdict.md: how often the judge is right about synthetic clusters. */
#include "tests/unit/clusters.h"

#include <stdio.h>
#include <stdlib.h>

/* Up to this deviation, the judge must be right 99 times in 100. */
#define PROMISED_PERCENT 1.5

/* Gives whether it missed its target. Level 2 measures too few pairs to have one for a pair. */
static bool print_cell(struct cluster shape, enum fault fault, bool full_scan, int seeds)
{
    shape.fault = fault;
    shape.full_scan = full_scan;
    if (!can_have_fault(&shape)) {
        fputs(" - |", stdout);
        return false;
    }
    int right = count_right(&shape, seeds);
    bool missed = 100 * right < 99 * seeds && shape.deviation <= PROMISED_PERCENT / 100 &&
                  (fault != SLOW_PAIR || full_scan);
    printf(" %d", fault == HEALTHY ? seeds - right : right);
    if (full_scan)
        printf(" of %d", seeds);
    fputs(missed ? " MISSED |" : " |", stdout);
    fflush(stdout);
    return missed;
}

/* Each argument is a deviation in percent. The exit status is 1 if a target is missed. */
int main(int argc, char **argv)
{
    /* A full scan of the largest has a million pairs. */
    static const struct {
        struct cluster shape;
        int seeds, full_scans;
    } rows[] = {
        {{1, 8, 1}, 1000, 1000}, {{4, 2, 2}, 1000, 1000}, {{4, 8, 2}, 1000, 1000},
        {{16, 8, 4}, 500, 500},  {{64, 8, 16}, 200, 100}, {{512, 8, 32}, 100, 3},
    };
    static const enum fault faults[] = {HEALTHY, SLOW_GPU, SLOW_CABLE, SLOW_LEAF, SLOW_PAIR};

    bool missed = false;
    puts("| Deviation | GPUs | Nodes, leaves | Clusters | False alarms | GPU | Cable | Switch |"
         " Pair, level 2 | Pair, level 3 |\n|---|---|---|---|---|---|---|---|---|---|");
    for (int argument = 1; argument < argc; argument++) {
        for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
            struct cluster shape = rows[i].shape;
            shape.deviation = strtod(argv[argument], NULL) / 100;
            printf("| %.1f%% | %d | %d, %d | %d |", 100 * shape.deviation,
                   shape.nodes * shape.node_gpus, shape.nodes, shape.nodes / shape.leaf_nodes,
                   rows[i].seeds);
            for (size_t j = 0; j < sizeof faults / sizeof *faults; j++)
                missed |= print_cell(shape, faults[j], false, rows[i].seeds);
            missed |= print_cell(shape, SLOW_PAIR, true, rows[i].full_scans);
            putchar('\n');
        }
    }
    return missed;
}
