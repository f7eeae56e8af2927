#include "kernels/step/ops.h"

#include "kernels/counts.h"

struct cm_planned_product {
    struct cm_gemm problem;
    struct cm_gemm_layout layout;
    void *plan;
    struct cm_planned_product *next;
};

const void *cm_first_impl(const struct cm_case *c, const struct cm_impl *const *impls)
{
    while ((*impls)->backend != c->impl->backend)
        impls++;
    return *impls;
}

void cm_ops_plan_layers(struct cm_case *c, struct cm_ops *ops, enum cm_dtype dtype)
{
    *ops = (struct cm_ops){.c = c, .layer = cm_first_impl(c, cm_layer_impls)};
    ops->layer_workspace = cm_scratch(c, "layers' workspace", CM_FP32, 0);
    cm_ops_allow(ops, &(struct cm_layer){CM_ADD, dtype, 1, 1});
}

void cm_ops_plan(struct cm_case *c, struct cm_ops *ops, enum cm_dtype dtype)
{
    cm_ops_plan_layers(c, ops, dtype);
    ops->gemm = cm_first_impl(c, cm_gemm_impls);
    ops->gemm_workspace = cm_scratch(c, "workspace", CM_FP32, ops->gemm->workspace_bytes / 4);
}

bool cm_ops_allow(struct cm_ops *ops, const struct cm_layer *layer)
{
    struct cm_error why = {0};
    if (!ops->layer->supports(layer, ops->c->info, &why)) {
        cm_skip(ops->c, "%s", why.text);
        return false;
    }
    int64_t count = cm_pieces(ops->layer->workspace_bytes(layer, ops->c->info), 4);
    if (count > ops->layer_workspace->count)
        ops->layer_workspace->count = count;
    return true;
}

static int alignment_of(const void *address)
{
    uintptr_t bits = (uintptr_t)address | 256;
    return (int)(bits & -bits);
}

static bool serves(const struct cm_planned_product *known, const struct cm_gemm *p,
                   const struct cm_gemm_layout *layout)
{
    const struct cm_gemm *q = &known->problem;
    return p->m == q->m && p->n == q->n && p->k == q->k && p->trans == q->trans &&
           p->dtype == q->dtype && p->wide_output == q->wide_output && p->batch == q->batch &&
           layout->a_alignment == known->layout.a_alignment &&
           layout->b_alignment == known->layout.b_alignment &&
           layout->c_alignment == known->layout.c_alignment;
}

/* NULL once the case has been skipped or has failed. */
static void *plan_for(struct cm_ops *ops, const struct cm_gemm *problem,
                      const struct cm_gemm_operands *x)
{
    struct cm_case *c = ops->c;
    struct cm_gemm_layout layout = {alignment_of(x->a), alignment_of(x->b), alignment_of(x->c),
                                    cm_at(c, ops->gemm_workspace, 0), .untried = true};
    struct cm_planned_product *known = ops->products;
    while (known && !serves(known, problem, &layout))
        known = known->next;
    if (known)
        return known->plan;

    known = cm_host_alloc(c, 1, sizeof *known);
    if (!known)
        return NULL;
    *known = (struct cm_planned_product){*problem, layout, .next = ops->products};
    ops->products = known;
    struct cm_error why = {0};
    if (ops->gemm->supports(problem, c->info, &why))
        known->plan = ops->gemm->plan(c, problem, &layout);
    else
        cm_skip(c, "%s", why.text);
    return known->plan;
}

void cm_op_product(struct cm_ops *ops, const struct cm_gemm *problem,
                   const struct cm_gemm_operands *operands)
{
    void *plan = ops->c->part == CM_TRANSFERS_ONLY ? NULL : plan_for(ops, problem, operands);
    if (!plan)
        return;
    cm_audit_product(ops->audit, problem, operands);
    ops->gemm->launch(plan, ops->c->stream, operands);
    cm_audit_conclude(ops->audit);
}

void cm_op_layer(struct cm_ops *ops, const struct cm_layer *layer,
                 struct cm_layer_operands operands)
{
    if (ops->c->part == CM_TRANSFERS_ONLY)
        return;
    operands.workspace = cm_at(ops->c, ops->layer_workspace, 0);
    cm_audit_layer(ops->audit, layer, &operands);
    ops->layer->launch(ops->c->stream, layer, &operands);
    cm_audit_conclude(ops->audit);
}
