/* The algorithms on offer, and what each one demands. */
#ifndef EMULATOR_CUBLASLT_ALGORITHMS_H
#define EMULATOR_CUBLASLT_ALGORITHMS_H

#include "problem.h"

/* The contents of a cublasLtMatmulAlgo_t. */
struct configuration {
    int32_t id, splits;
    uint32_t tile, stages, reduction, swizzle, custom_option;
    uint16_t inner_shape, cluster_shape;
    uint32_t input_type, output_type; /* what the heuristic chose it for */
};

struct algorithm {
    struct configuration configuration;
    int tile_rows, tile_columns;
    size_t alignment; /* bytes, of every pointer and stride; never less than an element */
    int oldest_architecture;
    double relative_time;
};

/* What the caller can provide. */
struct means {
    size_t alignment[OPERAND_COUNT]; /* of the pointers */
    size_t workspace_bytes;
    uint32_t reduction_mask;
};

/* Finds the algorithm that `algo` describes, or the heuristic's first if it is NULL, and checks it
 * against the problem and the means. */
cublasStatus_t algorithm_choose(const struct algorithm **chosen, const cublasLtMatmulAlgo_t *algo,
                                const struct problem *problem, const struct means *means);

size_t algorithm_workspace(const struct algorithm *algorithm, const struct problem *problem);

#endif
