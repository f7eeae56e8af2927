/* A plug-in, in place of an implementation of layers.h. */
#include "kernels/layers/call.h"
#include "kernels/layers/case.h"

union arguments {
    struct clustermark_rmsnorm rmsnorm;
    struct clustermark_softmax softmax;
    struct clustermark_swiglu swiglu;
    struct clustermark_rope rope;
    struct clustermark_cross_entropy cross_entropy;
    struct clustermark_embedding embedding;
    struct clustermark_adamw adamw;
};

/* The public structs are frozen, so their members can go by position. */
static union arguments arguments_of(const struct cm_layer *p, const struct cm_layer_operands *t)
{
    int32_t type = cm_plugged_type(p->dtype);
    const struct cm_adamw *a = &p->adamw;
    switch (p->op) {
    case CM_RMSNORM:
    case CM_RMSNORM_BACKWARD:
        return (union arguments){.rmsnorm = {type, p->op != CM_RMSNORM, p->rows, p->width,
                                             p->epsilon, t->x, t->dy, t->weight, t->y, t->dx,
                                             t->dweight}};
    case CM_SOFTMAX:
    case CM_SOFTMAX_BACKWARD:
        return (union arguments){
            .softmax = {type, p->op != CM_SOFTMAX, p->rows, p->width, t->x, t->dy, t->y, t->dx}};
    case CM_SWIGLU:
    case CM_SWIGLU_BACKWARD:
        return (union arguments){.swiglu = {type, p->op != CM_SWIGLU, p->rows, p->width, t->x,
                                            t->gate, t->dy, t->y, t->dx, t->dgate}};
    case CM_ROPE:
    case CM_ROPE_BACKWARD:
        return (union arguments){.rope = {type, p->op != CM_ROPE, p->rows, p->width,
                                          p->first_position, p->position_rows, t->x, t->dy,
                                          t->angles, t->y, t->dx}};
    case CM_CROSS_ENTROPY:
    case CM_CROSS_ENTROPY_BACKWARD:
        return (union arguments){.cross_entropy = {type, p->op != CM_CROSS_ENTROPY, p->rows,
                                                   p->width, t->x, t->tokens, t->dloss, t->loss,
                                                   t->lse, t->dx}};
    case CM_EMBEDDING:
    case CM_EMBEDDING_BACKWARD:
        return (union arguments){.embedding = {type, p->op != CM_EMBEDDING, p->rows, p->width,
                                               p->vocab, t->tokens, t->table, t->dy, t->y,
                                               t->dtable}};
    case CM_ADAMW:
        return (union arguments){.adamw = {type, p->rows, p->width, a->step, a->rate, a->beta1,
                                           a->beta2, a->epsilon, a->decay, t->gradient, t->master,
                                           t->mean, t->variance, t->y}};
    default:
        cm_abort("no plug-in has layer %d", p->op);
    }
}

void cm_layer_plugin_plan(struct cm_case *c, struct layer_case *s)
{
    struct cm_error why = {0};
    union arguments arguments = arguments_of(&s->layer, &(struct cm_layer_operands){0});
    if (cm_layer_fits(&s->layer, &why))
        s->workspace = cm_plugged_plan(c, &arguments);
    else
        cm_skip(c, "%s", why.text);
}

void cm_layer_plugin_setup(struct cm_case *c, struct layer_case *s)
{
    union arguments arguments = arguments_of(&s->layer, &(struct cm_layer_operands){0});
    s->plugged = cm_plugged_prepare(c, &arguments, sizeof arguments);
}

void cm_layer_plugin_launch(struct cm_stream *stream, const struct layer_case *s,
                            const struct cm_layer_operands *operands)
{
    union arguments arguments = arguments_of(&s->layer, operands);
    cm_plugged_run(s->plugged, stream, &arguments);
}
