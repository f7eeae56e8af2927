/*
 * Dense operands for a chain of linear layers whose results are exact however long it is, and the
 * checks of those results.
 *
 * Every row of the input X and of the output's gradient G reads the same backwards. Every row and
 * column of a layer's weights changes sign backwards, but on the two diagonals. So in a product all
 * terms but two cancel, and a layer only multiplies by a power of two. Up to such powers all values
 * are integers, small enough for any partial sum to be exact in fp32.
 *
 * Microbatch j takes X's rows from j on and G's from 2 j on, so no two pair the same rows.
 */
#ifndef CM_PIPELINE_EXACT_H
#define CM_PIPELINE_EXACT_H

#include <clustermark/workload.h>

enum cm_exact_end { CM_EXACT_X, CM_EXACT_G };

struct cm_exact {
    /* The caller sets these before planning. The width is even. */
    enum cm_dtype dtype;
    int64_t tokens, width, microbatches;

    struct cm_buffer *ends[2]; /* X and G */
    int largest;               /* of the integers' magnitudes */
    int8_t *halves[2];         /* on the host: the first half of each of their rows */
    uint64_t *probe, *sums;    /* a random vector, and what the sum of all G^T X makes of it */
    void *staging;
    int64_t staging_rows;
};

/* In `plan`: declares X and G. */
void cm_exact_plan(struct cm_case *, struct cm_exact *);
/* In `setup`: fills them. False if the case has failed. */
bool cm_exact_setup(struct cm_case *, struct cm_exact *);
/* A microbatch's rows of X or G. */
const void *cm_exact_rows(const struct cm_case *, const struct cm_exact *, enum cm_exact_end,
                          int microbatch);

/* In `setup`: fills a buffer's matrix with weights that multiply by `gain`, a power of two. */
void cm_exact_write_weights(struct cm_case *, const struct cm_exact *, const struct cm_buffer *,
                            int64_t matrix, uint64_t key, double gain);

/* The buffer must hold `scale` times each microbatch's rows of X or G, bit for bit. */
void cm_exact_expect_rows(struct cm_case *, const struct cm_exact *, const struct cm_buffer *,
                          enum cm_exact_end, double scale);
/* The buffer's matrix must be exactly `scale` times the sum of all microbatches' G^T X. */
void cm_exact_expect_gradient(struct cm_case *, const struct cm_exact *, const struct cm_buffer *,
                              int64_t matrix, double scale);

#endif
