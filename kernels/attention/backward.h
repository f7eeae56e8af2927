/*
 * Attention's backward pass. With S = Q K^T / sqrt(head_dim), P = exp(S - lse), and delta the row
 * sums of dOut x out:
 *
 *     dV = P^T dOut    dS = P x (dOut V^T - delta) / sqrt(head_dim)    dQ = dS K    dK = dS^T Q
 *
 * A gradient has its tensor's layout, and those of K and V are summed over a group's query heads.
 */
#ifndef CM_ATTENTION_BACKWARD_H
#define CM_ATTENTION_BACKWARD_H

#include "kernels/attention/attention.h"

/*
 * Several launches can add up a gradient between them: all but the first `resume` from `partial`,
 * and all but the last have no `result` and leave their sum there.
 */
struct cm_attention_gradient {
    void *result;   /* in the problem's type, or NULL */
    float *partial; /* always needed: a launch that has a result may use it as scratch */
    bool resume;
};

/* One launch. `out` and `lse` are those of all the keys, even if it covers only some. */
struct cm_attention_backward_operands {
    const void *q, *k, *v, *out, *dout;
    const float *lse;
    int64_t queries, keys; /* positions; at least one of each */
    bool causal;           /* query i sees keys 0 to i */
    struct cm_attention_gradient dq, dk, dv;
};

/* It takes every problem that its implementation `supports`. */
struct cm_attention_backward {
    bool repeatable; /* as in struct cm_impl */
    int64_t (*workspace_bytes)(const struct cm_attention *, const struct cm_device_info *);
    /* Optional: readies the device, outside timing. The case owns the plan, which may be NULL. */
    void *(*plan)(struct cm_case *, const struct cm_attention *);
    void (*launch)(void *plan, struct cm_stream *, const struct cm_attention *,
                   const struct cm_attention_backward_operands *, void *workspace);
};

extern const struct cm_attention_backward cm_attention_mma_backward;

/* As cm_attention_supported, which it asks of the implementation that has this pass. */
bool cm_attention_backward_supported(struct cm_case *, const struct cm_attention_backward *,
                                     const struct cm_attention *);

extern const char *const cm_attention_passes[];
#define CM_ATTENTION_PASS_PARAM                                                                    \
    {                                                                                              \
        "pass", CM_CHOICE, "forward", NULL, "backward: the gradients of Q, K and V",               \
            cm_attention_passes                                                                    \
    }

/* A case's tensors, for the positions that this rank holds. */
struct cm_attention_backward_case {
    struct cm_attention_case forward; /* whose `out` and `lse` are inputs */
    struct cm_buffer *dout, *workspace;
    struct {
        struct cm_buffer *result, *partial;
    } dq, dk, dv;
    void *plan;

    /* The verifier's. */
    struct cm_row_totals *totals; /* of the whole sequence, which `setup` gives if it is divided */
    bool summed_rounded;          /* dK and dV are sums of parts that were rounded to the type */
    int verifications;
};

/* As cm_attention_declare. */
bool cm_attention_backward_declare(struct cm_case *, struct cm_attention_backward_case *,
                                   struct cm_positions, int sharers);
/* For launches that cover this problem. */
void cm_attention_declare_partials(struct cm_case *, struct cm_attention_backward_case *,
                                   const struct cm_attention *);
/* As cm_attention_plan. */
bool cm_attention_backward_plan(struct cm_case *, struct cm_attention_backward_case *);
/* Its last step, for a plug-in. */
void cm_attention_plugin_plan_backward(struct cm_case *, struct cm_attention_backward_case *);
/* Also enqueues the forward pass that gives `out` and `lse`. */
void cm_attention_backward_setup(struct cm_case *, struct cm_attention_backward_case *);
/* Those of one launch that does it all, in this iteration. */
struct cm_attention_backward_operands
cm_attention_backward_whole(const struct cm_case *, const struct cm_attention_backward_case *);

/* Blocks. Those of the rows that this rank holds, or NULL and the case has failed. */
struct cm_row_totals *cm_attention_read_totals(struct cm_case *,
                                               const struct cm_attention_backward_case *);
/*
 * Checks `out` and `lse` as cm_attention_verify does, and from then on trusts them. Checks that
 * every row of each gradient is finite and mirrored, and compares sampled rows with float64.
 */
void cm_attention_backward_verify(struct cm_case *, struct cm_attention_backward_case *);

#endif
