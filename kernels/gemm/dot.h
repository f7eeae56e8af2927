/* The innermost parts of our own GEMM for CPUs, in AVX-512's dot products of bf16 and of int8. */
#ifndef CM_GEMM_DOT_H
#define CM_GEMM_DOT_H

#include "kernels/gemm/gemm.h"

/*
 * The instructions take 32-bit words: 2 bf16 or 4 int8 that are neighbours along k. A tile of C
 * fills 24 registers. A block's words of B stay in the second-level cache, and its sums near it.
 */
enum {
    CM_DOT_TILE_COLUMNS = 48,
    CM_DOT_PANEL_ROWS = 16,
    CM_DOT_ROWS = 1024,
    CM_DOT_COLUMNS = 10 * CM_DOT_TILE_COLUMNS,
    CM_DOT_WORDS = 256,
};

/* One thread's, aligned to 64 bytes. */
struct cm_dot_scratch {
    uint32_t a[CM_DOT_WORDS * CM_DOT_PANEL_ROWS];
    uint32_t b[CM_DOT_WORDS * CM_DOT_COLUMNS];
    uint32_t excess[CM_DOT_COLUMNS]; /* int8: what making A unsigned adds to each column */
    uint32_t sums[(CM_DOT_ROWS + 1) * CM_DOT_COLUMNS]; /* the last row is only prefetched */
};

/* Some rows of A or B. One of the steps, in bytes, is an element's size. */
struct cm_dot_rows {
    const char *data;
    int64_t count, row_step, k_step;
};

/* At most CM_DOT_ROWS by CM_DOT_COLUMNS of C. */
struct cm_dot_block {
    struct cm_gemm_types types;
    struct cm_dot_rows a, b;
    int64_t k;
    char *c;
    int64_t c_step; /* bytes */
    bool accumulate;
};

/* Whether the CPU, and the compiler of this build, have the instructions for bf16 or int8. */
bool cm_dot_is_possible(enum cm_dtype);
void cm_dot_multiply(const struct cm_dot_block *, struct cm_dot_scratch *);

#endif
