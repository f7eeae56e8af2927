/*
 * Launching the many kernels of a step on the case's stream. Each launch is left out while only the
 * transfers are timed, and is checked while there is an audit.
 */
#ifndef CM_OPS_H
#define CM_OPS_H

#include "kernels/step/audit.h"

struct cm_ops {
    struct cm_case *c;
    struct cm_audit *audit; /* the caller sets it for the operations that are to be checked */

    const struct cm_gemm_impl *gemm;
    const struct cm_layer_impl *layer;
    struct cm_buffer *gemm_workspace, *layer_workspace;
    struct cm_planned_product *products;
};

/* The first of a list's implementations for the case's back end. The list must have one. */
const void *cm_first_impl(const struct cm_case *, const struct cm_impl *const *);

/* In `plan`. Takes the back end's first GEMM and layers, or skips the case if they lack the type.
 */
void cm_ops_plan(struct cm_case *, struct cm_ops *, enum cm_dtype);
/* In its place, for layers and no products. */
void cm_ops_plan_layers(struct cm_case *, struct cm_ops *, enum cm_dtype);
/* In `plan`, for each layer that needs a workspace or may be too large. False after a skip. */
bool cm_ops_allow(struct cm_ops *, const struct cm_layer *);

/*
 * A product without groups. It is planned when its shape first comes, which is in the runner's
 * untimed run of the compute alone.
 */
void cm_op_product(struct cm_ops *, const struct cm_gemm *, const struct cm_gemm_operands *);
/* Supplies the workspace. */
void cm_op_layer(struct cm_ops *, const struct cm_layer *, struct cm_layer_operands);

#endif
