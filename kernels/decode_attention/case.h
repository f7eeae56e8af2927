/* The state of a decode_attention case, which the workload and its verifier share. */
#ifndef CM_DECODE_CASE_H
#define CM_DECODE_CASE_H

#include "kernels/decode_attention/decode.h"

#include <clustermark/plugged.h>

struct cm_decode_case {
    struct cm_decode_layout layout;
    struct cm_buffer *q, *k, *v, *table, *schedule, *out, *lse, *workspace;
    struct cm_plugged *plugged; /* a plug-in, whose `schedule` is the lengths; or NULL */
    /* Over the whole cache, though the slots that hold no key are then poisoned. */
    struct cm_pattern k_pattern, v_pattern;
    int32_t *lengths, *pages; /* on the host; `pages` is the table */
    int verifications;
    double hardship; /* cm_attention_harden's */
};

/*
 * Checks that every element is finite and that every row of `out` is mirrored, as V's rows are,
 * and compares sampled rows with float64. docs/decode-attention.md gives the smallest error seen.
 */
void cm_decode_verify(struct cm_case *, struct cm_decode_case *);

/* For a plug-in: what to lay the problem out with, and its part of each step. */
extern const struct cm_decode_impl cm_decode_plugin;
void cm_decode_plugin_plan(struct cm_case *, struct cm_decode_case *);
void cm_decode_plugin_setup(struct cm_case *, struct cm_decode_case *);
void cm_decode_plugin_launch(struct cm_stream *, const struct cm_decode_case *,
                             const struct cm_decode_operands *);

#endif
