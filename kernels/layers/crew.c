#include "kernels/layers/crew.h"

#include "kernels/counts.h"

#include <omp.h>

/* In elements: a worker's part of a slab, and the most that all workers' rows of a tensor hold. */
enum { SHARE = 1 << 18, MOST_HELD = 1 << 23 };

static void round_to_type(enum cm_dtype dtype, double *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        union {
            double widest;
            float single;
            uint32_t word;
            uint16_t half;
        } element;
        cm_store(dtype, &element, 0, values[i]);
        values[i] = cm_load(dtype, &element, 0);
    }
}

static const double *generate(struct reference *r, enum tensor id, int64_t row)
{
    const struct layer_case *s = r->c->state;
    const struct tensor_state *t = &s->tensors[id];
    struct worker *w = (struct worker *)r;
    double *values = w->of[id].input;
    if (w->of[id].input_row == row)
        return values;
    w->of[id].input_row = row;
    if (s->form->derive[id]) {
        s->form->derive[id](r, row, values);
    } else {
        struct cm_pattern pattern = t->pattern;
        for (int64_t i = 0; i < t->width; i++)
            values[i] = cm_pattern_value(&pattern, row * t->width + i);
    }
    /* As the device holds them: a pattern is exact, but for what fp16 makes subnormal. */
    if (s->form->derive[id] || t->dtype == CM_FP16)
        round_to_type(t->dtype, values, t->width);
    return values;
}

static struct exact *room_for_result(struct reference *r, enum tensor id, int64_t row)
{
    struct worker *w = (struct worker *)r;
    w->of[id].result_row = row;
    return w->of[id].result;
}

/* One allocation, which keeps the workers' rows out of each other's cache lines. */
static bool equip(struct cm_case *c, struct worker *w)
{
    const struct layer_case *s = c->state;
    int64_t doubles = 2 * s->layer.width;
    for (const struct tensor_state *t = s->tensors + X; t < s->tensors + TENSORS; t++)
        doubles += (t->buffer ? 3 : 1) * t->width;
    double *next = cm_host_alloc(c, doubles + 16, sizeof *next);
    if (!next)
        return false;
    w->reference = (struct reference){c, &s->layer, generate, room_for_result, (void *)next};
    next += 2 * s->layer.width;
    for (enum tensor id = X; id < TENSORS; id++) {
        const struct tensor_state *t = &s->tensors[id];
        w->of[id].input = next;
        w->of[id].result = t->buffer ? (void *)(next + t->width) : NULL;
        next += (t->buffer ? 3 : 1) * t->width;
    }
    return true;
}

static struct crew *hire(struct cm_case *c)
{
    const struct layer_case *s = c->state;
    int64_t width = s->layer.width, share = cm_pieces(SHARE, width);
    int64_t shares = cm_pieces(s->tensors[s->form->outputs[0]].rows, share);
    int count =
        (int)cm_smaller(cm_smaller(omp_get_max_threads(), shares), cm_pieces(MOST_HELD, width));
    struct crew *crew = cm_host_alloc(c, 1, sizeof *crew + count * sizeof *crew->workers);
    if (!crew)
        return NULL;
    crew->count = count;
    crew->slab_rows = count * share;
    for (int i = 0; i < count; i++)
        if (!equip(c, &crew->workers[i]))
            return NULL;
    for (enum tensor id = X; id < TENSORS; id++) {
        const struct tensor_state *t = &s->tensors[id];
        if (!t->buffer || !(t->buffer->prepared || t->buffer->role == CM_OUTPUT))
            continue;
        crew->slabs[id] = cm_host_alloc(c, cm_smaller(crew->slab_rows, t->rows) * t->width,
                                        cm_dtype_size(t->dtype));
        if (!crew->slabs[id])
            return NULL;
    }
    return crew;
}

struct crew *cm_layer_crew(struct cm_case *c)
{
    struct layer_case *s = c->state;
    if (!s->crew)
        s->crew = hire(c);
    for (int i = 0; s->crew && i < s->crew->count; i++)
        for (enum tensor id = X; id < TENSORS; id++)
            s->crew->workers[i].of[id].input_row = s->crew->workers[i].of[id].result_row = -1;
    return s->crew;
}

void cm_share_rows(struct crew *crew, int64_t first, int64_t end, cm_row_work *work,
                   const void *argument)
{
    int64_t each = cm_pieces(end - first, crew->count);
#pragma omp parallel for if (crew->count > 1)
    for (int i = 0; i < crew->count; i++)
        for (int64_t at = i * each; at < cm_smaller((i + 1) * each, end - first); at++)
            work(&crew->workers[i], first + at, at, argument);
}
