/* Fills the inputs that no pattern gives. */
#include "kernels/counts.h"
#include "kernels/layers/crew.h"

static void derive_row(struct worker *w, int64_t row, int64_t place, const void *tensor)
{
    enum tensor id = *(const enum tensor *)tensor;
    const struct layer_case *s = w->reference.c->state;
    const struct tensor_state *t = &s->tensors[id];
    const double *values = w->reference.input(&w->reference, id, row);
    for (int64_t i = 0; i < t->width; i++)
        cm_store(t->dtype, s->crew->slabs[id], place * t->width + i, values[i]);
}

static void prepare(struct cm_case *c, struct crew *crew, enum tensor id)
{
    const struct tensor_state *t = &((struct layer_case *)c->state)->tensors[id];
    for (int64_t first = 0; first < t->rows; first += crew->slab_rows) {
        int64_t rows = cm_smaller(crew->slab_rows, t->rows - first);
        cm_share_rows(crew, first, first + rows, derive_row, &id);
        cm_write(c, t->buffer, first * t->width, rows * t->width, crew->slabs[id]);
    }
}

void cm_layer_setup(struct cm_case *c)
{
    struct layer_case *s = c->state;
    if (cm_is_plugged(c) && !s->plugged)
        cm_layer_plugin_setup(c, s);
    struct crew *crew = cm_layer_crew(c);
    for (const enum tensor *id = s->form->inputs; crew && *id; id++)
        if (s->form->derive[*id])
            prepare(c, crew, *id);
}

void cm_layer_follow(struct cm_case *c, uint64_t change)
{
    struct layer_case *s = c->state;
    for (struct tensor_state *t = s->tensors + X; t < s->tensors + TENSORS; t++) {
        bool filled = t->buffer && !t->buffer->prepared;
        t->pattern.key = filled ? t->buffer->pattern.key : t->pattern.key ^ change;
    }
    if (change)
        cm_layer_setup(c);
}
